"""Ray across clusters, as one user may see it. The number of queries does not grow with the objects in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import django_filters
from django.db.models import QuerySet

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.freshness import Freshness, freshness
from console.mirror.models import MirroredObject
from ray_mgmt.objects.job_list import JobFilter, visible_on
from ray_mgmt.objects.queries import WorkloadFilter
from ray_mgmt.overview import usage
from ray_mgmt.overview.activity import Group, activity
from ray_mgmt.overview.gpu_holders import GpuHolder, gpu_holders
from ray_mgmt.overview.usage import Amount


@dataclass(frozen=True)
class ClusterTotals:
    cluster: Cluster
    counts: dict[str, int]
    """For each of the activity's groups."""
    reserved: Amount
    capacity: Amount | None
    """Only for those who may see the nodes."""
    freshness: Freshness


@dataclass(frozen=True)
class FleetOverview:
    activity: dict[str, Group]
    clusters: list[ClusterTotals]
    gpu_holders: list[GpuHolder]

    @property
    def reserved(self) -> Amount:
        return Amount.total(item.reserved for item in self.clusters)


def fleet_overview(access: Access) -> FleetOverview:
    clusters = list(access.clusters())
    groups, reserved = activity(access, clusters), usage.by_cluster(access, clusters)
    capacities = usage.capacities([cluster for cluster in clusters if access.can(Role.VIEWER, cluster)])
    totals = [
        ClusterTotals(
            cluster,
            {state: group.by_cluster[cluster.pk] for state, group in groups.items()},
            reserved.get(cluster.pk, Amount()),
            capacities.get(cluster.pk),
            freshness(cluster, kinds.POD.name),
        )
        for cluster in clusters
    ]
    return FleetOverview(groups, totals, gpu_holders(access, clusters))


class FleetRayJobFilter(WorkloadFilter):
    cluster = django_filters.CharFilter("cluster__name")


class FleetJobFilter(JobFilter):
    cluster = django_filters.CharFilter("cluster__name")


def visible_jobs(access: Access, clusters: Sequence[Cluster]) -> QuerySet[MirroredObject]:
    return MirroredObject.objects.filter(visible_on(access, clusters), kind=kinds.RAY_JOB.name).defer("body")


def outdated(clusters: Sequence[Cluster]) -> dict[str, Freshness]:
    """By name, the clusters whose jobs may be missing or out of date."""
    states = {cluster.name: freshness(cluster, kinds.RAY_JOB.name) for cluster in clusters}
    return {name: state for name, state in states.items() if not state.current}
