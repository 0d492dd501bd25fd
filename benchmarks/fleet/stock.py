"""Filling a control plane with a fleet.

One object of each sort goes through the API server, which gives it its defaults and managed fields. The copies go
straight into etcd: through the API server they would take a quarter of an hour.
"""

import json
import uuid
from base64 import b64decode, b64encode
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from benchmarks.fleet import shapes
from colocation.core.kinds import NODE_METRIC
from console.kube import kinds
from console.kube.client import Client
from console.kube.kinds import Kind
from console.kube.objects import Object, holds, merged
from tests.support.cluster import install_ray_crds, make_namespace
from tests.support.console import free_port
from tests.support.control_plane import ControlPlane
from tests.support.waiting import eventually

NAMESPACES = [f"team-{number:02}" for number in range(50)]
WORKERS = 9
_PUTS_AT_ONCE = 100
_FOLDERS = {"Node": "minions", "Pod": "pods", "Job": "jobs"}


class Placed(NamedTuple):
    namespace: str
    name: str


@dataclass
class Fleet:
    """Of each 20 jobs, one runs, two have failed and the rest have succeeded. Half the Ray clusters are jobs' own."""

    size: int
    """The number of jobs. There are twice as many pods, and a tenth as many Ray clusters and nodes."""
    running: list[Placed] = field(default_factory=list)
    finished: list[Placed] = field(default_factory=list)
    ray_clusters: list[Placed] = field(default_factory=list)
    pods: list[Placed] = field(default_factory=list)
    containers: list[str] = field(default_factory=list)
    """The name of each pod's one."""
    nodes: list[str] = field(default_factory=list)
    kilobytes: dict[str, float] = field(default_factory=dict)


def stamp(ago: timedelta = timedelta()) -> str:
    return (datetime.now(UTC) - ago).strftime("%Y-%m-%dT%H:%M:%SZ")


def _key(kind: Kind, place: Placed) -> str:
    parts = ["/registry", _FOLDERS.get(kind.name, f"{kind.group}/{kind.plural}"), *place]
    return b64encode("/".join(filter(None, parts)).encode()).decode()


def _put(kind: Kind, place: Placed, obj: Object) -> Object:
    return {"key": _key(kind, place), "value": b64encode(json.dumps(obj, separators=(",", ":")).encode()).decode()}


def change_in_etcd(plane: ControlPlane, kind: Kind, place: Placed, change: Object) -> None:
    """The API server announces it like any other change."""
    plane.ask_etcd("put", _put(kind, place, merged(_stored(plane, kind, place), change)))


def copy_in_etcd(plane: ControlPlane, kind: Kind, original: Placed, place: Placed, status: Object) -> None:
    metadata = place._asdict() | {"uid": str(uuid.uuid4())}
    copy = merged(_stored(plane, kind, original), {"metadata": metadata})
    plane.ask_etcd("put", _put(kind, place, copy | {"status": status}))


def _stored(plane: ControlPlane, kind: Kind, place: Placed) -> Object:
    (stored,) = plane.ask_etcd("range", {"key": _key(kind, place)})["kvs"]
    return json.loads(b64decode(stored["value"]))


