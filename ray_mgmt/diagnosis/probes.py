"""Requests to Kubernetes and Ray for evidence that the mirror does not hold. Equal probes run only once."""

import asyncio
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, ClassVar, Generic, TypeVar
from urllib.parse import quote, urlsplit

from console.kube import kinds
from console.kube.errors import ApiError, UnreachableError
from console.kube.objects import Object, dig, holds
from console.kube.pods import NODE_TYPE_LABEL, containers_main_first
from console.kube.streams import AsyncClient, chunks
from console.mirror.retries import Target
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import RayClient, driver_log_path, job_path
from ray_mgmt.diagnosis.resource_demands import Demand, Shape, demands_in, shape_of

T = TypeVar("T", covariant=True)
LONGEST_REPLY = 2**20
# Enough to reach what vLLM's engine said, above the tracebacks of the processes that started it.
_LOG_LINES = "600"
# The kubelet says this with status 200.
_NO_LOG = "unable to retrieve container logs"
_LONGEST_LOG = 64_000
_LOG_FILE = "/api/v0/logs/file"
# The operator's own calls time out after two seconds.
_SLOW_SECONDS = 1


class Probe(Generic[T]):
    every: ClassVar[float | None] = None
    """Seconds between two runs. None if the answer never changes."""
    timeout: ClassVar[float] = 15

    @property
    def target(self) -> Target:
        """The key under which the probe's retries back off. Only probes of the same pod share one."""
        return Target("", repr(self), "probe")

    async def ask(self, client: AsyncClient) -> T:
        raise NotImplementedError


async def _read_pod_log(client: AsyncClient, path: str, query: Mapping[str, str], silence: float = 10) -> str:
    """At most LONGEST_REPLY bytes of a pod's log."""
    data = bytearray()
    async with client.open("GET", path, query, silence=silence) as response:
        if response.status >= 300:
            raise ApiError(response.status, None)
        async with aclosing(chunks(response)) as body:
            async for chunk in body:
                data += chunk
                if len(data) >= LONGEST_REPLY:
                    break
    return data[:LONGEST_REPLY].decode(errors="replace")


@dataclass(frozen=True)
class LogEnd(Probe[str]):
    """The end of the log of a container that has ended, or of its previous run."""

    namespace: str
    pod: str
    container: str
    run: str
    """Differs from one run of the container to the next, so that each run's log is read."""
    previous: bool = False

    @property
    def target(self) -> Target:
        return Target(self.namespace, self.pod, "log", self)

    async def ask(self, client: AsyncClient) -> str:
        query = {"container": self.container, "tailLines": _LOG_LINES, "previous": str(self.previous).lower()}
        log = await _read_pod_log(client, kinds.POD.path(self.namespace, self.pod, "log"), query)
        if log.startswith(_NO_LOG):
            raise UnreachableError(log[:200])
        return log[-_LONGEST_LOG:]


class RunningLogEnd(LogEnd):
    every = 4


@dataclass(frozen=True)
class NextExit(Probe[str]):
    """The end of the log of a cluster's newest head or worker, read while it runs, since it goes with the pod."""

    timeout = 45
    namespace: str
    cluster: str
    role: str
    edited_at: str

    async def ask(self, client: AsyncClient) -> str:
        query = {"labelSelector": f"ray.io/cluster={self.cluster},{NODE_TYPE_LABEL}={self.role}", "limit": "20"}
        while True:
            listed = (await client.get(kinds.POD.path(self.namespace), query))["items"]
            starting = [pod for pod in listed if not holds(pod, "Ready")]
            for pod in sorted(starting, key=lambda pod: pod["metadata"]["creationTimestamp"])[-1:]:
                path = kinds.POD.path(self.namespace, pod["metadata"]["name"], "log")
                follow = {"container": containers_main_first(pod)[0]["name"], "follow": "true", "tailLines": _LOG_LINES}
                with suppress(ApiError):
                    if (log := await _read_pod_log(client, path, follow, silence=self.timeout)) and _NO_LOG not in log:
                        return log[-_LONGEST_LOG:]
            await asyncio.sleep(1)


@dataclass(frozen=True)
class RayStarted(Probe[datetime | None]):
    """When `ray start` said that it was done."""

    every = 8
    namespace: str
    pod: str
    container: str

    @property
    def target(self) -> Target:
        return Target(self.namespace, self.pod, "log", self)

    async def ask(self, client: AsyncClient) -> datetime | None:
        query = {"container": self.container, "tailLines": _LOG_LINES, "timestamps": "true"}
        log = await _read_pod_log(client, kinds.POD.path(self.namespace, self.pod, "log"), query)
        stamps = (line.partition(" ")[0] for line in log.split("\n") if "Ray runtime started" in line)
        return next(map(datetime.fromisoformat, stamps), None)


