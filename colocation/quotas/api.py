from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from colocation.core.pages import locate_koordinator
from colocation.core.proposals import PROPOSED, answer
from colocation.quotas import actions
from console.accounts.roles import Role
from console.operations.serializers import ACCEPTED, accepted
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.responses import DRY_RUN, DataclassListView, dataclass_response, serializer_for
from console.web.forms.serializers import flag
from console.web.pages.rendering import locate

_FORCE = OpenApiParameter("force", bool, description="Delete it even if it is in use.")


class Quotas(DataclassListView):
    """The elastic quotas that the caller may see."""

    serializer_class = serializer_for(actions.Quota)
    filter_by = ("namespace",)
    search_in = order_by = ("name", "namespace")

    def get_queryset(self) -> Any:
        access, cluster = locate(self.request, self.kwargs["cluster"])
        return actions.with_waiting(access, cluster, actions.quotas_of(cluster, access.visible(cluster.pk)))


class Quota(APIView):
    @extend_schema(responses=serializer_for(actions.Quota))
    def get(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        """One elastic quota."""
        access, found = locate(request, cluster)
        access.require(Role.VIEWER, found, namespace)
        (quota,) = actions.with_waiting(access, found, [actions.find_quota(found, namespace, name)])
        return with_etag(dataclass_response(quota), quota.revision)

    @extend_schema(request=actions.QuotaSchema, responses=PROPOSED, parameters=[IF_MATCH, DRY_RUN])
    def put(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        """Create or change an elastic quota. Batch CPU is given in cores."""
        access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
        values = actions.QuotaSchema.checked(request.data).validated_data
        return answer(
            request, actions.propose(access, koordinator, namespace, name, values, revision=if_match(request))
        )

    @extend_schema(responses=ACCEPTED, parameters=[_FORCE])
    def delete(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        """Delete the quota. If it is in use, the answer is 409 and names its users."""
        access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
        return accepted(actions.delete(access, koordinator, namespace, name, force=flag(request, "force")))
