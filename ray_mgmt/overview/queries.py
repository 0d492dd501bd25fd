"""Ray on one cluster at a glance, as one user may see it. The number of queries does not grow with the cluster."""

from dataclasses import dataclass

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.freshness import Freshness, freshness
from ray_mgmt.overview import usage
from ray_mgmt.overview.activity import Group, activity
from ray_mgmt.overview.gpu_holders import GpuHolder, gpu_holders
from ray_mgmt.overview.idle_clusters import Holding, holdings
from ray_mgmt.overview.usage import Amount, NamespaceUsage


@dataclass(frozen=True)
class Overview:
    activity: dict[str, Group]
    namespaces: list[NamespaceUsage]
    capacity: Amount | None
    """Only for those who may see the nodes."""
    holdings: list[Holding]
    gpu_holders: list[GpuHolder]
    freshness: Freshness

    @property
    def reserved(self) -> Amount:
        return Amount.total(item.reserved for item in self.namespaces)

    @property
    def held(self) -> Amount:
        return Amount.total(item.reserved for item in self.holdings)


def overview_of(access: Access, cluster: Cluster) -> Overview:
    pods = usage.live_pods(access, cluster)
    return Overview(
        activity(access, [cluster]),
        usage.by_namespace(pods),
        usage.capacity(cluster) if access.can(Role.VIEWER, cluster) else None,
        holdings(access, cluster, usage.by_owner(pods)) if pods else [],
        gpu_holders(access, [cluster]),
        freshness(cluster, kinds.POD.name),
    )
