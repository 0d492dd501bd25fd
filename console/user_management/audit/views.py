"""The audit log's page, its API routes and its export."""

from urllib.parse import urlencode

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request

from console.accounts.access import Access
from console.accounts.models import AuditRecord
from console.user_management.audit.export import COLUMNS, MEDIA_TYPES, exported
from console.user_management.audit.queries import AuditFilter, audit_records
from console.user_management.audit.titles import TITLES, TITLES_BY_TOPIC
from console.web.api.long_lists import LongListView
from console.web.api.responses import FileView
from console.web.forms.serializers import Schema
from console.web.pages.pagination import long_page_of
from console.web.pages.rendering import render_page


def audit(request: HttpRequest) -> HttpResponse:
    found = AuditFilter(request.GET, audit_records(Access.of(request)))
    page = None if found.errors else long_page_of(request, found.long_list())
    action = request.GET.get("action", "")
    context = {
        "page": page,
        "records": [(record, TITLES.get(record.action)) for record in page or []],
        "topics": TITLES_BY_TOPIC,
        # A record outlives the release that wrote it, and so may have an action that is no longer listed.
        "unlisted_action": "" if action in TITLES else action,
        "errors": found.errors,
        "query": urlencode({name: request.GET[name] for name in found.filters if request.GET.get(name)}),
    }
    return render_page(request, "audit/list.html", context)


class AuditRecordSerializer(serializers.ModelSerializer[AuditRecord]):
    class Meta:
        model = AuditRecord
        fields = COLUMNS


class ExportQuery(Schema):
    file = serializers.ChoiceField(list(MEDIA_TYPES), default="csv")


class _Records(generics.GenericAPIView[AuditRecord]):
    serializer_class = AuditRecordSerializer
    filterset_class = AuditFilter
    queryset = AuditRecord.objects.none()

    def get_queryset(self) -> QuerySet[AuditRecord]:
        return audit_records(Access.of(self.request))


class AuditList(_Records, LongListView):
    """Who did what, newest first. For administrators."""


class AuditExport(FileView, _Records):
    pagination_class = None
    own_parameters = ("file",)

    @extend_schema(
        parameters=[ExportQuery, OpenApiParameter("ordering", exclude=True)],
        responses={(200, "text/csv"): str, (200, "application/jsonl"): str},
        filters=True,
    )
    def get(self, request: Request) -> HttpResponseBase:
        """Every record that the filters leave, oldest first, as CSV or JSON Lines."""
        records = self.filter_queryset(self.get_queryset())
        file_type = ExportQuery.checked(request.query_params).validated_data["file"]
        Access.of(request).audit("audit.export", file_type, after=request.query_params.dict())
        headers = {"Content-Disposition": content_disposition_header(True, f"raydeck-audit.{file_type}") or ""}
        return StreamingHttpResponse(exported(records, file_type), MEDIA_TYPES[file_type], headers=headers)
