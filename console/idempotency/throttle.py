"""Checking a request's idempotency key. DRF loads this while it defines its views, so it imports none."""

import hashlib
import json
import re
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from console.core.messages import gettext as _
from console.core.names import IDEMPOTENCY_HEADER, IDEMPOTENCY_KEY_PATTERN, LONGEST_IDEMPOTENCY_KEY
from console.core.problems import refusal
from console.idempotency import attempts
from console.idempotency.attempts import AlreadyDone
from console.idempotency.models import UsedKey


class KeyCheck(BaseThrottle):
    """A throttle, because DRF asks those once the caller is known and permitted, and before the view's own code."""

    def allow_request(self, request: Request, view: object) -> bool:
        if (attempt := attempts.current()) and request.user.is_authenticated:
            if not re.fullmatch(IDEMPOTENCY_KEY_PATTERN, attempt.key):
                message = _("Write 1 to %(most)d ASCII characters without spaces, such as a UUID.")
                raise refusal(IDEMPOTENCY_HEADER, message % {"most": LONGEST_IDEMPOTENCY_KEY})
            attempt.fingerprint = fingerprint_of(request._request)
            attempt.user_id = request.user.pk
            UsedKey.expired().filter(user=attempt.user_id, key=attempt.key).delete()
            if attempt.uses.exists():
                raise AlreadyDone
        return True


def fingerprint_of(request: HttpRequest) -> str:
    """The same for a request and its retry, and for no other."""
    # A client picks a new boundary each time that it sends a multipart body.
    content = _parts(request) if request.content_type == "multipart/form-data" else _digest(request.body)
    asked = json.dumps([request.get_full_path(), request.content_type, content])
    return salted_hmac("idempotency", asked, algorithm="sha256").hexdigest()


def _parts(request: HttpRequest) -> list[Any]:
    files = [(name, file.name, _file_digest(file)) for name, given in request.FILES.lists() for file in given]
    return [sorted(request.POST.lists()), files]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _file_digest(file: UploadedFile) -> str:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()
