"""Filtering, searching and ordering the API's lists. A name or a value that a list does not know is refused."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import django_filters
from django.conf import settings
from django.core.exceptions import ValidationError as FormError
from django.db.models import F, OrderBy, Q, QuerySet
from django.utils import translation
from django.utils.functional import lazy
from django.utils.translation import gettext_lazy
from django_filters.rest_framework import DjangoFilterBackend
from django_stubs_ext import StrOrPromise
from drf_spectacular.contrib.django_filters import DjangoFilterExtension
from rest_framework.exceptions import ValidationError
from rest_framework.filters import BaseFilterBackend
from rest_framework.request import Request

from console.core.messages import gettext as _
from console.database.long_lists import LongList, MergedList, SearchedList
from console.database.trigrams import TrigramIndex
from console.web.pages.query_limits import check_number_of, check_search

_CHOOSE = gettext_lazy("Choose one of %(allowed)s.")
_ORDER = gettext_lazy("Choose from %(allowed)s. A leading - reverses the order.")


class Filters(DjangoFilterBackend):  # type: ignore[misc]  # the library has no types
    """The filter backend for querysets. A view names in `own_parameters` the parameters that it reads itself."""

    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: Any) -> QuerySet[Any]:
        filters = getattr(self.get_filterset_class(view, queryset), "base_filters", {})
        _refuse_unknown(request, [*filters, *getattr(view, "own_parameters", ())])
        return super().filter_queryset(request, queryset, view)  # type: ignore[no-any-return]


class FiltersDescription(DjangoFilterExtension):  # type: ignore[no-untyped-call]  # untyped in the library
    target_class = "console.web.api.filters.Filters"


class FilterSet(django_filters.FilterSet):  # type: ignore[misc]
    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        # Not the form's errors, since a page leaves out a filter that has one, and would show every row.
        for name, value in self.form.cleaned_data.items():
            if isinstance(self.filters[name], Search):
                check_search(value, name)
            elif isinstance(value, list):
                check_number_of(value, name)
        filtered: QuerySet[Any] = super().filter_queryset(queryset)
        order = filtered.query.order_by or filtered.model._meta.ordering
        # Rows that tie would otherwise move between pages. In the same direction, so that one index can give both.
        return filtered.order_by(*order, "-pk" if order and _descends(order[-1]) else "pk")


class LongFilterSet(FilterSet):
    """For a table that only grows, newest first. Its `search` is an `IndexedSearch`."""

    def long_list(self) -> LongList[Any]:
        """The rows of `qs`, for paging through."""
        rows, search = self.qs, self.filters["search"]
        if not (text := self.form.cleaned_data.get("search")):
            return LongList(rows)
        others = self.data.copy()
        del others["search"]
        among = type(self)(others, self.queryset).qs
        if not (titled := search.titled(text)):
            return SearchedList(among, search.index, text)
        parts = LongList(among.filter(titled)), SearchedList(among, search.index, text, also=~titled)
        return MergedList(rows, *parts)


def _descends(term: Any) -> bool:
    return term.startswith("-") if isinstance(term, str) else bool(getattr(term, "descending", False))


class Search(django_filters.CharFilter):  # type: ignore[misc]
    def __init__(self, *columns: str) -> None:
        super().__init__(help_text=f"Part of: {', '.join(columns)}.")
        self.columns = columns

    def filter(self, queryset: QuerySet[Any], value: str) -> QuerySet[Any]:
        matches = Q(*((f"{column}__icontains", value) for column in self.columns), _connector=Q.OR)
        return queryset.filter(matches) if value else queryset


class IndexedSearch(Search):
    def __init__(self, index: TrigramIndex, **titles: Mapping[str, StrOrPromise]) -> None:
        """`titles` are, for a column of codes, what pages show in their place."""
        super().__init__(*index.columns)
        self.index, self._titles = index, titles

    def filter(self, queryset: QuerySet[Any], value: str) -> QuerySet[Any]:
        return queryset.filter(self.index.contains(value) | self.titled(value)) if value else queryset

    def titled(self, text: str) -> Q:
        """The rows with a code whose title has the text in any language, unless the code itself has it."""
        text, found = text.lower(), Q()
        for column, titles in self._titles.items():
            codes: set[str] = set()
            for language, _name in settings.LANGUAGES:
                with translation.override(language):
                    codes.update(code for code, title in titles.items() if text in title.lower() and text not in code)
            if codes:
                found |= Q((f"{column}__in", sorted(codes)))
        return found


class NameSearch(Search):
    """Searches Kubernetes names, which are in lower case. Folding 10,000 of them would be half of a list's time."""

    def __init__(self) -> None:
        super().__init__("name")

    def filter(self, queryset: QuerySet[Any], value: str) -> QuerySet[Any]:
        return queryset.filter(name__contains=value.lower()) if value else queryset


