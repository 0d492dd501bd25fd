"""Building in the cache, under a file lock, which the kernel lets go of however its holder ends."""

import fcntl
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from console.core.command_errors import ProvisionError
from console.kube.subprocesses import end_with_parent


@contextmanager
def building(folder: Path) -> Iterator[int]:
    """Wait for the sole right to build a folder in the cache. Yields the lock's descriptor, for `run_builder`."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield lock.fileno()
    except OSError as error:
        raise ProvisionError(f"Cannot use {error.filename or folder}: {error.strerror}.") from error


def run_builder(
    argv: Sequence[str | Path], lock: int, *, cwd: Path, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """The child inherits the lock, so that it lasts as long as anything still writes there."""
    return subprocess.run(
        argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        pass_fds=[lock],
        preexec_fn=end_with_parent(signal.SIGKILL),
    )
