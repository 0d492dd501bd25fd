"""Changing a Ray cluster or a service that Kueue has queued.

Kueue stops an admitted object whose pods no longer match its Workload. Other changes it overlooks: it would go on
counting the old pods, and put the old templates back at the next preemption. So the console queues it anew for both,
and does that to a running one only when asked.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from colocation.core.qos_classes import GANG_NAME, GANG_SIZE
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core import messages
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import asking_cluster
from console.kube import kinds, pods
from console.kube.nested import items_at, made_at, mapping_at, put
from console.kube.objects import Object, dig, pick
from console.kube.quantities import parse_quantity
from ray_mgmt.changes.consequences import needs_new_cluster
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.kueue import PRIORITY_CLASS_LABEL
from ray_mgmt.core.kueue_setup import ELASTIC_GATE, PREFIX, drop_marks, is_elastic, queue_name, templates_by_pod_set
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.core.worker_groups import cluster_spec, desired, is_autoscaled, size_of, worker_groups
from ray_mgmt.objects.changes import owner_reference
from ray_mgmt.preflight.installed_kueue import InstalledKueue
from ray_mgmt.preflight.on_cluster import if_permitted
from ray_mgmt.preflight.queue_checks import check_size
from ray_mgmt.queues.live_workloads import workloads_of

_CODE = "queue-restart"
_DEFAULTS = (("protocol", "TCP"), ("numOfHosts", 1), ("priority", 0))


@dataclass(frozen=True)
class QueuedChange:
    obj: Object
    """As it must be written."""
    requeues: bool = False
    stops: bool = False
    outdated: dict[str, str] = field(default_factory=dict)
    """The UIDs, by name, of the Workloads to delete once it is written."""


def plan_change(kueue: InstalledKueue, live: Object, changed: Object) -> QueuedChange:
    """How a change must be written. Kueue ignores an object with no Workload, unless the change gives it a queue."""
    workloads = workloads_of(kueue.client, live)
    joins = queue_name(changed) and not queue_name(live) and kueue.setup_for(changed).manages
    return queued_change(live, changed, workloads) if workloads or joins else QueuedChange(changed)


def queued_change(live: Object, changed: Object, workloads: list[Object]) -> QueuedChange:
    """Pure."""
    before, after = _as_written(live, live, workloads), _as_written(changed, live, workloads)
    is_running = not cluster_spec(live).get("suspend")
    old, new = _canonical(clean_manifest(before)), _canonical(clean_manifest(after))
    is_alike = queue_name(live) == queue_name(changed) and _shape(old, is_running) == _shape(new, is_running)
    if is_alike and not (is_running and _is_rebuilt(old, new)):
        return QueuedChange(_with_admission(changed, live))
    cluster_spec(after)["suspend"] = True
    if is_elastic(after) and after["kind"] == kinds.RAY_CLUSTER.name:
        # Kueue adds this only at creation, and demands it ever after.
        for template in templates_by_pod_set(after).values():
            made_at(template, "spec").setdefault("schedulingGates", []).append(dict(ELASTIC_GATE))
    outdated = {item["metadata"]["name"]: item["metadata"]["uid"] for item in workloads}
    return QueuedChange(after, requeues=True, stops=is_running, outdated=outdated)


def _copy(obj: Object) -> Object:
    """A deep copy would keep two groups on the one template that a YAML alias gave them."""
    copied: Object = json.loads(json.dumps(obj))
    return copied


def _as_written(obj: Object, live: Object, workloads: list[Object]) -> Object:
    """A copy without what admission added to `live`: Kueue's marks, and its flavors' node labels and tolerations."""
    drop_marks(obj := _copy(obj))
    cluster_spec(obj).pop("suspend", None)
    admitted = templates_by_pod_set(live)
    queued = {item["name"]: item["template"]["spec"] for item in items_at(workloads, 0, "spec", "podSets")}
    for name, template in templates_by_pod_set(obj).items():
        if name not in queued or name not in admitted or not (spec := mapping_at(template, "spec")):
            continue
        now, first = admitted[name]["spec"], queued[name]
        labels = mapping_at(now, "nodeSelector").items() - mapping_at(first, "nodeSelector").items()
        added = [item for item in items_at(now, "tolerations") if item not in items_at(first, "tolerations")]
        put(spec, "nodeSelector", dict(item for item in mapping_at(spec, "nodeSelector").items() if item not in labels))
        put(spec, "tolerations", [item for item in items_at(spec, "tolerations") if item not in added])
    return obj


def _canonical(value: Any, parent: str = "") -> Any:
    """The API server fills in defaults, and Kueue writes templates back as Go spells them. Neither is a change."""
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if not isinstance(value, dict):
        return value
    entries = ((key, _canonical(item, key)) for key, item in value.items() if (key, item) not in _DEFAULTS)
    kept = {key: item for key, item in entries if item not in (None, "", {}, [])}
    if parent in ("requests", "limits"):
        with suppress(ValueError):
            return {key: f"{parse_quantity(item).normalize():f}" for key, item in kept.items()}
    return kept


def _shape(clean: Object, is_running: bool) -> Object:
    """All that Kueue compares, counts or restores."""
    is_fixed = not is_elastic(clean)
    shape: Object = {"pod sets": list(templates_by_pod_set(clean))}
    for name, template in templates_by_pod_set(clean).items():
        spec, notes = mapping_at(template, "spec"), mapping_at(template, "metadata", "annotations")
        shape[f"pods of {name}"] = [
            mapping_at(template, "metadata", "labels"),
            # The watcher mends a gang that Kueue has put back.
            {key: value for key, value in notes.items() if key not in (GANG_NAME, GANG_SIZE)},
            pick(spec, "nodeSelector", "tolerations", "affinity", "schedulingGates", "priorityClassName", "resources"),
            pick(spec, "containers", "initContainers") if is_fixed and is_running else _resources(spec),
        ]
    spec = cluster_spec(clean)
    shape["autoscaler"] = is_autoscaled(clean) and [dig(spec, "autoscalerOptions", "resources")]
    if is_fixed and is_running:
        shape["counts"] = [(size_of(group)["replicas"], group.get("numOfHosts", 1)) for group in worker_groups(clean)]
    return shape


def _resources(spec: Object) -> list[Any]:
    every = [*items_at(spec, "initContainers"), *items_at(spec, "containers")]
    return [pick(container, "resources", "restartPolicy") for container in every]


def _requests(spec: Object) -> dict[str, float]:
    return {name: pods.reserved(spec, name) for name in pods.resource_names(spec)}


def _is_rebuilt(before: Object, after: Object) -> bool:
    """A service's second cluster would run outside the quota, or if it is elastic, wait for ever."""
    return before["kind"] == kinds.RAY_SERVICE.name and needs_new_cluster(before, after)


