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
from console.mirror.changes import Change, ChangeSet, ObjectKey
from console.mirror.followers import Followed
from console.mirror.models import Sync
from console.mirror.threads import in_background_thread
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.diagnosis.operator_log import Complaints
from ray_mgmt.diagnosis.operators import OperatorLog, Operators, installed_operators
from ray_mgmt.diagnosis.prober import Prober
from ray_mgmt.diagnosis.rounds import Round, forget_deleted

_EVIDENCE = "Evidence"
_READ = {*BY_KIND, kinds.JOB.name, kinds.POD.name, kinds.EVENT.name, kinds.DEPLOYMENT.name, kinds.DAEMON_SET.name}
_TICK_SECONDS, _SLOWEST_TICK_SECONDS = 2, 10
_SWEEP_SECONDS = 60
_SHORTEST_REST, _LONGEST_REST = 0.3, 3


async def keep_diagnosing(followed: Followed) -> NoReturn:
    await Diagnoser(followed).run()


class Diagnoser:
    def __init__(self, followed: Followed) -> None:
        self._followed = followed
        self._asker = Prober(followed.client, self._answered)
        self._operators = Operators()
        self._logs: dict[OperatorLog, asyncio.Task[NoReturn]] = {}
        self._unsettled: set[ObjectKey] = set()

    async def run(self) -> NoReturn:
        cluster = self._followed.cluster
        # Half a mirror would show heads as missing and operators as absent.
        listed = Sync.objects.filter(cluster=cluster, kind__in=_READ).exclude(
            kind=kinds.POD.name, state=Sync.State.FAILING
        )
        while await listed.acount() < len(_READ):
            await self._followed.changes(patience=_TICK_SECONDS)
            await asyncio.sleep(_SHORTEST_REST)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._asker.run())
            next_tick = next_sweep = 0.0
            changes = defaultdict[str, ChangeSet](ChangeSet)
            while True:
                started, scope = time.monotonic(), _scope_of(changes)
                if is_sweep := started >= next_sweep:
                    scope = ChangeSet.everything()
                    await sync_to_async(forget_deleted)(cluster)
                if is_tick := started >= next_tick:
                    scope.objects |= self._unsettled
                homes = {None, *(item.deployment.namespace for item in self._operators.installed)}
                if (scope.namespaces & homes or changes[kinds.DEPLOYMENT.name]) and await self._find_operators(tasks):
                    scope = ChangeSet.everything()
                busy = await self._round(scope) if scope else 0
                if is_sweep:
                    next_sweep = started + max(_SWEEP_SECONDS, 100 * busy)
                if is_tick:
                    next_tick = started + min(max(_TICK_SECONDS, 20 * busy), _SLOWEST_TICK_SECONDS)
                # The mirror's writes get most of the process's time.
                await asyncio.sleep(min(max(_SHORTEST_REST, 10 * busy), _LONGEST_REST))
                changes = await self._followed.changes(patience=max(next_tick - time.monotonic(), 0))

    async def _round(self, scope: ChangeSet) -> float:
        """The processor time that it took."""
        look = Round(self._followed.cluster, scope, self._operators, dict(self._asker.answers), timezone.now())
        outcome = await in_background_thread(look.run)
        self._asker.want(look.scope, outcome.asked)
        self._unsettled = outcome.unsettled | {
            object_key for object_key in self._unsettled if not look.scope.covers(object_key)
        }
        for subject, changed in outcome.changed.items():
            self._followed.hint(subject, changed)
        return outcome.seconds

    async def _find_operators(self, tasks: asyncio.TaskGroup) -> bool:
        """Whether anything about them is new."""
        before, installed = self._operators, await sync_to_async(installed_operators)(self._followed.cluster)
        self._operators = before.followed_by(installed, timezone.now())
        wanted = {log: self._operators.heard[item.deployment.uid] for item in installed for log in item.logs}
        for log in self._logs.keys() - wanted.keys():
            self._logs.pop(log).cancel()
        for log in wanted.keys() - self._logs.keys():
            self._logs[log] = tasks.create_task(log.follow(self._followed.client, partial(self._hear, wanted[log])))
        return before.digests != self._operators.digests

    def _hear(self, complaints: Complaints, line: str, at: datetime) -> None:
        for namespace in complaints.hear(line, at):
            self._followed.note(_EVIDENCE, {Change(namespace)} if namespace else None)

    def _answered(self, object_keys: set[ObjectKey]) -> None:
        self._followed.note(_EVIDENCE, {Change(object_key.namespace, (object_key.uid,)) for object_key in object_keys})


def _scope_of(changes: defaultdict[str, ChangeSet]) -> ChangeSet:
    scope = ChangeSet()
    for subject in (*_READ, _EVIDENCE):
        scope |= changes[subject]
    # An add-on's pods belong to it by their labels, and a job names the Ray cluster that it waits for.
    scope.whole |= (
        changes[kinds.DEPLOYMENT.name].namespaces
        | changes[kinds.DAEMON_SET.name].namespaces
        | changes[kinds.RAY_CLUSTER.name].turnover
    )
    return scope
