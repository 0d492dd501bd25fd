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
from console.mirror.summaries import NodeSummary, PodSummary


@dataclass
class Capacity:
    """What is not reserved on a node that takes new pods."""

    labels: dict[str, str]
    taints: list[Object]
    free: dict[str, float]


def capacity_for(state: AddonState) -> list[Capacity]:
    """The add-on's own pods count as free, since the change replaces them."""
    nodes = {}
    for row in rows(state.cluster, kinds.NODE.name).filter(status="Ready"):
        summary = NodeSummary.of(row)
        allocatable = {"cpu": float(parse_quantity(summary.cpu)), "memory": float(parse_quantity(summary.memory))}
        nodes[row.name] = Capacity(row.labels, summary.taints, allocatable)
    others = rows(state.cluster, kinds.POD.name).exclude(pk__in=[pod.pk for pod in state.pods])
    for pod in map(PodSummary.read, others.values_list("summary", flat=True).iterator()):
        if (node := nodes.get(pod.node)) and pod.phase not in {"Succeeded", "Failed"}:
            node.free = {name: amount - pod.requests[name] for name, amount in node.free.items()}
    return list(nodes.values())


def check_capacity(objects: list[Object], nodes: list[Capacity]) -> Iterator[Finding]:
    """Only warnings, since a cluster may add nodes by itself. It uses up `nodes` as it places pods.

    Raw values can render a field in any shape. That is passed over here, for the API server's dry run to name.
    """
    for obj in objects:
        if obj["kind"] != kinds.DEPLOYMENT.name:
            continue
        spec, replicas = mapping_at(obj, "spec", "template", "spec"), number_at(obj, "spec", "replicas")
        desired = 1 if replicas is None else replicas
        requests, allowed = pods.requests(spec), [node for node in nodes if _admits(node, spec)]
        for placed in range(desired):
            fitting = [node for node in allowed if all(node.free[name] >= requests[name] for name in requests)]
            if not fitting:
                yield _does_not_fit(obj, placed, desired, requests, any_node=bool(allowed))
                break
            emptiest = max(fitting, key=lambda node: node.free["cpu"])
            emptiest.free = {name: emptiest.free[name] - requests[name] for name in requests}


def _admits(node: Capacity, spec: Object) -> bool:
    tolerations = items_at(spec, "tolerations")
    return mapping_at(spec, "nodeSelector").items() <= node.labels.items() and all(
        taint["effect"] == "PreferNoSchedule" or any(tolerates(item, taint) for item in tolerations)
        for taint in node.taints
    )


def _does_not_fit(obj: Object, placed: int, desired: int, requests: dict[str, float], *, any_node: bool) -> Finding:
    if any_node:
        message = _(
            "There is room for %(placed)d of its %(wanted)d pods, which ask for %(cpu)g CPU and %(memory)dMi each."
        )
        message %= {"placed": placed, "wanted": desired, "cpu": requests["cpu"], "memory": requests["memory"] / 2**20}
        fix = _("Lower its requests or replicas, or add a node.")
    else:
        message, fix = (
            _("No ready node takes its pods."),
            _("Check the node selector and the tolerations, or add a node."),
        )
    return Finding(code="no-room", severity=Severity.WARNING, object=title_of(obj), message=message, fix=fix)
