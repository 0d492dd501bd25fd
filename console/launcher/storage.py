"""The keys and the database, made ready for the four processes."""

from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection

from console import keys
from console.launcher.errors import LaunchError
from console.upkeep.errors import one_line


def prepare() -> None:
    try:
        keys.secret_key()
        keys.encryption_keys()
        keep_database_private()
        call_command("migrate", interactive=False, verbosity=0)
    except OSError as error:
        raise LaunchError(f"Cannot use {error.filename or settings.DATA_DIR}: {error.strerror}.") from error
    except DatabaseError as error:
        raise LaunchError(f"Could not migrate the database: {one_line(error)}.") from error


def keep_database_private() -> None:
    """SQLite would make it readable by all. Its journal files copy this mode."""
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database.touch(mode=0o600)
        database.chmod(0o600)
