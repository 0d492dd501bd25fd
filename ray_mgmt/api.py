from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.roles import Role
from console.findings import Finding
from console.mirror.freshness import freshness
from console.mirror.models import Row
from console.mirror.queries import RowList
from console.mirror.schemas import FreshnessSerializer
from console.operations.schemas import ACCEPTED, accepted
from console.web.pages import locate
from console.web.parsers import AnyAsYamlParser, YamlParser
from console.web.schemas import FindingSerializer, flag
from ray_mgmt import deletion, replies
from ray_mgmt.creation import create, preflight
from ray_mgmt.dashboard.passes import issue_ticket
from ray_mgmt.manifests import Manifest, read_manifests
from ray_mgmt.queries import WorkloadFilter, findings_in_list, visible_workloads
from ray_mgmt.views import find_ray_object
from ray_mgmt.workloads import WORKLOADS

DRY_RUN = OpenApiParameter("dry_run", bool, description="Only check, and answer 200 with the findings.")
CREATED = {200: replies.DryRunSerializer, 202: replies.CreationSerializer}


def create_or_check(
    request: Request,
    cluster: str,
    manifests: list[Manifest],
    namespace: str = "",
    notes: Sequence[Finding] = (),
    **shown: str,
) -> Response:
    """A dry run's reply also has what is `shown`."""
    access, found = locate(request, cluster)
    dry_run = flag(request, "dry_run")
    checked = preflight(access, found, manifests, namespace)
    checked.findings.extend(notes)
    if dry_run:
        return Response(replies.DryRunSerializer(checked).data | shown)
    findings = FindingSerializer(checked.findings, many=True).data
    return accepted(create(access, found, checked), findings=findings)


class Manifests(APIView):
    parser_classes = [YamlParser, AnyAsYamlParser]

    @extend_schema(
        request={"application/yaml": str},
        responses=CREATED,
        parameters=[OpenApiParameter("namespace", description="By default the one they name, or `default`."), DRY_RUN],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Create the objects of one or more YAML or JSON documents: all of them, or none."""
        access, found = locate(request, cluster)
        access.require_somewhere(Role.DEVELOPER, found)
        manifests = read_manifests(request.data.get("content", b""))
        return create_or_check(request, cluster, manifests, request.query_params.get("namespace", ""))


class WorkloadList(generics.ListAPIView[Row]):
    """Newest first, from the mirror. The reply also has `freshness`, which says whether the mirror is current."""

    serializer_class = replies.WorkloadRowSerializer
    queryset = Row.objects.none()
    filterset_class = WorkloadFilter

    def get_queryset(self) -> QuerySet[Row]:
        self.access, self.cluster = locate(self.request, self.kwargs["cluster"])
        return visible_workloads(self.access, self.cluster, WORKLOADS[self.kwargs["plural"]])

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        found: Any = RowList(self.filter_queryset(self.get_queryset()))
        page: Sequence[Row] = self.paginate_queryset(found) or []
        context = {"findings": findings_in_list(self.access, self.cluster, page)}
        return self.get_paginated_response(replies.WorkloadRowSerializer(page, many=True, context=context).data)

    def get_paginated_response(self, data: Any) -> Response:
        response = super().get_paginated_response(data)
        state = freshness(self.cluster, WORKLOADS[self.kwargs["plural"]].kind.name)
        response.data["freshness"] = FreshnessSerializer(state).data
        return response


def _plan(request: Request, cluster: str, namespace: str, plural: str, name: str) -> deletion.DeletionPlan:
    return deletion.plan_deletion(*locate(request, cluster), WORKLOADS[plural], namespace, name)


class WorkloadDetail(APIView):
    @extend_schema(responses=replies.RayObjectSerializer)
    def get(self, request: Request, **route: str) -> Response:
        return Response(replies.RayObjectSerializer(find_ray_object(request, **route)).data)

    @extend_schema(
        responses=ACCEPTED,
        parameters=[
            OpenApiParameter(
                "with", description="Exactly which companions go too: `Kind/name,...`, or empty for none."
            ),
            OpenApiParameter("uid", description="Answer 409 if the object is another one by now."),
        ],
    )
    def delete(self, request: Request, **route: str) -> Response:
        """Delete it, with the ConfigMaps and Services that only it needs."""
        query = request.query_params
        taking = list(filter(None, query["with"].split(","))) if "with" in query else None
        access, cluster = locate(request, route["cluster"])
        return accepted(
            deletion.delete(access, cluster, _plan(request, **route), uid=query.get("uid", ""), taking=taking)
        )


class DeletionPreview(APIView):
    @extend_schema(responses=replies.DeletionPlanSerializer)
    def get(self, request: Request, **route: str) -> Response:
        """What a DELETE would take with it, and why."""
        return Response(replies.DeletionPlanSerializer(_plan(request, **route)).data)


class DashboardLink(APIView):
    @extend_schema(request=None, responses={201: replies.LinkSerializer})
    def post(self, request: Request, **route: str) -> Response:
        """A link that opens the Ray Dashboard in a browser, once and within a minute."""
        return Response({"url": issue_ticket(request, find_ray_object(request, **route))}, status=201)
