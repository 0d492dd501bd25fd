"""HTTP, or any bytes, to a pod's port, through `pods/portforward`.

That goes by way of the kubelet, so it works where a NetworkPolicy or a firewall keeps the API server from dialling
pods. `pods/proxy` serves only where forwarding is refused or does not arrive, and the proxy does.
"""

import asyncio
import socket
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar
from urllib.parse import urlencode

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.tracing import Trace
from yarl import URL

from console.kube.errors import ApiError, KubeError
from console.kube.kinds import POD
from console.kube.streams import AsyncClient, Socket, insist_on_upgrade, network_errors, pinged_frames

T = TypeVar("T")

_PROTOCOL = "v4.channel.k8s.io"
_DATA, _ERROR = 0, 1
_CHUNK = 2**16
_CONNECT_SECONDS = 15
_POOLED_SECONDS = 30
_PROBE_SECONDS = 3
_PROXIED_SECONDS = 60


@dataclass(frozen=True)
class PodPort:
    namespace: str
    pod: str
    port: int

    @property
    def proxy_path(self) -> str:
        return POD.path(self.namespace, f"{self.pod}:{self.port}", "proxy")


class ForwardingError(ApiError):
    """Kubernetes, or something in front of it, did not carry the request to the pod."""

    def __init__(self, status: int, message: str, *, connected: bool) -> None:
        super().__init__(status, {"kind": "Status", "message": message})
        self.connected = connected
        """Whether the request had been sent by then."""


def open_port(client: AsyncClient, target: PodPort) -> AbstractAsyncContextManager[Socket]:
    """One TCP connection, for `read_port` and `write_port`."""
    path = f"{POD.path(target.namespace, target.pod, 'portforward')}?ports={target.port}"
    return client.socket(path, protocol=_PROTOCOL, pinged=True)


async def read_port(forward: Socket) -> AsyncGenerator[bytes, None]:
    """Yields the pod's bytes until it closes the connection. Raises ForwardingError if the kubelet reports a fault."""
    begun = set()
    async for frame in pinged_frames(forward):
        channel, data = frame[0], frame[1:]
        if channel not in begun:
            # Each channel begins with the port's number.
            begun.add(channel)
            data = data[2:]
        if data and channel == _ERROR:
            raise ForwardingError(503, data.decode(errors="replace")[:500], connected=True)
        if data:
            yield data


async def write_port(forward: Socket, data: bytes) -> None:
    # What the pod has answered by the time it stops listening must still be read.
    with suppress(ConnectionError):
        await forward.send_bytes(bytes([_DATA]) + data)


class PodClient:
    """It keeps connections for the next request, until `client` is closed."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._proxied_until: dict[PodPort, float] = {}
        self._session = aiohttp.ClientSession(
            connector=_Connector(client), cookie_jar=aiohttp.DummyCookieJar(), middlewares=[insist_on_upgrade]
        )
        client.on_close(self._session.close)

    @asynccontextmanager
    async def open(
        self,
        target: PodPort,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        *,
        headers: Mapping[str, str],
        body: bytes | AsyncIterable[bytes] | None = None,
        silence: float | None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """The pod's reply, whatever its status. `path` is sent as it is; `silence` is the longest wait for a byte."""
        path = f"{path}?{urlencode(query)}" if query else path

        async def forwarded() -> aiohttp.ClientResponse:
            return await self._session.request(
                method,
                _url(target, path),
                headers=_with_host(target, headers),
                data=body,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=silence),
            )

        proxied = self._client.open(method, target.proxy_path + path, headers=headers, body=body, silence=silence)
        async with self._forward_or_proxy(target, forwarded, proxied, repeatable=method in {"GET", "HEAD"}) as response:
            # This is how the proxy says that it cannot connect to the pod.
            if response.status == 503:
                self._proxied_until.pop(target, None)
            yield response

    def socket(self, target: PodPort, path: str, *, headers: Mapping[str, str]) -> AbstractAsyncContextManager[Socket]:
        async def forwarded() -> Socket:
            async with asyncio.timeout(2 * _CONNECT_SECONDS):
                return await self._session.ws_connect(
                    _url(target, path), headers=_with_host(target, headers), timeout=aiohttp.ClientWSTimeout(ws_close=1)
                )

        proxied = self._client.socket(target.proxy_path + path, headers=headers)
        return self._forward_or_proxy(target, forwarded, proxied, repeatable=True)

    @asynccontextmanager
    async def _forward_or_proxy(
        self,
        target: PodPort,
        forwarded: Callable[[], Awaitable[AbstractAsyncContextManager[T]]],
        proxied: AbstractAsyncContextManager[T],
        *,
        repeatable: bool,
    ) -> AsyncIterator[T]:
        route = proxied
        if self._proxied_until.get(target, 0) < time.monotonic():
            try:
                with network_errors():
                    route = await forwarded()
            except ForwardingError as error:
                if not await self._proxy_works(target, error) or (error.connected and not repeatable):
                    raise
        async with route as opened:
            yield opened

    async def _proxy_works(self, target: PodPort, error: ForwardingError) -> bool:
        """A credential or a gateway may not allow forwarding, and under gVisor or Kata it finds nothing listening."""
        if error.status in {401, 429}:
            return False
        try:
            async with self._client.open("GET", f"{target.proxy_path}/", silence=_PROBE_SECONDS) as response:
                status = response.status
        except KubeError:
            return False
        if status >= 500 or status in {403, 429} or status == error.status == 404:
            return False
        now = time.monotonic()
        # They are in the order in which they expire.
        for known in list(takewhile(lambda known: self._proxied_until[known] <= now, self._proxied_until)):
            del self._proxied_until[known]
        self._proxied_until.pop(target, None)
        self._proxied_until[target] = now + _PROXIED_SECONDS
        return True


