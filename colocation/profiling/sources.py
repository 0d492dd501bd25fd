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
from console.mirror.retries import Target, retries_of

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
        self._failing: set[str] = set()
        """The nodes whose kubelet did not answer when it was last asked."""
        self._last_error: KubeError | None = None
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
        semaphore, retries = asyncio.Semaphore(_AT_ONCE), retries_of(self._client)
        unasked, readings = set(nodes), dict[Container, Reading]()
        self._failing &= unasked
        # A kubelet that answers again gives others their turn, which they take in this same round.
        while due := [node for node in unasked if node not in self._failing or retries.try_turn(_kubelet(node))]:
            unasked.difference_update(due)
            failing = len(self._failing)
            for found in await asyncio.gather(*(self._ask_kubelet(node, semaphore) for node in due)):
                readings |= found
            if len(self._failing) >= failing:
                break
        self.failure = self._last_error if self._failing else None
        before, self._readings = self._readings, readings
        return usage_between(before, self._readings)

    async def _ask_kubelet(self, node: str, semaphore: asyncio.Semaphore) -> dict[Container, Reading]:
        path = NODE.path("", node, "proxy/metrics/resource")
        try:
            with retries_of(self._client).attempt(_kubelet(node)):
                async with semaphore, self._client.open("GET", path, silence=10) as response:
                    await raise_for_status(response)
                    text = await read_at_most(response, _MOST_BYTES)
        except KubeError as error:
            self._failing.add(node)
            self._last_error = error
            return {}
        self._failing.discard(node)
        return readings_in(text.decode(errors="replace"))


def _kubelet(node: str) -> Target:
    return Target("", node, "proxy")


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
