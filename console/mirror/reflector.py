"""Keeping one kind of one cluster current: list it, then watch from where the list stood."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from typing import Any, NoReturn

from console.core.problems import explain
from console.kube import kinds
from console.kube.discovery import ais_served
from console.kube.errors import ApiError, GatewayError, KubeError, UnreachableError
from console.kube.objects import Object
from console.kube.streams import AsyncClient
from console.mirror.backoff import Backoff, RateLimit
from console.mirror.changes import Change
from console.mirror.models import Sync
from console.mirror.retries import retries_of
from console.mirror.store import Store, is_removed
from console.mirror.threads import in_mirror_thread

logger = logging.getLogger(__name__)

WATCH_SECONDS = (25, 40)
"""Short, since a watch that a proxy has dropped without a word is found out only when it fails to end."""
_ABSENT_SECONDS = 60
_GATHER_SECONDS = 0.05
"""After a write. Ten events cost little more than one, so a busy kind's are left to gather."""
_BURST = 20
"""Writes that a kind may make before it counts as busy, such as for the pods of one new Ray cluster."""
_BACKLOG = 10
"""So many events in one batch may be all that the connection holds, with more waiting behind them."""


class Reflector:
    """Calls `changed` with the kind's changes, or with None when the state of the watch itself has changed.

    `parsing` is shared by a cluster's reflectors, and limits how many pages of their lists are in memory.
    """

    def __init__(
        self,
        client: AsyncClient,
        store: Store,
        changed: Callable[[str, set[Change] | None], None],
        parsing: asyncio.Semaphore | None = None,
    ) -> None:
        self._client = client
        self._parsing = parsing
        self._store = store
        self._changed = changed
        self._options: dict[str, Any] = {
            "selector": store.watched.selector,
            "metadata_only": store.watched.metadata_only,
            "fields": store.watched.named and f"metadata.name={store.watched.named}",
        }
        self._version = ""
        self._backoff = Backoff()
        self._writes = RateLimit(store.watched.writes_per_second, _BURST)
        self._nudged = asyncio.Event()

    def nudge(self) -> None:
        """Ends a pause early, for when the kind may just have been installed or the cluster is back."""
        self._backoff.reset()
        self._nudged.set()

    async def run(self) -> NoReturn:
        while True:
            self._nudged.clear()
            try:
                self._version = self._version or await self._list()
                await self._watch()
            except Exception as error:
                await self._pause(await self._recover(error))

    async def _list(self) -> str:
        present: set[str] = set()
        listing = self._client.pages(self._store.watched.kind, parsing=self._parsing, **self._options)
        async with aclosing(listing) as pages:
            async for page in pages:
                # Taken out of the page, so that they are freed before the next one comes.
                present |= await self._save(page.pop("items", None) or [])
                version: str = page["metadata"]["resourceVersion"]
        self._tell(await in_mirror_thread(self._store.sweep, present))
        return version

    async def _save(self, items: list[Object]) -> set[str]:
        self._tell(await in_mirror_thread(self._store.save, items), items)
        return {item["metadata"]["uid"] for item in items}

    async def _watch(self) -> None:
        started, first_version, opened = time.monotonic(), self._version, False
        seconds = random.randint(*WATCH_SECONDS)
        stream = self._client.watch(self._store.watched.kind, self._version, seconds=seconds, **self._options)
        async with aclosing(stream) as batches:
            async for events in batches:
                if not opened:
                    opened = True
                    await self._report(Sync.State.LIVE)
                if changes := [event for event in events if event["type"] != "BOOKMARK"]:
                    written = await in_mirror_thread(self._store.apply, changes)
                    self._tell(written, (event["object"] for event in changes))
                    if len(changes) < _BACKLOG:
                        await asyncio.sleep(_GATHER_SECONDS)
                        await self._writes.take()
                if events:
                    self._version = events[-1]["object"]["metadata"]["resourceVersion"]
                    self._backoff.reset()
        if self._version == first_version and time.monotonic() - started < 1:
            await self._pause(self._backoff.next_delay())

    async def _recover(self, error: Exception) -> float:
        """Notes the failure, and returns how long to wait."""
        status = error.status if isinstance(error, ApiError) else None
        if not _can_resume(error):
            self._version = ""
        try:
            if await is_removed(self._store.cluster_id):
                return _ABSENT_SECONDS
            if await self._is_absent(error):
                self._version = ""
                self._tell(await in_mirror_thread(self._store.sweep, set()))
                await self._report(Sync.State.ABSENT)
                # A busy API server announces a CRD many seconds before it serves it, so the first tries are quick.
                return self._backoff.next_delay() if self._backoff.failures < 6 else _ABSENT_SECONDS
            if not isinstance(error, KubeError):
                logger.error("The watch of %s failed", self._store.kind, exc_info=error)
            # 410 only means that the version is too old, and a 429 or a drop is news only if it happens again.
            if status != 410 and (self._backoff.failures or not (isinstance(error, KubeError) and error.is_transient)):
                await self._report(Sync.State.FAILING, explain(error) if isinstance(error, KubeError) else repr(error))
        except Exception:
            if not await is_removed(self._store.cluster_id):
                logger.exception("Could not note the failure of the watch of %s", self._store.kind)
        return self._backoff.next_delay()

    async def _is_absent(self, error: Exception) -> bool:
        """No 404 is enough by itself to drop every row of a kind."""
        if isinstance(error, ApiError | GatewayError) and error.status == 404:
            with suppress(KubeError):
                return not await ais_served(self._client.get, self._store.watched.kind)
        return False

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._nudged.wait()

    async def _report(self, state: Sync.State, message: str = "") -> None:
        if await in_mirror_thread(self._store.report, state, message):
            self._changed(self._store.kind, None)

    def _tell(self, changes: set[Change], objects: Iterable[Object] = ()) -> None:
        if changes:
            self._changed(self._store.kind, changes)
            self._end_backoffs(changes, objects)

    def _end_backoffs(self, changes: set[Change], objects: Iterable[Object]) -> None:
        """A pod or a node that did not answer may do so once it has changed, and one that has gone has a successor."""
        if self._store.kind == kinds.POD.name:
            uids = {change.about[0] for change in changes if not change.only_labels}
        elif self._store.kind == kinds.NODE.name:
            # What a node has to lend changes all the time.
            uids = {change.about[0] for change in changes if change.effect != "content"}
        else:
            return
        for meta in (obj["metadata"] for obj in objects):
            if meta["uid"] in uids:
                retries_of(self._client).reset(meta.get("namespace", ""), meta["name"])


def _can_resume(error: Exception) -> bool:
    """A watch that was dropped, throttled or failed by a gateway goes on from its version. Any other needs a list."""
    if isinstance(error, ApiError):
        return error.status == 429 or (error.is_transient and not error.from_kubernetes)
    return isinstance(error, UnreachableError)
