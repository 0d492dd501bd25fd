"""Kueue's labels, and what the mirror stores of its Workloads and queues."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from console.clusters.rbac import Feature
from console.kube import kinds, pods
from console.kube.objects import Object, condition, dig, holds
from console.kube.quantities import parse_quantity
from console.mirror.registry import Projection, Watched, watch
from console.mirror.summaries import Summary

QUEUE_NAME_LABEL = "kueue.x-k8s.io/queue-name"
PRIORITY_CLASS_LABEL = "kueue.x-k8s.io/priority-class"
ELASTIC_ANNOTATION = "kueue.x-k8s.io/elastic-job"
DEFAULT_QUEUE = "default"
"""Kueue puts whatever names no queue into its namespace's LocalQueue of this name."""
UNLIMITED = "1P"
"""Kueue never admits what asks for a resource that its queue leaves out, so those get more than any cluster has.

In thousandths of a core, it still fits Kueue's 64 bits.
"""

Priority = Literal["low", "normal", "high"]
PRIORITY_VALUES: dict[Priority, int] = {"low": -100, "normal": 0, "high": 100}
"""Normal is what Kueue gives a job that names no class."""

Amounts = dict[str, float]
"""Cores, bytes or pieces, by Kubernetes' name of the resource."""


def priority_class(priority: Priority) -> str:
    """The name of its WorkloadPriorityClass."""
    return f"raydeck-{priority}"


def priority_of(labels: Mapping[str, str]) -> str:
    """A `Priority`, or the name of someone else's WorkloadPriorityClass."""
    name = labels.get(PRIORITY_CLASS_LABEL) or "normal"
    return next((priority for priority in PRIORITY_VALUES if priority_class(priority) == name), name)


def is_in_queue(obj: Object) -> bool:
    """Kueue passes over a job on an existing cluster, and over a cluster that has only inherited the label."""
    labels = dig(obj, "metadata", "labels")
    is_part = dig(labels, "ray.io/originated-from-crd") or dig(obj, "spec", "clusterSelector")
    return bool(dig(labels, QUEUE_NAME_LABEL)) and not is_part


def was_caught_by_default_queue(job: Object) -> bool:
    """Kueue labels and suspends a job on an existing cluster too, and never resumes it. KubeRay then fails it."""
    is_labelled = dig(job, "metadata", "labels", QUEUE_NAME_LABEL) == DEFAULT_QUEUE
    return bool(is_labelled and dig(job, "spec", "clusterSelector") and dig(job, "spec", "suspend"))


def is_held(obj: Object) -> bool:
    """Whether Kueue keeps it suspended. Only its Workload tells whether that is in line or deactivated."""
    within = ["rayClusterConfig"] if obj.get("kind") == kinds.RAY_SERVICE.name else []
    return is_in_queue(obj) and bool(dig(obj, "spec", *within, "suspend"))


def without_other_queues(message: str) -> str:
    """Kueue's account of a preemption names the other team's ClusterQueue, which is named after its namespace."""
    return message.partition("; preemptor path: ")[0]


@dataclass(frozen=True, kw_only=True)
class WorkloadSummary(Summary):
    """Its row's status is `pending`, `admitted`, `inactive` or `finished`, and its parent is the job."""

    queue: str = ""
    priority: int = 0
    priority_class: str = ""
    requests: Amounts = field(default_factory=dict)
    """Of all its pods."""
    message: str = ""
    """Why it has no quota, in Kueue's words."""
    ordered_at: str = ""
    """The time by which Kueue orders Workloads of one priority."""
    has_quota: bool = False
    """Also while it waits for admission checks, but not once it is evicted."""
    is_active: bool = True
    preempted_by: str = ""
    """The UID of the job that last took its quota."""
    preempted_for_lender: bool = False
    readmitted_at: str = ""
    """When it got quota again after that."""


@dataclass(frozen=True, kw_only=True)
class LocalQueueSummary(Summary):
    cluster_queue: str = ""


