from typing import Any, get_args

from django.core.management.base import BaseCommand, CommandParser

from console.launcher.address import Address
from console.launcher.extra_processes import SandboxChoice
from console.launcher.launch import Launch


class Command(BaseCommand):
    help = "Run the whole console in the foreground."
    # The checks import every view, and would look for static files that are not built yet.
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on (default: %(default)s).")
        parser.add_argument("--port", default="8000", help="The port to listen on (default: %(default)s).")
        parser.add_argument(
            "--sandbox",
            choices=get_args(SandboxChoice),
            default="auto",
            help="Whether to run a local Kubernetes cluster too; auto does when there is no other to use.",
        )

    def handle(self, *args: Any, host: str, port: str, sandbox: SandboxChoice, **options: Any) -> None:
        Launch(Address.parse(host, str(port)), sandbox).run()
