"""Finding a Ray object's groups, by name or by a pod's labels. Pure."""

from collections.abc import Mapping

from django.utils.translation import gettext as _

from console.kube.objects import Object, dig
from console.problems import Missing
from ray_mgmt import specs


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
    if pod_labels.get("ray.io/node-type") == "head":
        head: Object | None = dig(cluster_spec(obj), "headGroupSpec")
        return head
    return groups_by_name(obj).get(pod_labels.get("ray.io/group", ""))


def is_orphan(obj: Object, pod_labels: Mapping[str, str]) -> bool:
    """The operator looks after pods group by group, so it never removes those of a group that is gone."""
    return pod_labels.get("ray.io/node-type") == "worker" and template_of(obj, pod_labels) is None
