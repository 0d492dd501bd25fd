"""Running a job again."""

from console.clusters.credentials import client_for
from console.kube import kinds
from console.operations.models import Operation
from console.problems import asking_cluster
from ray_mgmt.changes.editing import as_manifest
from ray_mgmt.changes.jobs import fresh_run, next_name
from ray_mgmt.changes.live import read_live
from ray_mgmt.creation import create, preflight
from ray_mgmt.queries import RayObject


def run_again(ray: RayObject, name: str = "") -> Operation:
    """As a new job beside this one, which mounts the same ConfigMaps. They go with the last job that does."""
    job, namespace = read_live(ray), ray.row.namespace
    manifest = as_manifest(fresh_run(job, name or _free_name(ray)))
    return create(ray.access, ray.cluster, preflight(ray.access, ray.cluster, [manifest], namespace))


def _free_name(ray: RayObject) -> str:
    with asking_cluster(), client_for(ray.cluster) as client:
        jobs = client.list(kinds.RAY_JOB, ray.row.namespace, metadata_only=True)
        return next_name(ray.row.name, (job["metadata"]["name"] for job in jobs))
