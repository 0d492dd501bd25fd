"""`raydeck alive ROLE`, the health check of a process that has no port.

It goes by a file, and imports no Django: a probe must be cheap, and a restart would not mend a database that is down.
"""

import socket
import time
from pathlib import Path

from console.core import paths

ROLES = ("worker", "beat", "watcher")
SILENCE_SECONDS = 45
"""After this long a process counts as gone. It outlasts a wait for SQLite's lock."""


def heartbeat_file(role: str) -> Path:
    """The file that a process touches. It is named after the host too, since containers may share the data folder."""
    return paths.data_dir() / "run" / f"{role}@{socket.gethostname()}.alive"


def why_not_alive(role: str) -> str | None:
    try:
        silence = time.time() - heartbeat_file(role).stat().st_mtime
    except OSError:
        return f"No {role} is running on this host with the data folder {paths.data_dir()}."
    return f"The {role} has been silent for {silence:.0f} seconds." if silence > SILENCE_SECONDS else None
