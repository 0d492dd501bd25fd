import re
from collections.abc import Sequence
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.functional import cached_property
from rest_framework.exceptions import ValidationError
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request

from console.core.messages import gettext as _
from console.database.long_lists import LongList

T = TypeVar("T")
PAGE_SIZE = 50
COUNTED_BY = 1000
_WHOLE_NUMBER = "[1-9][0-9]{0,8}"


class Pagination(PageNumberPagination):
    page_size = PAGE_SIZE
    page_size_query_param = "page_size"
    max_page_size = 500

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any] | None:
        """DRF would take a size that it cannot read for the usual one."""
        for name in ("page", "page_size"):
            if not re.fullmatch(_WHOLE_NUMBER, request.query_params.get(name) or "1"):
                raise ValidationError({name: _("Write a whole number, from 1 up.")})
        return super().paginate_queryset(queryset, request, view)

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        whole = {"type": "integer", "minimum": 1, "maximum": 10**9 - 1}
        return [parameter | {"schema": whole} for parameter in super().get_schema_operation_parameters(view)]


class LongPaginator(Paginator):  # type: ignore[type-arg]  # not generic when it runs
    """Counts to the next thousand after the page that is asked for, so that there is always a next page to go to."""

    def __init__(self, rows: LongList[Any], size: int, number: int | None) -> None:
        """With no number, it counts every row."""
        super().__init__(rows, size)  # type: ignore[arg-type]  # only `count` would need its length
        self._rows, self._limit = rows, number and (number * size // COUNTED_BY + 1) * COUNTED_BY

    @cached_property
    def _counted(self) -> int:
        return self._rows.count_up_to(self._limit and self._limit + 1)

    @cached_property
    def count(self) -> int:
        return min(self._counted, self._limit or self._counted)

    @property
    def has_more(self) -> bool:
        """Whether there are more rows than `count`."""
        return self._counted > self.count


def long_page_of(request: HttpRequest, rows: LongList[Any]) -> Page[Any]:
    number = page_asked_for(request)
    return LongPaginator(rows, PAGE_SIZE, number).get_page(number)


def page_asked_for(request: HttpRequest) -> int:
    page = request.GET.get("page", "")
    return int(page) if re.fullmatch(_WHOLE_NUMBER, page) else 1


def page_of(request: HttpRequest, items: "QuerySet[Any, T] | Sequence[T]", size: int = PAGE_SIZE) -> Page[T]:
    """A page number out of range gives the nearest page, since a live list can shrink under its reader."""
    return Paginator(items, size).get_page(request.GET.get("page"))
