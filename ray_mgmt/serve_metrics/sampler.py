"""Reading the metrics port of every RayService's pods, in the watcher."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import NoReturn

from asgiref.sync import sync_to_async

from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.errors import ApiError, KubeError
from console.kube.nested import items_at, mapping_at, text_at
from console.kube.pods import NODE_TYPE_LABEL
from console.kube.portforward import ForwardingError
from console.mirror.backoff import RateLimit
from console.mirror.changes import Change
from console.mirror.followers import FollowerContext
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.retries import Target, retries_of
from console.mirror.summaries import PodSummary
from console.mirror.threads import in_background_thread
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import RayClient, TokenMissing
from ray_mgmt.serve_metrics.exposition import Reading, Unreadable, read_lines, serve_lines
from ray_mgmt.serve_metrics.models import ServiceMetrics
from ray_mgmt.serve_metrics.rounds import Pod, Tracker
from ray_mgmt.serve_metrics.store import record

INTERVAL_SECONDS = 30
"""Ray's processes report every 10 seconds, so each reading gets the same number of their reports."""
METRICS_PORT = 8080
_ANSWER_SECONDS = 20
_SERVICES_AT_ONCE = _PODS_AT_ONCE = 4
_PODS_A_SECOND = 10


@dataclass(frozen=True)
class Service:
    row: MirroredObject
    pods: list[Pod]
    has_history: bool


async def sample_services(followed: FollowerContext) -> NoReturn:
    sampler = Sampler(followed)
    while True:
        began = time.monotonic()
        await sampler.read(await in_background_thread(services_of, followed.cluster))
        await asyncio.sleep(max(began + INTERVAL_SECONDS - time.monotonic(), 1))


class Sampler:
    def __init__(self, followed: FollowerContext) -> None:
        self._followed = followed
        self._trackers: dict[str, Tracker] = {}
        self._faults: dict[Head, str] = {}
        """Why each pod that failed last time could not be read."""
        self._turns, self._limit = asyncio.Semaphore(_SERVICES_AT_ONCE), RateLimit(_PODS_A_SECOND, burst=20)

    async def read(self, services: list[Service]) -> None:
        self._trackers = {
            each.row.uid: self._trackers.get(each.row.uid) or Tracker(has_history=each.has_history) for each in services
        }
        present = {pod.address for service in services for pod in service.pods}
        self._faults = {address: fault for address, fault in self._faults.items() if address in present}
        async with asyncio.TaskGroup() as tasks:
            for service in services:
                tasks.create_task(self._read_service(service))

    async def _read_service(self, service: Service) -> None:
        row, tracker, turns = service.row, self._trackers[service.row.uid], asyncio.Semaphore(_PODS_AT_ONCE)
        async with self._turns:
            now = time.time()
            answers = await asyncio.gather(*(self._read_pod(pod.address, turns) for pod in service.pods))
        found = list(zip(service.pods, answers, strict=True))
        readings = {pod.address.uid: answer for pod, answer in found if isinstance(answer, Reading)}
        faults = [answer for pod, answer in found if isinstance(answer, str) and tracker.should_answer(pod)]
        spans = tracker.advance(now, service.pods, readings)
        if await sync_to_async(record)(row, now, spans, read=len(readings), faults=faults):
            self._followed.hint(kinds.RAY_SERVICE.name, {Change(row.namespace, (row.uid,))})

    async def _read_pod(self, address: Head, turns: asyncio.Semaphore) -> Reading | str:
        """Or why it cannot be read."""
        retries, target = retries_of(self._followed.client), Target.at(address, "/metrics")
        if address in self._faults and not retries.try_turn(target):
            return self._faults[address]
        self._faults.pop(address, None)
        async with turns:
            await self._limit.take()
            try:
                with retries.attempt(target):
                    async with (
                        asyncio.timeout(_ANSWER_SECONDS),
                        aclosing(RayClient(self._followed.client, address).stream("/metrics")) as chunks,
                    ):
                        lines = await serve_lines(chunks)
                return await asyncio.to_thread(read_lines, lines)
            except (KubeError, TimeoutError) as error:
                facts = {"pod": address.pod, "port": address.port, "cause": _cause(error)}
                self._faults[address] = _("Port %(port)d of %(pod)s cannot be read: %(cause)s.") % facts
                return self._faults[address]


def _cause(error: KubeError | TimeoutError) -> str:
    """Never the pod's own words, since viewers read this."""
    if isinstance(error, TimeoutError):
        return _("it does not answer in time")
    if isinstance(error, ForwardingError):
        return _("nothing answers there") if error.connected else str(error).rstrip(".")
    if isinstance(error, ApiError):
        if isinstance(error, TokenMissing) or (error.status in {401, 403} and not error.from_kubernetes):
            return _("Ray asks for a token that the console does not have")
        return _("the answer has the status %(status)d") % {"status": error.status}
    # A message keeps its code only as the exception's argument.
    return error.args[0] if isinstance(error, Unreadable) else _("the connection broke")


def services_of(cluster: Cluster) -> list[Service]:
    """Each with the pods of all the Ray clusters that it owns, of which an upgrade has two."""
    known = set(ServiceMetrics.objects.filter(cluster=cluster).values_list("uid", flat=True))
    services = {row.uid: Service(row, [], row.uid in known) for row in rows(cluster, kinds.RAY_SERVICE.name)}
    for service in services.values():
        place = {"namespace": service.row.namespace}
        for ray_cluster in (
            rows(cluster, kinds.RAY_CLUSTER.name).defer(None).filter(parent_uid=service.row.uid, **place)
        ):
            pods = rows(cluster, kinds.POD.name).filter(parent_uid=ray_cluster.uid, **place).order_by("name")
            service.pods.extend(filter(None, (_running_pod(ray_cluster, pod) for pod in pods)))
    return list(services.values())


def _running_pod(ray_cluster: MirroredObject, pod: MirroredObject) -> Pod | None:
    summary, is_head = PodSummary.of(pod), pod.labels.get(NODE_TYPE_LABEL) == "head"
    if summary.phase != "Running":
        return None
    groups = {text_at(group, "groupName"): group for group in items_at(ray_cluster.body, "spec", "workerGroupSpecs")}
    group = (
        mapping_at(ray_cluster.body, "spec", "headGroupSpec") if is_head else groups.get(pod.labels.get("ray.io/group"))
    )
    written = text_at(group, "rayStartParams", "metrics-export-port")
    port = int(written) if written.isdecimal() and len(written) <= 5 and 0 < int(written) < 2**16 else METRICS_PORT
    return Pod(replace(Head.of(ray_cluster, pod), port=port), is_head, summary.ready, pod.created_at.timestamp())
