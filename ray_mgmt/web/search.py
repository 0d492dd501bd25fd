"""Ray's objects, past runs and schedules, for the console's search."""

from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar

from django.db.models import Exists, Model, OuterRef, Q, QuerySet
from django.db.models.functions import Length

from console.core.messages import gettext as _
from console.database.long_lists import SearchedList
from console.kube import kinds
from console.mirror.models import MirroredObject
from console.search.finders import OF_EACH_SORT, Finder, Query, SearchHit
from ray_mgmt.core.workloads import WORKLOADS, Workload
from ray_mgmt.history.models import RUN_NAMES, JobRun
from ray_mgmt.history.queries import visible_runs
from ray_mgmt.schedules.models import Schedule

M = TypeVar("M", bound=Model)


def _best(query: Query, among: QuerySet[M], newest_first: str, *columns: str) -> QuerySet[Any]:
    """The shortest names fit best, so that `train-1` is not lost among a thousand longer ones."""
    seen = among.filter(query.access.visible(), cluster__in=query.clusters, name__icontains=query.text)
    best = seen.order_by(Length("name"), newest_first).values("pk")[:OF_EACH_SORT]
    whole = among.model._default_manager.filter(pk__in=best).order_by(Length("name"), newest_first)
    return whole.select_related("cluster").only("cluster__name", "namespace", "name", *columns)


def _objects(workload: Workload, query: Query) -> Iterator[SearchHit]:
    kind = workload.kind.name
    for row in _best(query, MirroredObject.objects.filter(kind=kind), "-created_at", "status"):
        url = workload.url(row.cluster, row.namespace, row.name)
        yield SearchHit(kind, kind, row.name, url, row.cluster.name, row.namespace, row.status)


def _runs(query: Query) -> Iterator[SearchHit]:
    """Those of just that name, and the newest whose names contain it.

    Each job comes once, as its last attempt. A RayJob that still exists is found itself.
    """
    job = MirroredObject.objects.filter(cluster=OuterRef("cluster"), uid=OuterRef("owner_uid"), kind=kinds.RAY_JOB.name)
    later = JobRun.objects.filter(
        cluster=OuterRef("cluster"), owner_uid=OuterRef("owner_uid"), attempt__gt=OuterRef("attempt")
    )
    last, found = ~Q(origin=JobRun.Origin.RAY_JOB) | (~Exists(job) & ~Exists(later)), set[JobRun]()
    for cluster in query.clusters:
        runs = visible_runs(query.access, cluster)
        runs = runs.only("cluster__name", "namespace", "name", "status", "origin", "started_at")
        found.update(runs.filter(last, name__in={query.text, query.text.lower()})[:OF_EACH_SORT])
        found.update(SearchedList(runs, RUN_NAMES, query.text, also=last)[:OF_EACH_SORT])
    for run in sorted(found, key=lambda run: (len(run.name), -run.started_at.timestamp())):
        label = _("Run") if run.origin == JobRun.Origin.RAY_JOB else run.get_origin_display()
        yield SearchHit("Run", label, run.name, run.get_absolute_url(), run.cluster.name, run.namespace, run.status)


def _schedules(query: Query) -> Iterator[SearchHit]:
    for item in _best(query, Schedule.objects.all(), "-created_at"):
        yield SearchHit(
            "Schedule", _("Schedule"), item.name, item.get_absolute_url(), item.cluster.name, item.namespace
        )


FINDERS: list[Finder] = [*(partial(_objects, workload) for workload in WORKLOADS.values()), _runs, _schedules]
