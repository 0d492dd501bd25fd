"""What is failing, waiting and running, on one cluster or on several."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce
from django.db.models.lookups import In
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.findings import Finding, Severity
from console.kube import kinds
from console.mirror.models import MirroredObject
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.diagnosis.models import Diagnosis
from ray_mgmt.diagnosis.queue_rules import queue_causes
from ray_mgmt.diagnosis.rules import NOT_DIAGNOSED
from ray_mgmt.history.models import JobRun
from ray_mgmt.objects.job_list import job_sources, visible_on
from ray_mgmt.objects.jobs import Job, jobs_of
from ray_mgmt.objects.queries import findings_in_list

SHOWN = 5
_MOST_QUEUED_CHECKED = 500
STATES: dict[str, tuple[StrOrPromise, tuple[str, ...]]] = {
    "failing": (_("Failing"), ("failed", "degraded", "lost")),
    "waiting": (_("Waiting"), ("queued", "starting")),
    "running": (_("Running"), ("running", "ready")),
}


@dataclass(frozen=True)
class Item:
    cluster: str
    kind: str
    namespace: str
    name: str
    status: str
    since: datetime
    url: str
    cause: str = ""


@dataclass(frozen=True)
class Group:
    label: StrOrPromise
    by_cluster: Counter[int]
    newest: list[Item]

    @property
    def count(self) -> int:
        return self.by_cluster.total()

    @property
    def more(self) -> int:
        return self.count - len(self.newest)


def activity(access: Access, clusters: Sequence[Cluster]) -> dict[str, Group]:
    """Whatever has an error is failing, also if its status is one of the other groups'."""
    objects, runs = _objects(access, clusters), job_sources(access, clusters)[1].order_by("-started_at")
    stuck = _with_errors(objects, visible_on(access, clusters))
    others = objects.exclude(pk__in=[row.pk for row in stuck])
    of_objects, of_runs, groups = _counts(others), _counts(runs), {}
    newest = {
        state: list(others.filter(status__in=statuses)[:SHOWN]) if of_objects[state] else []
        for state, (_label, statuses) in STATES.items()
    }
    newest["failing"] += stuck[:SHOWN]
    of_objects["failing"].update(row.cluster_id for row in stuck)
    set_clusters(shown := [row for found in newest.values() for row in found], clusters)
    findings = findings_across(access, shown)
    for state, (label, statuses) in STATES.items():
        items = [_of_object(row, findings.get(row.uid, [])) for row in newest[state]]
        if of_runs[state]:
            items += map(_of_direct_job, jobs_of(access, clusters, list(runs.filter(status__in=statuses)[:SHOWN])))
        items.sort(key=lambda item: item.since, reverse=True)
        groups[state] = Group(label, of_objects[state] + of_runs[state], items[:SHOWN])
    return groups


def _with_errors(objects: QuerySet[MirroredObject], visible: Q) -> list[MirroredObject]:
    """Those that their status alone would not put among the failing; the newest first."""
    # A diagnosis has its gravest cause first.
    errors = Diagnosis.objects.filter(visible, is_final=False, causes__0__severity=Severity.ERROR.value)
    diagnosed = objects.filter(uid__in=errors.values("uid")).order_by()
    found = list(diagnosed.exclude(status__in=[*NOT_DIAGNOSED, *STATES["failing"][1], "queued"]))
    queued = list(objects.filter(status="queued").order_by("-pk")[:_MOST_QUEUED_CHECKED])
    causes = queue_causes(queued)
    found += [row for row in queued if any(cause.severity is Severity.ERROR for cause in causes.get(row.uid, []))]
    return sorted(found, key=lambda row: row.created_at, reverse=True)


def set_clusters(rows: Iterable[MirroredObject], clusters: Sequence[Cluster]) -> None:
    """Spares each row a query for its own."""
    by_id = {cluster.pk: cluster for cluster in clusters}
    for row in rows:
        row.cluster = by_id[row.cluster_id]


def findings_across(access: Access, rows: Iterable[MirroredObject]) -> dict[str, list[Finding]]:
    """By uid, each masked by the reader's role on its own cluster."""
    by_cluster: defaultdict[Cluster, list[MirroredObject]] = defaultdict(list)
    for row in rows:
        by_cluster[row.cluster].append(row)
    return dict(ChainMap(*(findings_in_list(access, cluster, its_rows) for cluster, its_rows in by_cluster.items())))


def _counts(source: QuerySet[MirroredObject] | QuerySet[JobRun]) -> dict[str, Counter[int]]:
    state_of = {status: state for state, (_label, statuses) in STATES.items() for status in statuses}
    counts = {state: Counter[int]() for state in STATES}
    grouped = source.filter(status__in=state_of).order_by().values_list("cluster", "status")
    for cluster_id, status, count in grouped.annotate(Count("pk")):
        counts[state_of[status]][cluster_id] += count
    return counts


def _objects(access: Access, clusters: Sequence[Cluster]) -> QuerySet[MirroredObject]:
    """Without the RayClusters of jobs and services, which are listed themselves."""
    visible = MirroredObject.objects.filter(visible_on(access, clusters), kind__in=BY_KIND).defer("body")
    # For EXISTS, PostgreSQL would read every job of every cluster into a hash table.
    owner = MirroredObject.objects.filter(
        cluster=OuterRef("cluster"), uid=OuterRef("parent_uid"), namespace=OuterRef("namespace")
    )
    owner_kind = Coalesce(Subquery(owner.values("kind")), Value(""))
    is_owned = ~Q(parent_uid="") & Q(In(owner_kind, [kinds.RAY_JOB.name, kinds.RAY_SERVICE.name]))
    return visible.exclude(Q(kind=kinds.RAY_CLUSTER.name) & is_owned).order_by("-created_at", "pk")


def _of_object(row: MirroredObject, findings: list[Finding]) -> Item:
    url, cause = BY_KIND[row.kind].url(row.cluster, row.namespace, row.name), findings[0].message if findings else ""
    return Item(row.cluster.name, row.kind, row.namespace, row.name, row.status, row.created_at, url, cause)


def _of_direct_job(job: Job) -> Item:
    cause = job.findings[0].message if job.findings else ""
    return Item(job.cluster.name, "Run", job.namespace, job.name, job.status, job.created_at, job.url, cause)
