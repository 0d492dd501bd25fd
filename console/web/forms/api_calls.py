"""The API call that does what a filled-in form would.

Each app's `api_calls.py` has `FORMS`: pairs of a page's view and a function with the same arguments that gives the
Call. That function changes nothing, and checks the role before it reads anything but the request.
"""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import quote, unquote, urlencode

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import Resolver404, resolve
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from rest_framework.fields import CharField, Field

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Missing, Refused
from console.core.routes import collect
from console.web.forms.form import Form, Refusable
from console.web.forms.serializers import Schema
from console.web.pages.rendering import public_address

CLUSTER = "clusters/{cluster}/"
NAMESPACE = f"{CLUSTER}namespaces/{{namespace}}/"


@dataclass(frozen=True)
class Call:
    method: str
    route: str
    """Under /api/v1/."""
    body: Mapping[str, Any] | str | None = None
    """A mapping goes as JSON, and text as YAML."""
    query: Mapping[str, str | list[str]] = field(default_factory=dict)
    if_match: str = ""

    @property
    def path(self) -> str:
        query = urlencode(self.query, doseq=True, safe="/,")
        return f"/api/v1/{quote(self.route, safe='/@')}{'?' if query else ''}{query}"

    @property
    def headers(self) -> dict[str, str]:
        headers = {"If-Match": f'"{self.if_match}"'} if self.if_match else {}
        if self.body is not None:
            headers["Content-Type"] = "application/yaml" if isinstance(self.body, str) else "application/json"
        return headers

    @property
    def text(self) -> str:
        if isinstance(self.body, str):
            return self.body.replace("\r\n", "\n").removesuffix("\n")
        return "" if self.body is None else json.dumps(self.body, indent=2, ensure_ascii=False, default=str)

    def as_curl(self, url: str) -> str:
        """The `curl` command, quoted so that a POSIX shell takes none of the user's text for a command."""
        words = [f"curl -X {self.method} {shlex.quote(url)}", '-H "Authorization: Bearer $RAYDECK_TOKEN"']
        words += [f"-H {shlex.quote(f'{name}: {value}')}" for name, value in self.headers.items()]
        if self.body is not None:
            end = "EOF"
            while end in self.text:
                end += "_"
            words.append(f"--data-binary @- <<'{end}'\n{self.text}\n{end}")
        return " \\\n  ".join(words)


FormCall = Callable[..., Call]


def form_values(request: HttpRequest, schema: type[Schema]) -> dict[str, Any]:
    """The form's values, with a secret's name in its place. Raises Refused."""
    form = Form(request, schema)
    if not form.is_valid():
        raise Refused(form.findings)
    return {name: _as_sent(name, form.schema.fields.get(name), value) for name, value in form.cleaned.items()}


def _as_sent(name: str, item: "Field[Any, Any, Any, Any] | None", value: Any) -> Any:
    if item and item.style.get("secret") and value:
        return f"<{name}>"
    # Such a field may have parsed its text, as a selector's does.
    return str(value) if isinstance(item, CharField) and isinstance(value, tuple) else value


def simple_call(method: str, route: str, schema: type[Schema] | None = None) -> FormCall:
    """For a form whose fields are those of the route. `route` is filled in from the page's own."""

    def call(request: HttpRequest, **given: object) -> Call:
        return Call(method, route.format(**given), form_values(request, schema) if schema else None)

    return call


def query_of(request: HttpRequest, *names: str) -> dict[str, str]:
    return {name: request.GET[name] for name in names if request.GET.get(name)}


@cache
def form_calls() -> dict[Any, FormCall]:
    """The function that gives each form's API call, by the view of the form's page."""
    return dict(collect("FORMS", "api_calls"))


def call_for(request: HttpRequest, action: str) -> Call:
    """`action` is where the form would be sent. Its view is never called."""
    path, _mark, query = action.partition("?")
    try:
        page = resolve(unquote(path))
        make_call = form_calls()[page.func]
    except (Resolver404, KeyError):
        raise Refused([Finding(code="no-form", message=_("There is no form at this address."))]) from None
    request.GET = QueryDict(query)
    return make_call(request, **page.kwargs)


@never_cache
@require_POST
def show(request: HttpRequest) -> HttpResponse:
    """The dialog that shows a form's API call as a `curl` command."""
    outcome, command = Refusable(), ""
    with outcome.showing_problems():
        try:
            call = call_for(request, request.GET.get("form", ""))
        except Missing as problem:
            raise Refused([Finding(code=problem.code, message=str(problem))]) from None
        command = call.as_curl(public_address(request, call.path))
    return render(request, "api_calls/call.html", {"command": command, "findings": outcome.findings})
