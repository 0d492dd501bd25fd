import os
import subprocess
import sys
import time

import pytest

from console.core.command_errors import LaunchError
from console.core.paths import PROJECT_DIR, pid_file
from console.launcher.extra_processes import Process
from console.launcher.supervisor import Supervisor, Tier, restart_delay

pytestmark = pytest.mark.slow

LAUNCHER = """
import os, pathlib, sys
from console.launcher.supervisor import Process, Tier, Supervisor
from console.core.terminal import RichTerminal

os.chdir(sys.argv[1])
supervisor = Supervisor(RichTerminal(), pathlib.Path())
worker = "exec >pipe; trap '' TERM; sleep 600 & echo ready; wait"
sandbox = "exec >pipe; trap 'echo tidied; exit' TERM; echo ready; while :; do sleep 0.05; done"
supervisor.start(Process("worker", ["sh", "-c", worker]), Tier.CONSOLE)
supervisor.start(Process("sandbox", ["sh", "-c", sandbox]), Tier.EXTRA)
while True:
    supervisor.poll(1)
"""


class Transcript(list):
    def say(self, message, style=""):
        self.append(message)

    def relay(self, name, line):
        self.append(f"{name}: {line}")


@pytest.fixture
def shown():
    return Transcript()


@pytest.fixture
def supervisor(tmp_path, shown):
    pid_file(tmp_path, "up").parent.mkdir()
    supervisor = Supervisor(shown, tmp_path)
    yield supervisor
    supervisor.stop()


def shell(name, script, **options):
    return Process(name, ["sh", "-c", script], **options)


def tend_until(supervisor, condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        supervisor.poll(0.05)


def test_the_delay_doubles_up_to_a_limit():
    assert [restart_delay(deaths) for deaths in (1, 2, 3, 6, 5000)] == [1, 2, 4, 30, 30]


def test_only_a_companion_that_succeeds_is_left_alone(supervisor, shown):
    supervisor.start(shell("finished", "printf 'no newline'"), Tier.EXTRA)
    supervisor.start(shell("failing", "exit 3"), Tier.EXTRA)
    supervisor.start(shell("web", "exit 0"), Tier.CONSOLE)
    tend_until(supervisor, lambda: supervisor.deaths_in_a_row("failing") >= 2 and supervisor.deaths_in_a_row("web"))
    assert [line for line in shown if line.startswith("finished")] == ["finished: no newline"]
    assert "failing exited with status 3; restarting it in 2 s." in shown
    assert "web exited with status 0; restarting it in 1 s." in shown


def test_the_console_stops_first_and_redis_last(supervisor, shown):
    script = "trap 'echo bye; exit' TERM; echo ready; while :; do sleep 0.05; done"
    for name, tier in [("redis", Tier.REDIS), ("web", Tier.CONSOLE), ("sandbox", Tier.EXTRA)]:
        supervisor.start(shell(name, script), tier)
    tend_until(supervisor, lambda: len(shown) == 3)
    supervisor.stop()
    assert shown[3:] == ["web: bye", "sandbox: bye", "redis: bye"]


def test_one_that_will_not_stop_is_killed_and_its_own_child_is_asked_first(supervisor, shown):
    script = """(trap 'echo tidied; exit' TERM; echo ready; while :; do sleep 0.05; done) &
                trap '' TERM; echo ready; wait"""
    supervisor.start(shell("worker", script, stop_seconds=0.1), Tier.CONSOLE)
    tend_until(supervisor, lambda: len(shown) == 2)
    supervisor.stop()
    assert "worker: tidied" in shown


def test_a_program_that_is_not_there(supervisor, tmp_path):
    with pytest.raises(LaunchError, match=r"Could not start ghost .*No such file"):
        supervisor.start(Process("ghost", [str(tmp_path / "ghost")]), Tier.EXTRA)


def test_a_killed_launcher_takes_grandchildren_along_and_lets_a_companion_tidy(tmp_path):
    pid_file(tmp_path, "up").parent.mkdir()
    os.mkfifo(tmp_path / "pipe")
    launcher = subprocess.Popen([sys.executable, "-c", LAUNCHER, tmp_path], cwd=PROJECT_DIR)
    with launcher, (tmp_path / "pipe").open() as pipe:
        try:
            assert [pipe.readline(), pipe.readline()] == ["ready\n"] * 2
        finally:
            launcher.kill()
        assert pipe.read() == "tidied\n"  # it ends only once no process holds it
