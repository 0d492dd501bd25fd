"""The menu: its groups, the console's own entries, and those that each feature adds."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from django_stubs_ext import StrOrPromise

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.clusters.rbac import Feature
from console.web.pages.fragments import fragment


@dataclass(frozen=True)
class Group:
    name: str
    label: StrOrPromise = ""
    per_cluster: bool = True
    """Whether its pages belong to one cluster. The other groups are folded on a cluster's pages."""


TOP = Group("top")
RUN = Group("run", pgettext_lazy("menu", "Run"))
CAPACITY = Group("capacity", _("Teams and capacity"))
MANAGE = Group("manage", _("Manage the cluster"))
FLEET = Group("fleet", _("Across clusters"), per_cluster=False)
ADMINISTRATION = Group("administration", pgettext_lazy("menu", "Administration"), per_cluster=False)
ACCOUNT = Group("account", per_cluster=False)
"""Under the user's name, at the foot of the menu."""


@dataclass(frozen=True)
class Entry:
    label: StrOrPromise
    icon: str
    url_name: str
    order: int
    group: Group = field(default=RUN, kw_only=True)
    url_arguments: tuple[str, ...] = field(default=(), kw_only=True)
    cluster_role: Role | None = field(default=None, kw_only=True)
    """The role on the whole cluster that its page needs."""
    for_platform: bool = field(default=False, kw_only=True)
    """Leaves it out of the menu of those whose roles are on namespaces only. They may still open its page."""
    path_prefix: str = field(default="", kw_only=True)
    """For an entry outside any cluster that stands for several pages."""
    features: tuple[Feature, ...] = field(default=(), kw_only=True)
    """The entry's pages warn of permissions that the cluster's credential lacks for these features."""

    @property
    def section(self) -> str:
        return self.url_arguments[0] if self.url_arguments else self.url_name

    def shown_to(self, access: Access, cluster: Cluster | None) -> bool:
        if not self.group.per_cluster:
            return self.group is not ADMINISTRATION or access.is_administrator
        return cluster is not None and (self.cluster_role is None or access.can(self.cluster_role, cluster))

    def url(self, cluster: Cluster | None) -> str:
        within = [cluster.name] if cluster and self.group.per_cluster else []
        return _address(self.url_name, *within, *self.url_arguments)


ENTRIES = [
    Entry(_("Clusters"), "server", "clusters", 110, group=ADMINISTRATION),
    Entry(_("People"), "users", "users", 111, group=ADMINISTRATION, path_prefix="/people/"),
    Entry(_("Audit log"), "scroll-text", "audit", 112, group=ADMINISTRATION),
    Entry(_("Admin panel"), "shield", "admin:index", 113, group=ADMINISTRATION),
    Entry(_("API tokens"), "key-round", "tokens", 121, group=ACCOUNT),
    Entry(_("Manual"), "book-open", "manual", 122, group=ACCOUNT, path_prefix="/manual/"),
]


def register(*entries: Entry) -> None:
    ENTRIES.extend(entries)
    ENTRIES.sort(key=lambda item: item.order)


def entries_for(access: Access, cluster: Cluster | None) -> list[Entry]:
    """Every entry whose page the caller may open."""
    return [entry for entry in ENTRIES if entry.shown_to(access, cluster)]


def current_entry(request: HttpRequest, access: Access, cluster: Cluster | None, section: str) -> Entry | None:
    for entry in entries_for(access, cluster):
        if entry.group.per_cluster == (cluster is not None) and (
            entry.section == section or (entry.path_prefix and request.path.startswith(entry.path_prefix))
        ):
            return entry
    return None


def menu(access: Access, cluster: Cluster | None, current: Entry | None) -> dict[str, Any]:
    """For `partials/sidebar.html`. Someone with one cluster keeps its entries on the console's own pages too."""
    clusters = dict(access.clusters().values_list("pk", "name"))
    chosen = cluster or (access.clusters().first() if len(clusters) == 1 else None)
    is_platform = access.can(Role.VIEWER, chosen)
    links: dict[Group, list[dict[str, Any]]] = {}
    for entry in entries_for(access, chosen):
        unwanted = (entry.for_platform and not is_platform) or (entry.group is FLEET and len(clusters) < 2)
        if entry is current or not unwanted:
            link = {"entry": entry, "url": entry.url(chosen), "active": entry is current}
            links.setdefault(entry.group, []).append(link)
    return {
        "cluster": chosen,
        "account": links.pop(ACCOUNT),
        "groups": [
            {"group": group, "links": links[group], "open": not chosen or (current and current.group is group)}
            for group in (TOP, RUN, CAPACITY, MANAGE, FLEET, ADMINISTRATION)
            if group in links
        ],
        "switcher": _switcher(access, clusters, chosen, current if cluster else None) if clusters else "",
    }


def _switcher(access: Access, clusters: dict[int, str], chosen: Cluster | None, current: Entry | None) -> SafeString:
    """Switching cluster stays in the same part of the console, where the user may see it there too."""

    def url(pk: int, name: str) -> str:
        if current and (current.cluster_role is None or access.namespaces(pk, current.cluster_role) is None):
            return _address(current.url_name, name, *current.url_arguments)
        return _address("cluster", name)

    links = tuple((name, url(pk, name)) for pk, name in clusters.items())
    return fragment("partials/cluster_switcher.html", links=links, chosen=chosen and chosen.name)


# Every page has one for each entry and each cluster.
@lru_cache(2000)
def _address(url_name: str, *arguments: str) -> str:
    return reverse(url_name, args=arguments)
