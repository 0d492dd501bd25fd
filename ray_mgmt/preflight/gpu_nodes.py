"""Groups with GPUs or other accelerators, against the nodes that could hold them: how many, and of which model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube.objects import Object, dig
from console.kube.quantities import parse_quantity
from ray_mgmt.core import gpus
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.preflight.capacity import check_nodes, obstacle_on
from ray_mgmt.preflight.planned_pods import PlannedPod
from ray_mgmt.preflight.rules.offers import asked_type
from ray_mgmt.preflight.rules.ray_resources import Capacity
from ray_mgmt.preflight.rules.serve_config import serve_demands


def check_gpu_nodes(ray: RayManifest, pods: list[PlannedPod], nodes: Iterable[Object]) -> Iterator[Finding]:
    """Never an error, since the cluster may add nodes. `nodes` is read only if a pod has accelerators."""
    if not (pods := [pod for pod in pods if gpus.accelerators_of_pod(pod.obj["spec"])]):
        return
    trimmed, suitable = [_trimmed(node) for node in nodes], {}
    for pod in pods:
        requests = pod.amounts("requests")
        suitable[pod.source.path] = own = [node for node in trimmed if not obstacle_on(node, pod.obj["spec"], requests)]
        yield from _too_few(pod, own)
    later = [replace(pod, count=1) for pod in pods if not pod.count and ray.autoscaling]
    yield from (replace(item, severity=Severity.INFO) for item in check_nodes(later, trimmed))
    capacity = Capacity(ray)
    for demand in serve_demands(ray, ray.serve_config):
        holders = capacity.holders(demand)
        for name in filter(asked_type, demand.total):
            # A group that states the type offers it on any node.
            if all(name not in offer.running and offer.group["template"].path in suitable for offer in holders):
                places = [node for offer in holders for node in suitable[offer.group["template"].path]]
                yield from map(demand.worded, _other_models(ray, asked_type(name), places, alone=len(holders) == 1))


def _trimmed(node: Object) -> Object:
    return {
        "metadata": {"name": node["metadata"]["name"], "labels": dig(node, "metadata", "labels", default={})},
        "spec": node.get("spec") or {},
        "status": {"allocatable": dig(node, "status", "allocatable", default={})},
    }


def _too_few(pod: PlannedPod, nodes: list[Object]) -> Iterator[Finding]:
    requests = {name: amount for name, amount in pod.amounts("requests").items() if amount > 0}
    room = sum(
        min(int(parse_quantity(node["status"]["allocatable"][name]) / amount) for name, amount in requests.items())
        for node in nodes
    )
    if 0 < room < pod.count:
        message = _("Even when empty, the nodes can hold only %(room)d of these %(count)d pods.")
        fix = _("Ask for less, or add nodes. Until then the rest stay Pending.")
        yield pod.source.warning("no-node-fits", message, fix, room=room, count=pod.count)


def _other_models(ray: RayManifest, wanted: str, nodes: list[Object], *, alone: bool) -> Iterator[Finding]:
    """`alone` if only one group can run it, so that any pod on another model is wasted."""
    labels = [node["metadata"]["labels"] for node in nodes]
    named = [label[1] for own in labels if (label := gpus.model_label(own)) and gpus.accelerator_type(own) != wanted]
    # Ray's names all have a digit, so a label without one does not tell what Ray would find.
    others = [name for name in named if any(map(str.isdigit, name))]
    if not others or not gpus.is_told_by_labels(wanted):
        return
    field, models = ray.service["serveConfigV2"], ", ".join(sorted(set(others)))
    if len(others) == len(labels):
        message = _("It asks for %(wanted)s, and the nodes that can hold its pods have %(models)s.")
        fix = _("Ask for a type that they have, or add a node. Until then it waits.")
        yield field.warning("accelerator-type", message, fix, wanted=wanted, models=models)
    elif alone:
        message = _("It asks for %(wanted)s, and its pods may also be placed on nodes with %(models)s.")
        fix = _("Give the group a node selector for that model.")
        yield field.warning("accelerator-type", message, fix, wanted=wanted, models=models)
