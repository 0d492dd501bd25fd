"""Finding KubeRay's operators, whoever installed them, and following their logs."""

import asyncio
import re
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NoReturn

import yaml
from django.utils.functional import cached_property

from addons.catalog.kuberay import KUBERAY
from addons.releases.status import components_of
from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.errors import KubeError
from console.kube.objects import Object, dig
from console.kube.streams import AsyncClient, chunks, raise_for_status
from console.mirror.backoff import Backoff
from console.mirror.models import MirroredObject
from console.mirror.queries import has_labels, rows
from console.mirror.summaries import ControllerSummary
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.facts import NEVER, Operator, Pod, ProbeAnswers
from ray_mgmt.diagnosis.operator_log import LoggedError, LoggedErrors
from ray_mgmt.diagnosis.probes import Probe

_IMAGE = r"kuberay[/-]operator[:@]"
_BACKLOG_LINES = "5000"
_LONGEST_LINE = 2**18
_WORTH_READING = re.compile(rb'"level":"error"|\t(?:error|ERROR)\t|is forbidden|no matches for kind')
# Kubernetes' clients try a refused list again at least once a minute.
_TROUBLE_SECONDS = 75


@dataclass(frozen=True)
class WatchedNamespaces(Probe[list[str]]):
    """The namespaces that an operator watches; empty for all."""

    namespace: str
    pod: str
    container: str

    async def ask(self, client: AsyncClient) -> list[str]:
        spec = (await client.get(kinds.POD.path(self.namespace, self.pod)))["spec"]
        container = next(item for item in spec["containers"] if item["name"] == self.container)
        watched = flag(container, "watch-namespace")
        # The operator ignores its flags if it has a file.
        if path := flag(container, "config"):
            mount = next(item for item in container["volumeMounts"] if path.startswith(item["mountPath"]))
            volume = next(item for item in spec["volumes"] if item["name"] == mount["name"])
            config = await client.get(kinds.CONFIG_MAP.path(self.namespace, volume["configMap"]["name"]))
            watched = dig(yaml.safe_load(config["data"][path.rpartition("/")[2]]), "watchNamespace", default="")
        names = [name.strip() for name in watched.split(",") if name.strip()]
        return [] if any("$" in name for name in names) else names


def flag(container: Object, name: str) -> str:
    """The value of a command-line flag. Go takes one dash or two, and the value after `=` or as the next argument."""
    line = "\0".join([*container.get("command", []), *container.get("args", [])])
    values = re.findall(rf"(?:^|[\0 ])--?{name}[=\0 ]([^\0 ]*)", line)
    return str(values[-1]).strip("'\"") if values else ""


@dataclass(frozen=True)
class OperatorLog:
    namespace: str
    pod: str
    container: str
    restarts: int

    async def follow(self, client: AsyncClient, on_line: Callable[[str, datetime], None]) -> NoReturn:
        backoff, since = Backoff(), ""
        while True:
            query = {"container": self.container, "follow": "true", "timestamps": "true"}
            query |= {"tailLines": _BACKLOG_LINES, "sinceTime": since}
            with suppress(KubeError):
                path = kinds.POD.path(self.namespace, self.pod, "log")
                # A connection can die without a word, so a long silence ends it.
                async with client.open("GET", path, query, silence=120) as response:
                    await raise_for_status(response)
                    unfinished = b""
                    async with aclosing(chunks(response)) as log:
                        async for chunk in log:
                            *lines, unfinished = (unfinished + chunk).split(b"\n")
                            unfinished = unfinished[:_LONGEST_LINE]
                            for line in filter(_WORTH_READING.search, lines):
                                stamp, _space, text = line.decode(errors="replace").partition(" ")
                                with suppress(ValueError):
                                    on_line(text, datetime.fromisoformat(stamp))
                                    since = stamp
                                    backoff.reset()
            await asyncio.sleep(backoff.next_delay() if backoff.failures < 4 else 5)


