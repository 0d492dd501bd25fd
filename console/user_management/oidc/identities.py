"""Matching an identity from the provider to a user, and deciding whether it may sign in."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from django.conf import settings
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.models import Team, User, digest
from console.accounts.refused_credentials import record_refusal
from console.accounts.sign_in_links import end_sessions
from console.core.messages import gettext as _
from console.core.problems import Forbidden
from console.database.locks import atomic_with_lock
from console.kube.objects import dig
from console.user_management.users.actions import USERS_AND_TEAMS_LOCK, editable_values


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    name: str
    email: str
    email_verified: bool
    groups: frozenset[str]
    groups_withheld: bool = False
    """The provider has said that there are groups, and not which. `groups` is then empty."""

    @classmethod
    def of(cls, claims: Mapping[str, Any]) -> Self:
        claims = dict(claims)
        groups, subject, email = _groups_in(claims), str(claims["sub"]), str(claims.get("email") or "")[:254]
        return cls(
            issuer=str(claims["iss"]),
            # The standard allows no longer one, and cutting it could make two people one.
            subject=subject if len(subject) <= 255 else digest(subject),
            name=str(claims.get("preferred_username") or email or subject),
            email=email,
            email_verified=claims.get("email_verified") is True,
            groups=frozenset(map(str, groups if isinstance(groups, list) else [groups] if groups else [])),
            groups_withheld=cls.withholds_groups(claims),
        )

    @staticmethod
    def is_whole(claims: Mapping[str, Any]) -> bool:
        return Identity.names_groups(claims) and "email" in claims

    @staticmethod
    def names_groups(claims: Mapping[str, Any]) -> bool:
        return _groups_in(claims) is not None

    @staticmethod
    def withholds_groups(claims: Mapping[str, Any]) -> bool:
        """As Entra ID does above 200 groups, with a pointer in their place."""
        name = settings.OIDC_GROUPS_CLAIM
        pointed_to = dig(claims, "_claim_names", name) or (name == "groups" and claims.get("hasgroups"))
        return bool(pointed_to) and not Identity.names_groups(claims)


def _groups_in(claims: Mapping[str, Any]) -> Any:
    """A dot is part of the claim's name, as in Auth0's, or a step inward, as in Keycloak's realm_access.roles."""
    name = settings.OIDC_GROUPS_CLAIM
    return claims[name] if name in claims else dig(claims, *name.split("."))


def admit(identity: Identity, address: str) -> User:
    """Finds or creates the user for a sign-in. Raises Forbidden if they have no access here."""
    access = replace(Access.system("identity provider"), address=address)
    with atomic_with_lock(USERS_AND_TEAMS_LOCK):
        teams, user = _teams_of(identity), _known(identity) or _invited(identity)
        if user is None and (teams or _administers(identity)):
            user = User(username=_free_name(identity))
            user.set_unusable_password()
        if user and user.is_active:
            _update_user(access, user, identity, teams)
            return user
    # The groups are recorded, since that is how an administrator learns what the provider calls them.
    groups = "withheld" if identity.groups_withheld else sorted(identity.groups)[:200]
    details = {"email": identity.email, "email_verified": identity.email_verified, "groups": groups}
    record_refusal("user.sign-in", address, access.name, identity.name[:300], **details)
    if user:
        raise Forbidden(_("Your account here is disabled. Ask an administrator."))
    if identity.groups_withheld:
        raise Forbidden(
            _("The provider knows you, but you are in too many groups for it to list. Ask an administrator.")
        )
    raise Forbidden(_("The provider knows you, but none of your groups has access here. Ask an administrator."))


def confirm(identity: Identity) -> None:
    """Updates the user after a token refresh, which never creates one."""
    with atomic_with_lock(USERS_AND_TEAMS_LOCK):
        if user := _known(identity):
            _update_user(Access.system("identity provider"), user, identity, _teams_of(identity))


def _known(identity: Identity) -> User | None:
    return User.objects.filter(oidc_issuer=identity.issuer, oidc_subject=identity.subject).first()


def _teams_of(identity: Identity) -> list[Team]:
    return [team for team in Team.objects.exclude(oidc_group="") if team.oidc_group in identity.groups]


def _administers(identity: Identity) -> bool:
    return bool(settings.OIDC_ADMIN_GROUP) and settings.OIDC_ADMIN_GROUP in identity.groups


def _invited(identity: Identity) -> User | None:
    """The one user whom an administrator gave this address, and who has no other way in."""
    if not (identity.email and identity.email_verified and identity.email.isascii()):
        return None
    # Those of an earlier provider have none either.
    same_address = User.objects.filter(email__iexact=identity.email).exclude(oidc_issuer=identity.issuer)
    waiting = [user for user in same_address if not (user.has_usable_password() or user.is_service_account)]
    return waiting[0] if len(waiting) == 1 else None


def _free_name(identity: Identity) -> str:
    """People can often choose their name at the provider, so a name never makes one an existing user."""
    name = re.sub(r"[^\w.@+-]+", "-", unicodedata.normalize("NFKC", identity.name))[:140].strip(".-") or "user"
    taken = User.objects.filter(username__iexact=name).exists()
    return f"{name}-{digest(identity.issuer + identity.subject)[:8]}" if taken else name


def _has_confirmed_groups(user: User, identity: Identity) -> bool:
    if user.oidc_issuer != identity.issuer or user.is_suspended:
        return False
    return bool(settings.OIDC_ADMIN_GROUP and user.is_superuser) or user.teams.exclude(oidc_group="").exists()


def _update_user(access: Access, user: User, identity: Identity, teams: list[Team]) -> None:
    before = editable_values(user) if user.pk else None
    if user.pk and not user.oidc_subject:
        # These were given with no regard to the provider, and would outlast a removal there.
        end_sessions(user)
        user.signinlink_set.all().delete()
    keeps_groups = identity.groups_withheld and _has_confirmed_groups(user, identity)
    user.oidc_issuer, user.oidc_subject, user.email = identity.issuer, identity.subject, identity.email or user.email
    if keeps_groups:
        # Not confirmed anew, so what the groups gave lasts only until the last confirmation runs out.
        user.save()
    else:
        user.oidc_confirmed_at = timezone.now()
        if settings.OIDC_ADMIN_GROUP:
            user.is_superuser = _administers(identity)
        user.save()
        user.teams.set([*user.teams.filter(oidc_group=""), *teams])
    if (after := editable_values(user)) != before:
        access.audit("user.change" if before else "user.create", user.username, before=before, after=after)
