"""A queued object's place in line, as one user may see it."""

from dataclasses import dataclass

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.mirror.models import MirroredObject
from ray_mgmt.core.kueue import PRIORITY_CLASS_LABEL, QUEUE_NAME_LABEL, priority_of
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.queues.entries import Entry
from ray_mgmt.queues.lines import Lines

_SHOWN = 10


@dataclass(frozen=True)
class Neighbour:
    kind: str
    namespace: str
    name: str
    priority: str
    requests: dict[str, float]

    @property
    def plural(self) -> str:
        """Empty unless it is a Ray object."""
        return BY_KIND[self.kind].kind.plural if self.kind in BY_KIND else ""


@dataclass(frozen=True)
class Neighbours:
    count: int
    shown: list[Neighbour]
    """The first few of those in the user's namespaces."""
    hidden: int
    """How many are in other namespaces."""

    @property
    def more(self) -> int:
        return self.count - self.hidden - len(self.shown)


@dataclass(frozen=True)
class Place:
    scheduler: str
    name: str
    position: int
    overtaking: bool
    needs: dict[str, float]
    lacks: dict[str, float]
    message: str
    ahead: Neighbours
    holding: Neighbours


def priority_in_queue(row: MirroredObject) -> str | None:
    """None outside Kueue's queues."""
    return priority_of(row.labels) if row.labels.get(QUEUE_NAME_LABEL) else None


def place_of(access: Access, cluster: Cluster, row: MirroredObject) -> Place | None:
    lines = Lines(cluster.pk, [row])
    if (position := lines.position(row)) is None:
        return None
    line = lines.line_of(entry := lines.entries[row.uid])
    holding = [other for other in (*line.holding, *lines.borrowers(entry)) if other.row != entry.row]
    return Place(
        scheduler=entry.scheduler,
        name=entry.queue,
        position=position,
        overtaking=not line.is_strict,
        needs=entry.requests,
        lacks=lines.lacks(entry),
        message=lines.message(entry),
        ahead=_neighbours(access, cluster, line.waiting[: position - 1]),
        holding=_neighbours(access, cluster, holding),
    )


def _neighbours(access: Access, cluster: Cluster, entries: list[Entry]) -> Neighbours:
    held = access.namespaces(cluster.pk)
    visible = [entry for entry in entries if held is None or entry.namespace in held]
    shown = [(entry, entry.row) for entry in visible if entry.row][:_SHOWN]
    parents = MirroredObject.objects.filter(cluster=cluster, uid__in=[row.parent_uid for _entry, row in shown])
    owners = {(row.namespace, row.uid): row for row in parents.only("uid", "kind", "namespace", "name")}
    named = ((entry, owners.get((row.namespace, row.parent_uid), row)) for entry, row in shown)
    return Neighbours(len(entries), [_neighbour(entry, row) for entry, row in named], len(entries) - len(visible))


def _neighbour(entry: Entry, row: MirroredObject) -> Neighbour:
    priority = priority_of({PRIORITY_CLASS_LABEL: entry.priority_class})
    return Neighbour(row.kind, row.namespace, row.name, priority, entry.requests)
