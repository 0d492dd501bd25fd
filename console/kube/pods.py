"""Reading a pod: its status as kubectl shows it, why it cannot start, and the resources that it requests."""

import hashlib
import json
import re
from dataclasses import dataclass

from console.kube.objects import Object, condition, dig
from console.kube.quantities import parse_quantity

NODE_TYPE_LABEL = "ray.io/node-type"
"""KubeRay sets it to `head` or `worker`. A job's submitter has none."""
IMAGE_TROUBLE = frozenset({"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"})
_START_TROUBLE = IMAGE_TROUBLE | {"CrashLoopBackOff", "CreateContainerConfigError", "CreateContainerError"}
# In the container that starts Ray, and in a job's submitter.
_SET_BY_KUBERAY = ("KUBERAY_GEN_RAY_START_CMD", "RAY_JOB_SUBMISSION_ID")
_GPU = re.compile(
    r"gpu(\.shared)?\Z|\Anvidia\.com/mig-|\Agpu\.intel\.com/(i915|xe)\Z|\Aamd\.com/[sdqc]px_nps\d\Z"
    r"|\Avolcano\.sh/v?gpu-number\Z|\Aaliyun\.com/gpu-count\Z"
)
GPU_PERCENTAGES = frozenset({"koordinator.sh/gpu", "kubernetes.io/gpu"})
"""Koordinator offers a node's GPUs once more under these names, in hundredths."""


@dataclass(frozen=True)
class Trouble:
    reason: str
    evidence: str


def container_statuses(pod: Object) -> list[Object]:
    status = pod.get("status") or {}
    return [*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])]


def containers_main_first(pod: Object) -> list[Object]:
    """The spec's containers, beginning with the one that does the pod's work: a mesh may put its proxy before it."""
    default = dig(pod, "metadata", "annotations", "kubectl.kubernetes.io/default-container")

    def rank(container: Object) -> tuple[bool, ...]:
        variables = {item["name"] for item in container.get("env") or []}
        return *(name not in variables for name in _SET_BY_KUBERAY), container["name"] != default

    return sorted(dig(pod, "spec", "containers", default=[]), key=rank)


def is_claimed(pod: Object) -> bool:
    """Whether a kubelet has ever reported on it."""
    return bool(dig(pod, "status", "startTime") or container_statuses(pod))


def display_status(pod: Object) -> str:
    """The STATUS column of `kubectl get pods`."""
    phase = dig(pod, "status", "phase", default="Pending")
    if dig(pod, "metadata", "deletionTimestamp") and phase not in {"Succeeded", "Failed"}:
        return "Terminating"
    inits = dig(pod, "status", "initContainerStatuses", default=[])
    sidecars = {item["name"] for item in dig(pod, "spec", "initContainers", default=[]) if item.get("restartPolicy")}
    for done, init in enumerate(inits):
        if dig(init, "state", "terminated", "exitCode") == 0 or (init["name"] in sidecars and init.get("started")):
            continue
        reason = _state_reason(init)
        return f"Init:{reason}" if reason and reason != "PodInitializing" else f"Init:{done}/{len(inits)}"
    containers = dig(pod, "status", "containerStatuses", default=[])
    reason = next(filter(None, map(_state_reason, containers)), "")
    if reason == "Completed" and phase == "Running":
        return "Running"
    return reason or str(dig(pod, "status", "reason", default=phase))


def trouble(pod: Object) -> Trouble | None:
    """Why the pod cannot start, if Kubernetes has said so. A pod that is only slow has none."""
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("reason") == "Unschedulable":
        return Trouble("Unschedulable", scheduled.get("message", ""))
    for container in container_statuses(pod):
        waiting = dig(container, "state", "waiting", default={})
        if waiting.get("reason") not in _START_TROUBLE:
            continue
        last = dig(container, "lastState", "terminated")
        if waiting["reason"] == "CrashLoopBackOff" and last:
            evidence = f"{container['name']}: {last.get('reason', '')}, exit code {last.get('exitCode')}"
            return Trouble("OOMKilled" if last.get("reason") == "OOMKilled" else "CrashLoopBackOff", evidence)
        return Trouble(waiting["reason"], waiting.get("message", ""))
    return None


def _state_reason(container: Object) -> str:
    return str(dig(container, "state", "waiting", "reason") or dig(container, "state", "terminated", "reason") or "")


def requests(spec: Object) -> dict[str, float]:
    """The cores and bytes that a pod's spec reserves. A limit with no request counts as the request."""
    return {name: reserved(spec, name) for name in ("cpu", "memory")}


def is_gpu(resource: str) -> bool:
    """Whether each unit is a GPU to the pod that gets it: a whole one, a time slice or a partition, of any vendor."""
    return resource not in GPU_PERCENTAGES and bool(_GPU.search(resource))


def gpus(spec: Object) -> float:
    names = resource_names(spec)
    shares = sum(reserved(spec, name) for name in names & GPU_PERCENTAGES) / 100
    return sum((reserved(spec, name) for name in names if is_gpu(name)), shares)


def resource_names(spec: Object) -> set[str]:
    containers = [*(spec.get("containers") or []), *(spec.get("initContainers") or [])]
    return {name for container in containers for name in _requested(container)}


def _requested(container: Object) -> Object:
    return {**dig(container, "resources", "limits", default={}), **dig(container, "resources", "requests", default={})}


def reserved(spec: Object, name: str) -> float:
    """How much of one resource the pod requests, as the scheduler counts it."""

    def amount(container: Object) -> float:
        return float(parse_quantity(_requested(container).get(name) or 0))

    sidecars = starting = 0.0
    for container in spec.get("initContainers") or []:
        starting = max(starting, sidecars + amount(container))
        sidecars += amount(container) if container.get("restartPolicy") == "Always" else 0
    running = sidecars + sum(map(amount, spec.get("containers") or []))
    return max(starting, running) + float(parse_quantity(dig(spec, "overhead", name, default=0)))


def env_digests(container: Object) -> dict[str, str]:
    """A digest of each variable, to find a template's variables in a pod to which an operator has added others."""

    def digest(variable: Object) -> str:
        # The API server fills in these two in a pod, but not in a custom resource's template.
        sources = {
            kind: {key: value for key, value in source.items() if key not in {"apiVersion", "divisor"}}
            for kind, source in (variable.get("valueFrom") or {}).items()
        }
        text = json.dumps([variable["name"], variable.get("value") or "", sources], sort_keys=True)
        return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()

    return {variable["name"]: digest(variable) for variable in container.get("env") or []}


def tolerates(toleration: Object, taint: Object) -> bool:
    """An empty key or effect matches any. An operator that compares numbers is taken to match."""
    if any(toleration.get(part) not in (None, "", taint[part]) for part in ("key", "effect")):
        return False
    compares = toleration.get("operator") in (None, "", "Equal")
    return not compares or (toleration.get("value") or "") == (taint.get("value") or "")
