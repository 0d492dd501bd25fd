"""A group's kind of GPU: a resource and the labels of its nodes, with what a pod needs to run there.

A kind is written as its resource and labels, with commas between: `nvidia.com/mig-1g.10gb,nvidia.com/gpu.product=H100`.
The resource can be left out if it is nvidia.com/gpu.
"""

import json
import re
from collections.abc import Iterator, Mapping

from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import refusal
from console.kube.nested import items_at, made_at, mapping_at, put, text_at
from console.kube.objects import Object
from console.kube.pods import is_gpu, tolerates
from ray_mgmt.core.gpus import MODEL_LABELS, NVIDIA, TYPE_RESOURCE, accelerator_type, autoscaler_counts
from ray_mgmt.create.drafts import pods
from ray_mgmt.create.drafts.edit import ClusterFacts, Edit, OfferedGpuKind, Values

GKE_PARTITION = "cloud.google.com/gke-gpu-partition-size"
GKE_SHARING = "cloud.google.com/gke-gpu-sharing-strategy"
GKE_LABELS = (GKE_PARTITION, GKE_SHARING, "cloud.google.com/gke-max-shared-clients-per-gpu")
KIND_LABELS = (*MODEL_LABELS, *GKE_LABELS)
CPU_IMAGE = r"(^|/)rayproject/ray:(\d+\.\d+\.\d+(\.[0-9a-f]+)?|latest|nightly)(-py\d+)?(-cpu)?(-aarch64)?$"
BRINGS_CUDA = r"^(torch|vllm|nvidia-|sentence-transformers)|cuda"
"""Of pip requirements. The form's script reads both patterns too."""


def kind_id(resource: str, labels: Mapping[str, str]) -> str:
    selector = [f"{key}={labels[key]}" for key in KIND_LABELS if key in labels]
    return ",".join(selector if selector and resource == NVIDIA else [resource, *selector])


def read_kind(pod: Values) -> str:
    """From a pod's other values. Empty for any of NVIDIA's, and for none."""
    found = kind_id(pod["gpu_resource"], pod["node_selector"])
    return found if pod["gpus"] and found != NVIDIA else ""


def write_gpus(group: Object, edit: Edit, facts: ClusterFacts, field: str) -> None:
    """Call it after `write_pod`. `field` is where an unknown kind is reported."""
    before = dict(edit.before)
    if is_chosen := edit.changes("gpu_kind"):
        resource, labels = _parse(_known_id(edit["gpu_kind"], facts, field), field)
        _place(group, resource, labels, edit["gpus"] or int(bool(edit["gpu_kind"])))
    elif before["gpus"] and not edit["gpus"] and not edit.changes("node_selector"):
        # Without GPUs it would only keep a costly node busy.
        _place(group, NVIDIA, {}, 0)
    after = pods.read_pod(group)
    if is_chosen or (before["gpu_kind"], bool(before["gpus"])) != (read_kind(after), bool(after["gpus"])):
        old = _tolerations_for(before, facts, is_named=bool(before["gpu_kind"]))
        new = _tolerations_for(after, facts, is_named=is_chosen or bool(read_kind(after)))
        _replace_tolerations(pods.pod_of(group), old, new)
        _write_accelerator_type(group, before, after)
        pods.keep_shared_memory(pods.pod_of(group), wanted=bool(after["gpus"]))
    if any(before[name] != after[name] for name in ("gpus", "gpu_resource")):
        _write_count(group, before, after)


def images_without_cuda(values: Values) -> Iterator[Finding]:
    """Warns once for each image. It is no rule of pre-flight, since a manifest may bring CUDA in many other ways."""
    if values.get("ray_cluster") or any(re.search(BRINGS_CUDA, line) for line in values.get("pip", [])):
        return
    head = {"gpus": values["head_gpus"], "gpu_resource": values["head_gpu_resource"], "image": ""}
    images = {
        f"worker_groups[{index}].image" if pod["image"] else "image": pod["image"] or values["image"]
        for index, pod in enumerate([*values["worker_groups"], head])
        if pod["gpus"] and pod["gpu_resource"].startswith("nvidia.com/")
    }
    for field, image in images.items():
        if re.search(CPU_IMAGE, image):
            yield Finding(
                code="image-without-cuda",
                severity=Severity.WARNING,
                field=field,
                message=_("This image has no CUDA, so most libraries will not find the GPUs."),
                fix=_("Use %(image)s.") % {"image": re.sub(r"(-cpu)?(-aarch64)?$", r"-gpu\2", image, count=1)},
            )


