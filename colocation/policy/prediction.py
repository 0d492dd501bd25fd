"""What koord-manager would offer on a node, and what koordlet would leave to best-effort pods. Pure."""

from datetime import datetime, timedelta

from colocation.core.amounts import Amounts, number
from colocation.core.mirrored import json_object
from colocation.core.nodes import Node
from colocation.core.qos_classes import BATCH, FREE
from colocation.policy import known_settings
from colocation.policy.effective import Effective
from colocation.policy.sections import COLOCATION
from console.kube.nested import items_at, mapping_at, number_at

_LEAST_ALLOWED = {"cpuset": 2, "cfsQuota": 0.02}


def offer(policy: Effective, node: Node, now: datetime) -> Amounts | None:
    """The batch resources, or None if the node would offer none. Load the node with `each_pods_usage`."""
    reported = node.reported_at
    if (
        not policy[known_settings.LENDING]
        or not reported
        or now - reported > timedelta(minutes=policy[known_settings.DEGRADE_TIME])
    ):
        return None
    config, capacity = policy.sections[COLOCATION.key], node.capacity
    requested, used, greater = _services(node)
    system = node.used_by_system | node.reserved
    taken = {"usage": system + used, "maxUsageRequest": system + greater, "request": node.reserved + requested}

    def amount(resource: str, percent: int, counted_by: object, cap: int | None) -> float:
        left = capacity[resource] * percent / 100 - taken.get(str(counted_by), taken["usage"])[resource]
        return max(left if cap is None else min(left, capacity[resource] * cap / 100), 0)

    cpu_by = config.get("cpuCalculatePolicy") == "maxUsageRequest" and "maxUsageRequest"
    cpu = amount("cpu", policy[known_settings.CPU_RECLAIM], cpu_by, number_at(config, "batchCPUThresholdPercent"))
    memory_by, memory_cap = config.get("memoryCalculatePolicy"), number_at(config, "batchMemoryThresholdPercent")
    memory = amount("memory", policy[known_settings.MEMORY_RECLAIM], memory_by, memory_cap)
    faster = max(number(node.colocation.notes.get("cpu-normalization-ratio")), 1)
    offered = Amounts(cpu * faster, memory) - _given_to_others(node)
    return Amounts(round(offered.cpu, 3), round(offered.memory))


def _services(node: Node) -> tuple[Amounts, Amounts, Amounts]:
    """The requests, the usage, and the greater of the two per pod, summed over pods that are neither batch nor free."""
    reported = {
        name: (Amounts(*usage), priority)
        for name, (*usage, priority) in (node.metric.body.get("pods", {}) if node.metric else {}).items()
    }
    requested = used = greater = Amounts()
    for pod in node.pods:
        usage, _priority = reported.pop(f"{pod.namespace}/{pod.name}", (None, ""))
        if pod.colocation.priority in (BATCH, FREE):
            continue
        requested += pod.requests
        if usage is None:
            used += pod.requests
        else:
            used += Amounts(pod.requests.cpu, usage.memory) if pod.colocation.qos == "LSE" else usage
            greater += pod.requests | usage
    gone = sum((usage for usage, priority in reported.values() if priority not in (BATCH, FREE)), Amounts())
    return requested, used + gone, greater + gone


def _given_to_others(node: Node) -> Amounts:
    """Such as YARN, which can share the batch resources."""
    allocations = items_at(json_object(node.colocation.notes.get("thirdPartyAllocations")), "allocations")
    batch = (Amounts.of_batch(mapping_at(item, "resources")) for item in allocations if item.get("priority") == BATCH)
    return sum(batch, Amounts())


def best_effort_cores(policy: Effective, node: Node) -> float | None:
    """The cores that suppression leaves to best-effort pods, or None if it is off.

    It is approximate, since koordlet acts on the last seconds and reports minutes.
    """
    if not policy[known_settings.PROTECTING] or not node.reported_at:
        return None
    system = node.used_by_system
    services = node.used - node.used_by("BE") - system
    left = node.capacity.cpu * policy[known_settings.SUPPRESS_AT] / 100 - services.cpu - (system | node.reserved).cpu
    return float(min(max(left, _LEAST_ALLOWED[policy[known_settings.SUPPRESS_BY]]), node.capacity.cpu))
