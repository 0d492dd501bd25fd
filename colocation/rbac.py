"""The Kubernetes permissions of colocation and profiling, beyond the watches of `core/mirrored.py`."""

from colocation.core import kinds
from colocation.workloads import built_in
from console.clusters.rbac import Feature, Requirements
from console.kube.kinds import CONFIG_MAP, NODE, POD, PRIORITY_CLASS
from console.kube.permissions import permissions

PERMISSIONS: Requirements = {
    Feature.COLOCATION: [
        # The policy.
        permissions(CONFIG_MAP, "get", "create", "update"),
        # Profiles, quotas and reclaimed capacity.
        permissions(kinds.PROFILE, "get", "create", "patch", "update", "delete"),
        permissions(kinds.QUOTA, "get", "create", "update", "delete"),
        permissions(PRIORITY_CLASS, "get", "create", "patch"),
        permissions(POD, "list", "delete"),
        # Moving a pod.
        permissions(kinds.MIGRATION, "get", "create", "delete"),
        permissions(POD, "get", "patch"),
        # Changing a workload's class, and resizing its pods.
        *(permissions(kind, "get", "update") for kind in built_in.KINDS.values()),
        permissions(POD, "patch", subresource="resize"),
        permissions(kinds.CGROUPS, "get", "create", "update"),
    ],
    Feature.PROFILING: [permissions(kinds.POD_METRICS, "list"), permissions(NODE, "get", subresource="proxy")],
}
