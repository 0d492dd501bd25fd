"""What each container uses: from the metrics API, or else from each node's kubelet."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import aclosing
from typing import NamedTuple

from colocation.core.amounts import Amounts
from colocation.core.kinds import POD_METRICS
from console.kube.errors import KubeError
from console.kube.kinds import NODE
from console.kube.streams import AsyncClient, raise_for_status, read_at_most

Container = tuple[str, str, str]
"""Namespace, pod and container."""

_AT_ONCE = 8
_MOST_BYTES = 4 * 2**20
_LINE = re.compile(
    r"^container_(?P<metric>cpu_usage_seconds_total|memory_working_set_bytes)\{(?P<labels>.*)\} "
    r"(?P<value>\d[\d.]*(?:e[+-]?\d{1,2})?) (?P<at>\d+)$",
    re.MULTILINE,
)


class Reading(NamedTuple):
    at: float
    cpu_seconds: float
    memory: float


class Meter:
    """It gives each measurement once, however often it is asked."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._stamps: dict[tuple[str, str], str] = {}
        self._readings: dict[Container, Reading] = {}
        self.source = ""
        self.failure: KubeError | None = None

    async def read(self, nodes: Iterable[str]) -> dict[Container, Amounts]:
        try:
            self.source, self.failure = "metrics-api", None
            return await self._from_metrics_api()
        except KubeError:
            self.source = "kubelet"
            return await self._from_kubelets(nodes)

    async def _from_metrics_api(self) -> dict[Container, Amounts]:
        usage: dict[Container, Amounts] = {}
        stamps = {}
        async with aclosing(self._client.pages(POD_METRICS)) as pages:
            async for page in pages:
                for pod in page.get("items") or []:
                    place = pod["metadata"]["namespace"], pod["metadata"]["name"]
                    stamps[place] = pod.get("timestamp", "")
                    if stamps[place] != self._stamps.get(place):
                        usage |= {
                            (*place, item["name"]): Amounts.of(item.get("usage"))
                            for item in pod.get("containers") or []
                        }
        self._stamps = stamps
        return usage

    async def _from_kubelets(self, nodes: Iterable[str]) -> dict[Container, Amounts]:
        semaphore = asyncio.Semaphore(_AT_ONCE)
        of_nodes = await asyncio.gather(*(self._ask_kubelet(node, semaphore) for node in nodes))
        before, self._readings = self._readings, {key: item for found in of_nodes for key, item in found.items()}
        return usage_between(before, self._readings)

    async def _ask_kubelet(self, node: str, semaphore: asyncio.Semaphore) -> dict[Container, Reading]:
        try:
            async with (
                semaphore,
                self._client.open("GET", NODE.path("", node, "proxy/metrics/resource"), silence=10) as response,
            ):
                await raise_for_status(response)
                return readings_in((await read_at_most(response, _MOST_BYTES)).decode(errors="replace"))
        except KubeError as error:
            self.failure = error
            return {}


def readings_in(text: str) -> dict[Container, Reading]:
    found: defaultdict[Container, dict[str, tuple[float, float]]] = defaultdict(dict)
    for line in _LINE.finditer(text):
        labels = defaultdict(str, re.findall(r'(\w+)="([^"]*)"', line["labels"]))
        found[labels["namespace"], labels["pod"], labels["container"]][line["metric"][:3]] = (
            int(line["at"]) / 1000,
            float(line["value"]),
        )
    return {key: Reading(*both["cpu"], both["mem"][1]) for key, both in found.items() if len(both) == 2}


def usage_between(before: dict[Container, Reading], after: dict[Container, Reading]) -> dict[Container, Amounts]:
    """A counter that has gone down belongs to a container that has started again."""
    return {
        key: Amounts((new.cpu_seconds - old.cpu_seconds) / (new.at - old.at), new.memory)
        for key, new in after.items()
        if (old := before.get(key)) and new.at > old.at and new.cpu_seconds >= old.cpu_seconds
    }
