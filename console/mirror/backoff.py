"""Pacing the watcher's work: exponential back-off, and a token bucket."""

import asyncio
import random
import time
from dataclasses import dataclass


@dataclass
class Backoff:
    """Doubles from `first` to `longest`, with jitter so that watches which failed together do not return together."""

    first: float = 0.8
    longest: float = 30
    failures: int = 0

    def next_delay(self) -> float:
        self.failures += 1
        return min(self.first * 2.0 ** min(self.failures - 1, 20), self.longest) * random.uniform(0.5, 1)

    def reset(self) -> None:
        self.failures = 0


class RateLimit:
    """A token bucket, which serves those who wait in order."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._gap, self._slack = 1 / per_second, (burst - 1) / per_second
        self._full_at = 0.0
        self._queue = asyncio.Lock()

    def charge(self, tokens: float) -> None:
        self._full_at = max(self._full_at, time.monotonic()) + tokens * self._gap

    @property
    def is_free(self) -> bool:
        return self._wait <= 0

    def try_take(self) -> bool:
        if is_free := self.is_free:
            self.charge(1)
        return is_free

    async def take(self) -> None:
        async with self._queue:
            await asyncio.sleep(max(self._wait, 0))
            self.charge(1)

    @property
    def _wait(self) -> float:
        return self._full_at - self._slack - time.monotonic()
