import asyncio
from dataclasses import dataclass

from console.mirror.changes import ChangeSet, ObjectKey
from console.mirror.retries import BURST, TURNS_PER_SECOND
from ray_mgmt.diagnosis.prober import Prober
from ray_mgmt.diagnosis.probes import Probe
from tests.support.quick_clock import run_quickly

A, B = ObjectKey("a", "1"), ObjectKey("b", "2")


class Replies(list):
    __hash__ = object.__hash__


@dataclass(frozen=True)
class Next(Probe):
    """The "client" is a list of what to answer."""

    number: int = 0

    async def ask(self, client):
        answer = client.pop(0)
        if isinstance(answer, Exception):
            raise answer
        return answer


class Again(Next):
    every = 0.01


def heard(question, replies, times):
    async def listen():
        news = asyncio.Queue()
        asker = Prober(replies, lambda spots: news.put_nowait((spots, asker.answers[question])))
        task = asyncio.create_task(asker.run())
        asker.want(ChangeSet.everything(), {A: {question}, B: {question}})
        got = [await news.get() for _ in range(times)]
        asker.want(ChangeSet({"a"}), {})
        assert question in asker.answers
        asker.want(ChangeSet(objects={B}), {})
        assert not asker.answers
        task.cancel()
        return got

    return asyncio.run(listen())


def test_a_shared_question_is_asked_once_and_forgotten_when_nobody_wants_it():
    replies = Replies(["log", "never asked"])
    assert heard(Next(), replies, 1) == [({A, B}, "log")]
    assert replies == ["never asked"]


def test_only_a_changed_answer_is_news():
    assert [answer for _where, answer in heard(Again(), Replies([1, 1, 1, 2, 2]), 2)] == [1, 2]


def test_a_reply_of_any_shape_is_only_no_answer():
    assert heard(Next(), Replies([KeyError("odd")]), 1) == [({A, B}, None)]


def test_where_nothing_answers_probes_take_turns_and_are_all_answered_once_it_is_mended(monkeypatch):
    replies, probes = Replies([TimeoutError()] * 10_000), {Again(number) for number in range(200)}

    async def listen():
        asker = Prober(replies, lambda keys: None)
        task = asyncio.create_task(asker.run())
        # Giving a probe up and asking for it anew, as a job's changing status does, does not end its back-off.
        for _ in range(30):
            asker.want(ChangeSet.everything(), {})
            asker.want(ChangeSet.everything(), {A: probes})
            await asyncio.sleep(10)
        asked, replies[:] = 10_000 - len(replies), ["mended"] * 10_000
        await asyncio.sleep(20)
        task.cancel()
        return asked, list(asker.answers.values())

    asked, answers = run_quickly(listen, monkeypatch)

    assert len(probes) < asked <= len(probes) + BURST + 300 * TURNS_PER_SECOND
    assert answers == ["mended"] * len(probes)
