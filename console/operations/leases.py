"""Which worker may act for an operation. Every change of hands is one conditional UPDATE."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import IntegrityError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from console.operations.models import UNFINISHED, Operation, State

logger = logging.getLogger(__name__)

_ADMISSION_LOCK = 0x7261796F70


class LeaseLost(BaseException):
    """Another worker has the operation now. Not an Exception, so that no step catches it by accident."""


def _duration() -> timedelta:
    return timedelta(seconds=settings.OPERATION_LEASE_SECONDS)


def next_in_line(operation: Operation) -> Operation | None:
    """The one unfinished operation on the same target whose turn it is."""
    line = Operation.objects.filter(cluster=operation.cluster_id, target=operation.target, state__in=UNFINISHED)
    return line.filter(state=State.RUNNING).first() or line.order_by("created_at", "pk").first()


def _lock_admission() -> None:
    """Takes a lock until the transaction ends, so that two workers never take the same last slot.

    SQLite runs one transaction at a time anyway.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADMISSION_LOCK])


class Lease:
    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.taken_over = operation.lease is not None
        self._token = uuid.uuid4()
        self._good_until = time.monotonic() + settings.OPERATION_LEASE_SECONDS

    @classmethod
    def take(cls, operation_id: str, has_slot: Callable[[Operation], bool] = lambda _: True) -> "Lease | None":
        """None if the operation has ended, another worker holds it, an earlier one must run first or it has no slot."""
        operation = Operation.objects.filter(pk=operation_id, state__in=UNFINISHED).first()
        now = timezone.now()
        if operation is None or (operation.lease and operation.due_at > now) or next_in_line(operation) != operation:
            return None
        if operation.follows and not operation.follows.finished:
            return None
        # Asked twice, so that a refusal seldom takes the lock.
        if not has_slot(operation):
            return None
        lease = cls(operation)
        unchanged = Operation.objects.filter(
            pk=operation.pk, state=operation.state, lease=operation.lease, due_at=operation.due_at
        )
        try:
            with transaction.atomic():
                _lock_admission()
                won = has_slot(operation) and unchanged.update(
                    state=State.RUNNING,
                    lease=lease._token,
                    due_at=now + _duration(),
                    started_at=operation.started_at or now,
                    takeovers=operation.takeovers + lease.taken_over,
                )
        except IntegrityError:
            return None
        if not won:
            return None
        operation.refresh_from_db()
        return lease

    def check(self) -> None:
        """Goes by this process's own clock, so a worker that was frozen finds out before it acts again."""
        if time.monotonic() > self._good_until:
            raise LeaseLost

    def write(self, **fields: Any) -> None:
        self.check()
        if not self._held().update(**fields):
            raise LeaseLost
        for name, value in fields.items():
            setattr(self.operation, name, value)

    def renew(self) -> None:
        asked_at = time.monotonic()
        self.write(due_at=timezone.now() + _duration())
        self._good_until = asked_at + settings.OPERATION_LEASE_SECONDS

    @contextmanager
    def heartbeat(self) -> Iterator[None]:
        """Has `beat` called every second, from another thread."""
        _HEARTBEATS.add(self)
        try:
            yield
        finally:
            _HEARTBEATS.remove(self)

    def beat(self) -> None:
        """Renews the lease, and notices a request to cancel."""
        try:
            self.renew()
            self.operation.cancel_requested = self._held().filter(cancel_requested=True).exists()
        except LeaseLost:
            self._good_until = 0
        except Exception as error:
            logger.warning("Could not renew the lease of operation %s: %s", self.operation.pk, error)
            connection.close()

    def _held(self) -> QuerySet[Operation]:
        return Operation.objects.filter(pk=self.operation.pk, lease=self._token)


class _Heartbeats:
    """One thread, and so one database connection, for all of a worker's leases. It runs while there are any."""

    def __init__(self) -> None:
        self._leases: set[Lease] = set()
        self._lock = threading.Lock()

    def add(self, lease: Lease) -> None:
        with self._lock:
            if not self._leases:
                self._stop = threading.Event()
                self._thread = threading.Thread(target=self._run, args=[self._stop], daemon=True)
                self._thread.start()
            self._leases.add(lease)

    def remove(self, lease: Lease) -> None:
        with self._lock:
            self._leases.remove(lease)
            if self._leases:
                return
            self._stop.set()
            thread = self._thread
        thread.join()

    def _run(self, stop: threading.Event) -> None:
        try:
            while not stop.wait(min(1, settings.OPERATION_LEASE_SECONDS / 4)):
                with self._lock:
                    leases = list(self._leases)
                for lease in leases:
                    lease.beat()
        finally:
            connection.close()


_HEARTBEATS = _Heartbeats()
