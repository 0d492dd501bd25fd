"""Nineteen more clusters, five of which stop answering."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.fleet.rig import Rig
from tests.support.control_plane import ControlPlane

_HEALTHY, _HANGING = 14, 5
_SETTLING_SECONDS = 20


@contextmanager
def crowded(rig: Rig, folder: Path) -> Iterator[None]:
    """The healthy ones are one empty control plane under many names. The others end as a socket that never answers."""

    def register(plane: ControlPlane, names: list[str]) -> None:
        for name in names:
            reply = rig.api.request("POST", "clusters/", json={"name": name, "kubeconfig": plane.kubeconfig})
            assert reply.status == 201, reply.data

    healthy, hanging = [f"healthy-{n}" for n in range(_HEALTHY)], [f"hanging-{n}" for n in range(_HANGING)]
    with ControlPlane(folder / "doomed") as doomed:
        register(doomed, hanging)
    port = int(doomed.url.rpartition(":")[2])
    with socket.create_server(("127.0.0.1", port), backlog=4096), ControlPlane(folder / "healthy") as plane:
        register(plane, healthy)
        for names, status in ((healthy, "connected"), (hanging, "unreachable")):
            for name in names:
                rig.api.wait_for(f"clusters/{name}/", 300, status=status)
        time.sleep(_SETTLING_SECONDS)
        yield
        for name in healthy + hanging:
            assert rig.api.request("DELETE", f"clusters/{name}/").status == 204