@dataclass(frozen=True, kw_only=True)
class ClusterQueueSummary(Summary):
    """Its row's status is `active` or `inactive`, and its body has the spec. Amounts are sums over the flavors."""

    cohort: str = ""
    is_strict: bool = False
    """Whether Kueue looks only at the first in line."""
    nominal: Amounts = field(default_factory=dict)
    reserved: Amounts = field(default_factory=dict)
    message: str = ""
    """Why it is inactive, in Kueue's words."""


def _workload(workload: Object) -> Projection:
    spec, requests = workload["spec"], defaultdict[str, float](float)
    for pod_set in spec["podSets"]:
        pod = pod_set["template"]["spec"]
        for name in pods.resource_names(pod):
            requests[name] += pods.reserved(pod, name) * pod_set.get("count", 1)
    reserved, preempted = condition(workload, "QuotaReserved"), condition(workload, "Preempted")
    preemptor = re.search(r"JobUID: ([\w-]+)", preempted.get("message", ""))
    summary = WorkloadSummary(
        queue=spec.get("queueName", ""),
        priority=spec.get("priority", 0),
        priority_class=dig(spec, "priorityClassRef", "name", default=""),
        requests=dict(requests),
        message=without_other_queues(reserved.get("message", "")) if reserved.get("status") == "False" else "",
        ordered_at=_ordered_at(workload),
        has_quota=holds(workload, "QuotaReserved") and not holds(workload, "Evicted"),
        is_active=spec.get("active", True),
        preempted_by=preemptor[1] if preemptor else "",
        # Kueue replaces the condition's reason when it admits the Workload again, and keeps its message.
        preempted_for_lender="within the cohort" in preempted.get("message", ""),
        readmitted_at=preempted["lastTransitionTime"] if preempted.get("status") == "False" else "",
    )
    return Projection(_workload_status(workload), summary.as_json())


def _ordered_at(workload: Object) -> str:
    """A preempted Workload keeps its place. One whose pods or admission checks failed goes to the back."""
    evicted = condition(workload, "Evicted")
    to_the_back = evicted.get("status") == "True" and evicted.get("reason") in {"PodsReadyTimeout", "AdmissionCheck"}
    return str(evicted["lastTransitionTime"] if to_the_back else dig(workload, "metadata", "creationTimestamp"))


def _workload_status(workload: Object) -> str:
    if holds(workload, "Finished"):
        return "finished"
    if holds(workload, "Admitted"):
        return "admitted"
    return "pending" if dig(workload, "spec", "active", default=True) else "inactive"


def _local_queue(queue: Object) -> Projection:
    return Projection(summary=LocalQueueSummary(cluster_queue=dig(queue, "spec", "clusterQueue", default="")).as_json())


def _cluster_queue(queue: Object) -> Projection:
    spec, is_active = queue.get("spec") or {}, holds(queue, "Active")
    flavors = [flavor for group in spec.get("resourceGroups") or [] for flavor in group["flavors"]]
    summary = ClusterQueueSummary(
        cohort=spec.get("cohortName", ""),
        is_strict=spec.get("queueingStrategy") == "StrictFIFO",
        nominal=_summed(flavors, "nominalQuota"),
        reserved=_summed(dig(queue, "status", "flavorsReservation", default=[]), "total"),
        message="" if is_active else condition(queue, "Active").get("message", ""),
    )
    return Projection("active" if is_active else "inactive", summary.as_json(), {"spec": spec})


def _summed(flavors: Iterable[Object], key: str) -> Amounts:
    total: Amounts = {}
    for resource in (item for flavor in flavors for item in flavor["resources"]):
        total[resource["name"]] = total.get(resource["name"], 0) + float(parse_quantity(resource.get(key, 0)))
    return total


def watch_kinds() -> None:
    watch(Watched(kinds.KUEUE_WORKLOAD, _workload), Feature.QUEUES)
    watch(Watched(kinds.LOCAL_QUEUE, _local_queue), Feature.QUEUES)
    watch(Watched(kinds.CLUSTER_QUEUE, _cluster_queue), Feature.QUEUES)
