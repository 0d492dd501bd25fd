from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from console.accounts.roles import Role
from console.mirror.freshness import freshness
from console.operations.views import follow
from console.web.forms import Form
from console.web.pages import locate, render_page
from ray_mgmt.isolation import enforcement
from ray_mgmt.isolation.applying import apply_now
from ray_mgmt.isolation.schemas import Isolation, NetworkTest


def isolation(request: HttpRequest, cluster: str) -> HttpResponse:
    access, found = locate(request, cluster)
    context = {"isolation": Isolation.of(access, found), "freshness": freshness(found, "Namespace")}
    return render_page(request, "ray/isolation/cluster.html", context, found)


@require_POST
def apply_policies(request: HttpRequest, cluster: str) -> HttpResponse:
    return follow(apply_now(*locate(request, cluster)))


def network_test(request: HttpRequest, cluster: str) -> HttpResponse:
    access, found = locate(request, cluster)
    access.require(Role.OPERATOR, found)
    form = Form(request, NetworkTest)
    if form.is_valid():
        return follow(enforcement.start_test(access, found, **form.cleaned))
    context = {"form": form, "namespace": enforcement.NAMESPACE}
    return render_page(request, "ray/isolation/test.html", context, found, section="isolation")
