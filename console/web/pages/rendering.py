"""Finding a request's caller and cluster, and rendering a page with its navigation."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_vary_headers

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.clusters.rbac import by_feature
from console.web.pages import navigation


def locate(request: HttpRequest, cluster: str) -> tuple[Access, Cluster]:
    """The caller, and the cluster of that name if they have any role on it."""
    access = Access.of(request)
    return access, access.cluster(cluster)


def render_page(
    request: HttpRequest,
    template: str,
    context: dict[str, Any],
    cluster: Cluster | None = None,
    *,
    section: str = "",
    status: int = 200,
) -> HttpResponse:
    """The whole page, or for a live update only its `live` partial. A form that was refused answers 400."""
    access = Access.of(request)
    context = {"access": access, "cluster": cluster, "clusters": access.clusters(), **context}
    if cluster:
        context["is_operator"] = access.can(Role.OPERATOR, cluster)
    templates = [template]
    if is_live_update(request):
        templates.insert(0, f"{template}#live")
    else:
        section = section or getattr(request.resolver_match, "url_name", "")
        current = navigation.current_entry(request, access, cluster, section)
        context["menu"] = navigation.menu(access, cluster, current)
        context["lacking"] = by_feature(cluster.missing_permissions, current.features) if cluster and current else {}
    refused = request.method == "POST" and getattr(context.get("form"), "refused", False)
    response = render(request, templates, context, status=400 if refused else status)
    patch_vary_headers(response, ["HX-Request"])
    return response


def public_address(request: HttpRequest, path: str) -> str:
    """For a link that is used elsewhere than in the caller's browser."""
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


def is_live_update(request: HttpRequest) -> bool:
    return bool(getattr(request, "htmx", False))
