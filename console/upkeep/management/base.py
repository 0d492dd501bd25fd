from typing import Any

from django.core.management.base import BaseCommand

from console.core.command_errors import UpkeepError


class UpkeepCommand(BaseCommand):
    """These work on the user's files, so a file that cannot be used is the user's to mend, and no bug."""

    requires_system_checks = ()

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except OSError as error:
            raise UpkeepError(f"Cannot use {error.filename or 'the file'}: {error.strerror}.") from error
