"""The clusters, pods and Services that belong to a Ray object, read from the mirror. It checks no permission."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils.functional import cached_property

from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.objects import selects
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.summaries import PodSummary, ServiceSummary
from ray_mgmt.core.head import Head
from ray_mgmt.core.summaries import RaySummary


@dataclass(frozen=True)
class RelatedObjects:
    cluster: Cluster
    row: MirroredObject

    @cached_property
    def ray_cluster(self) -> MirroredObject | None:
        """The RayCluster that it runs on, or itself if it is one."""
        return self._in_namespace(kinds.RAY_CLUSTER.name).filter(name=RaySummary.of(self.row).ray_cluster).first()

    @cached_property
    def members(self) -> list[MirroredObject]:
        """Itself, the RayClusters and the submitter Job that it owns, and the RayCluster that it runs on."""
        owned = MirroredObject.objects.filter(
            cluster=self.cluster, parent_uid=self.row.uid, kind__in=[kinds.RAY_CLUSTER.name, kinds.JOB.name]
        )
        # Not in the query, where the namespace could lead the database to another index.
        children = [row for row in owned.defer("body").order_by("-kind", "pk") if row.namespace == self.row.namespace]
        return list({row.uid: row for row in [self.row, *children, *filter(None, [self.ray_cluster])]}.values())

    @cached_property
    def pods(self) -> list[MirroredObject]:
        parents = [row.uid for row in self.members]
        return list(self._in_namespace(kinds.POD.name).filter(parent_uid__in=parents).order_by("name"))

    @property
    def head(self) -> MirroredObject | None:
        return _head_of(self.ray_cluster, self.pods) if self.ray_cluster else None

    @property
    def submitter(self) -> MirroredObject | None:
        """The latest attempt's pod."""
        jobs = {row.uid for row in self.members if row.kind == kinds.JOB.name}
        return max((pod for pod in self.pods if pod.parent_uid in jobs), key=lambda pod: pod.created_at, default=None)

    @cached_property
    def services(self) -> list[MirroredObject]:
        parents = {row.uid for row in self.members}
        return [
            service
            for service in self._in_namespace(kinds.SERVICE.name).order_by("name")
            if service.parent_uid in parents or self._has_pod_matching(ServiceSummary.of(service).selector)
        ]

    @property
    def ray_api(self) -> Head | None:
        return ray_api_of(self.ray_cluster, self.pods) if self.ray_cluster else None

    def _has_pod_matching(self, selector: dict[str, str]) -> bool:
        return any(selects(selector, pod.labels) for pod in self.pods)

    def _in_namespace(self, kind: str) -> QuerySet[MirroredObject]:
        return rows(self.cluster, kind).filter(namespace=self.row.namespace)


def ray_api_of(ray_cluster: MirroredObject, pods: Iterable[MirroredObject]) -> Head | None:
    """None while no head is running."""
    head = _head_of(ray_cluster, pods)
    return Head.of(ray_cluster, head) if head and PodSummary.of(head).phase == "Running" else None


def _head_of(ray_cluster: MirroredObject, pods: Iterable[MirroredObject]) -> MirroredObject | None:
    """By owner and not by label alone, which any pod can copy."""
    heads = (pod for pod in pods if pod.parent_uid == ray_cluster.uid and pod.labels.get(NODE_TYPE_LABEL) == "head")
    return max(heads, key=lambda pod: pod.created_at, default=None)
