"""A database records its migrations by app label and name, so moving an app must change neither."""

from django.db.migrations.loader import MigrationLoader

# Users' databases and backups hold these. Add to them at each release, and never take one away.
RELEASED = {
    ("accounts", "0001_initial"),
    ("addons", "0001_initial"),
    ("changes", "0001_initial"),
    ("clusters", "0001_initial"),
    ("colocation", "0001_initial"),
    ("compose", "0001_initial"),
    ("diagnosis", "0001_initial"),
    ("history", "0001_initial"),
    ("idempotency", "0001_initial"),
    ("leftovers", "0001_initial"),
    ("mirror", "0001_initial"),
    ("mirror", "0002_list_orders"),
    ("operations", "0001_initial"),
    ("sandbox", "0001_initial"),
    ("schedules", "0001_initial"),
    ("upkeep", "0001_initial"),
}


def test_every_released_migration_is_still_known():
    assert RELEASED - MigrationLoader(None).disk_migrations.keys() == set()
