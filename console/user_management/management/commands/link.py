from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from console.accounts.sign_in_links import new_link_path
from console.user_management.management.user_command import UserCommand


class Command(UserCommand):
    help = "Print a one-time sign-in link for a user."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        default = settings.PUBLIC_URL or "http://127.0.0.1:8000"
        parser.add_argument("--url", default=default, help="the console's address (%(default)s)")

    def handle(self, *args: Any, **options: Any) -> str:
        return f"{options['url'].rstrip('/')}{new_link_path(self.find_user(options['user']))}"
