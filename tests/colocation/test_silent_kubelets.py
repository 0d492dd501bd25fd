"""How often kubelets that do not answer are asked."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from colocation.profiling.sources import Meter
from console.kube.errors import ApiError, UnreachableError
from console.mirror.retries import BURST, TURNS_PER_SECOND
from tests.support.quick_clock import run_quickly

NODES = [f"node-{number}" for number in range(1000)]


class Kubelets:
    asked, reachable = 0, False

    async def pages(self, kind):
        raise ApiError(404, None)
        yield

    @asynccontextmanager
    async def open(self, method, path, silence):
        self.asked += 1
        if not self.reachable:
            raise UnreachableError("no route")
        (content := asyncio.StreamReader()).feed_eof()
        yield SimpleNamespace(status=200, content=content)


def test_they_take_turns_and_all_are_read_in_the_first_round_after_the_route_is_back(monkeypatch):
    async def rounds():
        meter, seen = Meter(kubelets := Kubelets()), []
        for minute in range(6):
            kubelets.asked, kubelets.reachable = 0, minute == 5
            await meter.read(NODES)
            seen.append((kubelets.asked, bool(meter.failure)))
            await asyncio.sleep(60)
        return seen

    first, *later, mended = run_quickly(rounds, monkeypatch)

    assert (first, mended) == ((len(NODES), True), (len(NODES), False))
    assert all(0 < asked <= BURST + 60 * TURNS_PER_SECOND and is_told for asked, is_told in later)
