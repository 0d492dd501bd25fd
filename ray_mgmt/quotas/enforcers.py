"""The ResourceQuotas and queues that bear on one namespace, from the mirror for pages or live for a change."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from django.db.models import QuerySet
from django.utils.functional import cached_property

from addons.catalog.kueue import KUEUE
from addons.releases.release import is_component
from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.objects import Object, dig
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from ray_mgmt.core.kueue import DEFAULT_QUEUE, LocalQueueSummary
from ray_mgmt.quotas import mirrored, objects
from ray_mgmt.quotas.quota import Quota

ByName = dict[str, Object]


@dataclass(frozen=True)
class Enforcers:
    namespace: str
    has_kueue: bool
    resource_quotas: ByName = field(default_factory=dict)
    local_queues: ByName = field(default_factory=dict)
    cluster_queues: ByName = field(default_factory=dict)
    """Those behind the LocalQueues, and the one that has the console's name for this namespace."""
    resource_flavors: ByName = field(default_factory=dict)

    @classmethod
    def mirrored(cls, cluster: Cluster, namespace: str) -> Self:
        """The caller must check who may see them."""
        return cls.mirrored_in(cluster, [namespace])[0]

    @classmethod
    def mirrored_in(cls, cluster: Cluster, namespaces: Sequence[str]) -> list[Self]:
        """One for each namespace, in as many queries as for one."""
        local, plain = defaultdict[str, ByName](dict), defaultdict[str, ByName](dict)
        for row in rows(cluster, kinds.LOCAL_QUEUE.name).filter(namespace__in=namespaces):
            local[row.namespace][row.name] = _local_queue(row)
        for row in _with_bodies(cluster, kinds.RESOURCE_QUOTA.name).filter(namespace__in=namespaces):
            plain[row.namespace][row.name] = _body(row)
        behind = {namespace: _queue_names(namespace, local[namespace]) for namespace in namespaces}
        wanted = _with_bodies(cluster, kinds.CLUSTER_QUEUE.name).filter(name__in=set().union(*behind.values()))
        queues = _by_name(map(_body, wanted))
        flavors = _by_name(map(_body, _with_bodies(cluster, kinds.RESOURCE_FLAVOR.name)))
        has_kueue = mirrored.has_kueue(cluster)
        return [
            cls(
                namespace,
                has_kueue,
                plain[namespace],
                local[namespace],
                {name: queues[name] for name in sorted(behind[namespace]) if name in queues},
                flavors,
            )
            for namespace in namespaces
        ]

    @classmethod
    def live(cls, client: Client, namespace: str) -> Self:
        resource_quotas = _by_name(client.list(kinds.RESOURCE_QUOTA, namespace))
        if not client.kind_of(objects.local_queue(namespace)):
            return cls(namespace, False, resource_quotas)
        try:
            local = _by_name(client.list(kinds.LOCAL_QUEUE, namespace))
        except ApiError as error:
            if error.status != 403:
                raise
            # A credential that may not use Kueue can still limit the namespace.
            return cls(namespace, False, resource_quotas)
        behind = (client.find(kinds.CLUSTER_QUEUE, "", name) for name in _queue_names(namespace, local))
        return cls(
            namespace,
            any(is_component(KUEUE, obj) for obj in client.list(kinds.DEPLOYMENT, metadata_only=True)),
            resource_quotas,
            local,
            _by_name(filter(None, behind)),
            _by_name(client.list(kinds.RESOURCE_FLAVOR)),
        )

    @property
    def flavors(self) -> objects.Flavors:
        return {name: dig(obj, "spec", "nodeLabels", default={}) for name, obj in self.resource_flavors.items()}

    @property
    def own_resource_quota(self) -> Object | None:
        return self.resource_quotas.get(objects.RESOURCE_QUOTA_NAME)

    @property
    def own_cluster_queue(self) -> Object | None:
        queue = self.cluster_queues.get(objects.queue_name(self.namespace))
        return queue if queue and objects.is_ours(queue) else None

    @property
    def own_local_queue(self) -> Object | None:
        queue = self.local_queues.get(DEFAULT_QUEUE)
        leads_to_ours = dig(queue, "spec", "clusterQueue") == objects.queue_name(self.namespace)
        return queue if queue and objects.is_ours(queue) and leads_to_ours else None

    @property
    def foreign_queue(self) -> str:
        """Someone else's object that has a name which the console's queue would need."""
        if DEFAULT_QUEUE in self.local_queues and not self.own_local_queue:
            return f"{kinds.LOCAL_QUEUE.name}/{DEFAULT_QUEUE}"
        name = objects.queue_name(self.namespace)
        return (
            f"{kinds.CLUSTER_QUEUE.name}/{name}" if name in self.cluster_queues and not self.own_cluster_queue else ""
        )

    @property
    def is_queued(self) -> bool:
        """Whether the console's own queue is in force."""
        return bool(self.has_kueue and self.own_cluster_queue and self.own_local_queue)

    @cached_property
    def in_resource_quota(self) -> Quota:
        return objects.read_resource_quota(self.own_resource_quota)

    @cached_property
    def quota(self) -> Quota:
        """What the console's own objects state. A queue that is not in force counts only if nothing else does."""
        plain = self.in_resource_quota
        queued = objects.read_cluster_queue(self.own_cluster_queue, self.flavors, plain.storage)
        return queued if queued.limits and (self.is_queued or not plain.limits) else plain


def _by_name(found: Iterable[Object]) -> ByName:
    return {obj["metadata"]["name"]: obj for obj in found}


def _queue_names(namespace: str, local_queues: ByName) -> set[str]:
    behind = filter(None, (dig(queue, "spec", "clusterQueue") for queue in local_queues.values()))
    return {objects.queue_name(namespace), *behind}


def _metadata(row: MirroredObject) -> Object:
    return {"metadata": {"name": row.name, "labels": row.labels}}


def _with_bodies(cluster: Cluster, kind: str) -> QuerySet[MirroredObject]:
    return rows(cluster, kind).defer(None).order_by("name")


def _body(row: MirroredObject) -> Object:
    body: Object = row.body
    return body | _metadata(row)


def _local_queue(row: MirroredObject) -> Object:
    return _metadata(row) | {
        "spec": {"clusterQueue": LocalQueueSummary.of(row).cluster_queue},
        "status": {"flavorsReservation": mirrored.ReservationSummary.of(row).flavors_reservation},
    }
