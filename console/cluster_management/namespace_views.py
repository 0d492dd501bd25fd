from django.core.paginator import Page
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from console.accounts.access import Access
from console.accounts.roles import Role
from console.cluster_management import pod_security
from console.cluster_management.members import members_of
from console.cluster_management.namespaces import NewNamespace, create_namespace
from console.cluster_management.serializers import NewWaiver, RowFilter
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.freshness import freshness
from console.mirror.models import MirroredObject
from console.mirror.queries import find_namespace, namespace_rows
from console.operations.views import follow
from console.web.forms.form import Form
from console.web.pages.pagination import page_of
from console.web.pages.rendering import locate, render_page


def page_of_namespaces(request: HttpRequest, cluster: Cluster) -> Page[MirroredObject]:
    return page_of(request, RowFilter(request.GET, namespace_rows(Access.of(request), cluster)).qs)


def namespaces(request: HttpRequest, cluster: str) -> HttpResponse:
    _access, found = locate(request, cluster)
    page = page_of_namespaces(request, found)
    context = {
        "page": page,
        "statuses": pod_security.statuses_of(found, page),
        "freshness": freshness(found, kinds.NAMESPACE.name),
    }
    return render_page(request, "clusters/namespaces.html", context, found)


def namespace_detail(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    access, found = locate(request, cluster)
    row = find_namespace(access, found, namespace)
    context = {
        "namespace": namespace,
        "row": row,
        "members": members_of(access, found, namespace) if access.can(Role.DEVELOPER, found, namespace) else None,
        "pod_security": pod_security.statuses_of(found, [row])[0],
        "freshness": freshness(found, kinds.NAMESPACE.name),
    }
    return render_page(request, "clusters/namespace.html", context, found, section="namespaces")


def new_namespace(request: HttpRequest, cluster: str) -> HttpResponse:
    access, found = locate(request, cluster)
    access.require(Role.OPERATOR, found)
    form = Form(request, NewNamespace)
    if form.is_valid():
        with form.showing_problems():
            return follow(create_namespace(access, found, **form.cleaned))
    return render_page(request, "clusters/new_namespace.html", {"form": form}, found, section="namespaces")


def waive(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    access, found = locate(request, cluster)
    access.require(Role.OPERATOR, found)
    form = Form(request, NewWaiver)
    if form.is_valid():
        return follow(pod_security.waive(access, found, namespace, form.cleaned["reason"]))
    return render_page(
        request, "clusters/waiver.html", {"form": form, "namespace": namespace}, found, section="namespaces"
    )


@require_POST
def end_waiver(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    return follow(pod_security.end_waiver(*locate(request, cluster), namespace))
