"""What the mirror stores for quotas, and what it knows of a namespace's work and of the nodes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

from django.db.models import Count, Q, QuerySet

from addons.catalog.kueue import KUEUE
from addons.releases.status import components_of
from console.clusters.models import Cluster
from console.clusters.rbac import Feature
from console.kube import kinds
from console.kube.objects import Object, dig, pick
from console.kube.quantities import parse_quantity
from console.mirror.freshness import freshness
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.registry import Projection, Watched, extend, watch
from console.mirror.summaries import Summary
from ray_mgmt.core.job_status import ENDED
from ray_mgmt.core.kueue import QUEUE_NAME_LABEL, WorkloadSummary
from ray_mgmt.core.workloads import BY_KIND


@dataclass(frozen=True, kw_only=True)
class ReservationSummary(Summary):
    """What this module adds to a LocalQueue's summary."""

    flavors_reservation: list[Object] = field(default_factory=list)
    """As in its status. A ClusterQueue's own figures may include other namespaces."""


def has_kueue(cluster: Cluster) -> bool:
    """Whoever installed it. CRDs that an uninstall has left behind enforce nothing."""
    return components_of(KUEUE, cluster).exists() and freshness(cluster, kinds.CLUSTER_QUEUE.name).state != "absent"


def offered_resources(cluster: Cluster) -> list[str]:
    """The extended resources that any node has."""
    offers = rows(cluster, kinds.NODE.name).values_list("summary__extended_resources", flat=True).distinct()
    return sorted({name for offer in offers for name in offer or []})


def allocatable(cluster: Cluster) -> dict[str, Decimal]:
    """The CPUs and memory of all nodes together. Empty if the mirror has no nodes."""
    nodes = rows(cluster, kinds.NODE.name).order_by()
    total: dict[str, Decimal] = {}
    for cpu, memory, count in nodes.values_list("summary__cpu", "summary__memory").annotate(count=Count("pk")):
        for name, amount in (("cpu", cpu), ("memory", memory)):
            total[name] = total.get(name, Decimal(0)) + count * parse_quantity(amount or 0)
    return total


def unfinished_workloads(cluster: Cluster, namespace: str) -> QuerySet[MirroredObject]:
    return rows(cluster, kinds.KUEUE_WORKLOAD.name).filter(namespace=namespace).exclude(status="finished")


def requested_resources(workloads: QuerySet[MirroredObject]) -> list[str]:
    summaries = map(WorkloadSummary.read, workloads.values_list("summary", flat=True))
    return sorted({name for summary in summaries for name, amount in summary.requests.items() if amount})


def outside_queues(cluster: Cluster, namespace: str) -> QuerySet[MirroredObject]:
    """The Ray objects there that are in no queue, and may still run."""
    made_by_another = Q(kind=kinds.RAY_CLUSTER.name) & ~Q(parent_uid="")
    has_ended = Q(kind=kinds.RAY_JOB.name, status__in=ENDED)
    found = MirroredObject.objects.filter(cluster=cluster, kind__in=list(BY_KIND), namespace=namespace)
    counted = Q(labels__has_key=QUEUE_NAME_LABEL) | Q(body__spec__has_key="clusterSelector")
    return found.exclude(made_by_another | has_ended | counted).only("kind", "name")


def titles_of(found: QuerySet[MirroredObject]) -> Iterable[str]:
    return (f"{kind}/{name}" for kind, name in found.order_by("kind", "name").values_list("kind", "name"))


def _resource_quota(quota: Object) -> Projection:
    return Projection(body={"spec": quota.get("spec") or {}, "status": pick(quota.get("status") or {}, "used")})


def _extended_resources(node: Object) -> list[str]:
    allocatable = dig(node, "status", "allocatable", default={})
    return sorted(name for name, amount in allocatable.items() if "/" in name and parse_quantity(amount))


def watch_kinds() -> None:
    watch(Watched(kinds.RESOURCE_QUOTA, _resource_quota), Feature.QUEUES)
    watch(Watched(kinds.RESOURCE_FLAVOR, lambda flavor: Projection(body=pick(flavor, "spec"))), Feature.QUEUES)
    watch(Watched(kinds.WORKLOAD_PRIORITY_CLASS, lambda obj: Projection(), metadata_only=True), Feature.QUEUES)
    extend(kinds.LOCAL_QUEUE, "flavors_reservation", lambda obj: dig(obj, "status", "flavorsReservation", default=[]))
    extend(kinds.NODE, "extended_resources", _extended_resources)
