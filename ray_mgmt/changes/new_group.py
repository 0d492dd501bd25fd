"""Adding a worker group, which is an edit that starts from a copy of another group."""

import copy
from collections.abc import Mapping
from typing import Any

from colocation.quotas.actions import LABEL as QUOTA_LABEL
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Refused
from console.kube.nested import mapping_at, put
from console.kube.objects import Object, dig, pick
from console.kube.pods import is_gpu
from ray_mgmt.changes import editing
from ray_mgmt.core import reclaimed
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.gpus import NVIDIA
from ray_mgmt.core.worker_groups import SIZE_KEYS, groups_by_name, is_autoscaled, resized, worker_groups
from ray_mgmt.objects.queries import RayObject

# The rest of a head's container, such as its ports and probes, would be wrong on a worker.
_FROM_HEAD = ("image", "imagePullPolicy", "env", "envFrom", "volumeMounts", "resources", "securityContext")


def review_new_group(ray: RayObject, values: Mapping[str, Any]) -> editing.Review:
    live = editing.editable(ray)
    edited = clean_manifest(live)
    # At the end, since the autoscaler addresses groups by their position.
    edited["spec"]["workerGroupSpecs"] = [*worker_groups(edited), new_group(edited, values)]
    return editing.review(ray, live, editing.as_manifest(edited))


def title_of(ray: RayObject, name: str) -> str:
    return _("Add the group %(group)s to %(name)s") % {"group": name, "name": ray.row.name}


def new_group(ray_cluster: Object, values: Mapping[str, Any]) -> Object:
    """Pure. Raises Refused."""
    groups, name, like = groups_by_name(ray_cluster), values["name"], values.get("like")
    if name in groups or name == "headgroup":
        raise _refusal("name", _("There is already a group called “%(name)s”.") % {"name": name})
    if like and like not in groups:
        raise _refusal("like", _("It has no worker group called “%(name)s”.") % {"name": like})
    group = copy.deepcopy(groups[like] if like else _like_head(ray_cluster))
    group.pop("suspend", None)
    container = dig(group, "template", "spec", "containers", 0, default={})
    container.update(pick(values, "image"))
    _set_resources(group, container, values)
    autoscaled, asked = is_autoscaled(ray_cluster), pick(values, *SIZE_KEYS)
    size = {"replicas": 0, "minReplicas": 0, "maxReplicas": 1 if autoscaled else 0}
    if autoscaled:
        size["maxReplicas"] = max(asked.get("min_replicas", 0), 1)
        size |= resized(size, asked, autoscaled=True) if asked else {}
        size["replicas"] = size["minReplicas"]
    else:
        size |= resized(size, asked or {"replicas": 1}, autoscaled=False)
        size["minReplicas"] = size["replicas"]
    return group | size | {"groupName": name}


def _like_head(ray_cluster: Object) -> Object:
    reclaimed.drop_head_priority(spec := copy.deepcopy(ray_cluster["spec"]))
    pod = dig(spec, "headGroupSpec", "template", "spec", default={})
    container = {"name": "ray-worker", **pick(dig(pod, "containers", 0, default={}), *_FROM_HEAD)}
    template = {"spec": pod | {"containers": [container]}}
    put(template, ("metadata", "labels", QUOTA_LABEL), reclaimed.quota_of(spec))
    return {"rayStartParams": {}, "template": template}


def _set_resources(group: Object, container: Object, values: Mapping[str, Any]) -> None:
    resources = container.setdefault("resources", {})
    gpu = next((name for name in dig(resources, "limits", default={}) if is_gpu(name)), NVIDIA)
    table = [("cpu", "cpu", "num-cpus"), ("memory", "memory", "memory"), ("gpus", gpu, "num-gpus")]
    for key, name, parameter in (row for row in table if row[0] in values):
        # A copied start parameter, or an entry in the group's own `resources`, would tell Ray the old amount.
        dig(group, "rayStartParams", default={}).pop(parameter, None)
        stated = mapping_at(group, "resources").items()
        put(group, "resources", {entry: amount for entry, amount in stated if _field_of(entry) != key})
        for side in ("requests", "limits"):
            resources.setdefault(side, {}).pop(name, None)
            resources[side] |= {name: str(values[key])} if values[key] else {}


def _field_of(resource: str) -> str:
    """The form field for an entry of a group's `resources`. KubeRay reads these names in any case."""
    return "gpus" if is_gpu(resource.lower()) else resource.lower()


def _refusal(field: str, message: str) -> Refused:
    return Refused([Finding(code="group", field=field, message=message)])
