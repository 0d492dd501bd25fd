from collections.abc import Callable
from typing import Any

from django.urls import URLPattern, path

from ray_mgmt.core.routes import ONE
from ray_mgmt.dashboard import jobs_api, node_port_views
from ray_mgmt.dashboard.sockets import JobTailSocket


def _route(rest: str, view: Callable[..., Any], root: str = "") -> URLPattern:
    return path(root + ONE.replace("<plural:plural>", "rayclusters") + rest, view, {"plural": "rayclusters"})


urlpatterns = [
    _route("node-ports/", node_port_views.expose),
    _route("node-ports/<name:service>/remove/", node_port_views.unexpose),
]

api_urlpatterns = [
    _route("node-ports/", node_port_views.NodePorts.as_view()),
    _route("node-ports/<name:service>/", node_port_views.NodePortDetail.as_view()),
    # Ray's clients add these to an address as they stand, with no closing slash.
    _route("ray/api/version", jobs_api.Version.as_view()),
    _route("ray/api/packages/<str:protocol>/<str:package>", jobs_api.Package.as_view()),
    _route("ray/api/jobs/", jobs_api.Jobs.as_view()),
    _route("ray/api/jobs/<str:job>", jobs_api.Job.as_view()),
    _route("ray/api/jobs/<str:job>/stop", jobs_api.JobStop.as_view()),
    _route("ray/api/jobs/<str:job>/logs", jobs_api.JobLog.as_view()),
]

socket_urlpatterns = [_route("ray/api/jobs/<str:job>/logs/tail", JobTailSocket.as_asgi(), root="api/v1/")]