@dataclass(frozen=True)
class InstalledOperator:
    """One operator's Deployment, and its newest pods."""

    deployment: MirroredObject
    pods: list[Pod] = field(default_factory=list)

    @cached_property
    def summary(self) -> ControllerSummary:
        return ControllerSummary.of(self.deployment)

    @property
    def logs(self) -> list[OperatorLog]:
        return [
            OperatorLog(pod.row.namespace, pod.row.name, name, pod.summary.started[name])
            for pod in self.pods
            if (name := _operator_container(pod)) in pod.summary.started
        ]

    def watched_namespaces(self, answers: ProbeAnswers) -> list[str]:
        """The namespaces that the operator watches. Empty if it watches all, or if that is not known yet."""
        if not self.pods:
            return []
        pod = self.pods[0]
        return answers.to(WatchedNamespaces(pod.row.namespace, pod.row.name, _operator_container(pod))) or []


def _operator_container(pod: Pod) -> str:
    """A service mesh may have put its own container first."""
    return next((name for name in pod.summary.containers if "operator" in name or name == "manager"), pod.main_name)


def installed_operators(cluster: Cluster) -> list[InstalledOperator]:
    by_image = rows(cluster, kinds.DEPLOYMENT.name).filter(summary__images__iregex=_IMAGE)
    deployments = {row.uid: row for row in [*components_of(KUBERAY, cluster), *by_image]}.values()
    return [InstalledOperator(row, _newest_pods(cluster, row)) for row in deployments]


def _newest_pods(cluster: Cluster, deployment: MirroredObject) -> list[Pod]:
    if not (selector := ControllerSummary.of(deployment).selector):
        return []
    pods = rows(cluster, kinds.POD.name).filter(has_labels(selector), namespace=deployment.namespace)
    live = pods.exclude(status__in=["Terminating", "Evicted", "Completed"])
    return [Pod(row) for row in live.order_by("-created_at")[:5]]


@dataclass(frozen=True)
class Operators:
    installed: list[InstalledOperator] = field(default_factory=list)
    logged_errors: dict[str, LoggedErrors] = field(default_factory=dict)
    """The errors in each one's log, by the uid of its Deployment."""
    last_seen: datetime = NEVER

    def refreshed(self, installed: list[InstalledOperator], now: datetime) -> "Operators":
        """The state after a fresh listing. Operators that are still there keep their logged errors."""
        logged_errors = {
            uid: self.logged_errors.get(uid) or LoggedErrors() for uid in (item.deployment.uid for item in installed)
        }
        return Operators(installed, logged_errors, now if self.installed else self.last_seen)

    @property
    def digests(self) -> set[str]:
        found = (row for item in self.installed for row in [item.deployment, *(pod.row for pod in item.pods)])
        return {row.uid + row.digest for row in found}

    def errors_about(self, members: list[MirroredObject]) -> list[LoggedError]:
        found = (
            log.about.get((row.kind, row.namespace, row.name)) for log in self.logged_errors.values() for row in members
        )
        return list(filter(None, found))

    def of(self, namespace: str, answers: ProbeAnswers, now: datetime) -> Operator:
        if not self.installed:
            return Operator("missing", self.last_seen)
        watching = [item for item in self.installed if namespace in (item.watched_namespaces(answers) or [namespace])]
        if not watching:
            return Operator("elsewhere")
        chosen = max(watching, key=lambda item: item.summary.ready)
        is_ready = chosen.summary.ready > 0
        trouble: Cause | None = None
        if (errors := self.logged_errors.get(chosen.deployment.uid)) and errors.general:
            cause, at = errors.general
            is_current = (now - at).total_seconds() < _TROUBLE_SECONDS or not is_ready
            trouble = cause if is_current and chosen.pods and at >= chosen.pods[0].row.created_at else None
        since = chosen.pods[0].row.created_at if chosen.pods else chosen.deployment.created_at
        evidence = f"Deployment: {chosen.summary.ready}/{chosen.summary.wanted}"
        evidence += f", Pod: {chosen.pods[0].row.status}" if chosen.pods else ""
        return Operator("ready" if is_ready else "down", since, evidence, trouble)
