"""The lines in which Ray objects wait, in their scheduler's order, from the mirror. It checks no permission."""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils.functional import cached_property

from colocation.core.summaries import PriorityClassSummary
from console.kube import kinds
from console.mirror.models import MirroredObject, Sync
from ray_mgmt.core.kueue import (
    PRIORITY_VALUES,
    QUEUE_NAME_LABEL,
    Amounts,
    ClusterQueueSummary,
    LocalQueueSummary,
    priority_of,
)
from ray_mgmt.queues import kueue_messages
from ray_mgmt.queues.entries import Entry, Scheduler, entries_of, unfinished
from ray_mgmt.queues.volcano import VolcanoQueueSummary

_KINDS: dict[Scheduler, set[str]] = {
    "kueue": {kinds.KUEUE_WORKLOAD.name, kinds.LOCAL_QUEUE.name, kinds.CLUSTER_QUEUE.name},
    "volcano": {kinds.VOLCANO_POD_GROUP.name, kinds.VOLCANO_QUEUE.name},
}


@dataclass(frozen=True)
class Line:
    name: str
    """Of the ClusterQueue or Volcano's queue. Empty if there is no such LocalQueue."""
    queue: MirroredObject | None
    waiting: list[Entry]
    """In order."""
    holding: list[Entry]

    @property
    def is_strict(self) -> bool:
        """Whether none may pass the first. Volcano always lets what fits go ahead."""
        return self.queue is not None and ClusterQueueSummary.of(self.queue).is_strict


