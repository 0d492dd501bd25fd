from collections.abc import Iterable

from django.db import models
from django.utils.translation import gettext_lazy as _

from console.clusters.models import Cluster
from console.kube.releases import Revision
from console.sealed import SealedField


class Origin(models.TextChoices):
    """Where a chart came from."""

    FOLDER = "folder", _("a folder of charts")
    MIRROR = "mirror", _("a chart mirror")
    UPSTREAM = "upstream", _("the upstream repository")
    STAND_IN = "stand_in", _("a stand-in built by the sandbox")
    ADOPTED = "adopted", _("whoever installed it")


class Installation(models.Model):
    """A release that the console made or adopted. Whether it is healthy is the cluster's to say."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, verbose_name=_("cluster"))
    addon = models.CharField(_("add-on"), max_length=40)
    release = models.CharField(_("release"), max_length=63)
    release_namespace = models.CharField(_("release's namespace"), max_length=63)
    namespace = models.CharField(_("namespace"), max_length=63)
    version = models.CharField(_("version"), max_length=100)
    overrides = SealedField()
    """Only what differs from the defaults. Sealed, since raw values may hold secrets."""
    origin = models.CharField(_("chart"), max_length=20, choices=Origin)
    revision = models.PositiveIntegerField(_("Helm revision"), default=0)
    """The last that matches what is stored here. A later one was made with Helm by hand."""
    expected = models.JSONField(default=list)
    """The components that should have pods. One that is missing or scaled to zero makes it degraded."""

    class Meta:
        verbose_name = _("installation")
        verbose_name_plural = _("installations")
        constraints = [models.UniqueConstraint(fields=["cluster", "addon"], name="one_installation")]

    def __str__(self) -> str:
        return f"{self.cluster}/{self.addon}"

    def is_overtaken(self, revisions: Iterable[Revision]) -> bool:
        """Whether someone has run Helm by hand since.

        A failed revision does not count: its values never took effect.
        """
        return any(0 < self.revision < item.number and item.status != "failed" for item in revisions)


class Change(models.Model):
    """A state of an installation that worked, and can be gone back to."""

    installation = models.ForeignKey(Installation, models.CASCADE, related_name="changes")
    revision = models.PositiveIntegerField(_("Helm revision"))
    version = models.CharField(_("version"), max_length=100)
    overrides = SealedField()
    operation = models.ForeignKey("operations.Operation", models.PROTECT, verbose_name=_("operation"))

    class Meta:
        verbose_name = _("add-on change")
        verbose_name_plural = _("add-on changes")
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["installation", "operation"], name="one_change_per_operation")]

    def __str__(self) -> str:
        return f"{self.installation} #{self.revision}"


class ChartSource(models.Model):
    """Where an administrator wants an add-on's charts to come from, instead of upstream."""

    addon = models.CharField(_("add-on"), max_length=40, unique=True)
    location = models.TextField(_("location"))
    username = models.CharField(_("username"), max_length=200, blank=True)
    secret = SealedField()

    class Meta:
        verbose_name = _("chart source")
        verbose_name_plural = _("chart sources")

    def __str__(self) -> str:
        return self.addon
