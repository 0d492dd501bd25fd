"""What the admin panel's pages share: they show only the columns that they name, and most change nothing."""

from typing import Any, TypeVar

from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import BinaryField, JSONField, Model, Q, QuerySet
from django.forms import ModelForm
from django.http import HttpRequest, HttpResponse

from console.accounts.access import Access
from console.core.problems import Conflict, Refused
from console.database.long_lists import FEW_ROWS
from console.database.trigrams import TrigramIndex
from console.sealed import SealedField
from console.web.pages.query_limits import check_number_of, check_search

M = TypeVar("M", bound=Model)
_REFUSAL = "raydeck.refusal"


class BaseAdmin(admin.ModelAdmin[M]):
    details: tuple[str, ...] = ()
    """Shown on a row's own page, after the list's columns. A new column stays hidden until it is named."""

    def get_fields(self, request: HttpRequest, obj: M | None = None) -> Any:
        return self.fields or [*self.list_display, *self.details]

    def get_queryset(self, request: HttpRequest) -> QuerySet[M]:
        """Without the large columns that no page shows, such as uploaded code."""
        large = {field.name for field in self.opts.fields if isinstance(field, SealedField | BinaryField | JSONField)}
        return super().get_queryset(request).defer(*large - {*self.details})

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[QuerySet[M], bool]:
        check_search(search_term, "q")
        return super().get_search_results(request, queryset, search_term)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        for name, values in request.GET.lists():
            check_number_of(values[-1].split(".") if name == "o" else values, name)
        return super().get_changelist_instance(request)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django would filter by any column, which tells a hidden one letter by letter."""
        offered = [name for name in self.list_filter if isinstance(name, str)]
        suffixes = ("", "__exact", "__id__exact", "__isnull", "__gte", "__lt")
        return lookup in {name + suffix for name in offered for suffix in suffixes}


class ReadOnlyAdmin(BaseAdmin[M]):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False


class LongAdmin(ReadOnlyAdmin[M]):
    """For a table that only grows."""

    text_index: TrigramIndex
    """It must hold all of `search_fields`."""
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[QuerySet[M], bool]:
        """Each word must match, so one that is rare spares reading the table."""
        found, has_duplicates = super().get_search_results(request, queryset, search_term)
        words = [word for word in search_term.split() if not {*word} & {*"\"'\\"}]
        rare = next(filter(None, (self.text_index.few_candidates(word, FEW_ROWS) for word in words)), Q())
        return found.filter(rare), has_duplicates


class ActingAdmin(BaseAdmin[M]):
    """Changes go through the same actions as those of pages and the API, and so get their rules and audit records."""

    def save(self, access: Access, row: M | None, values: dict[str, Any]) -> M:
        raise NotImplementedError

    def remove(self, access: Access, row: M) -> None:
        raise NotImplementedError

    def save_model(self, request: HttpRequest, obj: M, form: Any, change: bool) -> None:
        obj.pk = self.save(Access.of(request), obj if change else None, form.cleaned_data).pk

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """The action has saved the related rows too."""

    def delete_model(self, request: HttpRequest, obj: M) -> None:
        self.remove(Access.of(request), obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[M]) -> None:
        for row in queryset:
            self.delete_model(request, row)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """What belongs to a row goes with it, even if it cannot be deleted by itself."""
        rows, counts, forbidden, protected = super().get_deleted_objects(objs, request)
        return rows, counts, forbidden & {self.opts.verbose_name}, protected

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """An action's refusal is shown above what was typed."""
        try:
            return super().changeform_view(request, *args, **kwargs)
        except (Refused, Conflict) as refusal:
            request.META[_REFUSAL] = str(refusal)
            return super().changeform_view(request, *args, **kwargs)

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> type[ModelForm[M]]:
        def refuse(_form: object) -> None:
            raise ValidationError(request.META[_REFUSAL])

        form = super().get_form(request, *args, **kwargs)
        return type(form.__name__, (form,), {"clean": refuse}) if _REFUSAL in request.META else form
