"""Stopping a job, and running one again."""

from console.clusters.credentials import client_for
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, asking_cluster
from console.kube import kinds
from console.kube.nested import put
from console.kube.objects import Object, dig
from console.mirror.models import MirroredObject
from console.mirror.queries import rows, wait_for_mirror
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run, StepFailed
from ray_mgmt.changes import suspension
from ray_mgmt.changes.editing import as_manifest
from ray_mgmt.changes.stop_in_ray import ask_ray_to_stop, stop_direct_job
from ray_mgmt.core.job_status import (
    ENDED_IN_RAY,
    STOPPED_ANNOTATION,
    deployment_status_of,
    fresh_run,
    has_ended,
    was_stopped_waiting,
)
from ray_mgmt.core.live_object import WAIT_LIMIT, RayObjectParams, current, params_for, rewrite
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.create.actions import check_new, create
from ray_mgmt.create.reruns import free_name
from ray_mgmt.history.run_detail import VisibleRun
from ray_mgmt.objects.changes import begin, read_live
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.queues.live_workloads import for_copying


def why_not_stop(job: Object) -> str:
    if has_ended(job):
        return _("The job has ended already.")
    if deployment_status_of(job) != "Running":
        return _(
            "The job is not in Ray yet, so there is nothing to stop. Suspend or delete it to keep it from starting."
        )
    return ""


def can_leave_queue(job: MirroredObject) -> bool:
    """Whether a queued job can be stopped by suspending it. One on an existing Ray cluster cannot be suspended."""
    return job.status == "queued" and not dig(job.body, "spec", "clusterSelector")


def can_stop_early(job: Object) -> bool:
    """Whether its own Ray cluster is still starting. It is then stopped as one in a queue is, by suspending it."""
    is_early = deployment_status_of(job) in {"", "Initializing"}
    return is_early and not (dig(job, "spec", "clusterSelector") or dig(job, "spec", "suspend"))


def can_stop(job: MirroredObject) -> bool:
    is_possible = can_leave_queue(job) or can_stop_early(job.body) or not why_not_stop(job.body)
    return is_possible and job.status != "deleting"


def stop_job(found: RayObject | VisibleRun) -> Operation:
    """Stops a job of any origin, at any point before its end."""
    if isinstance(found, RayObject):
        return stop(found, early=True)
    if found.ray_job and found.run.ended_at is None:
        return stop(RayObject(found.run.cluster, found.ray_job, found.access), early=True)
    return stop_direct_job(found)


def stop(ray: RayObject, *, early: bool = False) -> Operation:
    job, title = read_live(ray), _("Stop RayJob %(name)s") % {"name": ray.row.name}
    if (can_leave_queue(ray.row) or (early and can_stop_early(job))) and not has_ended(job):
        suspension.check_switch(ray, job, suspend=True, shutdown=True)
        return begin(ray, STOP_WAITING if ray.row.status == "queued" else STOP_EARLY, title, params_for(ray.row))
    if reason := why_not_stop(job):
        raise Conflict(reason)
    return begin(ray, STOP, title, params_for(ray.row))


def _take_out_of_queue(run: Run[RayObjectParams]) -> None:
    """The mark comes last, or its turn could still come after it has been shown as stopped."""
    if has_ended(current(run)):
        return
    suspension.switch(run, suspend=True, shutdown=True)
    job = rewrite(run, lambda job: put(job, ("metadata", "annotations", STOPPED_ANNOTATION), "true"))
    if was_stopped_waiting(job):
        wait_for_mirror(rows(run.cluster, kinds.RAY_JOB.name).filter(uid=run.params["uid"], status="stopped").exists)


STOP_WAITING = Procedure[RayObjectParams](
    "ray.stop-waiting",
    (Step("withdraw", gettext_lazy("Take it out of its queue"), _take_out_of_queue), suspension.WAIT),
)
STOP_EARLY = Procedure[RayObjectParams](
    "ray.stop-early",
    (Step("withdraw", gettext_lazy("Keep it from starting"), _take_out_of_queue), suspension.WAIT),
)


def _stop_in_ray(run: Run[RayObjectParams]) -> None:
    """Asks Ray itself, since a RayJob has no field for stopping it."""
    job = current(run)
    if has_ended(job) or dig(job, "status", "jobStatus") in ENDED_IN_RAY:
        return
    if reason := why_not_stop(job):
        raise StepFailed(reason)
    row = rows(run.cluster, kinds.RAY_JOB.name).filter(uid=run.params["uid"]).first()
    head = RelatedObjects(run.cluster, row).ray_api if row else None
    ask_ray_to_stop(run, head, job["status"].get("jobId", ""), _("Delete the job instead."))


def _wait_for_operator(run: Run[RayObjectParams]) -> None:
    if not has_ended(job := current(run)):
        failure = _("It has ended in Ray, but the operator has not closed it. Is the KubeRay operator running?")
        run.wait(_("Waiting for the operator to close it."), limit=WAIT_LIMIT, failure=failure)
    wait_for_mirror(
        lambda: not rows(run.cluster, kinds.RAY_JOB.name).filter(uid=run.params["uid"], status="running").exists()
    )
    stopped = dig(job, "status", "jobStatus") == "STOPPED"
    run.say(_("Stopped RayJob %(name)s.") % run.params if stopped else _("The job ended before it could be stopped."))


STOP = Procedure[RayObjectParams](
    "ray.stop",
    (
        Step("stop", gettext_lazy("Stop it in Ray"), _stop_in_ray),
        Step("close", gettext_lazy("Wait for the operator"), _wait_for_operator),
    ),
)


def run_again(ray: RayObject, name: str = "") -> Operation:
    """Creates a copy of the job, which mounts the same ConfigMaps. Those are deleted with the last job that does."""
    job, namespace = read_live(ray), ray.row.namespace
    with asking_cluster(), client_for(ray.cluster) as client:
        job = for_copying(client, job)
    manifest = as_manifest(fresh_run(job, name or _free_name(ray)))
    return create(ray.access, ray.cluster, check_new(ray.access, ray.cluster, [manifest], namespace))


def _free_name(ray: RayObject) -> str:
    with asking_cluster(), client_for(ray.cluster) as client:
        jobs = client.list(kinds.RAY_JOB, ray.row.namespace, metadata_only=True)
        return free_name(ray.cluster, ray.row.namespace, ray.row.name, (job["metadata"]["name"] for job in jobs))
