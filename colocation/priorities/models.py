from django.db import models
from django.utils.translation import gettext_lazy as _

from console.clusters.models import Cluster


class AllowedPriorityClass(models.Model):
    """An operator's decision that a namespace's developers may use a priority class."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", verbose_name=_("cluster"))
    namespace = models.CharField(_("namespace"), max_length=63)
    name = models.CharField(_("name"), max_length=253)

    class Meta:
        verbose_name = _("allowed priority class")
        verbose_name_plural = _("allowed priority classes")
        constraints = [
            models.UniqueConstraint(fields=["cluster", "namespace", "name"], name="one_allowance_per_priority_class")
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
