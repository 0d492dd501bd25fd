"""How each feature stands on a cluster. What has only been set is never told as what has been seen."""

from dataclasses import dataclass
from typing import Literal

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from colocation import kinds
from colocation.amounts import Amounts
from colocation.features.catalog import FEATURES, Feature, Machine, Obstacle
from colocation.nodes import nodes_of
from colocation.pages import url_of
from colocation.policy import table
from colocation.policy.delivery import deliveries
from colocation.policy.effective import on_node
from colocation.policy.sections import DESCHEDULING, PER_NODE, Policy
from colocation.policy.stored import Stored
from colocation.profiling.queries import profiling_of
from colocation.site import Site
from colocation.workloads.resizing import FIRST_KUBERNETES
from console.kube.quantities import minor_version
from console.mirror.queries import rows

_BY_NODE_SLO = {"cpu-burst", "suppress", "cpu-qos", "memory-qos", "resctrl", "nearby-memory"}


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


def states_of(site: Site) -> list[FeatureState]:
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
            if is_broken and feature.name in {"overcommit", *_BY_NODE_SLO}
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
                detail=reason or doubt or (_effect(site, feature.name, reached, delivered) if reached else ""),
                nodes=[machine.node.name for machine in reached or able],
                page=f"{url_of(site, page)}#{place}".removesuffix("#") if page and not obstacle else "",
            )
        )
    return states


def _reach(
    site: Site, policy: Policy, feature: Feature, machines: list[Machine]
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


def _effect(site: Site, name: str, reached: list[Machine], delivered: set[str]) -> str:
    nodes = [machine.node for machine in reached]
    pods = [pod for node in nodes for pod in node.pods]
    if name in _BY_NODE_SLO:
        counts = {"done": sum(node.name in delivered for node in nodes), "all": len(nodes)}
        return (
            _("Delivered to %(done)d of %(all)d nodes. The console cannot see what their kernels do with it.") % counts
        )
    if name == "overcommit":
        offered = sum((node.reclaimable or Amounts() for node in nodes), Amounts())
        return _("Seen: the nodes offer %(cores).1f cores and %(gib).1f GiB.") % {
            "cores": offered.cpu,
            "gib": offered.memory / 2**30,
        }
    if name == "cpu-topology":
        count = sum("cpuset" in pod.facts for pod in pods)
        return ngettext(
            "The scheduler has assigned cores to %(count)d pod.",
            "The scheduler has assigned cores to %(count)d pods.",
            count,
        ) % {"count": count}
    if name == "load-aware":
        count = sum(pod.facts.get("scheduler") == site.scheduler for pod in pods)
        return ngettext(
            "It applies to pods that name koord-scheduler: %(count)d pod.",
            "It applies to pods that name koord-scheduler: %(count)d pods.",
            count,
        ) % {"count": count}
    if name in ("descheduling", "hotspots"):
        return (
            _("A dry run: nothing is moved.")
            if reached[0].policy[table.DRY_RUN]
            else _("Configured. What it moves is listed under Descheduling.")
        )
    return {
        "resize": _("On request, for one pod or Deployment at a time."),
        "dsa": _("These nodes are eligible. The console cannot see whether their drivers use it."),
        "numa": _("Asked for by pods or nodes. The console cannot see the alignment itself."),
        "profiling": profiling_of(site.cluster).problem,
    }[name]
