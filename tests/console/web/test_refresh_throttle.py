import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from asgiref.sync import sync_to_async
from django.db import connection

from console.core.paths import PROJECT_DIR
from console.web.live import refresh_throttle
from console.web.live.refresh_throttle import Load, RefreshThrottle, cost_of, pause_updates
from console.web.pages.pagination import LongPaginator

UPDATE = [(b"hx-trigger", b"live")]
POLLS = [[*UPDATE, (b"raydeck-poll", b"true")], [(b"hx-trigger", b"log-tail")], [(b"hx-trigger", b"process-warnings")]]


class Console:
    """Each request stays in progress until it is let go."""

    def __init__(self):
        self.begun, self.replies, self._gates, self._tasks = [], {}, {}, []
        self._application = RefreshThrottle(self._answer)

    async def _answer(self, scope, receive, send):
        self.begun.append(scope["path"])
        await self._gates[scope["path"]].wait()
        await send({"type": "http.response.start", "headers": []})

    async def ask(self, name, headers=()):
        async def send(message):
            self.replies[name] = dict(message["headers"])

        self._gates[name] = asyncio.Event()
        self._tasks.append(asyncio.create_task(self._application({"path": name, "headers": headers}, None, send)))
        await asyncio.sleep(0.01)

    async def let_go(self, name):
        self._gates[name].set()
        await asyncio.sleep(0.01)


def test_updates_go_one_at_a_time_and_after_people(monkeypatch):
    monkeypatch.setattr(refresh_throttle, "_PATIENCE_SECONDS", 600)

    async def story():
        console = Console()
        for name, headers in [("page", []), ("first", UPDATE), ("second", UPDATE), ("other page", [])]:
            await console.ask(name, headers)
        assert console.begun == ["page", "other page"]
        await console.let_go("page")
        await console.let_go("other page")
        assert console.begun[2:] == ["first"]
        await console.let_go("first")
        assert console.begun[2:] == ["first", "second"]
        assert console.replies["page"] == {}
        assert [*console.replies["first"]] == [b"raydeck-cost-ms", b"raydeck-poll-slowdown"]

    asyncio.run(story())


@pytest.mark.parametrize("poll", POLLS)
def test_a_change_passes_all_waiting_polls_but_one(monkeypatch, poll):
    monkeypatch.setattr(refresh_throttle, "_LONGEST_WAIT_SECONDS", 600)
    monkeypatch.setattr(refresh_throttle, "_PATIENCE_SECONDS", 600)

    async def story():
        console = Console()
        for name in ("poll 1", "poll 2", "poll 3", "poll 4", "change 1", "change 2"):
            await console.ask(name, poll if name.startswith("poll") else UPDATE)
        for _ in range(5):
            await console.let_go(console.begun[-1])
        assert console.begun == ["poll 1", "poll 2", "change 1", "change 2", "poll 3", "poll 4"]

    asyncio.run(story())


def test_no_change_passes_a_poll_that_is_overdue(monkeypatch):
    monkeypatch.setattr(refresh_throttle, "_PATIENCE_SECONDS", 600)
    monkeypatch.setattr(refresh_throttle, "_LONGEST_WAIT_SECONDS", 0)

    async def story():
        console, names = Console(), ["poll 1", "poll 2", "poll 3", "poll 4", "change"]
        for name in names:
            await console.ask(name, UPDATE if name == "change" else POLLS[0])
            await asyncio.sleep(0.01)
        for _ in range(4):
            await console.let_go(console.begun[-1])
        assert console.begun == names

    asyncio.run(story())


@pytest.mark.parametrize(("headers", "slows_polls"), [(POLLS[0], True), (UPDATE, False)])
def test_polls_and_changes_each_pay_for_their_own_load(monkeypatch, headers, slows_polls):
    monkeypatch.setattr(refresh_throttle, "_MEMORY_SECONDS", 0.05)

    async def story():
        console = Console()
        await console.ask("slow", headers)
        await console.let_go("slow")
        assert (float(console.replies["slow"][b"raydeck-poll-slowdown"]) > 1) == slows_polls

    asyncio.run(story())


