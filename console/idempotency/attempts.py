"""Lets at most one request with a key make a change.

Every change writes an audit record in its own transaction, and the key is inserted there too. So a crash leaves both or
neither, and of two requests that race, the unique constraint rolls one back. Nothing has to be held or to time out.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from uuid import UUID, uuid4

from django.db.models import QuerySet

from console.accounts.models import AuditRecord
from console.core.messages import gettext as _
from console.core.problems import Conflict
from console.idempotency.models import UsedKey
from console.operations.models import Operation
from console.sealed import Sealed


class AlreadyDone(Conflict):
    code = "already-done"

    def __init__(self) -> None:
        super().__init__(
            _("A request with this Idempotency-Key has been acted on, and its reply is not at hand. Read the result.")
        )


@dataclass
class Attempt:
    """One request that has a key. Whose it is, and what it asks, is filled in once the caller is known."""

    key: str
    path: str
    user_id: int | None = None
    fingerprint: str = ""
    id: UUID = field(default_factory=uuid4)

    @property
    def uses(self) -> QuerySet[UsedKey]:
        return UsedKey.objects.filter(user=self.user_id, key=self.key)

    def claim(self) -> None:
        facts = {"path": self.path, "fingerprint": self.fingerprint, "attempt": self.id, "reply": Sealed.of({})}
        used, _new = UsedKey.objects.get_or_create(user_id=self.user_id, key=self.key, defaults=facts)
        if used.attempt != self.id:
            raise AlreadyDone


_current: ContextVar[Attempt | None] = ContextVar("attempt", default=None)
current = _current.get


@contextmanager
def making(attempt: Attempt) -> Iterator[None]:
    token = _current.set(attempt)
    try:
        yield
    finally:
        _current.reset(token)


def on_audit_record(instance: AuditRecord, **_signal: object) -> None:
    if (attempt := current()) and attempt.user_id and not instance.refused:
        attempt.claim()


def on_operation(instance: Operation, created: bool, **_signal: object) -> None:
    """Noted in the same transaction, so that a retry learns of the operation even if no reply was ever sent."""
    if created and (attempt := current()) and attempt.user_id:
        attempt.claim()
        attempt.uses.update(operation_id=instance.pk)
