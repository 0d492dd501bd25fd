"""How long pages and lists take, beside kubectl."""

import statistics
import time
from collections.abc import Sequence
from functools import partial

from benchmarks.fleet.rig import HERE, Cluster, Rig, timed
from benchmarks.fleet.stock import NAMESPACES, Fleet
from colocation.core.kinds import NODE_METRIC
from console.kube import kinds

_KINDS = (kinds.RAY_JOB, kinds.RAY_CLUSTER, kinds.POD, kinds.NODE, NODE_METRIC, kinds.JOB)
_TRIES = 60


def p95(seconds: Sequence[float]) -> float:
    return statistics.quantiles(seconds, n=20, method="inclusive")[-1]


def kubectl_get(cluster: Cluster) -> float:
    """The fastest of three."""
    return min(timed(partial(cluster.kubectl, "get", "rayjobs", "-A")) for _ in range(3))


def paged_list(cluster: Cluster) -> float:
    return min(timed(lambda: [sum(1 for _ in cluster.kube.list(kind)) for kind in _KINDS]) for _ in range(2))


def first_sync(rig: Rig) -> float:
    """From registering the cluster until each of the fleet's kinds has been listed."""
    began = time.perf_counter()
    reply = rig.api.request("POST", "clusters/", json={"name": "fleet", "kubeconfig": rig.cluster.plane.kubeconfig})
    assert reply.status == 201, reply.data
    while not {kind.name for kind in _KINDS} <= rig.live_kinds():
        assert time.perf_counter() < began + 1800, "The fleet was never listed"
        time.sleep(0.25)
    return time.perf_counter() - began


def wait_for_history(rig: Rig) -> None:
    """Until the jobs that had finished before the console came have been recorded and looked at."""
    deadline = time.monotonic() + 1800
    while rig.settled_runs() < len(rig.cluster.fleet.finished):
        assert time.monotonic() < deadline, "The finished jobs were not all recorded"
        time.sleep(2)


def job_lists(fleet: Fleet) -> list[str]:
    """Queries. Each comes with its first page and its last."""
    queries = {
        "": fleet.size,
        "ordering=name": fleet.size,
        "ordering=-status": fleet.size,
        "status=failed": fleet.size // 10,
        f"namespace={NAMESPACES[7]}": fleet.size // 50,
        "search=train-00": 1000,
    }
    return [f"?{query}&page={page}" for query, count in queries.items() for page in sorted({1, -(-count // 50)})]


def slowest(rig: Rig, paths: Sequence[str]) -> float:
    """The highest p95 among them. They take turns, after one round that is not counted."""
    rounds = [[timed(partial(rig.open, path)) for path in paths] for _ in range(_TRIES + 1)]
    return max(map(p95, zip(*rounds[1:], strict=True)))


def list_times(rig: Rig) -> dict[str, float]:
    queries = job_lists(rig.cluster.fleet)
    return {
        "Job list, page": slowest(rig, [f"/{HERE}/rayjobs/{query}" for query in queries]),
        "Job list, API": slowest(rig, [f"/api/v1/{HERE}/rayjobs/{query}" for query in queries]),
    }


def page_times(rig: Rig) -> dict[str, float]:
    fleet = rig.cluster.fleet
    details = [("rayjobs", fleet.running[3]), ("rayjobs", fleet.finished[6]), ("rayclusters", fleet.ray_clusters[-1])]
    paths = {
        "Overview": [f"/{HERE}/"],
        "Node page": [f"/{HERE}/colocation/nodes/{fleet.nodes[5]}/"],
        "Colocation page": [f"/{HERE}/colocation/"],
        "Detail pages": [f"/{HERE}/namespaces/{at.namespace}/{plural}/{at.name}/" for plural, at in details],
    }
    return {name: slowest(rig, some) for name, some in paths.items()}
