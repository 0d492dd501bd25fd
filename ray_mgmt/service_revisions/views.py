"""A service's tab of revisions, and the pages that replace its code and go back."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from console.core.findings import has_error
from console.kube import kinds
from console.kube.objects import digest_of
from console.operations.views import follow
from console.web.forms.form import Form
from console.web.pages.rendering import render_page
from ray_mgmt.changes import editing
from ray_mgmt.changes.merging import revision_of
from ray_mgmt.changes.views import find_to_change
from ray_mgmt.core.kueue import is_in_queue
from ray_mgmt.create.uploads import storage
from ray_mgmt.create.uploads.serializers import NewUpload
from ray_mgmt.objects.pages import find_ray_object, render_tab
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.service_revisions import actions, queries, serializers
from ray_mgmt.service_revisions.recording import KEPT_PER_SERVICE
from ray_mgmt.service_revisions.states import State


def is_service(ray: RayObject) -> bool:
    return ray.row.kind == kinds.RAY_SERVICE.name


def current_revisions(ray: RayObject) -> list[queries.Revision]:
    """The latest, and if that is not serving, the one that is."""
    every = queries.revisions(ray) if is_service(ray) else []
    return [item for item in every if item.is_latest or item.state == State.SERVING]


def revision_list(request: HttpRequest, **route: str) -> HttpResponse:
    ray = find_ray_object(request, **route)
    context = {"revisions": queries.revisions(ray), "kept": KEPT_PER_SERVICE}
    return render_tab(request, ray, "revisions", "ray/service_revisions/list.html", **context)


def revision(request: HttpRequest, number: int, **route: str) -> HttpResponse:
    ray = find_ray_object(request, **route)
    every = queries.revisions(ray)
    against = next((item.number for item in every if str(item.number) == request.GET.get("against")), None)
    shown = queries.revision_detail(ray, number, against)
    context = {"revision": shown, "own": [shown], "revisions": every}
    return render_tab(request, ray, "revisions", "ray/service_revisions/detail.html", **context)


def rollback(request: HttpRequest, number: int, **route: str) -> HttpResponse:
    """It asks first, since live traffic is at stake."""
    ray, form = find_to_change(request, **route), Form(request, serializers.ServiceRollback)
    title = actions.rollback_title(ray, queries.find_revision(ray, number).number)
    if form.is_valid():
        with form.showing_problems():
            return follow(editing.apply(ray, actions.review_rollback(ray, number, **form.cleaned), title))
    return _show(request, ray, "rollback", form=form, title=title)


def code(request: HttpRequest, **route: str) -> HttpResponse:
    ray, files = find_to_change(request, **route), Form(None, NewUpload)
    if request.method != "POST":
        live = actions.live_code(ray)
        initial = {"script": live.script, "upload": live.mounted.upload, "import_path": live.import_path}
        form = Form(None, serializers.CodeFields, initial, revision=revision_of(live.service))
        return _code_page(request, ray, form, files, running=live.mounted.upload)
    with files.showing_problems():
        _take_upload(request, ray)
    form, shown = Form(request, serializers.CodeFields), dict[str, Any]()
    if form.is_valid() and not files.refused:
        with form.showing_problems():
            live = actions.live_code(ray, form.revision)
            review, content = actions.review_code(ray, live, chosen_code(request, form.cleaned))
            # What is applied is what was shown. The diff names the code by its content.
            seal = digest_of([form.revision, review.diff])
            if has_error(review.findings):
                form.refuse(review.findings)
            elif review.diff and request.POST.get("reviewed") == seal:
                return follow(editing.apply(ray, review, actions.code_title(ray)))
            else:
                shown = {"review": review, "seal": seal, "code": queries.code_diff(ray, live.content, content)}
    return _code_page(request, ray, form, files, running=request.POST.get("running", ""), **shown)


def _take_upload(request: HttpRequest, ray: RayObject) -> None:
    """Stores the files, since a browser does not send them twice, and puts their id among the form's values."""
    posted, place = request.POST.copy(), (ray.access, ray.cluster, ray.row.namespace)
    if not (chosen := request.FILES.getlist("files")):
        posted["upload"] = "" if "drop_upload" in posted else posted.get("upload", "")
    elif posted.get("is_folder"):
        posted["upload"] = storage.upload_changes(*place, {}, chosen[0]).digest
    else:
        given = NewUpload.checked({"files": chosen, "name_encoding": posted.get("name_encoding", "")}).validated_data
        posted["upload"] = storage.upload(
            *place, [(str(file.name), file) for file in chosen], given["name_encoding"]
        ).digest
    request.POST = posted  # type: ignore[assignment]  # it is only typed as immutable


def chosen_code(request: HttpRequest, values: dict[str, Any]) -> dict[str, Any]:
    """The form starts with the running code in it, so of a script and an upload, the new one is meant."""
    is_upload = values.get("upload") and (values["upload"] != request.POST.get("running") or not values.get("script"))
    given = {name: value for name, value in values.items() if name != ("script" if is_upload else "upload")}
    return dict(serializers.NewCode.checked(given).validated_data)


def _code_page(request: HttpRequest, ray: RayObject, form: Form[Any], files: Form[Any], **context: Any) -> HttpResponse:
    context |= {
        "form": form,
        "inputs": form,
        "files": files["files"],
        "name_encoding": files["name_encoding"],
        "findings": [*files.general_findings, *form.general_findings],
        "upload": storage.find_upload(ray.access, ray.cluster, form["upload"].value),
    }
    return _show(request, ray, "code", title=actions.code_title(ray), **context)


def _show(request: HttpRequest, ray: RayObject, name: str, **context: Any) -> HttpResponse:
    context |= {"ray": ray, "row": ray.row, "is_in_queue": is_in_queue(ray.row.body)}
    template = f"ray/service_revisions/{name}.html"
    return render_page(request, template, context, ray.cluster, section=ray.workload.kind.plural)
