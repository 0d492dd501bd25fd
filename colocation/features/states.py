"""How each feature stands on a cluster."""

from dataclasses import dataclass
from typing import Literal

from colocation.core import kinds
from colocation.core.installation import Installation
from colocation.core.nodes import nodes_of
from colocation.core.pages import url_of
from colocation.features import effects
from colocation.features.catalog import FEATURES, Feature, Obstacle
from colocation.features.effects import Machine
from colocation.policy.config_maps import Stored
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


def states_of(site: Installation) -> list[FeatureState]:
    policy = Stored.mirrored(site).policy
    topologies = dict(rows(site.cluster, kinds.TOPOLOGY.name).values_list("name", "summary"))
    machines = [Machine(node, on_node(policy, node), topologies.get(node.name, {})) for node in nodes_of(site.cluster)]
    delivered = {item.node for item in deliveries(site.cluster, policy) if item.state == "delivered"}
    states, is_broken = [], any(isinstance(policy.get(section.key), str) for section in PER_NODE)
    for number, feature in enumerate(FEATURES, start=1):
        obstacle, reason, able = _reach(site, policy, feature, machines)
        is_wanted = feature.name != "profiling" or profiling_of(site.cluster).enabled
        reached = [machine for machine in able if is_wanted and feature.is_on(machine)]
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
                detail=reason or doubt or (feature.effect(effects.Reach(site, reached, delivered)) if reached else ""),
                nodes=[machine.node.name for machine in reached or able],
                page=f"{url_of(site, page)}#{place}".removesuffix("#") if page and not obstacle else "",
            )
        )
    return states


def _reach(
    site: Installation, policy: Policy, feature: Feature, machines: list[Machine]
) -> tuple[Obstacle, str, list[Machine]]:
    """What is in its way, or else the nodes that it can act on."""
    on_ack, parts = site.dialect.is_ack, feature.parts
    if feature.only_on_ack and not on_ack:
        return "vendor", _("Only ACK's Koordinator has it."), []
    if feature.name == "load-aware" and on_ack:
        return (
            "vendor",
            _("ACK builds it into its own scheduler. Set it in ACK's console, where the console cannot see it."),
            [],
        )
    if feature.name == "resize" and not on_ack:
        if minor_version(site.cluster.version) < FIRST_KUBERNETES:
            return "component", _("Resizing a running pod needs Kubernetes 1.33 or later."), []
        return "", "", machines
    if parts and not site.installed:
        return "component", _("Koordinator is not installed."), []
    for part in parts:
        if not (on_ack and part == "koord-scheduler") and not site.runs(part):
            message = _("%(part)s is not running.") if site.component(part) else _("%(part)s is not installed.")
            return "component", message % {"part": part}, []
    if "koord-descheduler" in parts and DESCHEDULING.key not in policy:
        return "component", _("The console cannot read the descheduler's ConfigMap, koord-descheduler-config."), []
    for gate in feature.gates:
        if not site.gate("koordlet", gate):
            return "gate", _("Koordlet's feature gate %(gate)s is off.") % {"gate": gate}, []
    for need in feature.needs:
        if not (machines := [machine for machine in machines if need.is_met(machine)]):
            return need.obstacle, str(need.reason), []
    return "", "", [machine for machine in machines if "koordlet" not in parts or machine.node.reported_at]
