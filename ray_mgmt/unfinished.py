"""The jobs that would end with a Ray cluster, from the database alone."""

from collections.abc import Collection

from console.clusters.models import Cluster
from console.mirror.queries import rows
from ray_mgmt.changes.jobs import ENDED
from ray_mgmt.history.models import JobRun


def unfinished_ray_jobs(cluster: Cluster, namespace: str, ray_clusters: Collection[str]) -> list[str]:
    """Those that run on one of these Ray clusters, or wait for it."""
    jobs = rows(cluster, "RayJob").filter(namespace=namespace).exclude(status__in=ENDED)
    # A job that the mirror could not read has an empty summary.
    return [name for name, summary in jobs.values_list("name", "summary") if summary.get("ray_cluster") in ray_clusters]


def unfinished_jobs(cluster: Cluster, namespace: str, ray_clusters: Collection[str]) -> list[str]:
    """Also those that were submitted straight to Ray."""
    runs = JobRun.objects.filter(cluster=cluster, namespace=namespace, ray_cluster__in=ray_clusters, ended_at=None)
    direct = runs.exclude(origin=JobRun.Origin.RAY_JOB).values_list("name", flat=True)
    return sorted([*unfinished_ray_jobs(cluster, namespace, ray_clusters), *direct])
