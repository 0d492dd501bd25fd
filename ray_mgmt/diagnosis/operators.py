"""Finding KubeRay's operators, whoever installed them, and following their logs."""

import asyncio
import re
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NoReturn

import yaml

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
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.facts import NEVER, Answers, Operator
from ray_mgmt.diagnosis.operator_log import Complaint, Complaints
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
    """As Go reads flags: one dash or two, and the value after `=` or as the next argument."""
    line = "\0".join([*container.get("command", []), *container.get("args", [])])
    values = re.findall(rf"(?:^|[\0 ])--?{name}[=\0 ]([^\0 ]*)", line)
    return str(values[-1]).strip("'\"") if values else ""


@dataclass(frozen=True)
class OperatorLog:
    namespace: str
    pod: str
    container: str
    restarts: int

    async def follow(self, client: AsyncClient, heard: Callable[[str, datetime], None]) -> NoReturn:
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
                                    heard(text, datetime.fromisoformat(stamp))
                                    since = stamp
                                    backoff.reset()
            await asyncio.sleep(backoff.next_delay() if backoff.failures < 4 else 5)


@dataclass(frozen=True)
class Installed:
    deployment: MirroredObject
    pods: list[MirroredObject] = field(default_factory=list)

    @property
    def container(self) -> int:
        """Its place among the pod's, where a service mesh may have put its own first."""
        names = self.pods[0].summary["containers"]
        return next((index for index, name in enumerate(names) if "operator" in name or name == "manager"), 0)

    @property
    def logs(self) -> list[OperatorLog]:
        named = ((pod, pod.summary["containers"][self.container]) for pod in self.pods)
        return [
            OperatorLog(pod.namespace, pod.name, name, pod.summary["started"][name])
            for pod, name in named
            if name in pod.summary["started"]
        ]

    def scope(self, answers: Answers) -> list[str]:
        if not self.pods:
            return []
        pod = self.pods[0]
        return answers.to(WatchedNamespaces(pod.namespace, pod.name, pod.summary["containers"][self.container])) or []


def installed_operators(cluster: Cluster) -> list[Installed]:
    by_image = rows(cluster, kinds.DEPLOYMENT.name).filter(summary__images__iregex=_IMAGE)
    deployments = {row.uid: row for row in [*components_of(KUBERAY, cluster), *by_image]}.values()
    every = (
        rows(cluster, kinds.POD.name)
        .exclude(status__in=["Terminating", "Evicted", "Completed"])
        .order_by("-created_at")
    )
    return [
        Installed(row, list(every.filter(has_labels(selector), namespace=row.namespace)[:5]) if selector else [])
        for row in deployments
        for selector in [row.summary["selector"]]
    ]


@dataclass(frozen=True)
class Operators:
    installed: list[Installed] = field(default_factory=list)
    heard: dict[str, Complaints] = field(default_factory=dict)
    """By the uid of each Deployment."""
    last_seen: datetime = NEVER

    def followed_by(self, installed: list[Installed], now: datetime) -> "Operators":
        heard = {uid: self.heard.get(uid) or Complaints() for uid in (item.deployment.uid for item in installed)}
        return Operators(installed, heard, now if self.installed else self.last_seen)

    @property
    def digests(self) -> set[str]:
        return {row.uid + row.digest for item in self.installed for row in [item.deployment, *item.pods]}

    def complaints_about(self, members: list[MirroredObject]) -> list[Complaint]:
        found = (log.about.get((row.kind, row.namespace, row.name)) for log in self.heard.values() for row in members)
        return list(filter(None, found))

    def of(self, namespace: str, answers: Answers, now: datetime) -> Operator:
        if not self.installed:
            return Operator("missing", self.last_seen)
        watching = [item for item in self.installed if namespace in (item.scope(answers) or [namespace])]
        if not watching:
            return Operator("elsewhere")
        chosen = max(watching, key=lambda item: item.deployment.summary["ready"])
        is_ready = chosen.deployment.summary["ready"] > 0
        trouble: Cause | None = None
        if (complaints := self.heard.get(chosen.deployment.uid)) and complaints.general:
            cause, at = complaints.general
            is_current = (now - at).total_seconds() < _TROUBLE_SECONDS or not is_ready
            trouble = cause if is_current and chosen.pods and at >= chosen.pods[0].created_at else None
        since = chosen.pods[0].created_at if chosen.pods else chosen.deployment.created_at
        evidence = "Deployment: {ready}/{wanted}".format(**chosen.deployment.summary)
        evidence += f", Pod: {chosen.pods[0].status}" if chosen.pods else ""
        return Operator("ready" if is_ready else "down", since, evidence, trouble)
