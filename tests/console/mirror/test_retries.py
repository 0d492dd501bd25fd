import asyncio
from collections import Counter
from contextlib import suppress
from itertools import pairwise

import pytest

from console.kube.errors import ApiError, KubeError, UnreachableError
from console.mirror.retries import BURST, LONGEST_BACKOFF_SECONDS, TURNS_PER_SECOND, RetryQueue, Target
from tests.support.quick_clock import now, run_quickly

HEADS = [f"head-{number}" for number in range(1000)]


class Heads:
    """Readers that ask again as soon as they may, until they get an answer."""

    def __init__(self):
        self.retries, self.down, self.asked, self.answered, self.tasks = RetryQueue(), set(), [], {}, []

    def lose(self, names, requests=("jobs",)):
        self.down.update(names)
        targets = [Target("a", name, 8265, request) for name in names for request in requests]
        self.tasks += [asyncio.create_task(self._read(target)) for target in targets]

    async def _read(self, target):
        while target not in self.answered:
            await self.retries.turn(target)
            self.asked.append((now(), target.name))
            with suppress(KubeError), self.retries.attempt(target):
                if target.name in self.down:
                    raise UnreachableError("no route")
                self.answered[target] = now()


def test_a_thousand_silent_heads_get_few_requests_evenly_and_each_has_its_turn(monkeypatch):
    async def outage():
        (heads := Heads()).lose(HEADS, ("jobs", "log", "nodes"))
        await asyncio.sleep(1500)
        return heads.asked

    asked = run_quickly(outage, monkeypatch)

    windows = Counter(int(at // 30) for at, _name in asked)
    assert windows[0] <= len(HEADS) + BURST + 30 * TURNS_PER_SECOND
    assert all(abs(windows[number] - 30 * TURNS_PER_SECOND) <= 1 for number in range(1, 50))
    assert {name for at, name in asked if at > 0} == set(HEADS)


def test_a_single_head_is_asked_less_and_less_often_up_to_a_limit(monkeypatch):
    async def outage():
        (heads := Heads()).lose(["head"])
        await asyncio.sleep(600)
        return [at for at, _name in heads.asked]

    times = run_quickly(outage, monkeypatch)

    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert gaps[0] < 1
    assert all(LONGEST_BACKOFF_SECONDS / 2 <= gap <= LONGEST_BACKOFF_SECONDS + 0.5 for gap in gaps[6:])
    assert len(set(gaps[6:])) > 5


def test_once_the_route_is_back_every_reader_soon_has_its_answer(monkeypatch):
    async def outage():
        heads = Heads()
        for number in range(1000):
            heads.retries.failed(Target("", f"a node that stays silent {number}", "proxy"))
        heads.lose(HEADS, ("jobs", "log"))
        await asyncio.sleep(300)
        heads.down.clear()
        await asyncio.sleep(3)
        return heads.answered

    assert len(run_quickly(outage, monkeypatch)) == 2 * len(HEADS)


@pytest.mark.parametrize("cause", ["its pod changes", "it only began to fail"])
def test_one_head_comes_back_among_a_thousand_that_do_not(monkeypatch, cause):
    async def outage():
        (heads := Heads()).lose(HEADS)
        await asyncio.sleep(300)
        heads.lose(["back"], ("jobs", "log"))
        await asyncio.sleep(300 if cause == "its pod changes" else 3)
        heads.down.remove("back")
        if cause == "its pod changes":
            heads.retries.reset("a", "back")
        await asyncio.sleep(0.1 if cause == "its pod changes" else 8)
        return heads.answered

    assert {target.request for target in run_quickly(outage, monkeypatch)} == {"jobs", "log"}


@pytest.mark.parametrize(
    ("error", "holds_others"),
    [
        (ApiError(500, {"message": "Ray's own"}), False),
        (KeyError("a reply of another shape"), False),
        (ApiError(503, {"kind": "Status"}), True),
        (ApiError(401, {}), True),
        (TimeoutError(), True),
    ],
)
def test_an_error_of_one_request_does_not_hold_up_the_others(error, holds_others):
    async def fail():
        (retries := RetryQueue()).failed(Target("a", "head", 8265, "tasks"), error)
        return [retries.try_turn(Target("a", "head", 8265, request)) for request in ("tasks", "log")]

    assert asyncio.run(fail()) == [False, not holds_others]
