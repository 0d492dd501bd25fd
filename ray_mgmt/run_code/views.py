"""A run's pages for its code, for running it again, and for comparing it with another."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext_lazy as _
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer, TextLexer
from rest_framework import serializers

from console.operations.views import follow
from console.web.forms.form import Form
from console.web.forms.serializers import Schema
from console.web.pages.rendering import render_page
from ray_mgmt.create import reruns
from ray_mgmt.diagnosis.queries import may_be_in_the_code
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.pages import find_visible_run, render_run_tab
from ray_mgmt.history.run_detail import VisibleRun
from ray_mgmt.run_code.comparison import compare
from ray_mgmt.run_code.files import File, Frame, RunCode

_LARGEST_COLOURED = 2**17
_MOST_LINES = 20_000
_OFFERED_RUNS = 50
_OFFERED_FIELDS = ("name", "status", "attempt", "submitter", "started_at")
_COMPARED = {
    "status": _("Status"),
    "entrypoint": _("Command"),
    "git_commit": _("Git commit"),
    "ray_cluster": _("Runs on"),
    "image": _("Image"),
    "pip": _("pip requirements"),
    "env": _("Environment variables"),
    "size": _("Size (request/limit)"),
    "started_at": _("Started"),
    "duration": _("Took"),
    "peak_cpu": _("Peak CPU"),
    "peak_memory": _("Peak memory"),
}


class Rerun(Schema):
    name = serializers.CharField(label=_("Name of the new job"))


@dataclass(frozen=True)
class Entry:
    """Of a folder."""

    name: str
    path: str
    size: int | None
    """A folder has none."""


def code_of(shown: VisibleRun) -> RunCode:
    return RunCode(shown.access, shown.run)


def frames_of(shown: VisibleRun) -> list[Frame]:
    return code_of(shown).frames() if shown.unmasked and may_be_in_the_code(shown.findings) else []


def code_page(request: HttpRequest, **route: Any) -> HttpResponse:
    shown = find_visible_run(request, **route)
    code, folder = code_of(shown), request.GET.get("folder")
    path = request.GET.get("file") or ("" if folder is not None else _main_file(code))
    file = code.file(path) if path else None
    folder = (path.rpartition("/")[0] if folder is None else folder).strip("/")
    context = {
        "code": code,
        "file": file,
        "lines": _lines(file) if file else None,
        "folder": folder,
        "parent": folder.rpartition("/")[0],
        "entries": _entries(code, folder),
    }
    return render_run_tab(request, shown, "code", "ray/run_code/code.html", **context)


def _main_file(code: RunCode) -> str:
    """The one that the command names."""
    words = (word.strip("'\"").removeprefix("./").lstrip("/") for word in code.run.entrypoint.split()[:100])
    return next((word for word in words if word in code.files), "")


def _entries(code: RunCode, folder: str) -> list[Entry]:
    prefix, found = f"{folder}/".lstrip("/"), {}
    for path, file in code.files.items():
        if path.startswith(prefix):
            name, slash, _rest = path.removeprefix(prefix).partition("/")
            found[name] = Entry(name, prefix + name, None if slash else file.size)
    return sorted(found.values(), key=lambda entry: (entry.size is not None, entry.name))


def _lines(file: File) -> list[SafeString] | None:
    if (text := file.text()) is None or text.count("\n") > _MOST_LINES:
        return None
    lexer = PythonLexer if file.path.endswith(".py") and len(text) <= _LARGEST_COLOURED else TextLexer
    # Pygments escapes the text, and closes its tags at the end of each line.
    html = highlight(text, lexer(stripnl=False), HtmlFormatter(nowrap=True))
    return [mark_safe(line) for line in html.split("\n")[:-1]]


def rerun_page(request: HttpRequest, **route: Any) -> HttpResponse:
    shown = find_visible_run(request, **route)
    run = code_of(shown).run
    form = Form(request, Rerun, {"name": reruns.free_name(run.cluster, run.namespace, run.name)})
    if form.is_valid():
        with form.showing_problems():
            return follow(reruns.run_again(shown.access, run, form.cleaned))
    context = {"form": form, "run": run, "row": run, "ray": {"url": run.get_absolute_url()}}
    return render_page(request, "ray/run_code/rerun.html", context, run.cluster, section="runs")


def _likeness(run: JobRun, other: JobRun) -> tuple[bool, bool, bool]:
    """The client ends a name with something random, and a rerun with its number."""
    stems = [re.sub(r"(-[0-9a-f]{6})?(-run\d+)?$", "", item.name) for item in (run, other)]
    return other.submitter == run.submitter, other.started_at <= run.started_at, stems[0] == stems[1]


def comparison_page(request: HttpRequest, **route: Any) -> HttpResponse:
    shown = find_visible_run(request, **route)
    code, run = code_of(shown), shown.run
    others = JobRun.objects.filter(cluster=run.cluster, namespace=run.namespace).only(*_OFFERED_FIELDS)
    earlier = list(
        others.filter(started_at__lte=run.started_at).exclude(pk=run.pk).order_by("-started_at")[:_OFFERED_RUNS]
    )
    later = list(others.filter(started_at__gt=run.started_at).order_by("started_at")[:_OFFERED_RUNS])
    nearest = max([*earlier, *later], key=partial(_likeness, run), default=None)
    chosen = request.GET.get("with") or (str(nearest.pk) if nearest else "")
    other = reruns.run_named(shown.access, run.cluster, chosen) if chosen else None
    offered = {item.pk: item for item in (*reversed(later), *earlier, *filter(None, [other]))}
    comparison = compare(RunCode(shown.access, other), code) if other else None
    sides = (comparison.before, comparison.after) if comparison else ()
    rows = [(name, label, *(getattr(side, name) for side in sides)) for name, label in _COMPARED.items()]
    context = {"comparison": comparison, "rows": rows, "other": other, "offered": offered.values()}
    return render_run_tab(request, shown, "comparison", "ray/run_code/comparison.html", **context)
