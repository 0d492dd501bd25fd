import uuid
from typing import Any, Literal, NotRequired, TypedDict

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core import messages
from console.core.messages import MessageField
from console.database.trigrams import TrigramIndex
from console.sealed import Sealed, SealedField


class State(models.TextChoices):
    QUEUED = "queued", _("queued")
    RUNNING = "running", _("running")
    SUCCEEDED = "succeeded", _("succeeded")
    FAILED = "failed", _("failed")
    CANCELLED = "cancelled", _("cancelled")


UNFINISHED = [State.QUEUED, State.RUNNING]

StepState = Literal["pending", "running", "succeeded", "failed", "cancelled", "skipped"]


class StepRecord(TypedDict):
    """One entry of `Operation.steps`. Times are in ISO 8601."""

    name: str
    title: messages.Stored
    state: StepState
    started_at: str | None
    finished_at: str | None
    lost_before: NotRequired[int]
    """The operation's `takeovers` when this step began."""
    troubled_since: NotRequired[str | None]
    """Since when the cluster has been unreachable or overloaded, while the step keeps trying."""


class Ending(TypedDict):
    state: Literal["failed", "cancelled"]
    message: messages.Stored


class Operation(models.Model):
    """One change to a cluster. All its state is in the row; a Celery message carries only its ID."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, verbose_name=_("cluster"))
    cluster_name = models.CharField(_("cluster name"), max_length=63)
    namespace = models.CharField(_("namespace"), max_length=63, blank=True)
    kind = models.CharField(_("kind"), max_length=60)
    target = models.CharField(_("target"), max_length=400)
    """Operations with one target run one after another, oldest first."""
    title = MessageField(_("title"))
    link = models.TextField(blank=True)
    """The page that shows the result."""
    params = SealedField()
    """Cleared at the end, unless a retry may need them."""
    retryable = models.BooleanField(default=False)
    """Whether it may run again if it fails or is cancelled."""
    target_revision = models.CharField(max_length=32, blank=True)
    """The revision of the target's object, as it was at the request or as this operation last wrote it."""
    role = models.CharField(_("role needed"), max_length=20, choices=Role)
    requested_by = models.CharField(_("requested by"), max_length=150)
    language = models.CharField(max_length=20)
    retry_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="retries", verbose_name=_("retry of"))
    follows = models.ForeignKey("self", models.SET_NULL, null=True, editable=False, related_name="followers")
    """An operation on another target that must succeed first."""
    created_at = models.DateTimeField(_("requested"), default=timezone.now)

    state = models.CharField(_("state"), max_length=20, choices=State, default=State.QUEUED)
    message = MessageField(_("message"), blank=True)
    steps: "models.JSONField[list[StepRecord], list[StepRecord]]" = models.JSONField(_("steps"), default=list)
    memo = models.JSONField(default=dict)
    """What a step leaves for later ones, and for itself after a crash."""
    ending: "models.JSONField[Ending | None, Ending | None]" = models.JSONField(null=True)
    """The state and message to end with, while what was done is being undone."""
    cancel_requested = models.BooleanField(default=False)
    started_at = models.DateTimeField(_("started"), null=True)
    finished_at = models.DateTimeField(_("finished"), null=True)

    lease = models.UUIDField(null=True)
    """Held by the worker that is running it. None while it is queued or waits between two looks at the cluster."""
    due_at = models.DateTimeField(default=timezone.now)
    """From this time it wants a worker: when it was queued, when its pause ends, or when its lease lapses."""
    is_transfer = models.BooleanField(default=False, editable=False)
    """Whether it has turned out to have much to send. From then on it takes one of the slots for transfers."""
    takeovers = models.PositiveSmallIntegerField(_("workers lost"), default=0)

    class Meta:
        verbose_name = _("operation")
        verbose_name_plural = _("operations")
        ordering = ["-created_at"]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "target"], condition=Q(state="running"), name="one_per_target")
        ]
        indexes = [
            models.Index(fields=["state", "due_at"], name="operation_by_due"),
            models.Index(
                fields=["cluster", "requested_by", "kind", "due_at"],
                condition=Q(finished_at=None),
                name="operation_by_share",
            ),
            models.Index(fields=["cluster", "target", "created_at"], name="operation_by_target"),
            # These hold the list's whole order, and the filters that are used together.
            models.Index(fields=["cluster", "created_at", "id", "namespace"], name="operation_by_age"),
            models.Index(fields=["cluster", "namespace", "created_at", "id", "state"], name="operation_by_namespace"),
            models.Index(fields=["state", "created_at", "id", "cluster", "namespace"], name="operation_by_state"),
            models.Index(fields=["cluster_name", "created_at", "id"], name="operation_by_cluster_name"),
            models.Index(fields=["requested_by", "created_at", "id"], name="operation_by_person"),
            models.Index(fields=["created_at", "id"], name="operation_by_time"),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("operation", args=[self.pk])

    @property
    def translated_steps(self) -> list[StepRecord]:
        return [step | {"title": messages.load(step["title"])} for step in self.steps]

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED


OPERATION_TEXTS = TrigramIndex(
    "search_operations", Operation, ("title", "target", "message", "requested_by"), "created_at"
)


def without_params() -> dict[str, Any]:
    """The fields to write to an ended operation that will not run again."""
    return {"params": Sealed.of({}), "retryable": False}


class LogLine(models.Model):
    operation = models.ForeignKey(Operation, models.CASCADE, related_name="log")
    at = models.DateTimeField(default=timezone.now)
    text = MessageField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.text
