"""Runs the probes that the rules ask for, repeats them while they are asked for, and limits their rate."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from console.kube.streams import AsyncClient
from console.mirror.backoff import Backoff, RateLimit
from console.mirror.changes import ChangeSet, ObjectKey
from console.mirror.retries import LONGEST_BACKOFF_SECONDS, retries_of
from ray_mgmt.diagnosis.probes import Probe

logger = logging.getLogger(__name__)

AT_ONCE = 16
PER_SECOND = 25
_RETRY_SECONDS = 4
_FAILURES_TOLERATED = 2


class Prober:
    """`answered` is called with the objects whose probe has a new answer."""

    def __init__(self, client: AsyncClient, answered: Callable[[set[ObjectKey]], None]) -> None:
        self.answers: dict[Probe[Any], Any] = {}
        self._client = client
        self._answered = answered
        self._probes_by_object: dict[ObjectKey, set[Probe[Any]]] = {}
        self._objects_by_probe: dict[Probe[Any], set[ObjectKey]] = {}
        self._tasks: dict[Probe[Any], asyncio.Task[None]] = {}
        self._new: dict[Probe[Any], None] = {}
        """In the order in which they were asked for."""
        self._woken = asyncio.Event()
        self._slots, self._rate = asyncio.Semaphore(AT_ONCE), RateLimit(PER_SECOND, burst=1)

    def want(self, changes: ChangeSet, asked: Mapping[ObjectKey, set[Probe[Any]]]) -> None:
        """Replaces the probes of the objects in `changes`. An answer that no object needs any more is dropped."""
        known = self._probes_by_object.keys()
        covered = set(filter(changes.covers, known)) if changes.whole_namespaces else known & changes.objects
        dropped = set[Probe[Any]]()
        for key in covered | (known & asked.keys()):
            for probe in self._probes_by_object.pop(key):
                self._objects_by_probe[probe].discard(key)
                dropped.add(probe)
        self._probes_by_object |= asked
        for key, probes in asked.items():
            for probe in probes:
                self._objects_by_probe.setdefault(probe, set()).add(key)
                if probe not in self._tasks:
                    self._new[probe] = None
                    self._woken.set()
        for probe in dropped:
            if not self._objects_by_probe[probe]:
                del self._objects_by_probe[probe]
                self.answers.pop(probe, None)
                self._new.pop(probe, None)
                if task := self._tasks.pop(probe, None):
                    task.cancel()

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            while True:
                await self._woken.wait()
                self._woken.clear()
                new, self._new = self._new, {}
                self._tasks |= {probe: tasks.create_task(self._keep_asking(probe)) for probe in new}

    async def _keep_asking(self, probe: Probe[Any]) -> None:
        retries, backoff = retries_of(self._client), Backoff(_RETRY_SECONDS, LONGEST_BACKOFF_SECONDS)
        # A one-off probe does not wait for a turn: its pod may go, and a failed job's diagnosis waits for it.
        if probe.every is not None:
            await self._wait_for_turn(probe)
        while True:
            try:
                async with self._slots:
                    await self._rate.take()
                    with retries.attempt(probe.target):
                        async with asyncio.timeout(probe.timeout):
                            answer = await probe.ask(self._client)
            except Exception as error:
                # Pods come and go, and Ray's replies come from the user's image: anything can go wrong.
                logger.debug("No answer to %s: %r", probe, error)
                pause = backoff.next_delay()
                self._note(probe, self.answers.get(probe) if backoff.failures <= _FAILURES_TOLERATED else None)
            else:
                self._note(probe, answer)
                if probe.every is None:
                    return
                pause = probe.every
                backoff.reset()
            await asyncio.sleep(pause)
            await self._wait_for_turn(probe)

    async def _wait_for_turn(self, probe: Probe[Any]) -> None:
        """Waits until a failing probe may be retried. Its old answer is dropped if that takes long."""
        retries = retries_of(self._client)
        try:
            async with asyncio.timeout(LONGEST_BACKOFF_SECONDS):
                await retries.turn(probe.target)
        except TimeoutError:
            self._note(probe, None)
            await retries.turn(probe.target)

    def _note(self, probe: Probe[Any], answer: Any) -> None:
        # That a repeated probe has no answer changes nothing for the rules, which had none before either.
        is_news = self.answers.get(probe) != answer or (probe not in self.answers and probe.every is None)
        self.answers[probe] = answer
        if is_news:
            self._answered(set(self._objects_by_probe[probe]))
