from django.db import models
from django.utils.translation import gettext_lazy as _

from console.clusters.models import Cluster
from console.core.messages import MessageField


class Profiling(models.Model):
    """Whether a cluster's containers are sampled, and how that is going."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, verbose_name=_("cluster"))
    enabled = models.BooleanField(_("on"), default=False)
    namespaces = models.JSONField(_("namespaces"), default=list)
    buffer_percent = models.PositiveSmallIntegerField(_("buffer"), default=15)
    source = models.CharField(_("source"), max_length=20, blank=True)
    problem = MessageField(_("problem"), blank=True)
    sampled_at = models.DateTimeField(_("last sample"), null=True)

    class Meta:
        verbose_name = _("profiling setting")
        verbose_name_plural = _("profiling settings")

    def __str__(self) -> str:
        return str(self.cluster)


class ContainerProfile(models.Model):
    """One container of a workload, over all its replicas. The percentiles are worked out from its days."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, verbose_name=_("cluster"))
    namespace = models.CharField(_("namespace"), max_length=63)
    kind = models.CharField(_("kind"), max_length=63)
    name = models.CharField(_("name"), max_length=253)
    group = models.CharField(_("group"), max_length=63, blank=True)
    container = models.CharField(_("container"), max_length=63)
    last_at = models.DateTimeField(_("last sample"))
    rounds = models.PositiveIntegerField(_("times sampled"), default=0)
    hours = models.PositiveIntegerField(_("hours with samples"), default=0)
    cpu = models.FloatField(default=0)
    memory = models.FloatField(default=0)
    summed_at = models.DateTimeField(null=True)
    oom_at = models.DateTimeField(null=True)
    oom_memory = models.FloatField(default=0)

    class Meta:
        verbose_name = _("container profile")
        verbose_name_plural = _("container profiles")
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "namespace", "kind", "name", "group", "container"], name="container_profile_identity"
            )
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}/{self.container}"


class ProfileDay(models.Model):
    profile = models.ForeignKey(ContainerProfile, models.CASCADE, db_index=False, related_name="days")
    day = models.DateField(db_index=True)
    cpu = models.JSONField(default=dict)
    """A histogram, as is `memory`."""
    memory = models.JSONField(default=dict)
    hours = models.JSONField(default=dict)
    """For each hour: the times sampled, the sum of the mean CPU, and the peaks of CPU and of memory."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["profile", "day"], name="profile_day_identity")]

    def __str__(self) -> str:
        return f"{self.profile} {self.day}"
