"""A namespace's quota with its use and what is waiting, from the mirror."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from django.db.models import Count, OuterRef, Subquery

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import Object, dig
from console.kube.quantities import parse_quantity
from console.mirror.models import MirroredObject
from console.mirror.queries import find_namespace, rows
from ray_mgmt.core.kueue import DEFAULT_QUEUE, ClusterQueueSummary, WorkloadSummary
from ray_mgmt.quotas import mirrored, objects, review
from ray_mgmt.quotas.enforcers import Enforcers
from ray_mgmt.quotas.quota import Quota, counts_bytes
from ray_mgmt.schedules.models import Schedule
from ray_mgmt.schedules.queries import job_template_of

Waiting = dict[str, WorkloadSummary]
"""By the job's title."""


@dataclass(frozen=True, kw_only=True)
class ResourceUse:
    """In cores, bytes or pieces."""

    resource: str
    flavor: str = ""
    node_label: str = ""
    limit: float | None
    used: float
    waiting: float | None = None
    """What the waiting jobs ask for. It is given once for each resource, since they have no flavor yet."""

    @property
    def counts_bytes(self) -> bool:
        return counts_bytes(self.resource)

    @property
    def is_over(self) -> bool:
        return self.limit is not None and self.used > self.limit


@dataclass(frozen=True, kw_only=True)
class EnforcerUse:
    """One queue or ResourceQuota. Its use is this namespace's alone, even in a queue that others share."""

    kind: str
    """ClusterQueue or ResourceQuota."""
    name: str
    local_queue: str = ""
    ours: bool
    resources: list[ResourceUse]


@dataclass(frozen=True, kw_only=True)
class QuotaStatus(Quota):
    """What PUT takes, and how the namespace stands."""

    has_kueue: bool
    enforced_by: Literal["queue", "foreign_queue", "resource_quota", "none"]
    used: dict[str, float]
    """By resource, in the default queue or else under the console's ResourceQuota."""
    waiting: dict[str, float]
    waiting_jobs: int
    enforcers: list[EnforcerUse]
    findings: list[Finding]


@dataclass(frozen=True, kw_only=True)
class QuotaSummary:
    """A line in the list of namespaces."""

    namespace: str
    quota: Quota
    is_queue: bool
    resources: list[ResourceUse]
    waiting_jobs: int


def quota_summaries(cluster: Cluster, namespaces: Sequence[str]) -> list[QuotaSummary]:
    """Of those that the console's quota limits. The caller must check who may see them."""
    pending = rows(cluster, kinds.KUEUE_WORKLOAD.name).filter(namespace__in=namespaces, status="pending")
    waiting = dict(pending.order_by().values_list("namespace").annotate(Count("pk")))
    summaries = []
    for now in Enforcers.mirrored_in(cluster, namespaces):
        is_queue = _enforced_by(now) == "queue"
        uses = [_queue_use(now, DEFAULT_QUEUE, {})] if is_queue else []
        if now.own_resource_quota:
            uses.append(_resource_quota_use(objects.RESOURCE_QUOTA_NAME, now.own_resource_quota))
        if limited := [line for use in uses for line in use.resources if line.limit is not None]:
            summaries.append(
                QuotaSummary(
                    namespace=now.namespace,
                    quota=now.quota,
                    is_queue=is_queue,
                    resources=limited,
                    waiting_jobs=waiting.get(now.namespace, 0),
                )
            )
    return summaries


def quota_status(access: Access, cluster: Cluster, namespace: str) -> tuple[Quota, QuotaStatus]:
    find_namespace(access, cluster, namespace)
    now, waiting = Enforcers.mirrored(cluster, namespace), _waiting(cluster, namespace)
    queues = [_queue_use(now, name, waiting[name]) for name in sorted(now.local_queues) if now.has_kueue]
    plain = [_resource_quota_use(name, obj) for name, obj in now.resource_quotas.items()]
    main = [use for use in queues if use.local_queue == DEFAULT_QUEUE] or [use for use in plain if use.ours]
    every = [workload for queue in waiting.values() for workload in queue.values()] if now.has_kueue else []
    work = review.Work(
        outside=_outside(cluster, now), waiting=waiting[DEFAULT_QUEUE], allocatable=mirrored.allocatable(cluster)
    )
    return now.quota, QuotaStatus(
        **vars(now.quota),
        has_kueue=now.has_kueue,
        enforced_by=_enforced_by(now),
        used=_summed((line.resource, line.used) for use in main for line in use.resources),
        waiting=_requested(every),
        waiting_jobs=len(every),
        enforcers=queues + plain,
        findings=[*_inactive(cluster, queues), *review.problems(now, work)],
    )


