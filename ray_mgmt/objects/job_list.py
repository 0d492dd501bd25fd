"""The one list of jobs: RayJobs from the mirror, and from the history those that were sent straight to Ray."""

from collections.abc import Sequence
from typing import Any

import django_filters
from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Exists, F, OuterRef, Q, QuerySet, UUIDField, Value
from django.db.models.functions import Cast
from django.http import HttpRequest
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema_field

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.models import MirroredObject
from console.mirror.queries import RowList, has_labels
from console.web.api import filters
from console.web.pages.pagination import page_of
from ray_mgmt.core.workloads import RAY_JOBS
from ray_mgmt.history.labels import is_label_name
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.queries import listed_direct_runs
from ray_mgmt.history.retention import oldest_kept
from ray_mgmt.objects.job_rows import render_rows
from ray_mgmt.objects.jobs import Job, JobSource, jobs_of, owners_of

STATUSES = (*RAY_JOBS.statuses, JobRun.Status.LOST.value, JobRun.Status.ENDED.value)
_MOST_LABELS = 10


def _label_in(text: str) -> dict[str, str]:
    """Empty unless the text is `name=value`."""
    name, equals, value = text.partition("=")
    return {name: value} if equals and is_label_name(name) else {}


class _LabelsField(forms.MultipleChoiceField):
    def validate(self, value: list[str]) -> None:
        if len(value) > _MOST_LABELS or not all(_label_in(text) and text.isprintable() for text in value if text):
            message = _("Write name=value, for at most %(count)d labels.") % {"count": _MOST_LABELS}
            raise ValidationError(message, "invalid")


@extend_schema_field({"type": "array", "items": {"type": "string"}})
class _Labels(django_filters.Filter):  # type: ignore[misc]  # the library has no types
    field_class = _LabelsField

    def filter(self, queryset: QuerySet[Any], value: list[str] | None) -> QuerySet[Any]:
        return queryset.filter(*(has_labels(_label_in(text)) for text in value or ()))


class _NameOrLabel(filters.NameSearch):
    def filter(self, queryset: QuerySet[Any], value: str) -> QuerySet[Any]:
        if label := _label_in(value):
            return queryset.filter(has_labels(label))
        # Ray's IDs have capitals.
        return queryset.filter(name__icontains=value) if queryset.model is JobRun else super().filter(queryset, value)


class _Mine(filters.Switch):
    def filter(self, queryset: QuerySet[Any], value: str) -> QuerySet[Any]:
        if value.lower() != "true":
            return queryset
        name = Access.of(self.parent.request).name
        if queryset.model is JobRun:
            return queryset.filter(submitter=name)
        runs = JobRun.objects.filter(cluster=OuterRef("cluster"), owner_uid=OuterRef("uid"))
        # Most jobs are sure to have a run, and an index alone says which.
        doubtful = queryset.exclude(status__in=("running", "succeeded"), created_at__gte=oldest_kept())
        unrecorded = owners_of(doubtful.filter(~Exists(runs)).exclude(summary__operation="").order_by("created_at"))
        own = [uid for uid, owner in unrecorded.items() if owner == name]
        # From the user's runs to their rows, and not from every row to its runs. The index of UIDs needs the clusters.
        every = MirroredObject.objects.filter(cluster__in=Cluster.objects.values("pk"))
        run_by_user = every.filter(uid__in=JobRun.objects.filter(submitter=name).values("owner_uid"))
        return queryset.filter(pk__in=run_by_user.values("pk").union(every.filter(uid__in=own).values("pk"), all=True))


class JobFilter(filters.FilterSet):
    """For each of `job_sources` in turn. `mine` comes last, so that it looks only at what the others have left."""

    namespace = django_filters.CharFilter()
    status = filters.OneOf(STATUSES)
    search = _NameOrLabel()
    label = _Labels(help_text="`name=value`. Repeat it for jobs that have all of several.")
    ordering = filters.Ordering("name", "namespace", "status", "created_at")
    mine = _Mine()

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.order_by("-created_at"))


