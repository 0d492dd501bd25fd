"""Deleting a Ray object together with the ConfigMaps and Services that only it needs."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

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
from console.kube.objects import Object, controller_uid, pick
from console.mirror.queries import rows, wait_for_mirror
from console.operations.actions import start
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run
from ray_mgmt.core.dependents import Dependent, NamespaceObjects, dependents, user_of
from ray_mgmt.core.live_object import RayObjectParams
from ray_mgmt.core.manifests import CREATABLE_KINDS
from ray_mgmt.core.workloads import BY_KIND, Workload
from ray_mgmt.history.before_shutdown import SAVE_LOGS, LogWaitMemo, wait_for_logs
from ray_mgmt.history.unfinished_jobs import jobs_begun_since, unfinished_jobs
from ray_mgmt.objects.queries import no_such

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


@dataclass(frozen=True)
class DeletionPlan:
    workload: Workload
    namespace: str
    name: str
    uid: str
    ray_clusters: list[str]
    services: list[str]
    """Those that the operator made, which Kubernetes removes with their owner."""
    dependent_objects: list[Dependent]
    unfinished_jobs: list[str]


class DeleteParams(RayObjectParams):
    ray_clusters: list[str]
    companions: list[str]
    """The UIDs of the ConfigMaps and Services to delete with it."""


def plan_deletion(
    access: Access,
    cluster: Cluster,
    workload: Workload,
    namespace: str,
    name: str,
    cache: dict[str, NamespaceObjects] | None = None,
) -> DeletionPlan:
    """Reads the cluster itself, since a mirror that lags could miss that something is in use.

    Plans that are made together share `cache`, so that each namespace is read once.
    """
    cache = {} if cache is None else cache
    access.require(Role.DEVELOPER, cluster, namespace)
    with asking_cluster(), client_for(cluster) as client:
        obj = client.find(workload.kind, namespace, name)
        if obj is None:
            raise no_such(workload, namespace, name)
        listed = cache[namespace] = cache.get(namespace) or list_namespace(client, namespace)
    uid = obj["metadata"]["uid"]
    ray_clusters = {
        other["metadata"]["name"]: other["metadata"]["uid"]
        for other in listed.users
        if other["kind"] == kinds.RAY_CLUSTER.name and uid in {other["metadata"]["uid"], controller_uid(other)}
    }
    services = [
        item["metadata"]["name"]
        for item in listed.candidates
        if item["kind"] == kinds.SERVICE.name and controller_uid(item) in {uid, *ray_clusters.values()}
    ]
    related = dependents(obj, set(ray_clusters), listed)
    jobs = unfinished_jobs(cluster, namespace, list(ray_clusters))
    return DeletionPlan(workload, namespace, name, uid, sorted(ray_clusters), services, related, jobs)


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
        ),
        link=plan.workload.list_url(cluster),
        before={"objects": [f"{kind}/{plan.name}", *map(str, taken)]},
    )


def list_namespace(client: Client, namespace: str) -> NamespaceObjects:
    def every(kind: kinds.Kind) -> list[Object]:
        listed = client.list(kind, namespace, metadata_only=kind is kinds.CONFIG_MAP)
        return [item | {"kind": kind.name} for item in listed]

    users = [item for kind in USER_KINDS for item in every(kind)]
    return NamespaceObjects([*every(kinds.CONFIG_MAP), *every(kinds.SERVICE)], users)


def _delete_workload(run: Run[DeleteParams]) -> None:
    kind, namespace = CREATABLE_KINDS[run.params["kind"]], run.operation.namespace
    name, uid = run.params["name"], run.params["uid"]
    run.client.delete(kind, namespace, name, uid=uid)
    if (left := run.client.find(kind, namespace, name)) and left["metadata"]["uid"] == uid:
        failure = _("It is marked for deletion, but the KubeRay operator has not released it. Is the operator running?")
        run.wait(_("Waiting for the operator to stop it."), limit=timedelta(minutes=2), failure=failure)
    run.log(_("%(name)s: deleted.") % {"name": f"{kind.name} {name}"})


def _delete_dependents(run: Run[DeleteParams]) -> None:
    namespace, params = run.operation.namespace, run.params
    listed = list_namespace(run.client, namespace) if params["companions"] else NamespaceObjects([], [])
    for item in listed.candidates:
        meta = item["metadata"]
        if meta["uid"] not in params["companions"]:
            continue
        name = f"{item['kind']} {meta['name']}"
        if user := user_of(item, params["uid"], set(params["ray_clusters"]), listed):
            run.log(_("%(name)s: kept, since %(user)s uses it.") % {"name": name, "user": user})
        else:
            run.client.delete(CREATABLE_KINDS[item["kind"]], namespace, meta["name"], uid=meta["uid"])
            run.log(_("%(name)s: deleted.") % {"name": name})
    wait_for_mirror(lambda: not rows(run.cluster, params["kind"]).filter(uid=params["uid"]).exists())
    run.say(_("Deleted %(kind)s %(name)s.") % params)


DELETE = Procedure[DeleteParams, LogWaitMemo](
    "ray.delete",
    steps=(
        SAVE_LOGS,
        Step("delete", gettext_lazy("Delete it"), _delete_workload),
        Step("companions", gettext_lazy("Delete its ConfigMaps and Services"), _delete_dependents),
    ),
    objection=jobs_begun_since,
)


def _dependents_of_all(client: Client, workloads: list[uninstall.Workload]) -> list[uninstall.Workload]:
    """For KubeRay's uninstall. It deletes every Ray object, so what only Ray objects share is deleted too."""
    found = []
    for namespace in sorted({workload.namespace for workload in workloads}):
        listed = list_namespace(client, namespace)
        leaving = [user for user in listed.users if user["kind"] in BY_KIND]
        staying = NamespaceObjects(listed.candidates, [user for user in listed.users if user["kind"] not in BY_KIND])
        ray_clusters = {obj["metadata"]["name"] for obj in leaving if obj["kind"] == kinds.RAY_CLUSTER.name}
        going = {item.uid for obj in leaving for item in dependents(obj, ray_clusters, staying) if item.goes}
        found += [
            uninstall.Workload(
                CREATABLE_KINDS[item["kind"]], owned=False, held=False, **pick(meta, "namespace", "name", "uid")
            )
            for item in listed.candidates
            if (meta := item["metadata"])["uid"] in going
        ]
    return found


KUBERAY_UNINSTALL_HOOKS = UninstallHooks(before_deleting=wait_for_logs, dependent_objects=_dependents_of_all)
