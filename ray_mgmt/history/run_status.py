"""How a RayJob's status, or Ray's record of a job, moves a run from one status to the next. Pure."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from console.kube.objects import Object, dig
from ray_mgmt.core.job_status import deployment_status_of, has_ended, was_stopped_waiting
from ray_mgmt.core.kueue import is_held, is_in_queue
from ray_mgmt.core.mirrored import job_status
from ray_mgmt.diagnosis.causes import strip_ansi
from ray_mgmt.history.models import JobRun
from ray_mgmt.queues.preemption import Preemption

Status = JobRun.Status
RAY_OUTCOMES = {"SUCCEEDED": Status.SUCCEEDED, "FAILED": Status.FAILED, "STOPPED": Status.STOPPED}
OPEN = {Status.STARTING, Status.RUNNING}
_ENDS_OF_ATTEMPTS = {"Retrying": Status.FAILED, "Suspending": Status.SUSPENDED, "Suspended": Status.SUSPENDED}
_LONGEST_MESSAGE = 32_000
_LONGEST_TIMELINE = 100


@dataclass(frozen=True)
class Observation:
    """What one reading of a job says about its run."""

    status: JobRun.Status
    ray_status: str = ""
    message: str = ""
    mark: str = ""
    handed_over: bool = True
    started_at: datetime | None = None
    ran_at: datetime | None = None
    ended_at: datetime | None = None


def observation_of_ray_job(job: Object) -> Observation:
    status = job.get("status") or {}
    phase, ray_status = status.get("jobDeploymentStatus", ""), status.get("jobStatus", "")
    # A run has its job's status, except where the attempt ends and the job goes on.
    of_job = job_status(job)
    of_run = _ENDS_OF_ATTEMPTS.get(phase) or (Status.STARTING if of_job == "queued" else Status(of_job))
    # Between two attempts the status still holds the earlier one's times.
    mark = "" if phase in {"", "Suspended"} else status.get("startTime") or ""
    return Observation(
        of_run,
        ray_status,
        ": ".join(filter(None, [status.get("reason"), status.get("message")])),
        mark,
        handed_over=phase == "Running" or bool(ray_status),
        started_at=_parse_time(mark),
        ran_at=_parse_time(dig(status, "rayJobInfo", "startTime")),
        ended_at=_parse_time(status.get("endTime")) if phase in {"Complete", "Failed"} else None,
    )


def observation_of_direct_job(details: Object) -> Observation:
    """The details come from the user's own image, so any of them may be of any shape."""
    ray_status = text_in(details, "status")[:20]
    status = RAY_OUTCOMES.get(ray_status, Status.RUNNING if ray_status == "RUNNING" else Status.STARTING)
    if details.get("type") == "DRIVER":
        # Ray calls every script that has exited a success.
        status, ray_status = (status if status in OPEN else Status.ENDED), ""
    return Observation(
        status,
        ray_status,
        text_in(details, "message"),
        started_at=_milliseconds(details.get("start_time")),
        ended_at=_milliseconds(details.get("end_time")),
    )


def is_held_by_kueue(latest: JobRun | None, job: Object) -> bool:
    """Whether Kueue keeps it from running. KubeRay gives even a job that is created suspended a start time."""
    if was_stopped_waiting(job):
        return True
    # Once it is admitted, the operator takes a moment to give it the start time of its run.
    before_start = {"Suspending", "Suspended", *([""] if latest is None else [])}
    return not has_ended(job) and (is_held(job) or (is_in_queue(job) and deployment_status_of(job) in before_start))


def mark_preempted(run: JobRun, preemption: Preemption | None) -> None:
    """Corrects the status of a run that ended without an outcome. The mirror may see the preemption only later."""
    if preemption and run.status in {Status.SUSPENDED, Status.LOST}:
        run.preemption = preemption
        _correct_end(run, Status.PREEMPTED)


def mark_stopped(run: JobRun) -> None:
    """A job that is not in Ray yet is stopped by suspending it, and only then marked."""
    if run.status == Status.SUSPENDED:
        _correct_end(run, Status.STOPPED)


def _correct_end(run: JobRun, status: JobRun.Status) -> None:
    run.status, run.timeline = status, [*run.timeline[:-1], run.timeline[-1] | {"status": str(status)}]


def begins_attempt(latest: JobRun | None, seen: Observation) -> bool:
    if latest is None:
        return seen.status != Status.SUSPENDED
    return bool(seen.mark and seen.mark != latest.mark and (latest.mark or latest.ended_at))


def is_between_attempts(latest: JobRun, seen: Observation) -> bool:
    return bool(latest.mark or latest.ended_at) and not seen.mark and seen.status in {*OPEN, Status.SUSPENDED}


def revive(run: JobRun) -> None:
    """If the run was recorded as gone, which clears its digest: takes that end back, and has its log saved again."""
    if run.digest or run.ended_at is None:
        return
    run.settled = False
    if run.status in {Status.DELETED, Status.LOST}:
        run.timeline = run.timeline[:-1]
        run.status, run.ended_at = run.timeline[-1]["status"] if run.timeline else Status.STARTING, None


def advance(run: JobRun, seen: Observation, now: datetime) -> None:
    revive(run)
    run.mark, run.ray_status = seen.mark or run.mark, seen.ray_status or run.ray_status
    run.handed_over = run.handed_over or seen.handed_over
    run.message = strip_ansi(seen.message[:_LONGEST_MESSAGE]) or run.message
    if not run.timeline:
        run.timeline = [_step(Status.STARTING, run.started_at)]
    # Ray gives a start time to a job that is still pending, as while its packages are installed.
    if seen.ran_at and run.status == Status.STARTING and seen.status != Status.STARTING:
        _move(run, Status.RUNNING, seen.ran_at)
    _move(run, seen.status, now if seen.status in OPEN else seen.ended_at or now)
    run.settled = run.settled and run.ended_at is not None


def end(run: JobRun, status: JobRun.Status, now: datetime) -> None:
    """Ends a run whose end nobody reports. If Ray had finished with it, that outcome stands."""
    if run.ended_at is None:
        _move(run, RAY_OUTCOMES.get(run.ray_status, status), now)


def _move(run: JobRun, status: JobRun.Status, at: datetime) -> None:
    if status != run.status:
        run.status, run.ended_at = status, None if status in OPEN else at
        run.timeline = [*run.timeline, _step(status, at)][-_LONGEST_TIMELINE:]


def _step(status: str, at: datetime) -> Object:
    return {"at": at.isoformat(), "status": str(status)}


def text_in(details: Any, *path: str) -> str:
    value = dig(details, *path)
    return value if isinstance(value, str) else ""


def _parse_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _milliseconds(value: Any) -> datetime | None:
    return datetime.fromtimestamp(value / 1000, UTC) if isinstance(value, int) and 0 < value < 10**14 else None
