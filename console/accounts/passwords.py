"""Setting a password."""

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from console.accounts.access import Access
from console.accounts.models import User
from console.accounts.password_throttle import Attempt
from console.accounts.refused_credentials import record_refusal
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Conflict, Forbidden, Refused, refusal


def require_person(user: User) -> None:
    if user.is_service_account:
        raise Conflict(_("%(name)s is a service account, which has tokens and cannot sign in.") % {"name": user})


def require_own_password(user: User) -> None:
    """With a password, a person whom the provider has locked out could still get in."""
    require_person(user)
    if user.oidc_subject:
        raise Conflict(_("%(name)s signs in through the identity provider, and has no password here.") % {"name": user})


def give_password(user: User, password: str) -> None:
    """Does not save. Once saved, the user's sessions and sign-in link end."""
    require_own_password(user)
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Refused(Finding(code="weak", field="password", message=text) for text in error.messages) from None
    user.set_password(password)


def change_own_password(access: Access, password: str, current_password: str = "", *, by_link: bool = False) -> None:
    """With `by_link`, the current password is not asked for: who came by a sign-in link may have forgotten it."""
    user = access.user
    assert user
    require_person(user)
    if user.has_usable_password() and not by_link:
        attempt = Attempt(user.username, access.address)
        attempt.begin()
        if not user.check_password(current_password):
            record_refusal("user.set-password", access.address, access.name, access.name)
            message = _("This is not your current password.")
            raise refusal("current_password", message, "wrong-password")
        attempt.succeeded()
    elif access.token:
        access.audit("user.set-password", access.name, refused=True)
        raise Forbidden(_("A token cannot set a first password, which would outlast it. Sign in and set it there."))
    give_password(user, password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        access.audit("user.set-password", access.name)