class Lines:
    """For those of some rows of one cluster that are queued. Each line is read once, and only if it is needed."""

    def __init__(self, cluster_id: int, objects: Iterable[MirroredObject]) -> None:
        self._cluster_id = cluster_id
        self._queued = [row for row in objects if row.status == "queued"]
        self._lines: dict[tuple[str, ...], Line] = {}

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """By the object's UID. Without those whose scheduler's kinds the mirror cannot vouch for."""
        if not self._queued:
            return {}
        found = entries_of(self._cluster_id, self._queued)
        live = Sync.objects.filter(cluster=self._cluster_id, state=Sync.State.LIVE).values_list("kind", flat=True)
        expected = {row.uid: _expected(row) for row in self._queued if row.labels.get(QUEUE_NAME_LABEL)}
        watched = set(live)
        return {uid: entry for uid, entry in (expected | found).items() if _KINDS[entry.scheduler] <= watched}

    def position(self, row: MirroredObject) -> int | None:
        """From 1. One that has its quota, and is about to start or waits for an admission check, has nothing ahead."""
        if (entry := self.entries.get(row.uid)) is None:
            return None
        waiting = [] if entry.state == "holding" else self.line_of(entry).waiting
        return bisect_left(waiting, self._order(entry), key=self._order) + 1

    def line_of(self, entry: Entry) -> Line:
        if entry.scheduler == "volcano":
            key: tuple[str, ...] = ("volcano", entry.queue)
        else:
            name = self._cluster_queues.get((entry.namespace, entry.queue))
            key = ("kueue", name) if name else ("kueue", entry.namespace, entry.queue)
        if key not in self._lines:
            self._lines[key] = (
                self._volcano_line(entry.queue) if entry.scheduler == "volcano" else self._kueue_line(entry)
            )
        return self._lines[key]

    def message(self, entry: Entry) -> str:
        """Of equal Workloads Kueue tries only the first, and tells the others nothing."""
        if entry.message or entry.scheduler == "volcano" or entry.state == "holding":
            return entry.message
        equal = (
            other.message
            for other in self.line_of(entry).waiting
            if (other.namespace, other.queue, other.requests) == (entry.namespace, entry.queue, entry.requests)
        )
        return next(filter(None, equal), "")

    def lacks(self, entry: Entry) -> Amounts:
        """By Kueue's own figure where it has a fresh one. Otherwise by the queue's own quota, with no borrowing."""
        line = self.line_of(entry)
        if line.queue is None or entry.state != "waiting":
            return {}
        if entry.scheduler == "volcano":
            volcano = VolcanoQueueSummary.of(line.queue)
            quota, used = volcano.capability, volcano.allocated
        elif not self.message(entry) or (line.is_strict and line.waiting[:1] != [entry]):
            kueue = ClusterQueueSummary.of(line.queue)
            quota, used = kueue.nominal, kueue.reserved
        else:
            return kueue_messages.shortfall(self.message(entry))
        free = {name: max(most - used.get(name, 0), 0) for name, most in quota.items()}
        return {name: asked - free[name] for name, asked in entry.requests.items() if asked > free.get(name, asked)}

    def borrowers(self, entry: Entry) -> list[Entry]:
        """What runs in the cohort's other queues, where those use more than their own of something that it lacks."""
        own = self.line_of(entry).queue
        if entry.scheduler == "volcano" or own is None or not (cohort := ClusterQueueSummary.of(own).cohort):
            return []
        lacking = self.lacks(entry)
        queues = {name: ClusterQueueSummary.read(item) for name, item in self._rows(own.kind, "name", "summary")}
        borrowing = {
            name
            for name, queue in queues.items()
            if name != own.name and queue.cohort == cohort
            if any(queue.reserved.get(resource, 0) > queue.nominal.get(resource, 0) for resource in lacking)
        }
        local = [key for key, name in self._cluster_queues.items() if name in borrowing]
        return [other for other in self._workloads_in(local) if other.state == "holding"]

    def _order(self, entry: Entry) -> tuple[int, datetime, str]:
        """Volcano also ranks by the share that a PodGroup holds, which is none while it waits."""
        priority = entry.priority if entry.scheduler == "kueue" else self._pod_priorities.get(entry.priority_class, 0)
        return -priority, entry.ordered_at, entry.row.uid if entry.row else "~"

    def _kueue_line(self, entry: Entry) -> Line:
        name = self._cluster_queues.get((entry.namespace, entry.queue), "")
        local = [key for key, behind in self._cluster_queues.items() if behind == name]
        return self._line(kinds.CLUSTER_QUEUE, name, self._workloads_in(local or [(entry.namespace, entry.queue)]))

    def _volcano_line(self, name: str) -> Line:
        groups = map(Entry.of, unfinished(self._cluster_id, kinds.VOLCANO_POD_GROUP.name))
        return self._line(kinds.VOLCANO_QUEUE, name, [entry for entry in groups if entry.queue == name])

    def _line(self, kind: kinds.Kind, name: str, entries: list[Entry]) -> Line:
        queue = MirroredObject.objects.filter(cluster=self._cluster_id, kind=kind.name, namespace="", name=name)
        ordered = sorted(entries, key=self._order)
        waiting, holding = ([entry for entry in ordered if entry.state == state] for state in ("waiting", "holding"))
        return Line(name, queue.defer("body").first(), waiting, holding)

    def _workloads_in(self, local_queues: Collection[tuple[str, str]]) -> list[Entry]:
        namespaces, wanted = {namespace for namespace, _name in local_queues}, set(local_queues)
        found = unfinished(self._cluster_id, kinds.KUEUE_WORKLOAD.name).filter(namespace__in=namespaces)
        return [entry for entry in map(Entry.of, found) if (entry.namespace, entry.queue) in wanted]

    @cached_property
    def _cluster_queues(self) -> dict[tuple[str, str], str]:
        """By a LocalQueue's namespace and name."""
        found = self._rows(kinds.LOCAL_QUEUE.name, "namespace", "name", "summary")
        return {(namespace, name): LocalQueueSummary.read(item).cluster_queue for namespace, name, item in found}

    @cached_property
    def _pod_priorities(self) -> dict[str, int]:
        found = self._rows(kinds.PRIORITY_CLASS.name, "name", "summary")
        return {name: PriorityClassSummary.read(item).value for name, item in found}

    def _rows(self, kind: str, *columns: str) -> list[tuple[Any, ...]]:
        return list(MirroredObject.objects.filter(cluster=self._cluster_id, kind=kind).values_list(*columns))


def _expected(row: MirroredObject) -> Entry:
    """Where its Workload will stand, once Kueue has made one."""
    return Entry(
        scheduler="kueue",
        namespace=row.namespace,
        queue=row.labels[QUEUE_NAME_LABEL],
        state="waiting",
        ordered_at=row.created_at,
        priority=next((value for name, value in PRIORITY_VALUES.items() if name == priority_of(row.labels)), 0),
        requests={},
    )


def with_lines(page: Iterable[MirroredObject]) -> list[tuple[MirroredObject, Lines]]:
    """Those that are queued. The rows may be of several clusters."""
    queued = [row for row in page if row.status == "queued"]
    clusters = {row.cluster_id for row in queued}
    lines = {key: Lines(key, [row for row in queued if row.cluster_id == key]) for key in clusters}
    return [(row, lines[row.cluster_id]) for row in queued]


def positions_of(page: Iterable[MirroredObject]) -> dict[str, int | None]:
    """By UID, for those that are queued."""
    return {row.uid: lines.position(row) for row, lines in with_lines(page)}
