"""Whether a policy has reached each node. A NodeSLO shows that koordlet has it, not that the kernel applied it."""

from dataclasses import dataclass
from typing import Any, Literal

from django.utils import timezone

from colocation.core import kinds
from colocation.core.amounts import Amounts
from colocation.core.nodes import Node, node_rows
from colocation.core.summaries import SpecSummary
from colocation.policy import known_settings
from colocation.policy.effective import Effective, on_node
from colocation.policy.sections import Policy
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.kube.objects import Object, dig
from console.mirror.queries import rows


@dataclass(frozen=True)
class Delivery:
    node: str
    state: Literal["delivered", "waiting"]
    waiting_for: str
    pools: list[str]
    offered: Amounts | None
    effective: dict[str, Any]


def deliveries(cluster: Cluster, policy: Policy) -> list[Delivery]:
    slos = {row.name: SpecSummary.of(row).spec for row in rows(cluster, kinds.NODE_SLO.name)}
    metrics = {row.name: row for row in rows(cluster, kinds.NODE_METRIC.name)}
    found = []
    for row in node_rows(cluster):
        node = Node(row, metric=metrics.get(row.name))
        desired = on_node(policy, node)
        lacking = _lacking(desired, node, slos.get(row.name))
        state: Literal["delivered", "waiting"] = "waiting" if lacking else "delivered"
        found.append(Delivery(row.name, state, lacking, list(desired.pools), node.reclaimable, desired.sections))
    return found


def _lacking(desired: Effective, node: Node, slo: Object | None) -> str:
    if slo is None:
        return _("The manager has made no NodeSLO for it.")
    sections = {item.section for item in known_settings.SETTINGS if item.section.delivered_as}
    held = Effective({section.key: dig(slo, section.delivered_as, default={}) for section in sections})
    differing = [
        item.key
        for item in known_settings.SETTINGS
        if item.section in sections and not item.only_on_ack and held[item] != desired[item]
    ]
    if differing:
        return _("Its NodeSLO still has another %(names)s.") % {"names": ", ".join(differing[:3])}
    if not desired[known_settings.LENDING]:
        return _("It still offers batch resources.") if node.reclaimable is not None else ""
    reported = node.reported_at
    if not reported or (timezone.now() - reported).total_seconds() > 60 * desired[known_settings.DEGRADE_TIME]:
        return _("It lends nothing until its koordlet reports.")
    return _("It offers no batch resources yet.") if node.reclaimable is None else ""
