"""Django's ASGI handler, made cheap for an app whose views are all synchronous."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.db import connections
from django.http import HttpRequest, HttpResponseBase

_IDLE_THREADS = 4


class PageHandler(ASGIHandler):
    """A request has a thread to itself, as in Django. Here the thread, with its database connection, is used again."""

    def __init__(self) -> None:
        self._idle: list[ThreadPoolExecutor] = []
        # Loaded as asynchronous, each middleware would go to the request's thread and back, twice.
        self.load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await sync_to_async(self.get_response)(request)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async with self._thread():
            await super().__call__(scope, receive, send)

    @asynccontextmanager
    async def _thread(self) -> AsyncIterator[None]:
        thread = self._idle.pop() if self._idle else ThreadPoolExecutor(1, "request")
        is_free = False
        try:
            async with ThreadSensitiveContext(executor=thread):
                yield
            # After a failure or a cancellation, its view may still be running.
            is_free = True
        finally:
            if is_free and len(self._idle) < _IDLE_THREADS:
                self._idle.append(thread)
            else:
                thread.submit(connections.close_all)
                thread.shutdown(wait=False)
