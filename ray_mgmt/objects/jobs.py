"""A job as one user sees it: a RayJob, one sent straight to Ray, or one that has been deleted."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Missing, Unavailable
from console.kube import kinds
from console.kube.objects import dig
from console.mirror.models import MirroredObject
from console.operations import bulk
from ray_mgmt.core.creators import Creation, creators
from ray_mgmt.core.job_status import ENDED, was_stopped_waiting
from ray_mgmt.core.sizes import Size
from ray_mgmt.core.summaries import RayClusterSummary, RayJobSummary
from ray_mgmt.core.workloads import RAY_CLUSTERS, RAY_JOBS
from ray_mgmt.diagnosis.models import Diagnosis
from ray_mgmt.history.labels import users_labels
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.queries import is_recent, latest_run_named, runs_of
from ray_mgmt.history.run_detail import VisibleRun, findings_of_run
from ray_mgmt.objects.queries import RayObject, findings_in_list
from ray_mgmt.queues.lines import positions_of
from ray_mgmt.queues.places import priority_in_queue

JobSource = MirroredObject | JobRun
"""A RayJob's row, or the run of a job that has none."""


@dataclass(frozen=True, kw_only=True)
class Job:
    cluster: Cluster
    namespace: str
    name: str
    uid: str
    """The RayJob's, or else the run's ID."""
    origin: str
    status: str
    owner: str
    labels: Mapping[str, str]
    created_at: datetime
    may_change: bool
    """Only whether to offer changes. Each checks the role itself."""
    row: MirroredObject | None = None
    run: JobRun | None = None
    """The latest."""
    own_size: Size | None = None
    ray_cluster: MirroredObject | None = None
    findings: Sequence[Finding] = field(default=())
    queue_position: int | None = None

    @property
    def url(self) -> str:
        if self.row is None and self.run:
            return self.run.get_absolute_url()
        return RAY_JOBS.url(self.cluster, self.namespace, self.name)

    @cached_property
    def summary(self) -> RayJobSummary:
        return RayJobSummary.of(self.row) if self.row else RayJobSummary()

    @cached_property
    def duration(self) -> timedelta | None:
        """Of its latest run. KubeRay gives a start time even to a job that only waits."""
        if self.run:
            return self.run.duration if self.run.ended_at is None or self.status == self.run.status else None
        if self.summary.start_time and self.summary.end_time:
            return datetime.fromisoformat(self.summary.end_time) - datetime.fromisoformat(self.summary.start_time)
        return None

    @cached_property
    def size(self) -> Size | None:
        """Of its own Ray cluster, or else of the one that it shares."""
        return self.own_size or (RayClusterSummary.of(self.ray_cluster).size if self.ray_cluster else None)

    @property
    def is_shared(self) -> bool:
        return self.own_size is None

    @property
    def priority(self) -> str | None:
        return priority_in_queue(self.row) if self.row else None

    @property
    def users_labels(self) -> dict[str, str]:
        return users_labels(self.labels)

    @property
    def has_dashboard(self) -> bool:
        return self.ray_cluster is not None and self.ray_cluster.status in {"ready", "degraded"}

    @property
    def dashboard_url(self) -> str:
        return (
            f"{RAY_CLUSTERS.url(self.cluster, self.namespace, self.ray_cluster.name)}dashboard/"
            if self.ray_cluster
            else ""
        )

    @cached_property
    def bulk_key(self) -> str:
        """Empty if no bulk action applies to it."""
        applies = self.row or (self.can_stop and re.fullmatch(bulk.NAME, self.name))
        return f"{self.namespace}/{self.name}/{self.uid}" if applies else ""

    @property
    def can_stop(self) -> bool:
        if self.row is None:
            return self.run is not None and self.run.can_stop_in_ray
        if self.status not in {"queued", "starting", "running"}:
            return False
        phase = self.summary.deployment_status
        is_early = not self.is_shared and (self.status == "queued" or phase in {"", "Initializing"})
        return phase == "Running" or is_early


def jobs_of(access: Access, clusters: Sequence[Cluster], sources: Sequence[JobSource]) -> list[Job]:
    """In the same order. The number of queries grows with the clusters, not with the jobs."""
    jobs: dict[str, Job] = {}
    for cluster in clusters:
        if here := [source for source in sources if source.cluster_id == cluster.pk]:
            for source in here:
                source.cluster = cluster
            rows = [source for source in here if isinstance(source, MirroredObject)]
            runs = [source for source in here if isinstance(source, JobRun)]
            jobs |= dict(zip((f"{row.pk}" for row in rows), _ray_jobs(access, cluster, rows), strict=True))
            jobs |= {job.uid: job for job in _other_jobs(access, cluster, runs)}
    return [jobs[str(source.pk)] for source in sources]


def _ray_jobs(access: Access, cluster: Cluster, rows: Sequence[MirroredObject]) -> list[Job]:
    if not rows:
        return []
    runs = JobRun.objects.filter(cluster=cluster, owner_uid__in=[row.uid for row in rows])
    shown = runs.only("owner_uid", "attempt", "mark", "submitter", "status", "started_at", "ended_at")
    latest = {run.owner_uid: run for run in sorted(shown, key=lambda run: run.attempt)}
    owners = owners_of(row for row in rows if row.uid not in latest)
    owners |= {uid: run.submitter for uid, run in latest.items()}
    summaries = {row.uid: RayJobSummary.of(row) for row in rows}
    named = Q(kind=kinds.RAY_CLUSTER.name, name__in={summary.ray_cluster for summary in summaries.values()})
    ray_clusters = {(row.namespace, row.name): row for row in _mirrored(cluster, named)}
    findings, positions = findings_in_list(access, cluster, rows), positions_of(rows)
    developing = access.namespaces(cluster.pk, Role.DEVELOPER)
    return [
        _ray_job(
            cluster,
            row,
            summaries[row.uid],
            owner=owners.get(row.uid, ""),
            may_change=developing is None or row.namespace in developing,
            run=latest.get(row.uid),
            ray_cluster=ray_clusters.get((row.namespace, summaries[row.uid].ray_cluster)),
            findings=findings.get(row.uid, []),
            queue_position=positions.get(row.uid),
        )
        for row in rows
    ]


