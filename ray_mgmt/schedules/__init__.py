"""Running a RayJob on a cron schedule, which the console keeps in its own database."""
