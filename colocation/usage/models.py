from django.db import models
from django.utils.translation import gettext_lazy as _

from console.clusters.models import Cluster


class UsagePoint(models.Model):
    """The mean of the samples of one node, or of all nodes, over one step of time."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, verbose_name=_("cluster"))
    node = models.CharField(_("node"), max_length=253, blank=True)
    step = models.PositiveIntegerField(_("step, in seconds"))
    at = models.DateTimeField(_("from"))
    means = models.JSONField(default=dict)
    """For each series: the number of samples, the cores, and the mebibytes."""

    class Meta:
        verbose_name = _("usage point")
        verbose_name_plural = _("usage points")
        constraints = [models.UniqueConstraint(fields=["cluster", "node", "step", "at"], name="usage_point_identity")]
        indexes = [models.Index(fields=["step", "at"], name="usage_point_by_age")]

    def __str__(self) -> str:
        return f"{self.cluster}/{self.node} {self.at}"


class Eviction(models.Model):
    class Cause(models.TextChoices):
        KILLED = (
            "killed",
            _("Killed by SIGKILL: koordlet does so when a node runs short, but nothing shows who sent it"),
        )
        PROBE = "probe", _("Killed by the kubelet, after it failed its liveness or startup probe")
        PREEMPTED = "preempted", _("Preempted by a pod of higher priority")
        ASKED = "asked", _("Evicted on request, by the descheduler, a drain or koordlet")
        KUBELET = "kubelet", _("Evicted by the kubelet, for lack of memory or disk, or at a shutdown")

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, verbose_name=_("cluster"))
    uid = models.CharField(max_length=64)
    namespace = models.CharField(_("namespace"), max_length=63)
    pod = models.CharField(_("pod"), max_length=253)
    parent_uid = models.CharField(max_length=64, blank=True)
    node = models.CharField(_("node"), max_length=253, blank=True)
    cause = models.CharField(_("cause"), max_length=20, choices=Cause)
    at = models.DateTimeField(_("when"))

    class Meta:
        verbose_name = _("eviction")
        verbose_name_plural = _("evictions")
        ordering = ["-at", "-id"]
        constraints = [models.UniqueConstraint(fields=["cluster", "at", "uid"], name="eviction_identity")]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.pod}"
