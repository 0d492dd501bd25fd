"""The private Redis: an owner-only Unix socket, no TCP port, nothing on disk."""

import hashlib
import os
import stat
from pathlib import Path
from urllib.parse import quote

from console.core.command_errors import LaunchError
from console.launcher.extra_processes import Process

# sun_path holds 104 bytes on macOS and 108 on Linux.
_LONGEST_SOCKET_PATH = 100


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


def process(executable: Path, socket: Path) -> Process:
    options = {
        "port": "0",
        "unixsocket": str(socket),
        "unixsocketperm": "600",
        "dir": str(socket.parent),
        "save": "",
        "appendonly": "no",
        # It warns at every start about kernel settings that matter only for saving to disk.
        "logfile": os.devnull,
    }
    argv = [str(executable), *(word for name, value in options.items() for word in (f"--{name}", value))]
    # Redis refuses to start under a locale that is not installed, as is common over SSH.
    return Process("redis", argv, stop_seconds=3, env={"LC_ALL": "C"})