def _known_id(given: str, facts: ClusterFacts, field: str) -> str:
    """A kind that nodes have now can also be given by its name, or by Ray's name for its model."""
    if not given or "=" in given or "/" in given:
        return given
    kinds = facts.gpu_kinds()
    named = [kind for kind in kinds if kind.name.casefold() == given.casefold()]
    of_model = [kind for kind in kinds if kind.accelerator_type.casefold() == given.casefold() and not kind.sharing]
    if len(found := named or of_model) == 1:
        return found[0].id
    if found:
        message = _("“%(name)s” fits several kinds of GPU. Give one of these: %(kinds)s.")
        raise refusal(field, message % {"name": given, "kinds": "; ".join(kind.id for kind in found)}, "gpu-kind")
    message = _(
        "No node has a kind of GPU called “%(name)s”. They have: %(kinds)s. For a pool that has no node now, give its "
        "label, as cloud.google.com/gke-accelerator=nvidia-l4."
    )
    names = ", ".join(kind.name for kind in kinds) or "—"
    raise refusal(field, message % {"name": given, "kinds": names}, "gpu-kind")


def _parse(text: str, field: str) -> tuple[str, dict[str, str]]:
    parts = [part.strip().partition("=") for part in text.split(",") if part.strip()]
    resources = [key for key, equals, _value in parts if not equals] or [NVIDIA]
    if len(resources) > 1 or not is_gpu(resources[0]):
        message = _("Give one GPU resource at most, as amd.com/gpu, and each label as key=value.")
        raise refusal(field, message, "gpu-kind")
    return resources[0], {key: value for key, equals, value in parts if equals}


def _place(group: Object, resource: str, labels: dict[str, str], count: int) -> None:
    now = pods.read_pod(group)
    others = {key: value for key, value in now["node_selector"].items() if key not in KIND_LABELS}
    pods.write_pod(group, now | {"gpus": count, "gpu_resource": resource, "node_selector": others | labels})


def _tolerations_for(pod: Values, facts: ClusterFacts, *, is_named: bool) -> list[Object]:
    if not pod["gpus"]:
        return []
    asked = {key: value for key, value in pod["node_selector"].items() if key in KIND_LABELS}
    fitting = [kind for kind in facts.gpu_kinds() if _fits(kind, pod["gpu_resource"], asked)]
    if is_named and not fitting:
        # A pool with no node. Clouds, and Kubernetes' manual, taint such nodes with the resource's name.
        key = NVIDIA if pod["gpu_resource"].startswith("nvidia.com/") else pod["gpu_resource"]
        return [{"key": key, "operator": "Exists", "effect": "NoSchedule"}]
    return [toleration for kind in fitting for toleration in kind.tolerations]


def _fits(kind: OfferedGpuKind, resource: str, labels: dict[str, str]) -> bool:
    return kind.resource == resource and labels.items() <= kind.node_selector.items()


def _replace_tolerations(pod: Object, old: list[Object], new: list[Object]) -> None:
    kept = [item for item in items_at(pod, "tolerations") if item in new or item not in old]
    for toleration in new:
        if not any(tolerates(item, toleration) for item in kept):
            kept.append(dict(toleration))
    put(pod, "tolerations", kept)


def _write_accelerator_type(group: Object, before: Values, after: Values) -> None:
    """A running node finds its model by itself, but the autoscaler knows only what the spec says."""
    old, new = (accelerator_type(pod["node_selector"]) if pod["gpus"] else "" for pod in (before, after))
    if old == new:
        return
    changes = {TYPE_RESOURCE + name: amount for name, amount in ((old, None), (new, 1)) if name}
    if stated := mapping_at(group, "resources"):
        for name, amount in changes.items():
            put(stated, name, amount and str(amount))
        return
    try:
        custom = json.loads(text_at(group, "rayStartParams", "resources").strip("'\"").replace("\\", "") or "{}")
        custom = {name: amount for name, amount in (custom | changes).items() if amount is not None}
    except (ValueError, TypeError, RecursionError):
        # Pre-flight says what is wrong with it.
        return
    # In single quotes, the shell, KubeRay and the autoscaler all read the same.
    put(made_at(group, "rayStartParams"), "resources", custom and f"'{json.dumps(custom)}'")


def _write_count(group: Object, before: Values, after: Values) -> None:
    """Tells Ray of GPUs that its autoscaler would not count. A number that someone set apart from the limit stays."""
    stated = mapping_at(group, "resources")
    holder, key = (stated, "GPU") if stated else (made_at(group, "rayStartParams"), "num-gpus")
    if text_at(holder, key) in ("", str(before["gpus"])):
        is_needed = after["gpus"] and not autoscaler_counts(after["gpu_resource"])
        put(holder, key, str(after["gpus"]) if is_needed else None)
