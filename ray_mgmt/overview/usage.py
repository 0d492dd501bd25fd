"""What Ray's pods reserve. These are their requests, which is what the scheduler counts, and not measurements."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, QuerySet, Sum

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.models import MirroredObject
from ray_mgmt.objects.job_list import visible_on

_POD_OWNERS = (kinds.RAY_CLUSTER.name, kinds.JOB.name)


@dataclass(frozen=True)
class Amount:
    pods: int = 0
    cpu: float = 0
    memory: float = 0
    gpu: float = 0

    @classmethod
    def total(cls, amounts: Iterable["Amount"]) -> "Amount":
        pods, cpu, memory, gpu = 0, 0.0, 0.0, 0.0
        for amount in amounts:
            pods, cpu, memory, gpu = pods + amount.pods, cpu + amount.cpu, memory + amount.memory, gpu + amount.gpu
        return cls(pods, round(cpu, 3), memory, gpu)

    @property
    def largest_first(self) -> tuple[float, float, float]:
        return -self.gpu, -self.cpu, -self.memory


@dataclass(frozen=True)
class NamespaceUsage:
    namespace: str
    reserved: Amount
    waiting: Amount
    """Asked for by pods that are on no node yet."""


class PodTotals(NamedTuple):
    """The summed requests of one owner's pods that are on nodes, or of those that are not."""

    namespace: str
    parent_uid: str
    placed: bool
    amount: Amount


def _sized(kind: str) -> QuerySet[MirroredObject]:
    return MirroredObject.objects.filter(kind=kind, cpu__isnull=False)


def _totals() -> dict[str, Sum]:
    return {f"all_{name}": Sum(name, default=0.0) for name in ("cpu", "memory", "gpu")}


def live_pods(access: Access, cluster: Cluster) -> list[PodTotals]:
    """Heads, workers and submitters that have not ended."""
    owner_rows = MirroredObject.objects.filter(cluster=cluster, kind__in=_POD_OWNERS)
    owners = set(owner_rows.values_list("namespace", "uid"))
    grouped = _sized(kinds.POD.name).filter(access.visible(cluster.pk)).values_list("namespace", "parent_uid")
    return [
        PodTotals(namespace, owner, placed, Amount(count, round(cpu, 3), memory, gpu))
        for placed, pods in {True: grouped.exclude(node=""), False: grouped.filter(node="")}.items()
        for namespace, owner, count, cpu, memory, gpu in pods.annotate(count=Count("*"), **_totals())
        if (namespace, owner) in owners
    ]


def by_namespace(pods: Iterable[PodTotals]) -> list[NamespaceUsage]:
    amounts: defaultdict[str, dict[bool, list[Amount]]] = defaultdict(lambda: {True: [], False: []})
    for totals in pods:
        amounts[totals.namespace][totals.placed].append(totals.amount)
    found = (NamespaceUsage(name, Amount.total(its[True]), Amount.total(its[False])) for name, its in amounts.items())
    return sorted(found, key=lambda usage: (usage.reserved.largest_first, usage.namespace))


def by_owner(pods: Iterable[PodTotals]) -> dict[str, Amount]:
    return {totals.parent_uid: totals.amount for totals in pods if totals.placed}


def by_cluster(access: Access, clusters: Sequence[Cluster]) -> dict[int, Amount]:
    """What Ray's pods reserve on each cluster that has any."""
    owners = MirroredObject.objects.filter(cluster__in=clusters, kind__in=_POD_OWNERS).values("uid")
    pods = _sized(kinds.POD.name).filter(visible_on(access, clusters)).exclude(node="")
    totals = pods.filter(parent_uid__in=owners).values_list("cluster").annotate(count=Count("*"), **_totals())
    return {cluster_id: Amount(count, round(cpu, 3), memory, gpu) for cluster_id, count, cpu, memory, gpu in totals}


def capacities(clusters: Sequence[Cluster]) -> dict[int, Amount]:
    """What the nodes of each offer to pods of any kind."""
    totals = _sized(kinds.NODE.name).filter(cluster__in=clusters).values_list("cluster").annotate(**_totals())
    offered = {cluster_id: Amount(0, round(cpu, 3), memory, gpu) for cluster_id, cpu, memory, gpu in totals}
    return {cluster.pk: offered.get(cluster.pk, Amount()) for cluster in clusters}


def capacity(cluster: Cluster) -> Amount:
    return capacities([cluster])[cluster.pk]
