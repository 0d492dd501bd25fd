from django.db import models
from django.utils.translation import gettext_lazy as _

from console.clusters.models import Cluster


class Diagnosis(models.Model):
    """What is wrong with one mirrored object. A healthy one has no row. Only the watcher writes these."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, verbose_name=_("cluster"))
    uid = models.CharField(max_length=64)
    namespace = models.CharField(_("namespace"), max_length=63)
    causes = models.JSONField(default=list)
    masked_causes = models.JSONField(default=list)
    """For viewers. They are made along with the others, since a list does not load the specs that hold the secrets."""
    edited_at = models.CharField(max_length=40, blank=True)
    """When the object had last been edited, as of this diagnosis."""
    is_final = models.BooleanField(default=False)
    """A failed job is diagnosed once, and then never looked at again."""

    class Meta:
        verbose_name = _("diagnosis")
        verbose_name_plural = _("diagnoses")
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="diagnosis_identity")]
        indexes = [
            models.Index(fields=["cluster", "namespace"], condition=models.Q(is_final=False), name="diagnosis_open")
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.uid}"
