from itertools import groupby
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from addons.leftovers import actions
from addons.leftovers.copies import LIMIT_MIB
from addons.web.views import addon_page, locate_addon
from console.accounts.roles import Role
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Refused, Unavailable
from console.operations.views import follow

_COPIES_SHOWN = 20
# Django takes a form of at most 1000 fields.
_ITEMS_SHOWN = 800


def leftovers(request: HttpRequest, **route: str) -> HttpResponse:
    access, state = locate_addon(request, Role.OPERATOR, **route)
    context = {"copies": actions.copies_of(access, state)[:_COPIES_SHOWN], "limit": LIMIT_MIB}
    try:
        report = actions.find_leftovers(access, state)
    except Unavailable as problem:
        # The copies are still worth having.
        response = addon_page(
            request, state, "leftovers", findings=[Finding(code=problem.code, message=str(problem))], **context
        )
        response.status_code = problem.status
        return response
    ticked = set(request.POST.getlist("item"))
    typed = {item.id: request.POST.get(f"confirm:{item.id}", "").strip() for item in report.offered}
    findings: list[Finding] = []
    if request.method == "POST" and not ticked:
        findings = [Finding(code="nothing-chosen", message=_("Choose what to delete."))]
    elif request.method == "POST":
        confirmed = {item.name for item in report.offered if item.id in ticked and typed[item.id] == item.name}
        try:
            return follow(actions.clear_leftovers(access, state, report, ticked, confirmed))
        except Refused as refusal:
            findings = refusal.findings
    else:
        ticked = {item.id for item in report.offered if not item.needs_name}
    groups = [
        (category, [(item, item.id in ticked, typed[item.id]) for item in items])
        for category, items in groupby(report.offered[:_ITEMS_SHOWN], key=lambda item: item.category)
    ]
    context["more"] = len(report.offered[_ITEMS_SHOWN:])
    response = addon_page(request, state, "leftovers", report=report, groups=groups, findings=findings, **context)
    response.status_code = 400 if findings else 200
    return response


def download(request: HttpRequest, operation: UUID, **route: str) -> HttpResponse:
    access, state = locate_addon(request, Role.OPERATOR, **route)
    return yaml_file(*actions.read_copy(access, state, operation, request.GET.get("part", "")))


def yaml_file(name: str, text: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name), "Cache-Control": "no-store"}
    return HttpResponse(text, content_type="application/yaml; charset=utf-8", headers=headers)
