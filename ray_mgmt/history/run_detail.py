"""One run as one user may see it."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone
from django.utils.functional import cached_property

from console.accounts.access import Access
from console.accounts.roles import Role
from console.core.findings import Finding
from console.kube.objects import Object
from console.mirror.models import MirroredObject
from ray_mgmt.core import specs
from ray_mgmt.core.sizes import Size
from ray_mgmt.core.summaries import RayClusterSummary
from ray_mgmt.core.workloads import RAY_CLUSTERS, RAY_JOBS
from ray_mgmt.diagnosis.masking import Mask
from ray_mgmt.history import mirrored_objects
from ray_mgmt.history.labels import users_labels
from ray_mgmt.history.models import Archive, JobRun, SavedPod
from ray_mgmt.history.retention import LISTED_FOR
from ray_mgmt.history.saved_diagnosis import causes_of_run
from ray_mgmt.queues import preemption


@dataclass(frozen=True)
class VisibleRun:
    run: JobRun
    access: Access

    @cached_property
    def unmasked(self) -> bool:
        return self.access.can(Role.DEVELOPER, self.run.cluster, self.run.namespace)

    @property
    def status(self) -> str:
        self.run.job_status = self.ray_job.status if self.ray_job else ""
        return self.run.shown_status

    @cached_property
    def later_run(self) -> JobRun | None:
        """The last attempt of its RayJob, if that is another."""
        run = self.run
        later = JobRun.objects.filter(cluster=run.cluster_id, owner_uid=run.owner_uid, attempt__gt=run.attempt)
        return None if self.ray_job or run.origin != JobRun.Origin.RAY_JOB else later.order_by("attempt").last()

    @property
    def has_gone_on(self) -> bool:
        """Whether its status is only that of one attempt, and no longer its job's."""
        return self.status != self.ray_job.status if self.ray_job else self.later_run is not None

    @property
    def is_listed(self) -> bool:
        """Whether its job is in the list of jobs."""
        if self.run.origin == JobRun.Origin.RAY_JOB:
            return self.ray_job is not None
        return self.run.ended_at is None or self.run.ended_at >= timezone.now() - LISTED_FOR

    @property
    def job_url(self) -> str:
        return RAY_JOBS.url(self.run.cluster, self.run.namespace, self.run.name) if self.ray_job else ""

    @property
    def labels(self) -> dict[str, str]:
        return users_labels(self.run.labels)

    @property
    def size(self) -> Size | None:
        return self.run.own_size or (RayClusterSummary.of(self.ray_cluster).size if self.ray_cluster else None)

    @property
    def is_shared(self) -> bool:
        return self.run.own_size is None

    @property
    def spec(self) -> Object:
        spec = self.run.spec.open()
        if self.unmasked:
            return spec
        return specs.masked(spec) | dict.fromkeys(spec.keys() & {"runtime_env"}, specs.MASK)

    @property
    def message(self) -> str:
        return self._readable(self.run.message)

    @cached_property
    def findings(self) -> list[Finding]:
        return findings_of_run(self.run, self.access, masked=not self.unmasked)

    @property
    def timeline(self) -> list[Object]:
        """Changes of status, and Kubernetes' events; oldest first."""
        known = self.run.events if self.run.ended_at else mirrored_objects.events(self.run)
        events = [event | {"message": self._readable(event["message"])} for event in reversed(known)]
        return sorted([*self.run.timeline, *events], key=lambda entry: datetime.fromisoformat(entry["at"]))

    @cached_property
    def logs(self) -> list[Archive]:
        return list(self.run.archives.order_by("pk"))

    @cached_property
    def ray_job(self) -> MirroredObject | None:
        return mirrored_objects.ray_job(self.run)

    @cached_property
    def ray_cluster(self) -> MirroredObject | None:
        return mirrored_objects.ray_cluster(self.run)

    @cached_property
    def pods(self) -> list[MirroredObject]:
        """The run's pods that still exist."""
        return mirrored_objects.pods_during(self.run)

    @cached_property
    def gone_pods(self) -> list[SavedPod]:
        saved = self.run.pods if self.run.ended_at else []
        there = {pod.name for pod in self.pods} if saved else set()
        return [pod for pod in saved if pod["name"] not in there]

    @property
    def pod_logs_url(self) -> str:
        """The page that reads the logs of pods that are still there."""
        ray_cluster = self.ray_cluster and RAY_CLUSTERS.url(self.run.cluster, self.run.namespace, self.ray_cluster.name)
        return f"{base}logs/" if (base := self.job_url or ray_cluster) else ""

    @property
    def objects(self) -> list[MirroredObject]:
        return [*filter(None, [self.ray_job, self.ray_cluster]), *self.pods]

    @cached_property
    def _mask(self) -> Mask:
        return _mask_for(self.run)

    def _readable(self, message: str) -> str:
        return message if self.unmasked else self._mask.text(message)


def findings_of_run(run: JobRun, access: Access, *, masked: bool) -> list[Finding]:
    if run.preemption and run.status == JobRun.Status.PREEMPTED:
        return [preemption.finding_of(access, run.cluster, run.preemption)]
    causes = causes_of_run(run)
    return [cause.finding() for cause in (map(_mask_for(run).cause, causes) if causes and masked else causes)]


def _mask_for(run: JobRun) -> Mask:
    """A job on a shared Ray cluster can also quote that cluster's environment values."""
    ray_cluster = mirrored_objects.ray_cluster(run)
    return Mask([run.spec.open(), *([ray_cluster.body] if ray_cluster else [])])
