"""The data folder with its keys and database: private, and used by one `raydeck up` at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection

from console.core import keys
from console.core.command_errors import LaunchError, one_line
from console.core.paths import pid_file


@contextmanager
def claim(folder: Path) -> Iterator[IO[str]]:
    with _open_lock(folder) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise LaunchError(
                f"Raydeck is already running on {folder} (process {lock.read().strip() or 'unknown'}); "
                "stop it, or set RAYDECK_DATA_DIR to another folder."
            ) from None
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        yield lock


def _open_lock(folder: Path) -> IO[str]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder with files in it may be shared, as /tmp is, so it keeps its mode. Our own files are private anyway.
        if not any(folder.iterdir()):
            folder.chmod(0o700)
        lock = pid_file(folder, "up")
        lock.parent.mkdir(mode=0o700, exist_ok=True)
        return lock.open("a+")
    except OSError as error:
        reason = "Not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise LaunchError(
            f"Cannot write to the data folder {folder} ({reason}); set RAYDECK_DATA_DIR to a folder of your own."
        ) from error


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
