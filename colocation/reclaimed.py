"""The label that puts a pod on reclaimed capacity, and the one profile that acts on it."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _

from colocation import kinds
from colocation.amounts import BATCH_RESOURCES
from colocation.classes import BATCH
from console.clusters.needs import Feature, need
from console.kube.errors import ApiError
from console.kube.kinds import POD
from console.kube.objects import dig
from console.operations.run import Run

LABEL, VALUE = "raydeck.io/capacity", "reclaimed"
PROFILE_NAME = "raydeck-reclaimed"
# It names no scheduler. Each template does, so that one profile serves wherever the pods are scheduled.
_PROFILE = {
    "apiVersion": kinds.PROFILE.api_version,
    "kind": kinds.PROFILE.name,
    "metadata": {"name": PROFILE_NAME},
    "spec": {
        "selector": {
            "matchLabels": {LABEL: VALUE},
            "matchExpressions": [{"key": "ray.io/node-type", "operator": "NotIn", "values": ["head"]}],
        },
        "qosClass": "BE",
        "priorityClassName": BATCH,
    },
}
_TRIAL_SECONDS = 5


def is_reclaimed(template: Any) -> bool:
    return bool(dig(template, "metadata", "labels", LABEL) == VALUE)


def prepare_for(run: Run, objects: Iterable[Any]) -> None:
    """Call it before writing objects that may hold a template with the label."""
    if json.dumps({LABEL: VALUE})[1:-1] in json.dumps(list(objects)):
        ensure_profile(run)


def ensure_profile(run: Run) -> None:
    if dig(run.client.find(kinds.PROFILE, "", PROFILE_NAME), "spec") == _PROFILE["spec"]:
        return
    try:
        run.client.apply(kinds.PROFILE, _PROFILE)
    except ApiError as error:
        if error.status != 404:
            raise
        run.log(_("The cluster has no colocation profiles, so nothing moves pods to reclaimed capacity."))
        return
    run.log(_("Wrote the colocation profile %(name)s.") % {"name": PROFILE_NAME})
    # The webhook hears of it a moment later, and would let a pod through unchanged until then.
    deadline = time.monotonic() + _TRIAL_SECONDS
    while run.operation.namespace and not _rewrites(run) and time.monotonic() < deadline:
        time.sleep(0.2)


def _rewrites(run: Run) -> bool:
    metadata = {"generateName": "trial-", "namespace": run.operation.namespace, "labels": {LABEL: VALUE}}
    container = {"name": "trial", "image": "trial", "resources": {"limits": {"cpu": "1"}}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}
    with suppress(ApiError):
        return BATCH_RESOURCES["cpu"] in dig(
            run.client.create(POD, pod, dry_run=True), "spec", "containers", 0, "resources", "limits"
        )
    return False


need(Feature.COLOCATION, kinds.PROFILE, "get", "create", "patch", "update", "delete")
