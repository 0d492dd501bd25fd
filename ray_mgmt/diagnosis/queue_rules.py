"""What keeps a queued object from ever getting its turn. Waiting itself is no cause.

These depend on the queue and not on the object, so they are worked out for each reader, and never stored.
"""

from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from console.core.findings import Severity
from console.mirror.models import MirroredObject
from ray_mgmt.core.kueue import QUEUE_NAME_LABEL, ClusterQueueSummary
from ray_mgmt.core.specs import QUEUE_LABEL
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.facts import edited_at
from ray_mgmt.queues import kueue_messages
from ray_mgmt.queues.entries import Entry
from ray_mgmt.queues.lines import Lines, with_lines
from ray_mgmt.queues.volcano import VolcanoQueueSummary

_PATIENCE = timedelta(seconds=20)


def queue_causes(page: Iterable[MirroredObject]) -> dict[str, list[Cause]]:
    """The causes of the queued objects among these, by UID."""
    found = {}
    for row, lines in with_lines(page):
        if (entry := lines.entries.get(row.uid)) and entry.state == "waiting":
            cause = _in_kueue(lines, entry, row) if entry.scheduler == "kueue" else _in_volcano(lines, entry)
            if cause:
                found[row.uid] = [cause]
    return found


def _in_kueue(lines: Lines, entry: Entry, row: MirroredObject) -> Cause | None:
    line, message = lines.line_of(entry), lines.message(entry)
    named, field = {"name": entry.queue}, f"metadata.labels.{QUEUE_NAME_LABEL}"
    if not line.name:
        return Cause("queue-missing.local", named, field=field)
    if line.queue is None:
        return Cause("queue-missing.cluster", named, message, field=field)
    if line.queue.status != "active":
        return Cause("queue-closed.inactive", named, ClusterQueueSummary.of(line.queue).message, field=field)
    if kueue_messages.is_queue_stopped(message):
        return Cause("queue-closed.inactive", named, message, field=field)
    if kueue_messages.can_never_fit(message):
        return Cause("queue-never-fits", named, message)
    if entry.row is None and timezone.now() - max(row.created_at, edited_at(row)) > _PATIENCE:
        return Cause("queue-silent", named)
    is_blocked = line.is_strict and line.waiting and kueue_messages.can_never_fit(line.waiting[0].message)
    return Cause("queue-blocked", named, severity=Severity.WARNING) if is_blocked else None


def _in_volcano(lines: Lines, entry: Entry) -> Cause | None:
    named, field = {"name": entry.queue}, f"metadata.labels.{QUEUE_LABEL}"
    if (queue := lines.line_of(entry).queue) is None:
        return Cause("queue-missing", named, field=field)
    if queue.status in {"Closed", "Closing"}:
        return Cause("queue-closed", named, field=field)
    capability = VolcanoQueueSummary.of(queue).capability
    excess = [(name, asked) for name, asked in entry.requests.items() if asked > capability.get(name, asked)]
    if excess:
        figures = (f"{name}: minResources {asked:.15g} > capability {capability[name]:.15g}" for name, asked in excess)
        return Cause("queue-never-fits", named, "\n".join(figures))
    is_overdue = timezone.now() - entry.ordered_at > _PATIENCE
    return Cause("queue-silent.volcano", named) if not entry.message and is_overdue else None