class Stocker:
    def __init__(self, plane: ControlPlane, kube: Client, size: int) -> None:
        self._plane, self._kube, self._fleet = plane, kube, Fleet(size)
        self._moulds: dict[str, tuple[Kind, str]] = {}
        self._puts: list[Object] = []
        self._on_node: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)

    def stock(self) -> Fleet:
        fleet = self._fleet
        self._prepare()
        fleet.nodes = [f"node-{number:04}" for number in range(fleet.size // 10)]
        for number in range(fleet.size):
            self._add_job(number)
        for number in range(fleet.size // 20):
            self._add_ray_cluster(Placed(NAMESPACES[number % 50], f"notebook-{number:04}"), None)
        for number in range(2 * fleet.size - len(fleet.pods)):
            self._add_pod("service", Placed(NAMESPACES[number % 50], f"shop-{number:05}"), None)
        for name in fleet.nodes:
            self._copy("node", Placed("", name))
            self._copy("metric", Placed("", name), status=shapes.node_metric(stamp(), self._on_node[name])["status"])
        self._flush()
        return fleet

    def _prepare(self) -> None:
        kube, now = self._kube, stamp(timedelta(hours=1))
        install_ray_crds(kube)
        _install_node_metrics(kube)
        for name in [shapes.NAMESPACE, *NAMESPACES]:
            kube.create(kinds.NAMESPACE, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        make_namespace(kube, shapes.NAMESPACE)
        for outcome in ("RUNNING", "SUCCEEDED", "FAILED"):
            self._cast(outcome, kinds.RAY_JOB, shapes.ray_job(now, WORKERS, outcome))
        for role in ("head", "worker", "submitter", "service"):
            self._cast(role, kinds.POD, shapes.pod(now, role))
        self._cast("cluster", kinds.RAY_CLUSTER, shapes.ray_cluster(now, WORKERS))
        self._cast("job", kinds.JOB, shapes.submitter())
        self._cast("node", kinds.NODE, shapes.node(now, free_port()))
        self._cast("metric", NODE_METRIC, shapes.node_metric(now, []))

    def _cast(self, sort: str, kind: Kind, obj: Object) -> None:
        made, namespace = self._kube.create(kind, obj), obj["metadata"].get("namespace", "")
        if "status" in obj:
            made = self._kube.patch(kind, namespace, shapes.NAME, {"status": obj["status"]}, "status")
        at_once = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        self._kube.request("DELETE", kind.path(namespace, shapes.NAME), body=at_once)
        del made["metadata"]["resourceVersion"]
        self._moulds[sort] = kind, json.dumps(made, separators=(",", ":"))
        self._fleet.kilobytes[kind.name] = len(self._moulds[sort][1]) / 1000

    def _add_job(self, number: int) -> None:
        outcome = {0: "RUNNING", 7: "FAILED", 13: "FAILED"}.get(number % 20, "SUCCEEDED")
        place = Placed(NAMESPACES[number // 20 % 50], f"train-{number:05}")
        cluster = Placed(place.namespace, f"{place.name}-cluster")
        job = self._copy(outcome, place, cluster=cluster.name, age=timedelta(minutes=60 + self._fleet.size - number))
        (self._fleet.running if outcome == "RUNNING" else self._fleet.finished).append(place)
        if outcome == "RUNNING":
            self._add_ray_cluster(cluster, job)
            self._add_pod("submitter", Placed(place.namespace, f"{place.name}-submit"), self._copy("job", place, job))

    def _add_ray_cluster(self, place: Placed, owner: Object | None) -> None:
        cluster = self._copy("cluster", place, owner, cluster=place.name)
        self._fleet.ray_clusters.append(place)
        self._add_pod("head", Placed(place.namespace, f"{place.name}-head"), cluster)
        for number in range(WORKERS):
            self._add_pod("worker", Placed(place.namespace, f"{place.name}-worker-{number}"), cluster)

    def _add_pod(self, role: str, place: Placed, owner: Object | None) -> None:
        node = self._fleet.nodes[len(self._fleet.pods) % len(self._fleet.nodes)]
        self._copy(role, place, owner, cluster=owner["metadata"]["name"] if owner else "", node=node)
        self._fleet.pods.append(place)
        self._fleet.containers.append(f"ray-{role}")
        self._on_node[node].append(place)

    def _copy(
        self,
        sort: str,
        place: Placed,
        owner: Object | None = None,
        *,
        cluster: str = "",
        node: str = "",
        age: timedelta = timedelta(hours=1),
        **parts: Object,
    ) -> Object:
        kind, text = self._moulds[sort]
        own = {shapes.NAMESPACE: place.namespace, shapes.NAME: place.name, shapes.CLUSTER: cluster, shapes.NODE: node}
        for general, name in own.items():
            text = text.replace(general, name)
        obj: Object = json.loads(text) | parts
        obj["metadata"] |= {"uid": str(uuid.uuid4()), "creationTimestamp": stamp(age)}
        if owner:
            named = {key: owner["metadata"][key] for key in ("name", "uid")}
            typed = {key: owner[key] for key in ("apiVersion", "kind")}
            obj["metadata"]["ownerReferences"] = [named | typed | {"controller": True}]
        self._puts.append({"requestPut": _put(kind, place, obj)})
        if len(self._puts) == _PUTS_AT_ONCE:
            self._flush()
        return obj

    def _flush(self) -> None:
        self._plane.ask_etcd("txn", {"success": self._puts})
        self._puts = []


def _install_node_metrics(kube: Client) -> None:
    name, anything = (
        f"nodemetrics.{NODE_METRIC.group}",
        {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    )
    version = {"name": "v1alpha1", "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": NODE_METRIC.group,
        "names": {"kind": "NodeMetric", "plural": "nodemetrics"},
        "scope": "Cluster",
        "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
    }
    crd = {"apiVersion": kinds.CRD.api_version, "kind": kinds.CRD.name, "metadata": {"name": name}, "spec": spec}
    kube.create(kinds.CRD, crd)
    eventually(lambda: holds(kube.find(kinds.CRD, "", name), "Established"))
