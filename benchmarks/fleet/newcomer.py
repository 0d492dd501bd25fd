"""A second cluster with nothing on it: a first install, which brings the CRDs, and recovery from a kill."""

import os
import signal
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.fleet import writing
from benchmarks.fleet.rig import Cluster, Rig, plain_cluster
from console.kube import kinds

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
    with _silent_webhook(cluster) as webhook:
        reply = writing.start_install(rig, _PATH)
        with webhook.accept()[0]:
            began = time.perf_counter()
            for name in ("worker", "redis"):
                os.killpg(os.getpgid(rig.console.pid_of(name)), signal.SIGKILL)
    state = rig.api.get(f"operations/{reply.json()['id']}/")["state"]
    revisions = cluster.kube.list(kinds.SECRET, selector="owner=helm", metadata_only=True)
    found = state, *(revision["metadata"]["labels"]["status"] for revision in revisions)
    assert found == ("running", "pending-install"), f"The kill did not interrupt Helm: {found}"
    rig.api.succeed(reply, 300)
    return time.perf_counter() - began


@contextmanager
def _silent_webhook(cluster: Cluster) -> Iterator[socket.socket]:
    """Holds Helm up as it creates the Deployment. It waits for no pod, so it would be done within a moment."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(120)
        webhook = {
            "name": "silent.raydeck.io",
            "clientConfig": {"url": f"https://127.0.0.1:{listener.getsockname()[1]}"},
            "rules": [
                {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE"]}
            ],
            "matchConditions": [{"name": "real", "expression": "!request.dryRun"}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        cluster.kube.create(kinds.VALIDATING_WEBHOOKS, {"metadata": {"name": "silent"}, "webhooks": [webhook]})
        try:
            yield listener
        finally:
            cluster.kube.request("DELETE", kinds.VALIDATING_WEBHOOKS.path(name="silent"))


def _remove_crds(rig: Rig, cluster: Cluster) -> None:
    cluster.kubectl("delete", "crds", "--all")
    rig.api.wait_for(_ADDON, 120, status="not_installed")
    # The console's watches of Ray's kinds end, which is no part of either install.
    time.sleep(2)
