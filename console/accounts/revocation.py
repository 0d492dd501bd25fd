"""Ending streams and open pages when their user's rights are revoked."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from asgiref.sync import sync_to_async
from channels.db import database_sync_to_async
from django.contrib.sessions.models import Session
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.models import Grant, Team, User
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Forbidden

RECHECK_SECONDS = 5


async def while_allowed(
    chunks: AsyncGenerator[bytes, None], access: Access, role: Role, cluster: Cluster, namespace: str
) -> AsyncGenerator[bytes, None]:
    """Raises Forbidden within seconds of the role, session or token ending, also while the stream is silent."""

    def allowed() -> bool:
        now = access.afresh()
        return now is not None and now.can(role, cluster, namespace)

    due = time.monotonic() + RECHECK_SECONDS
    async with aclosing(chunks):
        next_chunk = asyncio.ensure_future(anext(chunks, None))
        try:
            while True:
                await asyncio.wait([next_chunk], timeout=max(due - time.monotonic(), 0))
                if time.monotonic() >= due:
                    if not await sync_to_async(allowed)():
                        raise Forbidden(_("You may no longer read this."))
                    due = time.monotonic() + RECHECK_SECONDS
                if next_chunk.done():
                    if (chunk := next_chunk.result()) is None:
                        return
                    yield chunk
                    next_chunk = asyncio.ensure_future(anext(chunks, None))
        finally:
            next_chunk.cancel()
            await asyncio.gather(next_chunk, return_exceptions=True)


def _read() -> int:
    """A hash of all that `Access.of_session`, `Access.grants` and `Access.cluster` depend on."""
    tables = [
        Session.objects.filter(expire_date__gt=timezone.now()).values_list("pk"),
        User.objects.values_list("pk", "is_active", "is_superuser", "password"),
        Team.members.through.objects.values_list(),
        Grant.objects.values_list(),
        Cluster.objects.values_list("pk", "name"),
    ]
    # It changes each minute regardless, since a change that was undone between two readings leaves no trace.
    return hash((*map(frozenset, tables), time.monotonic() // 60))


class PermissionsHash:
    """A hash of everyone's permissions, so that open pages check theirs again only when it changes."""

    def __init__(self) -> None:
        self._reading: asyncio.Future[int] | None = None
        self._begun_at = 0.0

    async def no_older_than(self, seconds: float) -> int:
        """The hash, read again if it is older than that. Callers who ask during a read share it."""
        now, last = time.monotonic(), self._reading
        if last is None or last.cancelled() or now - self._begun_at > seconds:
            self._begun_at = now
            self._reading = last = asyncio.ensure_future(database_sync_to_async(_read)())
        return await asyncio.shield(last)


PERMISSIONS_HASH = PermissionsHash()
