"""Deleting a Ray object together with the ConfigMaps and Services that only it needs."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from typing import NotRequired

from django.db.models import QuerySet
from django.utils import timezone

from addons.lifecycle import uninstall
from addons.lifecycle.uninstall import UninstallHooks
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, Refused, asking_cluster
from console.kube import kinds
from console.kube.client import Client
from console.kube.objects import Object, pick
from console.mirror.models import MirroredObject
from console.mirror.queries import rows, wait_for_mirror
from console.operations.actions import start
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run
from ray_mgmt.changes.nearby_objects import MirroredNearbyObjects, NearbyObjects
from ray_mgmt.core.dependents import Dependent, dependents, user_of
from ray_mgmt.core.live_object import RayObjectParams
from ray_mgmt.core.manifests import CREATABLE_KINDS
from ray_mgmt.core.workloads import BY_KIND, RAY_CLUSTERS, Workload
from ray_mgmt.history.before_shutdown import SAVE_LOGS, LogWaitMemo, wait_for_logs
from ray_mgmt.history.unfinished_jobs import jobs_begun_since, unfinished_jobs
from ray_mgmt.objects.queries import no_such

# For so long after a deletion has been sent, its arrival in the mirror shows that the mirror is current.
_PROOF_LASTS = timedelta(seconds=5)


@dataclass(frozen=True)
class DeletionPlan:
    workload: Workload
    namespace: str
    name: str
    uid: str
    ray_clusters: list[str]
    services: list[str]
    """The Services that the operator made, which Kubernetes removes with their owner."""
    dependent_objects: list[Dependent]
    unfinished_jobs: list[str]


class DeleteParams(RayObjectParams):
    ray_clusters: list[str]
    companions: list[str]
    """The UIDs of the ConfigMaps and Services to delete with it."""
    companion_names: NotRequired[list[str]]
    """The same objects as `Kind/name`. An operation that was queued before an upgrade may lack this."""


class DeleteMemo(LogWaitMemo, total=False):
    sent_at: str
    """When the cluster accepted the deletion, if the mirror had the object until then. In ISO 8601."""


class Planner:
    """Plans deletions of one kind, reading once what they have in common. The caller closes the client.

    A plan may rest on a mirror that lags, since the operation looks for users again before it deletes a companion.
    """

    def __init__(self, access: Access, cluster: Cluster, workload: Workload, client: Client) -> None:
        self._access, self._cluster, self._workload, self._client = access, cluster, workload, client
        self._listed = cache(partial(NearbyObjects, client))
        self._mirrored = cache(partial(MirroredNearbyObjects, client, cluster=cluster, kind=workload.kind))

    def plan(self, namespace: str, name: str) -> DeletionPlan:
        cluster, workload = self._cluster, self._workload
        self._access.require(Role.DEVELOPER, cluster, namespace)
        with asking_cluster():
            if (obj := self._client.find(workload.kind, namespace, name)) is None:
                raise no_such(workload, namespace, name)
            uid, mirrored = obj["metadata"]["uid"], self._mirrored(namespace)
            is_mirrored = mirrored.is_current and _row(cluster, workload.kind.name, uid).exists()
            nearby = mirrored if is_mirrored else self._listed(namespace)
            ray_clusters = {name: uid} if workload is RAY_CLUSTERS else nearby.owned_by([uid], kinds.RAY_CLUSTER)
            services = nearby.owned_by([uid, *ray_clusters.values()], kinds.SERVICE)
            related = dependents(obj, set(ray_clusters), nearby.candidates(obj), nearby.user_of)
        jobs = unfinished_jobs(cluster, namespace, list(ray_clusters))
        return DeletionPlan(workload, namespace, name, uid, sorted(ray_clusters), sorted(services), related, jobs)


def plan_deletion(access: Access, cluster: Cluster, workload: Workload, namespace: str, name: str) -> DeletionPlan:
    access.require(Role.DEVELOPER, cluster, namespace)
    with asking_cluster(), client_for(cluster) as client:
        return Planner(access, cluster, workload, client).plan(namespace, name)


def _row(cluster: Cluster, kind: str, uid: str) -> QuerySet[MirroredObject]:
    return rows(cluster, kind).filter(uid=uid)


def delete(
    access: Access, cluster: Cluster, plan: DeletionPlan, *, uid: str = "", taking: Collection[str] | None = None
) -> Operation:
    """`taking` names the dependents to delete too, as `Kind/name`; None takes those that go by default.

    `uid` is that of the object the user saw, if they saw one.
    """
    if uid and uid != plan.uid:
        raise Conflict(_("It has been deleted and created again since you looked. Look at the new one first."))
    if unknown := set(taking or ()) - set(map(str, plan.dependent_objects)):
        message = _("These do not belong to it: %(names)s.") % {"names": ", ".join(sorted(unknown))}
        raise Refused([Finding(code="not-a-companion", field="with", message=message)])
    taken = [item for item in plan.dependent_objects if (item.goes if taking is None else str(item) in taking)]
    kind = plan.workload.kind.name
    return start(
        access,
        DELETE,
        cluster,
        role=Role.DEVELOPER,
        namespace=plan.namespace,
        target=f"{plan.namespace}/{kind}/{plan.name}",
        title=_("Delete %(kind)s %(name)s") % {"kind": kind, "name": plan.name},
        params=DeleteParams(
            kind=kind,
            name=plan.name,
            uid=plan.uid,
            ray_clusters=plan.ray_clusters,
            companions=[item.uid for item in taken],
            companion_names=list(map(str, taken)),
        ),
        link=plan.workload.list_url(cluster),
        before={"objects": [f"{kind}/{plan.name}", *map(str, taken)]},
    )


def _delete_workload(run: Run[DeleteParams, DeleteMemo]) -> None:
    kind, namespace = CREATABLE_KINDS[run.params["kind"]], run.operation.namespace
    name, uid = run.params["name"], run.params["uid"]
    row = _row(run.cluster, kind.name, uid)
    is_first_try, was_mirrored, now = "sent_at" not in run.memo, row.exists(), timezone.now()
    if run.client.delete(kind, namespace, name, uid=uid) and was_mirrored:
        run.remember({"sent_at": now.isoformat()})
        if is_first_try:
            # An operator that runs releases it within a moment.
            wait_for_mirror(lambda: not row.exists())
    if (left := run.client.find(kind, namespace, name)) and left["metadata"]["uid"] == uid:
        failure = _("It is marked for deletion, but the KubeRay operator has not released it. Is the operator running?")
        run.wait(_("Waiting for the operator to stop it."), limit=timedelta(minutes=2), failure=failure)
    run.log(_("%(name)s: deleted.") % {"name": f"{kind.name} {name}"})


def _delete_dependents(run: Run[DeleteParams, DeleteMemo]) -> None:
    namespace, params = run.operation.namespace, run.params
    wait_for_mirror(lambda: not _row(run.cluster, params["kind"], params["uid"]).exists())
    if params["companions"]:
        nearby = _nearby_objects(run)
        for item in _chosen_dependents(params, nearby):
            meta, name = item["metadata"], f"{item['kind']} {item['metadata']['name']}"
            if user := nearby.user_of(item, params["uid"], set(params["ray_clusters"])):
                run.log(_("%(name)s: kept, since %(user)s uses it.") % {"name": name, "user": user})
            else:
                run.client.delete(CREATABLE_KINDS[item["kind"]], namespace, meta["name"], uid=meta["uid"])
                run.log(_("%(name)s: deleted.") % {"name": name})
    run.say(_("Deleted %(kind)s %(name)s.") % params)


def _nearby_objects(run: Run[DeleteParams, DeleteMemo]) -> NearbyObjects:
    """A watch reports in order. So a mirror that has dropped the object has every earlier change to its kind too."""
    kind, namespace = CREATABLE_KINDS[run.params["kind"]], run.operation.namespace
    sent_at, mirrored = run.memo.get("sent_at"), MirroredNearbyObjects(run.client, namespace, run.cluster, kind)
    is_recent = sent_at and timezone.now() - datetime.fromisoformat(sent_at) < _PROOF_LASTS
    if is_recent and not _row(run.cluster, kind.name, run.params["uid"]).exists() and mirrored.is_current:
        return mirrored
    return NearbyObjects(run.client, namespace)


def _chosen_dependents(params: DeleteParams, nearby: NearbyObjects) -> list[Object]:
    """The ConfigMaps and Services that were chosen for deletion, as they are now."""
    if "companion_names" in params:
        places = (text.split("/") for text in params["companion_names"])
        found = [item for kind, name in places for item in nearby.named(CREATABLE_KINDS[kind], name)]
    else:
        found = nearby.everything().candidates
    return [item for item in found if item["metadata"]["uid"] in params["companions"]]


DELETE = Procedure[DeleteParams, DeleteMemo](
    "ray.delete",
    steps=(
        SAVE_LOGS,
        Step("delete", gettext_lazy("Delete it"), _delete_workload),
        Step("companions", gettext_lazy("Delete its ConfigMaps and Services"), _delete_dependents),
    ),
    objection=jobs_begun_since,
)


def _dependents_of_all(client: Client, workloads: list[uninstall.Workload]) -> list[uninstall.Workload]:
    """What to delete with KubeRay. An uninstall deletes every Ray object, so what only those share goes too."""
    found = []
    for namespace in sorted({workload.namespace for workload in workloads}):
        listed = NearbyObjects(client, namespace).everything()
        leaving = [user for user in listed.users if user["kind"] in BY_KIND]
        staying = partial(user_of, among=[user for user in listed.users if user["kind"] not in BY_KIND])
        ray_clusters = {obj["metadata"]["name"] for obj in leaving if obj["kind"] == kinds.RAY_CLUSTER.name}
        related = (item for obj in leaving for item in dependents(obj, ray_clusters, listed.candidates, staying))
        going = {item.uid for item in related if item.goes}
        found += [
            uninstall.Workload(
                CREATABLE_KINDS[item["kind"]], owned=False, held=False, **pick(meta, "namespace", "name", "uid")
            )
            for item in listed.candidates
            if (meta := item["metadata"])["uid"] in going
        ]
    return found


KUBERAY_UNINSTALL_HOOKS = UninstallHooks(before_deleting=wait_for_logs, dependent_objects=_dependents_of_all)
