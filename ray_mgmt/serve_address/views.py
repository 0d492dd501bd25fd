"""The pages of a service's test request and of its Ingress."""

from dataclasses import asdict

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from console.accounts.roles import Role
from console.operations.views import follow
from console.web.forms.form import Form
from console.web.pages.rendering import render_page
from ray_mgmt.objects.pages import find_ray_object, render_tab
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.serve_address import publishing, send_test
from ray_mgmt.serve_address.examples import Examples
from ray_mgmt.serve_address.serializers import IngressSettings, TestRequest


def find_to_call(request: HttpRequest, route: dict[str, str]) -> RayObject:
    ray = find_ray_object(request, **route)
    ray.access.require(Role.DEVELOPER, ray.cluster, ray.row.namespace)
    return ray


def find_to_publish(request: HttpRequest, route: dict[str, str]) -> RayObject:
    ray = find_ray_object(request, **route)
    ray.access.require(Role.OPERATOR, ray.cluster)
    return ray


def test_request(request: HttpRequest, **route: str) -> HttpResponse:
    ray, reply = find_to_call(request, route), None
    first = next(iter(Examples(ray).all), None)
    initial = {"method": first.method, "path": first.path, "body": first.call.text} if first else {}
    form = Form(request, TestRequest, initial)
    if form.is_valid():
        with form.showing_problems():
            reply = send_test.send_test_request(ray, **form.cleaned)
    limits = {"size": send_test.LONGEST_TEXT // 2**10, "seconds": send_test.LONGEST_SECONDS}
    return render_tab(request, ray, "test-request", "ray/serve_address/test.html", form=form, reply=reply, **limits)


def publish(request: HttpRequest, **route: str) -> HttpResponse:
    ray = find_to_publish(request, route)
    current = publishing.publication_of(ray)
    form = Form(
        request, IngressSettings, asdict(current) if current else None, revision=publishing.revision_of(current)
    )
    if form.is_valid():
        with form.showing_problems():
            return follow(publishing.publish(ray, **form.cleaned, revision=form.revision))
    context = {"ray": ray, "form": form}
    return render_page(request, "ray/serve_address/publish.html", context, ray.cluster, section=route["plural"])


@require_POST
def unpublish(request: HttpRequest, **route: str) -> HttpResponse:
    return follow(publishing.unpublish(find_ray_object(request, **route)))
