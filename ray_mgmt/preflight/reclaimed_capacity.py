"""Whether a cluster can run workers on reclaimed capacity, how many fit, and which scheduling features they lack."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from addons.catalog.kuberay import KUBERAY
from addons.releases.status import components_of
from colocation.core import kinds
from colocation.core.amounts import RESOURCES, Amounts, as_quantity
from colocation.core.installation import Installation
from colocation.core.nodes import Node, nodes_of
from colocation.core.summaries import NodeColocation
from colocation.policy import known_settings
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.effective import of_cluster
from console.core import messages
from console.core.messages import gettext as _
from console.kube import pods
from console.kube.kinds import DEPLOYMENT
from console.kube.objects import Object, dig
from console.mirror.registry import extend
from console.mirror.summaries import NodeSummary, Summary
from ray_mgmt.core.reclaimed import Placement
from ray_mgmt.preflight.capacity import obstacle_on


@dataclass(frozen=True)
class ReclaimedCapacity:
    obstacle: str
    """Why the switch cannot be used, if it cannot."""
    workers: int
    loss: str
    head: str = ""
    """Why a head of the size asked about would wait, if it would."""


@dataclass(frozen=True, kw_only=True)
class BatchSchedulerSummary(Summary):
    """What this module adds to a Deployment's summary."""

    batch_scheduler: str = ""
    """The value of the KubeRay operator's `--batch-scheduler`."""


def placement_on(installation: Installation, obj: Object | None = None) -> Placement:
    summaries = components_of(KUBERAY, installation.cluster).values_list("summary", flat=True)
    schedulers = {BatchSchedulerSummary.read(summary).batch_scheduler for summary in summaries}
    by_volcano = "volcano" in schedulers or dig(obj, "metadata", "labels", "ray.io/scheduler-name") == "volcano"
    return Placement("" if by_volcano else installation.scheduler, by_volcano)


def why_not(installation: Installation) -> str:
    if not installation.installed:
        return _("Koordinator is not installed. An operator can install it from the plugin center.")
    if not installation.serves(kinds.PROFILE) or not installation.gate("koord-manager", "PodMutatingWebhook"):
        return _("This Koordinator does not apply colocation profiles, which move pods to reclaimed capacity.")
    if not of_cluster(PolicyConfigMaps.mirrored(installation).policy)[known_settings.LENDING]:
        return _("The nodes lend no capacity. An operator can switch that on under Colocation, Policy.")
    return ""


def scheduler_limitations(installation: Installation, placement: Placement) -> str:
    if placement.by_volcano:
        return _(
            "Volcano places the workers, so they get no load-aware placement and no elastic quota. Its own gangs apply."
        )
    if installation.dialect.is_ack:
        return _(
            "ACK's own scheduler places the workers. This form's gang scheduling and elastic quota are not available "
            "there."
        )
    if not placement.scheduler:
        return _(
            "There is no koord-scheduler, so the default one places the workers: without regard to real load, gangs "
            "or elastic quotas."
        )
    return ""


def capacity_for(
    installation: Installation,
    each: Amounts,
    selector: Mapping[str, str],
    tolerations: Sequence[Object],
    obj: Object | None = None,
) -> ReclaimedCapacity:
    if obstacle := why_not(installation):
        return ReclaimedCapacity(obstacle, 0, "")
    open_nodes = _open_nodes(
        nodes_of(installation.cluster), {"nodeSelector": dict(selector), "tolerations": list(tolerations)}
    )
    workers = sum(_workers_fitting(node, each) for node in open_nodes)
    return ReclaimedCapacity("", workers, scheduler_limitations(installation, placement_on(installation, obj)))


def why_no_capacity(
    installation: Installation, specs: Sequence[Object], leaving: Collection[tuple[str, str]] = ()
) -> str:
    """Why a head, then a submitter, would not fit on ordinary capacity, or "". They replace the `leaving` pods."""
    every = nodes_of(installation.cluster)
    free: dict[str, Amounts] = {}
    for index, spec in enumerate(specs):
        asked, nodes = Amounts(**pods.requests(spec)), _open_nodes(every, spec)
        for node in nodes:
            staying = (pod.requests for pod in node.pods if (pod.namespace, pod.name) not in leaving)
            free.setdefault(node.name, node.allocatable - sum(staying, Amounts()))
        if fitting := [node.name for node in nodes if not asked or free[node.name].holds(asked)]:
            free[min(fitting, key=lambda name: free[name].cpu)] -= asked
            continue
        message = (
            _("The job's submitter needs %(cpu)s CPUs and %(memory)s of ordinary capacity, which no node has left.")
            if index
            else _("The head needs %(cpu)s CPUs and %(memory)s of ordinary capacity, which no node has left.")
        )
        amounts = {name: as_quantity(name, asked[name]) for name in RESOURCES}
        return messages.join(message % amounts, _("It displaces no other pod, so it would wait."))
    return ""


def _workers_fitting(node: Node, each: Amounts) -> int:
    free_slots = max(NodeColocation.of(node.row).pods - len(node.pods), 0)
    return min(((node.reclaimable or Amounts()) - node.reclaimed).holds(each), free_slots)


def _open_nodes(nodes: list[Node], spec: Object) -> list[Node]:
    return [node for node in nodes if node.row.status == "Ready" and not obstacle_on(_as_object(node), spec, {})]


def _as_object(node: Node) -> Object:
    taints = NodeSummary.of(node.row).taints
    return {"metadata": {"name": node.name, "labels": node.row.labels}, "spec": {"taints": taints}}


def _batch_scheduler(deployment: Object) -> str:
    arguments = " ".join(dig(deployment, "spec", "template", "spec", "containers", 0, "args", default=[]))
    return found[1] if (found := re.search(r"--batch-scheduler[= ](\S+)", arguments)) else ""


def extend_mirror() -> None:
    extend(DEPLOYMENT, "batch_scheduler", _batch_scheduler)
