from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from console.accounts.roles import Role
from console.operations.views import follow
from console.web.forms import Form
from console.web.pages import render_page
from ray_mgmt.dashboard import exposing
from ray_mgmt.dashboard.node_ports import Exposure
from ray_mgmt.dashboard.schemas import NewNodePort
from ray_mgmt.views import find_ray_object


def expose(request: HttpRequest, **route: str) -> HttpResponse:
    ray = find_ray_object(request, **route)
    ray.access.require(Role.OPERATOR, ray.cluster)
    form = Form(request, NewNodePort)
    if form.is_valid():
        with form.showing_problems():
            return follow(exposing.expose(ray, **form.cleaned))
    context = {"ray": ray, "form": form, "exposure": Exposure(ray, ray.row)}
    return render_page(request, "ray/dashboard/expose.html", context, ray.cluster, section=route["plural"])


@require_POST
def unexpose(request: HttpRequest, service: str, **route: str) -> HttpResponse:
    return follow(exposing.unexpose(find_ray_object(request, **route), service))
