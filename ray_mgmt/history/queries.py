"""Runs and their logs as a user may see them."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from django.db.models import Prefetch, Q, QuerySet
from django.utils import timezone

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Missing
from console.kube import kinds
from console.logs.sources import Source
from console.mirror.models import MirroredObject
from console.web.api import filters
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.history.archive_reader import ArchivedLog
from ray_mgmt.history.models import DRIVER, RUN_TEXTS, SUBMITTER, Archive, JobRun
from ray_mgmt.history.retention import LISTED_FOR, oldest_kept

_SHOWN_ON_A_PAGE = 10


class RunFilter(filters.LongFilterSet):
    status = filters.OneOf(JobRun.Status.values)
    origin = filters.OneOf(JobRun.Origin.values)
    search = filters.IndexedSearch(RUN_TEXTS)
    ordering = filters.Ordering("name", "namespace", "status", "started_at", "ended_at")

    class Meta:
        model = JobRun
        fields = ["namespace", "name", "ray_cluster", "submitter"]


def _runs(cluster: Cluster) -> QuerySet[JobRun]:
    return JobRun.objects.filter(cluster=cluster).select_related("cluster").order_by("-started_at", "-attempt")


def visible_runs(access: Access, cluster: Cluster) -> QuerySet[JobRun]:
    """Newest first."""
    return _runs(cluster).filter(access.visible(cluster.pk))


def listed(runs: QuerySet[JobRun]) -> QuerySet[JobRun]:
    outputs = Prefetch("archives", Archive.objects.filter(name__in=[DRIVER, SUBMITTER]))
    return runs.defer("spec", "message", "timeline", "events", "diagnosis", "pods").prefetch_related(outputs)


def with_job_statuses(page: Iterable[JobRun]) -> list[JobRun]:
    runs = list(page)
    jobs = MirroredObject.objects.filter(
        cluster__in={run.cluster_id for run in runs},
        uid__in=[run.owner_uid for run in runs if run.origin == JobRun.Origin.RAY_JOB],
    )
    statuses = {(cluster, uid): status for cluster, uid, status in jobs.values_list("cluster", "uid", "status")}
    for run in runs:
        run.job_status = statuses.get((run.cluster_id, run.owner_uid), "")
    return runs


def find_run(access: Access, cluster: Cluster, namespace: str, id: UUID | str) -> JobRun:
    run = visible_runs(access, cluster).filter(namespace=namespace, pk=id).first()
    if run is None:
        raise Missing(_("There is no such run. It may be older than the history reaches."))
    return run


def latest_run_named(access: Access, cluster: Cluster, namespace: str, name: str) -> JobRun | None:
    return visible_runs(access, cluster).filter(namespace=namespace, name=name).first()


def listed_direct_runs(clusters: Sequence[Cluster], visible: Q) -> QuerySet[JobRun]:
    """The jobs without a RayJob that are in the list of jobs."""
    direct = Q(cluster__in=clusters, origin__in=[JobRun.Origin.SUBMITTED, JobRun.Origin.SCRIPT])
    # Each side of the OR is then a range of one index.
    recent = (direct & Q(ended_at=None)) | (direct & Q(ended_at__gte=timezone.now() - LISTED_FOR))
    # As a subquery, or the database would rather walk through every run by its age.
    return JobRun.objects.filter(pk__in=JobRun.objects.filter(recent, visible).values("pk"))


def runs_of(related: RelatedObjects) -> QuerySet[JobRun]:
    """A job's attempts, or what has run on a cluster; newest first."""
    runs, row = _runs(related.cluster), related.row
    if row.kind == kinds.RAY_CLUSTER.name:
        return runs.filter(ray_cluster_uid=row.uid)
    return runs.filter(owner_uid=row.uid)


def recent_runs(related: RelatedObjects) -> dict[str, Any]:
    runs = with_job_statuses(listed(runs_of(related))[:_SHOWN_ON_A_PAGE])
    return {"runs": runs} if runs else {}


def is_recent(job: MirroredObject) -> bool:
    return job.created_at >= oldest_kept()


def has_usable_log(run: JobRun) -> bool:
    """Whether Ray's own log is saved, or is being saved without trouble."""
    driver = run.archives.filter(name=DRIVER).first()
    return (
        driver is not None
        and driver.reason in {"", Archive.Reason.TOO_LONG}
        and bool(driver.received or run.ray_status)
    )


def awaits_log(run: JobRun) -> bool:
    """Whether Ray's own log may yet be saved whole."""
    return run.ended_at is None and not run.archives.filter(name=DRIVER).exclude(reason="").exists()


def log_of(run: JobRun, pod: str = "", container: str = "") -> Source | None:
    """The run's saved log, or a pod's. None while there is none yet."""
    if pod:
        tails = run.archives.filter(name__startswith=f"{pod}/").order_by("pk")
        archive = (tails.filter(name=f"{pod}/{container}") if container else tails).first()
        if archive is None:
            raise Missing(_("No log of that pod and container is kept. Only failed runs keep their pods' logs."))
    elif (archive := run.output) is None or (not archive.received and not run.ended_at and not archive.reason):
        return None
    if archive.state in {Archive.State.MISSING, Archive.State.REMOVED}:
        if archive.name == DRIVER and not run.settled and run.origin == JobRun.Origin.RAY_JOB:
            return None
        raise Missing(archive.explanation)
    return ArchivedLog.of(archive)


def find_log(access: Access, cluster: Cluster, route: dict[str, str], pod: str, container: str) -> Source | None:
    return log_of(find_run(access, cluster, route["namespace"], route["id"]), pod, container)
