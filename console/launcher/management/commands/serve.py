import os
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from console.core import environment, paths, readiness
from console.core.command_errors import LaunchError
from console.launcher import processes
from console.launcher.address import Address
from console.launcher.extra_processes import Process
from console.launcher.management.process_command import ProcessCommand
from console.provisioning import assets
from console.provisioning.programs import HELM, provide


class Command(ProcessCommand):
    help = "Run one of the console's four processes, once `raydeck prepare` has migrated the database."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("process", choices=["web", "worker", "beat", "watcher"])
        parser.add_argument("--host", default="127.0.0.1", help="web: the address to listen on (default: %(default)s).")
        parser.add_argument("--port", default="8000", help="web: the port to listen on (default: %(default)s).")
        parser.add_argument(
            "--concurrency",
            type=int,
            default=settings.WORKER_CONCURRENCY,
            help="worker: how many like operations of one person run at once on a cluster (default: %(default)s).",
        )

    def handle(self, *args: Any, process: str, host: str, port: str, concurrency: int, wait: int, **_: Any) -> None:
        address = Address.parse(host, port)
        if concurrency < 1:
            raise LaunchError(f"--concurrency must be 1 or more, not {concurrency}.")
        if f"unix://{paths.redis_socket()}" == settings.REDIS_URL:
            raise LaunchError("RAYDECK_REDIS_URL must name a Redis, since only `raydeck up` starts one of its own.")
        if warning := processes.charts_dir_warning():
            self.stderr.write(warning)
        helm = environment.text("HELM") or str(provide(HELM))
        assets.build()
        readiness.wait_until_migrated(wait)
        chosen = _process(process, address, concurrency)
        variables = {**os.environ, **processes.python_environment(), **chosen.env, "RAYDECK_HELM": helm}
        # In place of this process, so that signals reach it and its exit status is the command's.
        os.execve(chosen.argv[0], list(chosen.argv), variables)


def _process(name: str, address: Address, concurrency: int) -> Process:
    if name == "web":
        listener = address.listen().detach()
        os.set_inheritable(listener, True)
        return processes.web(listener)
    if name == "worker":
        return processes.worker(concurrency)
    return processes.beat() if name == "beat" else processes.watcher()
