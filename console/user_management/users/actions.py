"""What administrators do to users."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Count, Max, Model, QuerySet

from console.accounts.access import Access
from console.accounts.models import Team, User
from console.accounts.passwords import give_password
from console.accounts.roles import Role
from console.accounts.sign_in_links import end_sessions, new_link_secret
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Conflict, Missing, Refused, refusal
from console.database.locks import atomic_with_lock
from console.web.api.etags import editing, revision_of

M = TypeVar("M", bound=Model)
# One lock for users and teams, since either side can change a membership.
USERS_AND_TEAMS_LOCK = "people"
_COLUMNS = {"email": "email", "is_active": "is_active", "is_administrator": "is_superuser"}


def all_users(access: Access) -> QuerySet[User]:
    access.require(Role.ADMINISTRATOR)
    return User.objects.prefetch_related("teams")


def all_service_accounts(access: Access) -> QuerySet[User]:
    accounts = all_users(access).filter(is_service_account=True)
    return accounts.annotate(token_count=Count("tokens", distinct=True), last_used_at=Max("tokens__last_used_at"))


def find_user(access: Access, **identity: Any) -> User:
    if user := all_users(access).filter(**identity).first():
        return user
    raise Missing(_("There is no such user."))


def editable_values(user: User) -> dict[str, Any]:
    """The values that can be edited, which the audit log records before and after."""
    teams = sorted(Team.objects.filter(members=user).values_list("name", flat=True))
    return {name: getattr(user, column) for name, column in _COLUMNS.items()} | {
        "teams": teams,
        "sign_in": user.sign_in,
    }


def user_revision(user: User) -> str:
    return revision_of(editable_values(user))


def create_user(access: Access, values: Mapping[str, Any]) -> User:
    access.require(Role.ADMINISTRATOR)
    user = User(is_service_account=values.get("is_service_account", False))
    user.set_unusable_password()
    try:
        with transaction.atomic():
            _give_name(user, values["username"])
            _apply(user, values)
            access.audit("user.create", user.username, after=editable_values(user))
    except IntegrityError:
        raise _name_taken() from None
    return user


def create_service_account(access: Access, values: Mapping[str, Any]) -> User:
    return create_user(access, {**values, "is_service_account": True})


def change_user(access: Access, user: User, values: Mapping[str, Any], revision: str = "") -> User:
    access.require(Role.ADMINISTRATOR)
    if user == access.user and False in (values.get("is_active"), values.get("is_administrator")):
        raise Conflict(_("You cannot take away your own access. Another administrator can."))
    with editing(USERS_AND_TEAMS_LOCK, revision, lambda: user_revision(find_user(access, pk=user.pk))):
        user = find_user(access, pk=user.pk)
        before = editable_values(user)
        if values.get("username", user.username) != user.username:
            _rename(access, user, values["username"])
        _apply(user, values)
        _keep_an_administrator()
        if not user.is_active:
            end_sessions(user)
        access.audit("user.change", user.username, before=before, after=editable_values(user))
        if values.get("password"):
            access.audit("user.set-password", user.username)
    return user


def delete_user(access: Access, user: User) -> None:
    """Deletes their grants and tokens too. The audit log keeps what they did, under their name."""
    access.require(Role.ADMINISTRATOR)
    if user == access.user:
        raise Conflict(_("You cannot take away your own access. Another administrator can."))
    with atomic_with_lock(USERS_AND_TEAMS_LOCK):
        grants = [str(grant) for grant in user.grants.all()]
        access.audit("user.delete", user.username, before=editable_values(user) | {"grants": grants})
        user.delete()
        _keep_an_administrator()


def invite(access: Access, user: User) -> str:
    """The secret of a link that signs the user in once."""
    access.require(Role.ADMINISTRATOR)
    if not user.is_active:
        raise Conflict(_("%(name)s is disabled.") % {"name": user})
    return new_link_secret(access, user)


def named(rows: QuerySet[M], column: str, names: list[str], field: str) -> list[M]:
    """Raises Refused, naming those that do not exist."""
    found = list(rows.filter(**{f"{column}__in": names}))
    if unknown := set(names) - {getattr(row, column) for row in found}:
        facts = {"kind": rows.model._meta.verbose_name, "names": ", ".join(sorted(unknown))[:500]}
        raise refusal(field, _("There is no %(kind)s called: %(names)s.") % facts, "unknown")
    return found


@contextmanager
def validating() -> Iterator[None]:
    """Turns a model's ValidationError into Refused."""
    try:
        yield
    except ValidationError as error:
        raise Refused(
            Finding(code="invalid", field="" if field == NON_FIELD_ERRORS else field, message=message)
            for field, messages in error.message_dict.items()
            for message in messages
        ) from None


def _rename(access: Access, user: User, name: str) -> None:
    if user.has_valid_name:
        message = _("A user keeps their name, since the audit log knows them by it.")
        raise refusal("username", message)
    access.audit("user.rename", name, before={"username": user.username}, after={"username": name})
    _give_name(user, name)


def _give_name(user: User, name: str) -> None:
    user.username = name
    with validating():
        user.clean_fields(exclude=["password", "email"])
    if User.objects.filter(username__iexact=name).exclude(pk=user.pk).exists():
        raise _name_taken()


def _name_taken() -> Refused:
    return refusal("username", _("There is already a user with this name."), "name-taken")


def _apply(user: User, values: Mapping[str, Any]) -> None:
    for name in _COLUMNS.keys() & values.keys():
        setattr(user, _COLUMNS[name], values[name])
    if values.get("password"):
        give_password(user, values["password"])
    # A refused refresh may have come since the row was read.
    user.save(update_fields=[*_COLUMNS.values(), "username", "password"] if user.pk else None)
    if "teams" in values:
        user.teams.set(named(Team.objects.all(), "name", values["teams"], "teams"))


def _keep_an_administrator() -> None:
    """Two administrators could otherwise remove each other at once."""
    if not User.administrators().exists():
        raise Conflict(_("This would leave the console with no administrator."))
