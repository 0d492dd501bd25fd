"""History's work in the watcher: record each run, and run a RunArchiver for it until all is saved."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Set
from typing import NoReturn
from uuid import UUID

from asgiref.sync import sync_to_async

from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.backoff import RateLimit
from console.mirror.changes import Change, ChangeSet
from console.mirror.followers import FollowerContext
from console.mirror.store import is_removed
from ray_mgmt.history import mirrored_objects
from ray_mgmt.history.archive_writer import Superseded
from ray_mgmt.history.archiver import RunArchiver
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.ray_jobs import RayJobRecorder
from ray_mgmt.history.saved_diagnosis import refresh_diagnoses
from ray_mgmt.history.unfinished_jobs import changed_open_runs, unsettled_runs
from ray_mgmt.queues.entries import ENTRY_KINDS

logger = logging.getLogger(__name__)

_FINISHED_AT_ONCE = 16
_PAUSE_SECONDS = 0.2
_BUSY_ROUNDS_PER_SECOND = 2
_RETRY_SECONDS = 5


async def record_ray_jobs(followed: FollowerContext) -> NoReturn:
    followed.listen_to(kinds.RAY_JOB.name, *ENTRY_KINDS, "Diagnosis")
    recorder, rounds = RayJobRecorder(followed.cluster), RateLimit(_BUSY_ROUNDS_PER_SECOND, burst=20)
    changes = defaultdict[str, ChangeSet](ChangeSet)
    while True:
        jobs = changes[kinds.RAY_JOB.name] if changes else ChangeSet.everything()
        moved = changes[kinds.KUEUE_WORKLOAD.name] | changes[kinds.VOLCANO_POD_GROUP.name]
        if jobs or moved:
            for batch in await sync_to_async(recorder.changed)(jobs | moved, {key.uid for key in moved.objects}):
                if changed := await sync_to_async(recorder.record)(batch):
                    followed.hint("JobRun", changed)
        if changes["Diagnosis"]:
            await sync_to_async(refresh_diagnoses)(followed.cluster, changes["Diagnosis"])
        await asyncio.sleep(_PAUSE_SECONDS)
        await rounds.take()
        changes = await followed.changes(patience=60)


async def archive_runs(followed: FollowerContext) -> NoReturn:
    followed.listen_to("JobRun")
    archivers: dict[UUID, tuple[RunArchiver, asyncio.Task[None]]] = {}
    changes = ChangeSet.everything()
    async with asyncio.TaskGroup() as tasks:
        while True:
            for key in [key for key, (_archiver, task) in archivers.items() if task.done()]:
                del archivers[key]
            active = _among(changes, (archiver.run for archiver, _task in archivers.values()))
            due = await sync_to_async(_runs_to_archive)(followed.cluster, changes, active, archivers.keys())
            for key in active - due.keys():
                archivers[key][1].cancel()
            ended = [run for key, run in due.items() if run.ended_at and key not in archivers]
            cleaned_up = (
                await sync_to_async(mirrored_objects.cleaned_up_runs)(followed.cluster.pk, ended) if ended else set()
            )
            for key, run in due.items():
                if key in archivers:
                    archivers[key][0].update(run)
                else:
                    archivers[key] = _start(followed, tasks, run, is_cleaned_up=key in cleaned_up)
            changes = (await followed.changes(patience=60))["JobRun"] or ChangeSet.everything()


def _among(changes: ChangeSet, runs: Iterable[JobRun]) -> set[UUID]:
    owners, whole = {key.uid for key in changes.objects}, changes.whole_namespaces
    return {run.pk for run in runs if run.owner_uid in owners or run.namespace in whole or None in whole}


def _runs_to_archive(
    cluster: Cluster, changes: ChangeSet, active: Set[UUID] = frozenset(), archiving: Set[UUID] = frozenset()
) -> dict[UUID, JobRun]:
    """Finished runs are taken a few at a time, since a newly added cluster may bring thousands.

    `archiving` are the runs that have an archiver, and `active` those of them that are among the changes.
    """
    changed = changed_open_runs(cluster, changes).select_related("cluster").defer("spec")
    running = {run.pk: run for run in changed if run.handed_over and run.job_id and not run.ended_at}
    finished = unsettled_runs(cluster).filter(ended_at__isnull=False).order_by("-ended_at")
    newest = finished.values_list("pk", flat=True)[:_FINISHED_AT_ONCE]
    others = {key for key in active if key not in running} | {key for key in newest if key not in archiving}
    if not others:
        return running
    return running | JobRun.objects.filter(settled=False).select_related("cluster").in_bulk(others)


def _start(
    followed: FollowerContext, tasks: asyncio.TaskGroup, run: JobRun, *, is_cleaned_up: bool
) -> tuple[RunArchiver, asyncio.Task[None]]:
    def announce(*_done: object) -> None:
        followed.hint("JobRun", {Change(run.namespace, (run.owner_uid, run.ray_cluster_uid))})

    archiver = RunArchiver(followed.client, run, announce, is_cleaned_up=is_cleaned_up)
    task = tasks.create_task(_archive(archiver))
    task.add_done_callback(announce)
    return archiver, task


async def _archive(archiver: RunArchiver) -> None:
    try:
        await archiver.keep()
    except* Superseded:
        await asyncio.sleep(1)
    except* Exception:
        # A run is deleted with its cluster, as a duplicate or with age, and any write for it then fails.
        if not await is_removed(archiver.run.pk, JobRun):
            logger.exception("Saving the run %s failed and starts again", archiver.run)
        await asyncio.sleep(_RETRY_SECONDS)
