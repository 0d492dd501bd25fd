"""Recording refused credentials. Anyone can send those, so repeats are counted on one audit record."""

import logging
from datetime import timedelta
from typing import Any

from django.db import Error
from django.db.models import F
from django.utils import timezone
from prometheus_client import Counter

from console.accounts.models import AuditRecord

logger = logging.getLogger(__name__)

UNKNOWN = "[unknown]"
WINDOW = timedelta(hours=1)
# Of one action within the window. Beyond that, only the actor is told apart.
MOST_DETAILED_RECORDS = 50
_REFUSED = Counter("raydeck_refused_credentials", "Credentials that this web process has refused.", ["action"])


def record_refusal(action: str, address: str, actor: str = UNKNOWN, target: str = "", **details: Any) -> None:
    """`actor` must be a user's name or a fixed word, never what the caller sent. Call it outside a transaction."""
    _REFUSED.labels(action).inc()
    fields = {"address": address, "target": target, "after": details or None}
    try:
        _count(action, actor, fields)
    except Error as error:
        # The caller is still to be refused, not shown a server error.
        logger.warning("A refused %s from %s could not be recorded: %s", action, address, error)


def _count(action: str, actor: str, fields: dict[str, Any]) -> None:
    recent = AuditRecord.objects.filter(at__gt=timezone.now() - WINDOW, refused=True, action=action).order_by()
    own = list(recent.filter(actor=actor).values("pk", *fields))

    def record_with(expected: dict[str, Any]) -> int | None:
        return next((row["pk"] for row in own if expected.items() <= row.items()), None)

    if record_with(fields) is None and recent.count() >= MOST_DETAILED_RECORDS:
        fields = {"address": "", "target": "", "after": {"reason": "too-many-to-list"}}
    if pk := record_with(fields):
        AuditRecord.objects.filter(pk=pk).update(count=F("count") + 1)
    else:
        AuditRecord.objects.create(action=action, actor=actor, refused=True, **fields)
