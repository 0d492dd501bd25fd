"""QoS classes and priorities: which a pod has, and which go together."""

from console.core.messages import gettext as _
from console.kube.objects import Object, dig

QOS_LABEL = "koordinator.sh/qosClass"
TIER_LABEL = "koordinator.sh/priority-class"
"""Koordinator goes by this before the value of a pod's priority. Kubernetes ignores it."""
QOS_CLASSES = ("LSE", "LSR", "LS", "BE", "SYSTEM")
PINNED = ("LSE", "LSR")
PROD, MID, BATCH, FREE = PRIORITIES = ("koord-prod", "koord-mid", "koord-batch", "koord-free")
SCHEDULER = "koord-scheduler"
GANG_NAME, GANG_SIZE = (f"gang.scheduling.koordinator.sh/{key}" for key in ("name", "min-available"))

_BY_KUBERNETES = {"Guaranteed": "LSR", "Burstable": "LS", "BestEffort": "BE"}
_BY_THOUSAND = {9: PROD, 7: MID, 5: BATCH, 3: FREE}


def qos_of(pod: Object) -> str:
    labelled = dig(pod, "metadata", "labels", QOS_LABEL)
    return str(labelled) if labelled in QOS_CLASSES else _BY_KUBERNETES.get(dig(pod, "status", "qosClass"), "LS")


def priority_of(pod: Object) -> str:
    by_value = _BY_THOUSAND.get(dig(pod, "spec", "priority", default=0) // 1000)
    named = dig(pod, "metadata", "labels", TIER_LABEL, default=by_value)
    return str(named) if named in PRIORITIES else BATCH if qos_of(pod) == "BE" else PROD


def why_refused(qos: str, priority: str) -> str:
    """Koordinator's objection to pods with this pair, if it has one. Either may be empty."""
    if qos == "BE" and priority not in (MID, BATCH, FREE):
        return _("Koordinator refuses BE pods unless their priority is koord-batch, koord-mid or koord-free.")
    if qos == "LSR" and priority != PROD:
        return _("Koordinator refuses LSR pods unless their priority is koord-prod.")
    if priority == BATCH and qos != "BE":
        return _("Koordinator refuses pods on batch resources unless their QoS class is BE.")
    return ""
