"""The label that puts a pod on reclaimed capacity, and the profile and the priority class that act on it."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from addons.catalog.koordinator_policy import RECLAIMED_CLASS
from colocation.core import kinds
from colocation.core.amounts import BATCH_RESOURCES
from colocation.core.qos_classes import BATCH, TIER_LABEL
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.kube.errors import ApiError
from console.kube.kinds import JOB, POD, PRIORITY_CLASS
from console.kube.objects import controller_uid, dig
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.freshness import freshness
from console.mirror.queries import rows
from console.operations.run import Run, StepFailed

LABEL, VALUE = "raydeck.io/capacity", "reclaimed"
PROFILE_NAME = CLASS_NAME = RECLAIMED_CLASS
# Koordinator's own koord-batch has the value 5000, so its pods preempt and outlast those that have no class.
_CLASS = {
    "apiVersion": PRIORITY_CLASS.api_version,
    "kind": PRIORITY_CLASS.name,
    "metadata": {"name": CLASS_NAME},
    "value": -100,
    "preemptionPolicy": "Never",
    "description": "Pods on reclaimed capacity. They preempt nothing, and are evicted before pods that have no class.",
}
# It names no scheduler. Each template does, so that one profile serves wherever the pods are scheduled.
PROFILE_SPEC = {
    "selector": {
        "matchLabels": {LABEL: VALUE},
        "matchExpressions": [{"key": NODE_TYPE_LABEL, "operator": "NotIn", "values": ["head"]}],
    },
    "qosClass": "BE",
    "priorityClassName": CLASS_NAME,
    "labels": {TIER_LABEL: BATCH},
}
_PROFILE = {
    "apiVersion": kinds.PROFILE.api_version,
    "kind": kinds.PROFILE.name,
    "metadata": {"name": PROFILE_NAME},
    "spec": PROFILE_SPEC,
}
_WEBHOOK_SECONDS = 5


def is_reclaimed(template: Any) -> bool:
    return bool(dig(template, "metadata", "labels", LABEL) == VALUE)


def prepare_for(run: Run, objects: Iterable[Any]) -> None:
    """Call it before writing objects that may hold a template with the label, or name the class."""
    text = json.dumps(list(objects))
    if json.dumps({LABEL: VALUE})[1:-1] in text:
        ensure_profile(run)
    elif json.dumps({"priorityClassName": CLASS_NAME})[1:-1] in text:
        ensure_class(run)


def needs_repair(cluster: Cluster) -> bool:
    """Whether the profile names the wrong priority class, or the class that a profile names has been deleted."""
    named = dict(rows(cluster, kinds.PROFILE.name).values_list("name", "summary__spec__priorityClassName"))
    classes = rows(cluster, PRIORITY_CLASS.name).filter(name=CLASS_NAME)
    lacks_class = freshness(cluster, PRIORITY_CLASS.name).current and not classes.exists()
    return named.get(PROFILE_NAME, CLASS_NAME) != CLASS_NAME or (lacks_class and CLASS_NAME in named.values())


def ensure_class(run: Run) -> None:
    if (found := run.client.find(PRIORITY_CLASS, "", CLASS_NAME)) is None:
        run.client.apply(PRIORITY_CLASS, _CLASS)
        run.log(_("Wrote the priority class %(name)s.") % {"name": CLASS_NAME})
    elif found["value"] >= 0 or found.get("preemptionPolicy") != "Never":
        message = _("Someone has made a priority class %(name)s that could displace other pods. Delete it first.")
        raise StepFailed(message % {"name": CLASS_NAME})


def ensure_profile(run: Run) -> None:
    ensure_class(run)
    if dig(run.client.find(kinds.PROFILE, "", PROFILE_NAME), "spec") == PROFILE_SPEC:
        return
    try:
        run.client.apply(kinds.PROFILE, _PROFILE)
    except ApiError as error:
        if error.status != 404:
            raise
        run.log(_("The cluster has no colocation profiles, so nothing moves pods to reclaimed capacity."))
        return
    run.log(_("Wrote the colocation profile %(name)s.") % {"name": PROFILE_NAME})
    # The webhook hears of it a moment later, and would treat a pod as before until then.
    deadline = time.monotonic() + _WEBHOOK_SECONDS
    while not _webhook_applies_profile(run) and time.monotonic() < deadline:
        time.sleep(0.2)
    _replace_waiting_pods(run)


def _webhook_applies_profile(run: Run) -> bool:
    metadata = {"generateName": "trial-", "namespace": run.operation.namespace or "default", "labels": {LABEL: VALUE}}
    container = {"name": "trial", "image": "trial", "resources": {"limits": {"cpu": "1"}}}
    pod = {"apiVersion": "v1", "kind": POD.name, "metadata": metadata, "spec": {"containers": [container]}}
    with suppress(ApiError):
        spec = run.client.create(POD, pod, dry_run=True)["spec"]
        limits = dig(spec, "containers", 0, "resources", "limits")
        return spec.get("priorityClassName") == CLASS_NAME and BATCH_RESOURCES["cpu"] in limits
    return False


def _replace_waiting_pods(run: Run) -> None:
    """A pod's priority cannot change, and one of koord-batch that has no node yet may still preempt."""
    for pod in run.client.list(POD, selector=f"{LABEL}={VALUE}"):
        meta, spec = pod["metadata"], pod["spec"]
        if spec.get("priorityClassName") == BATCH and not spec.get("nodeName") and _is_replaced(pod):
            run.client.delete(POD, meta["namespace"], meta["name"], uid=meta["uid"])


def _is_replaced(pod: Any) -> bool:
    """Whether a controller would replace the pod if it were deleted. A Job would count that as a failure."""
    owners = dig(pod, "metadata", "ownerReferences", default=[])
    return bool(controller_uid(pod)) and all(owner["kind"] != JOB.name for owner in owners)
