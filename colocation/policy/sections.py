"""A policy is a mapping of sections, keyed like Koordinator's ConfigMap. Each has a cluster level and node entries."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from console.kube.nested import mapping_at
from console.kube.objects import Object, dig
from console.kube.selectors import Selector

Policy = dict[str, Any]
"""A section that is not a JSON object in the cluster is held as its text."""


@dataclass(frozen=True)
class Entry:
    """What a section says about some nodes."""

    path: str
    content: Object

    @property
    def selector(self) -> Selector | None:
        """None if it is missing or invalid, and so matches no node."""
        try:
            return Selector.of(self.content.get("nodeSelector"))
        except ValueError:
            return None

    def matches(self, labels: Mapping[str, str]) -> bool:
        return (selector := self.selector) is not None and selector.matches(labels)


@dataclass(frozen=True)
class Section:
    key: str
    level: tuple[str, ...] = ()
    """The path to the cluster-wide settings."""
    entries_key: str = ""
    delivered_as: str = ""
    """Its key in a NodeSLO."""

    @property
    def path(self) -> str:
        return ".".join([self.key, *self.level])

    def of_cluster(self, policy: Policy) -> Object:
        return mapping_at(policy, self.key, *self.level)

    def entries(self, policy: Policy) -> list[Entry]:
        listed = dig(policy, self.key, self.entries_key)
        numbered = enumerate(listed if isinstance(listed, list) else [])
        return [Entry(f"{self.key}.{self.entries_key}[{n}]", item) for n, item in numbered if isinstance(item, dict)]

    def scopes(self, policy: Policy) -> Iterator[tuple[str, Object]]:
        yield self.path, self.of_cluster(policy)
        yield from ((entry.path, entry.content) for entry in self.entries(policy))


def _strategy(key: str, delivered_as: str) -> Section:
    return Section(key, ("clusterStrategy",), "nodeStrategies", delivered_as)


COLOCATION = Section("colocation-config", entries_key="nodeConfigs")
THRESHOLD = _strategy("resource-threshold-config", "resourceUsedThresholdWithBE")
QOS = _strategy("resource-qos-config", "resourceQOSStrategy")
BURST = _strategy("cpu-burst-config", "cpuBurstStrategy")
SYSTEM = _strategy("system-config", "systemStrategy")
# These two are the console's own view of the scheduler's and the descheduler's configuration.
LOAD_AWARE = Section("load-aware-config")
DESCHEDULING = Section("descheduling-config")

PER_NODE = (COLOCATION, THRESHOLD, QOS, BURST, SYSTEM)
SECTIONS = {section.key: section for section in (*PER_NODE, LOAD_AWARE, DESCHEDULING)}
