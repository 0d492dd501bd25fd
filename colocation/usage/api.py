from dataclasses import dataclass
from typing import Any

from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from colocation.core.amounts import Amounts
from colocation.core.nodes import nodes_of
from colocation.core.pages import locate_koordinator
from colocation.usage.balances import NodeBalance
from colocation.usage.history import TIERS, UsageHistory, history_of
from colocation.usage.models import Eviction
from colocation.usage.queries import Balances, node_balance, tier_named
from console.web.api import filters
from console.web.api.responses import DataclassListView, dataclass_response, serializer_for


class EvictionSerializer(serializers.ModelSerializer[Eviction]):
    class Meta:
        model = Eviction
        fields = ["at", "namespace", "pod", "node", "cause"]


@dataclass(frozen=True)
class NodePod:
    namespace: str
    name: str
    qos: str
    requests: Amounts
    batch: Amounts


@dataclass(frozen=True)
class NodeUsage:
    balance: NodeBalance
    pods: list[NodePod]


class Nodes(DataclassListView):
    """Each node's use, in cores and bytes, the hot nodes first."""

    serializer_class = serializer_for(NodeBalance)

    def get_queryset(self) -> Any:
        return Balances.of(locate_koordinator(self.request, self.kwargs["cluster"])[1])


class NodeDetail(APIView):
    @extend_schema(responses=serializer_for(NodeUsage))
    def get(self, request: Request, cluster: str, name: str) -> Response:
        """Its balance, and the pods that hold a share of it."""
        _access, koordinator = locate_koordinator(request, cluster)
        balance, found = node_balance(koordinator, name), nodes_of(koordinator.cluster, [name])
        pods = [
            NodePod(pod.namespace, pod.name, pod.colocation.qos, pod.requests, pod.batch)
            for node in found
            for pod in node.pods
        ]
        return dataclass_response(NodeUsage(balance, sorted(pods, key=lambda pod: (pod.qos, pod.namespace, pod.name))))


class EvictionFilter(filters.FilterSet):
    search = filters.Search("pod")
    ordering = filters.Ordering("at", "namespace", "pod", "node")

    class Meta:
        model = Eviction
        fields = ["namespace", "node", "cause"]


class Evictions(generics.ListAPIView[Eviction]):
    """The recorded evictions, newest first."""

    serializer_class = EvictionSerializer
    queryset = Eviction.objects.none()
    filterset_class = EvictionFilter

    def get_queryset(self) -> Any:
        return Eviction.objects.filter(cluster=locate_koordinator(self.request, self.kwargs["cluster"])[1].cluster)


class Usage(APIView):
    @extend_schema(
        responses=serializer_for(UsageHistory),
        parameters=[
            OpenApiParameter("range", enum=list(TIERS)),
            OpenApiParameter("node", description="All if left out."),
        ],
    )
    def get(self, request: Request, cluster: str) -> Response:
        """Series over time, in cores and bytes."""
        _access, koordinator = locate_koordinator(request, cluster)
        node, tier = request.query_params.get("node", ""), tier_named(request.query_params.get("range"))
        return dataclass_response(history_of(koordinator.cluster, node, tier, timezone.now()))
