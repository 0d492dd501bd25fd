"""Recording, in the watcher, which template each Ray pod was made from, so that `kubectl` edits count too."""

import json
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple, NoReturn

from django.db.models import Q, TextField
from django.db.models.functions import Cast

from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.followers import FollowerContext
from console.mirror.models import Sync
from console.mirror.queries import label, rows
from console.mirror.threads import in_mirror_thread
from ray_mgmt.changes.models import PodOrigin
from ray_mgmt.changes.pod_drift import Fingerprint, fingerprint
from ray_mgmt.core.worker_groups import template_of

_KINDS = (kinds.RAY_CLUSTER.name, kinds.POD.name)
_BATCH = 500


class _RayCluster(NamedTuple):
    namespace: str
    digest: str
    body: str
    """As JSON, which takes a fifth of the memory."""


class _Pod(NamedTuple):
    parent_uid: str
    role: str | None
    group: str | None
    namespace: str
    uid: str


class OriginRecorder:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.listed = False
        self._seen: dict[str, _RayCluster] = {}
        """The Ray clusters at the last call."""

    def record(self, namespaces: Collection[str | None]) -> None:
        """None among `namespaces` stands for all."""
        if Sync.objects.filter(cluster=self.cluster, kind__in=_KINDS, state=Sync.State.LIVE).count() < len(_KINDS):
            self.listed, self._seen = False, {}
            return
        everywhere = None in namespaces or not self.listed
        self.listed, where = True, Q() if everywhere else Q(namespace__in=namespaces)
        ray_clusters = rows(self.cluster, kinds.RAY_CLUSTER.name).filter(where)
        pods = rows(self.cluster, kinds.POD.name).filter(where, parent_uid__in=ray_clusters.values("uid"))
        origins = PodOrigin.objects.filter(where, cluster=self.cluster)
        # Pods first: a template that is the same before and after they were read is the one they were made from.
        columns = "parent_uid", label(NODE_TYPE_LABEL), label("ray.io/group"), "namespace", "uid"
        new_pods = [_Pod(*row) for row in pods.exclude(uid__in=origins.values("uid")).values_list(*columns)]
        earlier = self._seen
        digests = dict(ray_clusters.values_list("uid", "digest"))
        changed = [uid for uid, digest in digests.items() if uid not in earlier or earlier[uid].digest != digest]
        self._seen = {
            uid: row
            for uid, row in earlier.items()
            if uid in digests or not (everywhere or row.namespace in namespaces)
        }
        bodies = ray_clusters.filter(uid__in=changed).values_list(
            "uid", "namespace", "digest", Cast("body", TextField())
        )
        self._seen |= {uid: _RayCluster(*rest) for uid, *rest in bodies}
        PodOrigin.objects.bulk_create(self._origins(new_pods, earlier), batch_size=_BATCH, ignore_conflicts=True)
        if (gone := origins.exclude(uid__in=pods.values("uid"))).exists():
            gone.delete()

    def _origins(self, pods: list[_Pod], earlier: dict[str, _RayCluster]) -> Iterator[PodOrigin]:
        for (parent, role, group), members in groupby(sorted(pods, key=_template_key), _template_key):
            if (now := _fingerprint(self._seen.get(parent), role, group)) is None:
                continue
            witnessed = now == _fingerprint(earlier.get(parent), role, group)
            for pod in members:
                yield PodOrigin(
                    cluster=self.cluster, namespace=pod.namespace, uid=pod.uid, fingerprint=now, witnessed=witnessed
                )


def _template_key(pod: _Pod) -> tuple[str, str, str]:
    return pod.parent_uid, pod.role or "", pod.group or ""


def _fingerprint(ray_cluster: _RayCluster | None, role: str, group: str) -> Fingerprint | None:
    if ray_cluster is None:
        return None
    body = json.loads(ray_cluster.body)
    template = template_of(body, {NODE_TYPE_LABEL: role, "ray.io/group": group})
    return fingerprint(body, template) if template else None


async def record_origins(followed: FollowerContext) -> NoReturn:
    followed.listen_to(*_KINDS)
    recorder = OriginRecorder(followed.cluster)
    namespaces: set[str | None] = {None}
    while True:
        if namespaces:
            # A pod and an edit that were mirrored between two of its queries would seem to have come in either order.
            await in_mirror_thread(recorder.record, namespaces)
        changes = await followed.changes(patience=60)
        namespaces = (
            changes[kinds.RAY_CLUSTER.name].namespaces
            | changes[kinds.POD.name].whole_namespaces
            | changes[kinds.POD.name].created_or_deleted_in
        )