@dataclass(frozen=True)
class DnsDomains(Probe[list[str]]):
    every = 60

    async def ask(self, client: AsyncClient) -> list[str]:
        config = await client.get(kinds.CONFIG_MAP.path("kube-system", "coredns"))
        zones = re.search(r"^\s*kubernetes ([^{\n]+)", dig(config, "data", "Corefile", default=""), re.MULTILINE)
        return [zone.rstrip(".") for zone in (zones[1].split() if zones else []) if ".arpa" not in zone]


@dataclass(frozen=True)
class _RayProbe(Probe[T]):
    every: ClassVar[float | None] = 4
    head: Head

    @property
    def target(self) -> Target:
        return Target.at(self.head, self)

    async def _json(self, client: AsyncClient, path: str, **query: str) -> Any:
        return await RayClient(client, self.head).json("GET", path, query, limit=LONGEST_REPLY)

    async def _job(self, client: AsyncClient, submission: str) -> Object:
        return dict(await self._json(client, job_path(submission)))

    async def _listed(self, client: AsyncClient, what: str, limit: int, **filters: str) -> list[Object]:
        """Lists a resource of Ray's state API, whose filters are repeated parameters."""
        terms = [f"filter_keys={key}&filter_predicates=%3D&filter_values={quote(v)}" for key, v in filters.items()]
        detail = "false" if what == "nodes" else "true"
        path = f"/api/v0/{what}?limit={limit}&detail={detail}&timeout=8&{'&'.join(terms)}"
        return list(dig(await self._json(client, path), "data", "result", "result", default=[]))


@dataclass(frozen=True)
class Load:
    demands: list[Demand]
    busy: bool


class RayLoad(_RayProbe[Load]):
    """The text of `ray status`, which is the one form that both of Ray's autoscalers report in."""

    every = 3

    async def ask(self, client: AsyncClient) -> Load:
        reply = await self._json(client, "/api/cluster_status", format="1")
        report = str(dig(reply, "data", "clusterStatus", default=""))
        used = re.findall(r"^ ([\d.]{1,20})/[\d.]{1,20} [CG]PU", report, re.MULTILINE)
        return Load(demands_in(report), busy=any(map(float, used)))


class RayNodes(_RayProbe[dict[str, Shape]]):
    """Each Ray node's resources, by its address."""

    every = 10

    async def ask(self, client: AsyncClient) -> dict[str, Shape]:
        nodes = await self._listed(client, "nodes", 500, state="ALIVE")
        return {str(node["node_ip"]): shape_of(node["resources_total"]) for node in nodes}


@dataclass(frozen=True)
class KilledTask:
    job: str
    at: float
    evidence: str


class KilledTasks(_RayProbe[list[KilledTask]]):
    every = 6

    async def ask(self, client: AsyncClient) -> list[KilledTask]:
        tasks = await self._listed(client, "tasks", 20, state="FAILED", error_type="OUT_OF_MEMORY")
        return [
            KilledTask(str(task["job_id"]), (task["end_time_ms"] or 0) / 1000, _kill_evidence(task)) for task in tasks
        ]


def _kill_evidence(task: Object) -> str:
    message = "\n".join(str(task.get("error_message") or "").splitlines()[:2])
    return f"{task['name']}: {message}"[:1000]


@dataclass(frozen=True)
class DriverId(_RayProbe[str]):
    """Ray's own job id for a submission id, as tasks carry it. Empty until the script has connected to Ray."""

    submission: str

    async def ask(self, client: AsyncClient) -> str:
        return str(dig(await self._job(client, self.submission), "job_id", default=""))[:64]


@dataclass(frozen=True)
class DemandsOfJob(_RayProbe[list[Demand]]):
    job: str

    async def ask(self, client: AsyncClient) -> list[Demand]:
        tasks = await self._listed(client, "tasks", 50, job_id=self.job, state="PENDING_NODE_ASSIGNMENT")
        actors = await self._listed(client, "actors", 50, job_id=self.job, state="PENDING_CREATION")
        groups = await self._listed(client, "placement_groups", 50, creator_job_id=self.job, state="PENDING")
        return [
            *(
                Demand.of(item.get("name") or item.get("class_name"), item["required_resources"])
                for item in tasks + actors
            ),
            *(Demand.of("placement group", *(part["unit_resources"] for part in item["bundles"])) for item in groups),
        ]


