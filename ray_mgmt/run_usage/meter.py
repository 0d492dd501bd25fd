"""Reading what the pods of one Ray cluster use. All the runs on that cluster share each reading."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import dataclass
from weakref import WeakValueDictionary

from asgiref.sync import sync_to_async

from console.core.messages import gettext as _
from console.core.problems import explain
from console.kube import kinds
from console.kube.errors import KubeError
from console.kube.nested import text_at
from console.kube.objects import Object
from console.kube.pod_exec import Container
from console.kube.pods import NODE_TYPE_LABEL
from console.kube.streams import AsyncClient
from console.mirror.backoff import RateLimit
from console.mirror.models import MirroredObject
from console.mirror.retries import Target, retries_of
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import RayClient
from ray_mgmt.core.related_objects import ray_api_of
from ray_mgmt.run_usage.rate_limits import ask_ray, limits_of
from ray_mgmt.run_usage.readings import CGROUP_COMMAND, Cgroup, Pod, PodReading, figures_of_node
from ray_mgmt.usage.gpus import nodes_by_address

INTERVAL_SECONDS = 5
"""Ray renews its figures this often."""
_PODS_PER_SECOND = 10
# Each exec is a process in the user's pod, and a line in the cluster's audit log.
_EXEC_SECONDS, _EXEC_SECONDS_WITHOUT_RAY, _EXEC_SECONDS_AFTER_FAILURE = 60, 15, 120
_EXEC_TIMEOUT_SECONDS = 5
_MOST_EXECS = 100
_LONGEST_OUTPUT = 2**16


@dataclass(frozen=True)
class Reading:
    at: float
    pods: list[PodReading]
    error: str = ""

    @property
    def has_failed(self) -> bool:
        """Whether pods run, and neither Ray nor the pods themselves gave a figure."""
        running = [found for found in self.pods if found.pod.is_running]
        return bool(self.error and running) and not any(found.now for found in running)


@dataclass(frozen=True)
class _LastExec:
    at: float
    cgroup: Cgroup | None
    cores: float | None


class Meter:
    _meters = WeakValueDictionary[tuple[AsyncClient, str, bool], "Meter"]()

    def __init__(self, client: AsyncClient, ray_cluster: MirroredObject, *, wants_peaks: bool) -> None:
        self._client, self._ray_cluster, self._wants_peaks = client, ray_cluster, wants_peaks
        self._limits, self._retries = limits_of(client), retries_of(client)
        self._failing: Head | None = None
        """The head, if it did not answer when it was last asked."""
        self._lock = asyncio.Lock()
        self._execs: dict[tuple[str, int], _LastExec] = {}
        self._latest = Reading(0, [])

    @classmethod
    def of(cls, client: AsyncClient, ray_cluster: MirroredObject, *, wants_peaks: bool) -> "Meter":
        """The shared meter of a Ray cluster.

        Peaks span a container's life, so they suit only a job with its own cluster.
        """
        meter = cls(client, ray_cluster, wants_peaks=wants_peaks)
        return cls._meters.setdefault((client, ray_cluster.uid, wants_peaks), meter)

    async def read_after(self, earlier: Reading | None) -> Reading:
        if earlier:
            await asyncio.sleep(max(earlier.at + _interval(earlier) - time.time(), 0))
        has_turn = False
        if earlier and earlier.has_failed and self._failing:
            await self._retries.turn(_target(self._failing))
            has_turn = True
        async with self._lock:
            if self._latest is earlier or not self._is_fresh:
                self._latest = await self._read(deadline=None, has_turn=has_turn)
            return self._latest

    async def read_at_end(self, deadline: float) -> Reading:
        """What has not answered by `deadline`, in the event loop's time, is left out."""
        if self._wants_peaks:
            return await self._read(deadline)
        try:
            async with asyncio.timeout_at(deadline), self._lock:
                if not self._is_fresh:
                    self._latest = await self._read(deadline)
                return self._latest
        except TimeoutError:
            return Reading(time.time(), [], _("Ray did not answer in time."))

    @property
    def _is_fresh(self) -> bool:
        return time.time() < self._latest.at + _interval(self._latest)

    async def _read(self, deadline: float | None, *, has_turn: bool = False) -> Reading:
        head, pods = await sync_to_async(_head_and_pods)(self._ray_cluster)
        running = {pod.container_key: pod for pod in pods if pod.is_running}
        self._execs = {key: last for key, last in self._execs.items() if key in running}
        if deadline and self._wants_peaks:
            (nodes, error), cgroups = await asyncio.gather(
                self._read_nodes(head, self._limits.at_end, deadline),
                self._read_cgroups(list(running.values()), deadline),
            )
        else:
            limit = self._limits.at_end if deadline else self._limits.nodes
            if head and head == self._failing and not (deadline or has_turn or self._retries.try_turn(_target(head))):
                nodes, error = {}, self._latest.error
            else:
                nodes, error = await self._read_nodes(head, limit, deadline)
            due = [pod for pod in running.values() if self._is_exec_due(pod, nodes.get(pod.ip))]
            due.sort(key=lambda pod: last.at if (last := self._execs.get(pod.container_key)) else 0)
            cgroups = await self._read_due(due, deadline, oldest=pods[0]) if due else {}
        return Reading(
            time.time(), [self._combine(pod, nodes.get(pod.ip), cgroups.get(pod.uid)) for pod in pods], error
        )

    async def _read_nodes(
        self, head: Head | None, limit: RateLimit, deadline: float | None
    ) -> tuple[dict[str, Object], str]:
        """Ray's figures for each node by address, or else the reason why there are none."""
        self._failing = head
        if head is None:
            return {}, _("The head of its Ray cluster is not running.")
        try:
            with self._retries.attempt(_target(head)):
                async with asyncio.timeout_at(deadline):
                    reply = await ask_ray(RayClient(self._client, head), limit, "/nodes", {"view": "summary"})
        except KubeError as error:
            return {}, explain(error)
        except TimeoutError:
            return {}, _("Ray did not answer in time.")
        self._failing = None
        return nodes_by_address(reply), ""

    async def _read_due(self, due: list[Pod], deadline: float | None, *, oldest: Pod) -> dict[str, Cgroup]:
        """Reads the cgroups of these pods.

        Until an exec has worked, they share the oldest pod's back-off, and only one is tried.
        """
        target = Target(self._ray_cluster.namespace, oldest.name, "exec")
        if not (deadline or self._retries.try_turn(target)):
            return {}
        if not (deadline or self._has_cgroups) and (self._execs or self._latest.has_failed):
            due = due[:1]
        chosen = [pod for pod in due if self._limits.execs.try_take()]
        cgroups = await self._read_cgroups(chosen, deadline)
        if self._has_cgroups:
            self._retries.answered(target)
        elif chosen:
            self._retries.failed(target)
        return cgroups

    @property
    def _has_cgroups(self) -> bool:
        return any(last.cgroup for last in self._execs.values())

    def _is_exec_due(self, pod: Pod, node: Object | None) -> bool:
        needs_rate = "cpu" not in figures_of_node(node, pod)
        if (last := self._execs.get(pod.container_key)) is None:
            return needs_rate or self._wants_peaks
        age = time.time() - last.at
        if last.cgroup is None:
            return (needs_rate or self._wants_peaks) and age >= _EXEC_SECONDS_AFTER_FAILURE
        if needs_rate:
            return last.cores is None or age >= _EXEC_SECONDS_WITHOUT_RAY
        return self._wants_peaks and age >= _EXEC_SECONDS

    async def _read_cgroups(self, pods: list[Pod], deadline: float | None) -> dict[str, Cgroup]:
        async def read(pod: Pod) -> Cgroup | None:
            try:
                async with asyncio.timeout_at(deadline):
                    if deadline:
                        await self._limits.at_end.take()
                    async with asyncio.timeout(_EXEC_TIMEOUT_SECONDS):
                        cgroup = await self._exec(pod)
            except (KubeError, TimeoutError):
                cgroup = None
            earlier = self._execs.get(pod.container_key)
            cores = cgroup.cores_since(earlier.cgroup) if cgroup and earlier else None
            self._execs[pod.container_key] = _LastExec(time.time(), cgroup, cores)
            return cgroup

        found = await asyncio.gather(*map(read, pods[:_MOST_EXECS]))
        return {pod.uid: cgroup for pod, cgroup in zip(pods, found, strict=False) if cgroup}

    async def _exec(self, pod: Pod) -> Cgroup | None:
        container, printed = Container(self._ray_cluster.namespace, pod.name, pod.container), b""
        async with aclosing(container.output(self._client, CGROUP_COMMAND)) as output:
            async for piece in output:
                if len(printed := printed + piece) > _LONGEST_OUTPUT:
                    return None
        cgroup = Cgroup.parse(printed, time.time())
        return cgroup if cgroup and pod.could_hold(cgroup.memory) else None

    def _combine(self, pod: Pod, node: Object | None, cgroup: Cgroup | None) -> PodReading:
        if not pod.is_running:
            return PodReading(pod)
        now, last = figures_of_node(node, pod), self._execs.get(pod.container_key)
        if last and last.cgroup and time.time() - last.at < 2 * _EXEC_SECONDS_WITHOUT_RAY:
            now = {"memory": last.cgroup.memory} | ({} if last.cores is None else {"cpu": last.cores}) | now
        if cgroup:
            now["memory"] = cgroup.memory
        mean_cpu = last.cores if last and cgroup else None
        return PodReading(pod, now, cgroup, mean_cpu, text_at(node, "raylet", "nodeId")[:64])


def _target(head: Head) -> Target:
    return Target.at(head, "/nodes")


def _interval(reading: Reading) -> float:
    return max(INTERVAL_SECONDS, len(reading.pods) / _PODS_PER_SECOND)


def _head_and_pods(ray_cluster: MirroredObject) -> tuple[Head | None, list[Pod]]:
    members = MirroredObject.objects.filter(
        cluster=ray_cluster.cluster_id, kind=kinds.POD.name, namespace=ray_cluster.namespace, parent_uid=ray_cluster.uid
    )
    rows = [row for row in members.order_by("created_at", "name") if NODE_TYPE_LABEL in row.labels]
    return ray_api_of(ray_cluster, rows), [Pod.of(row) for row in rows if row.body.get("containers")]
