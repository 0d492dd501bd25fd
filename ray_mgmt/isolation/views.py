"""The Isolation page and its API routes."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.roles import Role
from console.kube import kinds
from console.mirror.freshness import freshness
from console.operations.serializers import ACCEPTED, accepted
from console.operations.views import follow
from console.web.api.responses import dataclass_response, serializer_for
from console.web.forms.form import Form
from console.web.pages.rendering import locate, render_page
from ray_mgmt.isolation import enforcement
from ray_mgmt.isolation.applying import apply_now
from ray_mgmt.isolation.enforcement import start_test
from ray_mgmt.isolation.serializers import Isolation, NetworkTest


def isolation(request: HttpRequest, cluster: str) -> HttpResponse:
    access, found = locate(request, cluster)
    context = {"isolation": Isolation.of(access, found), "freshness": freshness(found, kinds.NAMESPACE.name)}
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


class IsolationDetail(APIView):
    @extend_schema(responses=serializer_for(Isolation))
    def get(self, request: Request, cluster: str) -> Response:
        """Whether the policies that keep namespaces apart are in place, and whether the network enforces them."""
        return dataclass_response(Isolation.of(*locate(request, cluster)))


class ApplyPolicies(APIView):
    @extend_schema(request=None, responses=ACCEPTED)
    def post(self, request: Request, cluster: str) -> Response:
        """Apply the policies now. The reply is the admission policy's operation; namespaces get their own."""
        return accepted(apply_now(*locate(request, cluster)))


class TestEnforcement(APIView):
    @extend_schema(request=NetworkTest, responses=ACCEPTED)
    def post(self, request: Request, cluster: str) -> Response:
        """Run two small pods in `raydeck-system`, to find out whether NetworkPolicies are enforced."""
        access, found = locate(request, cluster)
        access.require(Role.OPERATOR, found)
        return accepted(start_test(access, found, **NetworkTest.checked(request.data).validated_data))
