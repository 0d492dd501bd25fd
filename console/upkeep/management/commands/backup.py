import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.db import connection

from console.core import keys, readiness
from console.core.command_errors import UpkeepError
from console.upkeep.backups.backup import replacing, save
from console.upkeep.management.base import UpkeepCommand


class Command(UpkeepCommand):
    help = "Write all stored data to one file. The console may be running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="the file to write, or - for standard output")
        parser.add_argument(
            "--with-keys",
            action="store_true",
            help="put the encryption keys in too, and so every secret at its reader's disposal",
        )

    def handle(self, *args: Any, file: str, with_keys: bool, **options: Any) -> None:
        if missing := readiness.missing_file():
            raise UpkeepError(f"There is no database at {missing}. Check RAYDECK_DATA_DIR.")
        if file != "-":
            path = Path(file).expanduser().resolve()
            database = [Path(f"{connection.settings_dict['NAME']}{suffix}") for suffix in ("", "-wal", "-shm")]
            if path in {own.resolve() for own in (*database, keys.key_file(), keys.secret_key_file())}:
                raise UpkeepError(f"{path} is the console's own. Name another file.")
            if not path.parent.is_dir():
                raise UpkeepError(f"There is no folder {path.parent}.")
            with replacing(path) as draft:
                rows = save(draft, with_keys=with_keys)
        elif sys.stdout.isatty():
            raise UpkeepError("A terminal would garble the backup. Redirect it, and give `exec` no terminal.")
        else:
            rows = save(sys.stdout.buffer, with_keys=with_keys)
        note = (
            "It holds the encryption keys: guard it as you would every cluster's credentials."
            if with_keys
            else f"It cannot be restored without the encryption keys. Keep a copy of {keys.source()} apart from it."
        )
        self.stderr.write(f"Saved {rows} rows. {note}", style_func=str)
