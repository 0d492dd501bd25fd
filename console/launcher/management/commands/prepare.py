from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import CommandParser
from django.db import connection

from console.accounts import sign_in_links
from console.accounts.access import Access
from console.cluster_management.actions import add_cluster
from console.clusters.credentials import Credentials
from console.clusters.models import Cluster
from console.core import readiness
from console.core.command_errors import LaunchError
from console.core.names import validate_label
from console.core.problems import Problem
from console.launcher.management.process_command import ProcessCommand
from console.upkeep import data_folder

_LOCK = int.from_bytes(b"raydeck")


class Command(ProcessCommand):
    help = "Migrate the database and create the first user. It is safe to repeat, and to run twice at once."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--own-cluster",
            metavar="NAME",
            help="In a pod: register the cluster that it runs in, through its ServiceAccount, unless that was done.",
        )

    def handle(self, *args: Any, wait: int, own_cluster: str | None, **options: Any) -> str:
        if connection.vendor == "postgresql":
            readiness.wait_until_reachable(wait)
            # Held until the connection ends.
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
        data_folder.prepare()
        sign_in_links.ensure_first_user()
        if own_cluster and not Cluster.objects.filter(source=Cluster.Source.IN_CLUSTER).exists():
            _register(own_cluster)
        # No link is printed, since a container's log has more readers than the console has administrators.
        return "The database is ready. `raydeck link admin` prints a sign-in link."


def _register(name: str) -> None:
    try:
        validate_label(name)
        add_cluster(Access.system("start-up"), name, Credentials.from_service_account())
    except ValidationError as error:
        raise LaunchError(f"--own-cluster cannot be {name!r}. {error.messages[0]}") from error
    except Problem as problem:
        raise LaunchError(f"Could not register the cluster {name}. {problem}") from problem
