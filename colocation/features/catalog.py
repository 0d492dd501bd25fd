"""The fifteen features in ACK's guide, with each one's requirements and the test of whether it is on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from colocation.core.installation import Component
from colocation.features import effects
from colocation.features.effects import NodeState
from colocation.policy import known_settings
from colocation.policy.sections import LOAD_AWARE

Obstacle = Literal["", "component", "gate", "kernel", "hardware", "vendor"]


@dataclass(frozen=True)
class Requirement:
    """Something that a node must have."""

    obstacle: Obstacle
    reason: StrOrPromise
    is_met: Callable[[NodeState], object]


@dataclass(frozen=True)
class Feature:
    name: str
    title: StrOrPromise
    purpose: StrOrPromise
    is_on: Callable[[NodeState], object]
    effect: Callable[[effects.Coverage], str]
    page: str
    """Where it is set: a page's name, and after a `#` the place on it."""
    components: tuple[Component, ...] = ("koordlet",)
    gates: tuple[str, ...] = ()
    """Koordlet's."""
    requirements: tuple[Requirement, ...] = ()
    only_on_ack: bool = False


_KERNEL = Requirement("kernel", _("No node runs Alibaba Cloud Linux or Anolis."), lambda it: it.has_alibabas_kernel)
_RESCTRL = Requirement(
    "hardware", _("No node reports a CPU and a kernel with resctrl."), lambda it: it.topology.resctrl
)
_NUMA = Requirement("hardware", _("No node reports more than one NUMA node."), lambda it: it.topology.zones > 1)
_DSA = Requirement("hardware", _("No node is an eighth-generation Intel instance of ECS."), lambda it: it.has_dsa)
_POLICY, _WORKLOADS = "colocation-policy-edit#", "colocation-workloads#"

FEATURES = (
    Feature(
        "load-aware",
        _("Load-aware scheduling"),
        _("Places pods on the nodes that are really least busy, and none on hot ones."),
        lambda it: LOAD_AWARE.key in it.policy.sections and it.policy[known_settings.PLACING],
        effects.on_scheduled_pods,
        f"{_POLICY}load-aware",
        ("koord-scheduler", "koordlet"),
    ),
    Feature(
        "cpu-burst",
        _("CPU Burst"),
        _("Lets a throttled service pass its CPU limit for a while."),
        lambda it: it.policy[known_settings.BURSTING] != "none" or any(pod.cpu_burst for pod in it.pods),
        effects.delivery,
        f"{_POLICY}burst",
        gates=("CPUBurst",),
    ),
    Feature(
        "cpu-topology",
        _("CPU topology-aware scheduling"),
        _("Pins a pod to cores of its own."),
        lambda it: any(pod.cpuset for pod in it.pods),
        effects.assigned_cores,
        _WORKLOADS,
        ("koord-scheduler", "koordlet"),
        ("NodeTopologyReport", "CPUSetAllocator"),
    ),
    Feature(
        "overcommit",
        _("Dynamic overcommit"),
        _("Lends what services have requested and do not use to best-effort pods."),
        lambda it: it.policy[known_settings.LENDING],
        effects.offered,
        f"{_POLICY}overcommit",
        gates=("BatchResource",),
    ),
    Feature(
        "suppress",
        _("CPU suppress and eviction"),
        _("Throttles best-effort pods as services get busy, and evicts them when memory runs short."),
        lambda it: it.policy[known_settings.PROTECTING],
        effects.delivery,
        f"{_POLICY}suppress",
        gates=("BECPUSuppress",),
    ),
    Feature(
        "cpu-qos",
        _("CPU QoS"),
        _("Has the kernel run services before best-effort pods."),
        lambda it: it.has_on("cpuQOS"),
        effects.delivery,
        f"{_POLICY}cpu-qos",
        gates=("GroupIdentity",),
        requirements=(_KERNEL,),
    ),
    Feature(
        "memory-qos",
        _("Memory QoS"),
        _("Protects services' memory from reclaim. In full it needs Alibaba's kernel; in part, cgroup v2."),
        lambda it: it.has_on("memoryQOS") or any(pod.memory_qos for pod in it.pods),
        effects.delivery,
        f"{_POLICY}memory-qos",
        gates=("CgroupReconcile",),
    ),
    Feature(
        "resctrl",
        _("L3 cache and memory bandwidth isolation"),
        _("Keeps best-effort pods to a part of the cache and of the memory bandwidth."),
        lambda it: it.has_on("resctrlQOS"),
        effects.delivery,
        f"{_POLICY}resctrl",
        gates=("RdtResctrl",),
        requirements=(_RESCTRL,),
    ),
    Feature(
        "resize",
        _("Changing a running pod's resources"),
        _("Gives a pod or a Deployment's pods more or less CPU and memory without a restart; on ACK, disk IO too."),
        lambda it: True,
        effects.on_request,
        "colocation-resize#",
    ),
    Feature(
        "dsa",
        _("DSA"),
        _("Moves memory with Intel's Data Streaming Accelerator. It has no switch."),
        lambda it: True,
        effects.eligible_nodes,
        "",
        requirements=(_DSA, _NUMA, _KERNEL),
        only_on_ack=True,
    ),
    Feature(
        "nearby-memory",
        _("Nearby memory access"),
        _("Moves a pinned pod's memory to its own NUMA node."),
        lambda it: it.policy[known_settings.NEARBY_MEMORY] != "none" or any(pod.nearby_memory for pod in it.pods),
        effects.delivery,
        f"{_POLICY}nearby-memory",
        requirements=(_NUMA,),
        only_on_ack=True,
    ),
    Feature(
        "descheduling",
        _("Descheduling"),
        _("Moves running pods that no longer fit their placement rules, or one pod on request."),
        lambda it: any(it.policy[setting] for setting in known_settings.STRATEGIES),
        effects.moved_pods,
        f"{_POLICY}descheduling",
        ("koord-descheduler",),
    ),
    Feature(
        "hotspots",
        _("Hotspot descheduling"),
        _("Moves pods off nodes that stay too busy."),
        lambda it: it.policy[known_settings.HOTSPOTS],
        effects.moved_pods,
        f"{_POLICY}descheduling",
        ("koord-descheduler", "koordlet"),
    ),
    Feature(
        "numa",
        _("GPU and NUMA topology"),
        _("Keeps a pod's CPUs, memory and GPUs on the same NUMA node."),
        lambda it: (
            any(pod.numa for pod in it.pods)
            or any(key.endswith(("/numa-topology-policy", "gpu.schedule")) for key in it.node.row.labels)
        ),
        effects.alignment,
        _WORKLOADS,
        ("koord-scheduler", "koordlet"),
        ("NodeTopologyReport",),
        (_NUMA,),
    ),
    Feature(
        "profiling",
        _("Resource profiling"),
        _("Recommends requests from what containers have used. The console does this itself."),
        lambda it: True,
        effects.profiling_problem,
        "profiling#",
        (),
    ),
)
