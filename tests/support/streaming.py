"""What lies on either side of a real API server when it carries a stream: a node, and a load balancer."""

import asyncio
import ssl
import uuid
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.test_utils import TestServer

from console.kube import kinds
from tests.ray_mgmt.samples import owned_by
from tests.support.cluster import set_pod_state, set_status
from tests.support.waiting import in_thread


@dataclass
class Node:
    """A kubelet's routes for logs and port forwards. Its pods' ports lead to the test's servers on loopback."""

    ports: set = field(default_factory=set)
    """Those of the test's own servers. The watcher also asks for others, such as 8265, which are refused undialled."""
    pod: dict | None = None
    forwards: int = 0
    log: asyncio.Queue = field(default_factory=asyncio.Queue)
    """None ends it."""

    async def container_log(self, request):
        response = web.StreamResponse()
        await response.prepare(request)
        while (text := await self.log.get()) is not None:
            await response.write(text)
        return response

    async def port_forward(self, request):
        self.forwards += 1
        port, socket = int(request.query["port"]), web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await socket.prepare(request)
        for channel in (b"\0", b"\1"):
            await socket.send_bytes(channel + port.to_bytes(2, "little"))
        try:
            if port not in self.ports:
                raise ConnectionRefusedError
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            await socket.send_bytes(b"\1error forwarding port %d: connection refused" % port)
            await socket.close()
            return socket

        async def answer():
            with suppress(OSError):
                while data := await reader.read(2**15):
                    await socket.send_bytes(b"\0" + data)
            await socket.close()

        answering = asyncio.create_task(answer())
        with closing(writer):
            async for frame in socket:
                writer.write(frame.data[1:])
        answering.cancel()
        return socket


@asynccontextmanager
async def node_with_pod(control_plane, kube, namespace, *ports, **metadata):
    node, name, routes = Node(set(ports)), f"node-{uuid.uuid4().hex[:8]}", web.Application()
    routes.router.add_get("/portForward/{rest:.*}", node.port_forward)
    routes.router.add_get("/containerLogs/{rest:.*}", node.container_log)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(control_plane.pki.certificate("server"), control_plane.pki.key("server"))
    server = TestServer(routes)
    await server.start_server(ssl=tls, shutdown_timeout=0.1)
    made = kube.create(kinds.NODE, {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})
    try:
        addresses = [{"type": "InternalIP", "address": "127.0.0.1"}]
        status = {"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": server.port}}}
        set_status(kube, kinds.NODE, "", name, status)
        spec = {"nodeName": name, "containers": [{"name": "ray", "image": "ray"}]}
        metadata = {"name": "head", "namespace": namespace} | metadata
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        node.pod = set_pod_state(kube, kube.create(kinds.POD, pod), {"running": {}})
        yield node
    finally:
        kube.delete(kinds.NODE, "", name, uid=made["metadata"]["uid"])
        await server.close()


def node_with_head(control_plane, kube, ray_cluster, *ports):
    """For a test that has no event loop. The pod is the head of the RayCluster."""
    meta = ray_cluster["metadata"]
    labels = {"ray.io/cluster": meta["name"], "ray.io/node-type": "head"}
    head = {"name": f"{meta['name']}-head", "labels": labels, **owned_by(ray_cluster)}
    return in_thread(node_with_pod(control_plane, kube, meta["namespace"], *ports, **head))


@dataclass
class Balancer:
    """It forgets a connection that has carried nothing for `idle_seconds`, and tells neither end."""

    idle_seconds: float
    connection: object = None
    dropped: list = field(default_factory=list)
    open: list = field(default_factory=list)

    def drop_all(self):
        self.dropped += self.open


@asynccontextmanager
async def behind_balancer(connection, idle_seconds):
    balancer, loop, tasks = Balancer(idle_seconds), asyncio.get_running_loop(), []

    async def connect(near_reader, near_writer):
        tasks.append(asyncio.current_task())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(connection.server).port)
        used_at = loop.time()
        balancer.open.append(near_writer)

        async def pump(reader, writer):
            nonlocal used_at
            with suppress(OSError):
                while data := await reader.read(2**16):
                    if loop.time() - used_at <= balancer.idle_seconds and near_writer not in balancer.dropped:
                        used_at = loop.time()
                        writer.write(data)
            if loop.time() - used_at <= balancer.idle_seconds and near_writer not in balancer.dropped:
                writer.close()

        with closing(near_writer), closing(far_writer), suppress(asyncio.CancelledError):
            await asyncio.gather(pump(near_reader, far_writer), pump(far_reader, near_writer))

    with closing(await asyncio.start_server(connect, "127.0.0.1", 0)) as server:
        balancer.connection = replace(connection, server=f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        try:
            yield balancer
        finally:
            for task in tasks:
                task.cancel()
