"""What the console does beside serving pages: it samples usage, carries port forwards and delivers notifications."""

import asyncio
import itertools
import json
import multiprocessing
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from multiprocessing.sharedctypes import Synchronized

from aiohttp import web

from benchmarks.fleet import shapes
from benchmarks.fleet.rig import HERE, OPERATORS, Cluster, Rig
from benchmarks.fleet.stock import NAMESPACES, Fleet, Placed, change_in_etcd, copy_in_etcd, stamp
from benchmarks.fleet.table import Table
from colocation.core.kinds import POD_METRICS
from console.kube import kinds
from raydeck import Client
from tests.support.cluster import client_of
from tests.support.receiver import Receiver
from tests.support.streaming import node_with_head
from tests.support.waiting import eventually

_FORWARDS, _BYTES, _ROUND_SECONDS = 10, 10_000, 0.2
_FAILURE_SECONDS = 10
_PROCESSES = multiprocessing.get_context("fork")
"""The stand-ins have processes of their own, so that they do not slow the thread that measures."""


@contextmanager
def at_work(rig: Rig, table: Table | None = None) -> Iterator[None]:
    """It fails unless each of the three has done something. `table` is told how much."""
    with _metrics_api(rig.cluster), _forwarding(rig) as echoed, _notifying(rig) as receiver:
        began, before = time.monotonic(), echoed.value
        yield
        rate = (echoed.value - before) / (time.monotonic() - began)
        told = len(eventually(lambda: receiver.events, 120))
        used = eventually(lambda: rig.api.get(f"{HERE}/usage/")["total"]["cpu_used_hours"], 180)
        assert rate, "Nothing passed through the port forwards"
    if table:
        table.note("Meanwhile, through port forwards, each way", rate / 1000, "kB a second")
        table.note("Meanwhile, failures delivered", told, "jobs")
        table.note("Meanwhile, usage sampled", used, "core hours")


@contextmanager
def _in_a_process(target: object, *arguments: object) -> Iterator[None]:
    process = _PROCESSES.Process(target=target, args=arguments, daemon=True)
    process.start()
    try:
        yield
        assert process.is_alive(), f"{target} has ended"
    finally:
        process.kill()
        process.join()


