"""What the colocation pages and routes start and end with."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from addons.catalog.koordinator import KOORDINATOR
from colocation.core.installation import Installation
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.web.pages.rendering import locate, render_page

_TABS = {
    "colocation": _("Usage"),
    "colocation-features": _("Features"),
    "colocation-policy": _("Policy"),
    "colocation-workloads": _("Workloads"),
    "colocation-profiles": _("Profiles"),
    "colocation-quotas": _("Quotas"),
    "colocation-migrations": _("Descheduling"),
}


def beside_koordinator(request: HttpRequest, cluster: Cluster | None) -> str:
    """Its install ends on its page, from where the way should go on."""
    is_koordinator = request.resolver_match and request.resolver_match.kwargs.get("name") == KOORDINATOR.name
    if not (is_koordinator and cluster and Access.of(request).can(Role.VIEWER, cluster)):
        return ""
    return render_to_string("colocation/parts/from_addon.html", {"cluster": cluster}, request)


def enter(request: HttpRequest, cluster: str, role: Role = Role.VIEWER) -> tuple[Access, Installation]:
    """The role is needed on the whole cluster, and is checked before the input is."""
    access, found = locate(request, cluster)
    access.require(role, found)
    return access, Installation(found)


def url_of(site: Installation, name: str, *arguments: object) -> str:
    return reverse(name, args=[site.cluster.name, *arguments])


def show(request: HttpRequest, site: Installation, template: str, tab: str, **context: Any) -> HttpResponse:
    tabs = [{"url": url_of(site, name), "label": label, "active": name == tab} for name, label in _TABS.items()]
    context |= {"site": site, "tabs": tabs, "back": url_of(site, tab), "freshness": site.addon.freshness}
    return render_page(request, f"colocation/{template}.html", context, site.cluster, section="colocation")
