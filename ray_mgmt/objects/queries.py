"""Ray objects as a user may see them, from the mirror."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

import django_filters
from django.db.models import QuerySet
from django.utils.functional import cached_property

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Missing, Unavailable
from console.kube import kinds
from console.kube.objects import Object
from console.mirror.freshness import Freshness, freshness
from console.mirror.models import MirroredObject
from console.mirror.queries import events_about, rows
from console.mirror.summaries import EventSummary
from console.web.api import filters
from ray_mgmt.core import specs
from ray_mgmt.core.kueue import without_other_queues
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.core.summaries import RaySummary
from ray_mgmt.core.workloads import BY_KIND, RAY_CLUSTERS, Workload
from ray_mgmt.diagnosis.masking import Mask
from ray_mgmt.diagnosis.queries import findings_by_uid, findings_of
from ray_mgmt.history.queries import runs_of
from ray_mgmt.history.run_detail import VisibleRun
from ray_mgmt.queues import preemption
from ray_mgmt.queues.entries import entries_of
from ray_mgmt.queues.places import Place, place_of, priority_in_queue


class WorkloadFilter(filters.FilterSet):
    namespace = django_filters.CharFilter()
    status = filters.OneOf(status for workload in BY_KIND.values() for status in workload.statuses)
    search = filters.NameSearch()
    ordering = filters.Ordering("name", "namespace", "status", "created_at")

    def filter_queryset(self, queryset: QuerySet[MirroredObject]) -> QuerySet[MirroredObject]:
        return super().filter_queryset(queryset.order_by("-created_at"))


def visible_workloads(access: Access, cluster: Cluster, workload: Workload) -> QuerySet[MirroredObject]:
    return rows(cluster, workload.kind.name).filter(access.visible(cluster.pk))


def findings_in_list(access: Access, cluster: Cluster, page: Iterable[MirroredObject]) -> dict[str, list[Finding]]:
    """By uid."""
    return findings_by_uid(page, cache(lambda namespace: not access.can(Role.DEVELOPER, cluster, namespace)))


def no_such(workload: Workload, namespace: str, name: str) -> Missing:
    message = _("There is no %(kind)s called “%(name)s” in %(namespace)s. It may have been deleted.")
    return Missing(message % {"kind": workload.kind.name, "name": name, "namespace": namespace})


@dataclass(frozen=True)
class RayObject(RelatedObjects):
    """One Ray object as one user may see it."""

    access: Access

    @classmethod
    def find(cls, access: Access, cluster: Cluster, workload: Workload, namespace: str, name: str) -> "RayObject":
        named = visible_workloads(access, cluster, workload).filter(namespace=namespace, name=name)
        if row := named.defer(None).order_by("created_at").last():
            return cls(cluster, row, access)
        if not (state := freshness(cluster, workload.kind.name)).current:
            raise Unavailable(" ".join([_("The console cannot tell yet whether it exists."), state.message]))
        raise no_such(workload, namespace, name)

    @cached_property
    def ray_cluster(self) -> MirroredObject | None:
        """With its body, which most of a page's cards read."""
        if self.row.kind == kinds.RAY_CLUSTER.name:
            return self.row
        named = self._in_namespace(kinds.RAY_CLUSTER.name).filter(name=RaySummary.of(self.row).ray_cluster)
        return named.defer(None).first()

    @property
    def workload(self) -> Workload:
        return BY_KIND[self.row.kind]

    @property
    def url(self) -> str:
        return self.workload.url(self.cluster, self.row.namespace, self.row.name)

    @cached_property
    def freshness(self) -> Freshness:
        return freshness(self.cluster, self.row.kind)

    @cached_property
    def may_change(self) -> bool:
        return self.access.can(Role.DEVELOPER, self.cluster, self.row.namespace)

    @property
    def manifest(self) -> Object:
        # In kubectl's order. PostgreSQL hands keys back by their length.
        body: Object = json.loads(json.dumps(self.row.body, sort_keys=True))
        if self.may_change:
            return body
        masked = specs.masked(body)
        return masked | ({"status": self._mask.within(masked["status"])} if "status" in masked else {})

    @cached_property
    def _mask(self) -> Mask:
        """Messages can quote the environment values of the object, and of the Ray cluster that it runs on."""
        return Mask(row.body for row in [self.row, *filter(None, [self.ray_cluster])])

    @property
    def ray_cluster_url(self) -> str | None:
        return RAY_CLUSTERS.url(self.cluster, self.row.namespace, self.ray_cluster.name) if self.ray_cluster else None

    @cached_property
    def events(self) -> list[MirroredObject]:
        events = events_about(self.cluster, [*self.members, *self.pods])
        for event in events:
            summary = EventSummary.of(event)
            message = without_other_queues(summary.message if self.may_change else self._mask.text(summary.message))
            event.summary = replace(summary, message=message).as_json()
        return events

    @cached_property
    def findings(self) -> list[Finding]:
        findings = findings_of(self, masked=not self.may_change)
        entries = entries_of(self.cluster.pk, [self.row]) if self.row.status == "queued" else {}
        if preempted := preemption.preemption_of(entries.get(self.row.uid)):
            findings.append(preemption.finding_of(self.access, self.cluster, preempted))
        return findings

    @cached_property
    def latest_run(self) -> VisibleRun | None:
        """A RayJob's, once it has had one."""
        run = runs_of(self).order_by("attempt").last() if self.row.kind == kinds.RAY_JOB.name else None
        return VisibleRun(run, self.access) if run else None

    @cached_property
    def place(self) -> Place | None:
        return place_of(self.access, self.cluster, self.row)

    @property
    def priority(self) -> str | None:
        return priority_in_queue(self.row)
