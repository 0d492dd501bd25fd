"""Asking Ray clusters that run no job whether they have actors, so that one that serves is not shown as idle."""

import asyncio
from typing import NoReturn

from asgiref.sync import sync_to_async
from django.utils import timezone

from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.errors import KubeError
from console.mirror.changes import Change
from console.mirror.followers import FollowerContext
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.retries import Target, retries_of
from console.mirror.threads import in_background_thread
from ray_mgmt.changes.ray_activity import ACTORS, ALIVE, Seen, activity_of
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import RayClient
from ray_mgmt.history.mirrored_objects import running_heads
from ray_mgmt.history.unfinished_jobs import open_runs
from ray_mgmt.overview.idle_clusters import IDLE_AFTER
from ray_mgmt.overview.models import ClusterWithActors

_PAUSE_SECONDS = 60
_ANSWER_SECONDS = 5
_BETWEEN_HEADS_SECONDS = 0.2


async def watch_for_actors(followed: FollowerContext) -> NoReturn:
    while True:
        await ask_heads(followed)
        await asyncio.sleep(_PAUSE_SECONDS)


async def ask_heads(followed: FollowerContext) -> None:
    """A head that does not answer keeps its last answer."""
    retries = retries_of(followed.client)
    for row, head in await in_background_thread(_without_jobs, followed.cluster):
        if not retries.try_turn(target := Target.at(head, ACTORS)):
            continue
        try:
            with retries.attempt(target):
                async with asyncio.timeout(_ANSWER_SECONDS):
                    actors = await RayClient(followed.client, head).json("GET", ACTORS, ALIVE)
            seen = activity_of(head.pod, [], actors).seen
        except (KubeError, TimeoutError):
            seen = Seen.UNKNOWN
        if seen != Seen.UNKNOWN and await sync_to_async(_record)(row, has_actors=seen == Seen.ACTORS):
            followed.hint(kinds.RAY_CLUSTER.name, {Change(row.namespace, (row.uid,))})
        await asyncio.sleep(_BETWEEN_HEADS_SECONDS)


def _without_jobs(cluster: Cluster) -> list[tuple[MirroredObject, Head]]:
    """Those that the overview would soon call idle. It also forgets the answers of those that are gone."""
    standalone = rows(cluster, kinds.RAY_CLUSTER.name).filter(parent_uid="", status__in=["ready", "degraded"])
    if (gone := ClusterWithActors.objects.filter(cluster=cluster).exclude(uid__in=standalone.values("uid"))).exists():
        gone.delete()
    busy = open_runs(cluster).values("ray_cluster_uid")
    quiet = standalone.filter(created_at__lt=timezone.now() - IDLE_AFTER / 2).exclude(uid__in=busy)
    return running_heads(cluster, quiet)


def _record(row: MirroredObject, *, has_actors: bool) -> bool:
    """Returns whether the stored answer has changed."""
    known = ClusterWithActors.objects.filter(cluster=row.cluster_id, uid=row.uid)
    if known.exists() == has_actors:
        return False
    if has_actors:
        known.get_or_create(cluster_id=row.cluster_id, uid=row.uid)
    else:
        known.delete()
    return True
