"""Searching the audit log."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import django_filters
from django import forms
from django.db.models import QuerySet, Value
from django.db.models.functions import Upper
from django.utils.dateparse import parse_datetime

from console.accounts.access import Access
from console.accounts.models import AUDIT_TEXTS, AuditRecord
from console.accounts.roles import Role
from console.accounts.system_actors import SYSTEM_ACTORS
from console.clusters.models import Cluster, name_or_former_name
from console.core.messages import gettext as _
from console.user_management.audit.titles import TITLES
from console.web.api import filters


class _AsTypedField(forms.DateTimeField):
    """Naive unless the text names an offset. Django's own would put it in the server's zone."""

    def to_python(self, value: Any) -> datetime | None:
        moment: datetime | None = super().to_python(value)
        return moment and (parse_datetime(value.strip()) or moment.replace(tzinfo=None))


class _AsTypedFilter(django_filters.DateTimeFilter):  # type: ignore[misc]  # the library has no types
    field_class = _AsTypedField


class _ZonedForm(forms.Form):
    """Reads `since` and `until` in `time_zone`."""

    def clean_time_zone(self) -> ZoneInfo:
        try:
            return ZoneInfo(self.cleaned_data["time_zone"] or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            message = _("This time zone is not known. Write one such as Asia/Shanghai.")
            raise forms.ValidationError(message, "invalid") from None

    def clean(self) -> None:
        zone = self.cleaned_data.pop("time_zone", UTC)
        for name in ("since", "until"):
            if moment := self.cleaned_data.get(name):
                try:
                    self.cleaned_data[name] = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
                except OverflowError:
                    self.add_error(name, forms.ValidationError(self.fields[name].error_messages["invalid"], "invalid"))


class AuditFilter(filters.LongFilterSet):
    search = filters.IndexedSearch(AUDIT_TEXTS, action=TITLES, actor=SYSTEM_ACTORS)
    actor = django_filters.CharFilter(method="of_actor", help_text="A username, in any case of letters.")
    cluster = django_filters.CharFilter(method="of_cluster", help_text="A renamed one is found under all its names.")
    refused = filters.Switch()
    since = _AsTypedFilter("at", "gte", help_text="A date or a time, in time_zone unless it names an offset.")
    until = _AsTypedFilter("at", "lt", help_text="Likewise. It is not included.")
    time_zone = django_filters.CharFilter("at", max_length=64, help_text="Such as Asia/Shanghai. UTC by default.")
    ordering = filters.Ordering("at", "actor", "action")

    class Meta:
        model = AuditRecord
        form = _ZonedForm
        fields = ["actor", "action", "cluster", "namespace"]

    def of_actor(self, records: QuerySet[AuditRecord], _field: str, name: str) -> QuerySet[AuditRecord]:
        # On SQLite `iexact` is a LIKE, which no index serves.
        return records.alias(capitals=Upper("actor")).filter(capitals=Upper(Value(name)))

    def of_cluster(self, records: QuerySet[AuditRecord], _field: str, name: str) -> QuerySet[AuditRecord]:
        # Removed clusters too.
        pairs = Cluster._base_manager.filter(name_or_former_name(name)).values_list("name", "former_names__name")
        return records.filter(cluster__in={name, *(known for pair in pairs for known in pair if known)})


def audit_records(access: Access) -> QuerySet[AuditRecord]:
    access.require(Role.ADMINISTRATOR)
    return AuditRecord.objects.order_by("-at")
