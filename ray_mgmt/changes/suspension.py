"""Suspending and resuming a Ray cluster or a job. In a Kueue queue, the switch is its Workload's `active`."""

from console.accounts.access import Access
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, asking_cluster
from console.kube import kinds
from console.kube.client import Client
from console.kube.objects import Object, dig
from console.mirror.queries import rows, wait_for_mirror
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run
from ray_mgmt.changes import priority_check
from ray_mgmt.core.job_status import deployment_status_of, has_ended, was_stopped_waiting
from ray_mgmt.core.kueue import is_in_queue
from ray_mgmt.core.live_object import WAIT_LIMIT, RayObjectParams, current, params_for, pods_of, rewrite
from ray_mgmt.history.before_shutdown import SAVE_LOGS, LogWaitMemo
from ray_mgmt.history.unfinished_jobs import jobs_begun_since
from ray_mgmt.objects.changes import begin, read_live, require_own
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.run import refusal_now
from ray_mgmt.queues.live_workloads import unfinished_workloads

SHUTDOWN_SECONDS = 300


class SuspendParams(RayObjectParams):
    shutdown: bool
    """Whether `shutdownAfterJobFinishes` may be switched on."""


def why_not(obj: Object, *, suspend: bool) -> str:
    """Why it cannot be suspended or resumed, or "". An invalid `suspend` leaves a job in ValidationFailed for good."""
    if obj["kind"] != kinds.RAY_JOB.name:
        return ""
    if has_ended(obj):
        return _("The job has ended. Run it again instead.")
    if suspend and dig(obj, "spec", "clusterSelector"):
        return _("KubeRay cannot suspend a job on an existing Ray cluster. Stop or delete it instead.")
    if suspend and deployment_status_of(obj) == "Waiting":
        return _("KubeRay cannot suspend a job that waits for someone to submit it.")
    if suspend and needs_shutdown(obj) and (obj["spec"].get("deletionStrategy") or obj["spec"].get("deletionPolicy")):
        return _("KubeRay suspends only a job with shutdownAfterJobFinishes, and this one has a deletion strategy.")
    return ""


def needs_shutdown(obj: Object) -> bool:
    return obj["kind"] == kinds.RAY_JOB.name and not dig(obj, "spec", "shutdownAfterJobFinishes")


def set_suspended(obj: Object, *, suspend: bool, shutdown: bool = False) -> None:
    """Pure. `shutdown` permits switching on what KubeRay demands of a suspended job. Raises Conflict."""
    require_own(obj)
    if reason := why_not(obj, suspend=suspend):
        raise Conflict(reason)
    if suspend and needs_shutdown(obj):
        if not shutdown:
            raise Conflict(
                _("KubeRay suspends only a job that deletes its cluster at the end. Send “shutdown”: true for that.")
            )
        obj["spec"] |= {"shutdownAfterJobFinishes": True, "ttlSecondsAfterFinished": SHUTDOWN_SECONDS}
    obj["spec"]["suspend"] = suspend


def _workloads_to_switch(client: Client, obj: Object) -> list[Object]:
    """The Workloads whose `active` suspends the object, since Kueue would undo `spec.suspend`.

    Empty outside a queue.
    """
    workloads, kind = unfinished_workloads(client, obj), kinds.KUEUE_WORKLOAD
    if not workloads and is_in_queue(obj) and client.kind_of({"apiVersion": kind.api_version, "kind": kind.name}):
        raise Conflict(_("Kueue has not taken it into its queue yet. Try again in a moment, or delete it."))
    return workloads


def check_switch(ray: RayObject, live: Object, *, suspend: bool, shutdown: bool = False) -> None:
    """Raises Conflict."""
    set_suspended(live, suspend=suspend, shutdown=shutdown)
    if is_in_queue(live):
        with asking_cluster(), client_for(ray.cluster) as client:
            _workloads_to_switch(client, live)


