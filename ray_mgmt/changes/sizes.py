"""How many replicas a worker group has, and what to write for another number. Pure."""

from collections.abc import Mapping

from django.utils.translation import gettext as _

from console.findings import Finding
from console.kube.objects import Object, pick
from console.problems import Refused

UNLIMITED = 2**31 - 1
SIZE_KEYS = {"replicas": "replicas", "min_replicas": "minReplicas", "max_replicas": "maxReplicas"}


def size_of(group: Object) -> dict[str, int]:
    """With the CRD's defaults."""
    return {"replicas": 0, "minReplicas": 0, "maxReplicas": UNLIMITED} | pick(group, *SIZE_KEYS.values())


def desired(group: Object) -> int:
    """The replicas that the operator keeps, which are not always those asked for."""
    size = size_of(group)
    return 0 if group.get("suspend") else min(max(size["replicas"], size["minReplicas"]), size["maxReplicas"])


def resized(group: Object, asked: Mapping[str, int], *, autoscaled: bool) -> dict[str, int]:
    """The fields to write for `asked`, which is keyed as the API is. Raises Refused."""
    size, given = size_of(group), {SIZE_KEYS[key]: value for key, value in asked.items()}
    if not autoscaled:
        if bounds := sorted(asked.keys() - {"replicas"}):
            raise _refusal(bounds[0], _("This Ray cluster has no autoscaler. Give the number of replicas."))
        if not asked:
            raise _refusal("replicas", _("Give the number of replicas."))
        # The operator holds replicas between the two without a word.
        count = asked["replicas"]
        return given | {"minReplicas": min(size["minReplicas"], count), "maxReplicas": max(size["maxReplicas"], count)}
    if "replicas" in asked or not asked:
        message = _("The autoscaler sets the number of replicas. Give a minimum, a maximum or both.")
        raise _refusal("replicas" if asked else "min_replicas", message)
    size |= given
    if size["minReplicas"] > size["maxReplicas"]:
        message = _("The minimum, %(minReplicas)d, is above the maximum, %(maxReplicas)d.") % size
        raise _refusal(max(asked), message)
    return given


def _refusal(field: str, message: str) -> Refused:
    return Refused([Finding(code="size", field=field, message=message)])
