from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.operations.schemas import ACCEPTED, accepted
from ray_mgmt.dashboard import exposing
from ray_mgmt.dashboard.node_ports import Exposure
from ray_mgmt.dashboard.schemas import ExposureSerializer, NewNodePort
from ray_mgmt.views import find_ray_object


class NodePorts(APIView):
    @extend_schema(responses=ExposureSerializer)
    def get(self, request: Request, **route: str) -> Response:
        """The Services that open this Ray cluster's Dashboard on every node."""
        ray = find_ray_object(request, **route)
        return Response(ExposureSerializer(Exposure(ray, ray.row)).data)

    @extend_schema(request=NewNodePort, responses=ACCEPTED)
    def post(self, request: Request, **route: str) -> Response:
        """Create one. It is open to anyone who can reach a node: the console's roles and audit log do not apply."""
        ray = find_ray_object(request, **route)
        return accepted(exposing.expose(ray, **NewNodePort.checked(request.data).validated_data))


class NodePortDetail(APIView):
    @extend_schema(responses=ACCEPTED)
    def delete(self, request: Request, service: str, **route: str) -> Response:
        """Delete the whole Service."""
        return accepted(exposing.unexpose(find_ray_object(request, **route), service))
