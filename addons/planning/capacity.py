"""Whether the nodes have room for an add-on's Deployments."""

from collections.abc import Iterator
from dataclasses import dataclass

from addons.releases.release import title_of
from addons.releases.status import AddonState
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube import kinds, pods
from console.kube.nested import items_at, mapping_at, number_at
from console.kube.objects import Object
from console.kube.pods import tolerates
from console.kube.quantities import parse_quantity
from console.mirror.queries import rows


@dataclass
class Capacity:
    """What is not reserved on a node that takes new pods."""

    labels: dict[str, str]
    taints: list[Object]
    free: dict[str, float]


def capacity_for(state: AddonState) -> list[Capacity]:
    """The add-on's own pods count as free, since the change replaces them."""
    nodes = {
        node.name: Capacity(
            node.labels,
            node.summary["taints"],
            {name: float(parse_quantity(node.summary[name])) for name in ("cpu", "memory")},
        )
        for node in rows(state.cluster, kinds.NODE.name).filter(status="Ready")
    }
    others = rows(state.cluster, kinds.POD.name).exclude(pk__in=[pod.pk for pod in state.pods])
    for pod in others.values_list("summary", flat=True).iterator():
        if pod.get("node") in nodes and pod["phase"] not in {"Succeeded", "Failed"}:
            room = nodes[pod["node"]]
            room.free = {name: amount - pod["requests"][name] for name, amount in room.free.items()}
    return list(nodes.values())


def check_capacity(objects: list[Object], nodes: list[Capacity]) -> Iterator[Finding]:
    """Only warnings, since a cluster may add nodes by itself. It uses up `nodes` as it places pods.

    Raw values can render a field in any shape. That is passed over here, for the API server's dry run to name.
    """
    for obj in objects:
        if obj["kind"] != kinds.DEPLOYMENT.name:
            continue
        spec, replicas = mapping_at(obj, "spec", "template", "spec"), number_at(obj, "spec", "replicas")
        wanted = 1 if replicas is None else replicas
        asked, allowed = pods.requests(spec), [node for node in nodes if _admits(node, spec)]
        for placed in range(wanted):
            fitting = [node for node in allowed if all(node.free[name] >= asked[name] for name in asked)]
            if not fitting:
                yield _no_room(obj, placed, wanted, asked, any_node=bool(allowed))
                break
            roomiest = max(fitting, key=lambda node: node.free["cpu"])
            roomiest.free = {name: roomiest.free[name] - asked[name] for name in asked}


def _admits(node: Capacity, spec: Object) -> bool:
    tolerations = items_at(spec, "tolerations")
    return mapping_at(spec, "nodeSelector").items() <= node.labels.items() and all(
        taint["effect"] == "PreferNoSchedule" or any(tolerates(item, taint) for item in tolerations)
        for taint in node.taints
    )


def _no_room(obj: Object, placed: int, wanted: int, asked: dict[str, float], *, any_node: bool) -> Finding:
    if any_node:
        message = _(
            "There is room for %(placed)d of its %(wanted)d pods, which ask for %(cpu)g CPU and %(memory)dMi each."
        )
        message %= {"placed": placed, "wanted": wanted, "cpu": asked["cpu"], "memory": asked["memory"] / 2**20}
        fix = _("Lower its requests or replicas, or add a node.")
    else:
        message, fix = (
            _("No ready node takes its pods."),
            _("Check the node selector and the tolerations, or add a node."),
        )
    return Finding(code="no-room", severity=Severity.WARNING, object=title_of(obj), message=message, fix=fix)
