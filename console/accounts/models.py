import hashlib
from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.core.exceptions import ValidationError
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import Q
from django.db.models.functions import Upper
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.accounts.reserved_namespaces import why_reserved
from console.accounts.roles import Role
from console.core.messages import gettext
from console.core.names import validate_label, validate_name, validate_username
from console.database.trigrams import TrigramIndex
from console.sealed import SealedField


def digest(secret: str) -> str:
    """Tokens and links are long and random, so a fast hash protects them as well as a slow one would."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _unless_changed(row: models.Model, field: str) -> set[str]:
    """The field, if it is as stored. A row whose name breaks the rule must still take other changes."""
    unchanged = row.pk and type(row)._base_manager.filter(pk=row.pk, **{field: getattr(row, field)}).exists()
    return {field} if unchanged else set()


class User(AbstractUser):
    username = models.CharField(
        _("username"),
        max_length=150,
        unique=True,
        validators=[validate_username],
        error_messages={"unique": _("There is already a user with this name.")},
    )
    is_superuser = models.BooleanField(
        _("administrator"), default=False, help_text=_("Manages clusters, users and grants, and may do everything.")
    )
    oidc_issuer = models.TextField(_("identity provider"), blank=True)
    oidc_subject = models.CharField(_("identity at the provider"), max_length=255, blank=True)
    oidc_confirmed_at = models.DateTimeField(_("last confirmed by the provider"), null=True, editable=False)
    is_service_account = models.BooleanField(
        _("service account"), default=False, help_text=_("For a pipeline: it has tokens, and cannot sign in.")
    )

    class Meta:
        verbose_name = _("user")
        verbose_name_plural = _("users")
        ordering = ["username"]
        constraints = [
            models.UniqueConstraint(
                fields=["oidc_issuer", "oidc_subject"], condition=~Q(oidc_subject=""), name="one_user_per_identity"
            ),
            models.CheckConstraint(
                name="service_account_cannot_sign_in",
                condition=Q(is_service_account=False) | Q(password__startswith="!", oidc_subject=""),
            ),
        ]

    def save(self, *args: Any, **kwargs: Any) -> None:
        new_password = self._password  # type: ignore[attr-defined]  # where Django keeps it until it is saved
        if self.pk and (not self.is_active or new_password is not None):
            SignInLink.objects.filter(user=self).delete()
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("user", args=[self.pk])

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        super().clean_fields({*(exclude or ()), *_unless_changed(self, "username")})

    @property
    def has_valid_name(self) -> bool:
        try:
            validate_username(self.username)
        except ValidationError:
            return False
        return True

    @property
    def sign_in(self) -> str:
        """`provider`, `password`, `link` for one who has neither, or `never` for a service account."""
        if self.is_service_account:
            return "never"
        return "provider" if self.oidc_subject else "password" if self.has_usable_password() else "link"

    @property
    def confirmed_until(self) -> datetime | None:
        return self.oidc_confirmed_at and self.oidc_confirmed_at + settings.OIDC_MAX_AGE

    @property
    def is_suspended(self) -> bool:
        """A provider's user whom it has not confirmed lately. Nothing acts as them until they sign in there again."""
        return bool(self.oidc_subject) and (self.confirmed_until is None or self.confirmed_until <= timezone.now())

    @classmethod
    def administrators(cls) -> "models.QuerySet[User]":
        """The administrators who can sign in."""
        return cls.objects.filter(is_superuser=True, is_active=True, is_service_account=False)

    @property
    def is_staff(self) -> bool:
        """One switch, not two, opens the admin panel."""
        return self.is_superuser

    @is_staff.setter
    def is_staff(self, value: bool) -> None:
        """Django's user manager sets this; `is_superuser` decides."""


class Team(models.Model):
    name = models.CharField(_("name"), max_length=100, unique=True, validators=[validate_name])
    members = models.ManyToManyField(User, related_name="teams", blank=True, verbose_name=_("members"))
    oidc_group = models.CharField(_("group at the provider"), max_length=255, blank=True)

    class Meta:
        verbose_name = _("team")
        verbose_name_plural = _("teams")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("team", args=[self.pk])

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        super().clean_fields({*(exclude or ()), *_unless_changed(self, "name")})