def _url(target: PodPort, path: str) -> URL:
    """aiohttp pools connections by host and port. This host is never looked up."""
    return URL(f"http://{target.pod}.{target.namespace}.pod:{target.port}{path}", encoded=True)


def _with_host(target: PodPort, headers: Mapping[str, str]) -> dict[str, str]:
    return {"User-Agent": "raydeck", **headers, "Host": f"localhost:{target.port}"}


class _Connector(aiohttp.BaseConnector):
    """Each connection is one end of a socket pair, whose other end is copied to and from a port forward."""

    allowed_protocol_schema_set = frozenset({"http", "ws"})

    def __init__(self, client: AsyncClient) -> None:
        super().__init__(limit=0, keepalive_timeout=_POOLED_SECONDS)
        self._client = client
        self._forwards: set[asyncio.Task[None]] = set()
        client.on_close(self._end_forwards)

    async def _create_connection(
        self,
        req: aiohttp.ClientRequest,
        traces: list[Trace],
        timeout: aiohttp.ClientTimeout,  # noqa: ASYNC109 (aiohttp's signature)
    ) -> ResponseHandler:
        pod, namespace, _pod = str(req.url.raw_host).rsplit(".", 2)
        target = PodPort(namespace, pod, req.url.port or 0)
        async with AsyncExitStack() as stack:
            try:
                forward = await stack.enter_async_context(open_port(self._client, target))
            except ApiError as error:
                raise ForwardingError(error.status, str(error), connected=False) from error
            near, far = socket.socketpair()
            far.setblocking(False)
            stack.enter_context(far)
            handler = (await self._loop.create_connection(self._factory, sock=near))[1]
            task = asyncio.create_task(_copy_both_ways(forward, far, handler, stack.pop_all()))
        self._forwards.add(task)
        task.add_done_callback(self._forwards.discard)
        return handler

    async def _end_forwards(self) -> None:
        for task in self._forwards:
            task.cancel()
        await asyncio.gather(*self._forwards, return_exceptions=True)


async def _copy_both_ways(forward: Socket, far: socket.socket, handler: ResponseHandler, ends: AsyncExitStack) -> None:
    """Copies between the socket and the port forward until either side closes."""
    async with ends:
        copies = [asyncio.create_task(_to_pod(far, forward)), asyncio.create_task(_from_pod(forward, far, handler))]
        try:
            await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for copy in copies:
                copy.cancel()
            await asyncio.gather(*copies, return_exceptions=True)


async def _to_pod(far: socket.socket, forward: Socket) -> None:
    loop = asyncio.get_running_loop()
    while data := await loop.sock_recv(far, _CHUNK):
        await write_port(forward, data)


async def _from_pod(forward: Socket, far: socket.socket, handler: ResponseHandler) -> None:
    loop = asyncio.get_running_loop()
    try:
        async for data in read_port(forward):
            await loop.sock_sendall(far, data)
    except KubeError as error:
        # A reply that has begun is cut short by the socket's closing instead.
        handler.set_exception(error)
