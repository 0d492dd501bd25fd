"""Finding anything by its name. Each feature adds a finder for what it shows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from django.conf import settings
from django.db.models import Q
from django.db.models.functions import Length
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.kube import kinds
from console.mirror.models import MirroredObject
from console.web.pages import navigation
from console.web.pages.query_limits import check_search

OF_EACH_SORT = 8
_FOR_ADMINISTRATORS = {
    "users": gettext_lazy("Users"),
    "service-accounts": gettext_lazy("Service accounts"),
    "teams": gettext_lazy("Teams"),
    "grants": gettext_lazy("Grants"),
    "cluster-add": gettext_lazy("Add a cluster"),
}


@dataclass(frozen=True)
class SearchHit:
    kind: str
    """The kind, for API clients. `label` is the same for people."""
    label: str
    name: str
    url: str
    cluster: str = ""
    namespace: str = ""
    status: str = ""


@dataclass(frozen=True)
class Query:
    access: Access
    text: str
    clusters: list[Cluster]
    """The clusters that the caller has a role on, beginning with the one that they are looking at."""

    def matches(self, *names: object) -> bool:
        return any(self.text.casefold() in str(name).casefold() for name in names)


Finder = Callable[[Query], Iterable[SearchHit]]
"""Yields only what the caller may see, the best match first."""


def _clusters(query: Query) -> Iterator[SearchHit]:
    for cluster in sorted(query.clusters, key=lambda cluster: len(cluster.name)):
        if query.matches(cluster.name, cluster.description):
            yield SearchHit("Cluster", _("Cluster"), cluster.name, cluster.get_absolute_url(), status=cluster.status)


def _pages(query: Query) -> Iterator[SearchHit]:
    cluster = next(iter(query.clusters), None)
    entries = [*navigation.entries_for(query.access, cluster), *_pages_outside_the_menu(query.access, cluster)]
    for entry in entries:
        label = str(entry.label)
        if query.matches(label, *_in_every_language(entry.label)):
            within = cluster.name if cluster and entry.group.per_cluster else ""
            yield SearchHit("Page", _("Page"), label, entry.url(cluster), within)


def _pages_outside_the_menu(access: Access, cluster: Cluster | None) -> Iterator[navigation.Entry]:
    if access.user and access.user.sign_in != "provider":
        yield navigation.Entry(gettext_lazy("Set a password"), "", "password", 0, group=navigation.ACCOUNT)
    if cluster:
        yield navigation.Entry(gettext_lazy("Quotas"), "", "namespaces", 0, group=navigation.CAPACITY)
        if access.can(Role.OPERATOR, cluster):
            yield navigation.Entry(gettext_lazy("New namespace"), "", "namespace-new", 0, group=navigation.CAPACITY)
    if access.is_administrator:
        if cluster:
            yield navigation.Entry(gettext_lazy("Settings"), "", "cluster-edit", 0, group=navigation.MANAGE)
        for url_name, label in _FOR_ADMINISTRATORS.items():
            yield navigation.Entry(label, "", url_name, 0, group=navigation.ADMINISTRATION)


def _in_every_language(label: StrOrPromise) -> Iterator[str]:
    """People who read the console in Chinese often type in English."""
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            text = str(label)
        yield text


def _namespaces(query: Query) -> Iterator[SearchHit]:
    visible = Q(pk__in=[])
    for cluster in query.clusters:
        held = query.access.namespaces(cluster.pk)
        visible |= Q(cluster=cluster) if held is None else Q(cluster=cluster, name__in=held)
    found = MirroredObject.objects.filter(visible, kind=kinds.NAMESPACE.name, name__contains=query.text.lower())
    best = found.order_by(Length("name"), "name").values_list("cluster__name", "name")[:OF_EACH_SORT]
    for cluster_name, name in best:
        yield SearchHit(
            "Namespace", _("Namespace"), name, reverse("namespace", args=[cluster_name, name]), cluster_name
        )


_finders: list[Finder] = [_clusters, _pages, _namespaces]


def register(*finders: Finder) -> None:
    _finders.extend(finders)


def search(access: Access, text: str, near: str = "") -> list[SearchHit]:
    """Whole names come before beginnings, and those before the rest. Among equals, the cluster `near` comes first."""
    text = text.strip()
    check_search(text, "q")
    if not text:
        return []
    query = Query(access, text, sorted(access.clusters(), key=lambda cluster: cluster.name != near))
    hits = [hit for finder in _finders for hit in islice(finder(query), OF_EACH_SORT)]

    def rank(hit: SearchHit) -> tuple[bool, ...]:
        name = hit.name.casefold()
        return name != text.casefold(), not name.startswith(text.casefold()), hit.cluster not in ("", near)

    return sorted(hits, key=rank)
