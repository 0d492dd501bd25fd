"""API tokens. Only a hash is stored, so each is shown once."""

import secrets
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import OperationalError, transaction
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.models import ApiToken, User, digest
from console.accounts.refused_credentials import record_refusal
from console.accounts.roles import Role
from console.core.messages import gettext as _
from console.core.problems import Conflict, Forbidden, Missing


def create_token(
    access: Access, user: User, name: str, expires_at: datetime | None = None, *, read_only: bool = False
) -> tuple[ApiToken, str]:
    """Returns the token and its secret. A token that is made with another expires no later than that one."""
    if user != access.user:
        access.require(Role.ADMINISTRATOR)
    if user.is_suspended:
        raise Conflict(_sign_in_again(user))
    expires_at = min(filter(None, [expires_at, access.token.expires_at if access.token else None]), default=None)
    secret, terms = f"rd_{secrets.token_urlsafe(32)}", {"expires_at": expires_at, "read_only": read_only}
    with transaction.atomic():
        token = ApiToken.objects.create(user=user, name=name, digest=digest(secret), **terms)
        access.audit("token.create", str(token), after=terms)
    return token, secret


@transaction.atomic
def revoke_token(access: Access, token_id: int) -> User:
    """Revokes one of the caller's tokens, or for an administrator anyone's. Returns whose it was."""
    tokens = ApiToken.objects.all() if access.is_administrator else ApiToken.objects.filter(user=access.user)
    token = tokens.filter(pk=token_id).first()
    if token is None:
        raise Missing(_("You have no such token."))
    access.audit("token.revoke", str(token))
    token.delete()
    return token.user


def check_token(secret: str, address: str) -> ApiToken:
    """Raises Forbidden, and records that, unless it is good now."""
    now, message = timezone.now(), _("This token is unknown, expired or revoked.")
    token = ApiToken.objects.select_related("user").filter(digest=digest(secret)).first()
    if token is None:
        record_refusal("token.use", address, reason="unknown")
        raise Forbidden(message)
    if reason := token.refusal:
        record_refusal("token.use", address, token.user.username, str(token), reason=reason)
        raise Forbidden(_sign_in_again(token.user) if reason == "user-suspended" else message)
    # Noted once a minute at most, or every read through the API would be a write.
    if token.last_used_at is None or now - token.last_used_at > timedelta(minutes=1):
        # A database that is full or locked can still be read.
        with suppress(OperationalError):
            ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


def _sign_in_again(user: User) -> str:
    return _(
        "The tokens of %(name)s work again once they sign in through the identity provider. "
        "Give a pipeline a service account instead."
    ) % {"name": user}
