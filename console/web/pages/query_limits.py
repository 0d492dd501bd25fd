"""Refusing a query that is too large. SQLite would fail on it with the error of a database that is down."""

from collections.abc import Sequence

from console.core.messages import gettext as _
from console.core.problems import refusal

LONGEST_SEARCH = 500
MOST_VALUES = 50


def check_search(text: str, parameter: str = "search") -> None:
    if len(text) > LONGEST_SEARCH:
        message = _("This search is too long. Use at most %(most)d characters.") % {"most": LONGEST_SEARCH}
        raise refusal(parameter, message, "max_length")


def check_number_of(values: Sequence[object], parameter: str) -> None:
    if len(values) > MOST_VALUES:
        message = _("“%(name)s” has too many values. Give at most %(most)d.") % {"name": parameter, "most": MOST_VALUES}
        raise refusal(parameter, message, "max_length")
