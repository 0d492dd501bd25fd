"""Sharing the workers' threads among clusters and people.

The database is the queue. A message only asks a worker to look at an operation, which then runs if its cluster and its
owner have a slot to spare. Whenever a slot comes free, the operations that should have it are sent.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from console.accounts.system_actors import actor_name
from console.clusters.models import SILENCE_ALLOWED, Cluster
from console.core.messages import gettext as _
from console.core.messages import ngettext
from console.operations.models import UNFINISHED, Operation, State
from console.operations.procedures import PROCEDURES
from console.operations.queue import dispatch

_MOST_SENT_AHEAD = 8
_SHARE = ("cluster", "requested_by", "kind", "is_transfer")


class Share(NamedTuple):
    """One person's operations of one kind on one cluster. They take their turns in the order in which they fell due."""

    cluster: int | None
    requested_by: str
    kind: str
    is_transfer: bool

    @classmethod
    def of(cls, operation: Operation) -> "Share":
        return cls(operation.cluster_id, operation.requested_by, operation.kind, operation.is_transfer)


class Slots:
    """The slots that operations hold, counted over all workers."""

    def __init__(self, held: Iterable[Share], unreachable: Iterable[int]) -> None:
        self._unreachable = set(unreachable)
        self._held: Counter[object] = Counter()
        self._by_person: Counter[object] = Counter()
        for share in held:
            self.take(share)

    @classmethod
    def now(cls) -> "Slots":
        now = timezone.now()
        held = Operation.objects.filter(state=State.RUNNING, lease__isnull=False, due_at__gt=now)
        unreachable = Cluster.objects.filter(checked_at__gte=now - SILENCE_ALLOWED).exclude(problem="")
        return cls(map(Share._make, held.order_by().values_list(*_SHARE)), unreachable.values_list("pk", flat=True))

    def free(self, share: Share) -> int:
        return min(limit - self._held[scope] for scope, limit in self._limits(share).items())

    def take(self, share: Share) -> None:
        self._held.update(self._limits(share).keys())
        self._by_person[share.cluster, share.requested_by] += 1

    def held_by_owner(self, share: Share) -> int:
        return self._by_person[share.cluster, share.requested_by]

    def _limits(self, share: Share) -> dict[object, int]:
        """What may hang for long is counted apart from quick changes. A worker has threads for them all."""
        each: int = settings.WORKER_CONCURRENCY
        if share.cluster in self._unreachable:
            return {"unreachable": each, ("unreachable", share.cluster): 1}
        if share.is_transfer:
            return {"transfer": 2 * each, ("transfer", share.cluster): each, share: 1}
        if (procedure := PROCEDURES.get(share.kind)) and procedure.runs_helm:
            return {"helm": 2 * each, ("helm", share.cluster): each}
        return {share.cluster: 3 * each, (share.cluster, share.requested_by): 2 * each, share: each}


def has_slot(operation: Operation) -> bool:
    return Slots.now().free(Share.of(operation)) > 0


def dispatch_new(operation: Operation) -> None:
    """One at the end of a long line gets no message, which would only stand before other people's in Redis."""

    def send() -> None:
        if not ahead_of(operation)[_MOST_SENT_AHEAD - 1 :].exists():
            dispatch(operation.pk)

    transaction.on_commit(send, robust=True)


def dispatch_due() -> None:
    """Gives each free slot to whoever holds the fewest, then to the shortest line, then to the longest wait."""
    lines = _due().values_list(*_SHARE).annotate(Count("due_at"), Min("due_at"))
    rank = {Share(*share): (length, since) for *share, length, since in lines}
    if not rank:
        return
    slots = Slots.now()
    heads = {
        share: list(_line(share).values_list("pk", flat=True)[:free])
        for share in rank
        if (free := slots.free(share)) > 0
    }
    while ready := [share for share, waiting in heads.items() if waiting and slots.free(share) > 0]:
        share = min(ready, key=lambda share: (slots.held_by_owner(share), rank[share]))
        slots.take(share)
        dispatch(heads[share].pop(0))


def why_queued(operation: Operation) -> str:
    if operation.cluster and operation.cluster.status == "unreachable":
        return _("Its cluster cannot be reached, so operations on it are tried one at a time.")
    if count := ahead_of(operation).count():
        message = ngettext(
            "Waiting behind %(count)d operation of the same kind that %(name)s asked for.",
            "Waiting behind %(count)d operations of the same kind that %(name)s asked for.",
            count,
        )
        return message % {"count": count, "name": actor_name(operation.requested_by)}
    if not has_slot(operation):
        return _("Waiting for one of the running operations to end.")
    return _("Waiting for a worker to pick it up.")


def ahead_of(operation: Operation) -> QuerySet[Operation]:
    return _line(Share.of(operation)).filter(due_at__lt=operation.due_at)


def _due() -> QuerySet[Operation]:
    """Those that are queued, have finished a pause, or have lost their worker."""
    # Worded so that the only index to fit is the one of unfinished operations, however long the history is.
    ended = [state for state in State if state not in UNFINISHED]
    return Operation.objects.filter(finished_at=None, due_at__lte=timezone.now()).exclude(state__in=ended).order_by()


def _line(share: Share) -> QuerySet[Operation]:
    """The share's operations that lack nothing but a slot."""
    earlier = Q(state=State.RUNNING) | Q(state=State.QUEUED, created_at__lt=OuterRef("created_at"))
    on_target = Operation.objects.filter(earlier, cluster=OuterRef("cluster"), target=OuterRef("target"))
    return (
        _due()
        .filter(Q(state=State.RUNNING) | ~Exists(on_target), **share._asdict())
        .exclude(follows__state__in=UNFINISHED)
        .order_by("due_at")
    )
