"""The add-ons that "Go to" finds."""

from collections.abc import Iterator

from django.urls import reverse

from addons.catalog import CATALOG
from console.accounts.roles import Role
from console.core.messages import gettext as _
from console.search.finders import Query, SearchHit


def search_addons(query: Query) -> Iterator[SearchHit]:
    """Installed or not: its page is where it is installed."""
    for cluster in query.clusters:
        for name, addon in CATALOG.items():
            if query.matches(name, addon.title) and query.access.can(Role.VIEWER, cluster):
                url = reverse("addon", args=[cluster.name, name])
                yield SearchHit("Addon", _("Add-on"), str(addon.title), url, cluster.name)