def job_sources(access: Access, clusters: Sequence[Cluster]) -> tuple[QuerySet[MirroredObject], QuerySet[JobRun]]:
    visible = visible_on(access, clusters)
    return (
        MirroredObject.objects.filter(visible, kind=kinds.RAY_JOB.name).defer("body"),
        listed_direct_runs(clusters, visible).annotate(created_at=F("started_at")),
    )


def visible_on(access: Access, clusters: Sequence[Cluster]) -> Q:
    """Given no cluster, `Access.visible` would take every one, even those that have been removed."""
    return access.visible(*(cluster.pk for cluster in clusters)) if clusters else Q(pk__in=[])


class JobList(Sequence[Job]):
    """For paging through both sources, which have the same order. A slice sorts keys, and reads only their rows."""

    def __init__(
        self, access: Access, clusters: Sequence[Cluster], rows: QuerySet[MirroredObject], runs: QuerySet[JobRun]
    ) -> None:
        self._access, self._clusters, self._rows, self._runs = access, clusters, rows, runs
        self._ray_jobs = RowList(rows)

    def __len__(self) -> int:
        return len(self._ray_jobs) + self._run_count

    @cached_property
    def _run_count(self) -> int:
        return self._runs.count()

    def __getitem__(self, which: Any) -> Any:
        if not isinstance(which, slice):
            return self[which : which + 1 or None][0]
        sources = self._merged(*which.indices(len(self))[:2]) if self._run_count else self._ray_jobs[which]
        return jobs_of(self._access, self._clusters, sources)

    def _merged(self, start: int, stop: int) -> list[JobSource]:
        order = [_as_text(term) for term in self._rows.query.order_by[:-1]]
        columns = [*dict.fromkeys(term.removeprefix("-") for term in order), "row_id", "run_id"]
        sign = "-" if order[-1].startswith("-") else ""
        of_rows = self._rows.annotate(row_id=F("pk"), run_id=Cast(Value(None), UUIDField()))
        of_runs = self._runs.annotate(row_id=Value(0), run_id=F("pk"))
        both = of_rows.order_by().values_list(*columns).union(of_runs.order_by().values_list(*columns), all=True)
        ordered, count = both.order_by(*order, f"{sign}row_id", f"{sign}run_id"), len(self)
        keys = list(ordered.reverse()[count - stop : count - start])[::-1] if start > count / 2 else ordered[start:stop]
        wanted = [run_id or row_id for *_sorted_by, row_id, run_id in keys]
        read: dict[Any, JobSource] = {
            **MirroredObject.objects.defer("body").in_bulk([key for key in wanted if isinstance(key, int)]),
            **JobRun.objects.defer("timeline", "events").in_bulk([key for key in wanted if not isinstance(key, int)]),
        }
        return [read[key] for key in wanted if key in read]


def list_context(
    request: HttpRequest,
    access: Access,
    clusters: Sequence[Cluster],
    filterset: type[JobFilter],
    *,
    ticks: bool = False,
) -> dict[str, Any]:
    """For `ray/jobs/table.html`, and the filters above it. A list that can be filtered by cluster names each job's."""
    query = request.GET
    rows, runs = (filterset(query, source, request=request).qs for source in job_sources(access, clusters))
    page = page_of(request, JobList(access, clusters, rows, runs))
    columns = RAY_JOBS.columns if query.get("columns") else ()
    return {
        "rows": page,
        "rendered_rows": render_rows(page, columns, ticks=ticks, clusters="cluster" in filterset.base_filters),
        "statuses": STATUSES,
        "search_hint": _("Name or label=value"),
        "search_label": _("Search by name or label"),
        "label_filters": query.getlist("label"),
        "columns": columns,
        "filtered": any(query.get(name) for name in filterset.base_filters if name != "ordering"),
    }


def _as_text(term: Any) -> str:
    return term if isinstance(term, str) else "-" * term.descending + str(term.expression.name)
