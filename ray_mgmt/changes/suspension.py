"""Suspending and resuming a Ray cluster or a job."""

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict
from console.kube import kinds
from console.kube.objects import Object, dig
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run
from ray_mgmt.changes import priority_check
from ray_mgmt.core.job_status import deployment_status_of, has_ended
from ray_mgmt.core.live_object import WAIT_LIMIT, RayObjectParams, current, params_for, pods_of, rewrite
from ray_mgmt.history.before_shutdown import SAVE_LOGS, LogWaitMemo
from ray_mgmt.history.unfinished_jobs import jobs_begun_since
from ray_mgmt.objects.changes import begin, read_live, require_own
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.run import refusal_now

SHUTDOWN_SECONDS = 300
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


class SuspendParams(RayObjectParams):
    shutdown: bool
    """Whether `shutdownAfterJobFinishes` may be switched on."""


def why_not(obj: Object, *, suspend: bool) -> str:
    """Why it cannot be suspended or resumed, or "". An invalid `suspend` leaves a job in ValidationFailed for good."""
    if dig(obj, "metadata", "labels", _QUEUE_LABEL):
        return _("Kueue suspends and resumes it, by its queue's quota.")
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


def suspend(ray: RayObject, *, shutdown: bool = False) -> Operation:
    set_suspended(read_live(ray), suspend=True, shutdown=shutdown)
    title = _("Suspend %(kind)s %(name)s") % {"kind": ray.row.kind, "name": ray.row.name}
    params: SuspendParams = {**params_for(ray.row), "shutdown": shutdown}
    return begin(ray, SUSPEND, title, params, after={"shutdown": True} if shutdown else None)


def resume(ray: RayObject) -> Operation:
    set_suspended(live := read_live(ray), suspend=False)
    priority_check.refuse_if_any(ray, priority_check.check_new_pods(ray.access, ray.cluster, live))
    title = _("Resume %(kind)s %(name)s") % {"kind": ray.row.kind, "name": ray.row.name}
    return begin(ray, RESUME, title, params_for(ray.row))


def _objection_to_resuming(access: Access, cluster: Cluster, operation: Operation) -> str:
    live = priority_check.target_of(cluster, operation)
    return refusal_now(priority_check.check_new_pods(access, cluster, live)) if live else ""


def _suspend(run: Run[SuspendParams]) -> None:
    rewrite(run, lambda obj: set_suspended(obj, suspend=True, shutdown=run.params["shutdown"]))


def wait_until_suspended(run: Run[RayObjectParams]) -> None:
    obj = current(run)
    if not obj["spec"].get("suspend"):
        return
    if obj["kind"] == kinds.RAY_JOB.name and has_ended(obj):
        run.say(_("The job ended before it could be suspended."))
        return
    if (
        deployment_status_of(obj) not in {"", "Suspended"}
        if obj["kind"] == kinds.RAY_JOB.name
        else pods_of(run.client, obj)
    ):
        failure = _("It is marked as suspended, but its pods have not gone. Is the KubeRay operator running?")
        run.wait(_("Waiting for the operator to delete its pods."), limit=WAIT_LIMIT, failure=failure)
    run.say(_("Suspended %(kind)s %(name)s.") % run.params)


def _resume(run: Run[RayObjectParams]) -> None:
    rewrite(run, lambda obj: set_suspended(obj, suspend=False))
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
