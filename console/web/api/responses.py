"""API responses and lists whose serializers are derived from dataclasses."""

from functools import cache
from typing import Any

from drf_spectacular.utils import OpenApiParameter
from rest_framework import generics
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework_dataclasses.serializers import DataclassSerializer

from console.core.findings import Finding
from console.web.api.filters import ItemFilters
from console.web.forms.serializers import FindingSerializer

DRY_RUN = OpenApiParameter("dry_run", bool, description="Only check, and answer 200 with what would change.")


class _DataclassSerializer(DataclassSerializer[Any]):
    serializer_field_mapping = {**DataclassSerializer.serializer_field_mapping, Finding: FindingSerializer}

    @property
    def serializer_dataclass_field(self) -> Any:
        return _DataclassSerializer


@cache
def serializer_for(dataclass_type: type) -> type[DataclassSerializer[Any]]:
    """The serializer class for a dataclass."""
    return type(
        f"{dataclass_type.__name__}Serializer",
        (_DataclassSerializer,),
        {"Meta": type("Meta", (), {"dataclass": dataclass_type})},
    )


def dataclass_response(value: Any, **options: Any) -> Response:
    """A response that holds a dataclass instance."""
    dataclass_type: type = type(value)
    return Response(serializer_for(dataclass_type)(value).data, **options)


class DataclassListView(generics.ListAPIView[Any]):
    """A paginated list of dataclass instances, which `get_queryset` computes."""

    filter_backends = (ItemFilters,)
    filter_by: tuple[str, ...] = ()
    search_in: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()
    own_parameters: tuple[str, ...] = ()


class FileView(APIView):
    """For a route that answers with text or a file. Its errors are JSON, whatever the caller accepts."""

    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple[JSONRenderer, str]:
        return JSONRenderer(), JSONRenderer.media_type
