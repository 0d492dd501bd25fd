import asyncio
from types import SimpleNamespace

import pytest

from console.mirror import backoff
from console.mirror.backoff import FAILURES_PER_SECOND, RetryQueue


@pytest.fixture
def clock(monkeypatch):
    """Sleeping only moves it on."""
    clock = SimpleNamespace(now=1000.0)

    async def sleep(seconds):
        clock.now += seconds

    monkeypatch.setattr(backoff, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(backoff, "asyncio", SimpleNamespace(sleep=sleep, Lock=asyncio.Lock))
    return clock


@pytest.mark.parametrize(
    ("failures", "seconds"),
    [
        pytest.param(2, 0, id="the first tries are free"),
        pytest.param(3, 4, id="turns go quickly while none fails"),
        pytest.param(4, 100 / FAILURES_PER_SECOND + 4, id="each failed turn holds the others up"),
    ],
)
def test_how_long_a_hundred_readers_wait(clock, failures, seconds):
    async def in_turn():
        retries = RetryQueue()
        for _ in range(100):
            await retries.after(failures, 0)

    asyncio.run(in_turn())
    assert clock.now - 1000 == pytest.approx(seconds, abs=0.1)


def test_a_reader_that_has_only_begun_to_fail_goes_before_those_that_have_failed_for_long(monkeypatch):
    monkeypatch.setattr(backoff, "_LONGEST_PAUSE_SECONDS", 0.01)

    async def race():
        retries, served = RetryQueue(), []

        async def wait(failures):
            await retries.after(failures, 0)
            served.append(failures)

        await asyncio.gather(*map(wait, [50] * 10 + [4]))
        return served

    assert asyncio.run(race()).index(4) <= 2
