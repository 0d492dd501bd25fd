import re
from collections.abc import Sequence
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from rest_framework.exceptions import ValidationError
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request

from console.core.messages import gettext as _

T = TypeVar("T")
PAGE_SIZE = 50


class Pagination(PageNumberPagination):
    page_size = PAGE_SIZE
    page_size_query_param = "page_size"
    max_page_size = 500

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any] | None:
        """DRF would take a size that it cannot read for the usual one."""
        for name in ("page", "page_size"):
            if not re.fullmatch("[1-9][0-9]{0,8}", request.query_params.get(name) or "1"):
                raise ValidationError({name: _("Write a whole number, from 1 up.")})
        return super().paginate_queryset(queryset, request, view)

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        whole = {"type": "integer", "minimum": 1, "maximum": 10**9 - 1}
        return [parameter | {"schema": whole} for parameter in super().get_schema_operation_parameters(view)]


def page_of(request: HttpRequest, items: "QuerySet[Any, T] | Sequence[T]", size: int = PAGE_SIZE) -> Page[T]:
    """A page number out of range gives the nearest page, since a live list can shrink under its reader."""
    return Paginator(items, size).get_page(request.GET.get("page"))