def _with_admission(changed: Object, live: Object) -> Object:
    """The parts that Kueue writes stay as they are in `live`, from which they differ at most by Kueue's additions."""
    obj, admitted = _copy(changed), templates_by_pod_set(live)
    put(cluster_spec(obj), "suspend", cluster_spec(live).get("suspend"))
    for name, template in templates_by_pod_set(obj).items():
        for key in ("nodeSelector", "tolerations", "schedulingGates"):
            put(template, ("spec", key), dig(admitted[name], "spec", key))
        for part in ("labels", "annotations"):
            for key, value in mapping_at(admitted[name], "metadata", part).items():
                if key.startswith(PREFIX):
                    put(template, ("metadata", part, key), value)
    return obj


def check_edit(live: Object, change: QueuedChange, written: RayManifest, *, may_stop: bool) -> Iterator[Finding]:
    """Pure. `written` is the edit as its author wrote it."""
    suspend = written.cluster["suspend"]
    if change.stops and not may_stop:
        yield replace(refusal_to_stop(live), field=suspend.field, object=suspend.owner, patch=suspend.set(True))
    elif change.stops:
        message = _("Every pod is deleted, with all that runs on it. Then it waits in its queue again, as a newcomer.")
        yield Finding(code=_CODE, severity=Severity.WARNING, field=suspend.field, message=message)
    elif change.requeues:
        message = _("It joins its queue again as a newcomer, and starts when its turn comes, even if it was suspended.")
        yield Finding(code=_CODE, severity=Severity.WARNING, message=message)
    elif may_stop and not cluster_spec(change.obj).get("suspend"):
        yield suspend.info("left-out", _("Kueue decides when it is suspended, so this stays as it is."), "")
    was, becomes = (bool(dig(obj, "metadata", "labels", PRIORITY_CLASS_LABEL)) for obj in (live, change.obj))
    if queue_name(live) and (was > becomes or (was < becomes and not cluster_spec(change.obj).get("suspend"))):
        message = _("Kueue lets a priority be added only while the object waits, and never be removed.")
        fix = _("Leave the label as it was, or if it had one, name another class.")
        yield written.labels[PRIORITY_CLASS_LABEL].error("queue-label", message, fix)
    if queue_name(change.obj) and is_elastic(live) != is_elastic(change.obj):
        message = _("Whether it is elastic cannot change in a queue.")
        yield written.annotations.error("queue-autoscaling", message, _("Create it again instead."))


