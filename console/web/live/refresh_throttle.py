"""ASGI middleware that has pages' automatic refreshes wait for the requests that a person is waiting for."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, nullcontext, suppress
from typing import Any

from asgiref.sync import async_to_sync
from django.db import connection
from django.http import HttpRequest, HttpResponseBase

Application = Callable[[Any, Any, Any], Awaitable[None]]
_Handler = Callable[[HttpRequest], HttpResponseBase]

ARRIVED_AT = "raydeck.arrived_at"
"""In the scope of a refresh: when it joined the queue, by `time.monotonic`."""
_PAUSES = "raydeck.pauses"

# htmx names the element that sent a request. These send theirs by themselves.
_AUTOMATIC_TRIGGERS = {b"live", b"process-warnings", b"log-tail"}
_PATIENCE_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 2
_MEMORY_SECONDS = 3
_EASY_FOR_POLLS, _EASY_FOR_CHANGES, _HEAVY_FOR_CHANGES = 0.05, 0.3, 0.6
_LOAD_PER_DOUBLING = 0.05
_UNNOTICED_SECONDS = 0.4


class Load:
    """The share of the last few seconds that went on one sort of update."""

    def __init__(self) -> None:
        self._seconds, self._at = 0.0, 0.0

    def add(self, seconds: float, now: float) -> None:
        self._seconds, self._at = self.share(now) * _MEMORY_SECONDS + seconds, now

    def share(self, now: float) -> float:
        return self._seconds * math.exp((self._at - now) / _MEMORY_SECONDS) / _MEMORY_SECONDS


def cost_of(seconds: float, load: float) -> float:
    """How long a page should take, on average, over each update that takes `seconds`.

    Pages that keep changing give way first, but only as far as nobody notices. All must once the load is heavy.
    """
    least = 2 * seconds
    ceiling = max(least, _UNNOTICED_SECONDS) * _slowdown(load, _HEAVY_FOR_CHANGES)
    return min(least * _slowdown(load, _EASY_FOR_CHANGES), ceiling)


def _slowdown(load: float, beyond: float) -> float:
    return math.pow(2, max(min(load, 1) - beyond, 0) / _LOAD_PER_DOUBLING)


class _Pauses:
    """Pauses a running update for the requests that people send meanwhile. In all they last only a moment."""

    def __init__(self, others: set[asyncio.Future[None]], allowance: float) -> None:
        self._others, self._allowance = others, allowance
        self.seconds = 0.0

    def before_query(self, execute: Callable[..., Any], *query: Any) -> Any:
        # A transaction may hold what the others need.
        if self._others and self.seconds < self._allowance and not connection.in_atomic_block:
            async_to_sync(self._pause)()
        return execute(*query)

    async def _pause(self) -> None:
        began = time.monotonic()
        if self._others:
            await asyncio.wait(set(self._others), timeout=self._allowance - self.seconds)
        self.seconds += time.monotonic() - began


def pause_updates(get_response: _Handler) -> _Handler:
    """Django middleware, for the part of `RefreshThrottle`'s work that happens on the request's thread.

    Beside a thread that computes, another must wait for the interpreter after each of its queries, and on PostgreSQL
    several times in each. So an update stops at its next query while a person's request is in progress.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        pauses: _Pauses | None = getattr(request, "scope", {}).get(_PAUSES)
        with connection.execute_wrapper(pauses.before_query) if pauses else nullcontext():
            return get_response(request)

    return middleware


class RefreshThrottle:
    """Python's threads share one core, so a page that is rendered beside ten updates takes eleven times as long.

    Updates therefore go one at a time, and their replies tell pages to slow down as the load grows. No request holds
    another up for more than a moment, since it may be waiting for a cluster or be a stream. An update that has
    been queued for long waits only for other updates, or one busy script would starve them all.

    An update either follows a change, or is a poll. Polls grow with the number of open pages, so they have a smaller
    allowance of their own, and join the queue one at a time until they are overdue.
    """

    def __init__(self, application: Application) -> None:
        self._application = application
        self._queue, self._queue_of_polls = asyncio.Lock(), asyncio.Lock()
        self._updates: set[asyncio.Future[None]] = set()
        self._others: set[asyncio.Future[None]] = set()
        self._changes, self._polls = Load(), Load()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        if is_update := (trigger := headers.get(b"hx-trigger")) in _AUTOMATIC_TRIGGERS:
            is_poll = trigger != b"live" or b"raydeck-poll" in headers
            arrived_at = time.monotonic()
            await self._wait_for_turn(is_poll, overdue_at := arrived_at + _LONGEST_WAIT_SECONDS)
            pauses = _Pauses(self._others, min(_PATIENCE_SECONDS, overdue_at - time.monotonic()))
            scope = scope | {ARRIVED_AT: arrived_at, _PAUSES: pauses}
            send = self._with_pace(send, self._polls if is_poll else self._changes, pauses)
        with _tracked(self._updates if is_update else self._others):
            await self._application(scope, receive, send)

    async def _wait_for_turn(self, is_poll: bool, overdue_at: float) -> None:
        async with AsyncExitStack() as queues:
            if is_poll:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                        await queues.enter_async_context(self._queue_of_polls)
            await queues.enter_async_context(self._queue)
            if in_progress := self._updates | (self._others if time.monotonic() < overdue_at else set()):
                await asyncio.wait(in_progress)

    def _with_pace(self, send: Any, load: Load, pauses: _Pauses) -> Any:
        began = time.monotonic()

        async def send_with_pace(message: Any) -> None:
            if message["type"] == "http.response.start":
                load.add(seconds := (now := time.monotonic()) - began - pauses.seconds, now)
                message["headers"] = [
                    *message["headers"],
                    (b"raydeck-cost-ms", b"%d" % (1000 * cost_of(seconds, self._changes.share(now)))),
                    (b"raydeck-poll-slowdown", b"%.1f" % _slowdown(self._polls.share(now), _EASY_FOR_POLLS)),
                ]
            await send(message)

        return send_with_pace


@contextmanager
def _tracked(in_progress: set[asyncio.Future[None]]) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    in_progress.add(passed := loop.create_future())

    def let_others_by() -> None:
        in_progress.discard(passed)
        passed.cancel()

    timer = loop.call_later(_PATIENCE_SECONDS, let_others_by)
    try:
        yield
    finally:
        timer.cancel()
        let_others_by()
