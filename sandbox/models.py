from datetime import timedelta
from typing import Any, Self

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.clusters.models import Cluster
from console.core.messages import MessageField
from console.web.live.hints import notify
from sandbox.core.layout import API_URL

HEARTBEAT = timedelta(seconds=10)
_HEARTBEAT_TIMEOUT = 6 * HEARTBEAT


class Sandbox(models.Model):
    """How the sandbox is doing. There is one row."""

    class State(models.TextChoices):
        NOT_STARTED = "not_started", _("not started")
        STARTING = "starting", _("starting")
        READY = "ready", _("ready")
        DEGRADED = "degraded", _("running, but its images could not be built")
        FAILED = "failed", _("failed")
        STOPPED = "stopped", _("stopped")

    class Step(models.TextChoices):
        PROGRAMS = "programs", _("Fetch Kubernetes and containerd")
        NODES = "nodes", _("Start two nodes")
        REGISTER = "register", _("Add the cluster to the console")
        IMAGES = "images", _("Build the KubeRay and Ray images")

    state = models.CharField(_("state"), max_length=20, choices=State, default=State.NOT_STARTED)
    step = models.CharField(_("current step"), max_length=20, choices=Step, blank=True)
    message = MessageField(_("message"), blank=True)
    cluster = models.ForeignKey(
        Cluster, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("cluster")
    )
    heard_at = models.DateTimeField(_("last heard from"), default=timezone.now)

    class Meta:
        verbose_name = _("sandbox")
        verbose_name_plural = _("sandbox")

    def __str__(self) -> str:
        return self.get_state_display()

    @classmethod
    def current(cls) -> Self:
        return cls.objects.select_related("cluster").first() or cls()

    @classmethod
    def record(cls, **changes: Any) -> None:
        cls.objects.update_or_create(pk=1, defaults={**changes, "heard_at": timezone.now()})
        notify("Sandbox")

    @property
    def is_running(self) -> bool:
        return self.state in _RUNNING_STATES and timezone.now() - self.heard_at <= _HEARTBEAT_TIMEOUT

    @property
    def status(self) -> str:
        """The state, allowing for a process that was killed before it could say so."""
        return self.State.STOPPED if self.state in _RUNNING_STATES and not self.is_running else self.state

    @property
    def own_cluster(self) -> Cluster | None:
        """Its registration, unless someone has since removed that or pointed it at another cluster."""
        return self.cluster if self.cluster and not self.cluster.removed_at and self.cluster.server == API_URL else None

    def serves(self, cluster: Cluster) -> bool:
        """Whether the cluster is the sandbox, also if its API server was added under another name."""
        return cluster.server == API_URL and (self.own_cluster is not None or self.is_running)

    @property
    def steps(self) -> list[dict[str, str]]:
        reached = self.Step.values.index(self.step) if self.step else -1
        present = _STEP_STATE.get(self.status, "cancelled")
        return [
            {
                "name": step.value,
                "title": str(step.label),
                "state": "succeeded" if index < reached else present if index == reached else "pending",
            }
            for index, step in enumerate(self.Step)
        ]


_RUNNING_STATES = (Sandbox.State.STARTING, Sandbox.State.READY, Sandbox.State.DEGRADED)
_STEP_STATE: dict[str, str] = {
    Sandbox.State.STARTING: "running",
    Sandbox.State.READY: "succeeded",
    Sandbox.State.DEGRADED: "failed",
    Sandbox.State.FAILED: "failed",
}


class Build(models.Model):
    """A request to the sandbox's process for a chart's images and stand-in, and its outcome."""

    class State(models.TextChoices):
        BUILDING = "building", _("building")
        READY = "ready", _("ready")
        FAILED = "failed", _("failed")

    chart = models.CharField(_("chart"), max_length=100)
    version = models.CharField(_("version"), max_length=100)
    state = models.CharField(_("state"), max_length=20, choices=State, default=State.BUILDING)
    message = MessageField(_("message"), blank=True)
    stand_in_chart = models.TextField(_("stand-in chart"), blank=True)
    changed_at = models.DateTimeField(_("changed"), default=timezone.now)

    class Meta:
        verbose_name = _("build")
        verbose_name_plural = _("builds")
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["chart", "version"], name="one_build_per_chart_version")]

    def __str__(self) -> str:
        return f"{self.chart} {self.version}"