def refusal_to_stop(live: Object) -> Finding:
    fix = _("If that is what you want, make the change in its YAML with %(field)s set to true.")
    fix %= {"field": RayManifest.of(live).cluster["suspend"].field}
    return Finding(
        code=_CODE,
        message=_("For this change Kueue must admit it again. Every pod would be deleted, and it would wait its turn."),
        fix=messages.join(fix, _("Or suspend it first.") if live["kind"] == kinds.RAY_CLUSTER.name else ""),
    )


def check_resize(access: Access, cluster: Cluster, live: Object, resized: Object) -> list[Finding]:
    """Checks a group's new size, or its removal, against the queue. These changes have no review step."""
    with asking_cluster(), client_for(cluster) as client:
        kueue = InstalledKueue(client, cluster, live["metadata"]["namespace"])
        ray = replace(RayManifest.of(resized), kueue=replace(kueue.setup_for(live), default_queue=False))
        if not ray.queue:
            return check_outside_queue(access, kueue, live, resized)
        owner, grows = owner_reference(live), _grows(live, resized, at_most=False)
        if owner and not is_autoscaled(live) and _grows(live, resized, at_most=True):
            message = _("Kueue counts the workers that the %(kind)s %(name)s asks for, and would not count these.")
            return [Finding(code=_CODE, message=message % owner, fix=_("Change that, or create it again."))]
        if plan_change(kueue, live, resized).stops:
            return [refusal_to_stop(live)]
        found = if_permitted(ray, check_size(ray, kueue)) if grows else ()
        return [replace(item, field="", line=None) for item in found if item.severity is Severity.ERROR]


def check_outside_queue(access: Access, kueue: InstalledKueue, live: Object, changed: Object) -> list[Finding]:
    """An object that is older than its namespace's queue is in none, so no quota holds it."""
    if queue_name(changed) or access.can(Role.OPERATOR, kueue.cluster) or not _grows(live, changed, at_most=True):
        return []
    if not kueue.setup_for(live).default_queue:
        return []
    what = _("enlarge what runs outside the namespace's queue")
    fix = _("It is older than the queue. Create it again, or ask an operator.")
    return [Finding(code="needs-operator", message=_("Only an operator may %(what)s.") % {"what": what}, fix=fix)]


def _grows(before: Object, after: Object, *, at_most: bool) -> bool:
    """Whether its pods reserve more of anything. With `at_most`, as many as the autoscaler may make."""

    def reserved(obj: Object) -> dict[str, Decimal]:
        total: dict[str, Decimal] = {}
        for group in [cluster_spec(obj)["headGroupSpec"], *worker_groups(obj)]:
            replicas = size_of(group)["maxReplicas"] if at_most and is_autoscaled(obj) else desired(group)
            count = replicas * group.get("numOfHosts", 1) if "groupName" in group else 1
            for name, amount in (_requests(mapping_at(group, "template", "spec")) | {"pods": 1}).items():
                total[name] = total.get(name, Decimal(0)) + Decimal(str(amount)) * count
        return total

    old = reserved(before)
    return any(amount > old.get(name, 0) for name, amount in reserved(after).items())


def count_minimum(obj: Object) -> None:
    """Raises `replicas` to `minReplicas` in place. KubeRay starts that many, but Kueue lets only `replicas` run."""
    for group in worker_groups(obj) if queue_name(obj) else ():
        if size_of(group)["replicas"] < size_of(group)["minReplicas"]:
            group["replicas"] = group["minReplicas"]
