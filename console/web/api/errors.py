"""The API's one error shape: `{type, errors}`, and on a 400 also `findings`."""

import logging
import sys
from http import HTTPStatus
from typing import Any

from django.core.exceptions import RequestDataTooBig, SuspiciousOperation, TooManyFieldsSent, TooManyFilesSent
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponsePermanentRedirect
from django.http.multipartparser import MultiPartParserError
from django.template.loader import render_to_string
from django.urls import resolve
from django.utils.deprecation import MiddlewareMixin
from django.views import defaults
from drf_standardized_errors.handler import ExceptionHandler
from rest_framework import exceptions
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import Problem, Refused, Unavailable
from console.web.forms.serializers import FindingSerializer, findings_of

_JSON = JSONRenderer.media_type


def handle(error: Exception, context: Any) -> Response | None:
    findings: list[Finding] = []
    if isinstance(error, RequestDataTooBig | TooManyFieldsSent | TooManyFilesSent):
        error = Refused([Finding(code="too-large", message=_("This request is too large, or has too many parts."))])
    elif isinstance(error, SuspiciousOperation | MultiPartParserError):
        error = exceptions.ParseError()
    elif isinstance(error, OperationalError):
        error = database_trouble(error)
    if isinstance(error, Refused):
        findings, by_field = error.findings, dict[str, list[exceptions.ErrorDetail]]()
        for finding in findings:
            if finding.severity is Severity.ERROR:
                detail = exceptions.ErrorDetail(finding.message, finding.code)
                by_field.setdefault(finding.field or "non_field_errors", []).append(detail)
        error = exceptions.ValidationError(by_field)
    elif isinstance(error, exceptions.ValidationError | exceptions.ParseError):
        findings = findings_of(error.detail)
    elif isinstance(error, Problem):
        error = _with_status(error.status, error.code, str(error))
    response = _Handler(error, context).run()
    if response is not None and findings:
        response.data["findings"] = FindingSerializer(findings, many=True).data
    # Whatever the route gives when all is well.
    if request := context.get("request"):
        request.accepted_renderer, request.accepted_media_type = JSONRenderer(), _JSON
    return response


def error_reply(error: Problem | exceptions.APIException) -> HttpResponse:
    """For code that runs outside a view."""
    response = handle(error, {})
    assert response is not None
    return as_json(response)


def as_json(response: Response) -> HttpResponse:
    headers = {name: value for name, value in response.items() if name != "Content-Type"}
    return HttpResponse(JSONRenderer().render(response.data), _JSON, response.status_code, headers=headers)


def _with_status(status: int, code: str, message: str) -> exceptions.APIException:
    error = exceptions.APIException(message, code)
    error.status_code = status
    return error


class _Handler(ExceptionHandler):
    def report_exception(self, exc: exceptions.APIException, response: Response) -> None:
        """Only the unforeseen is logged with a traceback; an unreachable cluster is not that."""
        if not isinstance(self.exc, exceptions.APIException):
            super().report_exception(exc, response)


class ApiErrors(MiddlewareMixin):
    """Gives the shape to errors that arise outside the API's views, as in other middleware."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        status, kind = response.status_code, response.get("Content-Type", "")
        # What streams is Ray's own answer, which Ray's clients must get as it is.
        if (
            status < 400
            or not request.path.startswith("/api/")
            or kind == _JSON
            or not isinstance(response, HttpResponse)
        ):
            return response
        message = response.text.strip() if kind.startswith("text/plain") else HTTPStatus(status).phrase
        code = "error" if status == 500 else HTTPStatus(status).name.lower()
        error = Refused([Finding(code=code, message=message)]) if status == 400 else _with_status(status, code, message)
        response.content, response["Content-Type"] = error_reply(error).content, _JSON
        response["Content-Length"] = len(response.content)
        return response


class UnknownRoute(APIView):
    schema = None
    authentication_classes = permission_classes = throttle_classes = ()

    def get(self, request: Request) -> HttpResponse:
        return HttpResponsePermanentRedirect(request.get_full_path(force_append_slash=True))

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        slashed = f"{request.path_info.removesuffix('/')}/"
        if getattr(resolve(slashed).func, "cls", None) is UnknownRoute:
            raise exceptions.NotFound(_("There is no such route. /api/v1/schema/ lists them all."))
        # A redirect would turn a change into a GET, which looks like success.
        if request.method not in {"GET", "HEAD"}:
            raise exceptions.NotFound(_("This route ends with a slash: %(path)s") % {"path": slashed})


logger = logging.getLogger(__name__)


def database_trouble(error: OperationalError) -> Unavailable:
    logger.warning("The database is unavailable: %s", " ".join(str(error).split()))
    return Unavailable(_("The console's database is down, locked or full. Try again in a moment."))


def server_error(request: HttpRequest) -> HttpResponse:
    if not isinstance(error := sys.exception(), OperationalError):
        return defaults.server_error(request)
    problem = database_trouble(error)
    if request.path.startswith("/api/"):
        return HttpResponse(str(problem), "text/plain; charset=utf-8", problem.status)
    return HttpResponse(render_to_string("500.html", {"problem": problem}), status=problem.status)
