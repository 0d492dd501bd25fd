from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError

from console.accounts.models import User
from console.core.problems import Conflict


class UserCommand(BaseCommand):
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", help="the user's name; the first user is admin")

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Conflict as problem:
            raise CommandError(str(problem)) from None

    def find_user(self, name: str) -> User:
        try:
            return User.objects.get(username=name, is_active=True)
        except User.DoesNotExist:
            raise CommandError(f"There is no active user called {name!r}.") from None
        except DatabaseError as error:
            raise CommandError(
                f"The database is not set up ({error}): run `raydeck up` first, with the same RAYDECK_DATA_DIR."
            ) from None
