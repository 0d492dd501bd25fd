"""Asks the cluster what the rules want to know, again and again while they want it, and within bounds."""

import asyncio
import heapq
import logging
import math
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any, NoReturn

from console.kube.streams import AsyncClient
from console.mirror.backoff import FAILURES_PER_SECOND
from console.mirror.changes import ChangeSet, ObjectKey
from ray_mgmt.diagnosis.probes import Probe

logger = logging.getLogger(__name__)

AT_ONCE = 16
PER_SECOND = 25
_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 15
_MISSES_FORGIVEN = 2


class Prober:
    """`answered` hears of the objects for which an answer is news."""

    def __init__(self, client: AsyncClient, answered: Callable[[set[ObjectKey]], None]) -> None:
        self.answers: dict[Probe[Any], Any] = {}
        self._client = client
        self._answered = answered
        self._wanted: dict[ObjectKey, set[Probe[Any]]] = {}
        self._wanters: dict[Probe[Any], set[ObjectKey]] = {}
        self._due: dict[Probe[Any], float] = {}
        self._misses: dict[Probe[Any], int] = {}
        self._asking: set[Probe[Any]] = set()
        self._woken = asyncio.Event()

    def want(self, scope: ChangeSet, asked: Mapping[ObjectKey, set[Probe[Any]]]) -> None:
        """Replaces what was wanted within the scope. An answer that nobody wants any more is forgotten."""
        before = self._wanted
        self._wanted = {
            object_key: wants for object_key, wants in before.items() if not scope.covers(object_key)
        } | dict(asked)
        if self._wanted == before:
            return
        self._wanters = {}
        for object_key, wants in self._wanted.items():
            for question in wants:
                self._wanters.setdefault(question, set()).add(object_key)
        self._due = {question: self._due.get(question, 0) for question in self._wanters}
        self.answers = {question: answer for question, answer in self.answers.items() if question in self._due}
        self._misses = {question: count for question, count in self._misses.items() if question in self._due}
        self._woken.set()

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._woken.clear()
                soonest = heapq.nsmallest(AT_ONCE + 1, self._due.items(), key=itemgetter(1))
                question, due = next((pair for pair in soonest if pair[0] not in self._asking), (None, math.inf))
                wait = due - time.monotonic()
                if question and wait <= 0 and len(self._asking) < AT_ONCE:
                    self._asking.add(question)
                    tasks.create_task(self._ask(question))
                    await asyncio.sleep(1 / PER_SECOND)
                else:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(wait if 0 < wait < math.inf else None):
                            await self._woken.wait()

    async def _ask(self, question: Probe[Any]) -> None:
        pause, misses = question.every or math.inf, 0
        try:
            async with asyncio.timeout(question.patience):
                answer = await question.ask(self._client)
        except Exception as error:
            # Pods come and go, and Ray's replies come from the user's image: anything can go wrong, and none is a bug.
            logger.debug("No answer to %s: %r", question, error)
            misses = self._misses.get(question, 0) + 1
            answer = self.answers.get(question) if misses <= _MISSES_FORGIVEN else None
            pause = min(_RETRY_SECONDS * misses / 2, _LONGEST_RETRY_SECONDS)
            if misses > _MISSES_FORGIVEN:
                # Where the API server cannot reach pods, all of them fail, and they then share a small budget.
                share = sum(map(bool, self._misses.values())) / FAILURES_PER_SECOND
                pause = max(pause, random.uniform(0, 2 * share))
        if not misses and self._misses.get(question, 0) > _MISSES_FORGIVEN:
            self._hasten()
        self._asking.discard(question)
        self._woken.set()
        if question in self._due:
            self._due[question], self._misses[question] = time.monotonic() + pause, misses
            if question not in self.answers or self.answers[question] != answer:
                self.answers[question] = answer
                self._answered(self._wanters[question])

    def _hasten(self) -> None:
        """What has mended one question may have mended all."""
        latest = time.monotonic() + _LONGEST_RETRY_SECONDS
        self._due |= {question: min(self._due[question], latest) for question, misses in self._misses.items() if misses}