class Grant(models.Model):
    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="grants", verbose_name=_("user"))
    team = models.ForeignKey(Team, models.CASCADE, null=True, blank=True, related_name="grants", verbose_name=_("team"))
    cluster = models.ForeignKey("clusters.Cluster", models.CASCADE, related_name="grants", verbose_name=_("cluster"))
    role = models.CharField(
        _("role"), max_length=20, choices=[(role.value, role.label) for role in Role if role != Role.ADMINISTRATOR]
    )
    namespace = models.CharField(
        _("namespace"),
        max_length=63,
        blank=True,
        validators=[validate_label],
        help_text=_("Empty means the whole cluster. A developer needs one; an operator takes none."),
    )

    class Meta:
        verbose_name = _("grant")
        verbose_name_plural = _("grants")
        constraints = [
            *(
                models.UniqueConstraint(
                    name=f"one_such_grant_per_{holder}",
                    fields=[holder, "cluster", "namespace", "role"],
                    violation_error_message=_("This role has already been granted."),
                )
                for holder in ("user", "team")
            ),
            models.CheckConstraint(
                name="grant_has_one_holder",
                condition=Q(user__isnull=True, team__isnull=False) | Q(user__isnull=False, team__isnull=True),
                violation_error_message=_("Choose either a user or a team."),
            ),
            models.CheckConstraint(
                name="grant_scope_fits_role",
                condition=Q(role="viewer") | Q(role="operator", namespace="") | Q(role="developer") & ~Q(namespace=""),
                violation_error_message=_("A developer is granted a namespace, and an operator a whole cluster."),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.user or self.team}: {self.get_role_display()} @ {self.cluster}/{self.namespace or '*'}"

    def clean(self) -> None:
        if self.role != Role.DEVELOPER or not (self.cluster_id and self.namespace):
            return
        if reason := why_reserved(self.cluster, self.namespace):
            consequence = gettext("A developer there could use its accounts to reach the whole cluster.")
            raise ValidationError({"namespace": f"{reason} {consequence}"})


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens", verbose_name=_("user"))
    name = models.CharField(_("name"), max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    read_only = models.BooleanField(_("read-only"), default=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True)
    last_used_at = models.DateTimeField(_("last used"), null=True, editable=False)

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.user}/{self.name}"

    @property
    def refusal(self) -> str | None:
        """Why it does not work now, as a code for the audit log."""
        if self.expires_at and self.expires_at <= timezone.now():
            return "expired"
        if not self.user.is_active:
            return "user-disabled"
        return "user-suspended" if self.user.is_suspended else None


class RefreshToken(models.Model):
    """The refresh token from a user's last sign-in at the identity provider."""

    user = models.OneToOneField(User, models.CASCADE, verbose_name=_("user"))
    credentials = SealedField()
    due_at = models.DateTimeField(_("next refresh"))

    class Meta:
        verbose_name = _("refresh token")
        verbose_name_plural = _("refresh tokens")

    def __str__(self) -> str:
        return str(self.user)


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"))
    digest = models.CharField(max_length=64, unique=True, editable=False)
    expires_at = models.DateTimeField(_("expires"))

    class Meta:
        verbose_name = _("sign-in link")
        verbose_name_plural = _("sign-in links")

    def __str__(self) -> str:
        return str(self.user)


class SearchableJSON(DjangoJSONEncoder):
    """SQLite searches JSON as the text it is stored as, where an escaped letter would not be found."""

    def encode(self, o: object) -> str:
        self.ensure_ascii = False
        return super().encode(o)


class AuditRecord(models.Model):
    """Holds names as text, so that it outlives the user and the cluster that it speaks of."""

    at = models.DateTimeField(_("time"), auto_now_add=True, db_index=True)
    actor = models.CharField(_("who"), max_length=150)
    address = models.CharField(_("from"), max_length=45, blank=True)
    action = models.CharField(_("action"), max_length=60)
    refused = models.BooleanField(_("refused"), default=False)
    cluster = models.CharField(_("cluster"), max_length=63, blank=True)
    namespace = models.CharField(_("namespace"), max_length=63, blank=True)
    target = models.TextField(_("object"), blank=True)
    before = models.JSONField(_("before"), null=True, encoder=SearchableJSON)
    after = models.JSONField(_("after"), null=True, encoder=SearchableJSON)
    count = models.PositiveIntegerField(
        _("count"), default=1, help_text=_("Repeats of a refused credential within an hour share one record.")
    )

    class Meta:
        verbose_name = _("audit record")
        verbose_name_plural = _("audit records")
        ordering = ["-id"]
        indexes = [
            models.Index(Upper("actor"), "at", name="audit_by_actor"),
            models.Index(fields=["action", "at"], name="audit_by_action"),
            models.Index(fields=["cluster", "at"], name="audit_by_cluster"),
            models.Index(fields=["namespace", "at"], name="audit_by_namespace"),
            models.Index(fields=["at"], condition=models.Q(refused=True), name="audit_of_refusals"),
        ]

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.target}"


AUDIT_TEXTS = TrigramIndex(
    "search_audit",
    AuditRecord,
    ("actor", "address", "action", "cluster", "namespace", "target", "before", "after"),
    "at",
)
