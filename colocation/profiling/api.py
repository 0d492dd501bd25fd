from dataclasses import dataclass
from datetime import datetime
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from colocation.core.amounts import Amounts
from colocation.core.proposals import PROPOSED, answer
from colocation.profiling import actions, queries
from colocation.profiling.views import buffer_in
from colocation.workloads.api import GROUP
from colocation.workloads.registry import find_workload
from console.accounts.roles import Role
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.responses import DRY_RUN, DataclassListView, dataclass_response, serializer_for
from console.web.pages.rendering import locate

_BUFFER = OpenApiParameter("buffer_percent", int, description="In place of the cluster's own.")


@dataclass(frozen=True)
class ProfilingState:
    enabled: bool
    namespaces: list[str]
    buffer_percent: int
    source: str
    problem: str
    sampled_at: datetime | None
    saving: Amounts
    shortfall: Amounts


@dataclass(frozen=True)
class WorkloadProfile:
    recommendations: list[queries.Recommendation]
    usage: list[queries.ContainerUsage]


class Settings(APIView):
    @extend_schema(responses=serializer_for(ProfilingState))
    def get(self, request: Request, cluster: str) -> Response:
        """Profiling's settings, with totals for the workloads that the caller may see."""
        access, found = locate(request, cluster)
        held = queries.profiling_of(found)
        totals = queries.totals(
            queries.recommendations(found, queries.profiled_workloads(access, found), held.buffer_percent)
        )
        namespaces = [name for name in held.namespaces if access.can(Role.VIEWER, found, name)]
        problem = held.problem if access.can(Role.VIEWER, found) else ""
        state = ProfilingState(
            held.enabled, namespaces, held.buffer_percent, held.source, problem, held.sampled_at, **vars(totals)
        )
        # The revision would let the hidden namespaces be guessed, and only operators edit.
        may_edit = access.can(Role.OPERATOR, found)
        return (
            with_etag(dataclass_response(state), actions.settings_revision(held))
            if may_edit
            else dataclass_response(state)
        )

    @extend_schema(request=actions.ProfilingSchema, responses=serializer_for(ProfilingState), parameters=[IF_MATCH])
    def patch(self, request: Request, cluster: str) -> Response:
        """Switch profiling on or off, or change its namespaces or its buffer."""
        access, found = locate(request, cluster)
        access.require(Role.OPERATOR, found)
        actions.configure(
            access, found, actions.ProfilingSchema.checked(request.data).validated_data, if_match(request)
        )
        return self.get(request, cluster)


@extend_schema(parameters=[_BUFFER])
class Recommendations(DataclassListView):
    """The recommended requests of each container, in cores and bytes."""

    serializer_class = serializer_for(queries.Recommendation)
    filter_by = ("namespace", "kind")
    search_in = ("name", "container")
    order_by = ("name", "namespace", "kind", "replicas")
    own_parameters = ("buffer_percent",)

    def get_queryset(self) -> Any:
        access, found = locate(self.request, self.kwargs["cluster"])
        return queries.recommendations(
            found, queries.profiled_workloads(access, found), buffer_in(self.request.query_params, found)
        )


class OfWorkload(APIView):
    @extend_schema(responses=serializer_for(WorkloadProfile), parameters=[GROUP, _BUFFER])
    def get(self, request: Request, cluster: str, **route: str) -> Response:
        """One workload's recommendations, with its usage by the hour."""
        access, found = locate(request, cluster)
        workload = find_workload(access, found, **route, group=request.query_params.get("group", ""))
        advised = queries.recommendations(found, [workload], buffer_in(request.query_params, found))
        return dataclass_response(WorkloadProfile(advised, queries.usage_of(found, workload)))

    @extend_schema(request=None, responses=PROPOSED, parameters=[GROUP, _BUFFER, DRY_RUN])
    def post(self, request: Request, cluster: str, **route: str) -> Response:
        """Set its requests as recommended."""
        access, found = locate(request, cluster)
        workload = find_workload(access, found, **route, group=request.query_params.get("group", ""))
        return answer(request, actions.propose(access, found, workload, buffer_in(request.query_params, found)))
