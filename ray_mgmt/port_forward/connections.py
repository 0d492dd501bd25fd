"""Carrying each connection of a port forward to the head, through Kubernetes' `pods/portforward`."""

import asyncio

from console.clusters.credentials import connection_to
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import explain
from console.kube.errors import KubeError
from console.kube.portforward import ForwardingError, PodPort, open_port, read_port, write_port
from console.kube.streams import Socket, shared_client, until_one_ends
from ray_mgmt.port_forward.actions import Traffic
from raydeck.multiplexer import Stream

MOST_CONNECTIONS = 128
LINGER_SECONDS = 10
"""Kubernetes cannot pass on that a program has stopped sending. It may still wait for a reply, or it may be gone."""


class Connections:
    def __init__(self) -> None:
        self.traffic = Traffic()
        self._is_closed = False
        self._tasks: dict[Stream, asyncio.Task[None]] = {}
        self._lingering: dict[Stream, None] = {}
        """Those that have sent all they had, the oldest first."""

    async def add(self, stream: Stream, cluster: Cluster, target: PodPort) -> None:
        if len(self._tasks) >= MOST_CONNECTIONS:
            ending = next((known for known in self._tasks if known.closed.is_set()), None)
            if (ending := ending or next(iter(self._lingering), None)) is None:
                message = _("This port forward has %(count)d connections open, which is the most.")
                await stream.close(message % {"count": MOST_CONNECTIONS})
                return
            task = self._tasks[ending]
            await ending.close()
            await asyncio.wait([task])
        if not self._is_closed:
            self.traffic.connections += 1
            self._tasks[stream] = asyncio.create_task(self._carry(stream, cluster, target))

    async def close(self) -> None:
        self._is_closed = True
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _carry(self, stream: Stream, cluster: Cluster, target: PodPort) -> None:
        reason = ""
        try:
            try:
                connection = await asyncio.to_thread(connection_to, cluster)
                async with shared_client(connection) as client, open_port(client, target) as pod:
                    await until_one_ends(self._to_head(stream, pod), self._from_head(stream, pod), stream.closed.wait())
            except KubeError as error:
                reason = _reason(error, target)
            await stream.close(reason)
        finally:
            del self._tasks[stream]
            self._lingering.pop(stream, None)

    async def _to_head(self, stream: Stream, pod: Socket) -> None:
        while data := await stream.read():
            self.traffic.bytes_to_head += len(data)
            await write_port(pod, data)
        self._lingering[stream] = None
        written = None
        while stream.is_held_up or written != stream.bytes_written:
            written = stream.bytes_written
            await asyncio.sleep(LINGER_SECONDS)

    async def _from_head(self, stream: Stream, pod: Socket) -> None:
        async for data in read_port(pod):
            self.traffic.bytes_from_head += len(data)
            await stream.write(data)


def _reason(error: KubeError, target: PodPort) -> str:
    if not (isinstance(error, ForwardingError) and error.connected):
        return explain(error)
    facts = {"port": target.port, "pod": target.pod, "cause": str(error).rstrip(".")}
    if "connection refused" in str(error).lower():
        return _("Nothing is listening on port %(port)d of %(pod)s. If it has just started, try again.") % facts
    return _("A connection to port %(port)d of %(pod)s has broken: %(cause)s.") % facts
