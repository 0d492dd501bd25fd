"""Nodes with their pods and their last report, from the mirror."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.functional import cached_property

from colocation.core import kinds
from colocation.core.amounts import Amounts, number
from colocation.core.mirrored import json_object
from colocation.core.summaries import KEY, NodeColocation, NodeMetricSummary, PodColocation
from console.clusters.models import Cluster
from console.kube.kinds import NODE, POD
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.summaries import NodeSummary


class Pod(NamedTuple):
    namespace: str
    name: str
    node: str
    requests: Amounts
    colocation: PodColocation

    @property
    def batch(self) -> Amounts:
        return self.colocation.batch_requests


@dataclass(frozen=True)
class Node:
    row: MirroredObject
    pods: list[Pod] = field(default_factory=list)
    """Those that have not ended."""
    metric: MirroredObject | None = None

    @property
    def name(self) -> str:
        return self.row.name

    @cached_property
    def colocation(self) -> NodeColocation:
        return NodeColocation.of(self.row)

    @cached_property
    def usage(self) -> NodeMetricSummary:
        """Koordlet's last report. All zero if there is none."""
        return NodeMetricSummary.of(self.metric) if self.metric else NodeMetricSummary()

    @property
    def capacity(self) -> Amounts:
        return Amounts.read(self.colocation.capacity)

    @cached_property
    def allocatable(self) -> Amounts:
        summary = NodeSummary.of(self.row)
        return Amounts(number(summary.cpu), number(summary.memory))

    @property
    def reserved(self) -> Amounts:
        """What the kubelet or Koordinator's annotation reserves for the system."""
        found = json_object(self.colocation.notes.get("reservation"))
        amounts = Amounts.of(found["resources"] if isinstance(found.get("resources"), dict) else None)
        if cpus := _size_of_cpuset(str(found.get("reservedCPUs") or "")):
            amounts = Amounts(cpus, amounts.memory)
        return (self.capacity - self.allocatable) | amounts

    @cached_property
    def requested(self) -> Amounts:
        return sum((pod.requests for pod in self.pods), Amounts())

    @property
    def reclaimable(self) -> Amounts | None:
        """The batch resources that it offers."""
        return Amounts.read(self.colocation.batch) if self.colocation.batch else None

    @cached_property
    def reclaimed(self) -> Amounts:
        return sum((pod.batch for pod in self.pods), Amounts())

    @property
    def reported_at(self) -> datetime | None:
        return datetime.fromisoformat(self.usage.updated) if self.usage.updated else None

    @property
    def used(self) -> Amounts:
        return Amounts.read(self.usage.used)

    @property
    def used_by_system(self) -> Amounts:
        return Amounts.read(self.usage.system)

    def used_by(self, qos: str) -> Amounts:
        return Amounts.read(self.usage.by_qos.get(qos))


def node_rows(cluster: Cluster) -> QuerySet[MirroredObject]:
    return rows(cluster, NODE.name).filter(summary__has_key=KEY).order_by("name")


def live_pods(cluster: Cluster) -> QuerySet[MirroredObject]:
    return rows(cluster, POD.name).filter(summary__has_key=KEY, summary__phase__in=["Pending", "Running"])


def pods_in(found: QuerySet[MirroredObject]) -> Iterable[Pod]:
    """`found` comes from `live_pods`, which leaves out the pods that have an empty summary."""
    columns = found.values_list("namespace", "name", "node", "summary__requests", f"summary__{KEY}")
    for namespace, name, node, requests, added in columns:
        yield Pod(namespace, name, node, Amounts.read(requests), PodColocation.read({KEY: added}))


def nodes_of(cluster: Cluster, names: Collection[str] | None = None, *, each_pods_usage: bool = False) -> list[Node]:
    found, pods, metrics = node_rows(cluster), live_pods(cluster), rows(cluster, kinds.NODE_METRIC.name)
    if names is not None:
        found, pods, metrics = found.filter(name__in=names), pods.filter(node__in=names), metrics.filter(name__in=names)
    placed = defaultdict(list)
    for pod in pods_in(pods):
        placed[pod.node].append(pod)
    reports = {row.name: row for row in (metrics.defer(None) if each_pods_usage else metrics)}
    return [Node(row, placed[row.name], reports.get(row.name)) for row in found]


def largest_batch_offer(cluster: Cluster) -> Amounts:
    """The batch resources of the node that offers the most CPU."""
    offers = node_rows(cluster).values_list(f"summary__{KEY}__batch", flat=True)
    return max((Amounts.read(offer) for offer in offers if offer), key=lambda offer: offer.cpu, default=Amounts())


def has_mid_tier(cluster: Cluster) -> bool:
    return node_rows(cluster).filter(**{f"summary__{KEY}__mid": True}).exists()


def _size_of_cpuset(text: str) -> int:
    """The number of CPUs in a list such as `0-2,5`."""
    try:
        return sum(int(part.split("-")[-1]) - int(part.split("-")[0]) + 1 for part in text.split(","))
    except ValueError:
        return 0
