"""Works out whether each feature is on, off or unavailable on a cluster."""

from dataclasses import dataclass
from typing import Literal

from colocation.core import kinds
from colocation.core.installation import Installation
from colocation.core.nodes import nodes_of
from colocation.core.pages import url_of
from colocation.core.summaries import TopologySummary
from colocation.features import effects
from colocation.features.catalog import FEATURES, Feature, Obstacle
from colocation.features.effects import NodeState
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.delivery import deliveries
from colocation.policy.effective import on_node
from colocation.policy.sections import DESCHEDULING, PER_NODE, Policy
from colocation.profiling.queries import profiling_of
from colocation.workloads.resizing import FIRST_KUBERNETES
from console.core.messages import gettext as _
from console.kube.quantities import minor_version
from console.mirror.queries import rows


@dataclass(frozen=True)
class FeatureState:
    number: int
    name: str
    title: str
    purpose: str
    state: Literal["on", "off", "unavailable"]
    obstacle: Obstacle
    detail: str
    """Why it is unavailable, or what can be told of its effect."""
    nodes: list[str]
    """Those that it reaches; while it is off, those that it could."""
    page: str


def states_of(koordinator: Installation) -> list[FeatureState]:
    policy = PolicyConfigMaps.mirrored(koordinator).policy
    topologies = {row.name: TopologySummary.of(row) for row in rows(koordinator.cluster, kinds.TOPOLOGY.name)}
    nodes = [
        NodeState(node, on_node(policy, node), topologies.get(node.name, TopologySummary()))
        for node in nodes_of(koordinator.cluster)
    ]
    delivered = {item.node for item in deliveries(koordinator.cluster, policy) if item.state == "delivered"}
    states, is_broken = [], any(isinstance(policy.get(section.key), str) for section in PER_NODE)
    for number, feature in enumerate(FEATURES, start=1):
        obstacle, reason, eligible = _eligible_nodes(koordinator, policy, feature, nodes)
        is_enabled = feature.name != "profiling" or profiling_of(koordinator.cluster).enabled
        reached = [item for item in eligible if is_enabled and feature.is_on(item)]
        page, _hash, place = feature.page.partition("#")
        doubt = (
            _("A part of the policy is not valid JSON, so an earlier version of it may still be in force.")
            if is_broken and feature.effect in (effects.offered, effects.delivery)
            else ""
        )
        states.append(
            FeatureState(
                number=number,
                name=feature.name,
                title=str(feature.title),
                purpose=str(feature.purpose),
                state="unavailable" if obstacle else "on" if reached else "off",
                obstacle=obstacle,
                detail=reason
                or doubt
                or (feature.effect(effects.Coverage(koordinator, reached, delivered)) if reached else ""),
                nodes=[item.node.name for item in reached or eligible],
                page=f"{url_of(koordinator, page)}#{place}".removesuffix("#") if page and not obstacle else "",
            )
        )
    return states


def _eligible_nodes(
    koordinator: Installation, policy: Policy, feature: Feature, nodes: list[NodeState]
) -> tuple[Obstacle, str, list[NodeState]]:
    """The obstacle to a feature with its explanation, or else the nodes that it can act on."""
    on_ack, components = koordinator.dialect.is_ack, feature.components
    if feature.only_on_ack and not on_ack:
        return "vendor", _("Only ACK's Koordinator has it."), []
    if feature.name == "load-aware" and on_ack:
        return (
            "vendor",
            _("ACK builds it into its own scheduler. Set it in ACK's console, where the console cannot see it."),
            [],
        )
    if feature.name == "resize" and not on_ack:
        if minor_version(koordinator.cluster.version) < FIRST_KUBERNETES:
            return "component", _("Resizing a running pod needs Kubernetes 1.33 or later."), []
        return "", "", nodes
    if components and not koordinator.installed:
        return "component", _("Koordinator is not installed."), []
    for component in components:
        if not (on_ack and component == "koord-scheduler") and not koordinator.runs(component):
            message = (
                _("%(part)s is not running.") if koordinator.component(component) else _("%(part)s is not installed.")
            )
            return "component", message % {"part": component}, []
    if "koord-descheduler" in components and DESCHEDULING.key not in policy:
        return "component", _("The console cannot read the descheduler's ConfigMap, koord-descheduler-config."), []
    for gate in feature.gates:
        if not koordinator.gate("koordlet", gate):
            return "gate", _("Koordlet's feature gate %(gate)s is off.") % {"gate": gate}, []
    for requirement in feature.requirements:
        if not (nodes := [item for item in nodes if requirement.is_met(item)]):
            return requirement.obstacle, str(requirement.reason), []
    return "", "", [item for item in nodes if "koordlet" not in components or item.node.reported_at]
