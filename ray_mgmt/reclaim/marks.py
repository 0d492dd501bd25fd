"""What the switch for reclaimed capacity, gang scheduling and a quota write into a cluster's templates. Pure."""

import copy
from dataclasses import dataclass, replace

from colocation import reclaimed
from colocation.amounts import RESOURCES, number
from colocation.classes import PINNED, PROD, QOS_LABEL, SCHEDULER
from colocation.quotas.actions import LABEL as QUOTA_LABEL
from console.kube.objects import Object, dig
from console.kube.trees import items_at, made_at, mapping_at, number_at, put, text_at
from ray_mgmt.changes.groups import cluster_spec
from ray_mgmt.manifests import Manifest

GANG_NAME, _GANG_SIZE = (f"gang.scheduling.koordinator.sh/{key}" for key in ("name", "min-available"))
_OWN_GANG = "raydeck.io/gang"
_OWN_MARKS = "raydeck.io/marks"
"""Names those that the console has added to a template, since only they are taken off again."""
_MARKS = {
    "priority": ("spec", "priorityClassName"),
    "qos": ("metadata", "labels", QOS_LABEL),
    "scheduler": ("spec", "schedulerName"),
}
_STORE = "object-store-memory"
_SMALLEST_STORE = 80 * 2**20


@dataclass(frozen=True)
class Placement:
    """Who can place a Ray cluster's pods."""

    scheduler: str = ""
    """Koordinator's, if pods may name it."""
    by_volcano: bool = False


def is_reclaimed(group: Object) -> bool:
    return reclaimed.is_reclaimed(group.get("template"))


def has_gang(spec: Object) -> bool:
    return bool(dig(spec, "headGroupSpec", "template", "metadata", "annotations", _OWN_GANG))


def quota_of(spec: Object) -> str:
    return next(
        filter(None, (text_at(group, "template", "metadata", "labels", QUOTA_LABEL) for group in _groups(spec))), ""
    )


def switch(spec: Object, group: Object, *, on: bool) -> None:
    """The template keeps plain cpu and memory, from which KubeRay tells Ray its size. The profile rewrites the pod."""
    put(made_at(group, "template"), ("metadata", "labels", reclaimed.LABEL), reclaimed.VALUE if on else None)
    if on:
        _guarantee(group)
        # Ray would size its store by the node's memory, since koordlet may set the limit only after it has started.
        made_at(group, "rayStartParams").setdefault(_STORE, store_for(_memory_limit(group)))
    elif dig(group, "rayStartParams", _STORE) == store_for(_memory_limit(group)):
        del group["rayStartParams"][_STORE]
    protect_head(spec)


def resized(group: Object, old_memory: str) -> None:
    """After a reclaimed group's resources have changed. A store whose size someone chose stays."""
    _guarantee(group)
    if dig(group, "rayStartParams", _STORE) in (None, store_for(old_memory)):
        made_at(group, "rayStartParams")[_STORE] = store_for(_memory_limit(group))


def protect_head(spec: Object) -> None:
    is_needed = any(map(is_reclaimed, items_at(spec, "workerGroupSpecs")))
    if is_needed:
        _guarantee(made_at(spec, "headGroupSpec"))
    for name, value in {"priority": PROD, "qos": "LS"}.items():
        _mark(made_at(spec, "headGroupSpec", "template"), name, value, on=is_needed)


def _mark(template: Object, name: str, value: str, *, on: bool) -> None:
    place = ("metadata", "annotations", _OWN_MARKS)
    own, held = set(text_at(template, *place).split()), dig(template, *_MARKS[name])
    if on and not held:
        put(template, _MARKS[name], value)
        own.add(name)
    elif not on and name in own:
        put(template, _MARKS[name], None if held == value else held)
        own.remove(name)
    put(template, place, " ".join(sorted(own)))


def set_gang(obj: Object, spec: Object, *, on: bool) -> None:
    """Of the head and the fewest workers that it runs with."""
    put(made_at(spec, "headGroupSpec", "template"), ("metadata", "annotations", _OWN_GANG), "true" if on else None)
    name = f"{obj['kind'].lower()}-{text_at(obj, 'metadata', 'name')}"
    size = 1 + sum(_fewest_pods(group, spec) for group in items_at(spec, "workerGroupSpecs"))
    for group in _groups(spec):
        for key, value in {GANG_NAME: name, _GANG_SIZE: str(size)}.items():
            put(made_at(group, "template"), ("metadata", "annotations", key), value if on else None)


def with_own_gang(manifest: Manifest) -> Manifest:
    """A copy or another run of an object must not join the gang of the first."""
    obj = copy.deepcopy(manifest.obj)
    if not has_gang(spec := cluster_spec(obj)):
        return manifest
    set_gang(obj, spec, on=True)
    return replace(manifest, obj=obj)


def set_quota(spec: Object, name: str) -> None:
    for group in _groups(spec):
        put(made_at(group, "template"), ("metadata", "labels", QUOTA_LABEL), name)


def name_scheduler(spec: Object, placement: Placement) -> None:
    """On the pods that need Koordinator's. A name that someone else has given is left alone."""
    for group in _groups(spec):
        is_needed = is_reclaimed(group) or has_gang(spec) or quota_of(spec)
        is_pinned = dig(group, "template", "metadata", "labels", QOS_LABEL) in PINNED
        if not is_pinned:
            _mark(made_at(group, "template"), "scheduler", SCHEDULER, on=bool(is_needed and placement.scheduler))


def store_for(memory: str) -> str:
    """Ray's own share, 30 %."""
    return str(max(int(number(memory) * 0.3), _SMALLEST_STORE))


def _groups(spec: Object) -> list[Object]:
    return [*filter(None, [mapping_at(spec, "headGroupSpec")]), *items_at(spec, "workerGroupSpecs")]


def _memory_limit(group: Object) -> str:
    return text_at(group, "template", "spec", "containers", 0, "resources", "limits", "memory")


def _guarantee(group: Object) -> None:
    container = mapping_at(group, "template", "spec", "containers", 0)
    for name in RESOURCES:
        amount = dig(container, "resources", "limits", name) or dig(container, "resources", "requests", name)
        for bound in ("requests", "limits") if amount else ():
            put(container, ("resources", bound, name), amount)


def _fewest_pods(group: Object, spec: Object) -> int:
    if group.get("suspend"):
        return 0
    least, replicas = (number_at(group, key) or 0 for key in ("minReplicas", "replicas"))
    count = least if spec.get("enableInTreeAutoscaling") else max(least, replicas)
    most = number_at(group, "maxReplicas")
    return (count if most is None else min(count, most)) * (number_at(group, "numOfHosts") or 1)
