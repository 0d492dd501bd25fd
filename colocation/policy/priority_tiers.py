"""Whether a cluster can run the pods of one of Koordinator's priorities."""

from colocation.core.installation import Installation
from colocation.core.nodes import has_mid_tier
from colocation.core.qos_classes import BATCH, MID
from colocation.policy import known_settings
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.effective import of_cluster
from console.clusters.credentials import client_for
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import asking_cluster, refusal
from console.kube.kinds import PRIORITY_CLASS


def why_unserved(koordinator: Installation, priority: str) -> Finding | None:
    """An error, if no node offers the resources that a profile would give such pods."""
    if priority == MID and not has_mid_tier(koordinator.cluster):
        return Finding(
            code="no-mid-tier",
            field="priority",
            message=_("No node offers mid CPU and memory, so pods that a profile moves there would wait for ever."),
            fix=_("Choose koord-batch for reclaimed capacity, or koord-prod for ordinary capacity."),
        )
    if priority == BATCH and not of_cluster(PolicyConfigMaps.mirrored(koordinator).policy)[known_settings.LENDING]:
        return Finding(
            code="not-lending",
            field="priority",
            message=_("No node lends capacity, so its pods would wait for ever."),
            fix=_("Switch lending on in the policy first."),
        )
    return None


def require_priority_class(koordinator: Installation, name: str) -> None:
    """Refuses a class that the cluster lacks. For koord-batch, the console writes a class of its own."""
    if name in ("", BATCH):
        return
    with asking_cluster(), client_for(koordinator.cluster) as client:
        if client.find(PRIORITY_CLASS, "", name) is None:
            message = _("The cluster has no PriorityClass %(name)s, so new pods would be refused.") % {"name": name}
            raise refusal("priority", message, "priority-missing")
