"""What one of Ray's pods holds, from when, and until when. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from colocation.core.amounts import BATCH_RESOURCES, RESOURCES
from console.kube import kinds, pods
from console.kube.objects import Object, controller_uid, dig, merged, pick
from console.kube.pods import NODE_TYPE_LABEL
from ray_mgmt.usage.models import GIB

_SUBMITTER_VARIABLE = "RAY_JOB_SUBMISSION_ID"
"""KubeRay has always set it, while only its later releases label a submitter's pods."""


@dataclass(frozen=True)
class Holding:
    kind: str
    name: str
    """With `kind`, what the pod itself says that it belongs to."""
    owner_uid: str
    sizes: Mapping[str, float]
    """By the columns of `Span`."""
    start: float
    is_over: bool
    end: float | None
    """None also for a pod that is over and does not say since when."""


def holding_of(pod: Object) -> Holding | None:
    """None for a pod that is not Ray's, or that no node has taken."""
    if not (started := dig(pod, "status", "startTime")) or not (owner := _owner(pod)):
        return None
    is_over = dig(pod, "status", "phase") in {"Succeeded", "Failed"}
    end = _finish(pod) if is_over else None
    return Holding(*owner, controller_uid(pod)[:64], _sizes(pod), _seconds(started), is_over, end)


def _owner(pod: Object) -> tuple[str, str] | None:
    labels = dig(pod, "metadata", "labels", default={})
    if labels.get(NODE_TYPE_LABEL) in {"head", "worker"}:
        return kinds.RAY_CLUSTER.name, labels.get("ray.io/cluster", "")
    if job := labels.get("batch.kubernetes.io/job-name") or labels.get("job-name"):
        variables = {item["name"] for container in pod["spec"]["containers"] for item in container.get("env") or []}
        if _SUBMITTER_VARIABLE in variables:
            return kinds.RAY_JOB.name, job
    return None


def _finish(pod: Object) -> float | None:
    states = [item.get("state") or {} for item in pods.container_statuses(pod)]
    # A container that the kubelet lost is terminated with no time, and one on a dead node still reads as running.
    times = [dig(state, "terminated", "finishedAt") for state in states if "waiting" not in state]
    ends = [_seconds(time) if time else 0 for time in times]
    return max(ends) if ends and all(ends) else None


def _sizes(pod: Object) -> dict[str, float]:
    spec = _as_running(pod)
    cpu = pods.reserved(spec, BATCH_RESOURCES["cpu"]) / 1000
    memory = pods.reserved(spec, BATCH_RESOURCES["memory"]) / GIB
    return {
        "cpu": pods.reserved(spec, "cpu") + cpu,
        "memory": pods.reserved(spec, "memory") / GIB + memory,
        "gpu": pods.gpus(spec),
        "cpu_reclaimed": cpu,
        "memory_reclaimed": memory,
    }


def _as_running(pod: Object) -> Object:
    """The spec, with the requests that the kubelet reports: a resize in the spec may be put off, or never fit."""
    actual = {item["name"]: dig(item, "resources", "requests", default={}) for item in pods.container_statuses(pod)}
    spec: Object = pod["spec"]
    return spec | {
        key: [
            merged(item, {"resources": {"requests": pick(actual.get(item["name"], {}), *RESOURCES)}})
            for item in spec.get(key) or []
        ]
        for key in ("containers", "initContainers")
    }


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
