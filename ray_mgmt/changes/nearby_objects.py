"""Finding the objects that matter to a deletion, without reading the namespace's other jobs, their clusters and pods.

Kubernetes cannot be asked who mounts a ConfigMap. So the mirror names the Ray objects of the deleted one's own kind
that do, and every other kind is read from the cluster, less what has the labels of something made from another object's
template. Anyone can write those labels, so the mirror also names the objects that have them without such an owner.
"""

from collections.abc import Collection, Iterator

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.client import Client
from console.kube.objects import Object, controller_uid, dig
from console.mirror.models import MirroredObject, Sync
from console.mirror.queries import rows
from console.mirror.registry import extend
from ray_mgmt.core.dependents import NamespaceObjects, created_with, is_from_template, user_of
from ray_mgmt.core.manifests import CREATED_WITH_ANNOTATION, OPERATION_ANNOTATION
from ray_mgmt.core.specs import config_maps_used_by
from ray_mgmt.core.workloads import BY_KIND

USER_KINDS = (
    *(workload.kind for workload in BY_KIND.values()),
    kinds.DEPLOYMENT,
    kinds.STATEFUL_SET,
    kinds.DAEMON_SET,
    kinds.JOB,
    kinds.CRON_JOB,
    kinds.POD,
    kinds.INGRESS,
)
_CONFIG_MAPS = "config_maps"
_UNKNOWN = "*"
_ORIGIN = "ray.io/originated-from-crd"
# The labels of what KubeRay and Kubernetes make for a Ray object. There is no selector for owner references.
_LABELS_OF_OWNED = {
    kinds.RAY_CLUSTER.name: [_ORIGIN],
    kinds.POD.name: ["ray.io/cluster", "batch.kubernetes.io/job-name"],
    kinds.SERVICE.name: [_ORIGIN, "ray.io/identifier", "ray.io/headless-worker-svc"],
}
# Only the submitters' Jobs are mirrored, so only they can be left out.
_OTHER_JOBS = f"{_ORIGIN}!={kinds.RAY_JOB.name}"


def mirror_config_maps() -> None:
    for workload in BY_KIND.values():
        extend(workload.kind, _CONFIG_MAPS, _own_config_maps)
    extend(
        kinds.POD,
        _CONFIG_MAPS,
        lambda pod: _own_config_maps(pod) if _looks_owned(kinds.POD, pod["metadata"].get("labels")) else [],
    )
    # The mirror gets no Job's spec.
    extend(kinds.JOB, _CONFIG_MAPS, lambda job: [] if is_from_template(job) else [_UNKNOWN])


def _own_config_maps(obj: Object) -> list[str]:
    return [] if is_from_template(obj) else sorted(config_maps_used_by(obj))


def _looks_owned(kind: kinds.Kind, labels: Collection[str] | None) -> bool:
    return any(label in (labels or ()) for label in _LABELS_OF_OWNED[kind.name])


