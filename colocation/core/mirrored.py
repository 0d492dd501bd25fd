"""What the mirror keeps for colocation: Koordinator's objects, and an entry in the summaries of Kubernetes' own."""

import json
import re
from collections import defaultdict
from typing import Any

from addons.catalog.feature_gates import gates_in
from colocation.core import kinds
from colocation.core.amounts import BATCH_RESOURCES, RESOURCES, Amounts, number
from colocation.core.qos_classes import GANG_NAME, GANG_SIZE, priority_of, qos_of
from console.clusters.rbac import Feature
from console.kube import kinds as core
from console.kube import pods
from console.kube.objects import Object, condition, dig, pick
from console.mirror.registry import Projection, Watched, extend, watch

KEY = "colocation"
POLICY_ANNOTATIONS = {
    "cpu_burst": "koordinator.sh/cpuBurst",
    "memory_qos": "koordinator.sh/memoryQOS",
    "nearby_memory": "koordinator.sh/memoryLocality",
}
_ON = ("auto", "cpuBurstOnly", "cfsQuotaBurstOnly", "bestEffort")
_MARKS = ("koordinator.sh/", "alibabacloud.com/", "cpuset-scheduler", "cpu-policy")
_DISRUPTIONS = {
    "PreemptionByScheduler": "preempted",
    "EvictionByEvictionAPI": "asked",
    "TerminationByKubelet": "kubelet",
}


def decoded(text: Any) -> Object:
    """An annotation that holds a JSON object. Empty if it holds anything else."""
    try:
        value = json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def trimmed_template(template: Any) -> Object:
    """A pod template, with only what classes and sizes are read from."""
    labels, notes = (dig(template, "metadata", key, default={}) for key in ("labels", "annotations"))
    notes = {key: value for key, value in notes.items() if any(mark in key for mark in _MARKS)}
    spec = dig(template, "spec", default={})
    containers = [pick(item, "name", "resources") for item in spec.get("containers") or []]
    return {
        "metadata": {"labels": labels, "annotations": notes},
        "spec": pick(spec, "priorityClassName", "schedulerName") | {"containers": containers},
    }


def _node(node: Object) -> Object:
    status, notes = node.get("status") or {}, dig(node, "metadata", "annotations", default={})
    allocatable = status.get("allocatable") or {}
    return {
        "capacity": vars(Amounts.of(status.get("capacity"))),
        "batch": vars(Amounts.of_batch(allocatable)) if BATCH_RESOURCES["cpu"] in allocatable else None,
        "mid": all(number(allocatable.get(f"kubernetes.io/mid-{name}")) for name in RESOURCES),
        "pods": int(number(allocatable.get("pods"))),
        "kernel": dig(status, "nodeInfo", "kernelVersion", default=""),
        "system": dig(status, "nodeInfo", "osImage", default=""),
        "notes": {
            name: notes[key]
            for name in ("colocation-strategy", "reservation", "thirdPartyAllocations", "cpu-normalization-ratio")
            if (key := f"node.koordinator.sh/{name}") in notes
        },
    }


def _pod(pod: Object) -> Object:
    spec, notes = pod.get("spec") or {}, dig(pod, "metadata", "annotations", default={})
    batch = Amounts(pods.reserved(spec, BATCH_RESOURCES["cpu"]) / 1000, pods.reserved(spec, BATCH_RESOURCES["memory"]))
    placed = decoded(notes.get("scheduling.koordinator.sh/resource-status"))
    facts = {
        "qos": qos_of(pod),
        "priority": priority_of(pod),
        "priority_value": spec.get("priority"),
        "gang": GANG_NAME in notes and [notes[GANG_NAME], notes.get(GANG_SIZE, "")],
        "batch": vars(batch) if batch else None,
        "scheduler": spec.get("schedulerName") != "default-scheduler" and spec.get("schedulerName"),
        "cpuset": str(placed.get("cpuset") or notes.get("cpuset") or "")[:200],
        "numa": any(key.endswith("/numa-topology-spec") for key in notes),
        **{name: decoded(notes.get(note)).get("policy") in _ON for name, note in POLICY_ANNOTATIONS.items()},
        "owner": _owner(pod),
        "oom": _out_of_memory(pod),
        "eviction": _eviction(pod, is_reclaimed=bool(batch)),
    }
    return {key: value for key, value in facts.items() if value}


def _owner(pod: Object) -> str:
    owners = (item for item in dig(pod, "metadata", "ownerReferences", default=[]) if item.get("controller"))
    if (owner := next(owners, None)) is None:
        return ""
    suffix = "-" + dig(pod, "metadata", "labels", "pod-template-hash", default="")
    if owner["kind"] == "ReplicaSet" and owner["name"].endswith(suffix):
        return f"Deployment/{owner['name'].removesuffix(suffix)}"
    return f"{owner['kind']}/{owner['name']}"


def _last_ends(pod: Object) -> dict[str, Object]:
    ends = (
        (item["name"], dig(item, "state", "terminated") or dig(item, "lastState", "terminated"))
        for item in dig(pod, "status", "containerStatuses", default=[])
    )
    return {name: end for name, end in ends if end and end.get("finishedAt")}


def _out_of_memory(pod: Object) -> Object:
    limits = {item["name"]: dig(item, "resources", "limits") for item in dig(pod, "spec", "containers", default=[])}
    return {
        name: {"at": end["finishedAt"], "limit": (Amounts.of(limit) | Amounts.of_batch(limit)).memory}
        for name, end in _last_ends(pod).items()
        if end.get("reason") == "OOMKilled"
        for limit in [limits.get(name)]
    }


