"""Open pages. Two hundred browsers do not fit on one machine, so these do on the wire what static/js/live.js does."""

import asyncio
import json
import multiprocessing
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.synchronize import Event

import aiohttp

from benchmarks.fleet.rig import HERE, Rig
from benchmarks.fleet.stock import NAMESPACES, Fleet
from console.core.paths import PROJECT_DIR

_SCRIPT = (PROJECT_DIR / "static/js/live.js").read_text()
_PACE = {name: int(value) for name, value in re.findall(r"const (\w+) = (\d+);", _SCRIPT)}
_WARNINGS_SECONDS = 15


def usual_pages(fleet: Fleet) -> list[str]:
    """Twenty lists, and 180 details of running jobs and of Ray clusters."""
    queries = [*[""] * 8, *["status=running"] * 4, *(f"namespace={name}" for name in NAMESPACES[:8])]
    objects = [
        *(("rayjobs", at) for at in fleet.running[:90]),
        *(("rayclusters", at) for at in fleet.ray_clusters[-90:]),
    ]
    details = [f"/{HERE}/namespaces/{at.namespace}/{plural}/{at.name}/" for plural, at in objects]
    return [f"/{HERE}/rayjobs/?{query}" for query in queries] + details


class Viewer:
    def __init__(self, session: aiohttp.ClientSession, path: str) -> None:
        self._session, self._path = session, path
        self._interest: dict[str, str] = {}
        self._wanted = asyncio.Event()

    async def open(self) -> None:
        await self._read(self._path)
        self._socket = await self._session.ws_connect(f"/ws/{HERE}/live/")

    async def stay(self) -> None:
        await asyncio.gather(self._listen(), self._refresh(), self._ask_for_warnings())

    async def _listen(self) -> None:
        await self._socket.send_json(self._interest)
        async for frame in self._socket:
            if "hints" in json.loads(frame.data):
                self._wanted.set()
        raise ConnectionError(f"The socket of {self._path} was closed")

    async def _refresh(self) -> None:
        paid_until, patience = 0.0, random.uniform(0, _PACE["FALLBACK_MS"])
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), patience / 1000)
            self._wanted.clear()
            began, before = time.monotonic() * 1000, self._interest
            cost = min(await self._read(self._path, sender="live"), _PACE["HIGHEST_COST_MS"])
            now = time.monotonic() * 1000
            if self._interest != before:
                await self._socket.send_json(self._interest)
                if set(self._interest["shows"].split()) - set(before["shows"].split()):
                    self._wanted.set()
            paid_until, patience = (
                max(paid_until, began) + cost,
                _PACE["FALLBACK_MS"] * max(cost / _PACE["USUAL_COST_MS"], 1),
            )
            await asyncio.sleep(max(_PACE["SHORTEST_GAP_MS"], paid_until - now - _PACE["BURST_MS"]) / 1000)

    async def _ask_for_warnings(self) -> None:
        await asyncio.sleep(random.uniform(0, _WARNINGS_SECONDS))
        while True:
            await self._read("/health/warnings/", sender="process-warnings")
            await asyncio.sleep(_WARNINGS_SECONDS)

    async def _read(self, path: str, *, sender: str = "") -> int:
        """Its cost."""
        headers = {"HX-Request": "true", "HX-Trigger": sender} if sender else {}
        async with self._session.get(path, headers=headers) as reply:
            found = re.findall(r'data-(subjects|namespace|narrowed|shows|effects)="([^"]*)"', await reply.text())
        self._interest = self._interest | dict(found)
        return int(reply.headers.get("Raydeck-Cost-Ms", _PACE["USUAL_COST_MS"]))


async def _view(url: str, cookie: str, paths: list[str], opened: Event) -> None:
    headers, connector = {"Cookie": cookie, "Origin": url}, aiohttp.TCPConnector(limit=0)
    session = aiohttp.ClientSession(url, headers=headers, connector=connector, raise_for_status=True)
    async with session, asyncio.TaskGroup() as tasks:
        for viewer in (Viewer(session, path) for path in paths):
            await viewer.open()
            tasks.create_task(viewer.stay())
        opened.set()


def _run(*arguments: object) -> None:
    asyncio.run(_view(*arguments))


@contextmanager
def viewing(rig: Rig, paths: list[str]) -> Iterator[None]:
    """In a process of their own, so that they do not slow the thread that measures."""
    processes = multiprocessing.get_context("fork")
    opened = processes.Event()
    process = processes.Process(target=_run, args=[rig.console.url, rig.cookie, paths, opened], daemon=True)
    process.start()
    try:
        while not opened.wait(1):
            assert process.is_alive(), "The pages could not be opened"
        yield
        assert process.is_alive(), "An open page failed"
    finally:
        process.kill()
        process.join()