class NearbyObjects:
    """Everything is read from the cluster, each list once. Deletions that are planned together share one of these."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._namespace = client, namespace
        self._listed: dict[tuple[str, str, str], list[Object]] = {}

    def everything(self) -> NamespaceObjects:
        users = [item for kind in USER_KINDS for item in self._list(kind)]
        return NamespaceObjects([*self._list(kinds.CONFIG_MAP), *self._list(kinds.SERVICE)], users)

    def named(self, kind: kinds.Kind, name: str) -> list[Object]:
        return self._list(kind, name=name)

    def owned_by(self, uids: Collection[str], kind: kinds.Kind) -> dict[str, str]:
        """The objects of a kind that these UIDs control, as UIDs by name."""
        owned = (item["metadata"] for item in self._list(kind) if controller_uid(item) in uids)
        return {meta["name"]: meta["uid"] for meta in owned}

    def candidates(self, workload: Object) -> list[Object]:
        """At least the ConfigMaps and Services that belong to the workload."""
        return [*self._list(kinds.CONFIG_MAP), *self._list(kinds.SERVICE)]

    def user_of(self, item: Object, workload_uid: str, ray_clusters: set[str]) -> str | None:
        return user_of(item, workload_uid, ray_clusters, self._possible_users(item, workload_uid))

    def _possible_users(self, item: Object, workload_uid: str) -> Iterator[Object]:
        for kind in USER_KINDS:
            yield from self._list(kind)

    def _list(self, kind: kinds.Kind, selector: str = "", name: str = "") -> list[Object]:
        if (key := (kind.name, selector, name)) not in self._listed:
            brief = kind is kinds.CONFIG_MAP
            listed = self._client.list(kind, self._namespace, selector=selector, name=name, metadata_only=brief)
            self._listed[key] = [item | {"kind": kind.name} for item in listed]
        return self._listed[key]


class MirroredNearbyObjects(NearbyObjects):
    """For deleting Ray objects of one kind. A user that only the mirror can name is missed until it is there."""

    def __init__(self, client: Client, namespace: str, cluster: Cluster, kind: kinds.Kind) -> None:
        super().__init__(client, namespace)
        self._cluster, self._kind = cluster, kind

    @cached_property
    def is_current(self) -> bool:
        """Whether the mirror is current for every kind that is needed, as far as the watcher knows."""
        needed = {self._kind.name, kinds.JOB.name, *_LABELS_OF_OWNED}
        live = Sync.objects.filter(cluster=self._cluster, kind__in=needed, state=Sync.State.LIVE)
        return self._cluster.status == "connected" and live.count() == len(needed)

    def owned_by(self, uids: Collection[str], kind: kinds.Kind) -> dict[str, str]:
        return dict(rows(self._cluster, kind.name).filter(parent_uid__in=uids).values_list("name", "uid"))

    def candidates(self, workload: Object) -> list[Object]:
        meta = workload["metadata"]
        [(label, value)] = created_with(f"{workload['kind']}/{meta['name']}")["labels"].items()
        found = self._list(kinds.CONFIG_MAP, f"{label}={value}")
        if not found and dig(meta, "annotations", OPERATION_ANNOTATION):
            # ConfigMaps that earlier releases made have only the annotation, and not the label.
            found = self._list(kinds.CONFIG_MAP, f"!{CREATED_WITH_ANNOTATION}")
        lacking = config_maps_used_by(workload) - {item["metadata"]["name"] for item in found}
        mounted = [item for name in sorted(lacking) if name for item in self.named(kinds.CONFIG_MAP, name)]
        return [*sorted([*found, *mounted], key=lambda item: item["metadata"]["name"]), *self._services]

    def _possible_users(self, item: Object, workload_uid: str) -> Iterator[Object]:
        if item["kind"] == kinds.SERVICE.name:
            if selector := dig(item, "spec", "selector"):
                yield from self._list(kinds.POD, ",".join(f"{key}={value}" for key, value in selector.items()))
            yield from self._list(kinds.INGRESS)
            return
        for kind in USER_KINDS:
            if kind not in {self._kind, kinds.INGRESS}:
                yield from self._unlabelled(kind)
            if kind in {self._kind, kinds.RAY_CLUSTER, kinds.JOB, kinds.POD}:
                for name in self._mounting(kind, item["metadata"]["name"]).exclude(uid=workload_uid):
                    yield from self.named(kind, name)

    def _mounting(self, kind: kinds.Kind, config_map: str) -> QuerySet[MirroredObject, str]:
        """The names of the objects that mount the ConfigMap, and of any whose row does not say what it mounts."""
        mounts = ~Q(summary__has_key=_CONFIG_MAPS)
        for name in (config_map, _UNKNOWN):
            mounts |= Q(**{f"summary__{_CONFIG_MAPS}__icontains": f'"{name}"'})
        found = rows(self._cluster, kind.name).filter(mounts, namespace=self._namespace)
        return found.order_by("name").values_list("name", flat=True)

    def _unlabelled(self, kind: kinds.Kind) -> list[Object]:
        selector = ",".join(f"!{label}" for label in _LABELS_OF_OWNED.get(kind.name, []))
        return self._list(kind, _OTHER_JOBS if kind == kinds.JOB else selector)

    @cached_property
    def _services(self) -> list[Object]:
        """The Services that have no owner, and perhaps more.

        An orphan or a manual copy has the labels of an owned one.
        """
        unowned = rows(self._cluster, kinds.SERVICE.name).filter(parent_uid="", namespace=self._namespace)
        has_orphans = any(_looks_owned(kinds.SERVICE, labels) for labels in unowned.values_list("labels", flat=True))
        return self._list(kinds.SERVICE) if has_orphans else self._unlabelled(kinds.SERVICE)