class OneOf(django_filters.CharFilter):  # type: ignore[misc]
    """A case-insensitive choice. Unlike django-filter's, its error lists the choices."""

    def __init__(self, choices: Iterable[str]) -> None:
        self.allowed = list(dict.fromkeys(choices))
        super().__init__(help_text=f"One of: {', '.join(self.allowed)}.", validators=[self._check])

    def _check(self, value: str) -> None:
        if value.lower() not in self.allowed:
            raise FormError(_CHOOSE % {"allowed": ", ".join(self.allowed)}, "invalid_choice")

    def filter(self, queryset: QuerySet[Any], value: str) -> Any:
        return super().filter(queryset, value.lower())


class Switch(OneOf):
    """A boolean. django-filter's own would ignore a value that it cannot read."""

    def __init__(self) -> None:
        super().__init__(["true", "false"])

    def filter(self, queryset: QuerySet[Any], value: str) -> Any:
        return queryset.filter(**{self.field_name: value.lower() == "true"}) if value else queryset


class Ordering(django_filters.OrderingFilter):  # type: ignore[misc]
    def __init__(self, *columns: str) -> None:
        message = lazy(lambda: _ORDER % {"allowed": ", ".join(columns)}, str)()
        super().__init__(fields=columns, error_messages={"invalid_choice": message})

    def get_ordering_value(self, param: str) -> OrderBy | str:
        # Saying where nulls go would keep an index from giving the order.
        if isinstance(self.parent, LongFilterSet) and not self.model._meta.get_field(param.removeprefix("-")).null:
            return param
        # A time that has not come yet is the latest. Left alone, SQLite and PostgreSQL put it at opposite ends.
        column = F(param.removeprefix("-"))
        return column.desc(nulls_first=True) if param.startswith("-") else column.asc(nulls_last=True)


class ItemFilters(BaseFilterBackend):
    """The filter backend for lists in memory, by the view's `filter_by`, `search_in` and `order_by`."""

    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        query, items = request.query_params, queryset
        _refuse_unknown(request, [*self._parameters(view), *view.own_parameters])
        for name in view.filter_by:
            if value := query.get(name):
                items = [item for item in items if getattr(item, name) == value]
        if text := query.get("search"):
            items = searched(items, text, view.search_in)
        for term in reversed(query["ordering"].split(",") if query.get("ordering") else []):
            if term.removeprefix("-") not in view.order_by:
                raise ValidationError({"ordering": _ORDER % {"allowed": ", ".join(view.order_by)}}, "invalid_choice")
            items = sorted(items, key=attrgetter(term.removeprefix("-")), reverse=term.startswith("-"))
        return items

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        return [
            {"name": name, "in": "query", "description": description, "schema": {"type": "string"}}
            for name, description in self._parameters(view).items()
        ]

    def _parameters(self, view: Any) -> dict[str, str]:
        named = dict.fromkeys(view.filter_by, "Exactly this.")
        if view.search_in:
            named["search"] = f"Part of: {', '.join(view.search_in)}."
        if view.order_by:
            named["ordering"] = f"Of: {', '.join(view.order_by)}. A leading - reverses."
        return named


def searched(items: Iterable[Any], text: str, attributes: Sequence[str]) -> list[Any]:
    check_search(text)
    return [item for item in items if any(text.lower() in str(getattr(item, name)).lower() for name in attributes)]


def _refuse_unknown(request: Request, filters: Iterable[str]) -> None:
    """A misspelt filter would give every row, which a script may go on to delete."""
    known = [*filters, "page", "page_size"]
    if unknown := request.query_params.keys() - {*known, "format"}:
        message = _("This parameter is not known. There is: %(names)s.") % {"names": ", ".join(known)}
        raise ValidationError(dict.fromkeys(sorted(unknown), message), "unknown")
