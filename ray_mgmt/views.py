"""The pages that show and delete Ray objects. `create_views.py` has the forms."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from addons.catalog.kuberay import KUBERAY
from addons.status import AddonState
from console.accounts.roles import Role
from console.documents import write_documents
from console.logs.pages import log_panel
from console.mirror.freshness import freshness
from console.mirror.queries import RowList, namespace_rows
from console.operations.views import follow
from console.problems import Missing
from console.web.pages import locate, render_page
from console.web.paging import page_of
from ray_mgmt import deletion, parts
from ray_mgmt.bulk import ray_rows
from ray_mgmt.dashboard.passes import issue_ticket
from ray_mgmt.history.queries import visible_runs
from ray_mgmt.queries import RayObject, WorkloadFilter, findings_in_list, visible_workloads
from ray_mgmt.workloads import RAY_JOBS, WORKLOADS


def find_ray_object(request: HttpRequest, cluster: str, namespace: str, plural: str, name: str) -> RayObject:
    access, found = locate(request, cluster)
    try:
        return RayObject.find(access, found, WORKLOADS[plural], namespace, name)
    except Missing as missing:
        runs = visible_runs(access, found).filter(namespace=namespace, name=name).defer("spec")
        if WORKLOADS[plural] is RAY_JOBS and (run := runs.first()):
            missing.way_on = _("Open its run and log in the history"), run.get_absolute_url()
        raise


def workload_list(request: HttpRequest, cluster: str, plural: str) -> HttpResponse:
    (access, found), workload = locate(request, cluster), WORKLOADS[plural]
    page = page_of(request, RowList(WorkloadFilter(request.GET, visible_workloads(access, found, workload)).qs))
    context = {
        "workload": workload,
        "list_url": workload.list_url(found),
        "rows": page,
        "findings": findings_in_list(access, found, page),
        "effects": "presence status"
        if "status" in request.GET.get("ordering", "") or request.GET.get("status")
        else "presence",
        "filtered": any(request.GET.get(name) for name in ("namespace", "status", "search")),
        "namespaces": namespace_rows(access, found).values_list("name", flat=True),
        "freshness": freshness(found, workload.kind.name),
        "kuberay": AddonState(KUBERAY, found),
        "may_create": access.can_somewhere(Role.DEVELOPER, found),
        "bulk": ray_rows(access, found, plural),
    }
    return render_page(request, "ray/list.html", context, found, section=plural)


def detail(request: HttpRequest, **route: str) -> HttpResponse:
    ray = find_ray_object(request, **route)
    return render_tab(request, ray, "", "ray/detail.html", cards=parts.parts_of(ray, "cards"))


def manifest(request: HttpRequest, **route: str) -> HttpResponse:
    ray = find_ray_object(request, **route)
    return render_tab(request, ray, "yaml", "ray/yaml.html", yaml=write_documents(ray.manifest))


def logs(request: HttpRequest, **route: str) -> HttpResponse:
    ray = find_ray_object(request, **route)
    return render_tab(request, ray, "logs", "ray/logs.html", **log_panel(request, ray.pods))


def dashboard(request: HttpRequest, **route: str) -> HttpResponse:
    return redirect(issue_ticket(request, find_ray_object(request, **route)))


def delete(request: HttpRequest, cluster: str, namespace: str, plural: str, name: str) -> HttpResponse:
    access, found = locate(request, cluster)
    plan = deletion.plan_deletion(access, found, WORKLOADS[plural], namespace, name)
    if request.method == "POST":
        uid, taking = request.POST.get("uid", ""), request.POST.getlist("with")
        return follow(deletion.delete(access, found, plan, uid=uid, taking=taking))
    context = {"plan": plan, "back": plan.workload.url(found, namespace, name)}
    return render_page(request, "ray/delete.html", context, found, section=plural)


def render_tab(request: HttpRequest, ray: RayObject, tab: str, template: str, **context: Any) -> HttpResponse:
    context |= {"ray": ray, "row": ray.row, "tab": tab, "tabs": parts.tabs_of(ray), "freshness": ray.freshness}
    if ray.may_change:
        context |= {"buttons": parts.parts_of(ray, "buttons"), "more_actions": parts.parts_of(ray, "menu")}
    return render_page(request, template, context, ray.cluster, section=ray.workload.kind.plural)
