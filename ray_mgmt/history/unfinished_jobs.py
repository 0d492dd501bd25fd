"""Unfinished runs, and the jobs that would end with a Ray cluster, from the database alone."""

from collections.abc import Collection
from typing import NotRequired, TypedDict, cast
from uuid import UUID

from django.db.models import QuerySet, TextField, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.kube import kinds
from console.mirror.changes import ChangeSet, ObjectKey
from console.mirror.queries import rows
from console.operations.models import Operation
from ray_mgmt.core.job_status import ENDED
from ray_mgmt.history.models import JobRun


class _RetriedParams(TypedDict):
    """What `jobs_begun_since` reads of the parameters of the procedures that use it."""

    kind: str
    name: str
    ray_clusters: NotRequired[list[str]]


def unsettled_runs(cluster: Cluster) -> QuerySet[JobRun]:
    # A plain False would become `NOT settled`, which SQLite cannot look up in an index.
    return JobRun.objects.filter(cluster=cluster, settled=Value(False))


def open_runs(cluster: Cluster) -> QuerySet[JobRun]:
    """The runs that have not ended. The redundant filter on `settled` leads to the index that skips past runs."""
    return unsettled_runs(cluster).filter(ended_at=None)


def runs_among(runs: QuerySet[JobRun], changes: ChangeSet) -> set[UUID]:
    """The keys of the runs whose owner has changed. Not by SQL, which would scan a namespace's whole history."""
    found = runs.values_list("pk", "namespace", "owner_uid")
    return {pk for pk, namespace, uid in found if changes.covers(ObjectKey(namespace, uid))}


def changed_open_runs(cluster: Cluster, changes: ChangeSet) -> QuerySet[JobRun]:
    if changes.whole_namespaces:
        return JobRun.objects.filter(pk__in=runs_among(open_runs(cluster), changes))
    return open_runs(cluster).filter(owner_uid__in=[key.uid for key in changes.objects])


def unfinished_ray_jobs(cluster: Cluster, namespace: str, ray_clusters: Collection[str]) -> list[str]:
    """The names of the unfinished RayJobs that run on one of these Ray clusters, or wait for it."""
    jobs = rows(cluster, kinds.RAY_JOB.name).filter(namespace=namespace).exclude(status__in=ENDED)
    # Without the cast, SQLite would compare it as JSON.
    placed = jobs.alias(ray_cluster=Cast(KT("summary__ray_cluster"), TextField())).filter(ray_cluster__in=ray_clusters)
    return list(placed.order_by("name").values_list("name", flat=True))


def unfinished_jobs(cluster: Cluster, namespace: str, ray_clusters: Collection[str]) -> list[str]:
    """Like `unfinished_ray_jobs`, with the jobs that were submitted straight to Ray."""
    runs = JobRun.objects.filter(cluster=cluster, namespace=namespace, ray_cluster__in=ray_clusters, ended_at=None)
    direct = runs.exclude(origin=JobRun.Origin.RAY_JOB).values_list("name", flat=True)
    return sorted([*unfinished_ray_jobs(cluster, namespace, ray_clusters), *direct])


def jobs_begun_since(access: Access, cluster: Cluster, operation: Operation) -> str:
    """Refuses the retry of an operation that removes pods, if jobs have begun on them since it was requested."""
    params, since = cast(_RetriedParams, operation.params.open()), operation.created_at
    ray_clusters = params.get("ray_clusters") or ([params["name"]] if params["kind"] == kinds.RAY_CLUSTER.name else [])
    names = unfinished_jobs(cluster, operation.namespace, ray_clusters)
    # Kubernetes gives times in whole seconds.
    jobs = rows(cluster, kinds.RAY_JOB.name).filter(namespace=operation.namespace)
    older = jobs.filter(created_at__lt=since.replace(microsecond=0))
    runs = JobRun.objects.filter(cluster=cluster, namespace=operation.namespace, ended_at=None, started_at__lt=since)
    known = {*older.values_list("name", flat=True), *runs.values_list("name", flat=True), params["name"]}
    message = _("These jobs have begun on it since: %(names)s. Make the change afresh.")
    return message % {"names": ", ".join(new)} if (new := [name for name in names if name not in known]) else ""
