"""Collecting a run's outputs from its pods, in the watcher.

While the job runs they are copied now and then, since a worker may be removed or evicted at any time. When it is over,
every pod is read once more, and the Ray cluster waits for that.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import datetime
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db.models import QuerySet

from console.core.messages import gettext as _
from console.core.problems import explain
from console.kube.errors import ApiError, KubeError
from console.kube.pod_exec import CommandFailed
from console.kube.streams import AsyncClient
from ray_mgmt.core.ray_containers import RayContainer, make_folders, ray_containers
from ray_mgmt.history import mirrored_objects
from ray_mgmt.history.archiver import RunArchiver
from ray_mgmt.history.models import JobRun
from ray_mgmt.outputs.models import CHUNK_BYTES, Outputs
from ray_mgmt.outputs.notes import LeftOut, Reason
from ray_mgmt.outputs.output_folder import OutputFolder, output_folder
from ray_mgmt.outputs.pod_folder import BadReply, End, Piece, PodFile, PodFolder
from ray_mgmt.outputs.store import OutputStore, Pod, is_presumed_over, pause_after_write

# The autoscaler removes a worker that has been idle for 60 seconds, by default.
ROUND_SECONDS = 20
_VISITS_PER_SECOND = 5
_BYTES_PER_SECOND = 2**20
_PODS_AT_ONCE, _PODS_AT_ONCE_MEANWHILE = 16, 4
_NEW_POD_SECONDS, _GONE_POD_SECONDS = 1, 10
_RETRY_PAUSES = (0.5, 1, 2, 4, 8)
_LONGEST_VISIT_SECONDS = 3600
_HEARTBEAT_SECONDS = 5
_ITEMS_PER_WRITE = 200
_MOST_PODS_REMEMBERED = 2000


class _Limits:
    """Shared by the collectors of one cluster. Slots are by namespace, so one team's pods cannot hold up another's."""

    def __init__(self) -> None:
        self.slots = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_PODS_AT_ONCE))
        self._meanwhile = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_PODS_AT_ONCE_MEANWHILE))
        self._pace = asyncio.Lock()
        self.writing = asyncio.Lock()
        self._containers: dict[tuple[str, str], list[RayContainer]] = {}
        self._read_at = 0.0

    @asynccontextmanager
    async def paced(self, namespace: str) -> AsyncIterator[None]:
        async with self._meanwhile[namespace]:
            async with self._pace:
                await asyncio.sleep(1 / _VISITS_PER_SECOND)
            yield

    async def recent_containers(self, run: JobRun) -> list[RayContainer]:
        """The jobs of a sweep on one Ray cluster share one query."""
        if time.monotonic() - self._read_at > _NEW_POD_SECONDS:
            self._containers, self._read_at = {}, time.monotonic()
        if (found := self._containers.get(key := (run.namespace, run.ray_cluster))) is None:
            found = self._containers[key] = await sync_to_async(_containers_of)(run)
        return found


_limits = WeakKeyDictionary[AsyncClient, _Limits]()


def _containers_of(run: JobRun) -> list[RayContainer]:
    row = None if run.ray_cluster_uid else mirrored_objects.ray_cluster(run)
    return ray_containers(run.cluster_id, run.namespace, row.uid if row else run.ray_cluster_uid)


async def collect_outputs(archiver: RunArchiver) -> None:
    run = archiver.run
    if run.origin == JobRun.Origin.SCRIPT:
        return
    folder, store = await sync_to_async(lambda: output_folder(run.spec.open()))(), OutputStore(run)
    if folder and (outputs := await sync_to_async(store.open)()):
        await _Collector(archiver, folder, store, outputs.pods).collect()


def still_collecting(runs: QuerySet[JobRun], since: datetime) -> str:
    collecting = Outputs.objects.filter(run__in=runs, state=Outputs.State.COLLECTING, changed_at__gt=since)
    return _("Waiting until the outputs are collected.") if collecting.exists() else ""


class _Collector:
    def __init__(self, archiver: RunArchiver, folder: OutputFolder, store: OutputStore, seen: dict[str, str]) -> None:
        self._archiver, self._folder, self._store, self._seen = archiver, folder, store, seen
        self._limits = _limits.setdefault(archiver.client, _Limits())
        self._namespace = archiver.run.namespace
        self._allowance: float = settings.OUTPUT_LIMIT_BYTES
        self._copied: dict[str, int] = {}
        """By pod, a hash of the last listing that left nothing to do."""
        self._to_remove: list[RayContainer] = []

    async def collect(self) -> None:
        meanwhile = [] if self._archiver.run.ended_at else [self._watch_pods(), self._copy_meanwhile()]
        async with _in_background(*meanwhile):
            await self._archiver.is_over.wait()
        async with _in_background(self._heartbeat()):
            left_out = await self._copy_finally() if self._archiver.run.handed_over else []
        run = self._archiver.run
        await sync_to_async(self._store.close)(left_out, presumed_over=is_presumed_over(run))
        self._archiver.changed()
        # A job that was lost from sight may still be writing.
        if run.status != JobRun.Status.LOST:
            await asyncio.gather(*map(self._remove_folder, self._to_remove))

    def _pod(self, container: RayContainer) -> Pod:
        """The container's folder, as the store knows it. An emptyDir survives a restart, and other folders do not."""
        key = container.uid if self._folder.is_empty_dir else f"{container.uid}/{container.restarts}"
        is_own = self._folder.is_empty_dir or self._folder.is_on_existing_cluster
        return Pod(container.pod, key, container.is_head, may_share_folder=not is_own)

    def _in_pod(self, container: RayContainer) -> PodFolder:
        return PodFolder(self._archiver.client, container, self._folder.path)

    async def _watch_pods(self) -> NoReturn:
        """Remembers each pod, to know later which have gone, and makes the folder in those that need it."""

        async def make(container: RayContainer) -> None:
            async with self._limits.slots[self._namespace]:
                await make_folders(self._archiver.client, container, list(self._folder.to_make))

        while True:
            running = await self._limits.recent_containers(self._archiver.run)
            if new := [item for item in running if not item.is_leaving and self._pod(item).key not in self._seen]:
                await asyncio.gather(*map(make, new if self._folder.to_make else []))
                self._seen |= {self._pod(item).key: item.pod for item in new}
                remembered = dict(list(self._seen.items())[-_MOST_PODS_REMEMBERED:])
                await sync_to_async(self._store.touch)(pods=remembered)
            await asyncio.sleep(_NEW_POD_SECONDS if self._folder.to_make else _GONE_POD_SECONDS)

    async def _copy_meanwhile(self) -> None:
        """Copies outputs while the job runs.

        After the first limit's worth it copies at a low rate, or every checkpoint would be copied.
        """
        while True:
            began = time.monotonic()
            await asyncio.sleep(ROUND_SECONDS)
            changed = False
            for container in reversed(await self._limits.recent_containers(self._archiver.run)):
                try:
                    async with self._limits.paced(self._namespace), asyncio.timeout(_LONGEST_VISIT_SECONDS):
                        changed |= await self._visit_meanwhile(container)
                except (KubeError, TimeoutError) as error:
                    # Any other trouble may pass, and is reported if it lasts until the job is over.
                    if _status(error) == 403:
                        return
            if changed:
                await sync_to_async(self._store.settle_paths)()
                self._archiver.changed()
            earned = (time.monotonic() - began) * _BYTES_PER_SECOND
            self._allowance = min(self._allowance + earned, settings.OUTPUT_LIMIT_BYTES)

    async def _visit_meanwhile(self, container: RayContainer) -> bool:
        """Copies one pod's new files. Returns whether anything may have changed."""
        pod, folder = self._pod(container), self._in_pod(container)
        listing = await folder.listing()
        if (digest := hash(frozenset[PodFile](listing.files))) == self._copied.get(pod.key):
            return False
        plan = await sync_to_async(self._store.plan)(pod, listing, self._allowance)
        self._allowance -= sum(file.size - file.received for file in plan.to_read)
        problems = await self._write(folder.read(plan.to_read)) if plan.to_read else []
        if not problems and not plan.postponed:
            self._copied[pod.key] = digest
        return bool(plan.to_read) or not plan.postponed

    async def _heartbeat(self) -> NoReturn:
        """Shows that collection goes on, since a deletion waits only while it does."""
        while True:
            await sync_to_async(self._store.touch)()
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    async def _copy_finally(self) -> list[LeftOut]:
        containers = await sync_to_async(_containers_of)(self._archiver.run)
        present = {self._pod(container).key for container in containers}
        await sync_to_async(self._store.drop_unfinished)(present)
        gone = [LeftOut(Reason.POD_GONE, name) for key, name in self._seen.items() if key not in present]
        if not any(container.is_head for container in containers) and not gone:
            gone.append(LeftOut(Reason.CLUSTER_GONE))
        async with asyncio.TaskGroup() as tasks:
            visits = [tasks.create_task(self._visit_with_retries(container)) for container in containers]
        return [*gone, *(item for visit in visits for item in visit.result())]

    async def _visit_with_retries(self, container: RayContainer) -> list[LeftOut]:
        """Reads a pod for the last time. It retries, since an OOM-killed container is back in a few seconds."""
        pauses, key = iter(_RETRY_PAUSES), self._pod(container).key
        while True:
            try:
                async with self._limits.slots[self._namespace], asyncio.timeout(_LONGEST_VISIT_SECONDS):
                    return await self._visit_finally(container)
            except TimeoutError:
                return [LeftOut(Reason.POD_FAILED, container.pod, _("It took more than an hour."))]
            except KubeError as error:
                if (status := _status(error)) == 403:
                    return [LeftOut(Reason.FORBIDDEN, cause=explain(error))]
                now = {self._pod(item).key: item for item in await sync_to_async(_containers_of)(self._archiver.run)}
                if status == 404 or key not in now or (now[key].is_leaving and status == 500):
                    return [LeftOut(Reason.POD_GONE, container.pod)]
                if not _is_transient(error) or (pause := next(pauses, None)) is None:
                    return [LeftOut(Reason.POD_FAILED, container.pod, _cause(error))]
            await asyncio.sleep(pause)

    async def _visit_finally(self, container: RayContainer) -> list[LeftOut]:
        pod, folder = self._pod(container), self._in_pod(container)
        may_remove = self._folder.is_on_existing_cluster and not is_presumed_over(self._archiver.run)
        # An empty folder goes at once, which saves a second command.
        listing = await folder.listing(remove_if_empty=may_remove)
        plan = await sync_to_async(self._store.plan)(pod, listing)
        left_out = [*listing.left_out, *plan.left_out]
        left_out += await self._write(folder.read(plan.to_read)) if plan.to_read else []
        try:
            left_out += await self._write(folder.store(plan.to_store)) if plan.to_store else []
        except CommandFailed as error:
            stored = await sync_to_async(self._store.stored_paths)(pod)
            unstored = (file.pod_path for file in plan.to_store if file.pod_path not in stored)
            left_out += [LeftOut(Reason.NOT_STORED, path, str(error)) for path in unstored]
        holds_more = any(item.reason not in {Reason.LINK, Reason.SPECIAL} for item in left_out)
        if self._folder.is_on_existing_cluster and (listing.files or left_out or not may_remove) and not holds_more:
            self._to_remove.append(container)
        return left_out

    async def _write(self, items: AsyncGenerator[Piece | End, None]) -> list[LeftOut]:
        """Stores items in batches of a chunk, or of many small files. Returns what went wrong with any of them."""
        batch: list[Piece | End] = []
        problems, size = [], 0
        try:
            async with aclosing(items):
                async for item in items:
                    batch.append(item)
                    size += len(item.data) if isinstance(item, Piece) else 0
                    problems += [item.problem] if isinstance(item, End) and item.problem else []
                    if size >= CHUNK_BYTES or len(batch) >= _ITEMS_PER_WRITE:
                        await self._save(batch)
                        batch, size = [], 0
        except KubeError:
            # The pod may be gone for good, so what has arrived is kept.
            await self._save(batch)
            raise
        await self._save(batch)
        return problems

    async def _save(self, batch: list[Piece | End]) -> None:
        async with self._limits.writing:
            began = time.monotonic()
            await sync_to_async(self._store.write)(batch)
            await asyncio.sleep(pause_after_write(began))

    async def _remove_folder(self, container: RayContainer) -> None:
        async with self._limits.slots[self._namespace]:
            with suppress(KubeError):
                await self._in_pod(container).remove()


def _status(error: Exception) -> int:
    return error.status if isinstance(error, ApiError) else 0


def _is_transient(error: KubeError) -> bool:
    """Whether a retry may help. It may if the command was killed, but not if it is missing or has failed."""
    return str(error).startswith("exit code") if isinstance(error, CommandFailed) else error.is_transient


def _cause(error: KubeError) -> str:
    if isinstance(error, CommandFailed | BadReply):
        return _("Reading them with the pod's Python failed: %(cause)s.") % {"cause": str(error)}
    return explain(error)


@asynccontextmanager
async def _in_background(*work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Runs the coroutines until the block ends."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(item) for item in work]
        yield
        for task in tasks:
            task.cancel()
