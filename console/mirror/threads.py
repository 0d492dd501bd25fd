"""Two threads on which the watcher reaches the database, past the queue of its followers' small queries."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from channels.db import database_sync_to_async

P = ParamSpec("P")
T = TypeVar("T")
_MIRROR_THREAD, _BACKGROUND_THREAD = ThreadPoolExecutor(1, "mirror"), ThreadPoolExecutor(1, "background")


async def in_mirror_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For the mirror, its leases, and what must see it stand still. Work is done in the order in which it is given."""
    done: T = await database_sync_to_async(work, thread_sensitive=False, executor=_MIRROR_THREAD)(*args, **kwargs)
    return done


async def in_background_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For a follower's work that grows with the cluster. On the usual thread, it would hold up the saving of logs."""
    done: T = await database_sync_to_async(work, thread_sensitive=False, executor=_BACKGROUND_THREAD)(*args, **kwargs)
    return done
