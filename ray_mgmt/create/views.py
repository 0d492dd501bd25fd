"""The pages that create Ray objects by form, the gallery of templates, and an object's YAML as a file."""

from dataclasses import asdict
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from colocation.quotas.actions import quotas_of
from console.accounts.access import Access
from console.accounts.roles import Role
from console.cluster_management.namespaces import NewNamespace
from console.clusters.models import Cluster
from console.core.findings import has_error
from console.core.messages import gettext as _
from console.core.problems import refusal
from console.operations.views import follow
from console.web.forms.form import Form, Input
from console.web.pages.rendering import locate, render_page
from ray_mgmt.core.manifests import in_namespace, read_manifests
from ray_mgmt.core.workloads import RAY_CLUSTERS, RAY_JOBS, WORKLOADS
from ray_mgmt.create import draft_sources, reruns, templates, yaml_views
from ray_mgmt.create.actions import check_new, create
from ray_mgmt.create.choices import choices_in
from ray_mgmt.create.draft_sources import first_draft, with_defaults
from ray_mgmt.create.drafts import job_code
from ray_mgmt.create.drafts.draft import Draft
from ray_mgmt.create.drafts.edit import ClusterFacts
from ray_mgmt.create.drafts.gpus import BRINGS_CUDA, CPU_IMAGE, images_without_cuda
from ray_mgmt.create.drafts.scripts import script_faults
from ray_mgmt.create.form import DraftForm
from ray_mgmt.create.form_errors import at_form_fields
from ray_mgmt.create.gpu_kinds import gpu_kinds, kind_choices
from ray_mgmt.create.secrets_and_volumes import NewConfigMap, NewSecret, NewVolumeClaim
from ray_mgmt.create.template_serializers import SaveAsTemplate
from ray_mgmt.create.uploads import storage
from ray_mgmt.create.uploads.serializers import NewUpload
from ray_mgmt.create.uploads.zip_names import ENCODINGS
from ray_mgmt.objects.queries import visible_workloads

_PATHS_NAMED = 10
_DIALOGS = {"secret": NewSecret, "config_map": NewConfigMap, "claim": NewVolumeClaim, "namespace": NewNamespace}


def gallery(request: HttpRequest, cluster: str) -> HttpResponse:
    access, found = locate(request, cluster)
    every = templates.templates(access, found)
    context = {
        "saved": [template for template in every if template.namespace],
        "starters": [template for template in every if not template.namespace],
        "may_create": access.can_somewhere(Role.DEVELOPER, found),
    }
    return render_page(request, "ray/create/templates.html", context, found)


@require_POST
def delete_template(request: HttpRequest, cluster: str, namespace: str, name: str) -> HttpResponse:
    templates.delete_template(*locate(request, cluster), f"{namespace}/{name}")
    messages.success(request, _("The template %(name)s has been deleted.") % {"name": name})
    return redirect("ray-templates", cluster)


def download(request: HttpRequest, cluster: str, namespace: str, plural: str, name: str) -> HttpResponse:
    return yaml_download(name, draft_sources.export(*locate(request, cluster), WORKLOADS[plural], namespace, name))


def yaml_download(name: str, text: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=f"{name}.yaml")
    return HttpResponse(text, "application/yaml; charset=utf-8", headers={"Content-Disposition": disposition})


def by_form(request: HttpRequest, cluster: str, plural: str) -> HttpResponse:
    access, found = yaml_views.as_developer(request, cluster)
    workload, query = WORKLOADS[plural], request.GET
    chosen = request.POST.get("namespace", query.get("namespace", ""))
    if base := request.POST.get("base"):
        draft = with_defaults(access, found, Draft.read(base, workload), chosen)
    elif query.get("run") and workload is RAY_JOBS:
        draft = reruns.draft_of_run(access, reruns.run_named(access, found, query["run"]))
    else:
        start = {name: query.get(name, "") for name in ("template", "clone")}
        offered = yaml_views.developers_namespaces(access, found)
        first = next((name for name in (chosen, "default", *offered) if name in offered), "default")
        draft = first_draft(access, found, workload, first, offered=offered, **start)
    if request.method == "POST":
        return _submitted(request, access, found, DraftForm(draft, request))
    form = _opened(access, found, draft)
    if "ray_cluster" in form.typed and query.get("ray_cluster"):
        form.typed["ray_cluster"] = query["ray_cluster"]
    # A saved template or an original has had its say about the image and the sizes.
    is_new = not (query.get("clone") or query.get("run")) and query.get("template", "") in ("", *templates.STARTERS)
    return _page(request, found, form, follows_namespace=is_new)


