"""Nodes with their pods and their last report, from the mirror."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.db.models import QuerySet

from colocation.core import kinds
from colocation.core.amounts import Amounts
from colocation.core.mirrored import KEY, decoded
from console.clusters.models import Cluster
from console.kube.kinds import NODE, POD
from console.kube.objects import Object, dig
from console.mirror.models import MirroredObject
from console.mirror.queries import rows


class Pod(NamedTuple):
    namespace: str
    name: str
    node: str
    asked: Object
    facts: Object

    @property
    def requests(self) -> Amounts:
        return Amounts(self.asked["cpu"], self.asked["memory"])

    @property
    def batch(self) -> Amounts:
        return Amounts(**self.facts.get("batch", {}))


@dataclass(frozen=True)
class Node:
    row: MirroredObject
    pods: list[Pod] = field(default_factory=list)
    """Those that have not ended."""
    metric: MirroredObject | None = None

    @property
    def name(self) -> str:
        return self.row.name

    @property
    def facts(self) -> Object:
        facts: Object = self.row.summary[KEY]
        return facts

    @property
    def capacity(self) -> Amounts:
        return Amounts(**self.facts["capacity"])

    @property
    def allocatable(self) -> Amounts:
        return Amounts.of(self.row.summary)

    @property
    def reserved(self) -> Amounts:
        """For the system, by the kubelet or by Koordinator's annotation."""
        noted = decoded(self.facts["notes"].get("reservation"))
        amounts = Amounts.of(noted["resources"] if isinstance(noted.get("resources"), dict) else None)
        if cpus := _size_of_cpuset(str(noted.get("reservedCPUs") or "")):
            amounts = Amounts(cpus, amounts.memory)
        return (self.capacity - self.allocatable) | amounts

    @cached_property
    def requested(self) -> Amounts:
        return sum((pod.requests for pod in self.pods), Amounts())

    @property
    def reclaimable(self) -> Amounts | None:
        """The batch resources that it offers."""
        return Amounts(**self.facts["batch"]) if self.facts["batch"] else None

    @cached_property
    def reclaimed(self) -> Amounts:
        return sum((pod.batch for pod in self.pods), Amounts())

    @property
    def reported_at(self) -> datetime | None:
        updated = self.metric and self.metric.summary.get("updated")
        return datetime.fromisoformat(updated) if updated else None

    def measured(self, *path: str) -> Amounts:
        """`used`, `system`, or `by_qos` and a class."""
        return Amounts(**dig(self.metric.summary if self.metric else None, *path, default={}))


def node_rows(cluster: Cluster) -> QuerySet[MirroredObject]:
    return rows(cluster, NODE.name).filter(summary__has_key=KEY).order_by("name")


def live_pods(cluster: Cluster) -> QuerySet[MirroredObject]:
    return rows(cluster, POD.name).filter(summary__has_key=KEY, summary__phase__in=["Pending", "Running"])


def pods_in(found: QuerySet[MirroredObject]) -> Iterable[Pod]:
    """`found` comes from `live_pods`."""
    return map(Pod._make, found.values_list("namespace", "name", "node", "summary__requests", f"summary__{KEY}"))


def nodes_of(cluster: Cluster, names: Collection[str] | None = None, *, each_pods_usage: bool = False) -> list[Node]:
    found, pods, metrics = node_rows(cluster), live_pods(cluster), rows(cluster, kinds.NODE_METRIC.name)
    if names is not None:
        found, pods, metrics = found.filter(name__in=names), pods.filter(node__in=names), metrics.filter(name__in=names)
    placed = defaultdict(list)
    for pod in pods_in(pods):
        placed[pod.node].append(pod)
    reports = {row.name: row for row in (metrics.defer(None) if each_pods_usage else metrics)}
    return [Node(row, placed[row.name], reports.get(row.name)) for row in found]


def most_lent(cluster: Cluster) -> Amounts:
    offers = node_rows(cluster).values_list(f"summary__{KEY}__batch", flat=True)
    return max((Amounts(**offer) for offer in offers if offer), key=lambda offer: offer.cpu, default=Amounts())


def has_mid_tier(cluster: Cluster) -> bool:
    return node_rows(cluster).filter(**{f"summary__{KEY}__mid": True}).exists()


def _size_of_cpuset(text: str) -> int:
    """`0-2,5` has 4."""
    try:
        return sum(int(part.split("-")[-1]) - int(part.split("-")[0]) + 1 for part in text.split(","))
    except ValueError:
        return 0
