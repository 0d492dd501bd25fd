"""Passing one request on to a Ray cluster's head, with Ray's token and none of the caller's credentials."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing, contextmanager, suppress
from dataclasses import dataclass

from console.accounts.revocation import while_allowed
from console.accounts.roles import Role
from console.clusters.credentials import connection_to
from console.core.messages import gettext as _
from console.core.problems import Forbidden, Unavailable, asking_cluster
from console.kube.errors import KubeError
from console.kube.portforward import ForwardingError
from console.kube.streams import chunks, shared_client
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import RayClient, TokenMissing
from ray_mgmt.objects.queries import RayObject

_SILENCE_SECONDS = 300


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: AsyncGenerator[bytes, None]
    """The connection stays open until this has been read."""

    async def read(self, limit: int) -> bytes:
        """Little more than `limit` bytes of it."""
        content = bytearray()
        async with aclosing(self.body):
            async for chunk in self.body:
                content += chunk
                if len(content) > limit:
                    break
        return bytes(content)


def head_of(ray: RayObject) -> Head:
    """For developers only: whoever reaches the head can run code on it, and read its jobs' environment."""
    ray.access.require(Role.DEVELOPER, ray.cluster, ray.row.namespace)
    if (head := ray.ray_api) is None:
        raise Unavailable(_("Ray answers on the Ray cluster's head, and no head is running now."))
    return head


@contextmanager
def asking_head(head: Head) -> Iterator[None]:
    """Like `asking_cluster`, and it names what is particular to a head."""
    with asking_cluster():
        try:
            yield
        except TokenMissing as error:
            message = _("The Secret %(name)s, which should hold this Ray cluster's token, does not exist.")
            raise Unavailable(message % {"name": head.token_secret}) from error
        except ForwardingError as error:
            if not error.connected:
                raise
            raise _not_answering() from error


def _not_answering() -> Unavailable:
    return Unavailable(_("The head is not answering on its Dashboard port. If it has just started, try again."))


async def relay(
    ray: RayObject,
    head: Head,
    method: str,
    path: str,
    headers: Mapping[str, str],
    body: bytes | AsyncIterable[bytes] | None = None,
) -> Reply:
    """`path` is sent as it is, so it must hold no dot segment, which would climb out into the API server."""
    async with AsyncExitStack() as stack:
        with asking_head(head):
            client = await stack.enter_async_context(shared_client(await asyncio.to_thread(connection_to, ray.cluster)))
            upstream = await stack.enter_async_context(
                RayClient(client, head).open(method, path, headers=headers, body=body, silence=_SILENCE_SECONDS)
            )
        # This is how the API server's proxy says that it cannot connect to the pod.
        if upstream.status == 503:
            raise _not_answering()
        cleanup = stack.pop_all()

    async def content() -> AsyncGenerator[bytes, None]:
        async with cleanup:
            allowed = while_allowed(chunks(upstream), ray.access, Role.DEVELOPER, ray.cluster, ray.row.namespace)
            with suppress(KubeError, Forbidden):
                async with aclosing(allowed):
                    async for chunk in allowed:
                        yield chunk

    return Reply(upstream.status, upstream.headers, content())
