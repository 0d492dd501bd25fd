from django.db import models
from django.utils.translation import gettext_lazy as _

from console.clusters.models import Cluster
from console.core.messages import MessageField


class MirroredObject(models.Model):
    """One object of a cluster, as last seen. Only the watcher writes these."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, verbose_name=_("cluster"))
    uid = models.CharField(max_length=64)
    kind = models.CharField(_("kind"), max_length=63)
    namespace = models.CharField(_("namespace"), max_length=63, blank=True)
    name = models.TextField(_("name"))
    created_at = models.DateTimeField(_("created"))
    status = models.CharField(_("status"), max_length=100, blank=True)
    parent_uid = models.CharField(max_length=64, blank=True)
    """The object's controller; for an event, what it is about."""
    node = models.TextField(blank=True)
    """Where a pod is placed."""
    cpu = models.FloatField(null=True)
    """With `memory` and `gpu`: a node's allocatable amount, or a pod's requests until it ends. Indexed for sums."""
    memory = models.FloatField(null=True)
    gpu = models.FloatField(null=True)
    digest = models.CharField(max_length=32)
    # The long columns come last, since SQLite reaches a column by passing over those before it.
    labels = models.JSONField(default=dict)
    summary: "models.JSONField[object, object]" = models.JSONField(default=dict)
    """The columns of a list. Read it through the kind's `Summary`."""
    body = models.JSONField(default=dict)
    """The object, trimmed. Lists never load it."""

    class Meta:
        verbose_name = _("mirrored object")
        verbose_name_plural = _("mirrored objects")
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="row_identity")]
        indexes = [
            models.Index(fields=["cluster", "kind", "namespace", "name"], name="row_by_name"),
            # One for each order of a list, with the key that breaks ties. The first two also hold its filters.
            models.Index(
                fields=["cluster", "kind", "created_at", "id", "namespace", "status", "name"], name="row_by_age"
            ),
            models.Index(fields=["cluster", "kind", "name", "id", "namespace", "status"], name="row_by_alphabet"),
            models.Index(fields=["cluster", "kind", "status", "id"], name="row_by_status"),
            models.Index(fields=["cluster", "parent_uid", "kind"], name="row_by_parent"),
            models.Index(fields=["cluster", "kind", "node"], name="row_by_node"),
            models.Index(
                fields=["cluster", "kind", "namespace", "parent_uid", "node", "cpu", "memory", "gpu"],
                condition=models.Q(cpu__isnull=False),
                name="row_by_size",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class Sync(models.Model):
    """How the watch of one kind on one cluster is doing. With no row, it has not finished its first list."""

    class State(models.TextChoices):
        LIVE = "live", _("live")
        ABSENT = "absent", _("kind not installed")
        FAILING = "failing", _("failing")

    cluster = models.ForeignKey(Cluster, models.CASCADE, verbose_name=_("cluster"))
    kind = models.CharField(_("kind"), max_length=63)
    state = models.CharField(_("state"), max_length=20, choices=State)
    message = MessageField(_("message"), blank=True)
    since = models.DateTimeField(_("since"))

    class Meta:
        verbose_name = _("watch")
        verbose_name_plural = _("watches")
        constraints = [models.UniqueConstraint(fields=["cluster", "kind"], name="sync_identity")]

    def __str__(self) -> str:
        return f"{self.cluster}/{self.kind}"


class Lease(models.Model):
    """Which watcher process looks after a cluster."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, verbose_name=_("cluster"))
    holder = models.CharField(_("holder"), max_length=300)
    expires_at = models.DateTimeField(_("expires"))

    class Meta:
        verbose_name = _("watcher lease")
        verbose_name_plural = _("watcher leases")

    def __str__(self) -> str:
        return f"{self.cluster}: {self.holder}"
