from typing import Any

from django.core.management.base import BaseCommand

from console.core.command_errors import UpkeepError


class UpkeepCommand(BaseCommand):
    """A command that works on the user's files, and so reports an OSError as a plain message."""

    requires_system_checks = ()

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except OSError as error:
            raise UpkeepError(f"Cannot use {error.filename or 'the file'}: {error.strerror}.") from error
