"""Strips status and the fields that the server or the console has set from a live object."""

import copy

from console.kube.objects import Object, pick
from ray_mgmt.core import specs
from ray_mgmt.core.manifests import ASSUMED_VERSION_ANNOTATION
from ray_mgmt.core.ttl import restore_ttls

# Matched as prefixes, of labels and of annotations.
_ADDED_PREFIXES = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "raydeck.io/",
    "ray.io/originated-from-",
    "ray.io/hash-without-replicas-and-workers-to-delete",
    "ray.io/num-worker-groups",
    "ray.io/kuberay-version",
    "ray.io/job-submission-mode",
)


def clean_manifest(obj: Object) -> Object:
    """Without what the cluster, the operator and the console added. `obj` is left as it is.

    Defaults that the API server filled in stay, since they cannot be told from values that were written.
    """
    clean = {key: copy.deepcopy(value) for key, value in obj.items() if key != "status"}
    restore_ttls(clean)
    metadata = clean["metadata"] = pick(clean["metadata"], "name", "namespace", "labels", "annotations")
    for key in ("labels", "annotations"):
        entries = metadata.pop(key, None) or {}
        if not isinstance(entries, dict):
            metadata[key] = entries
        elif kept := {name: value for name, value in entries.items() if not _is_added(name)}:
            metadata[key] = kept
    for _path, group in specs.groups(clean):
        # The autoscaler lists pods to delete there, and the operator would delete any pod of such a name.
        group.pop("scaleStrategy", None)
    for mapping in specs.mappings_in(clean.get("spec")):
        _drop_empty_fields(mapping)
    return {**pick(clean, "apiVersion", "kind", "metadata"), **clean}


def _is_added(name: str) -> bool:
    """A copy has the assumed version too, so it keeps the annotation that says so."""
    return name.startswith(_ADDED_PREFIXES) and name != ASSUMED_VERSION_ANNOTATION


def _drop_empty_fields(mapping: Object) -> None:
    """Drops the empty fields that Go's serializer adds when the operator writes an object back."""
    if isinstance(metadata := mapping.get("metadata"), dict):
        metadata.pop("creationTimestamp", None)
    for key in ("metadata", "resources"):
        if mapping.get(key) == {}:
            del mapping[key]
    if mapping.get("status") == {"loadBalancer": {}}:
        del mapping["status"]
