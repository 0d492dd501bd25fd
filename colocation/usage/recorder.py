"""Samples usage and records evictions, in the watcher, on clusters that have Koordinator."""

import asyncio
import math
import re
import time
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import NoReturn

from asgiref.sync import sync_to_async
from django.conf import settings
from django.utils import timezone

from colocation.core.installation import Installation
from colocation.core.nodes import node_rows, nodes_of
from colocation.core.summaries import KEY, PodColocation, StoredEviction
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.usage import history
from colocation.usage.balances import Series, series_of, total
from colocation.usage.models import Eviction
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.changes import Change, ChangeSet
from console.mirror.followers import FollowerContext
from console.mirror.models import MirroredObject
from console.mirror.queries import events_about, rows
from console.mirror.summaries import EventSummary
from console.mirror.threads import in_background_thread

_REST_SECONDS = 1
_SMALLEST_BATCH, _MOST_BATCHES = 25, 40


def sample(cluster: Cluster, now: datetime) -> Iterator[bool]:
    """Pauses between batches of nodes. All at once, a thousand would hold up the cluster's changes for seconds."""
    policy = PolicyConfigMaps.mirrored(Installation(cluster)).policy
    names, whole = list(node_rows(cluster).values_list("name", flat=True)), Series()
    size = max(_SMALLEST_BATCH, math.ceil(len(names) / _MOST_BATCHES))
    for start in range(0, len(names), size):
        if start:
            yield True
        samples = {node.name: series_of(node, policy, now) for node in nodes_of(cluster, names[start : start + size])}
        history.add(cluster, samples, now)
        whole = total([whole, *samples.values()])
    history.add(cluster, {"": whole}, now)


def record_evictions(cluster: Cluster, scope: ChangeSet) -> None:
    evicted = rows(cluster, kinds.POD.name).filter(**{f"summary__{KEY}__has_key": "eviction"})
    found = [
        Eviction(
            cluster=cluster,
            uid=pod.uid,
            namespace=pod.namespace,
            pod=pod.name,
            parent_uid=pod.parent_uid,
            node=pod.node,
            cause=Eviction.Cause.PROBE if _failed_probe(cluster, pod, eviction) else eviction["cause"],
            at=eviction["at"] or pod.created_at,
        )
        for part in scope.filters()
        for pod in evicted.filter(part)
        if (eviction := PodColocation.of(pod).eviction)
    ]
    Eviction.objects.bulk_create(found, ignore_conflicts=True)


def _failed_probe(cluster: Cluster, pod: MirroredObject, eviction: StoredEviction) -> bool:
    """Such a kill is recorded too. Left out, it would count as an eviction once its event had expired."""
    if not (container := eviction.get("container")) or not (started := eviction.get("started")):
        return False
    return any(
        re.match(rf"Container {re.escape(container)} failed \w+ probe", event.message)
        and datetime.fromisoformat(event.last_seen) >= datetime.fromisoformat(started)
        for event in map(EventSummary.of, events_about(cluster, [pod]))
    )


async def keep_recording(followed: FollowerContext) -> NoReturn:
    due, is_installed = 0.0, False
    batches: Iterator[bool] | None = None
    while True:
        scope = (await followed.changes(patience=0 if batches else max(due - time.monotonic(), 0)))[kinds.POD.name]
        if not batches and time.monotonic() >= due:
            due, was_installed = time.monotonic() + settings.SAMPLE_SECONDS, is_installed
            if is_installed := await in_background_thread(lambda: Installation(followed.cluster).installed):
                batches = sample(followed.cluster, timezone.now())
                scope = scope if was_installed else ChangeSet.everything()
        if batches and not await in_background_thread(any, islice(batches, 1)):
            batches = None
            followed.hint("UsagePoint", {Change("")})
        if is_installed and scope:
            await sync_to_async(record_evictions)(followed.cluster, scope)
        await asyncio.sleep(_REST_SECONDS)
