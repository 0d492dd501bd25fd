"""Which log a Ray object's log page shows: a pod's, or the one saved in the history."""

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Missing
from console.kube import kinds
from console.logs.sources import ContainerLog, Source, container_log, pod_named
from console.mirror.summaries import PodSummary
from ray_mgmt.core.job_status import ENDED, was_stopped_waiting
from ray_mgmt.core.kuberay_version import SUBMITTER_CONTAINER
from ray_mgmt.core.workloads import WORKLOADS
from ray_mgmt.history import queries as history
from ray_mgmt.history.models import JobRun
from ray_mgmt.objects.queries import RayObject


def find_log(access: Access, cluster: Cluster, route: dict[str, str], pod: str, container: str) -> Source | None:
    """A pod's log; by default a job's driver log or a cluster's head's. None while there is none yet."""
    namespace, name = route["namespace"], route["name"]
    try:
        ray = RayObject.find(access, cluster, WORKLOADS[route["plural"]], namespace, name)
    except Missing:
        runs = history.visible_runs(access, cluster).filter(
            namespace=namespace, name=name, origin=JobRun.Origin.RAY_JOB
        )
        if route["plural"] != "rayjobs" or (run := runs.first()) is None:
            raise
        return history.log_of(run, pod, container)
    if pod:
        return container_log(pod_named(ray.pods, pod), container)
    return _job_log(ray, container) if ray.row.kind == kinds.RAY_JOB.name else container_log(ray.head, container)


def _job_log(ray: RayObject, container: str) -> Source | None:
    """The console's own copy, unless the submitter has more."""
    run = history.runs_of(ray).first()
    watched = run if ray.freshness.current and not container else None
    if watched and history.has_usable_log(watched):
        return history.log_of(watched)
    if ray.submitter or (ray.head and SUBMITTER_CONTAINER in PodSummary.of(ray.head).containers):
        log = _submitters_log(ray, container)
        # Whoever began to follow it would stay with it, and Kubernetes keeps only its end.
        is_early = watched and log and not (log.ended or log.restarts) and history.awaits_log(watched)
        return None if is_early else log
    if run is None and was_stopped_waiting(ray.row.body):
        raise Missing(_("There is no log: the job was stopped while it waited in its queue."))
    if run is None and ray.row.status in ENDED and not history.is_recent(ray.row):
        raise Missing(_("There is no log: the job is older than the history reaches, and its pods are gone."))
    return history.log_of(run) if run else None


def _submitters_log(ray: RayObject, container: str) -> ContainerLog | None:
    if ray.submitter:
        return container_log(ray.submitter, container)
    return container_log(ray.head, SUBMITTER_CONTAINER, ended=ray.row.status in ENDED)