@dataclass(frozen=True)
class DriverLogEnd(_RayProbe[str]):
    """The end of the driver's log, for a job with no submitter. `/api/jobs/<id>/logs` would send the whole log."""

    every: ClassVar[float | None] = None
    submission: str

    async def ask(self, client: AsyncClient) -> str:
        job = await self._job(client, self.submission)
        query = {"node_id": job["driver_node_id"], "submission_id": self.submission, "lines": _LOG_LINES}
        try:
            return await _end_of(RayClient(client, self.head).stream(_LOG_FILE, query))
        except ApiError as error:
            # Ray 2.52 with token authentication refuses its own request for the file. Most drivers run on the head.
            if error.status != 500:
                raise
        agent = replace(self.head, port=urlsplit(job["driver_agent_http_address"]).port or 0)
        return await _end_of(RayClient(client, agent).stream(driver_log_path(self.submission), start=-_LONGEST_LOG))


class RunningDriverLogEnd(DriverLogEnd):
    every = 20


class RunningJobs(_RayProbe[list[str]]):
    """The submission ids of the running jobs. `/api/jobs/` would send every job that the cluster has ever had."""

    every = 20

    async def ask(self, client: AsyncClient) -> list[str]:
        return sorted(map(_job_of, await self._listed(client, "actors", 20, class_name="JobSupervisor", state="ALIVE")))


def _job_of(supervisor: Object) -> str:
    return str(supervisor["name"]).removeprefix("_ray_internal_job_actor_")


class RunsTasks(_RayProbe[bool]):
    """Whether any task is at work, other than the methods of actors that are not Ray Data's."""

    every = 10

    async def ask(self, client: AsyncClient) -> bool:
        tasks = await self._listed(client, "tasks", 50, state="RUNNING")
        return any(task["type"] == "NORMAL_TASK" or "MapWorker" in task["func_or_class_name"] for task in tasks)


@dataclass(frozen=True)
class Setup:
    environments: dict[str, str]
    """The runtime environments that are being installed, as JSON, by the job that waits for each."""
    log: str


@dataclass(frozen=True)
class _SetupProbe(_RayProbe[Setup]):
    """The end of the log in which the head installs runtime environments. Ray names it after an actor's driver."""

    every = 10
    address: str

    async def _log(self, client: AsyncClient, actors: list[Object]) -> str:
        if not actors:
            return ""
        name = f"runtime_env_setup-{actors[0]['job_id']}.log"
        query = {"node_ip": self.address, "filename": name, "lines": _LOG_LINES}
        return await _end_of(RayClient(client, self.head).stream(_LOG_FILE, query))


class JobSetup(_SetupProbe):
    async def ask(self, client: AsyncClient) -> Setup:
        waiting = await self._listed(client, "actors", 20, class_name="JobSupervisor", state="PENDING_CREATION")
        waiting = [actor for actor in waiting if re.search(r'"(pip|uv)":', actor["serialized_runtime_env"])]
        environments = {_job_of(actor): actor["serialized_runtime_env"] for actor in waiting}
        return Setup(environments, await self._log(client, waiting))


class ServeSetup(_SetupProbe):
    async def ask(self, client: AsyncClient) -> Setup:
        controllers = await self._listed(client, "actors", 1, class_name="ServeController", state="ALIVE")
        return Setup({}, await self._log(client, controllers))


@dataclass(frozen=True)
class ActorLogEnd(_RayProbe[str]):
    """The ends of what a dead actor, and the processes that it started, wrote to standard output and error."""

    every = None
    actor: str

    async def ask(self, client: AsyncClient) -> str:
        ray, query = RayClient(client, self.head), {"actor_id": self.actor, "lines": _LOG_LINES}
        ends = [await _end_of(ray.stream(_LOG_FILE, query | {"suffix": suffix})) for suffix in ("out", "err")]
        return "\n".join(end[-_LONGEST_LOG // 2 :] for end in ends)


class IsSlow(_RayProbe[bool]):
    """Whether the head is slow to answer the console too, whose port forward no network policy applies to."""

    every = 10

    async def ask(self, client: AsyncClient) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SLOW_SECONDS):
                await self._json(client, "/api/version")
                return False
        return True


async def _end_of(log: AsyncGenerator[bytes, None]) -> str:
    end = b""
    async with aclosing(log):
        async for chunk in log:
            end = (end + chunk)[-_LONGEST_LOG:]
    return end.decode(errors="replace")
