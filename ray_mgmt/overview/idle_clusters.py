"""Ray clusters that reserve resources and do no work: those of finished jobs, and idle ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery
from django.db.models.fields.json import KT
from django.db.models.lookups import In
from django.utils import timezone

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from ray_mgmt.changes.idle_suspension import with_port_forwards
from ray_mgmt.changes.models import IdleRule
from ray_mgmt.core.job_status import ENDED
from ray_mgmt.core.summaries import RayJobSummary
from ray_mgmt.core.workloads import BY_KIND, RAY_CLUSTERS, RAY_JOBS, Workload
from ray_mgmt.history.models import JobRun
from ray_mgmt.objects.queries import visible_workloads
from ray_mgmt.overview.models import ClusterWithActors
from ray_mgmt.overview.usage import Amount

IDLE_AFTER = timedelta(minutes=10)
_UNFINISHED = ("queued", "starting", "running")
# With these, the rule has not found anything at work.
_QUIET = (IdleRule.Seen.IDLE, IdleRule.Seen.NOTHING_YET, IdleRule.Seen.UNKNOWN)


@dataclass(frozen=True)
class Holding:
    """Resources that a Ray cluster reserves while it does no work."""

    why: Literal["finished", "idle"]
    row: MirroredObject
    """The finished job, or the idle Ray cluster."""
    since: datetime
    reserved: Amount
    released_at: datetime | None
    """When the operator or an idle rule is due to free it."""

    @property
    def workload(self) -> Workload:
        return BY_KIND[self.row.kind]


@dataclass(frozen=True)
class ClusterActivity:
    """What is known of the work on one Ray cluster."""

    busy: bool = False
    last_ended: datetime | None = None
    rule: IdleRule | None = None


def idle_holding(row: MirroredObject, reserved: Amount, activity: ClusterActivity, now: datetime) -> Holding | None:
    if activity.busy or row.status not in {"ready", "degraded"} or (activity.rule and activity.rule.seen not in _QUIET):
        return None
    due = activity.rule.due_at if activity.rule else None
    since = max(row.created_at, activity.last_ended or row.created_at)
    return Holding("idle", row, since, reserved, due) if now - since >= IDLE_AFTER else None


def finished_holding(job: MirroredObject, reserved: Amount, shuts_down: object, seconds: int | None) -> Holding:
    ended = datetime.fromisoformat(end) if (end := RayJobSummary.of(job).end_time) else job.created_at
    return Holding("finished", job, ended, reserved, ended + timedelta(seconds=seconds or 0) if shuts_down else None)


def holdings(access: Access, cluster: Cluster, reserved: Mapping[str, Amount]) -> list[Holding]:
    """The largest first. `reserved` is by Ray cluster's UID."""
    ray_clusters, jobs = (visible_workloads(access, cluster, workload) for workload in (RAY_CLUSTERS, RAY_JOBS))
    found = [*_of_finished_jobs(cluster, ray_clusters, reserved), *_idle(cluster, ray_clusters, jobs, reserved)]
    return sorted(found, key=lambda holding: (holding.reserved.largest_first, holding.since))


def _of_finished_jobs(
    cluster: Cluster, ray_clusters: QuerySet[MirroredObject], reserved: Mapping[str, Amount]
) -> list[Holding]:
    # Looked up for each Ray cluster, since ended jobs are many more. By its UID alone, which leaves one index to use.
    parent = MirroredObject.objects.filter(cluster=cluster, uid=OuterRef("parent_uid"))
    owned = ray_clusters.exclude(parent_uid="").filter(In(Subquery(parent.values("status")), ENDED))
    held = {job: reserved[uid] for uid, job in owned.values_list("uid", "parent_uid") if uid in reserved}
    if not held:
        return []
    ended = rows(cluster, RAY_JOBS.kind.name).filter(uid__in=held, status__in=ENDED)
    finished = ended.annotate(
        shuts_down=F("body__spec__shutdownAfterJobFinishes"), seconds=F("body__spec__ttlSecondsAfterFinished")
    )
    return [finished_holding(job, held[job.uid], job.shuts_down, job.seconds) for job in finished]


def _idle(
    cluster: Cluster,
    ray_clusters: QuerySet[MirroredObject],
    jobs: QuerySet[MirroredObject],
    reserved: Mapping[str, Amount],
) -> Iterator[Holding]:
    with_actors = ClusterWithActors.objects.filter(cluster=cluster).values("uid")
    standalone = (
        ray_clusters.filter(parent_uid="").exclude(uid__in=with_actors).exclude(uid__in=with_port_forwards(cluster))
    )
    targeted = set(jobs.filter(status__in=_UNFINISHED).values_list("namespace", KT("summary__ray_cluster")))
    runs = JobRun.objects.filter(cluster=cluster, ray_cluster_uid__in=standalone.values("uid")).order_by()
    work = runs.values_list("ray_cluster_uid").annotate(open=Count("pk", filter=Q(ended_at=None)), last=Max("ended_at"))
    ran = {uid: (unfinished, last) for uid, unfinished, last in work}
    rules, now = {rule.uid: rule for rule in IdleRule.objects.filter(cluster=cluster)}, timezone.now()
    for row in standalone.only("uid", "kind", "namespace", "name", "status", "created_at"):
        unfinished, last = ran.get(row.uid, (0, None))
        activity = ClusterActivity(bool(unfinished) or (row.namespace, row.name) in targeted, last, rules.get(row.uid))
        if row.uid in reserved and (holding := idle_holding(row, reserved[row.uid], activity, now)):
            yield holding