def _eviction(pod: Object, *, is_reclaimed: bool) -> Object:
    disruption = condition(pod, "DisruptionTarget")
    if disruption.get("status") == "True" and disruption.get("reason") in _DISRUPTIONS:
        return {"at": disruption.get("lastTransitionTime"), "cause": _DISRUPTIONS[disruption["reason"]]}
    # Koordlet leaves no record: all that shows is a container that was killed in a pod that nobody is deleting.
    if is_reclaimed and "deletionTimestamp" not in pod["metadata"]:
        kills = [end for end in _last_ends(pod).values() if end.get("exitCode") == 137 and end.get("reason") == "Error"]
        return {"at": max(end["finishedAt"] for end in kills), "cause": "killed"} if kills else {}
    return {}


def _controller(obj: Object) -> Object:
    template = dig(obj, "spec", "template", default={})
    first = dig(template, "spec", "containers", 0, default={})
    line = " ".join([*(first.get("command") or []), *(first.get("args") or [])])
    return {
        "gates": gates_in(line),
        "replicas": dig(obj, "spec", "replicas", default=dig(obj, "status", "desiredNumberScheduled", default=0)),
        "template": trimmed_template(template),
    }


def _node_metric(metric: Object) -> Projection:
    def usage(holder: Any, key: str) -> Amounts:
        return Amounts.of(dig(holder, key, "resources"))

    status = metric.get("status") or {}
    by_qos: defaultdict[str, Amounts] = defaultdict(Amounts)
    for item in (reported := status.get("podsMetric") or []):
        by_qos[item.get("qos") or "LS"] += usage(item, "podUsage")
    hosted = (
        item
        for item in status.get("hostApplicationMetric") or []
        if item.get("priority") in ("koord-prod", "koord-mid")
    )
    summary = {
        "updated": status.get("updateTime"),
        "interval": dig(metric, "spec", "metricCollectPolicy", "reportIntervalSeconds"),
        "used": vars(usage(status.get("nodeMetric"), "nodeUsage")),
        "system": vars(sum((usage(item, "usage") for item in hosted), usage(status.get("nodeMetric"), "systemUsage"))),
        "by_qos": {qos: vars(amounts) for qos, amounts in by_qos.items()},
    }
    each = {
        f"{item.get('namespace')}/{item.get('name')}": [
            *vars(usage(item, "podUsage")).values(),
            item.get("priority", ""),
        ]
        for item in reported
    }
    return Projection(summary=summary, body={"pods": each})


def _topology(topology: Object) -> Projection:
    cpu = decoded(dig(topology, "metadata", "annotations", "node.koordinator.sh/cpu-basic-info"))
    return Projection(summary={"zones": len(topology.get("zones") or []), "resctrl": bool(cpu.get("catL3CbmMask"))})


def _migration(job: Object) -> Projection:
    status, notes = job.get("status") or {}, dig(job, "metadata", "annotations", default={})
    return Projection(
        status.get("phase") or "Pending",
        {
            "namespace": dig(job, "spec", "podRef", "namespace", default=""),
            "pod": dig(job, "spec", "podRef", "name", default=""),
            "mode": dig(job, "spec", "mode", default=""),
            "trigger": notes.get("koordinator.sh/evict-trigger", ""),
            "node": status.get("nodeName", ""),
            "message": ": ".join(filter(None, [status.get("reason"), status.get("message")]))[:1000],
        },
    )


def _quota(quota: Object) -> Projection:
    shared = dig(quota, "metadata", "annotations", "quota.scheduling.koordinator.sh/namespaces", default="")
    amounts = {key: dig(quota, "spec", key, default={}) for key in ("min", "max")}
    used = dig(quota, "status", "used", default={})
    return Projection(summary=amounts | {"used": used, "namespaces": re.findall(r"[a-z0-9-]+", shared)})


def _recommendation(obj: Object) -> Projection:
    containers = dig(obj, "status", "recommendResources", "containerRecommendations", default=[])
    return Projection(
        summary=pick(dig(obj, "spec", "workloadRef", default={}), "kind", "name")
        | {"containers": {item.get("containerName", ""): vars(Amounts.of(item.get("target"))) for item in containers}}
    )


def _priority_class(obj: Object) -> Projection:
    return Projection(summary={"value": obj["value"], "preempts": obj.get("preemptionPolicy") != "Never"})


def _spec(obj: Object) -> Projection:
    return Projection(summary={"spec": obj.get("spec") or {}})


def watch_kinds() -> None:
    extend(core.NODE, KEY, _node)
    extend(core.POD, KEY, _pod)
    for kind in (core.DEPLOYMENT, core.DAEMON_SET, core.STATEFUL_SET):
        extend(kind, KEY, _controller)
    watch(Watched(core.STATEFUL_SET, lambda obj: Projection()), Feature.COLOCATION)
    watch(Watched(core.PRIORITY_CLASS, _priority_class), Feature.COLOCATION)
    watch(Watched(kinds.NODE_METRIC, _node_metric), Feature.COLOCATION)
    watch(Watched(kinds.NODE_SLO, _spec), Feature.COLOCATION)
    watch(Watched(kinds.TOPOLOGY, _topology), Feature.COLOCATION)
    watch(Watched(kinds.PROFILE, _spec), Feature.COLOCATION)
    watch(Watched(kinds.QUOTA, _quota), Feature.COLOCATION)
    watch(Watched(kinds.MIGRATION, _migration), Feature.COLOCATION)
    watch(Watched(kinds.ACK_RECOMMENDATION, _recommendation), Feature.COLOCATION)
    for name, kind in kinds.CONFIGS.items():
        watch(
            Watched(kind, lambda config: Projection(body={"data": config.get("data") or {}}), named=name),
            Feature.COLOCATION,
        )
