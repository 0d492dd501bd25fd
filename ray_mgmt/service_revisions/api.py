"""The API routes of a service's code and revisions."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.responses import DataclassListView, dataclass_response, serializer_for
from ray_mgmt.changes.api import DRY_RUN, REVIEWED, review_or_apply
from ray_mgmt.changes.merging import revision_of
from ray_mgmt.changes.views import find_to_change
from ray_mgmt.objects.pages import find_ray_object
from ray_mgmt.service_revisions import actions, queries, serializers


class Code(APIView):
    @extend_schema(responses=serializers.CodeSerializer)
    def get(self, request: Request, **route: str) -> Response:
        """Its script, or the id of its upload, read from the cluster itself."""
        live = actions.live_code(find_to_change(request, **route))
        return with_etag(Response(serializers.CodeSerializer(live).data), revision_of(live.service))

    @extend_schema(request=serializers.NewCode, responses=REVIEWED, parameters=[IF_MATCH, DRY_RUN])
    def put(self, request: Request, **route: str) -> Response:
        """Replace its code with a script or an upload. The old code serves until a new Ray cluster runs the new."""
        ray = find_to_change(request, **route)
        given = serializers.NewCode.checked(request.data).validated_data
        review, _content = actions.review_code(ray, actions.live_code(ray, if_match(request)), given)
        return review_or_apply(request, ray, review, actions.code_title(ray))


class Revisions(DataclassListView):
    """The service's revisions, the latest first."""

    serializer_class = serializer_for(queries.Revision)
    filter_by = ("state", "author")

    def get_queryset(self) -> Any:
        return queries.revisions(find_ray_object(self.request, **self.kwargs))


class OneRevision(APIView):
    @extend_schema(responses=serializer_for(queries.RevisionDetail), parameters=[serializers.Comparing])
    def get(self, request: Request, number: int, **route: str) -> Response:
        """One revision, with its diff. Viewers get no code, and literal values masked."""
        ray = find_ray_object(request, **route)
        against = serializers.Comparing.checked(request.query_params.dict()).validated_data.get("against")
        return dataclass_response(queries.revision_detail(ray, number, against))


class Rollback(APIView):
    @extend_schema(request=serializers.ServiceRollback, responses=REVIEWED, parameters=[IF_MATCH, DRY_RUN])
    def post(self, request: Request, number: int, **route: str) -> Response:
        """Give the service this revision's spec and code again, as a new revision."""
        ray = find_to_change(request, **route)
        given = serializers.ServiceRollback.checked(request.data).validated_data
        review = actions.review_rollback(ray, number, if_match(request), **given)
        return review_or_apply(request, ray, review, actions.rollback_title(ray, number))
