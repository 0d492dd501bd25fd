"""Whether anyone's rights have changed, which is cheaper to ask once than to check hundreds of open pages."""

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
        self._value, self._read_at = 0, float("-inf")

    async def no_older_than(self, seconds: float) -> int:
        if (now := time.monotonic()) - self._read_at > seconds:
            # Those who ask meanwhile take the last value, rather than all read it again.
            self._read_at = now
            self._value = await database_sync_to_async(_read)()
        return self._value


RIGHTS = Fingerprint()
