from uuid import UUID

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.accounts.system_actors import SYSTEM_ACTORS
from console.operations import actions
from console.operations.actions import find_operation, visible_operations
from console.operations.models import OPERATION_TEXTS, LogLine, Operation, State
from console.operations.serializers import ACCEPTED, LogLineSerializer, OperationSerializer, accepted
from console.web.api import filters
from console.web.api.long_lists import LongListView


class OperationFilter(filters.LongFilterSet):
    cluster = django_filters.CharFilter("cluster_name")
    state = filters.OneOf(State.values)
    search = filters.IndexedSearch(OPERATION_TEXTS, requested_by=SYSTEM_ACTORS)
    ordering = filters.Ordering("created_at", "state", "kind", "namespace", "requested_by")

    class Meta:
        model = Operation
        fields = ["namespace", "kind", "target", "requested_by"]


class OperationList(LongListView):
    """The operations that the caller may see, newest first."""

    serializer_class = OperationSerializer
    queryset = Operation.objects.none()
    filterset_class = OperationFilter

    def get_queryset(self) -> QuerySet[Operation]:
        return visible_operations(Access.of(self.request))


class OperationDetail(APIView):
    @extend_schema(responses=OperationSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """One operation, with its state."""
        return Response(OperationSerializer(find_operation(Access.of(request), id)).data)


class OperationLog(generics.ListAPIView[LogLine]):
    """An operation's log, oldest line first."""

    serializer_class = LogLineSerializer
    queryset = LogLine.objects.none()

    def get_queryset(self) -> QuerySet[LogLine]:
        return find_operation(Access.of(self.request), self.kwargs["id"]).log.all()


class OperationCancel(APIView):
    @extend_schema(request=None, responses=ACCEPTED)
    def post(self, request: Request, id: UUID) -> Response:
        """Stop it, and undo what can be undone."""
        access = Access.of(request)
        return accepted(actions.cancel(access, find_operation(access, id)))


class OperationRetry(APIView):
    @extend_schema(request=None, responses=ACCEPTED)
    def post(self, request: Request, id: UUID) -> Response:
        """Run a failed or cancelled operation again, as a new one. 409 if its target has changed since."""
        access = Access.of(request)
        return accepted(actions.retry(access, find_operation(access, id)))
