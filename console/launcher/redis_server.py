"""The private Redis: an owner-only Unix socket, no TCP port, nothing on disk."""

import hashlib
import os
import shutil
import socket
import stat
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from console.core import paths
from console.core.command_errors import LaunchError
from console.launcher.extra_processes import Process
from console.launcher.supervisor import Supervisor, Tier

# sun_path holds 104 bytes on macOS and 108 on Linux.
_LONGEST_SOCKET_PATH = 100


@dataclass(frozen=True)
class PrivateRedis:
    executable: Path
    socket_path: Path

    @property
    def is_displaced(self) -> bool:
        return self.socket_path != paths.redis_socket()

    def start(self, supervisor: Supervisor) -> None:
        supervisor.start(process(self.executable, self.socket_path), Tier.REDIS)
        supervisor.wait_for("redis", self._why_not_listening)

    def tidy(self) -> None:
        if self.is_displaced:
            shutil.rmtree(self.socket_path.parent, ignore_errors=True)

    def _why_not_listening(self) -> str | None:
        """It has nothing to load, so it is ready as soon as it listens."""
        with socket.socket(socket.AF_UNIX) as client:
            code = client.connect_ex(str(self.socket_path))
        return os.strerror(code) if code else None


def place_socket(preferred: Path) -> Path:
    """`preferred`, or a path in a short private folder if it is too long for a socket or would not survive in a URL."""
    if len(os.fsencode(preferred)) <= _LONGEST_SOCKET_PATH and quote(os.fsencode(preferred)) == str(preferred):
        return preferred
    # Not TMPDIR, which may be as long. The name is fixed so that a crash leaves no more than one folder behind.
    folder = Path("/tmp") / f"raydeck-{os.getuid()}-{hashlib.sha256(os.fsencode(preferred)).hexdigest()[:12]}"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise LaunchError(f"Cannot make {folder} for Redis's socket: {error.strerror}.") from error
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise LaunchError(f"{folder} is not private to you, so Redis's socket cannot go there; remove it.")
    return folder / preferred.name


def process(executable: Path, socket_path: Path) -> Process:
    options = {
        "port": "0",
        "unixsocket": str(socket_path),
        "unixsocketperm": "600",
        "dir": str(socket_path.parent),
        "save": "",
        "appendonly": "no",
        # It warns at every start about kernel settings that matter only for saving to disk.
        "logfile": os.devnull,
    }
    argv = [str(executable), *(word for name, value in options.items() for word in (f"--{name}", value))]
    # Redis refuses to start under a locale that is not installed, as is common over SSH.
    return Process("redis", argv, stop_seconds=3, env={"LC_ALL": "C"})
