"""The watcher process: it leases clusters, and keeps a watch going on each one that it holds."""

import asyncio
import logging
import time
from typing import NoReturn

from asgiref.sync import sync_to_async
from django.db import Error

from console.clusters.models import Cluster
from console.core.command_errors import one_line
from console.mirror.store import is_removed
from console.mirror.threads import in_mirror_thread
from console.upkeep.heartbeats import Heartbeater
from console.upkeep.models import Process
from console.watcher import leases
from console.watcher.cluster_watch import ClusterWatch

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_HANG_SECONDS = 60


class Watcher:
    def __init__(self) -> None:
        self._heartbeat = Heartbeater(Process.Role.WATCHER)
        self._running: dict[tuple[int, str], asyncio.Task[NoReturn]] = {}
        self._probe: asyncio.Task[None] | None = None
        self._probed_at = 0.0

    async def run(self) -> NoReturn:
        claimed_at = time.monotonic()
        try:
            while True:
                await self._stand_down_while_followers_hang()
                try:
                    await self._take_share()
                    claimed_at = time.monotonic()
                except Error as error:
                    logger.warning("The database is unavailable: %s", one_line(error))
                    if time.monotonic() - claimed_at > leases.LEASE.total_seconds():
                        # Another watcher, which can reach the database, may have taken over.
                        await self._watch_only([])
                await asyncio.sleep(_TICK_SECONDS)
        finally:
            await self._watch_only([])
            await in_mirror_thread(self._heartbeat.end)
            await in_mirror_thread(leases.release, self._heartbeat.name)

    async def _stand_down_while_followers_hang(self) -> None:
        """No log is saved then. With no heartbeat and no lease, this watcher is restarted or another takes over."""
        if self._probe is None or self._probe.done():
            self._probe, self._probed_at = asyncio.create_task(sync_to_async(lambda: None)()), time.monotonic()
        elif time.monotonic() - self._probed_at > _HANG_SECONDS:
            logger.error("A query has not returned for %d seconds. No cluster is watched until it does.", _HANG_SECONDS)
            await self._watch_only([])
            await self._probe

    async def _take_share(self) -> None:
        await in_mirror_thread(self._heartbeat.send)
        share = await in_mirror_thread(leases.claim, self._heartbeat.name)
        await self._watch_only(share.clusters)
        if share.surplus:
            await in_mirror_thread(leases.release, self._heartbeat.name, share.surplus)

    async def _watch_only(self, clusters: list[Cluster]) -> None:
        # New credentials make a new key, and so a new watch.
        leased = {(cluster.pk, cluster.credentials.token): cluster for cluster in clusters}
        for key, task in list(self._running.items()):
            if task.done() and (error := task.exception()) and not await is_removed(key[0]):
                logger.error("The watch of a cluster failed and starts again", exc_info=error)
            if task.done() or key not in leased:
                self._running.pop(key).cancel()
                await asyncio.wait([task])
        for key in leased.keys() - self._running.keys():
            self._running[key] = asyncio.create_task(ClusterWatch(leased[key]).run())
