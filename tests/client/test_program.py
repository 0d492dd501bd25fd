import io
import os
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest
from django.core.management import get_commands

from console.cli import MANAGEMENT_COMMANDS
from console.core.paths import PROJECT_DIR
from raydeck import Finding, JobDetail, Pod
from raydeck.cli.terminal import Terminal


def test_help_lists_our_commands_and_imports_nothing_heavy():
    env = os.environ | {"PYTHONPATH": str(PROJECT_DIR / "client")}
    command = [sys.executable, "-X", "importtime", PROJECT_DIR / "manage.py", "--help"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    listed = {line.split()[0] for line in result.stdout.splitlines() if line.startswith("  ")}

    assert "click" in imported
    assert imported & {"django", "requests", "rich", "pathspec", "websockets", "asyncio"} == set()
    assert {"job", "apply", "port-forward", "login", "up", "backup"} < listed
    assert "migrate" not in listed


def test_every_management_command_of_ours_has_a_heading():
    ours = {name for name, app in get_commands().items() if (PROJECT_DIR / app.partition(".")[0]).is_dir()}
    assert ours == {name for commands in MANAGEMENT_COMMANDS.values() for name in commands}


def test_the_client_is_released_with_the_console():
    client, console = (tomllib.loads((PROJECT_DIR / at / "pyproject.toml").read_text()) for at in ("client", "."))
    assert client["project"]["version"] == console["project"]["version"]


@pytest.mark.slow
def test_the_client_installs_alone(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *words):
        return subprocess.check_output([tmp_path / "bin" / program, *words], env=env, cwd=tmp_path, text=True)

    run("pip", "install", "--quiet", PROJECT_DIR / "client")

    assert "django" not in run("pip", "freeze").lower()
    assert "--worker-memory" in run("raydeck", "job", "submit", "--help")
    assert "_RAYDECK_COMPLETE=bash_complete" in run("raydeck", "completion", "bash")
    run("python", "-c", "from raydeck import *")
    assert list(tmp_path.glob("lib/*/site-packages/raydeck/py.typed"))


def test_progress_says_each_thing_once_and_steers_no_terminal(capsys):
    terminal, stuck = (
        Terminal(as_json=False),
        Finding("No room for 5 s.", "stuck", fix="Wait.", evidence="\x1b]0;x\x07"),
    )
    queued = JobDetail("a", "b", "queued", queue_position=3)
    starting = JobDetail("a", "b", "starting", pods=[Pod("h", "running"), Pod("w", "pending")], findings=[stuck])

    for job in (queued, queued, starting, starting):
        terminal.status(job)

    assert capsys.readouterr().err.splitlines() == [
        "Status: queued, number 3 in line",
        "Status: starting",
        "Pods: 1 pending, 1 running",
        "error: No room for 5 s.",
        "  Fix: Wait.",
        r"  | \x1b]0;x\x07",
    ]


def test_a_log_on_a_terminal_keeps_only_its_colours(monkeypatch):
    class Screen(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdout", screen := Screen())

    Terminal(as_json=False).print_log([b"\x1b[3", b"1m\xe4\xb8", b"\xad\r\x1b", b"]52;c;eA==\x07\n"])

    assert screen.getvalue() == "\x1b[31m中\r\\x1b]52;c;eA==\\x07\n"


def test_a_message_starts_its_own_line_after_a_log_that_ends_inside_one(capsys):
    terminal = Terminal(as_json=False)

    terminal.print_log([b"killed."])
    terminal.say("error: No memory.")

    assert capsys.readouterr() == ("killed.", "\nerror: No memory.\n")


@pytest.mark.parametrize("log", [b"", b"ValueError: no\n", b'  File "\x1b[36ma.py\x1b[39m", line 2\nValueError: no\n'])
def test_a_traceback_is_printed_once(capsys, log):
    terminal, evidence = Terminal(as_json=False), '  File "a.py", line 2\nValueError: no'

    terminal.print_log([log[:9], log[9:]])
    terminal.finding(Finding(code="exception", severity="error", message="It raised.", fix="Look.", evidence=evidence))

    out, err = capsys.readouterr()
    assert (out + err).count("line 2") == 1
    assert "error: It raised.\n  Fix: Look.\n" in err


def test_why_a_job_failed_waits_for_the_end_of_its_log(capsys):
    terminal, finding = (
        Terminal(as_json=False),
        Finding(code="exception", severity="error", message="No.", evidence="E: x"),
    )
    failed = SimpleNamespace(ended=True, run="1", findings=[finding])

    def log():
        terminal.status(failed)
        yield b"E: x\n"

    terminal.print_log(log())
    terminal.status(failed)

    assert capsys.readouterr() == ("E: x\n", "error: No.\n")
