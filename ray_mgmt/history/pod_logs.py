"""Saving what Kubernetes has of a run: the tails of its pods' logs, and the submitter's copy of its output."""

import asyncio
from contextlib import aclosing, suppress

from console.kube import kinds
from console.kube.errors import KubeError
from console.kube.pods import NODE_TYPE_LABEL
from console.kube.streams import AsyncClient, chunks, raise_for_status
from console.logs.sources import ContainerLog
from console.mirror.models import MirroredObject
from console.mirror.retries import Target, retries_of
from console.mirror.summaries import PodSummary
from ray_mgmt.history.archive_writer import ArchiveWriter
from ray_mgmt.history.models import Archive, JobRun

MOST_PODS, TAIL_LINES, TAIL_BYTES = 50, 500, 2**18


async def save_tails(client: AsyncClient, run: JobRun, pods: list[MirroredObject]) -> None:
    """All at once, since the pods may be on their way out. In a large cluster, those in trouble come first."""
    chosen = sorted(pods, key=lambda pod: (_is_healthy_worker(pod), pod.name))[:MOST_PODS]
    async with asyncio.TaskGroup() as tasks:
        for pod in chosen:
            for container, restarts in PodSummary.of(pod).started.items():
                tasks.create_task(_save_tail(client, run, pod, container, restarted=restarts > 0))


def _is_healthy_worker(pod: MirroredObject) -> bool:
    summary = PodSummary.of(pod)
    return pod.labels.get(NODE_TYPE_LABEL) == "worker" and summary.ready and not summary.restarts


async def _save_tail(client: AsyncClient, run: JobRun, pod: MirroredObject, container: str, *, restarted: bool) -> None:
    tails = [await _tail(client, pod, container, previous=previous) for previous in [True, False][not restarted :]]
    if text := b"".join(dict.fromkeys(tails)):
        writer = await ArchiveWriter.open(run, f"{pod.name}/{container}")
        if not writer.closed:
            await writer.feed(text)
            await writer.close(Archive.Reason.TAIL)


async def _tail(client: AsyncClient, pod: MirroredObject, container: str, *, previous: bool) -> bytes:
    query = {"container": container, "tailLines": str(TAIL_LINES), "previous": str(previous).lower()}
    text = b""
    with suppress(KubeError):
        async with client.open("GET", kinds.POD.path(pod.namespace, pod.name, "log"), query, silence=20) as response:
            await raise_for_status(response)
            async for chunk in chunks(response):
                text = (text + chunk)[-TAIL_BYTES:]
    return text


def target_of(log: ContainerLog) -> Target:
    return Target(log.namespace, log.pod, "log", log.container)


async def copy_submitter(client: AsyncClient, writer: ArchiveWriter, log: ContainerLog, *, follow: bool) -> None:
    """A reading that brings nothing new counts as a failure, so that a log that has ended is seldom read again."""
    retries, target, saved = retries_of(client), target_of(log), writer.received
    writer.rewind()
    with suppress(KubeError):
        async with aclosing(log.read(client, follow=follow, tail=None)) as text:
            async for chunk in text:
                await writer.feed(chunk)
                if follow:
                    await writer.flush()
                if writer.received > saved:
                    retries.answered(target)
    await writer.flush()
    if writer.received == saved:
        retries.failed(target)
