from dataclasses import dataclass
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from colocation.core.pages import locate_koordinator
from colocation.core.proposals import PROPOSED, answer
from colocation.policy import actions, history, known_settings
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.delivery import Delivery, deliveries
from colocation.policy.edits import with_cluster, with_sections
from colocation.policy.sections import Policy
from console.accounts.roles import Role
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Refused, refusal
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.responses import DRY_RUN, DataclassListView, dataclass_response, serializer_for

_PROPOSED = PROPOSED | {200: serializer_for(actions.PolicyPreview)}
_PRESET = OpenApiParameter("preset", enum=list(known_settings.PRESETS), description="Applied after the body.")


@dataclass(frozen=True)
class PolicyDrift:
    diff: list[str]


class PolicyView(APIView):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, cluster: str) -> Response:
        """The policy, keyed like Koordinator's ConfigMap."""
        _access, koordinator = locate_koordinator(request, cluster)
        koordinator.require_installed()
        stored = PolicyConfigMaps.mirrored(koordinator)
        return with_etag(Response(stored.policy), stored.revision)

    @extend_schema(request=OpenApiTypes.OBJECT, responses=_PROPOSED, parameters=[IF_MATCH, _PRESET, DRY_RUN])
    def put(self, request: Request, cluster: str) -> Response:
        """Replace the sections that are given. Others stay, as do fields that are not modelled; null removes either."""
        access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
        preset = request.query_params.get("preset")
        if not isinstance(request.data, dict):
            raise Refused([Finding(code="invalid", message=_("Send an object with a key for each section."))])
        if preset and preset not in known_settings.PRESETS:
            message = _("Choose one of %(allowed)s.") % {"allowed": ", ".join(known_settings.PRESETS)}
            raise refusal("preset", message)

        def edit(policy: Policy) -> Policy:
            return with_cluster(
                with_sections(policy, request.data), known_settings.PRESETS[preset].values if preset else {}
            )

        return answer(request, actions.propose(access, koordinator, edit, if_match(request)))


class Deliveries(DataclassListView):
    """The effective policy of each node, and whether it has arrived there."""

    serializer_class = serializer_for(Delivery)

    def get_queryset(self) -> Any:
        _access, koordinator = locate_koordinator(self.request, self.kwargs["cluster"])
        return deliveries(koordinator.cluster, PolicyConfigMaps.mirrored(koordinator).policy)


class History(DataclassListView):
    """The revisions of the policy."""

    serializer_class = serializer_for(history.PastPolicy)

    def get_queryset(self) -> Any:
        return history.past_policies(locate_koordinator(self.request, self.kwargs["cluster"])[1].cluster)


class Revert(APIView):
    @extend_schema(request=None, responses=_PROPOSED, parameters=[DRY_RUN])
    def post(self, request: Request, cluster: str, number: int) -> Response:
        """Go back to this revision of the policy."""
        return answer(request, actions.propose_revert(*locate_koordinator(request, cluster, Role.OPERATOR), number))


class Drift(APIView):
    @extend_schema(responses=serializer_for(PolicyDrift))
    def get(self, request: Request, cluster: str) -> Response:
        """What has been changed outside the console since the last revision."""
        return dataclass_response(
            PolicyDrift(history.drift(PolicyConfigMaps.mirrored(locate_koordinator(request, cluster)[1])))
        )

    @extend_schema(responses={204: None})
    def delete(self, request: Request, cluster: str) -> Response:
        """Accept it, as a new revision. To undo it instead, revert to the last one."""
        actions.accept_drift(*locate_koordinator(request, cluster, Role.OPERATOR))
        return Response(status=204)
