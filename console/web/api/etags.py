"""Conflict detection, the same for every edit.

A read gives a revision: a digest of what can be edited, as the API's `ETag` or in a form's hidden field. The edit
brings it back, and its action compares it with the present one at the point where it reads what it will overwrite.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.http import HttpRequest
from drf_spectacular.utils import OpenApiParameter
from rest_framework.response import Response

from console.core.problems import Stale
from console.database.locks import atomic_with_lock

IF_MATCH = OpenApiParameter(
    "If-Match", location="header", description="The ETag of a GET. The answer is 409 if it has been edited since."
)


def revision_of(*values: object) -> str:
    return hashlib.blake2b(json.dumps(values, sort_keys=True, default=str).encode(), digest_size=8).hexdigest()


def with_etag(response: Response, revision: object) -> Response:
    response["ETag"] = f'"{revision}"'
    return response


def if_match(request: HttpRequest) -> str:
    """The revision that an API request began from. Empty if it asks for no check."""
    given = request.headers.get("If-Match", "*").strip()
    # A proxy that compresses weakens the tag. An empty header is a script's slip, and must not switch the check off.
    return "" if given == "*" else given.removeprefix("W/").strip('"') or "empty"


def require_unchanged(revision: str, present: object) -> None:
    if revision and revision != str(present):
        raise Stale


@contextmanager
def editing(lock_name: str, revision: str, present: Callable[[], object]) -> Iterator[None]:
    """The transaction of an edit, which raises Stale unless `revision` is empty or still the present one.

    Edits with one `lock_name` run one at a time, even before there is a row to lock.
    """
    with atomic_with_lock(lock_name):
        require_unchanged(revision, present())
        yield
