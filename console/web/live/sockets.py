"""WebSockets. None is accepted without a permission check, and none stays open once the check would fail."""

import asyncio
import json
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.http import HttpRequest
from django.http.cookie import parse_cookie
from django.utils import translation
from redis import RedisError

from console.accounts.access import Access
from console.accounts.client_address import client_address
from console.accounts.revocation import PERMISSIONS_HASH, RECHECK_SECONDS
from console.accounts.tokens import check_token
from console.core.messages import gettext as _
from console.core.problems import Forbidden, Missing, Problem
from console.web.live.hints import CONSOLE_GROUP, Hint, Interest, cluster_group
from console.web.live.subscription import listening

CLOSE_FORBIDDEN, CLOSE_TRY_LATER = 4403, 1013


class GuardedSocket(AsyncJsonWebsocketConsumer):
    access: Access
    takes_session, takes_token = True, False
    # Nothing is sent to a single socket, so none needs a channel of its own.
    channel_layer_alias = "none"

    def authorize(self, access: Access) -> None:
        """Raises a Problem to refuse. It runs in a thread, on connecting and every few seconds after."""
        raise NotImplementedError

    async def opened(self) -> None:
        raise NotImplementedError

    async def needs_check(self) -> bool:
        return True

    async def beat(self) -> None:
        """Lets the page tell a quiet connection from a dead one."""
        await self.send_json({"heartbeat": True})

    @property
    def route(self) -> dict[str, str]:
        return dict(self.scope["url_route"]["kwargs"])

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.scope["query_string"].decode("latin-1")))

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self.scope = scope
        self._tasks: list[asyncio.Task[Any]] = []
        try:
            with translation.override(self._language()):
                await super().__call__(scope, receive, send)
        finally:
            for task in self._tasks:
                task.cancel()

    def spawn(self, job: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Runs `job` for as long as the socket is open."""
        self._tasks.append(asyncio.create_task(job))
        return self._tasks[-1]

    async def connect(self) -> None:
        if not await self._allowed():
            await self.close()
            return
        await self.accept()
        self.spawn(self._recheck())
        await self.opened()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **kwargs: Any) -> None:
        """Most of these sockets only send."""

    async def _recheck(self) -> None:
        try:
            while True:
                await asyncio.sleep(0.8 * RECHECK_SECONDS)
                if await self.needs_check() and not await self._allowed():
                    return
                await self.beat()
        finally:
            for task in self._tasks[1:]:
                task.cancel()
            if not (current := asyncio.current_task()) or not current.cancelling():
                await self.close(CLOSE_FORBIDDEN)

    async def _allowed(self) -> bool:
        try:
            self.access = await database_sync_to_async(self._check)()
        except Problem:
            return False
        return True

    def _check(self) -> Access:
        address = client_address((self.scope.get("client") or [""])[0], self._header("x-forwarded-for"))
        caller = self._caller(address)
        if caller is None:
            raise Forbidden(_("Sign in first."))
        access = replace(caller, request_line=f"GET {self.scope['path']}", address=address)
        try:
            self.authorize(access)
        except Missing:
            access.audit_not_found(self.route)
            raise
        return access

    def _caller(self, address: str) -> Access | None:
        scheme, _space, secret = self._header("authorization").partition(" ")
        if self.takes_token and scheme.lower() == "bearer":
            token = check_token(secret.strip(), address)
            return Access.of_user(token.user, token=token)
        # Browsers send cookies with any site's WebSocket, so only the origin tells the console's own pages apart.
        origin = self._header("origin").partition("://")[2]
        session_key = parse_cookie(self._header("cookie", "; ")).get(settings.SESSION_COOKIE_NAME)
        own_page = origin and origin == self._header("host")
        return Access.of_session(session_key) if self.takes_session and own_page else None

    def _language(self) -> str:
        """The page's language, since no middleware chooses one for a socket."""
        request = HttpRequest()
        request.COOKIES = parse_cookie(self._header("cookie", "; "))
        request.META["HTTP_ACCEPT_LANGUAGE"] = self._header("accept-language")
        return translation.get_language_from_request(request)

    def _header(self, name: str, joint: str = ",") -> str:
        return joint.join(value.decode("latin-1") for key, value in self.scope["headers"] if key == name.encode())


class LiveSocket(GuardedSocket):
    """Passes on the hints that its user may hear and, once the page has named them, only those that it wants."""

    _interest: Interest | None = None
    _rights: int | None = None

    def authorize(self, access: Access) -> None:
        self.cluster_id = access.cluster(self.route["cluster"]).pk if "cluster" in self.route else None
        self.followed = [self.cluster_id] if self.cluster_id else []
        access.grants  # noqa: B018 (read here, since the event loop may not query)

    async def needs_check(self) -> bool:
        before, self._rights = self._rights, await PERMISSIONS_HASH.no_older_than(0.15 * RECHECK_SECONDS)
        return before != self._rights

    async def opened(self) -> None:
        self._heard: dict[tuple[str, str | None], None] = {}
        self._has_heard = asyncio.Event()
        self.spawn(self._pass_on())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **kwargs: Any) -> None:
        with suppress(ValueError, RecursionError):
            self._interest = Interest.read(json.loads(text_data or ""))

    async def _pass_on(self) -> None:
        async with AsyncExitStack() as subscriptions:
            try:
                for group in [CONSOLE_GROUP, *map(cluster_group, self.followed)]:
                    await subscriptions.enter_async_context(listening(group, self._hear))
            except RedisError:
                await self.close(CLOSE_TRY_LATER)
                return
            await self.send_json({"subscribed": True})
            while await self._has_heard.wait():
                self._has_heard.clear()
                heard, self._heard = self._heard, {}
                await self.send_json({"hints": list(heard)})

    def _hear(self, hints: list[Hint]) -> None:
        for hint in hints:
            if (self._interest is None or self._interest.covers(hint)) and self._may_hear(hint):
                self._heard[hint.subject, hint.namespace] = None
                self._has_heard.set()

    def _may_hear(self, hint: Hint) -> bool:
        if hint.cluster is None:
            return True
        if self.cluster_id not in {None, hint.cluster} and hint.subject != "Cluster":
            return False
        held = self.access.namespaces(hint.cluster)
        return held is None or (bool(held) if hint.namespace is None else hint.namespace in held)


class AllClustersSocket(LiveSocket):
    """For a page that shows every cluster of its user. One that is added later shows at the page's next reading."""

    def authorize(self, access: Access) -> None:
        super().authorize(access)
        self.followed = list(access.clusters().values_list("pk", flat=True))