def work_in(cluster: Cluster, now: Enforcers) -> review.Work:
    return review.Work(
        outside=_outside(cluster, now),
        waiting=_waiting(cluster, now.namespace)[DEFAULT_QUEUE],
        uses_queue=mirrored.unfinished_workloads(cluster, now.namespace).exists(),
        offered=mirrored.offered_resources(cluster),
        allocatable=mirrored.allocatable(cluster),
        schedules_keeping_clusters=_schedules_keeping_clusters(cluster, now.namespace),
    )


def _schedules_keeping_clusters(cluster: Cluster, namespace: str) -> list[str]:
    own_clusters = Schedule.objects.filter(cluster=cluster, namespace=namespace, ray_cluster="")
    jobs = {schedule.name: job_template_of(schedule).job for schedule in own_clusters}
    return [name for name, job in jobs.items() if not dig(job, "spec", "shutdownAfterJobFinishes")]


def _outside(cluster: Cluster, now: Enforcers) -> list[str]:
    return list(mirrored.titles_of(mirrored.outside_queues(cluster, now.namespace))) if now.has_kueue else []


def _waiting(cluster: Cluster, namespace: str) -> defaultdict[str, Waiting]:
    """By LocalQueue."""
    job = MirroredObject.objects.filter(cluster=cluster, uid=OuterRef("parent_uid")).values("name")
    pending = mirrored.unfinished_workloads(cluster, namespace).filter(status="pending").annotate(job=Subquery(job))
    waiting = defaultdict[str, Waiting](dict)
    for name, job_name, stored in pending.order_by("name").values_list("name", "job", "summary"):
        summary = WorkloadSummary.read(stored)
        # A job and a cluster may share a name.
        waiting[summary.queue][job_name if job_name and job_name not in waiting[summary.queue] else name] = summary
    return waiting


def _enforced_by(now: Enforcers) -> Literal["queue", "foreign_queue", "resource_quota", "none"]:
    if now.is_queued and objects.limited_entries(now.own_cluster_queue):
        return "queue"
    if now.has_kueue and now.foreign_queue:
        return "foreign_queue"
    return "resource_quota" if now.in_resource_quota != Quota() else "none"


def _queue_use(now: Enforcers, local_queue: str, waiting: Waiting) -> EnforcerUse:
    local = now.local_queues[local_queue]
    name, wanted, lines = local["spec"]["clusterQueue"], _requested(waiting.values()), []
    reserved = {
        (flavor["name"], entry["name"]): float(parse_quantity(entry.get("total", 0)))
        for flavor in dig(local, "status", "flavorsReservation", default=[])
        for entry in flavor["resources"]
    }
    for flavor, entry in objects.quota_entries(now.cluster_queues.get(name)):
        resource, nominal = entry["name"], parse_quantity(entry["nominalQuota"])
        line = ResourceUse(
            resource=resource,
            flavor=flavor,
            node_label=objects.node_label_of(now.flavors, flavor),
            limit=None if objects.is_unlimited(nominal) else float(nominal),
            used=reserved.get((flavor, resource), 0),
            waiting=wanted.pop(resource, None),
        )
        if line.limit is not None or line.used or line.waiting:
            lines.append(line)
    ours = local_queue == DEFAULT_QUEUE and now.is_queued
    return EnforcerUse(kind="ClusterQueue", name=name, local_queue=local_queue, ours=ours, resources=lines)


def _resource_quota_use(name: str, obj: Object) -> EnforcerUse:
    lines = [
        ResourceUse(
            resource=key.removeprefix("requests."),
            limit=float(parse_quantity(amount)),
            used=float(parse_quantity(dig(obj, "status", "used", key, default=0))),
        )
        for key, amount in sorted(objects.hard_of(obj).items())
    ]
    return EnforcerUse(kind="ResourceQuota", name=name, ours=name == objects.RESOURCE_QUOTA_NAME, resources=lines)


def _inactive(cluster: Cluster, queues: list[EnforcerUse]) -> list[Finding]:
    names = {use.name for use in queues}
    found = {row.name: row for row in rows(cluster, kinds.CLUSTER_QUEUE.name).filter(name__in=names)}
    return [
        Finding(
            code="queue-inactive",
            message=_("The ClusterQueue %(name)s is missing or not active, so no job in it can start.")
            % {"name": name},
            evidence=ClusterQueueSummary.of(found[name]).message if name in found else "",
        )
        for name in sorted(names)
        if name not in found or found[name].status != "active"
    ]


def _requested(workloads: Iterable[WorkloadSummary]) -> dict[str, float]:
    return _summed(item for workload in workloads for item in workload.requests.items())


def _summed(amounts: Iterable[tuple[str, float]]) -> dict[str, float]:
    total: dict[str, float] = {}
    for name, amount in amounts:
        total[name] = round(total.get(name, 0) + amount, 3)
    return total
