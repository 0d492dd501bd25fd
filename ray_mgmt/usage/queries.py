"""Reading usage. The database clips each span to the period and to each price, and sums."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import Any, Self

from django.db.models import Case, F, FilteredRelation, FloatField, Q, QuerySet, Sum, Value, When
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce, Greatest, Least
from django.utils import timezone
from django.utils.functional import cached_property
from rest_framework import serializers

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.models import MirroredObject
from ray_mgmt.usage.coverage import SILENCE_SECONDS, is_current
from ray_mgmt.usage.figures import Sums, UsageFigures, UsageGap, UsageRow, UsageSeries
from ray_mgmt.usage.models import FOREVER, HOUR, Gap, Ledger, Price, Span
from ray_mgmt.usage.periods import Period, PeriodSchema, utc


def _priced(cpu: Combinable, memory: Combinable, gpu: Combinable | float = 0.0) -> Combinable:
    return cpu * F("price__cpu") + memory * F("price__memory") + gpu * F("price__gpu")


RATES: dict[str, Combinable] = {
    "cpu_hours": F("cpu"),
    "memory_gib_hours": F("memory"),
    "gpu_hours": F("gpu"),
    "reclaimed_cpu_hours": F("cpu_reclaimed"),
    "reclaimed_memory_gib_hours": F("memory_reclaimed"),
    "cpu_measured_hours": F("cpu_measured"),
    "memory_measured_gib_hours": F("memory_measured"),
    "gpu_measured_hours": F("gpu_measured"),
    "cpu_used_hours": F("cpu_used"),
    "memory_used_gib_hours": F("memory_used"),
    "gpu_used_hours": F("gpu_used"),
    "waiting_hours": F("waiting"),
    "cost": _priced(F("cpu") - F("cpu_reclaimed"), F("memory") - F("memory_reclaimed"), F("gpu")),
    "waste": _priced(F("cpu_idle"), F("memory_idle"), F("gpu_measured") - F("gpu_used")),
    "saved": _priced(F("cpu_reclaimed"), F("memory_reclaimed")),
}
"""What each figure grows by in an hour."""
GROUPS = {
    "cluster": ("cluster",),
    "namespace": ("cluster", "namespace"),
    "person": ("person",),
    "job": ("cluster", "namespace", "kind", "name", "person"),
}
FILTERS = ("namespace", "person", "kind", "name")
_ORDERS = ("cpu_hours", "memory_gib_hours", "gpu_hours", "waiting_hours", "cost", "waste", "saved")


class UsageFilter(PeriodSchema):
    namespace = serializers.CharField(required=False, max_length=63)
    person = serializers.CharField(required=False, max_length=150)
    kind = serializers.ChoiceField(["RayJob", "RayCluster", "RayService"], required=False)
    name = serializers.CharField(required=False, max_length=253)


class UsageQuery(UsageFilter):
    by = serializers.ChoiceField(list(GROUPS), default="namespace")
    ordering = serializers.ChoiceField([sign + name for name in _ORDERS for sign in ("", "-")], default="-cpu_hours")


@dataclass(frozen=True)
class Usage:
    """What one reader may see of a period, on one cluster or on all of theirs."""

    access: Access
    cluster: Cluster | None
    period: Period
    filters: Mapping[str, str] = field(default_factory=dict)
    now: float = field(default_factory=lambda: timezone.now().timestamp())

    @classmethod
    def asked(cls, access: Access, cluster: Cluster | None, values: Mapping[str, Any]) -> Self:
        """`values` are a checked `UsageFilter`'s."""
        return cls(access, cluster, values["period"], {name: values[name] for name in FILTERS if name in values})

    @cached_property
    def clusters(self) -> dict[int, str]:
        if self.cluster:
            return {self.cluster.pk: self.cluster.name}
        return dict(self.access.clusters().values_list("pk", "name"))

    def total(self) -> UsageFigures:
        return UsageFigures.of(self._spans().aggregate(**_sums()))

    def grouped(self, by: str, ordering: str) -> "QuerySet[Span, dict[str, Any]]":
        """For paging. `row` reads an item."""
        figure = F(ordering.removeprefix("-"))
        order = figure.desc(nulls_last=True) if ordering.startswith("-") else figure.asc(nulls_last=True)
        ties = ["cluster_id" if name == "cluster" else name for name in GROUPS[by]]
        groups: QuerySet[Span, dict[str, Any]] = self._spans().values(*GROUPS[by]).annotate(**_sums())
        return groups.order_by(order, *ties)

    def row(self, sums: Sums) -> UsageRow:
        cluster = self.clusters[sums["cluster"]] if "cluster" in sums else None
        return UsageRow.of(sums, cluster=cluster, **{name: sums.get(name) for name in FILTERS})

    def series(self) -> UsageSeries:
        edges = self.period.edges(self.now)
        has_gaps = [False] * (len(edges) - 1)
        for gap in self.gaps:
            for step in _steps(edges, gap.since.timestamp(), gap.until.timestamp()):
                has_gaps[step] = True
        steps = [
            UsageFigures.of(sums) if sums or not has_gap else None
            for sums, has_gap in zip(self._by_step(edges), has_gaps, strict=True)
        ]
        names = [item.name for item in fields(UsageSeries) if item.name in RATES]
        lines: dict[str, Any] = {name: [step and getattr(step, name) for step in steps] for name in names}
        times = [int(edge) for edge in edges[:-1]]
        return UsageSeries(
            step=self.period.step, time_zone=self.period.zone.key, times=times, has_gaps=has_gaps, **lines
        )

    @cached_property
    def gaps(self) -> list[UsageGap]:
        """Clipped to the period and to the namespaces' lives, the latest first."""
        since, until = self.period.since, min(self.period.until, self.now)
        found = list(Gap.objects.filter(cluster__in=self.clusters, end__gt=since, start__lt=until))
        ledgers = {ledger.cluster_id: ledger for ledger in Ledger.objects.filter(cluster__in=self.clusters)}
        for key in self.clusters:
            ledger = ledgers.get(key)
            found.append(
                Gap(cluster_id=key, start=0, end=ledger.began if ledger else FOREVER, reason=Gap.Reason.BEFORE)
            )
            if ledger and not is_current(ledger.seen_until, self.now):
                reason = ledger.trouble or Gap.Reason.WATCHER
                found.append(Gap(cluster_id=key, start=ledger.seen_until, end=FOREVER, reason=reason))
        created = {key: self._namespaces_created(key) for key in self.clusters}
        return [
            UsageGap(self.clusters[gap.cluster_id], utc(start), utc(end), str(gap.reason), gap.get_reason_display())
            for gap in sorted(found, key=lambda gap: -gap.start)
            if (start := max(gap.start, since, created[gap.cluster_id])) < (end := min(gap.end, until))
        ]

    def _namespaces_created(self, cluster_id: int) -> float:
        """When the first of the namespaces in question was made: nothing can be missing from before. 0 if unknown."""
        names, asked = self.access.namespaces(cluster_id), self.filters.get("namespace")
        if asked and (names is None or asked in names):
            names = {asked}
        if not names:
            return 0
        namespaces = MirroredObject.objects.filter(cluster=cluster_id, kind=kinds.NAMESPACE.name, namespace="")
        times = [time.timestamp() for time in namespaces.filter(name__in=names).values_list("created_at", flat=True)]
        if len(times) < len(names):
            return 0
        # A namespace may have been deleted and made again.
        earlier = Span.objects.filter(
            cluster=cluster_id, namespace__in=names, end__range=(self.period.since, min(times))
        )
        return 0 if earlier.exists() else min(times)

    @cached_property
    def _currencies(self) -> dict[int, str]:
        return dict(Price.objects.filter(cluster__in=self.clusters).values_list("cluster", "currency"))

    @property
    def currency(self) -> str | None:
        return next(iter(self._currencies.values()), None)

    @property
    def unpriced_clusters(self) -> list[str]:
        return [name for key, name in self.clusters.items() if key not in self._currencies]

    def _spans(self) -> QuerySet[Span]:
        """Each once for every price of the period, with the part that falls under both as `begins` and `ends`."""
        since, until = self.period.since, self.period.until
        visible = self.access.visible(*self.clusters) if self.clusters else Q(pk__in=[])
        in_period = Q(cluster__prices__until__gt=since, cluster__prices__since__lt=until)
        end = Case(
            When(end__lt=FOREVER, then="end"),
            When(cluster__usage_ledger__seen_until__gt=self.now - SILENCE_SECONDS, then=Value(self.now)),
            default=Coalesce("cluster__usage_ledger__seen_until", "start"),
        )
        return (
            Span.objects.filter(visible, end__gt=since, start__lt=until, **self.filters)
            .alias(price=FilteredRelation("cluster__prices", condition=in_period))
            .annotate(
                begins=Greatest("start", Value(since), Coalesce("price__since", "start")),
                ends=Least(end, Value(until), Coalesce("price__until", "end")),
            )
            .filter(ends__gt=F("begins"))
        )

    def _by_step(self, edges: list[float]) -> list[dict[str, float]]:
        """Most spans lie within one step, and the database sums those. The others are spread here."""
        steps = {end: defaultdict[str, float](float) for _start, end in pairwise(edges)}
        if not steps:
            return []
        next_edge = Case(*(When(start__lt=edge, then=Value(edge)) for edge in edges), output_field=FloatField())
        spans = self._spans().alias(next_edge=next_edge)
        for sums in spans.filter(end__lte=F("next_edge")).values(step=F("next_edge")).annotate(**_sums()):
            _add(steps[sums["step"]], sums, 1)
        crossing = spans.filter(end__gt=F("next_edge")).values(first=F("begins"), last=F("ends"))
        for rates in crossing.annotate(**{name: Sum(rate) for name, rate in RATES.items()}):
            for step in _steps(edges, rates["first"], rates["last"]):
                seconds = min(rates["last"], edges[step + 1]) - max(rates["first"], edges[step])
                _add(steps[edges[step + 1]], rates, seconds / HOUR)
        return [dict(sums) for sums in steps.values()]


def _sums() -> dict[str, Any]:
    return {name: Sum(rate * (F("ends") - F("begins"))) / float(HOUR) for name, rate in RATES.items()}


def _add(into: defaultdict[str, float], sums: Sums, factor: float) -> None:
    for name in RATES:
        if sums[name] is not None:
            into[name] += sums[name] * factor


def _steps(edges: list[float], start: float, end: float) -> range:
    """The steps that this time overlaps."""
    return range(max(bisect_right(edges, start) - 1, 0), min(bisect_left(edges, end), len(edges) - 1))
