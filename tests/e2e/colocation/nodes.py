"""Workloads with a known appetite, and what the sandbox's kernel holds for them."""

import os
from pathlib import Path

from console.kube import kinds
from console.kube.objects import dig, holds
from ray_mgmt.core.specs import DEFAULT_IMAGE
from tests.e2e.walkthrough import CLUSTER, START_SECONDS
from tests.support.waiting import eventually

COLOCATION = f"{CLUSTER}/colocation/"
POLICY = f"{COLOCATION}policy/"
KOORDINATOR = f"{CLUSTER}/addons/koordinator/"
SYSTEM = "koordinator-system"
IDLE, BUSY = ["sleep", "infinity"], ["bash", "-c", "while :; do :; done"]
SMALL = {
    f"{part}_{name}": value
    for part in ("manager", "scheduler", "descheduler")
    for name, value in {"replicas": 1, "cpu_request": "50m"}.items()
}
# Both nodes count all that the machine does as their system's use, so ordinary thresholds would lend next to nothing.
LENDING = {
    "enable": True,
    "cpuReclaimThresholdPercent": 300,
    "memoryReclaimThresholdPercent": 80,
    "metricReportIntervalSeconds": 5,
    "metricAggregateDurationSeconds": 60,
    "updateTimeThresholdSeconds": 5,
}
BASE_POLICY = {
    "colocation-config": LENDING,
    "resource-threshold-config": {"clusterStrategy": {"enable": False}},
    "load-aware-config": {"enable": True, "usageThresholds": {"cpu": 0, "memory": 0}},
}


def save_policy(api, sections):
    return api.succeed(api.request("PUT", POLICY, json=sections), START_SECONDS)


def deploy(kube, namespace, name, command=IDLE, *, replicas=1, resources=None, **spec):
    container = {"name": "main", "image": DEFAULT_IMAGE, "command": command, "resources": resources or {}}
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0, **spec},
    }
    content = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    metadata = {"name": name, "namespace": namespace}
    kube.create(
        kinds.DEPLOYMENT, {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": content}
    )
    return ready_pods(kube, namespace, name, replicas)


def ready_pods(kube, namespace, app, count=1, where=lambda pod: True):
    def found():
        pods = list(kube.list(kinds.POD, namespace, selector=f"app={app}"))
        return len(pods) == count and all(holds(pod, "Ready") and where(pod) for pod in pods) and pods

    return eventually(found, START_SECONDS)


def _cgroups(is_it):
    return [Path(folder) for folder, _, _ in os.walk("/sys/fs/cgroup") if is_it(folder)]


def _quota(groups):
    """In cores, or None for no limit. It reads cgroup v1 and v2."""
    files = [file for group in groups for name in ("cpu.cfs_quota_us", "cpu.max") if (file := group / name).exists()]
    amounts = [file.read_text().split()[0] for file in files]
    return [None if amount in {"-1", "max"} else int(amount) / 100_000 for amount in amounts]


def best_effort_quotas():
    """One for each node."""
    return _quota(_cgroups(lambda folder: folder.endswith("kubepods/besteffort")))


def _container_cgroups(pod):
    identity = dig(pod, "status", "containerStatuses", 0, "containerID").rpartition("/")[2]
    return _cgroups(lambda folder: folder.endswith(identity))


def quota_of(pod):
    (quota,) = _quota(_container_cgroups(pod))
    return quota


def cpus_of(pod):
    (cpus,) = [
        file.read_text().strip() for group in _container_cgroups(pod) if (file := group / "cpuset.cpus").exists()
    ]
    return cpus
