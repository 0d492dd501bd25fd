"""Saving one run's logs, events and diagnosis before its cluster loses them."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Any

from asgiref.sync import sync_to_async
from django.core.exceptions import ObjectDoesNotExist
from django.db import Error as DatabaseError

from console.kube.pods import NODE_TYPE_LABEL
from console.kube.streams import AsyncClient
from console.mirror.backoff import Backoff
from console.mirror.retries import Target, retries_of
from ray_mgmt.core.ttl import has_raised_ttls
from ray_mgmt.history import mirrored_objects, pod_logs
from ray_mgmt.history.archive_writer import ArchiveWriter, reopen_unfinished
from ray_mgmt.history.before_shutdown import allow_shutdown
from ray_mgmt.history.driver_log import DriverLog
from ray_mgmt.history.models import DRIVER, SUBMITTER, Archive, JobRun
from ray_mgmt.history.saved_diagnosis import save_diagnosis

logger = logging.getLogger(__name__)

_SUBMITTER_PAUSE_SECONDS = 5

Saver = Callable[["RunArchiver"], Coroutine[Any, Any, None]]
SAVERS: list[Saver] = []
"""What other features keep of a run. Each runs beside the saving of its log, and the Ray cluster waits for them.

They also start for a run that ended long ago, may be cancelled and started again, and handle their own KubeErrors.
"""


class RunArchiver:
    def __init__(
        self, client: AsyncClient, run: JobRun, changed: Callable[[], None], *, is_cleaned_up: bool = False
    ) -> None:
        self.is_cleaned_up = is_cleaned_up
        """Whether the run had ended, and its Ray cluster, pods and events had gone, before archiving began."""
        self.client = client
        self.changed = changed
        self._ended = asyncio.Event()
        self.is_over = asyncio.Event()
        """Set once Ray has the job's outcome, which is before the operator reports it, or else once the run ends."""
        self._ended_at: datetime | None = None
        self.update(run)

    def update(self, run: JobRun) -> None:
        self.run = run
        if run.ended_at and not self._ended.is_set():
            self._ended_at = run.ended_at
            self._ended.set()

    async def keep(self) -> None:
        """Safe to cancel, and to start again."""
        archives = await sync_to_async(reopen_unfinished)(self.run)
        writer = ArchiveWriter(archives[DRIVER])
        driver = DriverLog(self.client, writer, lambda: self.run, self._wait_to_retry)
        async with asyncio.TaskGroup() as tasks:
            saving = tasks.create_task(self._save_driver(driver, writer))
            if SUBMITTER in archives or not self.is_cleaned_up:
                tasks.create_task(self._save_submitter(writer, saving))
            tasks.create_task(self._save_ending(driver))
            for save in SAVERS:
                tasks.create_task(self._run_saver(save))
        await sync_to_async(self._settle)(writer.archive)

    async def _run_saver(self, save: Saver) -> None:
        """Logs a saver's failure, so that one which always fails cannot cost the run its log or keep it unsettled."""
        try:
            await save(self)
        except* (DatabaseError, ObjectDoesNotExist):
            raise
        except* Exception:
            logger.exception("%s failed for the run %s", save.__module__, self.run)

    async def _wait_to_retry(self, seconds: float, target: Target | None) -> None:
        """A run that has ended waits for no turn, since its pods are about to go."""
        if self._ended.is_set():
            await asyncio.sleep(seconds)
        else:
            await first_of(self._turn_after(seconds, target), self._ended.wait())

    async def _turn_after(self, seconds: float, target: Target | None) -> None:
        await asyncio.sleep(seconds)
        if target:
            await retries_of(self.client).turn(target)

    async def _save_driver(self, driver: DriverLog, writer: ArchiveWriter) -> None:
        if self.run.origin == JobRun.Origin.SCRIPT:
            await writer.close(Archive.Reason.NOT_KEPT)
        elif not self.run.job_id:
            await writer.close(Archive.Reason.NEVER_RAN)
        elif self.is_cleaned_up:
            await writer.close(driver.why_gone())
        else:
            await driver.save()
        self.changed()

    async def _save_submitter(self, driver: ArchiveWriter, saving: asyncio.Task[None]) -> None:
        """Saves the submitter pod's log if Ray's own cannot be read, as where the API server has no route to pods."""
        copy, copied, has_turn = None, None, False
        without_pod = Backoff(_SUBMITTER_PAUSE_SECONDS)
        while True:
            last_time = saving.done() and self._ended.is_set()
            needed = driver.archive.reason not in {"", Archive.Reason.TOO_LONG}
            running = None
            if needed and (log := await sync_to_async(mirrored_objects.submitter_log)(self.run)):
                if copy and log != copied:
                    # Each submitter prints the output from its start, so a new one replaces the old.
                    await copy.archive.adelete()
                    copy = None
                copy, copied = copy or await ArchiveWriter.open(self.run, SUBMITTER), log
                target = pod_logs.target_of(log)
                if not copy.closed and (last_time or has_turn or retries_of(self.client).try_turn(target)):
                    await pod_logs.copy_submitter(self.client, copy, log, follow=not last_time)
                # After one that has ended another may come, which a wait for this one's turn would miss.
                running = None if log.ended or copy.closed else target
            if last_time:
                break
            pause = without_pod.next_delay() if needed and not running else _SUBMITTER_PAUSE_SECONDS
            await first_of(
                self._ended.wait() if saving.done() else asyncio.wait([saving]),
                self._turn_after(pause, running),
            )
            has_turn = running is not None
        if await self.run.archives.filter(name=SUBMITTER).aexists():
            await (copy or await ArchiveWriter.open(self.run, SUBMITTER)).close(Archive.Reason.SECOND_HAND)

    async def _save_ending(self, driver: DriverLog) -> None:
        """Saves events and pods' logs. Ray's own status is watched too, since the operator may delete pods at once."""
        await first_of(self._ended.wait(), driver.has_outcome.wait())
        self.is_over.set()
        if driver.outcome == "FAILED" and not self._ended.is_set():
            await self._save_tails(submitters=False)
        await self._ended.wait()
        if self.is_cleaned_up:
            return
        await sync_to_async(self._save_events)()
        if self.run.status in {JobRun.Status.FAILED, JobRun.Status.LOST}:
            await self._save_tails(submitters=True)

    async def _save_tails(self, *, submitters: bool) -> None:
        pods = await sync_to_async(mirrored_objects.pods)(self.run)
        chosen = [pod for pod in pods if submitters or NODE_TYPE_LABEL in pod.labels]
        await pod_logs.save_tails(self.client, self.run, chosen)

    def _save_events(self) -> None:
        if events := mirrored_objects.events(self.run):
            JobRun.objects.filter(pk=self.run.pk).update(events=events)

    def _settle(self, driver: Archive) -> None:
        run = self.run
        save_diagnosis(run, driver)
        if run.origin == JobRun.Origin.RAY_JOB and driver.state == Archive.State.COMPLETE:
            # In InteractiveMode a job is submitted first, and only then claimed by its RayJob.
            same_job = {"cluster": run.cluster_id, "ray_cluster_uid": run.ray_cluster_uid, "job_id": run.job_id}
            duplicates = JobRun.objects.filter(
                **same_job, origin=JobRun.Origin.SUBMITTED, started_at__gte=run.started_at
            )
            duplicates.delete()
        if job := mirrored_objects.ray_job(run, only_if=has_raised_ttls):
            allow_shutdown(run.cluster, job)
        # A run that has come back since the end that this archiver acted on is left for the next one.
        JobRun.objects.filter(pk=run.pk, ended_at=self._ended_at).update(settled=True)


async def first_of(*waits: Coroutine[Any, Any, Any]) -> None:
    tasks = [asyncio.create_task(wait) for wait in waits]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
