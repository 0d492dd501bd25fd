"""How a pod differs from its group's template. Pure."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from colocation.core.qos_classes import GANG_SIZE
from console.kube.objects import Object, dig, digest_of, pick
from console.kube.pods import env_digests
from console.kube.quantities import parse_quantity
from ray_mgmt.core.worker_groups import cluster_spec

ASPECTS = {
    "image": _("image"),
    "resources": _("resources"),
    "environment": _("environment"),
    "start": _("how Ray starts"),
    "volumes": _("volumes"),
    "placement": _("placement"),
    "other": _("other settings"),
    "group": _("its group is gone"),
}
_OF_CONTAINERS = {
    "image": ("image",),
    "resources": ("resources",),
    "environment": ("env", "envFrom"),
    "start": ("command", "args"),
    "volumes": ("volumeMounts",),
}
_OF_PODS = {
    "volumes": ("volumes",),
    "placement": ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName"),
}

Fingerprint = dict[str, str]
"""A digest for each aspect."""


def fingerprint(ray_cluster: Object, group: Object) -> Fingerprint:
    """Digests of everything that the operator builds the group's pods from."""
    spec, pod = cluster_spec(ray_cluster), dict(dig(group, "template", "spec", default={}))
    containers = [item | {"resources": _amounts(item.get("resources"))} for item in pod.pop("containers", None) or []]
    by_aspect: dict[str, list[Any]] = {aspect: [] for aspect in ASPECTS if aspect != "group"}
    for holders, table in ((containers, _OF_CONTAINERS), ([pod], _OF_PODS)):
        for aspect, keys in table.items():
            by_aspect[aspect] += [{key: holder.pop(key, None) for key in keys} for holder in holders]
    shared = ["authOptions", "gcsFaultToleranceOptions"]
    if "groupName" not in group and spec.get("enableInTreeAutoscaling"):
        shared += ["enableInTreeAutoscaling", "autoscalerOptions"]
    by_aspect["start"].append(pick(group, "rayStartParams", "resources", "labels") | pick(spec, *shared))
    by_aspect["other"] += [containers, pod, _metadata(group)]
    return {aspect: digest_of(_without_blanks(value)) for aspect, value in by_aspect.items()}


def _metadata(group: Object) -> Object:
    """The template's metadata without the gang's size, which follows scaling and means nothing to a running pod."""
    metadata = dig(group, "template", "metadata", default={})
    annotations = {key: value for key, value in dig(metadata, "annotations", default={}).items() if key != GANG_SIZE}
    return {**metadata, "annotations": annotations}


def changed_aspects(before: Fingerprint, after: Fingerprint) -> set[str]:
    return {aspect for aspect in after if before.get(aspect) != after[aspect]}


def visible_drift(group: Object, containers: list[Object]) -> set[str]:
    """The aspects in which a pod's containers differ from the template, for a pod whose origin is unknown.

    The operator and admission add to every pod, so only what the template states is looked for.
    """
    running, found = {item["name"]: item for item in containers}, set()
    for expected in dig(group, "template", "spec", "containers", default=[]) if containers else []:
        if (actual := running.get(expected.get("name"))) is None:
            found.add("other")
            continue
        stated, held = _amounts(expected.get("resources")), _amounts(actual["resources"])
        if any("kubernetes.io/" in name for name in held):
            # Koordinator turns cpu and memory into its batch or mid resources.
            stated = {name: amount for name, amount in stated.items() if name in held}
        differs = {
            "image": not _is_image(actual["image"], expected.get("image", "")),
            "resources": not stated.items() <= held.items(),
            "environment": not env_digests(expected).items() <= actual["env"].items(),
        }
        found |= {aspect for aspect in differs if differs[aspect]}
    return found


def _is_image(actual: str, expected: str) -> bool:
    """Webhooks put a registry before an image, or pin it to a digest."""
    return any(f"/{name}".endswith(f"/{expected}") for name in (actual, actual.partition("@")[0]))


def _amounts(resources: Any) -> dict[str, str]:
    """The API server writes 1000m as 1 in a pod, but not in a custom resource."""
    return {
        f"{side}.{name}": _canonical(amount)
        for side in ("requests", "limits")
        for name, amount in dig(resources, side, default={}).items()
    }


def _canonical(amount: Any) -> str:
    try:
        return str(parse_quantity(amount).normalize())
    except ValueError:
        return str(amount)


def _without_blanks(value: Any) -> Any:
    """Go adds and drops empty values when the operator writes an object back."""
    blanks: tuple[Any, ...] = (None, "", {}, [])
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _without_blanks(item)) not in blanks}
    if isinstance(value, list):
        return [kept for item in value if (kept := _without_blanks(item)) not in blanks]
    return value
