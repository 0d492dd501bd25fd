from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.roles import Role
from console.operations.schemas import ACCEPTED, accepted
from console.web.pages import locate
from console.web.replies import reply, shape
from ray_mgmt.isolation.applying import apply_now
from ray_mgmt.isolation.enforcement import start_test
from ray_mgmt.isolation.schemas import Isolation, NetworkTest


class IsolationDetail(APIView):
    @extend_schema(responses=shape(Isolation))
    def get(self, request: Request, cluster: str) -> Response:
        """Whether the policies that keep namespaces apart are in place, and whether the network enforces them."""
        return reply(Isolation.of(*locate(request, cluster)))


class ApplyPolicies(APIView):
    @extend_schema(request=None, responses=ACCEPTED)
    def post(self, request: Request, cluster: str) -> Response:
        """Try again now. The reply is the admission policy's operation; each namespace that is behind gets its own."""
        return accepted(apply_now(*locate(request, cluster)))


class TestEnforcement(APIView):
    @extend_schema(request=NetworkTest, responses=ACCEPTED)
    def post(self, request: Request, cluster: str) -> Response:
        """Run two small pods in `raydeck-system`, to find out whether NetworkPolicies are enforced."""
        access, found = locate(request, cluster)
        access.require(Role.OPERATOR, found)
        return accepted(start_test(access, found, **NetworkTest.checked(request.data).validated_data))
