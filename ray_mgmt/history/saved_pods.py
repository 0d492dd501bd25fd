"""Keeping the names and last states of a run's pods, which go with its Ray cluster."""

import asyncio
from weakref import WeakKeyDictionary

from asgiref.sync import sync_to_async

from console.kube.streams import AsyncClient
from console.mirror.backoff import RateLimit
from console.mirror.summaries import PodSummary
from ray_mgmt.history import mirrored_objects
from ray_mgmt.history.archiver import RunArchiver, first_of
from ray_mgmt.history.models import JobRun, SavedPod

MOST_PODS = 200
_LOOK_EVERY_SECONDS = 60
_LOOKS_PER_SECOND = 2
"""For all of a cluster's open runs together."""
_PAUSE_SECONDS = 0.2

_looks = WeakKeyDictionary[AsyncClient, RateLimit]()


async def keep_pods(archiver: RunArchiver) -> None:
    """Saves a run's pods while it runs too, since those of a deleted or retried job may go before its end is known."""
    if archiver.is_cleaned_up and not archiver.run.pods:
        return
    while not archiver.is_over.is_set():
        await sync_to_async(save_pods)(archiver.run)
        await first_of(archiver.is_over.wait(), _next_turn(archiver.client))
    if archiver.run.ended_at is None:
        await sync_to_async(save_pods)(archiver.run)
    while archiver.run.ended_at is None:  # noqa: ASYNC110 (the archiver has no public event for it)
        await asyncio.sleep(_PAUSE_SECONDS)
    await sync_to_async(save_pods)(archiver.run)


async def _next_turn(client: AsyncClient) -> None:
    await asyncio.sleep(_LOOK_EVERY_SECONDS)
    await _looks.setdefault(client, RateLimit(_LOOKS_PER_SECOND, burst=20)).take()


def save_pods(run: JobRun) -> None:
    """A pod that has gone keeps a state that says why, such as OOMKilled."""
    this = JobRun.objects.filter(pk=run.pk)
    before: list[SavedPod] = this.values_list("pods", flat=True).first() or []
    pods = {pod["name"]: _as_gone(pod) for pod in before}
    for row in mirrored_objects.pods_during(run):
        summary = PodSummary.of(row)
        pods[row.name] = {"name": row.name, "status": row.status, "restarts": summary.restarts, "node": summary.node}
    if (kept := list(pods.values())[:MOST_PODS]) != before:
        this.update(pods=kept)


def _as_gone(pod: SavedPod) -> SavedPod:
    return pod | {"status": "deleted"} if pod["status"] in {"Running", "Terminating"} else pod
