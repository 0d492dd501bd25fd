"""The API's lists of Ray objects. `create/api.py` adds their POST."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.utils.functional import cached_property
from drf_spectacular.utils import extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from console.mirror.freshness import freshness
from console.mirror.models import MirroredObject
from console.mirror.queries import RowList
from console.mirror.serializers import FreshnessSerializer, RowSerializer
from console.web.forms.serializers import FindingSerializer
from console.web.pages.rendering import locate
from ray_mgmt.core.workloads import WORKLOADS
from ray_mgmt.objects.queries import WorkloadFilter, findings_in_list, visible_workloads
from ray_mgmt.queues.lines import positions_of
from ray_mgmt.queues.places import priority_in_queue

POSITION_HELP = "Its place in line, from 1. Null unless its status is `queued`."
PRIORITY_HELP = "`low`, `normal`, `high`, or the name of another WorkloadPriorityClass. Null outside Kueue's queues."


class WorkloadRowSerializer(RowSerializer):
    findings = serializers.SerializerMethodField(help_text="What is wrong with it, the gravest first.")
    queue_position = serializers.SerializerMethodField(help_text=POSITION_HELP)
    priority = serializers.SerializerMethodField(help_text=PRIORITY_HELP)

    class Meta(RowSerializer.Meta):
        fields = [*RowSerializer.Meta.fields, "findings", "queue_position", "priority"]

    def get_queue_position(self, row: MirroredObject) -> int | None:
        return self._positions.get(row.uid)

    @cached_property
    def _positions(self) -> dict[str, int | None]:
        """For the whole page at once."""
        return positions_of(self.root.instance or [])

    def get_priority(self, row: MirroredObject) -> str | None:
        return priority_in_queue(row)

    @extend_schema_field(FindingSerializer(many=True))
    def get_findings(self, row: MirroredObject) -> Any:
        return FindingSerializer(self.context["findings"].get(row.uid, []), many=True).data


class WorkloadList(generics.ListAPIView[MirroredObject]):
    """Newest first. `freshness` says whether the list is current."""

    serializer_class = WorkloadRowSerializer
    queryset = MirroredObject.objects.none()
    filterset_class = WorkloadFilter

    def get_queryset(self) -> QuerySet[MirroredObject]:
        self.access, self.cluster = locate(self.request, self.kwargs["cluster"])
        return visible_workloads(self.access, self.cluster, WORKLOADS[self.kwargs["plural"]])

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        found: Any = RowList(self.filter_queryset(self.get_queryset()))
        page: Sequence[MirroredObject] = self.paginate_queryset(found) or []
        context = {"findings": findings_in_list(self.access, self.cluster, page)}
        return self.get_paginated_response(WorkloadRowSerializer(page, many=True, context=context).data)

    def get_paginated_response(self, data: Any) -> Response:
        response = super().get_paginated_response(data)
        state = freshness(self.cluster, WORKLOADS[self.kwargs["plural"]].kind.name)
        response.data["freshness"] = FreshnessSerializer(state).data
        return response
