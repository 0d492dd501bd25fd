"""Recording what a run uses, in the watcher, beside the saving of its log."""

import asyncio
import copy
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from asgiref.sync import sync_to_async
from django.utils import timezone

from console.kube.errors import KubeError
from console.mirror.backoff import RateLimit
from console.mirror.models import MirroredObject
from console.mirror.retries import Target, retries_of
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import RayClient
from ray_mgmt.history import mirrored_objects
from ray_mgmt.history.archiver import RunArchiver
from ray_mgmt.history.models import JobRun
from ray_mgmt.run_usage import series
from ray_mgmt.run_usage.meter import INTERVAL_SECONDS, Meter, Reading
from ray_mgmt.run_usage.models import RunUsage
from ray_mgmt.run_usage.rate_limits import limits_of
from ray_mgmt.run_usage.ray_state import read_job_state
from ray_mgmt.run_usage.readings import Pod

_SECONDS_AT_END = 10
"""The longest that a finished job's pods wait for its last reading."""
_STATE_SECONDS, _SLOWEST_STATE_SECONDS = 15, 300
_STILL_THE_RUNS = timedelta(seconds=30)
"""For so long after a run's end, what its cluster uses is put down to it."""
_WORTH_ASKING = timedelta(hours=1)
_MOST_REMEMBERED = 5000


async def record_usage(archiver: RunArchiver) -> None:
    run = archiver.run
    usage = await RunUsage.objects.filter(run=run).afirst() or RunUsage(run_id=run.pk)
    if not (usage.complete and run.ended_at):
        await Recorder(archiver, usage).record()


