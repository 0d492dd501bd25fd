"""The pods that may take a RayService's next request, in the order to try them.

They are chosen by the RayService's status, and not by its Service's endpoints. KubeRay switches the Service as soon as
the new cluster's applications run, which can be before any of its pods is marked as serving. It deletes a cluster only
once the status has stopped naming it.
"""

import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from console.kube import kinds
from console.kube.objects import Object, controller_uid, dig, holds
from console.kube.pods import NODE_TYPE_LABEL, display_status
from console.kube.portforward import PodPort
from console.kube.streams import AsyncClient
from console.mirror.freshness import freshness
from console.mirror.queries import rows
from console.mirror.summaries import PodSummary
from ray_mgmt.core.head import serve_port
from ray_mgmt.core.related_objects import RelatedObjects

SERVE_LABEL = "ray.io/serve"


@dataclass(frozen=True)
class Backend(PodPort):
    uid: str
    """The pod's, since another may come to have its name."""


@dataclass(frozen=True)
class Pod:
    name: str
    uid: str
    labels: Mapping[str, str]
    status: str
    """As kubectl shows it."""
    phase: str
    ready: bool


@dataclass(frozen=True)
class RayCluster:
    port: int
    pods: list[Pod]


def traffic_shares(service: Object) -> dict[str, int]:
    """Percentages by RayCluster. A pending one has none, unless an incremental upgrade has given it some."""
    active, pending = (dig(service, "status", f"{which}ServiceStatus", default={}) for which in ("active", "pending"))
    moved = (pending.get("trafficRoutedPercent") or 0) if pending.get("rayClusterName") else 0
    shares = [(active.get("rayClusterName"), 100 - moved), (pending.get("rayClusterName"), moved)]
    return {name: share for name, share in shares if name and share > 0}


def choose(service: Object, clusters: Mapping[str, RayCluster]) -> list[Backend]:
    """Those that the Service would have come first. The others follow, since their marks lag behind Serve."""
    namespace, shares = service["metadata"]["namespace"], traffic_shares(service)
    without_head = dig(service, "spec", "excludeHeadPodFromServeSvc")
    drawn = random.choices(list(shares), list(shares.values())) if shares else []

    def rank(item: tuple[str, Pod]) -> tuple[bool, bool, float]:
        cluster, pod = item
        return not (pod.ready and pod.labels.get(SERVE_LABEL) == "true"), cluster not in drawn, random.random()

    running = [
        (name, pod)
        for name in shares.keys() & clusters.keys()
        for pod in clusters[name].pods
        if pod.phase == "Running" and pod.status != "Terminating"
        if not (without_head and pod.labels.get(NODE_TYPE_LABEL) == "head")
    ]
    return [Backend(namespace, pod.name, clusters[name].port, pod.uid) for name, pod in sorted(running, key=rank)]


def from_mirror(service: RelatedObjects) -> list[Backend]:
    """Empty if the mirror is not current. Clusters and pods count by their owners: anything can copy a label."""
    cluster, row = service.cluster, service.row
    if not row.body or not all(freshness(cluster, kind.name).current for kind in (kinds.RAY_SERVICE, kinds.POD)):
        return []
    owned = rows(cluster, kinds.RAY_CLUSTER.name).filter(namespace=row.namespace, parent_uid=row.uid).defer(None)
    clusters = {}
    for ray_cluster in owned.filter(name__in=traffic_shares(row.body)):
        found = rows(cluster, kinds.POD.name).filter(namespace=row.namespace, parent_uid=ray_cluster.uid)
        pods = [
            Pod(pod.name, pod.uid, pod.labels, pod.status, summary.phase, summary.ready)
            for pod, summary in ((pod, PodSummary.of(pod)) for pod in found)
        ]
        clusters[ray_cluster.name] = RayCluster(serve_port(ray_cluster.body.get("spec", {})), pods)
    return choose(row.body, clusters)


async def from_cluster(client: AsyncClient, namespace: str, name: str, uid: str) -> list[Backend]:
    """The same, as the API server has it now. Raises KubeError."""
    service, clusters = await client.get(kinds.RAY_SERVICE.path(namespace, name)), {}
    for wanted in traffic_shares(service):
        named = await client.get(kinds.RAY_CLUSTER.path(namespace), {"fieldSelector": f"metadata.name={wanted}"})
        for ray_cluster in _owned_by(uid, named["items"]):
            listed = await client.get(kinds.POD.path(namespace), {"labelSelector": f"ray.io/cluster={wanted}"})
            pods = list(map(_pod, _owned_by(ray_cluster["metadata"]["uid"], listed["items"])))
            clusters[wanted] = RayCluster(serve_port(ray_cluster["spec"]), pods)
    return choose(service, clusters)


def _owned_by(uid: str, objects: Iterable[Object]) -> list[Object]:
    return [obj for obj in objects if controller_uid(obj) == uid]


def _pod(pod: Object) -> Pod:
    meta, phase = pod["metadata"], dig(pod, "status", "phase", default="")
    return Pod(meta["name"], meta["uid"], meta["labels"], display_status(pod), phase, holds(pod, "Ready"))