def test_an_update_that_is_overdue_waits_only_for_other_updates(monkeypatch):
    monkeypatch.setattr(refresh_throttle, "_PATIENCE_SECONDS", 600)
    monkeypatch.setattr(refresh_throttle, "_LONGEST_WAIT_SECONDS", 0)

    async def story():
        console = Console()
        for name, headers in [("script", []), ("first", UPDATE), ("second", UPDATE)]:
            await console.ask(name, headers)
        assert console.begun == ["script", "first"]
        await console.let_go("first")
        assert console.begun[2:] == ["second"]

    asyncio.run(story())


def test_a_request_that_never_ends_does_not_stop_updates():
    async def story():
        console = Console()
        for name, headers in [("stream", []), ("stuck", UPDATE), ("next", UPDATE)]:
            await console.ask(name, headers)
        await console.let_go("next")
        async with asyncio.timeout(30):
            await console._tasks[-1]
        assert [*console.replies] == ["next"]

    asyncio.run(story())


@pytest.mark.parametrize(
    ("every", "least", "most"),
    [(10, 0.1, 0.1), (0.2, 0.1, 0.1), (0.15, 0.15, 0.2), (0.1, 0.4, 0.4), (0.07, 1, 3), (0.05, 5, 5000)],
)
def test_an_update_costs_more_as_the_load_grows(every, least, most):
    load = Load()
    for turn in range(1001):
        load.add(0.05, turn * every)
    assert least <= cost_of(0.05, load.share(1000 * every)) <= most
    assert cost_of(0.05, load.share(1000 * every + 10)) == 0.1


def test_the_senders_of_updates_are_those_of_the_pages():
    text = "".join(
        (PROJECT_DIR / "templates" / name).read_text() for name in ("base.html", "ray/history/log_tail.html")
    )
    polled = {line.split('id="')[1].split('"')[0].encode() for line in text.splitlines() if "hx-get" in line}
    assert polled == refresh_throttle._AUTOMATIC_TRIGGERS


@pytest.mark.django_db
@pytest.mark.parametrize(("longest_wait", "ended"), [(600, ["page", "update"]), (0, ["update", "page"])])
def test_an_update_stops_at_its_next_query_for_a_person_unless_it_is_overdue(monkeypatch, longest_wait, ended):
    monkeypatch.setattr(refresh_throttle, "_PATIENCE_SECONDS", 600)
    monkeypatch.setattr(refresh_throttle, "_LONGEST_WAIT_SECONDS", longest_wait)
    seen = []

    @pause_updates
    def view(request):
        with closing(connection), connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        seen.append("update")

    async def story():
        page_began, update_ended = asyncio.Event(), asyncio.Event()

        async def answer(scope, receive, send):
            if scope["headers"]:
                await page_began.wait()
                await sync_to_async(view, thread_sensitive=False)(SimpleNamespace(scope=scope))
                update_ended.set()
            else:
                page_began.set()
                await (asyncio.sleep(0.3) if longest_wait else update_ended.wait())
                seen.append("page")

        throttle = RefreshThrottle(answer)
        async with asyncio.timeout(60):
            await asyncio.gather(*(throttle({"headers": headers}, None, None) for headers in (UPDATE, [])))

    asyncio.run(story())
    assert seen == ended


def test_a_paused_count_holds_up_no_other_request():
    both_are_counting = threading.Barrier(2)

    class Rows:
        def count_up_to(self, limit):
            both_are_counting.wait(10)
            return 7

    with ThreadPoolExecutor(2) as requests:
        assert list(requests.map(lambda _: LongPaginator(Rows(), 50, 1).count, range(2))) == [7, 7]
