from typing import TypedDict, cast

from django.db import models
from django.utils import timezone
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from console.clusters.models import Cluster
from console.kube.objects import Object
from console.operations.models import Operation
from console.sealed import SealedField


class Content(TypedDict):
    spec: Object
    config_maps: list[Object]
    """Those with code that the spec mounts."""


class ServiceRevision(models.Model):
    """A RayService's spec and code, from one change to the next."""

    class State(models.TextChoices):
        DEPLOYING = "deploying", pgettext_lazy("revision", "Deploying")
        SERVING = "serving", pgettext_lazy("revision", "Serving")
        FAILED = "failed", pgettext_lazy("revision", "Failed")
        SUSPENDED = "suspended", pgettext_lazy("revision", "Suspended")
        NOT_APPLIED = "not-applied", pgettext_lazy("revision", "Not applied")
        REPLACED = "replaced", pgettext_lazy("revision", "Replaced")
        CANCELLED = "cancelled", pgettext_lazy("revision", "Cancelled")

    class Part(models.TextChoices):
        CODE = "code", _("Code")
        SERVE_CONFIG = "serve-config", _("Serve config")
        RAY_CLUSTER = "ray-cluster", _("Ray cluster")
        SIZE = "size", _("Size")
        OTHER = "other", pgettext_lazy("revision", "Other settings")

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, verbose_name=_("cluster"))
    namespace = models.CharField(_("namespace"), max_length=63)
    name = models.CharField(_("name"), max_length=253)
    uid = models.CharField(max_length=64)
    number = models.PositiveIntegerField()
    first_generation = models.PositiveBigIntegerField()
    last_generation = models.PositiveBigIntegerField()
    """The service's `metadata.generation` also grows with writes that are no revision, such as a suspension."""
    created_at = models.DateTimeField(default=timezone.now)
    author = models.CharField(max_length=150, blank=True)
    """Empty for a change that was made outside the console."""
    manager = models.CharField(max_length=128, blank=True)
    """The program that wrote it, by its own word in `managedFields`."""
    operation = models.ForeignKey(Operation, models.SET_NULL, null=True, related_name="+")
    restored = models.PositiveIntegerField(null=True)
    """The number of the revision that it went back to."""
    changed = models.JSONField(default=list)
    """The `Part`s in which it differs from the one before."""
    needs_new_cluster = models.BooleanField()
    upload = models.CharField(max_length=24, blank=True)
    sealed = SealedField()
    """Its `Content`. People put secrets in code and in literal values."""
    state = models.CharField(max_length=20, choices=State, default=State.DEPLOYING)
    """As it was last seen while it was the latest revision."""
    ray_cluster = models.CharField(max_length=253, blank=True)
    causes = models.JSONField(default=list)
    masked_causes = models.JSONField(default=list)
    """Why it failed. The service's own diagnosis moves on with the next revision."""

    class Meta:
        verbose_name = _("service revision")
        verbose_name_plural = _("service revisions")
        constraints = [models.UniqueConstraint(fields=["cluster", "uid", "number"], name="service_revision_identity")]
        indexes = [models.Index(fields=["cluster", "namespace"], name="service_revision_by_namespace")]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}#{self.number}"

    @cached_property
    def content(self) -> Content:
        return cast(Content, self.sealed.open())

    @property
    def service(self) -> Object:
        return service_with(self.name, self.content["spec"])


def service_with(name: str, spec: Object) -> Object:
    return {"apiVersion": "ray.io/v1", "kind": "RayService", "metadata": {"name": name}, "spec": spec}


def revisions_of(cluster: Cluster | int, uid: str) -> models.QuerySet[ServiceRevision]:
    """The latest first."""
    return ServiceRevision.objects.filter(cluster=cluster, uid=uid).defer("sealed").order_by("-number")
