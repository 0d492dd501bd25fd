"""Asking the provider again, with each user's refresh token, whether they still have an account and in which groups."""

import logging
import time
from datetime import timedelta
from typing import Any, cast

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.models import RefreshToken, User
from console.accounts.sign_in_links import end_sessions
from console.core.problems import Unavailable
from console.sealed import Sealed
from console.user_management.oidc import provider
from console.user_management.oidc.identities import confirm

logger = logging.getLogger(__name__)

# Keycloak's sessions lapse after 30 idle minutes by default.
INTERVAL = timedelta(minutes=10)
# A run holds a worker. Whoever is left is first in the next one.
_RUN_SECONDS = 20


def keep_refresh_token(user: User, credentials: provider.Credentials | None) -> None:
    """After a sign-in. It is a new row, so that a refresh that is under way with the old one changes nothing."""
    with transaction.atomic():
        RefreshToken.objects.filter(user=user).delete()
        if credentials:
            fields = {"credentials": Sealed.of(dict(credentials)), "due_at": timezone.now() + INTERVAL}
            RefreshToken.objects.update_or_create(user=user, defaults=fields)


def refresh_due_tokens() -> None:
    # An earlier provider's tokens must not be sent to this one.
    issuer = settings.OIDC_ISSUER.rstrip("/")
    due = RefreshToken.objects.filter(
        due_at__lte=timezone.now(), user__is_active=True, user__oidc_issuer__in=[issuer, f"{issuer}/"]
    )
    if not due.exists():
        return
    deadline = time.monotonic() + _RUN_SECONDS
    try:
        client = provider.connect()
    except Unavailable:
        return
    while time.monotonic() < deadline and (held := due.select_related("user").order_by("due_at").first()):
        this = RefreshToken.objects.filter(pk=held.pk)
        # Claimed first: a provider that rotates refresh tokens revokes one that is used twice.
        if this.filter(due_at=held.due_at).update(due_at=timezone.now() + INTERVAL):
            try:
                _refresh(client, held, this)
            except Unavailable as problem:
                logger.warning("The identity provider has not confirmed %s: %s", held.user, problem)


def _refresh(client: Any, held: RefreshToken, this: QuerySet[RefreshToken]) -> None:
    credentials = cast(provider.Credentials, held.credentials.open())
    token = provider.refresh(client, credentials)
    if token is None:
        _suspend(held.user, this)
        return
    # Stored before anything else can fail, since the old one may be spent.
    if token.get("refresh_token"):
        this.update(credentials=Sealed.of({**credentials, "refresh_token": token["refresh_token"]}))
    identity = provider.refreshed_identity(client, token, credentials)
    if this.exists():
        confirm(identity)


@transaction.atomic
def _suspend(user: User, this: QuerySet[RefreshToken]) -> None:
    """Not disabled: a provider gives the same answer for a removed user and for a token that has merely expired."""
    if this.delete()[0]:
        User.objects.filter(pk=user.pk).update(oidc_confirmed_at=None)
        user.signinlink_set.all().delete()
        end_sessions(user)
        Access.system("identity provider").audit("user.suspend", user.username, after={"reason": "invalid_grant"})
