"""The one client of Ray's HTTP API. What answers is the user's own image, so no reply's size or shape is certain."""

import base64
import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import aiohttp
from asgiref.sync import async_to_sync

from console.clusters.credentials import connection_to
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.errors import ApiError, KubeError
from console.kube.objects import dig
from console.kube.portforward import PodClient
from console.kube.streams import AsyncClient, Socket, chunks, read_at_most
from console.operations.run import Run
from ray_mgmt.core.head import Head

LARGEST_REPLY = 32 * 2**20
_TOKEN_SECONDS = 300
_LONGEST_ERROR = 4000


class TokenMissing(ApiError):
    """The Secret that should hold a Ray cluster's token does not exist."""


@dataclass
class _Pool:
    pods: PodClient
    tokens: dict[Head, tuple[str, float]] = field(default_factory=dict)
    """Each with the time at which it is read again. A pod keeps the token that it started with."""


_pools: dict[AsyncClient, _Pool] = {}


def _pool_of(client: AsyncClient) -> _Pool:
    async def forget() -> None:
        del _pools[client]

    if client not in _pools:
        _pools[client] = _Pool(PodClient(client))
        client.on_close(forget)
    return _pools[client]


def job_path(job_id: str) -> str:
    return f"/api/jobs/{quote(job_id, safe='')}"


def driver_log_path(job_id: str) -> str:
    """A path of the Dashboard agent on the driver's node."""
    return f"/logs/job-driver-{quote(job_id, safe='')}.log"


def is_unknown_job(error: KubeError) -> bool:
    """Whether Ray itself says that it has no such job. A gateway on the way may answer 404 as well."""
    return isinstance(error, ApiError) and error.status == 404 and bool(re.match("Job .* does not exist", str(error)))


@dataclass(frozen=True)
class RayClient:
    """Cheap to make: connections and tokens stay with `client`. Every method raises KubeError."""

    client: AsyncClient
    head: Head

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | AsyncIterable[bytes] | None = None,
        silence: float | None = 20,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """The reply, whatever its status. `path` is sent as it is."""
        pool, sent = _pool_of(self.client), {**(headers or {}), **await self._authorization()}
        async with pool.pods.open(self.head, method, path, query, headers=sent, body=body, silence=silence) as response:
            if response.status in {401, 403}:
                pool.tokens.pop(self.head, None)
            yield response

    @asynccontextmanager
    async def socket(self, path: str) -> AsyncIterator[Socket]:
        async with _pool_of(self.client).pods.socket(self.head, path, headers=await self._authorization()) as socket:
            yield socket

    async def stream(
        self, path: str, query: Mapping[str, str] | None = None, *, silence: float | None = 20, start: int = 0
    ) -> AsyncGenerator[bytes, None]:
        """From the byte at `start`. A negative one counts from the end."""
        part = {"Range": f"bytes={start}{'-' * (start > 0)}", "Accept-Encoding": "identity"} if start else {}
        async with self.open("GET", path, query, headers=part, silence=silence) as response:
            if response.status == 416:
                return
            if response.status != (206 if start else 200):
                raise await _error_of(response)
            async with aclosing(chunks(response)) as body:
                async for chunk in body:
                    yield chunk

    async def read(
        self, method: str, path: str, query: Mapping[str, str] | None = None, *, limit: int = LARGEST_REPLY
    ) -> bytes:
        async with self.open(method, path, query) as response:
            if response.status != 200:
                raise await _error_of(response)
            if len(content := await read_at_most(response, limit + 1)) > limit:
                message = _("Ray's reply is larger than %(size)d MiB") % {"size": limit // 2**20}
                raise ApiError(413, {"message": message})
        return content

    async def json(
        self, method: str, path: str, query: Mapping[str, str] | None = None, *, limit: int = LARGEST_REPLY
    ) -> Any:
        return decode(await self.read(method, path, query, limit=limit))

    async def _authorization(self) -> dict[str, str]:
        """The API server's proxy drops `Authorization`, so the token goes in Ray's other header."""
        head, pool, now = self.head, _pool_of(self.client), time.monotonic()
        if not head.token_secret:
            return {}
        token, until = pool.tokens.get(head, ("", 0))
        if until < now:
            token = await self._read_token()
            pool.tokens = {known: entry for known, entry in pool.tokens.items() if entry[1] > now}
            pool.tokens[head] = token, now + _TOKEN_SECONDS
        return {"X-Ray-Authorization": f"Bearer {token}"}

    async def _read_token(self) -> str:
        head = self.head
        try:
            secret = await self.client.get(kinds.SECRET.path(head.namespace, head.token_secret))
        except ApiError as error:
            if error.status == 404 and error.from_kubernetes:
                raise TokenMissing(404, {"kind": "Status", "message": str(error)}) from error
            raise
        return re.sub(b"[^!-~]", b"", base64.b64decode(dig(secret, "data", head.token_key, default=""))).decode()


def decode(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise ApiError(502, {"message": _("what answered is not Ray")}) from None


def request_in_step(run: Run, head: Head, method: str, path: str, query: Mapping[str, str] | None = None) -> Any:
    """One synchronous JSON request to Ray, from an operation's step."""
    connection = connection_to(run.cluster)

    async def once() -> Any:
        async with AsyncClient(connection) as client:
            return await RayClient(client, head).json(method, path, query)

    run.check()
    return async_to_sync(once)()


async def _error_of(response: aiohttp.ClientResponse) -> ApiError:
    """The API server's errors are JSON, and Ray's are plain text."""
    body = await read_at_most(response, _LONGEST_ERROR)
    try:
        return ApiError(response.status, json.loads(body))
    except (ValueError, RecursionError):
        return ApiError(response.status, {"message": body.decode(errors="replace").strip().rpartition("\n")[2][:300]})
