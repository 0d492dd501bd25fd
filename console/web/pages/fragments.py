"""Small templates that are rendered once for each set of values. Most rows of a live list are as they were before."""

from collections.abc import Hashable
from functools import lru_cache

from django.template.loader import render_to_string
from django.utils import translation
from django.utils.safestring import SafeString

# A job's row is two or three, and open pages and a reader go through a thousand rows in turn.
_KEPT = 3000


def fragment(template: str, /, **values: Hashable) -> SafeString:
    """The template gets these values and no request, and must not read the clock. So what is kept is never stale.

    Pass plain values: a model's instance equals its own earlier self.
    """
    return _rendered(template, translation.get_language(), **values)


# By type too, or a user's text could be taken for the same characters marked as safe.
@lru_cache(_KEPT, typed=True)
def _rendered(template: str, _language: str | None, /, **values: Hashable) -> SafeString:
    return render_to_string(template, values)
