"""Places on the console's own pages that a higher layer may fill.

`clusters` is on the list of clusters, `cluster` on top of every page of one, `overview` on its first page,
`addon` on an add-on's, `namespaces` on the list of namespaces, and `namespace` on a namespace's.
All but `cluster` are in the live part of their pages.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal

from django.http import HttpRequest
from django.utils.safestring import SafeString, mark_safe

from console.clusters.models import Cluster

Slot = Literal["clusters", "cluster", "overview", "addon", "namespace", "namespaces"]
Panel = Callable[[HttpRequest, Cluster | None], str]
"""Returns HTML from a template, or an empty string. It checks permissions itself."""

_panels: defaultdict[Slot, list[Panel]] = defaultdict(list)


def register(slot: Slot, panel: Panel, *, first: bool = False) -> None:
    _panels[slot].insert(0 if first else len(_panels[slot]), panel)


def render(slot: Slot, request: HttpRequest, cluster: Cluster | None) -> SafeString:
    return mark_safe("".join(panel(request, cluster) for panel in _panels[slot]))
