"""A Ray object's groups: finding them, their replicas, and what to write for another size. Pure."""

from collections.abc import Mapping

from console.core.messages import gettext as _
from console.core.problems import Missing, Refused, refusal
from console.kube.objects import Object, dig, pick
from console.kube.pods import NODE_TYPE_LABEL
from ray_mgmt.core import specs

UNLIMITED = 2**31 - 1
SIZE_KEYS = {"replicas": "replicas", "min_replicas": "minReplicas", "max_replicas": "maxReplicas"}


def cluster_spec(obj: Object) -> Object:
    return (specs.cluster_spec(obj) or ("", {}))[1]


def is_autoscaled(obj: Object) -> bool:
    return bool(cluster_spec(obj).get("enableInTreeAutoscaling"))


def worker_groups(obj: Object) -> list[Object]:
    return [group for _path, group in specs.entries(cluster_spec(obj), "workerGroupSpecs", "")]


def groups_by_name(obj: Object) -> dict[str, Object]:
    return {str(group.get("groupName")): group for group in worker_groups(obj)}


def group_of(obj: Object, name: str) -> Object:
    if (group := groups_by_name(obj).get(name)) is None:
        raise Missing(_("It has no worker group called “%(name)s”.") % {"name": name})
    return group


def template_of(obj: Object, pod_labels: Mapping[str, str]) -> Object | None:
    """The head's or the worker group's spec that a pod belongs to. None if that group is gone."""
    if pod_labels.get(NODE_TYPE_LABEL) == "head":
        head: Object | None = dig(cluster_spec(obj), "headGroupSpec")
        return head
    return groups_by_name(obj).get(pod_labels.get("ray.io/group", ""))


def is_orphan(obj: Object, pod_labels: Mapping[str, str]) -> bool:
    """The operator looks after pods group by group, so it never removes those of a group that is gone."""
    return pod_labels.get(NODE_TYPE_LABEL) == "worker" and template_of(obj, pod_labels) is None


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
        # The operator silently clamps replicas to the minimum and the maximum.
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
    return refusal(field, message, "size")
