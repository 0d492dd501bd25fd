from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from console.accounts.access import Access
from console.user_management.management.user_command import UserCommand
from console.user_management.users.account_serializers import NewToken


class Command(UserCommand):
    help = "Print a new API token for a user or a service account, and nothing else."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--days", type=int, help="until it expires; by default it never does")
        parser.add_argument("--read-only", action="store_true", help="it can read, and change nothing")

    def handle(self, *args: Any, **options: Any) -> str:
        given = {key: options[key] for key in ("days", "read_only") if options[key] is not None}
        terms = NewToken(data={"name": "command line", **given})
        if not terms.is_valid():
            raise CommandError(f"--days: {terms.errors['days'][0]}")
        return terms.issue(Access.system("command line"), self.find_user(options["user"]))[1]
