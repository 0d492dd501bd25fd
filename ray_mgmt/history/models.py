import uuid
from datetime import timedelta
from typing import TypedDict

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.clusters.models import Cluster
from console.database.trigrams import TrigramIndex
from console.kube.objects import Object
from console.sealed import SealedField
from ray_mgmt.core.sizes import Size, size_in_spec
from ray_mgmt.queues.preemption import Preemption

DRIVER = "driver"
SUBMITTER = "submitter"


class SavedDiagnosis(TypedDict, total=False):
    causes: list[Object]
    """A RayJob's causes, as `Cause.stored()` gives them."""
    held_up_by: list[Object]
    """What its cluster's diagnosis said of a submitted job while it was starting."""
    log_tail: str
    error_type: str
    """Like the exit code, from Ray's record of a job that was submitted straight to it."""
    driver_exit_code: int | None


class SavedPod(TypedDict):
    name: str
    status: str
    restarts: int
    node: str


class JobRun(models.Model):
    """One attempt of a RayJob, or one job submitted straight to Ray. Only the watcher writes these."""

    class Origin(models.TextChoices):
        RAY_JOB = "rayjob", _("RayJob")
        SUBMITTED = "submitted", _("Submitted to Ray")
        SCRIPT = "script", _("Script")

    class Status(models.TextChoices):
        STARTING = "starting", _("Starting")
        RUNNING = "running", _("Running")
        SUCCEEDED = "succeeded", _("Succeeded")
        FAILED = "failed", _("Failed")
        STOPPED = "stopped", _("Stopped")
        SUSPENDED = "suspended", _("Suspended")
        PREEMPTED = "preempted", _("Preempted")
        DELETED = "deleted", _("Deleted")
        LOST = "lost", _("Lost")
        ENDED = "ended", _("Ended")

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, verbose_name=_("cluster"))
    namespace = models.CharField(_("namespace"), max_length=63)
    name = models.CharField(_("name"), max_length=253)
    origin = models.CharField(_("origin"), max_length=20, choices=Origin)
    owner_uid = models.CharField(max_length=64)
    """The UID of the RayJob, or else of the RayCluster."""
    key = models.CharField(max_length=64)
    """Tells one owner's runs apart."""
    attempt = models.PositiveIntegerField(_("attempt"), default=1)
    mark = models.CharField(max_length=40, blank=True)
    """A RayJob's `startTime`, which the operator renews for each attempt."""
    digest = models.CharField(max_length=32)
    """A digest of the state that was last recorded, so that nothing is written twice."""
    job_id = models.CharField(_("job ID"), max_length=253, blank=True)
    ray_cluster = models.CharField(_("Ray cluster"), max_length=253, blank=True)
    ray_cluster_uid = models.CharField(max_length=64, blank=True)
    entrypoint = models.TextField(_("command"), blank=True)
    submitter = models.CharField(_("submitter"), max_length=150, blank=True)
    spec = SealedField()

    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.STARTING)
    handed_over = models.BooleanField(default=False)
    """Whether it has been, or is being, submitted to Ray."""
    ray_status = models.CharField(max_length=20, blank=True)
    message = models.TextField(_("message"), blank=True)
    timeline = models.JSONField(default=list)
    events = models.JSONField(default=list)
    diagnosis: "models.JSONField[SavedDiagnosis, SavedDiagnosis]" = models.JSONField(default=dict)
    preemption: "models.JSONField[Preemption | None, Preemption | None]" = models.JSONField(null=True)
    started_at = models.DateTimeField(_("started"))
    ended_at = models.DateTimeField(_("ended"), null=True)
    settled = models.BooleanField(default=False)
    """Whether all that can be saved of it has been."""
    labels: "models.JSONField[dict[str, str], dict[str, str]]" = models.JSONField(default=dict)
    pods: "models.JSONField[list[SavedPod], list[SavedPod]]" = models.JSONField(default=list)
    """The run's pods, as they were when it ended."""

    job_status = ""
    """The status of its RayJob, once `queries.with_job_statuses` has looked it up."""

    class Meta:
        verbose_name = _("job run")
        verbose_name_plural = _("job runs")
        constraints = [models.UniqueConstraint(fields=["cluster", "owner_uid", "key"], name="run_identity")]
        indexes = [
            # These three hold the history's whole order, and the filters that are used together.
            models.Index(fields=["cluster", "started_at", "attempt", "id", "namespace"], name="run_by_age"),
            models.Index(
                fields=["cluster", "status", "started_at", "attempt", "id", "namespace"], name="run_by_status"
            ),
            models.Index(
                fields=["cluster", "namespace", "started_at", "attempt", "id", "status", "name"],
                name="run_by_namespace",
            ),
            models.Index(fields=["cluster", "name", "namespace", "started_at"], name="run_by_name"),
            models.Index(fields=["cluster", "job_id"], name="run_by_job_id"),
            models.Index(fields=["cluster", "ray_cluster", "started_at"], name="run_by_ray_cluster_name"),
            models.Index(fields=["cluster", "ray_cluster_uid"], name="run_by_ray_cluster"),
            models.Index(fields=["cluster", "settled", "ended_at", "owner_uid"], name="run_by_settled"),
            # The runs whose RayJob still exists: the others' digests are cleared.
            models.Index(fields=["cluster", "origin", "digest"], condition=Q(digest__gt=""), name="run_by_digest"),
            # It also holds the filters and the orders of the list of jobs.
            models.Index(
                fields=["cluster", "origin", "ended_at", "namespace", "status", "started_at", "name", "id"],
                name="run_by_origin",
            ),
            models.Index(fields=["ended_at"], name="run_by_end"),
            models.Index(fields=["submitter", "owner_uid"], name="run_by_submitter"),
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.cluster.name, self.namespace, self.pk])

    @property
    def output(self) -> "Archive | None":
        """The best that is kept of what the job printed."""
        named = {archive.name: archive for archive in self.archives.all()}
        driver, copy = named.get(DRIVER), named.get(SUBMITTER)
        flawed = driver is None or driver.reason not in {"", Archive.Reason.TOO_LONG}
        return copy if flawed and copy and copy.size > (driver.size if driver else 0) else driver

    @property
    def shown_status(self) -> str:
        """The RayJob's status while the run is open, since that is newer and can be `deleting`. Then the run's own."""
        return self.job_status if self.job_status and self.ended_at is None else self.status

    @property
    def own_size(self) -> Size | None:
        """The size of the run's own Ray cluster. None for a run on a shared one."""
        spec = self.spec.open() if self.origin == self.Origin.RAY_JOB else {}
        return size_in_spec(spec) if "kind" in spec else None

    @property
    def can_stop_in_ray(self) -> bool:
        """A RayJob is stopped through its object, and Ray refuses to stop a script."""
        return self.origin == self.Origin.SUBMITTED and self.ended_at is None

    @property
    def duration(self) -> timedelta:
        return timedelta(seconds=max(((self.ended_at or timezone.now()) - self.started_at).total_seconds() // 1, 0))


RUN_TEXTS = TrigramIndex("search_runs", JobRun, ("name", "job_id", "entrypoint", "submitter"), "started_at")
RUN_NAMES = TrigramIndex("search_run_names", JobRun, ("name",), "started_at")


class Archive(models.Model):
    """One saved log of a run."""

    class State(models.TextChoices):
        CAPTURING = "capturing", _("being saved")
        COMPLETE = "complete", _("complete")
        PARTIAL = "partial", _("incomplete")
        MISSING = "missing", _("missing")
        REMOVED = "removed", _("removed")

    class Reason(models.TextChoices):
        NEVER_RAN = "never-ran", _("The job's program never started, so it has no output.")
        NOT_KEPT = "not-kept", _("Ray keeps no log of a script run by hand; its output went to whoever started it.")
        HEAD_GONE = "head-gone", _("The Ray cluster's head went away before the log was read to its end.")
        UNREADABLE = "unreadable", _("The console could not read the log from Ray.")
        SECOND_HAND = "second-hand", _("This is the submitter's copy, of which Kubernetes may keep only the end.")
        TAIL = "tail", _("Only the last lines of a pod's log are kept.")
        TOO_LONG = "too-long", _("The log is over the size limit, so a part in its middle is left out.")
        NO_ROOM = "no-room", _("The log was removed to keep all logs within their size limit.")

    run = models.ForeignKey(JobRun, models.CASCADE, related_name="archives", db_index=False)
    name = models.CharField(_("name"), max_length=330)
    """`driver`, `submitter`, or `<pod>/<container>`."""
    state = models.CharField(_("state"), max_length=20, choices=State, default=State.CAPTURING)
    reason = models.CharField(_("reason"), max_length=20, choices=Reason, blank=True)
    detail = models.TextField(blank=True)
    """What the cluster answered, if that is the reason."""
    received = models.BigIntegerField(default=0)
    """Bytes of text, counting those since left out."""
    omitted = models.BigIntegerField(default=0)
    stored = models.BigIntegerField(default=0)
    """Compressed bytes."""
    limit = models.BigIntegerField()
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="archive_identity")]

    def __str__(self) -> str:
        return self.name

    @property
    def pod(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def container(self) -> str:
        return self.name.partition("/")[2]

    @property
    def title(self) -> str:
        return str({DRIVER: _("The job's output"), SUBMITTER: _("The submitter's output")}.get(self.name, self.name))

    @property
    def size(self) -> int:
        return self.received - self.omitted

    @property
    def explanation(self) -> str:
        return " ".join(filter(None, [str(self.get_reason_display()), self.detail]))


class Chunk(models.Model):
    archive = models.ForeignKey(Archive, models.CASCADE, related_name="chunks", db_index=False)
    start = models.BigIntegerField()
    end = models.BigIntegerField()
    """Positions in the whole log."""
    lines = models.PositiveIntegerField()
    stored = models.PositiveIntegerField()
    data = models.BinaryField()
    """zlib."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["archive", "end"], name="chunk_identity")]

    def __str__(self) -> str:
        return f"{self.start}-{self.end}"