def job_of(ray: RayObject) -> Job:
    """For a RayJob's page, from what that reads anyway. The page has a card of its own for the place in line."""
    row, run = ray.row, ray.latest_run.run if ray.latest_run else None
    return _ray_job(
        ray.cluster,
        row,
        RayJobSummary.of(row),
        owner=run.submitter if run else owners_of([row]).get(row.uid, ""),
        may_change=ray.may_change,
        run=run,
        ray_cluster=ray.ray_cluster,
        findings=ray.findings,
    )


def _ray_job(cluster: Cluster, row: MirroredObject, summary: RayJobSummary, **beyond_row: Any) -> Job:
    return Job(
        cluster=cluster,
        namespace=row.namespace,
        name=row.name,
        uid=row.uid,
        origin=JobRun.Origin.RAY_JOB,
        status=row.status,
        labels=row.labels,
        created_at=row.created_at,
        row=row,
        own_size=summary.size,
        **beyond_row,
    )


def _other_jobs(access: Access, cluster: Cluster, runs: Sequence[JobRun]) -> list[Job]:
    if not runs:
        return []
    uids = {run.ray_cluster_uid for run in runs}
    ray_clusters = {row.uid: row for row in _mirrored(cluster, Q(uid__in=uids))}
    troubled = set(Diagnosis.objects.filter(cluster=cluster, uid__in=uids).values_list("uid", flat=True))
    developing = access.namespaces(cluster.pk, Role.DEVELOPER)
    is_masked: Callable[[str], bool] = cache(lambda namespace: not access.can(Role.DEVELOPER, cluster, namespace))
    return [
        Job(
            cluster=cluster,
            namespace=run.namespace,
            name=run.name,
            uid=str(run.pk),
            origin=run.origin,
            status=run.status,
            owner=run.submitter,
            labels=run.labels,
            created_at=run.started_at,
            may_change=developing is None or run.namespace in developing,
            run=run,
            own_size=run.own_size,
            ray_cluster=ray_clusters.get(run.ray_cluster_uid),
            # What holds up an open run is found on its Ray cluster, at a few queries each.
            findings=findings_of_run(run, access, masked=is_masked(run.namespace))
            if run.ended_at or run.ray_cluster_uid in troubled
            else [],
        )
        for run in runs
    ]


def _mirrored(cluster: Cluster, which: Q) -> QuerySet[MirroredObject]:
    return MirroredObject.objects.filter(which, cluster=cluster).defer("body")


def owners_of(rows: Iterable[MirroredObject]) -> dict[str, str]:
    """By UID, for RayJobs that have no run to name their owner. Only those that were made in the console have one."""
    uids = {Creation.of(row, RayJobSummary.of(row).operation): row.uid for row in rows}
    return {uids[creation]: owner for creation, owner in creators(uids).items()}


def find_job(access: Access, cluster: Cluster, namespace: str, name: str) -> RayObject | VisibleRun:
    """The RayJob of that name, or else the latest run."""
    try:
        return RayObject.find(access, cluster, RAY_JOBS, namespace, name)
    except (Missing, Unavailable) as problem:
        if run := latest_run_named(access, cluster, namespace, name):
            return VisibleRun(run, access)
        if isinstance(problem, Unavailable):
            raise
    message = _("There is no job called “%(name)s” in %(namespace)s, and the history has no run of one.")
    raise Missing(message % {"name": name, "namespace": namespace})


@dataclass(frozen=True)
class JobDetail:
    job: Job
    findings: Sequence[Finding]
    exists: bool
    ended: bool
    runs: Sequence[JobRun]
    """Oldest first."""
    pods: Sequence[MirroredObject]


def detail_of(found: RayObject | VisibleRun) -> JobDetail:
    if isinstance(found, RayObject):
        (job,) = jobs_of(found.access, [found.cluster], [found.row])
        # Read after the latest, so that a job is never said to have ended without its last run among these.
        runs = list(runs_of(found).select_related(None).only("pk").order_by("attempt"))
        return JobDetail(job, found.findings, True, _has_ended(found.row, job.run), runs, found.pods)
    run = found.run
    (job,) = jobs_of(found.access, [run.cluster], [run])
    if run.origin == JobRun.Origin.RAY_JOB:
        attempts = JobRun.objects.filter(cluster=run.cluster, owner_uid=run.owner_uid).only("pk").order_by("attempt")
        return JobDetail(job, job.findings, False, run.ended_at is not None, list(attempts), found.pods)
    return JobDetail(job, job.findings, job.ray_cluster is not None, run.ended_at is not None, [run], found.pods)


def _has_ended(row: MirroredObject, latest: JobRun | None) -> bool:
    """Only once the history, which is a moment behind the mirror, has the end of its last attempt."""
    if row.status not in ENDED:
        return False
    if latest is None:
        return was_stopped_waiting(row.body) or not is_recent(row)
    started = dig(row.body, "status", "startTime", default=latest.mark)
    return latest.ended_at is not None and (started == latest.mark or was_stopped_waiting(row.body))