@contextmanager
def _metrics_api(cluster: Cluster) -> Iterator[None]:
    """A stand-in for metrics-server, behind the API server as the real one is."""
    name, kube = f"v1beta1.{POD_METRICS.group}", cluster.kube
    with socket.create_server(("127.0.0.1", 0)) as listener, _in_a_process(_serve_metrics, cluster, listener):
        place = {"name": "metrics-server", "namespace": OPERATORS}
        service = {"metadata": place, "spec": {"type": "ExternalName", "externalName": "localhost"}}
        spec = {
            "group": POD_METRICS.group,
            "version": "v1beta1",
            "service": place | {"port": listener.getsockname()[1]},
            "insecureSkipTLSVerify": True,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        kube.create(kinds.SERVICE, {"apiVersion": "v1", "kind": "Service"} | service)
        typed = {"apiVersion": kinds.API_SERVICE.api_version, "kind": kinds.API_SERVICE.name}
        kube.create(kinds.API_SERVICE, typed | {"metadata": {"name": name}, "spec": spec})
        yield
        kube.request("DELETE", kinds.API_SERVICE.path("", name))
        kube.request("DELETE", kinds.SERVICE.path(OPERATORS, place["name"]))


def _serve_metrics(cluster: Cluster, listener: socket.socket) -> None:
    listing, version = _pod_metrics(cluster.fleet), POD_METRICS.api_version
    resource = {"name": "pods", "singularName": "", "namespaced": True, "kind": "PodMetrics", "verbs": ["get", "list"]}

    async def discovery(_: web.Request) -> web.Response:
        typed = {"kind": "APIResourceList", "apiVersion": "v1"}
        return web.json_response(typed | {"groupVersion": version, "resources": [resource]})

    async def pods(_: web.Request) -> web.Response:
        return web.Response(body=listing.replace(b"the-time", stamp().encode()), content_type="application/json")

    routes, tls, pki = web.Application(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), cluster.plane.pki
    routes.add_routes([web.get(f"/apis/{version}", discovery), web.get(f"/apis/{version}/pods", pods)])
    tls.load_cert_chain(pki.certificate("server"), pki.key("server"))
    web.run_app(routes, sock=listener, ssl_context=tls, print=None)


def _pod_metrics(fleet: Fleet) -> bytes:
    """In one piece, since metrics-server does not page."""
    items = [
        {
            "metadata": {"name": pod.name, "namespace": pod.namespace, "labels": shapes.LABELS},
            "timestamp": "the-time",
            "window": "15s",
            "containers": [{"name": container, "usage": {"cpu": "412345678n", "memory": "2097152Ki"}}],
        }
        for pod, container in zip(fleet.pods, fleet.containers, strict=True)
    ]
    listing = {"kind": "PodMetricsList", "apiVersion": POD_METRICS.api_version, "metadata": {}, "items": items}
    return json.dumps(listing, separators=(",", ":")).encode()


@contextmanager
def _forwarding(rig: Rig) -> Iterator[Synchronized]:
    """Gives the count of bytes that have gone to a head and back."""
    kube, echoed, place = rig.cluster.kube, _PROCESSES.Value("q"), Placed(NAMESPACES[0], f"forwarded-{time.time_ns()}")
    ray_cluster = shapes.ray_cluster(stamp(), 0)
    ray_cluster["metadata"] |= place._asdict()
    ray_cluster = kube.create(kinds.RAY_CLUSTER, ray_cluster)
    with _in_a_process(_forward, rig, ray_cluster, echoed):
        eventually(lambda: echoed.value, 120)
        yield echoed
    at_once = {"gracePeriodSeconds": 0}
    node = kube.find(kinds.POD, place.namespace, f"{place.name}-head")["spec"]["nodeName"]
    kube.request("DELETE", kinds.POD.path(place.namespace, f"{place.name}-head"), body=at_once)
    kube.request("DELETE", kinds.NODE.path("", node))
    kube.request("DELETE", kinds.RAY_CLUSTER.path(*place))


def _forward(rig: Rig, ray_cluster: dict, echoed: Synchronized) -> None:
    namespace, name = (ray_cluster["metadata"][key] for key in ("namespace", "name"))
    token = rig.api.headers["Authorization"].split()[-1]
    with ExitStack() as held:
        listener = held.enter_context(socket.create_server(("127.0.0.1", 0)))
        port, plane = listener.getsockname()[1], rig.cluster.plane
        held.enter_context(node_with_head(plane, held.enter_context(client_of(plane)), ray_cluster, port))
        route = f"{HERE}/namespaces/{namespace}/rayclusters/{name}/port-forward/"
        eventually(lambda: rig.api.request("GET", route).status == 200, 120)
        client = Client(rig.console.url, token, cluster="fleet", namespace=namespace)
        forwards = [held.enter_context(client.port_forward(name, port, local_port=0)) for _ in range(_FORWARDS)]
        asyncio.run(_echo(listener, [forward.local_port for forward in forwards], echoed))


async def _echo(listener: socket.socket, ports: list[int], echoed: Synchronized) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)

    async def send(port: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while True:
            writer.write(bytes(_BYTES))
            await asyncio.gather(reader.readexactly(_BYTES), asyncio.sleep(_ROUND_SECONDS))
            echoed.value += _BYTES

    async with await asyncio.start_server(answer, sock=listener):
        await asyncio.gather(*map(send, ports))


@contextmanager
def _notifying(rig: Rig) -> Iterator[Receiver]:
    over = threading.Event()
    with Receiver() as receiver, ThreadPoolExecutor(1) as pool:
        channel = {"name": "hook", "kind": "webhook", "url": receiver.url, "secret": "s" * 32}
        topics = ["job_failed", "job_waiting", "schedule_missed", "service_unhealthy", "addon_degraded"]
        subscription = {"channel": "hook", "topics": topics, "scope": "all"}
        for route, body in (("channels", channel), ("subscriptions", subscription)):
            reply = rig.api.request("POST", f"notifications/{route}/", json=body)
            assert reply.status == 201, reply.data
        failing = pool.submit(_fail_jobs, rig.cluster, over)
        try:
            yield receiver
        finally:
            over.set()
        failing.result()
        assert rig.api.request("DELETE", "notifications/channels/hook/").status == 204


def _fail_jobs(cluster: Cluster, over: threading.Event) -> None:
    """Each is a copy of the oldest job, so it is on no list's first page, and is deleted before the next."""
    oldest = cluster.fleet.finished[0]
    for number in itertools.count():
        job = Placed(oldest.namespace, f"failing-{int(time.time())}-{number}")
        running, failed = (shapes.ray_job(stamp(), 0, outcome)["status"] for outcome in ("RUNNING", "FAILED"))
        copy_in_etcd(cluster.plane, kinds.RAY_JOB, oldest, job, running)
        over.wait(_FAILURE_SECONDS / 2)
        change_in_etcd(cluster.plane, kinds.RAY_JOB, job, {"status": failed})
        is_over = over.wait(_FAILURE_SECONDS / 2)
        cluster.kube.request("DELETE", kinds.RAY_JOB.path(*job))
        if is_over:
            return
