from django.db import models
from django.utils.translation import gettext_lazy as _

from console.clusters.models import Cluster


class ClusterWithActors(models.Model):
    """A Ray cluster that runs no job, but Ray Serve or other actors. Only the watcher writes these."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, verbose_name=_("cluster"))
    uid = models.CharField(max_length=64)

    class Meta:
        verbose_name = _("Ray cluster with actors")
        verbose_name_plural = _("Ray clusters with actors")
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="cluster_with_actors_identity")]

    def __str__(self) -> str:
        return self.uid
