"""ASGI middleware that has one caller's burst of requests wait its turn, before it takes a thread or the database."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from asgiref.sync import async_to_sync
from django.conf import settings
from django.http.cookie import parse_cookie

Application = Callable[[Any, Any, Any], Awaitable[None]]

_WITHOUT_QUEUING = 2
_GLANCE_SECONDS = 0.2
_IDLE_SHARE = 0.15
_LONGEST_WAIT_SECONDS = 2
_GIVING_WAY_SECONDS = 15

_let_others_finish: ContextVar[Callable[[], Awaitable[None]] | None] = ContextVar("let_others_finish", default=None)


def give_way() -> None:
    """Lets other callers' requests finish. A bulk view calls it between two items, outside any transaction."""
    if wait := _let_others_finish.get():
        async_to_sync(wait)()


@dataclass
class _Flow:
    """The requests that come with one token or session. Telling whose they are would take the database."""

    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiting: int = 0


class FairQueue:
    """Python's threads share one core, so a page that is rendered beside thirty submissions takes thirty times as long.

    A caller's first requests begin at once. Further ones go one at a time, each after whatever is in progress, and
    callers who have such a queue take turns. A request holds others up only until its reply begins, and only while the
    process computes, since it may be an upload or be waiting for a cluster. So nothing can wait for ever.
    """

    def __init__(self, application: Application) -> None:
        self._application = application
        self._flows: WeakValueDictionary[str, _Flow] = WeakValueDictionary()
        self._turn = asyncio.Lock()
        self._in_progress: dict[asyncio.Future[None], _Flow] = {}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if not (credential := _credential_of(scope)):
            await self._application(scope, receive, send)
            return
        flow = self._flows.setdefault(credential, _Flow())
        if flow.waiting or sum(other is flow for other in self._in_progress.values()) >= _WITHOUT_QUEUING:
            await self._wait_for_turn(flow)
        answered = asyncio.get_running_loop().create_future()
        self._in_progress[answered] = flow

        async def send_and_release(message: Any) -> None:
            self._release(answered)
            await send(message)

        overdue_at = time.monotonic() + _GIVING_WAY_SECONDS

        async def let_others_finish() -> None:
            if time.monotonic() < overdue_at:
                await self._wait_for({request for request, other in self._in_progress.items() if other is not flow})

        token = _let_others_finish.set(let_others_finish)
        try:
            await self._application(scope, receive, send_and_release)
        finally:
            _let_others_finish.reset(token)
            self._release(answered)

    async def _wait_for_turn(self, flow: _Flow) -> None:
        flow.waiting += 1
        try:
            async with flow.queue, self._turn:
                await self._wait_for(set(self._in_progress))
                # Those are other callers' requests, which have come meanwhile.
                await self._wait_for(set(self._in_progress))
        finally:
            flow.waiting -= 1

    async def _wait_for(self, ahead: set[asyncio.Future[None]]) -> None:
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while ahead and time.monotonic() < deadline:
            used = time.process_time()
            _done, ahead = await asyncio.wait(ahead, timeout=_GLANCE_SECONDS)
            if time.process_time() - used < _IDLE_SHARE * _GLANCE_SECONDS:
                break
        for slow in ahead:
            self._release(slow)

    def _release(self, answered: asyncio.Future[None]) -> None:
        self._in_progress.pop(answered, None)
        answered.cancel()


def _credential_of(scope: Any) -> str:
    """The token or session that a request is queued under.

    Empty for static files, and for the parts of pages, which `RefreshThrottle` paces.
    """
    headers: dict[bytes, bytes] = dict(scope["headers"])
    if b"authorization" in headers:
        return headers[b"authorization"].decode("latin-1")
    if b"hx-request" in headers or scope["path"].startswith(settings.STATIC_URL):
        return ""
    return parse_cookie(headers.get(b"cookie", b"").decode("latin-1")).get(settings.SESSION_COOKIE_NAME, "")
