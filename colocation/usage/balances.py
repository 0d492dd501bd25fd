"""Where a node's CPU and memory go, at one moment."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from colocation.core.amounts import RESOURCES, Amounts
from colocation.core.nodes import Node
from colocation.core.qos_classes import QOS_CLASSES
from colocation.policy import known_settings
from colocation.policy.effective import Effective, on_node
from colocation.policy.prediction import best_effort_cores
from colocation.policy.sections import Policy

Series = dict[str, Amounts]
SERIES = ("capacity", "requested", "used", "reclaimable", "reclaimed", *QOS_CLASSES, "system")


@dataclass(frozen=True)
class NodeBalance:
    name: str
    status: str
    reported_at: datetime | None
    capacity: Amounts
    requested: Amounts
    used: Amounts | None
    reclaimable: Amounts | None
    reclaimed: Amounts
    best_effort_cores: float | None
    """About what suppression leaves to best-effort pods."""
    hot: bool


def balance_of(node: Node, policy: Policy, now: datetime) -> NodeBalance:
    own = on_node(policy, node)
    used = node.used if _is_reporting(node, own, now) else None
    cores = best_effort_cores(own, node) if used else None
    amounts = (node.capacity, node.requested, used, node.reclaimable, node.reclaimed)
    return NodeBalance(node.name, node.row.status, node.reported_at, *amounts, cores, is_hot(node.capacity, used, own))


def is_hot(capacity: Amounts, used: Amounts | None, policy: Effective) -> bool:
    return used is not None and any(
        used[name] * 100 > capacity[name] * policy[known_settings.HOT_ABOVE[name]] for name in RESOURCES
    )


def series_of(node: Node, policy: Policy, now: datetime) -> Series:
    """What was not measured is left out, so that a chart shows a gap and not a zero."""
    series = {"capacity": node.capacity, "requested": node.requested}
    series |= {"reclaimable": node.reclaimable or Amounts(), "reclaimed": node.reclaimed}
    if _is_reporting(node, on_node(policy, node), now):
        series |= {"used": node.used, "system": node.used_by_system}
        series |= {qos: node.used_by(qos) for qos in QOS_CLASSES}
    return series


def total(every: Iterable[Series]) -> Series:
    summed: Series = {}
    for series in every:
        summed |= {name: summed.get(name, Amounts()) + amounts for name, amounts in series.items()}
    return summed


def _is_reporting(node: Node, policy: Effective, now: datetime) -> bool:
    patience = timedelta(seconds=max(3 * policy[known_settings.REPORT_INTERVAL], 180))
    return node.reported_at is not None and now - node.reported_at < patience
