"""What the switch for reclaimed capacity, gang scheduling and a quota write into a cluster's templates. Pure."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from colocation.core import reclaimed
from colocation.core.amounts import RESOURCES, number
from colocation.core.qos_classes import PINNED, PROD, QOS_LABEL, SCHEDULER
from colocation.quotas.actions import LABEL as QUOTA_LABEL
from console.kube import kinds
from console.kube.nested import items_at, made_at, mapping_at, put, text_at
from console.kube.objects import Object, dig
from ray_mgmt.core import gangs
from ray_mgmt.core.gangs import has_gang, set_gang
from ray_mgmt.core.manifests import Manifest
from ray_mgmt.core.worker_groups import cluster_spec

_MARKS_ANNOTATION = "raydeck.io/marks"
"""Lists which of `_MARKS` the console has set on a pod template, since it only ever removes its own."""
_MARKS = {
    "priority": ("spec", "priorityClassName"),
    "qos": ("metadata", "labels", QOS_LABEL),
    "scheduler": ("spec", "schedulerName"),
}
_OBJECT_STORE_PARAM = "object-store-memory"
_SMALLEST_OBJECT_STORE = 80 * 2**20


@dataclass(frozen=True)
class Placement:
    """Which schedulers can place a Ray cluster's pods."""

    scheduler: str = ""
    """The name of Koordinator's scheduler, if pods may use it."""
    by_volcano: bool = False


def is_reclaimed(group: Object) -> bool:
    return reclaimed.is_reclaimed(group.get("template"))


def quota_of(spec: Object) -> str:
    return next(
        filter(None, (text_at(group, "template", "metadata", "labels", QUOTA_LABEL) for group in _groups(spec))), ""
    )


def switch(spec: Object, group: Object, *, on: bool) -> None:
    """The template keeps plain cpu and memory, from which KubeRay tells Ray its size. The profile rewrites the pod."""
    put(made_at(group, "template"), ("metadata", "labels", reclaimed.LABEL), reclaimed.VALUE if on else None)
    if on:
        _equalize_requests_and_limits(group)
        # Ray would size its store by the node's memory, since koordlet may set the limit only after it has started.
        made_at(group, "rayStartParams").setdefault(_OBJECT_STORE_PARAM, object_store_size(_memory_limit(group)))
    elif dig(group, "rayStartParams", _OBJECT_STORE_PARAM) == object_store_size(_memory_limit(group)):
        del group["rayStartParams"][_OBJECT_STORE_PARAM]
    protect_head(spec)


def resized(group: Object, old_memory: str) -> None:
    """After a reclaimed group's resources have changed. A store whose size someone chose stays."""
    _equalize_requests_and_limits(group)
    if dig(group, "rayStartParams", _OBJECT_STORE_PARAM) in (None, object_store_size(old_memory)):
        made_at(group, "rayStartParams")[_OBJECT_STORE_PARAM] = object_store_size(_memory_limit(group))


def protect_head(spec: Object) -> None:
    is_needed = any(map(is_reclaimed, items_at(spec, "workerGroupSpecs")))
    if is_needed:
        _equalize_requests_and_limits(made_at(spec, "headGroupSpec"))
    _mark(made_at(spec, "headGroupSpec", "template"), "qos", "LS", on=is_needed)
    drop_head_priority(spec)


def own_marks(template: Any) -> set[str]:
    return set(text_at(template, "metadata", "annotations", _MARKS_ANNOTATION).split())


def has_head_priority(spec: Object) -> bool:
    """Earlier releases gave the head koord-prod, with which it preempts ordinary pods."""
    return "priority" in own_marks(dig(spec, "headGroupSpec", "template"))


def drop_head_priority(spec: Object) -> None:
    if has_head_priority(spec):
        template = spec["headGroupSpec"]["template"]
        # An operator has pinned it since, and Koordinator refuses that without the priority.
        is_pinned = dig(template, "metadata", "labels", QOS_LABEL) in PINNED
        _mark(template, "priority", "" if is_pinned else PROD, on=False)


def _mark(template: Object, name: str, value: str, *, on: bool) -> None:
    annotation = ("metadata", "annotations", _MARKS_ANNOTATION)
    own, current = own_marks(template), dig(template, *_MARKS[name])
    if on and not current:
        put(template, _MARKS[name], value)
        own.add(name)
    elif not on and name in own:
        put(template, _MARKS[name], None if current == value else current)
        own.remove(name)
    put(template, annotation, " ".join(sorted(own)))


def with_own_gang(manifest: Manifest) -> Manifest:
    """A copy or another run of an object must not join the gang of the first, nor keep an earlier release's marks."""
    obj = copy.deepcopy(manifest.obj)
    drop_head_priority(spec := cluster_spec(obj))
    if has_gang(spec):
        set_gang(obj, spec, on=True)
    return manifest if obj == manifest.obj else replace(manifest, obj=obj)


def replaces_pods(obj: Object) -> bool:
    """Whether KubeRay answers any change of a template with new pods."""
    return obj["kind"] == kinds.RAY_SERVICE.name or text_at(obj, "spec", "upgradeStrategy", "type") == "Recreate"


def bring_up_to_date(obj: Object) -> None:
    """After a change of its groups or their sizes. It changes templates: see `replaces_pods`."""
    drop_head_priority(spec := cluster_spec(obj))
    if has_gang(spec):
        gangs.add_new_groups(spec)
        gangs.resize(spec)


def update_gang_if_safe(obj: Object) -> None:
    """Updates the gang unless that would replace running pods. Then the watcher does it before the next start."""
    if not replaces_pods(obj):
        bring_up_to_date(obj)


def set_quota(spec: Object, name: str) -> None:
    for group in _groups(spec):
        put(made_at(group, "template"), ("metadata", "labels", QUOTA_LABEL), name)


def name_scheduler(spec: Object, placement: Placement) -> None:
    """Sets Koordinator's scheduler on the pods that need it. One that somebody else has named is left alone."""
    for group in _groups(spec):
        is_needed = is_reclaimed(group) or has_gang(spec) or quota_of(spec)
        is_pinned = dig(group, "template", "metadata", "labels", QOS_LABEL) in PINNED
        if not is_pinned:
            _mark(made_at(group, "template"), "scheduler", SCHEDULER, on=bool(is_needed and placement.scheduler))


def object_store_size(memory: str) -> str:
    """The object store's size in bytes: 30 % of the memory, which is Ray's default."""
    return str(max(int(number(memory) * 0.3), _SMALLEST_OBJECT_STORE))


def _groups(spec: Object) -> list[Object]:
    return [*filter(None, [mapping_at(spec, "headGroupSpec")]), *items_at(spec, "workerGroupSpecs")]


def _memory_limit(group: Object) -> str:
    return text_at(group, "template", "spec", "containers", 0, "resources", "limits", "memory")


def _equalize_requests_and_limits(group: Object) -> None:
    container = mapping_at(group, "template", "spec", "containers", 0)
    for name in RESOURCES:
        amount = dig(container, "resources", "limits", name) or dig(container, "resources", "requests", name)
        for bound in ("requests", "limits") if amount else ():
            put(container, ("resources", bound, name), amount)
