"""A change that has been checked and not yet made, and how pages and the API present one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest, HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.findings import Finding, has_error
from console.core.problems import Refused
from console.kube.objects import digest_of
from console.operations.models import Operation
from console.operations.serializers import ACCEPTED, accepted
from console.operations.views import follow
from console.web.api.responses import dataclass_response, serializer_for
from console.web.forms.form import Form, Refusable
from console.web.forms.serializers import FindingSerializer, flag


@dataclass(frozen=True)
class Preview:
    findings: list[Finding]
    diff: list[str]


@dataclass(frozen=True)
class Proposal:
    preview: Preview
    start: Callable[[], Operation] = field(repr=False)

    def __post_init__(self) -> None:
        refuse_errors(self.preview.findings)

    @property
    def digest(self) -> str:
        """A digest of the diff.

        The form sends it back, so a change that differs from the one shown is reviewed again.
        """
        return digest_of(self.preview.diff)

    def was_reviewed(self, request: HttpRequest) -> bool:
        return bool(self.preview.diff) and request.POST.get("reviewed") == self.digest


PROPOSED = {200: serializer_for(Preview), **ACCEPTED}


def refuse_errors(findings: list[Finding]) -> None:
    if has_error(findings):
        raise Refused(findings)


def answer(request: Request, proposal: Proposal) -> Response:
    """The API's response: the preview for a dry run, and otherwise the started operation."""
    if flag(request, "dry_run"):
        return dataclass_response(proposal.preview)
    return accepted(proposal.start(), findings=FindingSerializer(proposal.preview.findings, many=True).data)


def reviewed(
    request: HttpRequest, form: Refusable, propose: Callable[[], Proposal | None], show: Callable[..., HttpResponse]
) -> HttpResponse:
    """A view's flow: show the form, then its preview, then start the operation. `propose` gives None if invalid."""
    context: dict[str, Any] = {"form": form}
    if request.method == "POST":
        with form.showing_problems():
            context["proposal"] = proposal = propose()
            if proposal and proposal.was_reviewed(request):
                return follow(proposal.start())
    return show(**context)


def reviewed_form(
    request: HttpRequest,
    form: Form[Any],
    propose: Callable[[dict[str, Any]], Proposal],
    show: Callable[..., HttpResponse],
) -> HttpResponse:
    """`reviewed` for a schema's form. `propose` gets its values, and only once they are valid."""
    return reviewed(request, form, lambda: propose(form.cleaned) if form.is_valid() else None, show)
