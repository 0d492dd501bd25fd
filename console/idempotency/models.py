from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.sealed import SealedField

LIFETIME = timedelta(hours=24)


class UsedKey(models.Model):
    """A row exists if and only if a request with this key has changed something."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False, verbose_name=_("user"))
    key = models.CharField(_("key"), max_length=255)
    path = models.TextField(_("path"))
    fingerprint = models.CharField(max_length=64)
    """An HMAC of the request, since a plain hash of a body would let a password in it be guessed."""
    attempt = models.UUIDField()
    operation_id = models.UUIDField(_("operation"), null=True)
    status = models.PositiveSmallIntegerField(_("status"), null=True)
    """Null while there is no reply to repeat."""
    reply = SealedField()
    used_at = models.DateTimeField(_("used"), default=timezone.now, db_index=True)

    class Meta:
        verbose_name = _("used key")
        verbose_name_plural = _("used keys")
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="used_key_identity")]

    def __str__(self) -> str:
        return self.key

    @classmethod
    def expired(cls) -> models.QuerySet["UsedKey"]:
        return cls.objects.filter(used_at__lt=timezone.now() - LIFETIME)
