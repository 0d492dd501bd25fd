"""The least that the console's credential needs, as a ClusterRole."""

from collections import defaultdict

from console.clusters.needs import BEYOND_RAY, Feature, needed
from console.documents import write_documents
from console.kube import kinds
from console.kube.objects import Object

SIZES = {"ray": set(Feature) - BEYOND_RAY, "addons": set(Feature)}


def cluster_role(size: str) -> Object:
    verbs: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for item in sorted(needed(SIZES[size])):
        verbs[item.group, "/".join(filter(None, [item.resource, item.subresource])), item.name].append(item.verb)
    resources: defaultdict[tuple[str, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for (group, resource, only), allowed in verbs.items():
        resources[group, only, tuple(allowed)].append(resource)
    return {
        "apiVersion": kinds.CLUSTER_ROLE.api_version,
        "kind": kinds.CLUSTER_ROLE.name,
        "metadata": {"name": "raydeck"},
        "rules": [
            {"apiGroups": [group], "resources": names, "verbs": list(allowed)}
            | ({"resourceNames": [only]} if only else {})
            for (group, only, allowed), names in resources.items()
        ],
    }


def cluster_role_text(size: str) -> str:
    return f"# Printed by: raydeck rbac {size}\n{write_documents(cluster_role(size))}"
