"""Which ConfigMaps and Services are deleted with a Ray object. Pure: `changes/nearby_objects.py` finds them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import Object, dig, digest_of, selects
from ray_mgmt.core.manifests import CREATED_WITH_ANNOTATION, OPERATION_ANNOTATION
from ray_mgmt.core.specs import config_maps_used_by, mappings_in

# One `kubectl create -f` makes its objects within a moment of each other.
_SAME_COMMAND = timedelta(seconds=2)
# An object that one of these owns is made from its owner's template, so checking the owner is enough.
_TEMPLATE_OWNERS = {
    (kind.group, kind.name) for kind in (kinds.RAY_JOB, kinds.RAY_SERVICE, kinds.RAY_CLUSTER, kinds.JOB, kinds.CRON_JOB)
}

FindUser = Callable[[Object, str, set[str]], str | None]
"""`user_of`, among objects of its own finding."""


@dataclass(frozen=True)
class Dependent:
    kind: str
    name: str
    uid: str
    goes: bool
    """Whether it is deleted unless the user says otherwise."""
    in_use: bool
    """If so, it is never deleted."""
    reason: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


@dataclass(frozen=True)
class NamespaceObjects:
    """The objects of a namespace that matter to a deletion. Every one has its `kind`."""

    candidates: list[Object]
    """ConfigMaps and Services."""
    users: list[Object]
    """Whatever can mount a ConfigMap, be selected by a Service, or route to one."""


def created_with(owner: str) -> Object:
    """The metadata of what comes with the Ray object `Kind/name`. The label is there to select it by."""
    return {"annotations": {CREATED_WITH_ANNOTATION: owner}, "labels": {CREATED_WITH_ANNOTATION: digest_of(owner)}}


def dependents(
    workload: Object, ray_clusters: set[str], candidates: Iterable[Object], find_user: FindUser
) -> list[Dependent]:
    """`ray_clusters` names the RayClusters that are deleted with the workload: itself, or those that it owns."""
    related = (item for item in candidates if _belongs(item, workload, ray_clusters))
    return [_dependent(item, workload, find_user(item, workload["metadata"]["uid"], ray_clusters)) for item in related]


def user_of(item: Object, workload_uid: str, ray_clusters: set[str], among: Iterable[Object]) -> str | None:
    """Something else that uses the ConfigMap or Service, as `Kind/name`."""
    for other in among:
        meta = other["metadata"]
        is_deleted = meta["uid"] == workload_uid or "deletionTimestamp" in meta
        # The label alone does not make it go with the Ray cluster.
        goes_too = dig(meta, "labels", "ray.io/cluster") in ray_clusters and is_from_template(other)
        if not (is_deleted or goes_too) and _uses(other, item):
            return f"{other['kind']}/{meta['name']}"
    return None


def is_from_template(obj: Object) -> bool:
    """By the owner's group too, since Volcano also has a kind called Job."""
    owners = dig(obj, "metadata", "ownerReferences", default=[])
    return any((owner["apiVersion"].rpartition("/")[0], owner["kind"]) in _TEMPLATE_OWNERS for owner in owners)


def _uses(other: Object, item: Object) -> bool:
    name = item["metadata"]["name"]
    if item["kind"] == kinds.CONFIG_MAP.name:
        return not is_from_template(other) and name in config_maps_used_by(other)
    if other["kind"] == kinds.INGRESS.name:
        return any(dig(mapping, "service", "name") == name for mapping in mappings_in(other.get("spec")))
    labels = dig(other, "metadata", "labels", default={})
    return other["kind"] == kinds.POD.name and selects(dig(item, "spec", "selector", default={}), labels)


def _belongs(item: Object, workload: Object, ray_clusters: set[str]) -> bool:
    meta = item["metadata"]
    # What has an owner goes or stays with that owner.
    if meta.get("ownerReferences"):
        return False
    if dig(meta, "annotations", CREATED_WITH_ANNOTATION) == f"{workload['kind']}/{workload['metadata']['name']}":
        return True
    if item["kind"] == kinds.CONFIG_MAP.name:
        return meta["name"] in config_maps_used_by(workload) - {"kube-root-ca.crt"}
    selector = dig(item, "spec", "selector", default={})
    identifiers = {f"{name}-{role}" for name in ray_clusters for role in ("head", "worker")}
    return selector.get("ray.io/cluster") in ray_clusters or selector.get("ray.io/identifier") in identifiers


def _dependent(item: Object, workload: Object, user: str | None) -> Dependent:
    meta = item["metadata"]
    if user:
        goes, reason = False, _("%(user)s uses it too.") % {"user": user}
    elif manager := dig(meta, "labels", "app.kubernetes.io/managed-by"):
        goes, reason = False, _("%(manager)s manages it.") % {"manager": manager}
    elif came_with(item, workload):
        goes, reason = True, _("It came with a Ray workload, and nothing else uses it.")
    elif item["kind"] == kinds.SERVICE.name:
        goes, reason = True, _("It leads only to these pods.")
    else:
        goes, reason = False, _("It was created separately, so it may be meant to last.")
    return Dependent(item["kind"], meta["name"], meta["uid"], goes, in_use=bool(user), reason=reason)


def came_with(item: Object, workload: Object) -> bool:
    return bool(dig(item, "metadata", "annotations", CREATED_WITH_ANNOTATION)) or _from_one_command(item, workload)


def _from_one_command(item: Object, workload: Object) -> bool:
    """Whether one kubectl command created both, judging by the time. It leaves no other trace of that."""
    if any(dig(obj, "metadata", "annotations", OPERATION_ANNOTATION) for obj in (item, workload)):
        return False
    first, second = (datetime.fromisoformat(obj["metadata"]["creationTimestamp"]) for obj in (item, workload))
    return abs(first - second) <= _SAME_COMMAND
