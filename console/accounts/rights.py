"""Whether anyone's rights have changed, which is cheaper to ask once than to check hundreds of open pages."""

import asyncio
import time

from channels.db import database_sync_to_async
from django.contrib.sessions.models import Session
from django.utils import timezone

from console.accounts.models import Grant, Team, User
from console.clusters.models import Cluster


def _read() -> int:
    """Of all that `Access.of_session`, `Access.grants` and `Access.cluster` depend on."""
    tables = [
        Session.objects.filter(expire_date__gt=timezone.now()).values_list("pk"),
        User.objects.values_list("pk", "is_active", "is_superuser", "password"),
        Team.members.through.objects.values_list(),
        Grant.objects.values_list(),
        Cluster.objects.values_list("pk", "name"),
    ]
    # It changes each minute regardless, since a change that was undone between two readings leaves no trace.
    return hash((*map(frozenset, tables), time.monotonic() // 60))


class Fingerprint:
    def __init__(self) -> None:
        self._reading: asyncio.Future[int] | None = None
        self._begun_at = 0.0

    async def no_older_than(self, seconds: float) -> int:
        """Those who ask during a reading share it."""
        now, last = time.monotonic(), self._reading
        if last is None or last.cancelled() or now - self._begun_at > seconds:
            self._begun_at = now
            self._reading = last = asyncio.ensure_future(database_sync_to_async(_read)())
        return await asyncio.shield(last)


RIGHTS = Fingerprint()
