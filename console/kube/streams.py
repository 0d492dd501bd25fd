"""Requests that stay open: watches, logs, terminals and proxied pages. They run on an event loop and hold no thread."""

import asyncio
import contextvars
import json
import time
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterator,
    Mapping,
)
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import aiohttp
from yarl import URL

from console.kube.client import (
    CONNECT_SECONDS,
    JSON,
    METADATA_LIST,
    PAGE_SIZE,
    decode_reply,
    root_cause,
    server_version,
    url_for,
)
from console.kube.connection import Connection
from console.kube.errors import ApiError, UnreachableError
from console.kube.kinds import Kind
from console.kube.objects import Object, dig

_METADATA_ITEM = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_HANDSHAKE_SECONDS = 30
_MAX_REFUSAL_BYTES = 2**16
_SHARED_SECONDS = 30
PING_SECONDS = 20
"""Well under the minute after which the least patient load balancers drop a connection that carries nothing."""

Socket = aiohttp.ClientWebSocketResponse


class AsyncClient:
    """`connection` may be replaced at any time; later requests use the new one.

    It uses aiohttp directly. The `kubernetes` library's asyncio client follows redirects, and cannot stream an upload.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[insist_on_upgrade],
        )
        self._renewing = asyncio.Lock()
        self._closing = AsyncExitStack()
        self.on_close(self._session.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    def on_close(self, close: Callable[[], Awaitable[object]]) -> None:
        """Registers a cleanup that runs before this client closes."""
        self._closing.push_async_callback(close)

    async def version(self) -> str:
        return server_version(await self.get("/version", silence=10))

    async def get(
        self,
        path: str,
        query: Mapping[str, str] | None = None,
        *,
        accept: str = JSON,
        headers: Mapping[str, str] | None = None,
        silence: float = 60,
    ) -> Object:
        return decode_reply(*await self._read(path, query, {"Accept": accept, **(headers or {})}, silence))

    async def _read(
        self, path: str, query: Mapping[str, str] | None, headers: Mapping[str, str], silence: float = 60
    ) -> tuple[int, bytes]:
        async with self.open("GET", path, query, headers=headers, silence=silence) as response:
            with network_errors():
                return response.status, await response.read()

    async def pages(
        self,
        kind: Kind,
        *,
        selector: str = "",
        metadata_only: bool = False,
        fields: str = "",
        parsing: asyncio.Semaphore | None = None,
    ) -> AsyncGenerator[Object, None]:
        """The next page is fetched while the caller works on this one. `parsing` is held for that long."""
        query = {"limit": str(PAGE_SIZE), "labelSelector": selector, "fieldSelector": fields}
        headers = {"Accept": METADATA_LIST if metadata_only else JSON}
        fetching = asyncio.create_task(self._read(kind.path(), query, headers))
        try:
            while True:
                await asyncio.wait([fetching])
                async with parsing or nullcontext():
                    page = decode_reply(*fetching.result())
                    if token := dig(page, "metadata", "continue"):
                        fetching = asyncio.create_task(self._read(kind.path(), query | {"continue": token}, headers))
                    yield page
                if not token:
                    return
        finally:
            fetching.cancel()
            await asyncio.gather(fetching, return_exceptions=True)

    async def watch(
        self, kind: Kind, version: str, *, seconds: int, selector: str, metadata_only: bool, fields: str = ""
    ) -> AsyncGenerator[list[Object], None]:
        """Events in batches of whatever has arrived, so that a slow reader writes more at a time.

        The first batch is empty, and says that the watch is open.
        """
        query = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
            "labelSelector": selector,
            "fieldSelector": fields,
        }
        headers = {"Accept": _METADATA_ITEM if metadata_only else JSON}
        async with self.open("GET", kind.path(), query, headers=headers, silence=seconds + 15) as response:
            await raise_for_status(response)
            yield []
            unfinished = b""
            async for chunk in chunks(response):
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                events = [json.loads(line) for line in lines if line]
                failure = next((event["object"] for event in events if event["type"] == "ERROR"), None)
                yield [event for event in events if event["type"] != "ERROR"]
                if failure:
                    raise ApiError(failure.get("code", 500), failure)

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | AsyncIterable[bytes] | None = None,
        silence: float | None = 60,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """The reply, whatever its status. `path` is sent as it is; `silence` is the longest wait for a byte."""

        async def send(connection: Connection) -> aiohttp.ClientResponse:
            return await self._session.request(
                method,
                URL(url_for(connection, path, query), encoded=True),
                headers=connection.headers(headers),
                data=body,
                ssl=connection.tls,
                server_hostname=connection.server_name or None,
                proxy=connection.proxy_url or None,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=silence),
            )

        connection = await self._current_connection()
        with network_errors():
            response = await send(connection)
            # An upload that is streamed cannot be read a second time.
            if response.status == 401 and not isinstance(body, AsyncIterable) and await self._replace(connection):
                response.close()
                response = await send(self.connection)
        async with response:
            yield response

    @asynccontextmanager
    async def socket(
        self,
        path: str,
        *,
        headers: Mapping[str, str] | None = None,
        protocol: str = "",
        ping: float | None = None,
        pinged: bool = False,
    ) -> AsyncIterator[Socket]:
        """A WebSocket. `path` is sent as it is. With `ping`, a peer that stops answering is given up.

        With `pinged`, the caller answers pings, by reading through `pinged_frames`.
        """

        async def connect(connection: Connection) -> Socket:
            async with asyncio.timeout(_HANDSHAKE_SECONDS):
                return await self._session.ws_connect(
                    URL(url_for(connection, path, None), encoded=True),
                    headers=connection.headers(headers),
                    protocols=[protocol] if protocol else [],
                    heartbeat=ping,
                    autoping=not pinged,
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                    ssl=connection.tls,
                    server_hostname=connection.server_name or None,
                    proxy=connection.proxy_url or None,
                )

        connection = await self._current_connection()
        with network_errors():
            try:
                socket = await connect(connection)
            except ApiError as error:
                if error.status != 401 or not await self._replace(connection):
                    raise
                socket = await connect(self.connection)
        async with socket:
            yield socket

    async def _current_connection(self) -> Connection:
        # One at a time, so that an exec plugin that hangs holds one thread, and not one for each request.
        async with self._renewing:
            if self.connection.expired:
                self.connection = await asyncio.to_thread(self.connection.renewed)
        return self.connection

    async def _replace(self, refused: Connection) -> bool:
        """Whether there are other credentials to try, after a 401."""
        async with self._renewing:
            if self.connection is refused:
                self.connection = await asyncio.to_thread(refused.after_refusal)
        return self.connection is not refused


@dataclass
class _Shared:
    client: AsyncClient
    users: int = 0
    used_at: float = 0
    closer: asyncio.Task[None] | None = None


_shared: dict[tuple[asyncio.AbstractEventLoop, Connection], _Shared] = {}


@asynccontextmanager
async def shared_client(connection: Connection) -> AsyncIterator[AsyncClient]:
    """One client for all of a web process's requests, so that they reuse connections. It closes when left unused."""
    key = asyncio.get_running_loop(), connection

    async def close_when_unused() -> None:
        async with shared.client:
            try:
                while shared.users or time.monotonic() - shared.used_at < _SHARED_SECONDS:  # noqa: ASYNC110
                    await asyncio.sleep(_SHARED_SECONDS)
            finally:
                del _shared[key]

    shared = _shared[key] = _shared.get(key) or _Shared(AsyncClient(connection))
    # In a context of its own, or it would keep the first request's alive.
    shared.closer = shared.closer or asyncio.create_task(close_when_unused(), context=contextvars.Context())
    shared.users += 1
    try:
        yield shared.client
    finally:
        shared.users, shared.used_at = shared.users - 1, time.monotonic()


