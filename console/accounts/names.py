"""The rule for the names of users and teams."""

import re
import unicodedata

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

# No space or comma, since names are typed in lists; and not dots alone, which a URL would swallow.
NAME = re.compile(r"\A(?!\.+\Z)[\w.@+-]+\Z")
NAME_RULE = _("Use letters, digits and . @ + - _ with no spaces, and not dots alone.")


def validate_name(name: str) -> None:
    if not NAME.match(name):
        raise ValidationError(NAME_RULE, "invalid")


def validate_username(name: str) -> None:
    """The sign-in form normalizes what is typed, so it could never match a name that is not in normal form."""
    validate_name(name)
    if not unicodedata.is_normalized("NFKC", name):
        raise ValidationError(_("Use ordinary letters and digits, not full-width or other variant forms."), "invalid")