@require_POST
def from_yaml(request: HttpRequest, cluster: str, plural: str) -> HttpResponse:
    """Opens the form with the YAML page's text. If the form cannot hold it, that page is shown with the reason."""
    access, found = yaml_views.as_developer(request, cluster)
    if not request.POST.get("manifests", "").strip() and not request.FILES:
        return redirect("ray-new", cluster, plural)
    text: Form[Any] = Form(request, yaml_views.YamlSchema)
    if text.is_valid():
        with text.showing_problems():
            manifests = read_manifests(text.cleaned["manifests"])
            _namespace, manifests = in_namespace(manifests, text.cleaned["namespace"])
            draft = Draft.of([manifest.obj for manifest in manifests], WORKLOADS[plural])
            return _page(request, found, _opened(access, found, with_defaults(access, found, draft)), from_yaml=True)
    return yaml_views.page(request, found, plural, text)


def _opened(access: Access, cluster: Cluster, draft: Draft) -> DraftForm:
    form = DraftForm(draft)
    form.show_stored_choices(draft_sources.cluster_facts(access, cluster, form.namespace))
    return form


def _submitted(request: HttpRequest, access: Access, cluster: Cluster, form: DraftForm) -> HttpResponse:
    # It shows what was typed, and is checked only if its own button was pressed.
    saving = Form(request, SaveAsTemplate)
    facts = draft_sources.cluster_facts(access, cluster, form.namespace)
    passed, is_job = False, form.draft.workload is RAY_JOBS
    # What would be sent and has not been on screen. It is shown, and the button has to be pressed again.
    unseen: list[str] = []
    with form.showing_problems():
        unseen += _take_upload(request, access, cluster, form, facts)
    with form.showing_problems():
        draft = form.changed_draft(facts)
        if "as_yaml" in request.POST and not unseen:
            return yaml_views.yaml_page(request, cluster, draft.workload.kind.plural, draft.text)
        faults = script_faults(draft.values.get("script", ""), draft.values.get("import_path", ""))
        faults += job_code.unused_script(draft.values) if is_job else []
        if overruled := form.overruled_in(draft):
            message = _("These now differ from what the form showed: %(fields)s.")
            unseen.append(message % {"fields": ", ".join(overruled)})
            form = _opened(access, cluster, draft)
        elif "script" in form.changes() and faults:
            unseen.append(faults[0].message)
            form = _opened(access, cluster, draft)
        form.fill_in(draft)
        if "save_template" in request.POST:
            if not unseen and (saved := _save(request, access, cluster, draft, saving)):
                return saved
        elif "as_yaml" not in request.POST:
            draft.require_complete()
            checked = check_new(access, cluster, draft.manifests())
            if not (has_error(checked.findings) or "check" in request.POST or unseen):
                return follow(create(access, cluster, checked))
            form.findings, form.refused = at_form_fields(checked.findings, draft), has_error(checked.findings)
            passed = not form.refused and "check" in request.POST
        form.findings += [*job_code.unused_requirements(draft.values, facts), *images_without_cuda(draft.values)]
    return _page(request, cluster, form, passed=passed, saving=saving, unseen=unseen)


