"""Changes through the console, beside the same by hand. The operator's pod is ready at once, with no image to pull."""

import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from urllib3 import BaseHTTPResponse

from benchmarks.fleet import shapes
from benchmarks.fleet.reading import p95
from benchmarks.fleet.rig import HERE, OPERATORS, Cluster, Rig, timed
from benchmarks.fleet.stock import NAMESPACES, WORKERS
from console.core.documents import write_documents
from console.kube import kinds
from console.provisioning.programs import HELM, provide
from tests.support.cluster import stand_in

_RELEASE = "kuberay-operator"
_SUBMISSIONS = 20
_PLACE = NAMESPACES[0], "submitted"
_JOB = write_documents(shapes.new_job(WORKERS)).replace(shapes.NAMESPACE, _PLACE[0]).replace(shapes.NAME, _PLACE[1])


def _helm(cluster: Cluster, *arguments: str) -> None:
    options = [f"--kubeconfig={cluster.plane.kubeconfig_path}", f"--namespace={OPERATORS}"]
    subprocess.run([provide(HELM), *options, *arguments], stdout=subprocess.DEVNULL, check=True)


def helm_install(cluster: Cluster) -> float:
    return timed(partial(_helm, cluster, "install", "--wait", _RELEASE, str(stand_in())))


def usual_helm_install(cluster: Cluster) -> float:
    """The median of three."""
    waits = []
    for _ in range(3):
        with cluster.kubelet():
            waits.append(helm_install(cluster))
        uninstall(cluster)
    return statistics.median(waits)


def uninstall(cluster: Cluster) -> None:
    _helm(cluster, "uninstall", "--wait", _RELEASE)


def start_install(rig: Rig, cluster_path: str) -> BaseHTTPResponse:
    wanted = {"version": "1.5.1", "settings": {"namespace": OPERATORS}}
    reply = rig.api.request("PUT", f"{cluster_path}/addons/kuberay/", json=wanted)
    assert reply.status == 202, reply.data
    return reply


def console_install(rig: Rig, cluster_path: str = HERE) -> float:
    began, reply = time.perf_counter(), start_install(rig, cluster_path)
    while (operation := rig.api.get(f"operations/{reply.json()['id']}/"))["state"] in {"queued", "running"}:
        time.sleep(0.2)
    assert operation["state"] == "succeeded", operation
    return time.perf_counter() - began


def kubectl_create(cluster: Cluster, folder: Path) -> float:
    (file := folder / "job.yaml").write_text(_JOB)
    return _until_it_exists(cluster, partial(cluster.kubectl, "create", "-f", file))


def console_create(rig: Rig) -> float:
    def submit() -> None:
        reply = rig.api.send_yaml(f"{HERE}/manifests/", _JOB)
        assert reply.status == 202, reply.data
        deadline = time.monotonic() + 120
        while not rig.cluster.kube.find(kinds.RAY_JOB, *_PLACE):
            assert time.monotonic() < deadline, rig.api.get(f"operations/{reply.json()['id']}/")
            time.sleep(0.02)

    return _until_it_exists(rig.cluster, submit)


def _until_it_exists(cluster: Cluster, create: Callable[[], None]) -> float:
    """The p95, after one try that fills the caches."""
    waits = []
    for _ in range(_SUBMISSIONS + 1):
        waits.append(timed(create))
        time.sleep(1)
        cluster.kube.request("DELETE", kinds.RAY_JOB.path(*_PLACE))
        time.sleep(0.5)
    return p95(waits[1:])
