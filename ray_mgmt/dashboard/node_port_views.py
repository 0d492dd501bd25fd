"""The pages and the API routes that open and close a Dashboard's node port."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.roles import Role
from console.operations.serializers import ACCEPTED, accepted
from console.operations.views import follow
from console.web.forms.form import Form
from console.web.forms.serializers import Schema
from console.web.pages.rendering import render_page
from ray_mgmt.dashboard import exposing
from ray_mgmt.dashboard.node_ports import Exposure
from ray_mgmt.objects.pages import find_ray_object


class NewNodePort(Schema):
    node_port = serializers.IntegerField(
        label=_("Node port"),
        required=False,
        allow_null=True,
        min_value=1,
        max_value=65535,
        help_text=_("Leave it empty to get a free one. Most clusters allow 30000 to 32767."),
    )
    open_without_token = serializers.CharField(
        label=_("Type the Ray cluster's name to open it without a token"),
        required=False,
        allow_blank=True,
        help_text=_("Needed only if it asks for no token."),
    )


class NodePortSerializer(serializers.Serializer[Any]):
    service = serializers.CharField()
    node_port = serializers.IntegerField()
    url = serializers.CharField(allow_null=True, help_text="Null for viewers, and when no node has an address.")
    removable = serializers.BooleanField(help_text="False for the head's own Service, which KubeRay keeps up.")


class ExposureSerializer(serializers.Serializer[Any]):
    node_ports = NodePortSerializer(many=True)
    outside_address = serializers.BooleanField(help_text="Whether any node has an external IP.")
    has_token = serializers.BooleanField(help_text="If not, anyone who reaches a node port can run code.")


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


class NodePorts(APIView):
    @extend_schema(responses=ExposureSerializer)
    def get(self, request: Request, **route: str) -> Response:
        """The Services that open this Ray cluster's Dashboard on every node."""
        ray = find_ray_object(request, **route)
        return Response(ExposureSerializer(Exposure(ray, ray.row)).data)

    @extend_schema(request=NewNodePort, responses=ACCEPTED)
    def post(self, request: Request, **route: str) -> Response:
        """Open the Dashboard to anyone who can reach a node. The console's roles and audit log do not apply."""
        ray = find_ray_object(request, **route)
        return accepted(exposing.expose(ray, **NewNodePort.checked(request.data).validated_data))


class NodePortDetail(APIView):
    @extend_schema(responses=ACCEPTED)
    def delete(self, request: Request, service: str, **route: str) -> Response:
        """Delete the whole Service."""
        return accepted(exposing.unexpose(find_ray_object(request, **route), service))
