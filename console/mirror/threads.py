"""Two threads for the watcher's database work, so that it does not queue behind its followers' small queries."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from channels.db import database_sync_to_async

P = ParamSpec("P")
T = TypeVar("T")
_MIRROR_THREAD, _BACKGROUND_THREAD = ThreadPoolExecutor(1, "mirror"), ThreadPoolExecutor(1, "background")


async def in_mirror_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For the mirror's writes, its leases, and reads that must not overlap a write. Calls run in order."""
    done: T = await database_sync_to_async(work, thread_sensitive=False, executor=_MIRROR_THREAD)(*args, **kwargs)
    return done


async def in_background_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For a follower's work that grows with the cluster. On the usual thread, it would hold up the saving of logs."""
    done: T = await database_sync_to_async(work, thread_sensitive=False, executor=_BACKGROUND_THREAD)(*args, **kwargs)
    return done
