"""When the watcher may ask again a pod or a node that has not answered.

Where the API server has no route to pods or kubelets, thousands fail at once. So each waits out a back-off of its own,
and then for a turn, of which a cluster has few. Only what has failed needs a turn.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

from console.kube.errors import ApiError, UnreachableError
from console.kube.portforward import PodPort
from console.kube.streams import AsyncClient
from console.mirror.backoff import Backoff, RateLimit

TURNS_PER_SECOND, BURST = 1, 20
LONGEST_BACKOFF_SECONDS = 15
_TICK_SECONDS = 0.25
_RECENT_SECONDS = 120
_TURNS_AFTER_RECOVERY = 3
_FORGET_SECONDS = 600


class Target(NamedTuple):
    """A pod, or a node, which has no namespace."""

    namespace: str
    name: str
    route: int | str
    """A port, or a subresource such as `log`."""
    request: Hashable = None
    """An error that the target itself sends holds up only this request. With no answer at all, every request waits."""

    @classmethod
    def at(cls, port: PodPort, request: Hashable) -> "Target":
        return cls(port.namespace, port.pod, port.port, request)

    @property
    def whole(self) -> "Target":
        return self._replace(request=None)

    @property
    def category(self) -> tuple[int | str, bool]:
        """Equal for targets that may be failing for one reason."""
        return self.route, self.request is None


@dataclass(slots=True)
class _Failure:
    since: float
    due: float = 0
    backoff: Backoff = field(default_factory=lambda: Backoff(0.5, LONGEST_BACKOFF_SECONDS))
    sleepers: list[asyncio.Future[None]] = field(default_factory=list)

    def wake(self) -> None:
        sleepers, self.sleepers = self.sleepers, []
        for sleeper in sleepers:
            if not sleeper.done():
                sleeper.set_result(None)


class RetryQueue:
    """Take a turn with `turn` or `try_turn`, and then make the request inside `attempt`."""

    def __init__(self) -> None:
        self._failures: dict[Target, _Failure] = {}
        self._by_object = defaultdict[tuple[str, str], set[Target]](set)
        self._line: dict[Target, _Failure] = {}
        """The failing targets that wait for a turn, in the order in which they joined."""
        self._turns = RateLimit(TURNS_PER_SECOND, BURST)
        self._prefers_recent = False
        self._served_at: dict[tuple[int | str, bool], float] = {}
        """By `Target.category`."""
        self._timer: asyncio.TimerHandle | None = None
        self._swept_at = time.monotonic()

    async def turn(self, target: Target) -> None:
        """Returns at once unless the target is failing."""
        while not self.try_turn(target):
            failure = next(self._line[key] for key in (target, target.whole) if key in self._line)
            failure.sleepers.append(sleeper := asyncio.get_running_loop().create_future())
            await sleeper

    def try_turn(self, target: Target) -> bool:
        """Takes a turn without waiting, for callers that poll anyway. A turn that comes between two polls is kept."""
        failing = self._failures.keys() & {target, target.whole}
        if any(key in self._line for key in failing):
            return False
        for key in failing:
            self._join_line(key)
        return True

    @contextmanager
    def attempt(self, target: Target) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failed(target, error)
            raise
        self.answered(target)

    def failed(self, target: Target, error: Exception | None = None) -> None:
        if error and _is_no_answer(error):
            target = target.whole
        elif error and target.request is not None:
            self.answered(target.whole)
        if target not in self._failures:
            self._failures[target] = _Failure(time.monotonic())
            self._by_object[target.namespace, target.name].add(target)
            self._join_line(target)

    def answered(self, target: Target) -> None:
        """Forgets a target's failure. Similar targets may have recovered too, so a few of them get a turn at once."""
        for mended in self._failures.keys() & {target, target.whole}:
            self._forget(mended)
            alike = (key for key in self._line if key.category == mended.category)
            for key in list(islice(alike, _TURNS_AFTER_RECOVERY)):
                self._give_turn(key)

    def reset(self, namespace: str, name: str) -> None:
        """Forgets the failures of a pod or a node that has changed or gone."""
        for target in list(self._by_object.get((namespace, name), ())):
            self._forget(target)

    def _join_line(self, target: Target) -> None:
        failure = self._line[target] = self._failures[target]
        failure.due = time.monotonic() + failure.backoff.next_delay()
        self._timer = self._timer or asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)

    def _give_turn(self, target: Target) -> None:
        failure = self._line.pop(target)
        failure.due = time.monotonic()
        failure.wake()

    def _forget(self, target: Target) -> None:
        self._line.pop(target, None)
        self._failures.pop(target).wake()
        self._by_object[place := (target.namespace, target.name)].remove(target)
        if not self._by_object[place]:
            del self._by_object[place]

    def _tick(self) -> None:
        now = time.monotonic()
        while self._turns.is_free and (target := self._next(now)):
            self._turns.charge(1)
            self._give_turn(target)
        if now - self._swept_at > _FORGET_SECONDS:
            # Nobody has come for these turns.
            self._swept_at = now
            for target in self._failures.keys() - self._line.keys():
                if now - self._failures[target].due > _FORGET_SECONDS:
                    self._forget(target)
        self._timer = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick) if self._line else None

    def _next(self, now: float) -> Target | None:
        """Every other turn is for the last to begin failing, so that a short fault does not wait behind long ones."""
        due = [target for target, failure in self._line.items() if failure.due <= now]
        if not due:
            return None
        self._prefers_recent = not self._prefers_recent
        newest = max(due, key=lambda target: self._line[target].since)
        if self._prefers_recent and now - self._line[newest].since < _RECENT_SECONDS:
            return newest
        # The routes alternate, so that a thousand kubelets do not hide that the heads are back.
        target = min(due, key=lambda target: self._served_at.get(target.category, 0))
        self._served_at[target.category] = now
        return target


def _is_no_answer(error: Exception) -> bool:
    """Whether the target did not answer, or refused in a way that every other request would meet too."""
    if isinstance(error, ApiError):
        return error.from_kubernetes or error.status in {401, 403}
    return isinstance(error, UnreachableError | TimeoutError)


_queues = WeakKeyDictionary[AsyncClient, RetryQueue]()


def retries_of(client: AsyncClient) -> RetryQueue:
    """The one queue of the cluster that the watcher reaches through this client."""
    if client not in _queues:
        _queues[client] = RetryQueue()
    return _queues[client]
