"""Feature gates: how Go programs take them (`A=true,B=false`), and what each one does."""

import re
from collections.abc import Mapping

from django.utils.translation import gettext_lazy as _

_ON = {"true", "t", "1"}


def read_gates(text: str) -> dict[str, bool]:
    """Of a gate that is named twice, the last value counts."""
    pairs = (entry.partition("=") for entry in text.split(",") if entry.strip())
    return {name.strip(): value.strip().lower() in _ON for name, _equals, value in pairs}


def gates_in(command_line: str) -> dict[str, bool]:
    return read_gates(",".join(re.findall(r"-feature-gates[= ][\"']?([\w=,]+)", command_line)))


def write_gates(gates: Mapping[str, bool]) -> str:
    return ",".join(f"{name}={str(on).lower()}" for name, on in gates.items())


KUBERAY_GATES = {
    "RayClusterStatusConditions": _("Ray clusters report how they stand in more detail."),
    "RayJobDeletionPolicy": _("A job can say what is deleted when it succeeds, and what when it fails."),
    "RayMultiHostIndexing": _("Numbers the workers of a replica that spans several hosts."),
    "RayServiceIncrementalUpgrade": _("A service can move its traffic to a new Ray cluster step by step."),
    "RayCronJob": _("KubeRay's own scheduled jobs. The console's schedules do not need it."),
    "RayClusterMTLS": _("A Ray cluster's pods can talk over mutual TLS. Needs cert-manager."),
    "RayClusterNetworkPolicy": _("A Ray cluster can be fenced in by a NetworkPolicy."),
    "RayClusterHistoryServer": _("A Ray cluster can have a collector for Ray's history server."),
    "SidecarSubmitterRestart": _("Restarts a job's sidecar submitter if it fails. Needs Kubernetes 1.35 and Ray 2.54."),
    "GCSFaultToleranceEmbeddedStorage": _("A head can keep its state in RocksDB instead of Redis."),
    "KubernetesWAS": _("Gang scheduling by Kubernetes itself, which needs its GenericWorkload gate."),
}

KOORDINATOR_GATES = {
    "PodMutatingWebhook": _("Applies colocation profiles to new pods."),
    "PodValidatingWebhook": _("Refuses pods whose QoS, priority and resources do not go together."),
    "ElasticMutatingWebhook": _("Fills in the defaults of a new elastic quota."),
    "ElasticValidatingWebhook": _("Refuses invalid elastic quotas, and the deletion of one that pods name."),
    "ConfigMapValidatingWebhook": _("Refuses an invalid colocation policy."),
    "NodeMutatingWebhook": _("Amplifies a node's resources by the ratio that is set for it."),
    "NodeValidatingWebhook": _("Checks changes to nodes against the colocation policy."),
    "MultiQuotaTree": _("Separate trees of quotas for separate sets of nodes. Set it for manager and scheduler alike."),
    "EnableQuotaAdmission": _("Refuses a pod that is over its quota, instead of letting it wait."),
    "ColocationProfileController": _("Applies colocation profiles to pods that are already waiting for a node."),
    "ReservationMutatingWebhook": _("Applies colocation profiles to new Reservations."),
    "ResizePod": _("Lets the scheduler's plug-ins adjust the requests of what they place."),
    "BECPUEvict": _("Evicts best-effort pods that are starved of CPU."),
    "BEMemoryEvict": _("Evicts best-effort pods when the node's memory runs short."),
    "CgroupReconcile": _("Applies memory QoS to pods' cgroups."),
    "Accelerators": _("Finds and measures GPUs."),
    "BECPUSuppress": _("Throttles best-effort pods as services get busy."),
    "CPUBurst": _("Lets a throttled service pass its CPU limit for a while."),
    "RdtResctrl": _("Keeps best-effort pods to a part of the cache and of the memory bandwidth."),
    "NodeTopologyReport": _("Reports each node's cores and NUMA nodes to the scheduler."),
    "GroupIdentity": _("Has the kernel run services before best-effort pods."),
    "CPUSetAllocator": _("Pins pods to the cores that the scheduler has assigned."),
    "BatchResource": _("Holds pods to the reclaimed CPU and memory that they asked for."),
    "BECPUManager": _("Assigns cores to best-effort pods. While it is on, BECPUSuppress throttles nothing."),
    "SystemConfig": _("Sets the kernel's watermarks for free memory."),
    "CPICollector": _("Measures containers' cycles per instruction."),
    "PSICollector": _("Measures how long pods wait for CPU, memory and IO."),
    "BlkIOReconcile": _("Applies the policy's limits on disk IO."),
    "CoreSched": _("CPU QoS by Linux's core scheduling, instead of GroupIdentity."),
    "GPUEnvInject": _("Tells a container which GPUs the scheduler has assigned."),
    "CPUEvict": _("Evicts pods of low priority when the node's CPU runs short."),
    "MemoryEvict": _("Evicts pods of low priority when the node's memory runs short."),
    "ResctrlCollector": _("Measures the use of the cache and of the memory bandwidth."),
    "RDMADevices": _("Finds RDMA devices."),
    "CPUAllocatableEvict": _("Evicts pods of low priority that have requested more CPU than the node now lends."),
    "MemoryAllocatableEvict": _("Evicts pods of low priority that have requested more memory than the node now lends."),
}
