"""How a Ray object's reclaimed workers are really doing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from colocation.core.amounts import Amounts
from colocation.core.installation import Installation
from colocation.core.nodes import nodes_of
from colocation.core.qos_classes import SCHEDULER
from colocation.core.summaries import PodColocation
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.effective import on_node
from colocation.policy.prediction import best_effort_cores
from colocation.usage.models import Eviction
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube.objects import Object, dig
from console.mirror.models import MirroredObject
from ray_mgmt.core.reclaimed import has_head_priority, is_reclaimed, replaces_pods
from ray_mgmt.core.worker_groups import cluster_spec, groups_by_name
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.reclaimed_capacity import placement_on, scheduler_limitations

_EVICTIONS_SHOWN = 10


@dataclass(frozen=True)
class ReclaimedGroup:
    name: str
    pods: int
    on_batch: int
    """Those of its pods that really have batch resources."""
    holding: Amounts


@dataclass(frozen=True)
class WorkerEviction:
    at: datetime
    pod: str
    node: str
    explanation: str


@dataclass(frozen=True)
class ReclaimReport:
    groups: list[ReclaimedGroup]
    findings: list[Finding]
    evictions: list[WorkerEviction]


def report_on(ray: RayObject) -> ReclaimReport | None:
    """None unless a group has the switch on."""
    running = ray.ray_cluster
    switched = {name: group for name, group in groups_by_name((running or ray.row).body).items() if is_reclaimed(group)}
    if not (names := list(switched)):
        return None
    installation = Installation(ray.cluster)
    pods = [
        pod for pod in ray.pods if running and pod.parent_uid == running.uid and pod.labels.get("ray.io/group") in names
    ]
    groups = []
    for name in names:
        held = [_batch_of(pod) for pod in pods if pod.labels["ray.io/group"] == name]
        groups.append(ReclaimedGroup(name, len(held), sum(map(bool, held)), sum(held, Amounts())))
    findings = [
        *_outranking(ray, pods),
        *_throttling(installation, pods),
        *_placement(installation, ray, list(switched.values())),
    ]
    evicted = Eviction.objects.filter(
        cluster=ray.cluster, namespace=ray.row.namespace, parent_uid__in=[row.uid for row in ray.members]
    )
    evictions = [
        WorkerEviction(item.at, item.pod, item.node, str(item.get_cause_display()))
        for item in evicted[:_EVICTIONS_SHOWN]
    ]
    return ReclaimReport(groups, findings, evictions)


def _outranking(ray: RayObject, pods: list[MirroredObject]) -> Iterator[Finding]:
    """Priorities that are too high, which the console cannot lower without deleting running pods."""
    if above := [pod.name for pod in pods if PodColocation.of(pod).priority_value > 0]:
        message = _("Some workers rank above ordinary pods, which the kubelet may evict before them.")
        fix = _("Delete these pods when their work allows. If their replacements do too, a profile is the cause.")
        evidence = "\n".join(above[:10])
        yield Finding(code="reclaimed-outranks", severity=Severity.WARNING, message=message, fix=fix, evidence=evidence)
    if replaces_pods(ray.row.body) and has_head_priority(cluster_spec(ray.row.body)):
        message = _("Its head's template has koord-prod from an earlier release, so a new head may preempt pods.")
        fix = _("Remove priorityClassName from the head. KubeRay then replaces all the pods.")
        yield Finding(code="head-priority", severity=Severity.WARNING, message=message, fix=fix)


def _placement(installation: Installation, ray: RayObject, groups: list[Object]) -> Iterator[Finding]:
    if not installation.scheduler and any(
        dig(group, "template", "spec", "schedulerName") == SCHEDULER for group in groups
    ):
        message = _("Its workers name koord-scheduler, which this cluster no longer has, so new ones will wait.")
        fix = _("Switch reclaimed capacity off and on again, or bring the scheduler back.")
        yield Finding(code="no-scheduler", message=message, fix=fix)
    elif installation.installed and (
        loss := scheduler_limitations(installation, placement_on(installation, ray.row.body))
    ):
        yield Finding(code="reclaimed-loss", severity=Severity.INFO, message=loss)


def _batch_of(pod: MirroredObject) -> Amounts:
    return PodColocation.of(pod).batch_requests


def _throttling(installation: Installation, pods: list[MirroredObject]) -> Iterator[Finding]:
    policy, short = PolicyConfigMaps.mirrored(installation).policy, []
    for node in nodes_of(installation.cluster, {pod.node for pod in pods if _batch_of(pod)}):
        cores = best_effort_cores(on_node(policy, node), node)
        if cores is not None and cores < 0.9 * node.reclaimed.cpu:
            facts = {"node": node.name, "cores": cores, "asked": node.reclaimed.cpu}
            short.append(_("%(node)s: about %(cores).2f cores, for pods that hold %(asked).2f") % facts)
    if short:
        message = _("Workers are being throttled, because services on their nodes need the CPU back.")
        fix = _("They speed up again by themselves. For a steady speed, run the group on ordinary capacity.")
        evidence = "\n".join(short[:10])
        yield Finding(code="throttled", severity=Severity.WARNING, message=message, fix=fix, evidence=evidence)
