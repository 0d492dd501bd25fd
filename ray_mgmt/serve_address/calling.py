"""Sending one request to a RayService, for its address and for the test request on its page."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass

import h11

from console.accounts.roles import Role
from console.clusters.credentials import connection_to
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Problem, Refused, TooManyAttempts, Unavailable, asking_cluster
from console.kube.connection import Connection
from console.kube.errors import ApiError, KubeError
from console.kube.streams import shared_client
from console.mirror.models import MirroredObject
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.serve_address import backends, connections
from ray_mgmt.serve_address.backends import Backend
from ray_mgmt.serve_address.connections import ServeConnection
from ray_mgmt.serve_address.headers import Headers

# In each web process. A request holds a port forward, and so a connection to the API server and one to a kubelet.
MOST_REQUESTS, MOST_REQUESTS_PER_USER = 256, 64
# As long as OpenAI's clients wait.
SILENCE_SECONDS = 600
PATIENCE_SECONDS = 20
_PAUSE_SECONDS = 0.5
_TRIED_PER_ROUND = 4
_BACKOFF_SECONDS = 30

_in_progress = Counter[str]()
_backoffs: dict[Backend, float] = {}
"""Until when each pod that has failed is tried last."""
_lookups: dict[tuple[asyncio.AbstractEventLoop, str], asyncio.Task[list[Backend]]] = {}


class BadGateway(Problem):
    status, code = 502, "bad_gateway"


class GatewayTimeout(Problem):
    status, code = 504, "gateway_timeout"


@dataclass(frozen=True)
class Destination:
    ray: RayObject
    backends: list[Backend]

    @classmethod
    def of(cls, ray: RayObject) -> "Destination":
        ray.access.require(Role.DEVELOPER, ray.cluster, ray.row.namespace)
        return cls(ray, backends.from_mirror(ray))


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    """The path and the query, as the application gets them."""
    headers: Headers
    body: AsyncIterator[bytes]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Headers
    body: AsyncGenerator[bytes, None]


@asynccontextmanager
async def call(destination: Destination, request: Request) -> AsyncIterator[Reply]:
    """Raises a Problem. The request is sent at most once: pods are tried only until one has passed its check."""
    with _counted(destination.ray.access.name):
        with asking_cluster():
            cluster = await asyncio.to_thread(connection_to, destination.ray.cluster)
            connection = await _connect(cluster, destination)
        kept = False
        try:
            async with _exchange(connection, request) as reply:
                yield reply
            # After an application's crash, the server may close the connection without having said so.
            kept = reply.status < 500 and connections.keep(cluster, connection)
        except KubeError as error:
            _back_off(connection.backend)
            message = _("The pod %(pod)s broke off: %(cause)s. The application may have had the request.")
            raise BadGateway(message % {"pod": connection.backend.pod, "cause": error}) from error
        except h11.LocalProtocolError as error:
            # Its own message may quote a header's value.
            raise Refused([Finding(code="invalid", message=_("This request is not valid HTTP/1.1."))]) from error
        except TimeoutError:
            message = _("Nothing was sent or received for %(seconds)d seconds.") % {"seconds": SILENCE_SECONDS}
            raise GatewayTimeout(message) from None
        finally:
            if not kept:
                await connection.close()


@asynccontextmanager
async def _exchange(connection: ServeConnection, request: Request) -> AsyncIterator[Reply]:
    """Both directions run at once, since an application may answer before it has read everything."""
    loop = asyncio.get_running_loop()

    async def upload() -> None:
        headers = [(b"host", connection.host), *request.headers]
        await connection.send(h11.Request(method=request.method, target=request.target, headers=headers))
        async for chunk in request.body:
            note_progress()
            await connection.send(h11.Data(chunk))
        await connection.send(h11.EndOfMessage())

    async def download() -> AsyncGenerator[bytes, None]:
        async for chunk in connection.content():
            note_progress()
            yield chunk

    def note_progress() -> None:
        if not silence.expired():
            silence.reschedule(loop.time() + SILENCE_SECONDS)

    try:
        async with asyncio.timeout(SILENCE_SECONDS) as silence, asyncio.TaskGroup() as group:
            uploading = group.create_task(upload())
            response = await connection.response()
            async with aclosing(download()) as body:
                yield Reply(response.status_code, list(response.headers), body)
            uploading.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _connect(cluster: Connection, destination: Destination) -> ServeConnection:
    """First by the mirror, and then by the API server, since an upgrade may be ahead of the mirror."""
    row, deadline = destination.ray.row, time.monotonic() + PATIENCE_SECONDS
    candidates = destination.backends or await _look_up(cluster, row)
    while candidates:
        # Of those that have failed, the one that failed longest ago comes first.
        for backend in sorted(candidates, key=_backoff_end)[:_TRIED_PER_ROUND]:
            try:
                return await connections.checked_connection(cluster, backend)
            except KubeError as error:
                if isinstance(error, ApiError) and error.status in {401, 403}:
                    raise
                _back_off(backend)
                if time.monotonic() > deadline:
                    message = _("Serve does not answer on port %(port)d of %(pod)s: %(cause)s. Nothing was sent.")
                    raise Unavailable(message % {"port": backend.port, "pod": backend.pod, "cause": error}) from error
        await asyncio.sleep(_PAUSE_SECONDS)
        candidates = await _look_up(cluster, row)
    raise Unavailable(_("%(name)s has no pod that serves now. Its page says why.") % {"name": row.name})


async def _look_up(cluster: Connection, row: MirroredObject) -> list[Backend]:
    """Requests share an answer for a moment, so that the API server's load does not grow with their number."""
    loop = asyncio.get_running_loop()

    async def ask() -> list[Backend]:
        try:
            async with shared_client(cluster) as client:
                return await backends.from_cluster(client, row.namespace, row.name, row.uid)
        finally:
            loop.call_later(_PAUSE_SECONDS, _lookups.pop, key)

    if (key := (loop, row.uid)) not in _lookups:
        _lookups[key] = asyncio.create_task(ask())
    return await asyncio.shield(_lookups[key])


def _back_off(backend: Backend) -> None:
    for expired in [item for item in _backoffs if not _backoff_end(item)]:
        del _backoffs[expired]
    _backoffs[backend] = time.monotonic() + _BACKOFF_SECONDS


def _backoff_end(backend: Backend) -> float:
    """0 unless it has failed lately."""
    until = _backoffs.get(backend, 0)
    return until if until > time.monotonic() else 0


@contextmanager
def _counted(user: str) -> Iterator[None]:
    if _in_progress[user] >= MOST_REQUESTS_PER_USER or _in_progress.total() >= MOST_REQUESTS:
        message = _(
            "The console carries %(each)d requests to services at once for each user, and %(all)d in all. "
            "For more, publish the service through an Ingress."
        )
        raise TooManyAttempts(message % {"each": MOST_REQUESTS_PER_USER, "all": MOST_REQUESTS})
    _in_progress[user] += 1
    try:
        yield
    finally:
        _in_progress[user] -= 1
        if not _in_progress[user]:
            del _in_progress[user]
