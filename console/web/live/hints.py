"""Hints to open pages that something has changed. A hint holds no data: the page reads again, as its user."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.db import transaction

logger = logging.getLogger(__name__)

CONSOLE_GROUP = "console"
_SEND_SECONDS = 2

Effect = Literal["content", "status", "presence"]
"""What a change does to a list: alter a row, move it between filters too, or add or remove it."""


class Hint(NamedTuple):
    """The message to pages. For a mirrored kind, its last three fields are a `console.mirror.changes.Change`."""

    subject: str
    """What changed: the name of a Kubernetes kind, or of one of our models, such as `Operation`."""
    cluster: int | None = None
    """None is for everyone."""
    namespace: str | None = None
    """None is for everyone with a role on the cluster; empty is for those who may see the whole cluster."""
    about: tuple[str, ...] = ()
    """The UIDs of the object and of its parent. With none, any object may have changed."""
    effect: Effect = "content"


def cluster_group(cluster_id: int) -> str:
    """The mirror's hints are many, so they go only to pages of their own cluster."""
    return f"cluster.{cluster_id}"


async def send_hints(group: str, hints: Iterable[Hint]) -> None:
    """Never fails: pages also read again by themselves, so a lost hint costs only time."""
    task = asyncio.current_task()
    assert task
    cancellations = task.cancelling()
    try:
        layer = get_channel_layer()
        assert layer
        async with asyncio.timeout(_SEND_SECONDS):
            await layer.group_send(group, {"type": "hints", "hints": list(hints)})
    except Exception as error:
        logger.warning("Could not send live hints: %r", error)
    # Redis's client uses wait_for, which in Python 3.11 can swallow a cancellation. The watcher would wait for ever.
    if task.cancelling() > cancellations:
        raise asyncio.CancelledError


def notify(subject: str, *, cluster: int | None = None, namespace: str | None = None) -> None:
    """Sends a hint once the current transaction, if there is one, has committed."""
    transaction.on_commit(lambda: async_to_sync(send_hints)(CONSOLE_GROUP, [Hint(subject, cluster, namespace)]))


@dataclass(frozen=True)
class Interest:
    """The hints that one open page has asked for."""

    subjects: frozenset[str]
    namespace: str = ""
    narrowed: frozenset[str] = frozenset()
    """The subjects whose hints matter only if they are about a UID in `shows`, or have one of `effects`."""
    shows: frozenset[str] = frozenset()
    effects: frozenset[str] = frozenset()
    within: str = ""
    """The one namespace in which `narrowed` subjects matter, as for a list that is filtered by it."""

    @classmethod
    def read(cls, message: Any) -> "Interest | None":
        """Parses a page's message, in which each set is words with spaces between. None if it is anything else."""
        if not isinstance(message, dict) or not all(isinstance(value, str) for value in message.values()):
            return None
        subjects, narrowed, shows, effects = (
            frozenset(message.get(name, "").split()) for name in ("subjects", "narrowed", "shows", "effects")
        )
        return cls(subjects, message.get("namespace", ""), narrowed, shows, effects, message.get("within", ""))

    def covers(self, hint: Hint) -> bool:
        namespace = self.namespace or (self.within if hint.subject in self.narrowed else "")
        if hint.subject not in self.subjects or (namespace and hint.namespace and hint.namespace != namespace):
            return False
        if hint.subject not in self.narrowed or not hint.about:
            return True
        return hint.effect in self.effects or not self.shows.isdisjoint(hint.about)
