import signal
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandParser


class ProcessCommand(BaseCommand):
    """A command that a container or a service manager runs."""

    # The checks import every view, and would look for static files that are not built yet.
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--wait",
            type=int,
            default=600,
            metavar="SECONDS",
            help="How long to wait for the database (default: %(default)s).",
        )

    def execute(self, *args: Any, **options: Any) -> str | None:
        # A container's first process ignores any signal that it has no handler for.
        signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
        return super().execute(*args, **options)
