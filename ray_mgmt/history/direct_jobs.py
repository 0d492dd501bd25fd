"""Recording jobs that were submitted straight to a Ray cluster. Only Ray knows of them, so each head is asked."""

import asyncio
import hashlib
import json
import time
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn

from asgiref.sync import sync_to_async
from django.db import transaction
from django.utils import timezone

from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.errors import KubeError
from console.kube.objects import Object, pick
from console.mirror.changes import Change
from console.mirror.followers import FollowerContext
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.retries import Target, retries_of
from console.mirror.store import batches
from console.mirror.threads import in_background_thread
from console.sealed import Sealed
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import RayClient, decode
from ray_mgmt.core.summaries import RayJobSummary
from ray_mgmt.history import run_status
from ray_mgmt.history.labels import labels_in
from ray_mgmt.history.mirrored_objects import running_heads
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.retention import oldest_kept
from ray_mgmt.history.run_status import text_in
from ray_mgmt.history.saved_diagnosis import diagnose_new_runs
from ray_mgmt.history.unfinished_jobs import open_runs

SUBMITTER_KEY = "raydeck.io/submitter"
RESOURCE_KEYS = tuple(f"entrypoint_{name}" for name in ("num_cpus", "num_gpus", "memory", "resources"))
RESOURCES_KEY = "raydeck.io/entrypoint-resources"
"""Ray's list of jobs leaves those keys out, so the console's route copies them into the metadata."""
_JOBS = "/api/jobs/"
_PAUSE_SECONDS = 3
_REQUESTS_PER_SECOND = 20
_BYTES_PER_SECOND = 200_000
_SPEC_KEYS = ("entrypoint", "runtime_env", "metadata")


async def record_direct_jobs(followed: FollowerContext) -> NoReturn:
    followed.listen_to(kinds.RAY_CLUSTER.name, kinds.POD.name)
    polls: dict[tuple[str, Head], asyncio.Task[None]] = {}

    async def until_it_answers(ray_cluster: MirroredObject, head: Head) -> None:
        while not await _poll(followed, ray_cluster, head):  # noqa: ASYNC110 (it is a retry)
            await asyncio.sleep(_PAUSE_SECONDS)

    async with asyncio.TaskGroup() as tasks:
        while True:
            began = time.monotonic()
            heads = await in_background_thread(
                running_heads, followed.cluster, rows(followed.cluster, kinds.RAY_CLUSTER.name)
            )
            polls = {key: task for key, task in polls.items() if not task.done()}
            for gone in polls.keys() - {(row.uid, head) for row, head in heads}:
                polls.pop(gone).cancel()
            if lost := await sync_to_async(_mark_lost_without_head)(
                followed.cluster, {row.uid for row, _head in heads}
            ):
                followed.hint("JobRun", set(map(Change, lost)))
            for ray_cluster, head in heads:
                if (ray_cluster.uid, head) not in polls:
                    polls[ray_cluster.uid, head] = tasks.create_task(until_it_answers(ray_cluster, head))
                    await asyncio.sleep(1 / _REQUESTS_PER_SECOND)
            await asyncio.sleep(began + max(_PAUSE_SECONDS, len(heads) / _REQUESTS_PER_SECOND) - time.monotonic())
            if not heads:
                # So that a cluster on which nothing happens costs nothing.
                await followed.changes(patience=60)


async def _poll(followed: FollowerContext, ray_cluster: MirroredObject, head: Head) -> bool:
    """Records the jobs that a head lists. Returns whether it answered."""
    retries, target = retries_of(followed.client), Target.at(head, _JOBS)
    await retries.turn(target)
    try:
        with retries.attempt(target):
            reply = await RayClient(followed.client, head).read("GET", _JOBS)
            listed = decode(reply)
    except KubeError:
        return False
    if isinstance(listed, list) and await sync_to_async(record_listed)(followed.cluster, ray_cluster, listed):
        followed.hint("JobRun", {Change(ray_cluster.namespace, (ray_cluster.uid,), "presence")})
    # Ray always sends every job that it has ever run, so a long list is asked for less often.
    await asyncio.sleep(len(reply) / _BYTES_PER_SECOND)
    return True


def _mark_lost_without_head(cluster: Cluster, with_head: set[str]) -> set[str]:
    unfinished = open_runs(cluster).exclude(origin=JobRun.Origin.RAY_JOB)
    lost = [run for run in unfinished if run.owner_uid not in with_head]
    for run in lost:
        _mark_lost(run)
    return {run.namespace for run in lost}


def _mark_lost(run: JobRun) -> None:
    run_status.end(run, JobRun.Status.LOST, timezone.now())
    run.digest = ""
    run.save()