def switch(run: Run[RayObjectParams], *, suspend: bool, shutdown: bool = False) -> bool:
    """Returns whether Kueue does the rest."""
    set_suspended(obj := current(run), suspend=suspend, shutdown=shutdown)
    workloads, namespace = _workloads_to_switch(run.client, obj), run.operation.namespace
    for workload in workloads:
        run.client.patch(
            kinds.KUEUE_WORKLOAD, namespace, workload["metadata"]["name"], {"spec": {"active": not suspend}}
        )
    if workloads:
        still = rows(run.cluster, obj["kind"]).filter(
            uid=run.params["uid"], status="queued" if suspend else "suspended"
        )
        wait_for_mirror(lambda: not still.exists())
    else:
        rewrite(run, lambda obj: set_suspended(obj, suspend=suspend, shutdown=shutdown))
    return bool(workloads)


def suspend(ray: RayObject, *, shutdown: bool = False) -> Operation:
    check_switch(ray, read_live(ray), suspend=True, shutdown=shutdown)
    title = _("Suspend %(kind)s %(name)s") % {"kind": ray.row.kind, "name": ray.row.name}
    params: SuspendParams = {**params_for(ray.row), "shutdown": shutdown}
    return begin(ray, SUSPEND, title, params, after={"shutdown": True} if shutdown else None)


def resume(ray: RayObject) -> Operation:
    check_switch(ray, live := read_live(ray), suspend=False)
    priority_check.refuse_if_any(ray, priority_check.check_new_pods(ray.access, ray.cluster, live))
    title = _("Resume %(kind)s %(name)s") % {"kind": ray.row.kind, "name": ray.row.name}
    return begin(ray, RESUME, title, params_for(ray.row))


def _objection_to_resuming(access: Access, cluster: Cluster, operation: Operation) -> str:
    live = priority_check.target_of(cluster, operation)
    return refusal_now(priority_check.check_new_pods(access, cluster, live)) if live else ""


def _suspend(run: Run[SuspendParams]) -> None:
    switch(run, suspend=True, shutdown=run.params["shutdown"])


def wait_until_suspended(run: Run[RayObjectParams]) -> None:
    obj = current(run)
    if obj["kind"] == kinds.RAY_JOB.name and has_ended(obj) and not was_stopped_waiting(obj):
        run.say(_("The job ended before it could be suspended."))
        return
    if not obj["spec"].get("suspend"):
        if any(workload["spec"].get("active") is False for workload in unfinished_workloads(run.client, obj)):
            failure = _("Its Workload is deactivated, but Kueue has not suspended it. Is Kueue running?")
            run.wait(_("Waiting for Kueue to suspend it."), limit=WAIT_LIMIT, failure=failure)
        return
    if (
        deployment_status_of(obj) not in {"", "Suspended"}
        if obj["kind"] == kinds.RAY_JOB.name
        else pods_of(run.client, obj)
    ):
        failure = _("It is marked as suspended, but its pods have not gone. Is the KubeRay operator running?")
        run.wait(_("Waiting for the operator to delete its pods."), limit=WAIT_LIMIT, failure=failure)
    done = _("Stopped RayJob %(name)s.") if was_stopped_waiting(obj) else _("Suspended %(kind)s %(name)s.")
    run.say(done % run.params)


def _resume(run: Run[RayObjectParams]) -> None:
    if switch(run, suspend=False):
        run.say(_("Resumed %(kind)s %(name)s. It is back in its queue.") % run.params)
    else:
        run.say(_("Resumed %(kind)s %(name)s. Its pods start afresh.") % run.params)


WAIT = Step("wait", gettext_lazy("Wait for its pods to go"), wait_until_suspended)
SUSPEND = Procedure[SuspendParams, LogWaitMemo](
    "ray.suspend",
    (SAVE_LOGS, Step("suspend", gettext_lazy("Suspend it"), _suspend), WAIT),
    objection=jobs_begun_since,
)
RESUME = Procedure[RayObjectParams](
    "ray.resume", (Step("resume", gettext_lazy("Resume it"), _resume),), objection=_objection_to_resuming
)
