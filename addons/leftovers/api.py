from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from addons.leftovers import actions, views
from addons.leftovers.clearing import still_installed
from addons.leftovers.copies import PARTS
from addons.leftovers.items import Category, Report, unconfirmed
from addons.leftovers.models import Copy
from addons.releases.status import AddonState
from addons.web.views import locate_addon
from console.accounts.roles import Role
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import Refused
from console.operations.serializers import ACCEPTED, accepted
from console.web.api.responses import FileView
from console.web.forms.serializers import FindingSerializer


class LeftoverSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    category = serializers.CharField(help_text=", ".join(Category.values))
    kind = serializers.CharField(source="kind.name")
    namespace = serializers.CharField()
    name = serializers.CharField()
    details = serializers.ListField(child=serializers.CharField())
    objects = serializers.IntegerField(help_text="How many objects of a CRD go with it.")
    needs_name = serializers.BooleanField()


class CopySerializer(serializers.ModelSerializer[Copy]):
    class Meta:
        model = Copy
        fields = ["operation", "created_at", "count", "size"]


class Leftovers(generics.GenericAPIView[Any]):
    serializer_class = LeftoverSerializer
    filter_backends = ()

    @extend_schema(operation_id="clusters_addons_leftovers_list", responses=LeftoverSerializer(many=True))
    def get(self, request: Request, **route: str) -> Response:
        """What can be deleted. It asks the cluster. Beside `results`, `findings` says what is not offered, and why."""
        access, state = locate_addon(request, Role.OPERATOR, **route)
        report = actions.find_leftovers(access, state)
        page = self.paginate_queryset(report.offered)  # type: ignore[arg-type]  # DRF pages any sequence
        response = self.get_paginated_response(LeftoverSerializer(page, many=True).data)
        response.data["findings"] = FindingSerializer(_not_offered(state, report), many=True).data
        return response

    @extend_schema(
        responses=ACCEPTED,
        parameters=[
            OpenApiParameter("item", str, many=True, description="An id. With none, all that needs no name is taken."),
            OpenApiParameter("confirm", str, many=True, description="The name of a CRD whose objects may go."),
        ],
    )
    def delete(self, request: Request, **route: str) -> Response:
        """Keep a copy, then delete. Answers 409 while the add-on is installed."""
        access, state = locate_addon(request, Role.OPERATOR, **route)
        query = request.query_params
        # A misspelt `item`, or a `dry_run`, must not end in everything being deleted.
        if unknown := sorted(set(query) - {"item", "confirm"}):
            message = _("This parameter is not known. There is: item, confirm.")
            raise Refused(Finding(code="unknown", field=name, message=message) for name in unknown)
        ids, confirmed = set(query.getlist("item")) or None, set(query.getlist("confirm"))
        report = actions.find_leftovers(access, state)
        operation = actions.clear_leftovers(access, state, report, ids, confirmed)
        spared = [item for item in report.offered if ids is None and item.needs_name and item.name not in confirmed]
        warnings = [replace(unconfirmed(item), severity=Severity.WARNING) for item in spared]
        return accepted(operation, findings=FindingSerializer(warnings, many=True).data)


def _not_offered(state: AddonState, report: Report) -> list[Finding]:
    if report.installed:
        message = still_installed(state.addon, report.installed)
        return [Finding(code="installed", severity=Severity.INFO, message=message)]
    return [
        Finding(code="withheld", severity=Severity.INFO, object=f"{item.kind.name}/{item.name}", message=item.withheld)
        for item in report.withheld
    ]


class Copies(generics.ListAPIView[Copy]):
    """The copies that were kept before deleting, newest first."""

    serializer_class = CopySerializer
    queryset = Copy.objects.none()

    def get_queryset(self) -> QuerySet[Copy]:
        return actions.copies_of(*locate_addon(self.request, Role.OPERATOR, **self.kwargs))


class CopyFile(FileView):
    @extend_schema(responses={(200, "application/yaml"): str}, parameters=[OpenApiParameter("part", str, enum=PARTS)])
    def get(self, request: Request, operation: UUID, **route: str) -> HttpResponse:
        """What that operation deleted, for `kubectl create -f`."""
        return views.download(request, operation, **route)
