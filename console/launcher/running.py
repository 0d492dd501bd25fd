"""`raydeck up` once everything is prepared: starting the processes, and keeping them running.

It takes the place of the process that prepared, which has loaded every app and would hold 100 MB for as long as the
console runs. So nothing here may import Django.
"""

import http.client
import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from console.core import paths
from console.core.command_errors import LaunchError
from console.core.terminal import RichTerminal
from console.launcher.address import Address
from console.launcher.extra_processes import Process
from console.launcher.redis_server import PrivateRedis
from console.launcher.supervisor import STOP_SIGNALS, Supervisor, Tier
from console.upkeep import liveness

ARGV = (sys.executable, "-P", "-c", "from console.launcher.running import main; main()")


@dataclass(frozen=True)
class Prepared:
    address: Address
    listener_fd: int
    lock_fd: int
    """The data folder is claimed for as long as this is open."""
    redis: PrivateRedis | None
    web: Process
    background: Sequence[Process]
    extras: Sequence[Process]
    json_lines: bool
    announcement: Sequence[tuple[str, str]]
    """What to say once the console is ready, each line with its style."""

    def run_in_this_process(self) -> NoReturn:
        # The sign-in link must not show in the command line or the environment.
        with tempfile.TemporaryFile(dir=paths.data_dir()) as file:
            pickle.dump(self, file)
            file.seek(0)
            for fd in (file.fileno(), self.listener_fd, self.lock_fd):
                os.set_inheritable(fd, True)
            # A signal waits until there is a handler again.
            signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
            os.execv(ARGV[0], [*ARGV, str(file.fileno())])


def main() -> None:
    with os.fdopen(int(sys.argv[1]), "rb") as file:
        prepared: Prepared = pickle.load(file)
    terminal = RichTerminal(json_lines=prepared.json_lines)
    supervisor = Supervisor(terminal, paths.data_dir())
    try:
        with ExitStack() as held:
            if prepared.redis:
                held.callback(prepared.redis.tidy)
            supervisor.run(partial(_start, prepared, supervisor, terminal))
    except LaunchError as error:
        sys.exit(f"raydeck: {error}")


def _start(prepared: Prepared, supervisor: Supervisor, terminal: RichTerminal) -> None:
    with terminal.step("Starting web, worker, beat and watcher"):
        if prepared.redis:
            prepared.redis.start(supervisor)
        supervisor.start(prepared.web, Tier.CONSOLE, [prepared.listener_fd])
        for process in prepared.background:
            # One that was killed has left its file behind.
            liveness.heartbeat_file(process.name).unlink(missing_ok=True)
            supervisor.start(process, Tier.CONSOLE)
        supervisor.wait_for("web", partial(_why_not_ready, prepared.address))
        # Or the first page would warn that they are missing.
        for process in prepared.background:
            supervisor.wait_for(process.name, partial(_why_silent, process.name))
    for process in prepared.extras:
        supervisor.start(process, Tier.EXTRA)
    for line, style in prepared.announcement:
        terminal.say(line, style)


def _why_not_ready(address: Address) -> str | None:
    try:
        with closing(http.client.HTTPConnection(address.reachable_host, address.port, timeout=3)) as web:
            web.request("GET", "/readyz")
            status = web.getresponse().status
    except (OSError, http.client.HTTPException) as error:
        return f"/readyz did not answer: {error}"
    return None if status == 200 else f"/readyz answered {status}"


def _why_silent(role: str) -> str | None:
    return "it gave no sign of life" if liveness.why_not_alive(role) else None
