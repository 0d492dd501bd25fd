"""Everything the watcher does for one cluster: ask whether it is there, mirror each kind, and run the followers."""

import asyncio
import time
from typing import NoReturn

from django.utils import timezone

from console.clusters.credentials import connection_to
from console.clusters.models import Cluster
from console.core.problems import explain
from console.kube import kinds
from console.kube.errors import ApiError, KubeError
from console.kube.streams import AsyncClient
from console.mirror.backoff import Backoff
from console.mirror.changes import Change
from console.mirror.followers import FOLLOWERS, FollowerContext, keep_following
from console.mirror.models import Sync
from console.mirror.observers import cluster_unreachable
from console.mirror.reflector import Reflector
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from console.mirror.threads import in_mirror_thread
from console.web.live.hints import CONSOLE_GROUP, Hint, cluster_group, send_hints

PROBE_SECONDS = 10
QUIET_SECONDS = 2
"""Pages do not hear of trouble that is over sooner."""
OUTAGE_SECONDS = 20
"""After a longer one everything is listed again, since the cluster may have been restored or rebuilt meanwhile."""
_COALESCE_SECONDS = 0.02
_MOST_EXACT_HINTS = 400
_PAGES_AT_ONCE = 2
"""One is parsed while another is written. Each takes ten times the memory of its text."""


class ClusterWatch:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._reflectors: list[Reflector] = []
        self._followed: list[FollowerContext] = []
        self._hints: set[Hint] = set()
        self._has_hints = asyncio.Event()

    async def run(self) -> NoReturn:
        backoff = Backoff(longest=PROBE_SECONDS)
        while True:
            try:
                await self._mirror(backoff)
            except* KubeError as failures:
                error = failures.exceptions[0]
                assert isinstance(error, KubeError)
                await self._record_contact(problem=explain(error))
            await asyncio.sleep(backoff.next_delay())

    async def _mirror(self, backoff: Backoff) -> NoReturn:
        """Ends when the cluster refuses the credentials, or stays out of reach."""
        async with AsyncClient(await asyncio.to_thread(connection_to, self.cluster)) as client:
            version = await client.version()
            # Until each kind has been listed again, its rows are not to be shown as current.
            await in_mirror_thread(Sync.objects.filter(cluster=self.cluster).delete)
            await self._record_contact(version=version)
            backoff.reset()
            stores = [Store(self.cluster.pk, watched) for watched in WATCHED.values()]
            parsing = asyncio.Semaphore(_PAGES_AT_ONCE)
            self._reflectors = [Reflector(client, store, self._changed, parsing) for store in stores]
            self._followed = [FollowerContext(self.cluster, client, self._changed) for _follower in FOLLOWERS]
            async with asyncio.TaskGroup() as tasks:
                for job in [self._send_hints(), *(reflector.run() for reflector in self._reflectors)]:
                    tasks.create_task(job)
                for follower, followed in zip(FOLLOWERS, self._followed, strict=True):
                    tasks.create_task(keep_following(follower, followed))
                while True:
                    await asyncio.sleep(PROBE_SECONDS)
                    await self._probe(client)

    async def _probe(self, client: AsyncClient) -> None:
        """Returns once the cluster answers. The watches and the logs being saved go on meanwhile."""
        began, backoff = time.monotonic(), Backoff(longest=PROBE_SECONDS / 2)
        while True:
            try:
                client.connection = await asyncio.to_thread(connection_to, self.cluster)
                await self._record_contact(version=await client.version())
                break
            except KubeError as error:
                lasted = time.monotonic() - began
                # Listing everything again is the last thing that an overloaded API server needs.
                throttled = isinstance(error, ApiError) and error.status == 429
                if not error.is_transient or (lasted > OUTAGE_SECONDS and not throttled):
                    raise
                if lasted > QUIET_SECONDS:
                    await self._record_contact(problem=explain(error))
            await asyncio.sleep(backoff.next_delay())
        if backoff.failures:
            self._nudge_reflectors()

    def _nudge_reflectors(self) -> None:
        for reflector in self._reflectors:
            reflector.nudge()

    async def _record_contact(self, *, version: str = "", problem: str = "") -> None:
        if await in_mirror_thread(self._store_contact, version, problem):
            await send_hints(CONSOLE_GROUP, [Hint("Cluster", self.cluster.pk)])

    def _store_contact(self, version: str, problem: str) -> bool:
        """Returns whether pages would now show something else."""
        stored = Cluster.objects.filter(pk=self.cluster.pk, credentials=self.cluster.credentials)
        before, now = stored.first(), timezone.now()
        stored.update(checked_at=now, problem=problem, **({} if problem else {"version": version, "contacted_at": now}))
        if before is None:
            return False
        if problem:
            cluster_unreachable.send(Cluster, cluster=self.cluster)
        return before.status == "stale" or before.problem != problem or version not in {"", before.version}

    def _changed(self, kind: str, changes: set[Change] | None) -> None:
        if changes and len(self._hints) + len(changes) <= _MOST_EXACT_HINTS:
            self._hints.update(Hint(kind, self.cluster.pk, each.namespace, each.about, each.effect) for each in changes)
        else:
            namespaces: set[str | None] = {change.namespace for change in changes} if changes else {None}
            self._hints.update(Hint(kind, self.cluster.pk, namespace) for namespace in namespaces)
        self._has_hints.set()
        # Pages show a pod's labels, but followers go only by those of Ray and Kubernetes.
        if changes and kind == kinds.POD.name and not (changes := {each for each in changes if not each.only_labels}):
            return
        for followed in self._followed:
            followed.note(kind, changes)
        if kind == kinds.CRD.name:
            self._nudge_reflectors()

    async def _send_hints(self) -> NoReturn:
        while True:
            await self._has_hints.wait()
            self._has_hints.clear()
            hints, self._hints = self._hints, set()
            await send_hints(cluster_group(self.cluster.pk), hints)
            await asyncio.sleep(_COALESCE_SECONDS)
