"""Saving a job's driver log from Ray while it is written. This works in every submission mode, and Ray rotates nothing.

Most of Ray's routes cannot begin at a given position, so a new request passes over what is saved. A log is
complete only after a reading that began once Ray had said that the job was over: silence may be a dropped connection.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from asgiref.sync import sync_to_async

from console.core.problems import explain
from console.kube.errors import ApiError, KubeError
from console.kube.objects import Object
from console.kube.streams import AsyncClient
from console.mirror.retries import Target, retries_of
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import LARGEST_REPLY, RayClient, is_unknown_job, job_path
from ray_mgmt.history import mirrored_objects
from ray_mgmt.history.archive_writer import ArchiveWriter
from ray_mgmt.history.models import Archive, JobRun
from ray_mgmt.history.ray_log import SLOWEST_POLL_SECONDS, RayLog, Text
from ray_mgmt.history.run_status import RAY_OUTCOMES, text_in

Reason = Archive.Reason
_TICK_SECONDS = 0.25
_LINES_LAG_SECONDS = 5
_REOPEN_SECONDS = 60
_REREAD_BYTES_PER_SECOND = 2**20
_TRIES_AFTER_END = 5
_FREE_TRIES = 3
"""These tries skip the retry queue, since the submitter's log is copied only after they have failed."""


