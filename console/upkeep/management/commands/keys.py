from typing import Any

from django.core.management.base import CommandParser

from console.core import keys
from console.core.command_errors import UpkeepError
from console.core.terminal import RichTerminal
from console.upkeep import key_rotation
from console.upkeep.management.base import UpkeepCommand


class Command(UpkeepCommand):
    help = "Look after the keys that encrypt credentials and other secrets."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="show each key's fingerprint, and how many secrets need it")
        actions.add_parser("new", help="print a new key for RAYDECK_ENCRYPTION_KEYS, and change nothing")
        actions.add_parser("rotate", help="encrypt every secret again, with a new key")
        retire = actions.add_parser(
            "retire", help="remove the older keys, which earlier backups need, from encryption.key"
        )
        retire.add_argument("--yes", action="store_true", help="do not ask first")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "new":
            self.stdout.write(keys.Key.new().text)
            return
        if action == "rotate":
            self.stdout.write(f"Secrets encrypted again: {key_rotation.rotate()}. Save a copy of {keys.source()}.")
        elif action == "retire":
            self._retire(agreed=options["yes"])
        found = key_rotation.key_usage()
        for position, key in enumerate(keys.existing_keys()):
            use = "older  " if position else "current"
            self.stdout.write(f"{key.fingerprint}  {use}  secrets: {found.by_key[key.fingerprint]}")
        for name, count in sorted(found.unreadable.items()):
            self.stdout.write(f"No key opens these {name}: {count}")

    def _retire(self, *, agreed: bool) -> None:
        if older := key_rotation.retirable():
            self.stdout.write(
                f"Earlier backups cannot be restored without the older keys ({', '.join(older)}). "
                f"Save a copy of {keys.source()} before they go."
            )
            if not (agreed or RichTerminal().confirm("Remove them?", default=False)):
                raise UpkeepError("No key is removed. Once you have a copy, run `raydeck keys retire --yes`.")
            key_rotation.retire(older)
        self.stdout.write(f"Keys removed: {len(older)}.")
