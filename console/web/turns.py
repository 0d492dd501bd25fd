"""People first: what open pages read by themselves waits for the requests that someone is waiting for."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

Application = Callable[[Any, Any, Any], Awaitable[None]]

# htmx names the element that sent a request. These two, in base.html, send theirs unasked.
_UNASKED = {(b"hx-trigger", b"live"), (b"hx-trigger", b"process-warnings")}
_PATIENCE_SECONDS = 0.25


class PeopleFirst:
    """Python's threads share one core, so a page that is rendered beside ten updates takes eleven times as long.

    Updates therefore go one at a time. No request holds another up for more than a moment, since it may be waiting
    for a cluster or be a stream.
    """

    def __init__(self, application: Application) -> None:
        self._application = application
        self._queue = asyncio.Lock()
        self._in_progress: set[asyncio.Future[None]] = set()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if not _UNASKED.isdisjoint(map(tuple, scope["headers"])):
            async with self._queue:
                if self._in_progress:
                    await asyncio.wait(self._in_progress)
        with self._noted():
            await self._application(scope, receive, send)

    @contextmanager
    def _noted(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        self._in_progress.add(passed := loop.create_future())

        def let_others_by() -> None:
            self._in_progress.discard(passed)
            passed.cancel()

        timer = loop.call_later(_PATIENCE_SECONDS, let_others_by)
        try:
            yield
        finally:
            timer.cancel()
            let_others_by()