class DriverLog:
    """`run` gives the run as last recorded. `wait_to_retry` takes seconds, and then a target to wait for."""

    def __init__(
        self,
        client: AsyncClient,
        writer: ArchiveWriter,
        run: Callable[[], JobRun],
        wait_to_retry: Callable[[float, Target | None], Awaitable[None]],
    ) -> None:
        self._client, self._writer, self._run, self._wait_to_retry = client, writer, run, wait_to_retry
        self.outcome = ""
        """The job's final status in Ray, which is known before the operator reports it."""
        self.has_outcome = asyncio.Event()
        self._started = False
        self._has_raw_bytes = True
        self._known_to_ray = writer.received > 0
        self._last_text_at = time.monotonic()

    async def save(self) -> None:
        if not self._writer.closed:
            await self._writer.close(*await self._read_to_the_end())

    async def _read_to_the_end(self) -> tuple[str, str]:
        """Returns why the log is incomplete, if it is, and the cluster's error."""
        head, failures, last_tries, began = None, 0, _TRIES_AFTER_END, time.monotonic()
        while True:
            over, running = self._run().ended_at is not None, await self._find_head()
            # A head that is being deleted has left the mirror's cluster, and may still answer.
            head = running or head
            try:
                if head and await self._attempt(head):
                    return ("" if self._started or self._writer.received else Reason.NEVER_RAN), ""
                failures, detail = 0, ""
            except KubeError as error:
                await self._writer.flush()
                if is_unknown_job(error) and (over or self._known_to_ray):
                    return self.why_gone(), ""
                detail = "" if is_unknown_job(error) else explain(error)
                failures = failures + 1 if detail else 0
            if over and not running:
                return self.why_gone(), ""
            if over and not (last_tries := last_tries - 1):
                return Reason.UNREADABLE, detail
            is_unreadable = failures >= _FREE_TRIES
            await self._writer.note(*((Reason.UNREADABLE, detail) if is_unreadable else ("", "")))
            waited = 0 if over else time.monotonic() - began
            # A wait for the turn of a head that has gone would miss its successor.
            target = self._target(running) if running and is_unreadable else None
            await self._wait_to_retry(min(0.5 * 2 ** min(failures, 5) + waited / 60, 10), target)

    def _target(self, head: Head) -> Target:
        return Target.at(head, job_path(self._run().job_id))

    async def _attempt(self, head: Head) -> bool:
        with retries_of(self._client).attempt(self._target(head)):
            return await self._read(head)

    async def _find_head(self) -> Head | None:
        return await sync_to_async(mirrored_objects.head)(self._run())

    def why_gone(self) -> str:
        return Reason.HEAD_GONE if self._known_to_ray or self._run().ray_status else Reason.NEVER_RAN

    async def _read(self, head: Head) -> bool:
        """Whether the log is whole now."""
        details = await self._details(head)
        log = RayLog(RayClient(self._client, head), self._run().job_id, text_in(details, "driver_node_id"))
        self._started = bool(log.node)
        if not self._started:
            # The driver has not started, as while its packages are installed.
            await self._copy(log.in_one_reply())
            return bool(self.outcome)
        self._has_raw_bytes = self._has_raw_bytes and await log.offers_raw_bytes()
        if self._has_raw_bytes:
            try:
                return await self._read_raw_bytes(head, log)
            except ApiError as error:
                # Ray 2.52 with token authentication refuses its own request for the file.
                if error.status != 500 or error.from_kubernetes:
                    raise
                self._has_raw_bytes = False
        address = text_in(details, "driver_agent_http_address")
        if agent := await sync_to_async(mirrored_objects.agent)(self._run(), head, address):
            try:
                return await self._read_agents_file(head, agent, log)
            except ApiError:
                if self._writer.received > LARGEST_REPLY or await self._find_head() != head:
                    raise
        return await self._read_lines(head, log)

    async def _read_agents_file(self, head: Head, agent: Head, log: RayLog) -> bool:
        if not self.outcome:
            start = self._writer.received
            await self._follow(head, log.agents_file(agent, start, follow=True), lag=SLOWEST_POLL_SECONDS, start=start)
        if self.outcome:
            start = self._writer.received
            await self._copy(log.agents_file(agent, start, follow=False), start=start)
        return bool(self.outcome)

    async def _read_raw_bytes(self, head: Head, log: RayLog) -> bool:
        if not self.outcome:
            await self._follow(head, log.raw_bytes(follow=True), lag=_TICK_SECONDS)
        if self.outcome:
            await self._copy(log.raw_bytes(follow=False))
        return bool(self.outcome)

    async def _read_lines(self, head: Head, log: RayLog) -> bool:
        """Ray ends this stream in the same way whether it is through or has failed, so a last reading checks it."""
        await self._follow(head, log.lines(), lag=_LINES_LAG_SECONDS)
        if self.outcome:
            await self._copy(log.in_one_reply() if self._writer.received < LARGEST_REPLY // 6 else log.lines())
        return bool(self.outcome)

    async def _details(self, head: Head) -> Object:
        details = await RayClient(self._client, head).json("GET", job_path(self._run().job_id))
        # A reading lasts as long as the job, and the head's other readers need not wait for its end.
        retries_of(self._client).answered(self._target(head).whole)
        self._known_to_ray = True
        if (status := text_in(details, "status")) in RAY_OUTCOMES:
            self.outcome = status
            self.has_outcome.set()
        return details if isinstance(details, dict) else {}

    async def _follow(self, head: Head, text: Text, *, lag: float, start: int | None = None) -> None:
        """Copies a stream until it ends, or until the job is over and nothing has come for `lag` seconds.

        A stream that has a `start` can be taken up again at no cost, so it is left sooner.
        """
        copying = asyncio.create_task(self._copy(text, following=True, start=start or 0))
        self._last_text_at = asked_at = time.monotonic()
        try:
            while not (await asyncio.wait([copying], timeout=_TICK_SECONDS))[0]:
                await self._writer.flush()
                quiet = time.monotonic() - self._last_text_at
                if self.outcome and quiet > (lag if start is None else _TICK_SECONDS):
                    return
                # Through the proxy nothing shows that a stream has been dropped. A long log costs more to pass over.
                if start is None and quiet > _REOPEN_SECONDS + self._writer.received / _REREAD_BYTES_PER_SECOND:
                    return
                if not self.outcome and time.monotonic() - asked_at > (
                    0 if self._run().ended_at else _poll_interval(quiet)
                ):
                    await self._poll_status(head)
                    asked_at = time.monotonic()
            copying.result()
            await self._details(head)
        finally:
            copying.cancel()
            await asyncio.gather(copying, return_exceptions=True)

    async def _poll_status(self, head: Head) -> None:
        """A busy head may fail this request while its stream is fine."""
        try:
            await self._details(head)
        except KubeError:
            if await self._find_head() != head:
                raise

    async def _copy(self, text: Text, *, following: bool = False, start: int = 0) -> None:
        self._writer.rewind(start)
        async with aclosing(text):
            async for piece in text:
                before = self._writer.received
                await self._writer.feed(piece)
                # A stream may last as long as the job, and what held the capture up before it is over.
                if piece:
                    await self._writer.note("")
                if following or self._writer.received > before:
                    self._last_text_at = time.monotonic()
        await self._writer.flush()


def _poll_interval(quiet: float) -> float:
    """Seconds between two requests for the job's status. A job most often ends just after its last output."""
    return 2 if quiet < 0.5 else min(max(quiet / 4, 0.5), 10)
