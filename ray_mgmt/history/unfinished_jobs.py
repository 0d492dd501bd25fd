"""The jobs that would end with a Ray cluster, from the database alone."""

from collections.abc import Collection

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.kube import kinds
from console.mirror.queries import rows
from console.operations.models import Operation
from ray_mgmt.core.job_status import ENDED
from ray_mgmt.history.models import JobRun


def unfinished_ray_jobs(cluster: Cluster, namespace: str, ray_clusters: Collection[str]) -> list[str]:
    """Those that run on one of these Ray clusters, or wait for it."""
    jobs = rows(cluster, kinds.RAY_JOB.name).filter(namespace=namespace).exclude(status__in=ENDED)
    # A job that the mirror could not read has an empty summary.
    return [name for name, summary in jobs.values_list("name", "summary") if summary.get("ray_cluster") in ray_clusters]


def unfinished_jobs(cluster: Cluster, namespace: str, ray_clusters: Collection[str]) -> list[str]:
    """Also those that were submitted straight to Ray."""
    runs = JobRun.objects.filter(cluster=cluster, namespace=namespace, ray_cluster__in=ray_clusters, ended_at=None)
    direct = runs.exclude(origin=JobRun.Origin.RAY_JOB).values_list("name", flat=True)
    return sorted([*unfinished_ray_jobs(cluster, namespace, ray_clusters), *direct])


def jobs_begun_since(access: Access, cluster: Cluster, operation: Operation) -> str:
    """An objection to trying again what takes pods away: whoever asked for it did not know of these jobs."""
    params, since = operation.params.open(), operation.created_at
    on = params.get("ray_clusters") or ([params["name"]] if params["kind"] == kinds.RAY_CLUSTER.name else [])
    names = unfinished_jobs(cluster, operation.namespace, on)
    # Kubernetes gives times in whole seconds.
    older = rows(cluster, kinds.RAY_JOB.name).filter(
        namespace=operation.namespace, created_at__lt=since.replace(microsecond=0)
    )
    runs = JobRun.objects.filter(cluster=cluster, namespace=operation.namespace, ended_at=None, started_at__lt=since)
    known = {*older.values_list("name", flat=True), *runs.values_list("name", flat=True), params["name"]}
    message = _("These jobs have begun on it since: %(names)s. Make the change afresh.")
    return message % {"names": ", ".join(new)} if (new := [name for name in names if name not in known]) else ""
