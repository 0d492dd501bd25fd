"""The `Idempotency-Key` header, on every POST of the API."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.core.messages import gettext as _
from console.core.names import IDEMPOTENCY_HEADER
from console.core.problems import refusal
from console.idempotency import attempts
from console.idempotency.attempts import AlreadyDone, Attempt
from console.idempotency.models import UsedKey
from console.operations.actions import visible_operations
from console.operations.serializers import accepted
from console.sealed import Sealed
from console.web.api.errors import as_json, error_reply

REPLAYED = "Idempotent-Replayed"
_KEPT_HEADERS = ("Location", "ETag")


class RepeatReplies(MiddlewareMixin):
    """It calls the view itself, so it must come after any middleware that guards views."""

    def process_view(self, request: HttpRequest, view: Any, args: Any, kwargs: Any) -> HttpResponseBase | None:
        is_api = issubclass(getattr(view, "cls", object), APIView)
        if not (is_api and request.method == "POST" and IDEMPOTENCY_HEADER in request.headers):
            return None
        with attempts.making(attempt := Attempt(request.headers[IDEMPOTENCY_HEADER], request.path)):
            response: HttpResponseBase = view(request, *args, **kwargs)
        if (used := attempt.uses.first()) is None:
            return response
        if used.attempt != attempt.id:
            # Also if this one failed first, as by finding the name taken by the request that it repeats.
            return _repeat(request, attempt, used)
        if isinstance(response, Response) and response.status_code < 500:
            headers = {name: response[name] for name in _KEPT_HEADERS if name in response}
            reply = Sealed.of({"body": response.render().content.decode(), "headers": headers})
            attempt.uses.update(status=response.status_code, reply=reply)
        return response


def _repeat(request: HttpRequest, attempt: Attempt, used: UsedKey) -> HttpResponseBase:
    if used.fingerprint != attempt.fingerprint:
        message = _("This key has been used for a different request. Give each request a key of its own.")
        return error_reply(refusal(IDEMPOTENCY_HEADER, message, "key-reused"))
    response: HttpResponseBase
    if used.status:
        kept = used.reply.open()
        response = HttpResponse(kept["body"], "application/json", used.status, headers=kept["headers"])
    elif used.operation_id and (
        operation := visible_operations(Access.of(request)).filter(pk=used.operation_id).first()
    ):
        response = as_json(accepted(operation, findings=[]))
    else:
        return error_reply(AlreadyDone())
    response[REPLAYED] = "true"
    return response
