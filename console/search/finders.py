"""Finding anything by its name. Each feature adds a finder for what it shows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.web.pages import navigation

OF_EACH_SORT = 8
_LONGEST_NAME = 253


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
    for cluster in query.clusters[:1]:
        for entry in navigation.ENTRIES:
            if query.matches(entry.label) and entry.shown_to(query.access, cluster):
                yield SearchHit("Page", _("Page"), str(entry.label), entry.url(cluster), cluster.name)


_finders: list[Finder] = [_clusters, _pages]


def register(*finders: Finder) -> None:
    _finders.extend(finders)


def search(access: Access, text: str, near: str = "") -> list[SearchHit]:
    """Whole names come before beginnings, and those before the rest. Among equals, the cluster `near` comes first."""
    text = text.strip()
    if not 0 < len(text) <= _LONGEST_NAME:
        return []
    query = Query(access, text, sorted(access.clusters(), key=lambda cluster: cluster.name != near))
    hits = [hit for finder in _finders for hit in islice(finder(query), OF_EACH_SORT)]

    def rank(hit: SearchHit) -> tuple[bool, ...]:
        name = hit.name.casefold()
        return name != text.casefold(), not name.startswith(text.casefold()), hit.cluster not in ("", near)

    return sorted(hits, key=rank)
