"""What differs between the versions of KubeRay's chart."""

from pathlib import Path
from typing import Any

import yaml

from sandbox.charts.recipe import Recipe, rules_of
from sandbox.core.upstream import KUBERAY_CHART, KUBERAY_VERSIONS, kuberay_module

_NAME = "kuberay-operator"
_FEATURE_GATES = {
    "1.2.2": {"RayClusterStatusConditions": False},
    "1.5.1": {
        "RayClusterStatusConditions": True,
        "RayJobDeletionPolicy": False,
        "RayMultiHostIndexing": False,
        "RayServiceIncrementalUpgrade": False,
    },
    "1.7.0": {
        "RayClusterStatusConditions": True,
        "RayJobDeletionPolicy": True,
        "RayMultiHostIndexing": True,
        "RayServiceIncrementalUpgrade": True,
        "RayCronJob": False,
        "RayClusterMTLS": False,
        "RayClusterNetworkPolicy": False,
        "RayClusterHistoryServer": False,
    },
}


def default_values(version: str) -> dict[str, Any]:
    release = tuple(int(part) for part in version.split("."))
    probe = {"initialDelaySeconds": 10, "periodSeconds": 5, "failureThreshold": 5}
    values: dict[str, Any] = {
        "nameOverride": _NAME,
        "fullnameOverride": _NAME,
        "image": {"repository": "quay.io/kuberay/operator", "tag": f"v{version}", "pullPolicy": "IfNotPresent"},
        "resources": {"limits": {"cpu": "100m", "memory": "512Mi"}},
        "service": {"type": "ClusterIP", "port": 8080},
        "serviceAccount": {"create": True, "name": _NAME},
        "batchScheduler": {"enabled": False, "name": ""},
        "featureGates": [{"name": name, "enabled": on} for name, on in _FEATURE_GATES[version].items()],
        "logging": dict.fromkeys(("stdoutEncoder", "fileEncoder", "baseDir", "fileName"), ""),
        "env": None,
        "leaderElectionEnabled": True,
        "rbacEnable": True,
        "crNamespacedRbacEnable": True,
        "singleNamespaceInstall": False,
        "livenessProbe": dict(probe),
        "readinessProbe": dict(probe),
        "podSecurityContext": {},
        "securityContext": {
            "runAsNonRoot": True,
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    if release >= (1, 5):
        monitor: dict[str, Any] = {"enabled": False, "interval": "30s", "honorLabels": True, "namespace": ""}
        monitor["additionalLabels" if release >= (1, 7) else "selector"] = {}
        values["logging"] |= {"stdoutEncoder": "json", "fileEncoder": "json", "sizeLimit": ""}
        values |= {
            "componentOverride": _NAME,
            "replicas": 1,
            "operatorCommand": "/manager",
            "reconcileConcurrency": 1,
            "kubeClient": {"qps": 100.0, "burst": 200},
            "metrics": {"enabled": True, "serviceMonitor": monitor},
            "configuration": {"enabled": False, "defaultContainerEnvs": []},
            "priorityClassName": "",
            **{key: {} for key in ("labels", "annotations", "nodeSelector", "affinity")},
            **{key: [] for key in ("tolerations", "imagePullSecrets")},
        }
    if release >= (1, 7):
        values["configuration"] |= {
            **{key: [] for key in ("headSidecarContainers", "workerSidecarContainers")},
            **{key: {} for key in ("defaultPodLabels", "defaultPodAnnotations")},
        }
    return values


def _files(config: Path, version: str) -> dict[str, str]:
    files = {
        "values.yaml": yaml.safe_dump(default_values(version)),
        "rules/operator.yaml": rules_of(config / "rbac/role.yaml"),
        "rules/leader-election.yaml": rules_of(config / "rbac/leader_election_role.yaml"),
    }
    for role in (config / "rbac").glob("ray_*_role.yaml"):
        files[f"rules/users/{role.name.removeprefix('ray_').replace('_', '-')}"] = rules_of(role)
    return files | {f"crds/{crd.name}": crd.read_text() for crd in (config / "crd/bases").glob("*.yaml")}


RECIPE = Recipe(KUBERAY_CHART, KUBERAY_VERSIONS, kuberay_module, _files)
