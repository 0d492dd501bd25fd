from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.mirror.models import MirroredObject
from console.mirror.queries import RowList
from console.mirror.serializers import FreshnessSerializer
from ray_mgmt.fleet.queries import FleetJobFilter, FleetRayJobFilter, fleet_overview, outdated, visible_jobs
from ray_mgmt.objects.list_api import WorkloadRowSerializer
from ray_mgmt.overview.activity import findings_across, set_clusters
from ray_mgmt.overview.serializers import AllocatableSerializer, AmountSerializer, AtWorkSerializer
from ray_mgmt.web.jobs_api import JobListView, JobSerializer


class ClusterTotalsSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(source="cluster.name")
    failing = serializers.IntegerField(source="counts.failing")
    waiting = serializers.IntegerField(source="counts.waiting")
    running = serializers.IntegerField(source="counts.running")
    reserved = AmountSerializer(help_text="The requests of Ray's pods that are on a node.")
    capacity = AllocatableSerializer(allow_null=True, help_text="The nodes'. Null without a role on the whole cluster.")
    freshness = FreshnessSerializer()


class FleetOverviewSerializer(AtWorkSerializer):
    clusters = ClusterTotalsSerializer(many=True)


class FleetJobSerializer(WorkloadRowSerializer):
    cluster = serializers.CharField(source="cluster.name")

    class Meta(WorkloadRowSerializer.Meta):
        fields = ["cluster", *WorkloadRowSerializer.Meta.fields]


class JobOnClusterSerializer(JobSerializer):
    cluster = serializers.CharField(source="cluster.name")


class FleetOverview(APIView):
    @extend_schema(operation_id="fleet_overview", responses=FleetOverviewSerializer)
    def get(self, request: Request) -> Response:
        """What is failing, waiting and running on all your clusters, and who holds their GPUs."""
        return Response(FleetOverviewSerializer(fleet_overview(Access.of(request))).data)


class FleetRayJobs(generics.ListAPIView[MirroredObject]):
    """The RayJobs of all your clusters, newest first. `outdated` names the clusters whose data is not current."""

    serializer_class = FleetJobSerializer
    queryset = MirroredObject.objects.none()
    filterset_class = FleetRayJobFilter

    def get_queryset(self) -> QuerySet[MirroredObject]:
        self.access = Access.of(self.request)
        self.clusters = list(self.access.clusters())
        return visible_jobs(self.access, self.clusters)

    @extend_schema(operation_id="fleet_rayjobs_list")
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        found: Any = RowList(self.filter_queryset(self.get_queryset()))
        page: Sequence[MirroredObject] = self.paginate_queryset(found) or []
        set_clusters(page, self.clusters)
        context = {"findings": findings_across(self.access, page)}
        response = self.get_paginated_response(FleetJobSerializer(page, many=True, context=context).data)
        return _with_outdated(response, self.clusters)


class FleetJobs(JobListView):
    """The jobs of all your clusters, newest first. `outdated` names the clusters whose data is not current."""

    serializer_class = JobOnClusterSerializer
    filterset_class = FleetJobFilter

    @extend_schema(operation_id="fleet_jobs_list")
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        access = Access.of(request)
        clusters = list(access.clusters())
        return _with_outdated(self.list_jobs(access, clusters), clusters)


def _with_outdated(response: Response, clusters: Sequence[Cluster]) -> Response:
    response.data["outdated"] = {name: FreshnessSerializer(state).data for name, state in outdated(clusters).items()}
    return response
