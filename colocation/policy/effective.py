"""The settings in force on one node, after node pools and the node's own labels. Pure."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from colocation.core.mirrored import json_object
from colocation.core.nodes import Node
from colocation.policy import known_settings
from colocation.policy.sections import COLOCATION, PER_NODE, SECTIONS, Policy
from colocation.policy.setting import Setting
from console.kube.objects import Object, merged

_RATIO_LABELS = {
    "node.koordinator.sh/cpu-reclaim-ratio": known_settings.CPU_RECLAIM,
    "node.koordinator.sh/memory-reclaim-ratio": known_settings.MEMORY_RECLAIM,
}
_MAIN = (
    known_settings.LENDING,
    known_settings.CPU_RECLAIM,
    known_settings.MEMORY_RECLAIM,
    known_settings.PROTECTING,
    known_settings.SUPPRESS_AT,
    known_settings.EVICT_AT,
)


@dataclass(frozen=True)
class Effective:
    sections: dict[str, Object]
    pools: tuple[str, ...] = ()
    """The names of the entries that match, or else their selectors."""

    def __getitem__(self, setting: Setting) -> Any:
        """Koordinator's default stands in for what is unset or invalid."""
        value = setting.within(self.sections.get(setting.section.key, {}))
        return value if setting.accepts(value) else setting.default

    @property
    def worth_showing(self) -> list[tuple[known_settings.Group, list[tuple[Setting, Any]]]]:
        """The main settings, and those that differ from Koordinator's defaults."""
        shown = []
        for group in known_settings.GROUPS:
            settings = [item for item in (*group.settings, *group.more) if item in _MAIN or self[item] != item.default]
            if settings:
                shown.append((group, [(item, self[item]) for item in settings]))
        return shown


def of_cluster(policy: Policy) -> Effective:
    return Effective({key: section.of_cluster(policy) for key, section in SECTIONS.items() if key in policy})


def on_node(policy: Policy, node: Node) -> Effective:
    cluster, labels = of_cluster(policy), node.row.labels
    sections, pools = dict(cluster.sections), []
    for section in PER_NODE:
        own = {key: value for key, value in section.of_cluster(policy).items() if key != section.entries_key}
        if entry := next((entry for entry in section.entries(policy) if entry.matches(labels)), None):
            pools.append(str(entry.content.get("name") or entry.selector))
            own = overlaid(own, entry.content)
        sections[section.key] = own
    lending = overlaid(sections[COLOCATION.key], json_object(node.colocation.notes.get("colocation-strategy")))
    for label, setting in _RATIO_LABELS.items():
        with suppress(KeyError, ValueError, OverflowError):
            if (percent := int(float(labels[label]) * 100)) >= 0:
                lending[setting.key] = percent
    sections[COLOCATION.key] = (
        lending if cluster[known_settings.LENDING] else lending | {known_settings.LENDING.key: False}
    )
    return Effective(sections, tuple(dict.fromkeys(pools)))


def overlaid(base: Object, entry: Object) -> Object:
    return merged(
        base, {key: value for key, value in entry.items() if key not in ("name", "nodeSelector") and value is not None}
    )