class Recorder:
    def __init__(self, archiver: RunArchiver, usage: RunUsage) -> None:
        self._archiver, self._usage = archiver, usage
        self._meter: Meter | None = None
        self._unsaved = asyncio.Event()
        self._running: dict[tuple[str, int], Pod] = {}
        self._gone = deque[Pod](maxlen=_MOST_REMEMBERED)
        self._groups_of_nodes: dict[str, str] = {}

    @property
    def _run(self) -> JobRun:
        return self._archiver.run

    async def record(self) -> None:
        self._usage.complete = False
        if self._run.ended_at is None:
            async with asyncio.TaskGroup() as tasks:
                loops = [
                    tasks.create_task(loop()) for loop in (self._keep_reading, self._keep_listing, self._keep_saving)
                ]
                await self._archiver.is_over.wait()
                for loop in loops:
                    loop.cancel()
        await self._read_at_end()
        usage = self._usage
        if usage.peak_memory is not None:
            usage.reason = usage.detail = ""
        elif not (self._run.handed_over and self._run.job_id):
            usage.reason, usage.detail = RunUsage.Reason.NEVER_RAN, ""
        else:
            usage.reason = usage.reason or RunUsage.Reason.TOO_LATE
        usage.complete = True
        await self._save()
        self._archiver.changed()

    async def _find_meter(self) -> Meter | None:
        if self._meter is None and (ray_cluster := await sync_to_async(mirrored_objects.ray_cluster)(self._run)):
            self._usage.shared = not _is_own(ray_cluster, self._run)
            self._meter = Meter.of(self._archiver.client, ray_cluster, wants_peaks=not self._usage.shared)
        return self._meter

    async def _keep_reading(self) -> NoReturn:
        reading = None
        while True:
            if meter := await self._find_meter():
                self._add(reading := await meter.read_after(reading))
            else:
                await asyncio.sleep(INTERVAL_SECONDS)

    async def _keep_listing(self) -> NoReturn:
        pause, limits = 2.0 * INTERVAL_SECONDS, limits_of(self._archiver.client)
        while True:
            await asyncio.sleep(pause)
            if head := await self._find_head():
                await retries_of(self._archiver.client).turn(self._target(head))
            began = time.monotonic()
            await self._list_work(head, limits.state, over=False)
            # Listing many tasks keeps the head's Dashboard busy, and the job needs it too.
            pause = min(max(_STATE_SECONDS, 20 * (time.monotonic() - began)), _SLOWEST_STATE_SECONDS)

    async def _keep_saving(self) -> NoReturn:
        announced = None
        while True:
            await self._unsaved.wait()
            await limits_of(self._archiver.client).writes.take()
            self._unsaved.clear()
            await self._save()
            # A hint refreshes every page that shows runs, so one is sent only when there is something new to show.
            usage = self._usage
            lines = [(group["name"], sorted(group["peak"])) for group in usage.groups]
            if announced != (outline := (lines, usage.reason, bool(usage.work.get("tasks")))):
                announced = outline
                self._archiver.changed()

    async def _read_at_end(self) -> None:
        since_end = timezone.now() - (self._run.ended_at or timezone.now())
        if since_end > _WORTH_ASKING or (meter := await self._find_meter()) is None:
            return
        deadline = asyncio.get_running_loop().time() + _SECONDS_AT_END

        async def measure() -> None:
            if since_end < _STILL_THE_RUNS or not self._usage.shared:
                self._add(await meter.read_at_end(deadline), at_end=True, late=since_end >= _STILL_THE_RUNS)

        async with asyncio.TaskGroup() as tasks:
            measuring = tasks.create_task(measure())
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    limit = limits_of(self._archiver.client).at_end
                    await self._list_work(await self._find_head(), limit, over=True, after=measuring)
        if self._gone:
            await self._find_deleted_for_memory()

    def _add(self, reading: Reading, *, at_end: bool = False, late: bool = False) -> None:
        usage, own = self._usage, not self._usage.shared
        running = {found.pod.container_key: found.pod for found in reading.pods if found.pod.is_running}
        gone = [pod for key, pod in self._running.items() if key not in running and own]
        self._running = running
        self._gone.extend(gone)
        if len(self._groups_of_nodes) > _MOST_REMEMBERED:
            self._groups_of_nodes.clear()
        self._groups_of_nodes |= {found.node_id: found.pod.group for found in reading.pods if found.node_id}

        known, members = {group["name"]: group for group in usage.groups}, series.by_group(reading.pods, usage.groups)
        usage.groups = [series.with_peaks(known.get(name), pods, own=own) for name, pods in members.items()]
        for group, pods in zip(usage.groups, members.values(), strict=True):
            group["lost_pods"] |= any(pod.group == group["name"] for pod in gone) or any(p.pod.restarts for p in pods)
            peaks = [found.cgroup.peak if found.cgroup else None for found in pods if found.pod.is_running]
            # A pod may also have gone while no watcher ran.
            group["has_kernel_peak"] = at_end and None not in peaks and len(peaks) >= max(group["peak"]["pods"], 1)
        self._set_peaks()

        is_measured = any("memory" in found.now for found in reading.pods)
        usage.reason, usage.detail = ("", "") if is_measured else (RunUsage.Reason.UNREADABLE, reading.error)
        if is_measured and not late:
            usage.series = series.with_point(
                usage.series, reading.at, {name: series.point_of(pods) for name, pods in members.items()}
            )
            usage.last_read_at = datetime.fromtimestamp(reading.at, UTC)
            usage.first_read_at = usage.first_read_at or usage.last_read_at
        self._unsaved.set()

    def _set_peaks(self) -> None:
        cpu, memory = (
            max((group["peak"][name] for group in self._usage.groups if name in group["peak"]), default=None)
            for name in ("cpu", "memory")
        )
        self._usage.peak_cpu, self._usage.peak_memory = cpu, None if memory is None else int(memory)

    async def _find_head(self) -> Head | None:
        return await sync_to_async(mirrored_objects.head)(self._run) if self._meter and self._run.job_id else None

    def _target(self, head: Head) -> Target:
        return Target.at(head, ("state", self._run.job_id))

    async def _list_work(
        self, head: Head | None, limit: RateLimit, *, over: bool, after: asyncio.Task[None] | None = None
    ) -> None:
        """What was listed before stays if Ray does not answer. `after` finds out which group each node is in."""
        run, usage = self._run, self._usage
        if head is None:
            return
        ray = RayClient(self._archiver.client, head)
        try:
            with retries_of(ray.client).attempt(self._target(head)):
                state = await read_job_state(ray, limit, run.job_id, usage.work, own=not usage.shared, over=over)
        except KubeError:
            return
        usage.work, usage.demand = state.work, state.demand
        if after:
            await asyncio.wait([after])
        killed = {self._groups_of_nodes.get(node) for node in state.out_of_memory if not usage.shared}
        usage.groups = [group | {"out_of_memory": True} if group["name"] in killed else group for group in usage.groups]
        self._unsaved.set()

    async def _find_deleted_for_memory(self) -> None:
        """The operator deletes a pod that may not restart as soon as it is killed. Only its event says why."""
        events = await sync_to_async(mirrored_objects.events)(self._run)
        said = " ".join(event["message"] for event in events if "Reason:OOMKilled" in event["message"])
        killed = {pod.group for pod in self._gone if f"/{pod.name};" in said}
        usage = self._usage
        usage.groups = [series.killed_by_kernel(group) if group["name"] in killed else group for group in usage.groups]
        self._set_peaks()

    async def _save(self) -> None:
        """A copy, since the next reading may come while another thread writes."""
        await copy.copy(self._usage).asave()


def _is_own(ray_cluster: MirroredObject, run: JobRun) -> bool:
    return run.origin == JobRun.Origin.RAY_JOB and ray_cluster.parent_uid == run.owner_uid
