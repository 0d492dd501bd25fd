"""`raydeck up` until everything is prepared: programs, assets, keys and the database."""

import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack

from django.conf import settings
from django.db import connections

from console.accounts import sign_in_links
from console.core import environment, paths, readiness
from console.core.command_errors import LaunchError
from console.core.terminal import RichTerminal
from console.launcher import extra_processes, processes, redis_server
from console.launcher.address import Address, is_loopback
from console.launcher.extra_processes import SandboxChoice
from console.launcher.redis_server import PrivateRedis
from console.launcher.running import Prepared
from console.launcher.supervisor import Supervisor
from console.provisioning import assets
from console.provisioning.programs import HELM, REDIS, provide
from console.upkeep import data_folder


class Launch:
    def __init__(self, address: Address, sandbox: SandboxChoice) -> None:
        self._address = address
        self._sandbox = sandbox
        self._terminal = RichTerminal()
        self._supervisor = Supervisor(self._terminal, paths.data_dir())
        self._held = ExitStack()

    def run(self) -> None:
        """Returns only if it is interrupted while it prepares. Raises LaunchError if the console cannot start."""
        with self._held:
            self._supervisor.run(lambda: self._prepare().run_in_this_process())

    def _prepare(self) -> Prepared:
        lock = self._held.enter_context(data_folder.claim(paths.data_dir()))
        listener = self._held.enter_context(self._address.listen())
        self._export_environment()
        with self._terminal.step("Providing Redis"):
            redis = self._provide_redis()
        with self._terminal.step("Providing Helm"):
            self._provide_helm()
        with self._terminal.step("Building the static assets"):
            assets.build()
        with self._terminal.step("Preparing the keys and the database"):
            data_folder.prepare()
            administrator = sign_in_links.ensure_first_user()
        extras = [extra(self._sandbox, self._terminal) for extra in extra_processes.registered()]
        link_path = sign_in_links.new_link_path(administrator) if administrator else None
        connections.close_all()
        # Redis holds nothing yet, and is started again with the others.
        self._supervisor.stop()
        return Prepared(
            address=self._address,
            listener_fd=listener.fileno(),
            lock_fd=lock.fileno(),
            redis=redis,
            web=processes.web(listener.fileno()),
            background=[processes.worker(), processes.beat(), processes.watcher()],
            extras=[*filter(None, extras)],
            json_lines=settings.LOG_FORMAT == "json",
            announcement=[*self._announcement(listener, link_path)],
        )

    def _export_environment(self) -> None:
        hosts = [*environment.words("ALLOWED_HOSTS"), *self._address.host_names()]
        os.environ["RAYDECK_ALLOWED_HOSTS"] = ",".join(hosts)
        os.environ.update(processes.python_environment())

    def _provide_redis(self) -> PrivateRedis | None:
        if url := environment.secret("REDIS_URL"):
            if reason := readiness.why_redis_unreachable(url):
                raise LaunchError(f"Cannot reach the Redis that RAYDECK_REDIS_URL names ({reason}).")
            return None
        redis = PrivateRedis(provide(REDIS), redis_server.place_socket(paths.redis_socket()))
        self._held.callback(redis.tidy)
        if redis.is_displaced:
            os.environ["RAYDECK_REDIS_URL"] = f"unix://{redis.socket_path}"
        redis.start(self._supervisor)
        return redis

    def _provide_helm(self) -> None:
        if chosen := environment.text("HELM"):
            if not shutil.which(chosen):
                raise LaunchError(
                    f"RAYDECK_HELM names {chosen}, which is not a program; unset it to have Helm provided."
                )
            return
        os.environ["RAYDECK_HELM"] = settings.HELM = str(provide(HELM))

    def _announcement(self, listener: socket.socket, link_path: str | None) -> Iterator[tuple[str, str]]:
        yield f"\nRaydeck is running at {self._address.url}", "bold green"
        if not is_loopback(listener):
            names = ", ".join(self._address.host_names())
            yield (
                f"Other machines can reach it over plain HTTP, as {names}. RAYDECK_ALLOWED_HOSTS adds names.",
                "yellow",
            )
        if warning := processes.charts_dir_warning():
            yield warning, "yellow"
        if link_path:
            yield "Sign in with this link, which works once:\n", ""
            yield f"    {settings.PUBLIC_URL or self._address.url}{link_path}\n", "bold cyan"
        else:
            yield "No administrator is active, so there is no sign-in link; `raydeck createsuperuser` makes one.", ""
        yield "Ctrl-C stops it.", "dim"
