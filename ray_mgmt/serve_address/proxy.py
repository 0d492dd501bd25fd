"""A RayService's address: `/api/v1/clusters/C/namespaces/NS/rayservices/NAME/call/...`.

It is ASGI middleware, because Django reads a request's whole body before any view runs. It takes only a bearer token,
which no browser adds by itself, so nobody can be led to a page that an application serves here.
"""

import asyncio
import io
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from channels.db import database_sync_to_async
from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.db import OperationalError
from django.utils import translation

from console.accounts.access import Access
from console.accounts.client_address import address_of
from console.accounts.revocation import while_allowed
from console.accounts.roles import Role
from console.accounts.tokens import check_token
from console.core.messages import gettext as _
from console.core.problems import Forbidden, Missing, Problem
from console.kube.streams import until_one_ends
from console.web.api.errors import database_trouble, error_reply
from ray_mgmt.core.workloads import RAY_SERVICES
from ray_mgmt.dashboard.tickets import host_id_of
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.serve_address import calling, headers
from ray_mgmt.serve_address.calling import Destination

Application = Callable[[Any, Any, Any], Awaitable[None]]

LARGEST_BODY = 100 * 2**20
_AUDIT_SECONDS = 3600
_NAME = "[a-z0-9][a-z0-9.-]*"
# Matched before decoding, so that the application gets the rest exactly as it was written.
_ROUTE = re.compile(
    rf"(?P<prefix>/api/v1/clusters/(?P<cluster>[-\w]+)/namespaces/(?P<namespace>{_NAME})"
    rf"/rayservices/(?P<name>{_NAME})/call)(?P<path>/.*)?"
)

_audited_at: dict[tuple[int, str], float] = {}
"""By token and service."""


class NotAuthenticated(Problem):
    status, code = 401, "not_authenticated"


class TooLarge(Problem):
    status, code = 413, "too_large"

    def __init__(self) -> None:
        message = _("A request through the console may be %(size)d MiB at most.")
        super().__init__(message % {"size": LARGEST_BODY // 2**20})


class ServeProxy:
    def __init__(self, console: Application) -> None:
        self._console = console

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        route = _ROUTE.fullmatch(headers.printable(scope.get("raw_path") or b""))
        if route is None or not _is_for_the_api(request := ASGIRequest(scope, io.BytesIO())):
            await self._console(scope, receive, send)
            return
        with translation.override(translation.get_language_from_request(request)):
            await _Relay(request, route, receive, send).run()


def _is_for_the_api(request: ASGIRequest) -> bool:
    """Django's middleware has the answer to an unknown host, to a Dashboard's, and to plain HTTP where TLS is due."""
    try:
        return host_id_of(request.get_host()) is None and (request.is_secure() or not settings.SECURE_SSL_REDIRECT)
    except DisallowedHost:
        return False


@dataclass
class _Relay:
    request: ASGIRequest
    route: re.Match[str]
    receive: Callable[[], Awaitable[Any]]
    send: Callable[[Any], Awaitable[None]]
    has_begun: bool = False

    async def run(self) -> None:
        try:
            await self._while_wanted(await database_sync_to_async(self._destination)())
        except OperationalError as error:
            await self._refuse(database_trouble(error))
        except Problem as problem:
            await self._refuse(problem)

    def _destination(self) -> Destination:
        access, route = _caller(self.request), self.route
        cluster = access.cluster(route["cluster"])
        try:
            ray = RayObject.find(access, cluster, RAY_SERVICES, route["namespace"], route["name"])
        except Missing:
            access.audit_not_found(route.groupdict())
            raise
        destination = Destination.of(ray)
        if int(self.request.headers.get("Content-Length", 0)) > LARGEST_BODY:
            raise TooLarge
        _audit_now_and_then(ray)
        return destination

    async def _while_wanted(self, destination: Destination) -> None:
        """Until the reply ends, the caller leaves, or their role or token ends. Serve then cancels the request."""
        ray, parts = destination.ray, asyncio.Queue[bytes | None](1)

        async def body() -> AsyncIterator[bytes]:
            size = 0
            while (part := await parts.get()) is not None:
                if (size := size + len(part)) > LARGEST_BODY:
                    raise TooLarge
                yield part

        async def listen() -> None:
            while (message := await self.receive())["type"] == "http.request":
                if message.get("body"):
                    await parts.put(message["body"])
                if not message.get("more_body"):
                    await parts.put(None)

        async def relay() -> AsyncGenerator[bytes, None]:
            await self._relay(destination, body())
            yield b""

        async def answer() -> None:
            allowed = while_allowed(relay(), ray.access, Role.DEVELOPER, ray.cluster, ray.row.namespace)
            async with aclosing(allowed):
                await anext(allowed)
            # Only now, since the server reports a finished reply as a caller who has left.
            await self.send({"type": "http.response.body"})

        await until_one_ends(answer(), listen())

    async def _relay(self, destination: Destination, body: AsyncIterator[bytes]) -> None:
        scope, address = self.request.scope, self.request.build_absolute_uri(self.route["prefix"])
        query = headers.printable(scope["query_string"])
        target = (self.route["path"] or "/") + (f"?{query}" if query else "")
        request = calling.Request(scope["method"], target, headers.for_application(scope["headers"]), body)
        async with calling.call(destination, request) as reply:
            await self._begin(
                reply.status, headers.for_caller(reply.status, reply.headers, address=address, target=target)
            )
            async for chunk in reply.body:
                await self.send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def _begin(self, status: int, sent: headers.Headers) -> None:
        self.has_begun = True
        await self.send({"type": "http.response.start", "status": status, "headers": sent})

    async def _refuse(self, problem: Problem) -> None:
        # The server cuts the connection of an unfinished reply, so that the caller cannot take it for whole.
        if self.has_begun:
            return
        content = error_reply(problem).content
        sent = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))]
        sent += [(b"raydeck-error", problem.code.encode()), *headers.ON_EVERY_REPLY]
        sent += [(b"www-authenticate", b"Bearer")] if problem.status == 401 else []
        sent += [(b"retry-after", b"1")] if problem.status in {429, 503} else []
        await self._begin(problem.status, sent)
        await self.send({"type": "http.response.body", "body": content})


def _caller(request: ASGIRequest) -> Access:
    scheme, _space, secret = request.headers.get("Authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer":
        raise NotAuthenticated(_("Send an API token of the console, as “Authorization: Bearer TOKEN”."))
    address = address_of(request)
    try:
        token = check_token(secret.strip(), address)
    except Forbidden as problem:
        raise NotAuthenticated(str(problem)) from None
    # What follows is the application's, and may be private.
    line = f"{request.method} {'/'.join(request.path.split('/')[:10])}/"
    access = Access.of_user(token.user, request_line=line, address=address, token=token)
    if request.method not in {"GET", "HEAD", "OPTIONS"}:
        access.require_writing()
    return access


def _audit_now_and_then(ray: RayObject) -> None:
    """A record for each request would flood the log."""
    token, now = ray.access.token, time.monotonic()
    assert token is not None
    if now - _audited_at.get((token.pk, ray.row.uid), -_AUDIT_SECONDS) < _AUDIT_SECONDS:
        return
    details = {"token": token.name}
    ray.access.audit("service.call", str(ray.row), cluster=ray.cluster, namespace=ray.row.namespace, after=details)
    for key in [key for key, at in _audited_at.items() if now - at >= _AUDIT_SECONDS]:
        del _audited_at[key]
    _audited_at[token.pk, ray.row.uid] = now
