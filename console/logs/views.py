"""The template context of the log panel, which pages of pods and jobs include."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest

from console.logs.search import LONGEST_SEARCH
from console.logs.sockets import LINES_SHOWN
from console.mirror.models import MirroredObject
from console.mirror.summaries import PodSummary


def log_panel(request: HttpRequest, pods: list[MirroredObject]) -> dict[str, Any]:
    """The context for `parts/log.html`."""
    return log_panel_of(request, {pod.name: PodSummary.of(pod).containers for pod in pods})


def log_panel_of(request: HttpRequest, containers_by_pod: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    pod, search = request.GET.get("pod", ""), request.GET.get("search", "")[:LONGEST_SEARCH]
    containers = containers_by_pod.get(pod, [])
    # The container chosen for the previous pod may not be in this one.
    container = request.GET["container"] if request.GET.get("container") in containers else ""
    return {
        "log": {
            "pods": list(containers_by_pod),
            "pod": pod,
            "containers": containers,
            "container": container,
            "search": search,
            "query": urlencode({"pod": pod, "container": container, "search": search}),
            "lines_shown": LINES_SHOWN,
        }
    }
