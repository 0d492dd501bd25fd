"""Keeps the diagnoses of one cluster current, in the watcher."""

import asyncio
import time
from collections import defaultdict
from datetime import datetime
from functools import partial
from typing import NoReturn

from asgiref.sync import sync_to_async
from django.utils import timezone

from console.kube import kinds
from console.mirror.backoff import RateLimit
from console.mirror.changes import Change, ChangeSet, ObjectKey
from console.mirror.followers import FollowerContext
from console.mirror.models import Sync
from console.mirror.threads import in_background_thread
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.diagnosis.operator_log import LoggedErrors
from ray_mgmt.diagnosis.operators import OperatorLog, Operators, installed_operators
from ray_mgmt.diagnosis.prober import Prober
from ray_mgmt.diagnosis.rounds import Round, forget_deleted, without_healthy_pods

_EVIDENCE = "Evidence"
"""The topic under which new probe answers and operator errors are noted, beside the kinds' own changes."""
_INPUT_KINDS = {
    *BY_KIND,
    kinds.JOB.name,
    kinds.POD.name,
    kinds.EVENT.name,
    kinds.DEPLOYMENT.name,
    kinds.DAEMON_SET.name,
}
_TICK_SECONDS, _SLOWEST_TICK_SECONDS = 2, 30
_SWEEP_SECONDS = 60
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.3, 3
_BUSY_ROUNDS_PER_SECOND = 0.75
"""Once changes have kept coming for a while. A round for ten objects costs about twice as much as one for none."""


async def keep_diagnosing(followed: FollowerContext) -> NoReturn:
    await Diagnoser(followed).run()


class Diagnoser:
    """Runs a round for what has changed, every few seconds for unsettled objects, and every minute for all."""

    def __init__(self, followed: FollowerContext) -> None:
        self._followed = followed
        self._prober = Prober(followed.client, self._on_answer)
        self._operators = Operators()
        self._logs: dict[OperatorLog, asyncio.Task[NoReturn]] = {}
        self._unsettled: set[ObjectKey] = set()

    async def run(self) -> NoReturn:
        cluster = self._followed.cluster
        self._followed.listen_to(*_INPUT_KINDS, _EVIDENCE)
        # Half a mirror would show heads as missing and operators as absent.
        watches = Sync.objects.filter(cluster=cluster, kind__in=_INPUT_KINDS)
        listed = watches.exclude(kind=kinds.POD.name, state=Sync.State.FAILING)
        while await listed.acount() < len(_INPUT_KINDS):
            await self._followed.changes(patience=_TICK_SECONDS)
            await asyncio.sleep(_SHORTEST_PAUSE)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._prober.run())
            next_tick = next_sweep = 0.0
            rounds = RateLimit(_BUSY_ROUNDS_PER_SECOND, burst=40)
            changes = defaultdict[str, ChangeSet](ChangeSet)
            while True:
                started = time.monotonic()
                if pods := changes[kinds.POD.name]:
                    changes[kinds.POD.name] = await in_background_thread(
                        without_healthy_pods, cluster, pods, self._unsettled
                    )
                pending = _merged_changes(changes)
                if is_sweep := started >= next_sweep:
                    pending = ChangeSet.everything()
                    await sync_to_async(forget_deleted)(cluster)
                if is_tick := started >= next_tick:
                    pending.objects |= self._unsettled
                operator_namespaces = {None, *(item.deployment.namespace for item in self._operators.installed)}
                may_concern_operators = pending.namespaces & operator_namespaces or changes[kinds.DEPLOYMENT.name]
                if may_concern_operators and await self._find_operators(tasks):
                    pending = ChangeSet.everything()
                cpu_seconds = await self._round(pending) if pending else 0
                if is_sweep:
                    next_sweep = started + max(_SWEEP_SECONDS, 100 * cpu_seconds)
                if is_tick:
                    next_tick = started + min(max(_TICK_SECONDS, 50 * cpu_seconds), _SLOWEST_TICK_SECONDS)
                # The mirror's writes get most of the process's time.
                await asyncio.sleep(min(max(_SHORTEST_PAUSE, 25 * cpu_seconds), _LONGEST_PAUSE))
                if pending:
                    await rounds.take()
                changes = await self._followed.changes(patience=max(next_tick - time.monotonic(), 0))

    async def _round(self, pending: ChangeSet) -> float:
        """Runs one round, and returns the CPU seconds that it took."""
        round_ = Round(self._followed.cluster, pending, self._operators, dict(self._prober.answers), timezone.now())
        outcome = await in_background_thread(round_.run)
        self._prober.want(round_.changes, outcome.asked)
        self._unsettled = outcome.unsettled | {key for key in self._unsettled if not round_.changes.covers(key)}
        for topic, changed in outcome.changed.items():
            self._followed.hint(topic, changed)
        return outcome.seconds

    async def _find_operators(self, tasks: asyncio.TaskGroup) -> bool:
        """Follows the logs of the operators that are installed now. Returns whether any of them has changed."""
        before, installed = self._operators, await sync_to_async(installed_operators)(self._followed.cluster)
        self._operators = before.refreshed(installed, timezone.now())
        logs = {log: self._operators.logged_errors[item.deployment.uid] for item in installed for log in item.logs}
        for log in self._logs.keys() - logs.keys():
            self._logs.pop(log).cancel()
        for log in logs.keys() - self._logs.keys():
            on_line = partial(self._on_log_line, logs[log])
            self._logs[log] = tasks.create_task(log.follow(self._followed.client, on_line))
        return before.digests != self._operators.digests

    def _on_log_line(self, errors: LoggedErrors, line: str, at: datetime) -> None:
        for namespace in errors.record(line, at):
            self._followed.note(_EVIDENCE, {Change(namespace)} if namespace else None)

    def _on_answer(self, keys: set[ObjectKey]) -> None:
        self._followed.note(_EVIDENCE, {Change(key.namespace, (key.uid,)) for key in keys})


def _merged_changes(changes: defaultdict[str, ChangeSet]) -> ChangeSet:
    """The changes of every input, as one set."""
    pending = ChangeSet()
    for topic in (*_INPUT_KINDS, _EVIDENCE):
        pending |= changes[topic]
    # An add-on's pods belong to it by their labels, and a job names the Ray cluster that it waits for.
    pending.whole_namespaces |= (
        changes[kinds.DEPLOYMENT.name].namespaces
        | changes[kinds.DAEMON_SET.name].namespaces
        | changes[kinds.RAY_CLUSTER.name].created_or_deleted_in
    )
    return pending
