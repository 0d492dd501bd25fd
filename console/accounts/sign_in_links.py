"""The first user and one-time sign-in links: how people get in while nobody has a password."""

import secrets
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.client_address import address_of
from console.accounts.models import AuditRecord, SignInLink, User, digest
from console.accounts.password_throttle import actor_called
from console.accounts.passwords import require_person
from console.accounts.refused_credentials import record_refusal

LINK_LIFETIME = timedelta(hours=24)
PROVIDER_SESSION_LIFETIME = timedelta(hours=12)
LINK_USED_AT = "link_used_at"
_JUST_NOW = timedelta(minutes=15)


@transaction.atomic
def ensure_first_user() -> User | None:
    """Creates `admin` in a console with no users. Returns the first active administrator."""
    if not User.objects.exists():
        User.objects.create_superuser("admin")
        Access.system("start-up").audit("user.create", "admin")
    return User.administrators().order_by("pk").first()


@transaction.atomic
def new_link_secret(access: Access, user: User) -> str:
    """The user's earlier links stop working, since they may still stand in some terminal."""
    require_person(user)
    secret = secrets.token_urlsafe(32)
    SignInLink.objects.filter(user=user).delete()
    SignInLink.objects.create(user=user, digest=digest(secret), expires_at=timezone.now() + LINK_LIFETIME)
    access.audit("sign-in-link.create", user.username)
    return secret


def new_link_path(user: User) -> str:
    return reverse("sign-in-link", args=[new_link_secret(Access.system("command line"), user)])


def owner_of_link(secret: str) -> User | None:
    """The user whom the link would sign in, or None if it would not work. The link is not used up."""
    links = SignInLink.objects.filter(digest=digest(secret), user__is_active=True, expires_at__gt=timezone.now())
    return link.user if (link := links.select_related("user").first()) else None


def redeem_link(secret: str, address: str) -> User | None:
    link = SignInLink.objects.filter(digest=digest(secret), user__is_active=True).select_related("user").first()
    if link and link.expires_at <= timezone.now():
        record_refusal("sign-in-link.use", address, link.user.username, reason="expired")
        return None
    # Of two requests at once, only one deletes the row.
    if link and link.delete()[0]:
        return link.user
    record_refusal("sign-in-link.use", address, reason="unknown")
    return None


def has_just_used_a_link(request: HttpRequest) -> bool:
    return bool(timezone.now().timestamp() - request.session.get(LINK_USED_AT, 0) < _JUST_NOW.total_seconds())


def end_sessions(user: User) -> None:
    own = [item.pk for item in Session.objects.iterator() if item.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=own).delete()


def limit_session(user: User, request: HttpRequest, **_: Any) -> None:
    """Shortens the session of a provider's user, however they signed in: the console may never hear of a removal."""
    if user.oidc_subject:
        request.session.set_expiry(timezone.now() + min(PROVIDER_SESSION_LIFETIME, settings.OIDC_MAX_AGE))


def audit_sign_in(user: User, request: HttpRequest | None = None, **_: Any) -> None:
    AuditRecord.objects.create(actor=user.username, address=address_of(request), action="user.sign-in")


def audit_sign_out(user: User | None, request: HttpRequest | None = None, **_: Any) -> None:
    if user:
        AuditRecord.objects.create(actor=user.username, address=address_of(request), action="user.sign-out")


def audit_failed_sign_in(credentials: dict[str, str], request: HttpRequest | None = None, **_: Any) -> None:
    record_refusal("user.sign-in", address_of(request), actor_called(credentials.get("username", "")))
