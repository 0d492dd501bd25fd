"""The API routes of schedules."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.roles import Role
from console.core.findings import Finding
from console.operations.serializers import ACCEPTED, accepted
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.pages.rendering import locate
from ray_mgmt.schedules import actions, queries, serializers
from ray_mgmt.schedules.models import Schedule, Tick
from ray_mgmt.schedules.views import find, find_to_change


def _detail(request: Request, route: dict[str, str], findings: Sequence[Finding] = (), status: int = 200) -> Response:
    access, schedule = find(request, **route)
    queries.with_last_outcomes(access, schedule.cluster, [schedule])
    text = queries.job_template_of(schedule).text(masked=not queries.may_change(access, schedule))
    vars(schedule).update(manifests=text, findings=findings)
    return with_etag(Response(serializers.ScheduleDetailSerializer(schedule).data, status=status), schedule.revision)


class ScheduleList(generics.ListAPIView[Schedule]):
    """The schedules that the caller may see."""

    serializer_class = serializers.ScheduleSerializer
    queryset = Schedule.objects.none()
    filterset_class = queries.ScheduleFilter

    def get_queryset(self) -> QuerySet[Schedule]:
        self.access, self.cluster = locate(self.request, self.kwargs["cluster"])
        return queries.visible_schedules(self.access, self.cluster)

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return queries.with_last_outcomes(self.access, self.cluster, list(super().paginate_queryset(queryset) or []))

    @extend_schema(request=serializers.NewSchedule, responses={201: serializers.ScheduleDetailSerializer})
    def post(self, request: Request, cluster: str) -> Response:
        """Create a schedule. Its job is checked now, and again at each run."""
        access, found = locate(request, cluster)
        access.require_somewhere(Role.DEVELOPER, found)
        schedule, findings = actions.create_schedule(
            access, found, serializers.NewSchedule.checked(request.data).validated_data
        )
        route = {"cluster": cluster, "namespace": schedule.namespace, "name": schedule.name}
        return _detail(request, route, findings, status=201)


class ScheduleDetail(APIView):
    @extend_schema(responses=serializers.ScheduleDetailSerializer)
    def get(self, request: Request, **route: str) -> Response:
        """One schedule."""
        return _detail(request, route)

    @extend_schema(
        request=serializers.ScheduleChange, responses=serializers.ScheduleDetailSerializer, parameters=[IF_MATCH]
    )
    def patch(self, request: Request, **route: str) -> Response:
        """Edit, pause or resume it. Unless you only pause it, it runs with your rights from now on."""
        access, schedule = find_to_change(request, **route)
        values = serializers.ScheduleChange.checked(request.data, partial=True).validated_data
        return _detail(request, route, actions.change_schedule(access, schedule, values, if_match(request)))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, **route: str) -> Response:
        """Delete the schedule. Its jobs stay."""
        actions.delete_schedule(*find(request, **route))
        return Response(status=204)


class RunNow(APIView):
    @extend_schema(request=None, responses=ACCEPTED)
    def post(self, request: Request, **route: str) -> Response:
        """Start a run at once. The operation's `target` names the job."""
        return accepted(actions.run_now(*find(request, **route)))


class TickList(generics.GenericAPIView[Tick]):
    serializer_class = serializers.TickSerializer
    queryset = Tick.objects.none()

    @extend_schema(responses=serializers.TickSerializer(many=True))
    def get(self, request: Request, **route: str) -> Response:
        """What came of its latest ticks, newest first."""
        access, schedule = find(request, **route)
        outcomes: Any = list(queries.outcomes(access, schedule.cluster, schedule.ticks.all()).values())
        page = self.paginate_queryset(outcomes)
        return self.get_paginated_response(self.get_serializer(page, many=True).data)
