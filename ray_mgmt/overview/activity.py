"""What is failing, waiting and running."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.kube import kinds
from console.mirror.models import MirroredObject
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.history.models import JobRun
from ray_mgmt.objects.queries import findings_in_list

SHOWN = 5
# Nobody clears away the failure of a job that was submitted straight to Ray, so it ages out.
RECENT = timedelta(hours=24)
STATES: dict[str, tuple[StrOrPromise, tuple[str, ...]]] = {
    "failing": (_("Failing"), ("failed", "degraded")),
    "waiting": (_("Waiting"), ("starting",)),
    "running": (_("Running"), ("running", "ready")),
}


@dataclass(frozen=True)
class Item:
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
    count: int
    newest: list[Item]

    @property
    def more(self) -> int:
        return self.count - len(self.newest)


def activity(access: Access, cluster: Cluster) -> dict[str, Group]:
    objects, runs = _objects(access, cluster), _submitted(access, cluster)
    newest = {state: list(objects.filter(status__in=statuses)[:SHOWN]) for state, (_label, statuses) in STATES.items()}
    findings = findings_in_list(access, cluster, [row for found in newest.values() for row in found])
    groups = {}
    for state, (label, statuses) in STATES.items():
        items = [_of_object(cluster, row, findings.get(row.uid, [])) for row in newest[state]]
        items += map(_of_run, runs.filter(status__in=statuses)[:SHOWN])
        count = objects.filter(status__in=statuses).count() + runs.filter(status__in=statuses).count() if items else 0
        groups[state] = Group(label, count, sorted(items, key=lambda item: item.since, reverse=True)[:SHOWN])
    return groups


def _objects(access: Access, cluster: Cluster) -> QuerySet[MirroredObject]:
    """Without the RayClusters of jobs and services, which are listed themselves."""
    visible = MirroredObject.objects.filter(access.visible(cluster.pk), kind__in=BY_KIND).defer("body")
    owners = MirroredObject.objects.filter(cluster=cluster, kind__in=[kinds.RAY_JOB.name, kinds.RAY_SERVICE.name])
    has_owner = Exists(owners.filter(uid=OuterRef("parent_uid"), namespace=OuterRef("namespace")))
    return visible.exclude(Q(kind=kinds.RAY_CLUSTER.name) & has_owner).order_by("-created_at", "pk")


def _submitted(access: Access, cluster: Cluster) -> QuerySet[JobRun]:
    recent = Q(ended_at=None) | Q(ended_at__gte=timezone.now() - RECENT)
    direct = JobRun.objects.filter(cluster=cluster, origin__in=[JobRun.Origin.SUBMITTED, JobRun.Origin.SCRIPT])
    # As a subquery, or the database would rather walk through every run by its age.
    runs = JobRun.objects.filter(pk__in=direct.filter(access.visible(cluster.pk), recent).values("pk"))
    shown = ("cluster__name", "namespace", "name", "status", "started_at")
    return runs.select_related("cluster").only(*shown).order_by("-started_at")


def _of_object(cluster: Cluster, row: MirroredObject, findings: list[Finding]) -> Item:
    url = BY_KIND[row.kind].url(cluster, row.namespace, row.name)
    return Item(
        row.kind, row.namespace, row.name, row.status, row.created_at, url, findings[0].message if findings else ""
    )


def _of_run(run: JobRun) -> Item:
    return Item("Run", run.namespace, run.name, run.status, run.started_at, run.get_absolute_url())