def record_listed(cluster: Cluster, ray_cluster: MirroredObject, listed: list[Any]) -> bool:
    """Brings the runs in line with Ray's list of jobs. Returns whether anything has changed."""
    direct = JobRun.objects.filter(cluster=cluster, owner_uid=ray_cluster.uid)
    jobs = {_key(details): details for details in listed if _is_a_job(details)}
    known = dict(
        pair for keys in batches(list(jobs)) for pair in direct.filter(key__in=keys).values_list("key", "digest")
    )
    changed = {key: details for key, details in jobs.items() if _digest(details) != known.get(key)}
    if new := changed.keys() - known.keys():
        ray_job_ids = _ids_of_ray_jobs(cluster, ray_cluster, {_id(jobs[key]) for key in new})
        changed = {
            key: details for key, details in changed.items() if key in known or _should_record(details, ray_job_ids)
        }
    still_open = open_runs(cluster).filter(owner_uid=ray_cluster.uid).values_list("key", flat=True)
    forgotten = [key for key in still_open if key not in jobs]
    if not changed and not forgotten:
        return False
    with transaction.atomic():
        runs = {key: direct.filter(key=key).first() or _new_run(cluster, ray_cluster, jobs[key]) for key in changed}
        for key, run in runs.items():
            _record(run, jobs[key])
        for key in forgotten:
            _mark_lost(direct.get(key=key))
    diagnose_new_runs(cluster, [run for key, run in runs.items() if key in new])
    return True


def _ids_of_ray_jobs(cluster: Cluster, ray_cluster: MirroredObject, ids: set[str]) -> set[str]:
    """The ids among `ids` that belong to a RayJob.

    It checks the mirror too, since the RayJob's run may be recorded a moment later.
    """
    runs = JobRun.objects.filter(cluster=cluster).values_list("job_id", "origin", "namespace", "ray_cluster")
    here = (JobRun.Origin.RAY_JOB, ray_cluster.namespace, ray_cluster.name)
    # Filtered in Python, since SQL might go through the namespace's whole history.
    found = {run[0] for batch in batches(list(ids)) for run in runs.filter(job_id__in=batch) if run[1:] == here}
    if found == ids:
        return found
    jobs = rows(cluster, kinds.RAY_JOB.name).filter(namespace=ray_cluster.namespace)
    summaries = jobs.filter(summary__ray_cluster=ray_cluster.name).values_list("summary", flat=True)
    return found | {RayJobSummary.read(summary).job_id for summary in summaries}


def _is_a_job(details: Any) -> bool:
    """Whether an entry is a user's job. Ray's Dashboard and Serve also connect as drivers."""
    own = any(sign in text_in(details, "entrypoint") for sign in ("ray/dashboard/", "from multiprocessing."))
    return bool(_id(details) and text_in(details, "entrypoint")) and not (own and details.get("type") == "DRIVER")


def _should_record(details: Object, ray_job_ids: set[str]) -> bool:
    ended_at = run_status.observation_of_direct_job(details).ended_at
    return _id(details) not in ray_job_ids and not (ended_at and ended_at < oldest_kept())


def _id(details: Any) -> str:
    return (text_in(details, "submission_id") or text_in(details, "job_id"))[:253]


def _key(details: Object) -> str:
    """An ID can be used again, once its job has been deleted or the head replaced."""
    return _hash([_id(details), details.get("start_time")])


def _digest(details: Object) -> str:
    return _hash(pick(details, "status", "message", "end_time"))


def _hash(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=16).hexdigest()


def _new_run(cluster: Cluster, ray_cluster: MirroredObject, details: Object) -> JobRun:
    started_at: datetime = run_status.observation_of_direct_job(details).started_at or timezone.now()
    return JobRun(
        cluster=cluster,
        namespace=ray_cluster.namespace,
        name=_id(details),
        origin=JobRun.Origin.SCRIPT if details.get("type") == "DRIVER" else JobRun.Origin.SUBMITTED,
        owner_uid=ray_cluster.uid,
        key=_key(details),
        job_id=_id(details),
        ray_cluster=ray_cluster.name,
        ray_cluster_uid=ray_cluster.uid,
        entrypoint=text_in(details, "entrypoint"),
        submitter=text_in(details, "metadata", SUBMITTER_KEY)[:150],
        spec=Sealed.of(_spec_of(details)),
        started_at=started_at,
    )


def _spec_of(details: Object) -> Object:
    spec = pick(details, *_SPEC_KEYS, *RESOURCE_KEYS)
    with suppress(ValueError, RecursionError):
        copied = json.loads(text_in(details, "metadata", RESOURCES_KEY))
        spec |= pick(copied, *RESOURCE_KEYS) if isinstance(copied, dict) else {}
    return {key: value for key, value in spec.items() if value}


def _record(run: JobRun, details: Object) -> None:
    run_status.advance(run, run_status.observation_of_direct_job(details), timezone.now())
    if run.status == JobRun.Status.FAILED:
        exit_code = details.get("driver_exit_code")
        run.diagnosis["error_type"] = text_in(details, "error_type")[:100]
        run.diagnosis["driver_exit_code"] = exit_code if isinstance(exit_code, int) else None
    run.labels = labels_in(details.get("metadata"))
    run.digest = _digest(details)
    run.settled = run.settled and run.ended_at is not None
    run.save()
