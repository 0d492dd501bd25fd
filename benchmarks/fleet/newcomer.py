"""A second cluster with nothing on it: a first install, which brings the CRDs, and recovery from a kill."""

import os
import signal
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.fleet import writing
from benchmarks.fleet.rig import Cluster, Rig, plain_cluster
from console.kube import kinds
from tests.support.waiting import eventually

_PATH = "clusters/newcomer"
_ADDON = f"{_PATH}/addons/kuberay/"


@contextmanager
def registered(rig: Rig, folder: Path) -> Iterator[Cluster]:
    with plain_cluster(folder) as cluster, cluster.kubelet():
        reply = rig.api.request("POST", "clusters/", json={"name": "newcomer", "kubeconfig": cluster.plane.kubeconfig})
        assert reply.status == 201, reply.data
        yield cluster
        assert rig.api.request("DELETE", f"{_PATH}/").status == 204


def first_installs(rig: Rig, cluster: Cluster) -> tuple[float, float]:
    """Through the console and by Helm, in turns. Each is the median of three."""
    ours, helms = [], []
    for _ in range(3):
        helms.append(writing.helm_install(cluster))
        writing.uninstall(cluster)
        _remove_crds(rig, cluster)
        ours.append(writing.console_install(rig, _PATH))
        rig.api.succeed(rig.api.request("DELETE", _ADDON))
        _remove_crds(rig, cluster)
    return statistics.median(ours), statistics.median(helms)


def recovery(rig: Rig, cluster: Cluster) -> float:
    """From killing the worker, while Helm runs, and Redis, until the install has succeeded."""
    reply = writing.start_install(rig, _PATH)
    eventually(lambda: list(cluster.kube.list(kinds.SECRET, selector="owner=helm", metadata_only=True)), 120)
    began = time.perf_counter()
    for name in ("worker", "redis"):
        os.killpg(os.getpgid(rig.console.pid_of(name)), signal.SIGKILL)
    assert rig.api.get(f"operations/{reply.json()['id']}/")["state"] == "running", "The kill came too late"
    rig.api.succeed(reply, 300)
    return time.perf_counter() - began


def _remove_crds(rig: Rig, cluster: Cluster) -> None:
    cluster.kubectl("delete", "crds", "--all")
    rig.api.wait_for(_ADDON, 120, status="not_installed")
    # The console's watches of Ray's kinds end, which is no part of either install.
    time.sleep(2)