def _take_upload(
    request: HttpRequest, access: Access, cluster: Cluster, form: DraftForm, facts: ClusterFacts
) -> list[str]:
    """Stores the files first, since a browser does not resend them after an error. Returns messages to show."""
    if "upload" not in form.typed:
        return []
    if files := [(str(file.name), file) for file in request.FILES.getlist("files")]:
        if request.POST.get("is_folder"):
            kept = storage.upload_changes(access, cluster, form.namespace, {}, files[0][1])
        else:
            kept = storage.upload(access, cluster, form.namespace, files, _name_encoding(request))
        form.replace_upload(kept.digest, facts)
        if listed := [item["path"] for item in kept.left_out if item["ignore_file"]]:
            paths = ", ".join(listed[:_PATHS_NAMED]) + (", …" if listed[_PATHS_NAMED:] else "")
            return [_("The upload's ignore files leave out: %(paths)s.") % {"paths": paths}]
    elif _name_encoding(request):
        raise refusal("name_encoding", _("Choose the zip again too, with its encoding. It was not kept."))
    elif "drop_upload" in request.POST:
        form.replace_upload("", facts)
    return []


def _name_encoding(request: HttpRequest) -> str:
    chosen = request.POST.get("name_encoding", "")
    return chosen if chosen in ENCODINGS else ""


def _save(
    request: HttpRequest, access: Access, cluster: Cluster, draft: Draft, saving: Form[SaveAsTemplate]
) -> HttpResponse | None:
    """Leads to the form of the saved template, so that a reload does not save again."""
    if saving.is_valid():
        with saving.showing_problems():
            given = {name.removeprefix("template_"): value for name, value in saving.cleaned.items()}
            saved = templates.save_template(access, cluster, draft, **given)
            messages.success(
                request, _("Saved as the template %(name)s. Nothing has been created.") % {"name": saved.id}
            )
            address = reverse("ray-new", args=[cluster.name, draft.workload.kind.plural], query={"template": saved.id})
            return redirect(address)
    return None


def _page(request: HttpRequest, cluster: Cluster, form: DraftForm, **context: Any) -> HttpResponse:
    access, workload = Access.of(request), form.draft.workload
    namespaces = yaml_views.developers_namespaces(access, cluster)
    targets = visible_workloads(access, cluster, RAY_CLUSTERS).filter(namespace__in=namespaces, parent_uid="")
    names = [f"{row.namespace}/{row.name}" for row in targets.order_by("namespace", "name")]
    choices = choices_in(access, cluster, form.typed["namespace"] or "default")
    offered_gpus = gpu_kinds(access, cluster)
    form.offered = {
        "gpu_kind": kind_choices(offered_gpus),
        "service_account": [("", _("The usual one")), *((name, name) for name in choices.service_accounts)],
        "local_queue": [("", _("The usual one")), *((name, name) for name in choices.local_queues)],
        "namespace": [(name, name) for name in namespaces or [form.typed["namespace"]]],
        "ray_cluster": [("", _("A cluster of its own")), *zip(names, names, strict=True)],
    }
    quotas = sorted({item.name for item in quotas_of(cluster) if {item.namespace, *item.shared_with} & set(namespaces)})
    form.offered["elastic_quota"] = [("", _("None")), *zip(quotas, quotas, strict=True)]
    context.setdefault("saving", Form(None, SaveAsTemplate))
    context.setdefault("follows_namespace", "follows_namespace" in request.POST)
    context |= {
        "choices": asdict(choices),
        "gpu_kinds": [asdict(kind) for kind in offered_gpus],
        "cpu_image": CPU_IMAGE,
        "brings_cuda": BRINGS_CUDA,
        "form": form,
        "inputs": form.top,
        "way": "form",
        "workload": workload,
        "files": Input.of("files", NewUpload().fields["files"], "", form.top.findings_at("files")),
        "name_encoding": Input.of(
            "name_encoding", NewUpload().fields["name_encoding"], "", form.top.findings_at("name_encoding")
        ),
        "upload": storage.find_upload(access, cluster, form.typed.get("upload", "")),
        "templates": [template for template in templates.templates(access, cluster) if template.workload is workload],
        "dialogs": {name: _dialog(schema) for name, schema in _DIALOGS.items()},
    }
    return render_page(request, "ray/new.html", context, cluster, section=workload.kind.plural)


def _dialog(schema: type[Any]) -> Form[Any]:
    form: Form[Any] = Form(None, schema)
    form.id_prefix = "new_"
    return form
