"""`raydeck up`, from start to stop."""

import http.client
import os
import shutil
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial

from django.conf import settings
from django.db import connections
from django.utils import timezone

from console.accounts import sign_in_links
from console.core import environment, paths, readiness
from console.core.command_errors import LaunchError
from console.core.terminal import RichTerminal
from console.launcher import extra_processes, processes, redis_server
from console.launcher.address import Address, is_loopback
from console.launcher.extra_processes import SandboxChoice
from console.launcher.supervisor import Interrupts, Supervisor, Tier
from console.provisioning import assets
from console.provisioning.programs import HELM, REDIS, provide
from console.upkeep import data_folder, heartbeats, liveness

_READY_WITHIN_SECONDS = 120
_DEATHS_BEFORE_GIVING_UP = 3


class Launch:
    def __init__(self, address: Address, sandbox: SandboxChoice) -> None:
        self._address = address
        self._sandbox = sandbox
        self._terminal = RichTerminal()
        self._supervisor = Supervisor(self._terminal, paths.data_dir())
        self._held = ExitStack()

    def run(self) -> None:
        """Returns once interrupted. Raises LaunchError if the console cannot start."""
        interrupts = Interrupts(on_second_ctrl_c=self._supervisor.hurry)
        with self._held:
            try:
                interrupts.install()
                self._start()
                # Python drops an exception raised inside a finalizer, so the interrupt alone may not end this.
                while not interrupts.stopping:
                    self._supervisor.tend(0.25)
            except KeyboardInterrupt:
                self._terminal.say("\nStopping...")
            finally:
                interrupts.stopping = True
                self._supervisor.stop()
        self._terminal.say("Raydeck has stopped.")

    def _start(self) -> None:
        self._held.enter_context(data_folder.claim(paths.data_dir()))
        listener = self._held.enter_context(self._address.listen())
        self._export_environment()
        with self._terminal.step("Providing Redis"):
            self._provide_redis()
        with self._terminal.step("Providing Helm"):
            self._provide_helm()
        with self._terminal.step("Building the static assets"):
            assets.build()
        with self._terminal.step("Preparing the keys and the database"):
            data_folder.prepare()
            administrator = sign_in_links.ensure_first_user()
        extras = [extra(self._sandbox, self._terminal) for extra in extra_processes.registered()]
        with self._terminal.step("Starting web, worker, beat and watcher"):
            started_at = timezone.now()
            self._supervisor.start(processes.web(listener.fileno()), Tier.CONSOLE, [listener.fileno()])
            for process in (processes.worker(), processes.beat(), processes.watcher()):
                self._supervisor.start(process, Tier.CONSOLE)
            link_path = sign_in_links.new_link_path(administrator) if administrator else None
            self._wait_for("web", self._why_not_ready)
            # Or the first page would warn that they are missing.
            for role in liveness.ROLES:
                self._wait_for(role, partial(_why_silent, role, started_at))
        for process in filter(None, extras):
            self._supervisor.start(process, Tier.EXTRA)
        self._announce(listener, link_path)
        connections.close_all()

    def _export_environment(self) -> None:
        hosts = [*environment.words("ALLOWED_HOSTS"), *self._address.host_names()]
        os.environ["RAYDECK_ALLOWED_HOSTS"] = ",".join(hosts)
        os.environ.update(processes.python_environment())

    def _provide_redis(self) -> None:
        if url := environment.secret("REDIS_URL"):
            if reason := readiness.why_redis_unreachable(url):
                raise LaunchError(f"Cannot reach the Redis that RAYDECK_REDIS_URL names ({reason}).")
            return
        executable = provide(REDIS)
        socket_path = redis_server.place_socket(paths.redis_socket())
        url = f"unix://{socket_path}"
        if socket_path != paths.redis_socket():
            os.environ["RAYDECK_REDIS_URL"] = url
            self._held.callback(shutil.rmtree, socket_path.parent, ignore_errors=True)
        self._supervisor.start(redis_server.process(executable, socket_path), Tier.REDIS)
        self._wait_for("redis", lambda: readiness.why_redis_unreachable(url))

    def _provide_helm(self) -> None:
        if chosen := environment.text("HELM"):
            if not shutil.which(chosen):
                raise LaunchError(
                    f"RAYDECK_HELM names {chosen}, which is not a program; unset it to have Helm provided."
                )
            return
        os.environ["RAYDECK_HELM"] = settings.HELM = str(provide(HELM))

    def _wait_for(self, name: str, why_not_ready: Callable[[], str | None]) -> None:
        deadline = time.monotonic() + _READY_WITHIN_SECONDS
        while reason := why_not_ready():
            self._supervisor.tend(0.1)
            if self._supervisor.deaths_in_a_row(name) >= _DEATHS_BEFORE_GIVING_UP:
                raise LaunchError(f"The {name} process exits as soon as it starts; see the lines above.")
            if time.monotonic() > deadline:
                raise LaunchError(f"The {name} process was not ready within {_READY_WITHIN_SECONDS} s ({reason}).")

    def _why_not_ready(self) -> str | None:
        try:
            with closing(
                http.client.HTTPConnection(self._address.reachable_host, self._address.port, timeout=3)
            ) as web:
                web.request("GET", "/readyz")
                status = web.getresponse().status
        except (OSError, http.client.HTTPException) as error:
            return f"/readyz did not answer: {error}"
        return None if status == 200 else f"/readyz answered {status}"

    def _announce(self, listener: socket.socket, link_path: str | None) -> None:
        say = self._terminal.say
        say(f"\nRaydeck is running at {self._address.url}", "bold green")
        if not is_loopback(listener):
            say(
                f"Other machines can reach it over plain HTTP, as {', '.join(self._address.host_names())}. "
                "RAYDECK_ALLOWED_HOSTS adds names.",
                "yellow",
            )
        if link_path:
            say("Sign in with this link, which works once:\n")
            say(f"    {settings.PUBLIC_URL or self._address.url}{link_path}\n", "bold cyan")
        else:
            say("No administrator is active, so there is no sign-in link; `raydeck createsuperuser` makes one.")
        say("Ctrl-C stops it.", "dim")


def _why_silent(role: str, since: datetime) -> str | None:
    return None if heartbeats.alive().filter(role=role, started_at__gte=since).exists() else "it gave no sign of life"
