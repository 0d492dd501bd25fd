"""Changes to a cluster as background jobs: each is a row with steps, which a Celery worker runs under a lease."""
