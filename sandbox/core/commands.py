"""The sandbox's errors, and helpers that raise them: running a program, and waiting for a condition."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from console.core.command_errors import ProvisionError
from console.kube.subprocesses import end_with_parent


class SandboxError(Exception):
    """Something the sandbox could not do, said in one sentence."""


# Failures of the machine or the network, as opposed to bugs: their text is fit to show.
EXPECTED_FAILURES = (SandboxError, ProvisionError, OSError)


def run(
    purpose: str,
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    explain: Callable[[str], str] | None = None,
) -> str:
    """The program's output. `purpose` completes "Could not ..."; `explain` finds the cause in a failure's output."""
    try:
        done = subprocess.run(
            argv,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            preexec_fn=end_with_parent(signal.SIGKILL),
        )
    except OSError as error:
        raise SandboxError(f"Could not {purpose}: {argv[0]} does not start ({error.strerror}).") from error
    if done.returncode != 0:
        cause = (explain and explain(done.stdout)) or last_line(done.stderr) or last_line(done.stdout)
        raise SandboxError(f"Could not {purpose}: {cause or f'exit status {done.returncode}'}.")
    return done.stdout


def last_line(text: str) -> str:
    lines = text.strip().splitlines()
    return lines[-1].strip().rstrip(".")[:400] if lines else ""


def wait_until(condition: Callable[[], object], seconds: float, timeout_message: str, *, interval: float = 0.1) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SandboxError(timeout_message)
        time.sleep(interval)


def gettext_noop(message: str) -> str:
    """Marks a stored message for translation when it is shown. Django's own needs settings, which a node lacks."""
    return message