async def insist_on_upgrade(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp would drop a refusal's text, and follow a pod's redirect with the console's credential."""
    response = await send(request)
    if "Upgrade" not in request.headers or response.status == 101:
        return response
    async with response:
        # A gateway that drops the upgrade gets a plain reply, which may be a log that is being followed.
        text = (await read_at_most(response, _MAX_REFUSAL_BYTES * (response.status >= 300))).decode(errors="replace")
    try:
        refusal = json.loads(text)
    except ValueError:
        refusal = {"message": text.strip()[:500]}
    raise ApiError(response.status, refusal)


async def frames(socket: Socket) -> AsyncGenerator[str | bytes, None]:
    """Yields frames until the peer closes the socket. Raises if the connection breaks instead."""
    async for frame in socket:
        if frame.type is aiohttp.WSMsgType.ERROR:
            raise UnreachableError(root_cause(socket.exception() or ConnectionError("the connection broke")))
        yield frame.data
    if socket.close_code == aiohttp.WSCloseCode.ABNORMAL_CLOSURE:
        raise UnreachableError("the connection broke")


async def pinged_frames(socket: Socket) -> AsyncGenerator[bytes, None]:
    """Binary frames, until the peer closes the socket. Raises if it breaks, or if a ping goes unanswered.

    aiohttp's own heartbeat would also give up while the caller is merely slow to take the next frame.
    """
    unanswered = False
    while True:
        with network_errors():
            try:
                frame = await socket.receive(timeout=PING_SECONDS)
            except TimeoutError:
                if unanswered:
                    raise
                unanswered = True
                await socket.ping()
                continue
            unanswered = False
            if frame.type is aiohttp.WSMsgType.PING:
                await socket.pong(frame.data)
        if frame.type is aiohttp.WSMsgType.CLOSE:
            return
        if frame.type in {aiohttp.WSMsgType.CLOSING, aiohttp.WSMsgType.CLOSED, aiohttp.WSMsgType.ERROR}:
            raise UnreachableError("the connection broke")
        if frame.type is aiohttp.WSMsgType.BINARY and frame.data:
            yield frame.data


async def read_at_most(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """Reads at most `limit` bytes, since a reply from a user's own image could go on for ever."""
    body = bytearray()
    while len(body) < limit:
        with network_errors():
            chunk = await response.content.read(limit - len(body))
        if not chunk:
            break
        body += chunk
    return bytes(body)


async def raise_for_status(response: aiohttp.ClientResponse) -> None:
    if response.status >= 300:
        with network_errors():
            decode_reply(response.status, await response.read())


async def chunks(response: aiohttp.ClientResponse) -> AsyncGenerator[bytes, None]:
    while True:
        with network_errors():
            chunk = await response.content.readany()
        if not chunk:
            return
        yield chunk


@contextmanager
def network_errors() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientHttpProxyError as error:
        # Its own message quotes the proxy's URL, with the password.
        raise UnreachableError(f"the proxy answered {error.status} {error.message}") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise UnreachableError(root_cause(error)) from error


async def until_one_ends(*directions: Coroutine[Any, Any, object]) -> None:
    """Runs the directions of a stream together. The first to end cancels the rest, and its exception is raised."""
    tasks = [asyncio.create_task(direction) for direction in directions]
    try:
        done, _pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
