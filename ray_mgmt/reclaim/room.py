"""Whether a cluster can run workers on reclaimed capacity, how many, and what they would go without."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _

from addons.catalog.kuberay import KUBERAY
from addons.status import components_of
from colocation import kinds
from colocation.amounts import Amounts
from colocation.nodes import Node, nodes_of
from colocation.policy import table
from colocation.policy.effective import of_cluster
from colocation.policy.stored import Stored
from colocation.site import Site
from console.kube.kinds import DEPLOYMENT
from console.kube.objects import Object, dig
from console.mirror.registry import extend
from ray_mgmt.preflight.room import obstacle_on
from ray_mgmt.reclaim.marks import Placement


@dataclass(frozen=True)
class ReclaimedRoom:
    obstacle: str
    """Why the switch cannot be used, if it cannot."""
    workers: int
    loss: str


def placement_on(site: Site, obj: Object | None = None) -> Placement:
    operators = components_of(KUBERAY, site.cluster).values_list("summary__batch_scheduler", flat=True)
    by_volcano = "volcano" in operators or dig(obj, "metadata", "labels", "ray.io/scheduler-name") == "volcano"
    return Placement("" if by_volcano else site.scheduler, by_volcano)


def why_not(site: Site) -> str:
    if not site.installed:
        return _("Koordinator is not installed. An operator can install it from the plugin center.")
    if not site.serves(kinds.PROFILE) or not site.gate("koord-manager", "PodMutatingWebhook"):
        return _("This Koordinator does not apply colocation profiles, which move pods to reclaimed capacity.")
    if not of_cluster(Stored.mirrored(site).policy)[table.LENDING]:
        return _("The nodes lend no capacity. An operator can switch that on under Colocation, Policy.")
    return ""


def loss_under(site: Site, placement: Placement) -> str:
    if placement.by_volcano:
        return _(
            "Volcano places the workers, so they get no load-aware placement and no elastic quota. Its own gangs apply."
        )
    if site.dialect.is_ack:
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


def room_for(
    site: Site, each: Amounts, selector: Mapping[str, str], tolerations: Sequence[Object], obj: Object | None = None
) -> ReclaimedRoom:
    if obstacle := why_not(site):
        return ReclaimedRoom(obstacle, 0, "")
    spec = {"nodeSelector": dict(selector), "tolerations": list(tolerations)}
    open_nodes = [
        node
        for node in nodes_of(site.cluster)
        if node.row.status == "Ready" and not obstacle_on(_as_object(node), spec, {})
    ]
    workers = sum(
        min(((node.reclaimable or Amounts()) - node.reclaimed).holds(each), max(node.facts["pods"] - len(node.pods), 0))
        for node in open_nodes
    )
    return ReclaimedRoom("", workers, loss_under(site, placement_on(site, obj)))


def _as_object(node: Node) -> Object:
    return {"metadata": {"name": node.name, "labels": node.row.labels}, "spec": {"taints": node.row.summary["taints"]}}


def _batch_scheduler(deployment: Object) -> str:
    arguments = " ".join(dig(deployment, "spec", "template", "spec", "containers", 0, "args", default=[]))
    return found[1] if (found := re.search(r"--batch-scheduler[= ](\S+)", arguments)) else ""


extend(DEPLOYMENT, "batch_scheduler", _batch_scheduler)
