"""Models for uploaded code and saved templates."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.clusters.models import Cluster
from console.sealed import SealedField


class Upload(models.Model):
    """A job's files, as one zip. The console's copy brings back the ConfigMaps wherever a spec names them."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    namespace = models.CharField(max_length=63)
    digest = models.CharField(max_length=24)
    size = models.PositiveIntegerField()
    file_count = models.PositiveIntegerField()
    first_names = models.JSONField(default=list)
    left_out = models.JSONField(default=list)
    """The names of what the latest upload of these files had besides them, as `LeftOut`."""
    content = SealedField()
    uploaded_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "digest", "namespace"], name="upload_identity")]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.digest}"


class SavedTemplate(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, verbose_name=_("cluster"))
    namespace = models.CharField(_("namespace"), max_length=63)
    name = models.CharField(_("name"), max_length=63)
    kind = models.CharField(_("kind"), max_length=20)
    description = models.CharField(_("description"), max_length=200, blank=True)
    content = SealedField()
    """Sealed, since people put secrets in literal values."""
    upload = models.CharField(max_length=24, blank=True)
    saved_by = models.CharField(_("saved by"), max_length=150)
    saved_at = models.DateTimeField(_("saved"), auto_now=True)

    class Meta:
        verbose_name = _("template")
        verbose_name_plural = _("templates")
        ordering = ["namespace", "name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "namespace", "name"], name="template_identity")]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
