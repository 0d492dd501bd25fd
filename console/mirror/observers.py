"""Observers: code of higher layers that sees each object as it arrives.

A follower reads rows, and so misses an object that came and went, and the last state of one that was deleted. An
observer misses neither, but runs on the mirror's own thread: it must be quick, and do nothing twice for one object.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol

from django.db import Error
from django.dispatch import Signal

from console.kube.kinds import Kind
from console.kube.objects import Object

logger = logging.getLogger(__name__)

cluster_unreachable = Signal()
"""Sent with `cluster`, on the mirror's thread, whenever the watcher gets no answer. No follower may be running."""


class Sighting(NamedTuple):
    obj: Object
    status: str = ""
    """The status of the object's row. A deleted object has none."""
    deleted: bool = False
    status_before: str | None = None
    """The row's previous status, if that is known."""


class Observer(Protocol):
    def saw(self, cluster_id: int, sightings: Sequence[Sighting], listed: bool) -> None:
        """Called after the rows are written, changed or not. A `listed` object may have changed at any earlier time."""

    def swept(self, cluster_id: int, present: Collection[str]) -> None:
        """Called after a complete list, with its UIDs."""


_observers: defaultdict[str, list[Observer]] = defaultdict(list)


def observe(kind: Kind, observer: Observer) -> None:
    _observers[kind.name].append(observer)


def tell(kind: str, call: Callable[[Observer], None]) -> None:
    """A database error goes on to the reflector, which lists again. Any other must not stop the mirror."""
    for observer in _observers[kind]:
        try:
            call(observer)
        except Error:
            raise
        except Exception:
            logger.exception("%s failed on %s", type(observer).__name__, kind)
