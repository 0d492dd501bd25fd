"""Samples usage and notes evictions, in the watcher, on clusters that have Koordinator."""

import asyncio
import time
from datetime import datetime
from typing import NoReturn

from asgiref.sync import sync_to_async
from django.conf import settings
from django.utils import timezone

from colocation.mirrored import KEY
from colocation.nodes import nodes_of
from colocation.policy.stored import Stored
from colocation.site import Site
from colocation.usage import history
from colocation.usage.balances import series_of, total
from colocation.usage.models import Eviction
from console.clusters.models import Cluster
from console.mirror.followers import Followed, aside, follow
from console.mirror.queries import rows
from console.mirror.scope import Scope
from console.mirror.touches import Touch

_REST_SECONDS = 1


def sample(cluster: Cluster, now: datetime) -> bool:
    """Whether there is a Koordinator."""
    if not (site := Site(cluster)).installed:
        return False
    policy = Stored.mirrored(site).policy
    samples = {node.name: series_of(node, policy, now) for node in nodes_of(cluster)}
    history.add(cluster, samples | {"": total(samples.values())}, now)
    return True


def note_evictions(cluster: Cluster, scope: Scope) -> None:
    evicted = rows(cluster, "Pod").filter(**{f"summary__{KEY}__has_key": "eviction"})
    noted = [
        Eviction(
            cluster=cluster,
            uid=pod.uid,
            namespace=pod.namespace,
            pod=pod.name,
            parent_uid=pod.parent_uid,
            node=pod.summary["node"],
            cause=eviction["cause"],
            at=eviction["at"] or pod.created_at,
        )
        for part in scope.parts()
        for pod in evicted.filter(part)
        for eviction in [pod.summary[KEY]["eviction"]]
    ]
    Eviction.objects.bulk_create(noted, ignore_conflicts=True)


async def keep_recording(followed: Followed) -> NoReturn:
    due, is_installed = 0.0, False
    while True:
        scope = (await followed.changes(patience=max(due - time.monotonic(), 0)))["Pod"]
        started = time.monotonic()
        if started >= due:
            due, was_installed = started + settings.SAMPLE_SECONDS, is_installed
            if is_installed := await aside(sample, followed.cluster, timezone.now()):
                followed.hint("UsagePoint", {Touch("")})
                scope = scope if was_installed else Scope.everything()
        if is_installed and scope:
            await sync_to_async(note_evictions)(followed.cluster, scope)
        await asyncio.sleep(_REST_SECONDS)


follow(keep_recording, after=["Pod", "Node", "Deployment", "NodeMetric"])
