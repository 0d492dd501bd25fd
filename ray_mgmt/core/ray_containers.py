"""The running Ray containers of a Ray cluster, from the mirror, and making a job's folders in them."""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import dataclass

from asgiref.sync import async_to_sync

from console.clusters.credentials import connection_to
from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.errors import KubeError
from console.kube.pod_exec import Container
from console.kube.pods import NODE_TYPE_LABEL
from console.kube.streams import AsyncClient
from console.mirror.models import MirroredObject
from console.mirror.summaries import PodSummary
from ray_mgmt.core.folders import CHECKPOINT_VARIABLE, OUTPUT_VARIABLE, STORAGE_MOUNT, is_shared_output_folder

_AT_ONCE = 32
_MAKING_SECONDS = 5


@dataclass(frozen=True)
class RayContainer(Container):
    uid: str
    """The pod's."""
    restarts: int
    is_head: bool
    is_leaving: bool


def ray_containers(cluster_id: int, namespace: str, ray_cluster_uid: str) -> list[RayContainer]:
    """The head's first. One that is about to be restarted is among them."""
    pods = MirroredObject.objects.filter(
        cluster=cluster_id, kind=kinds.POD.name, namespace=namespace, parent_uid=ray_cluster_uid
    )
    found = []
    for pod in pods.defer("body") if ray_cluster_uid else []:
        summary, role = PodSummary.of(pod), pod.labels.get(NODE_TYPE_LABEL)
        if summary.phase == "Running" and summary.containers and role in {"head", "worker"}:
            name, is_leaving = summary.containers[0], pod.status == "Terminating"
            restarts = summary.started.get(name, 0)
            found.append(RayContainer(namespace, pod.name, name, pod.uid, restarts, role == "head", is_leaving))
    return sorted(found, key=lambda container: (not container.is_head, container.pod))


def folders_to_make(variables: dict[str, str]) -> list[str]:
    """Of a job on an existing cluster. A folder that its author chose is theirs to make."""
    outputs, checkpoints = variables.get(OUTPUT_VARIABLE), str(variables.get(CHECKPOINT_VARIABLE))
    if not is_shared_output_folder(outputs):
        return []
    return [str(outputs), *[checkpoints] * checkpoints.startswith(f"{STORAGE_MOUNT}/checkpoints/")]


async def make_folders(client: AsyncClient, container: Container, paths: list[str]) -> None:
    """A job runs without them, and what keeps them from being made is reported when its outputs are collected."""
    with suppress(KubeError, TimeoutError):
        async with asyncio.timeout(_MAKING_SECONDS), aclosing(container.output(client, ["mkdir", "-p", *paths])) as run:
            await anext(run, None)


def make_folders_everywhere(cluster: Cluster, ray_cluster: MirroredObject, variables: dict[str, str]) -> None:
    """Before a job is submitted. It takes a few seconds at most, and the watcher sees to the pods that it misses."""
    paths = folders_to_make(variables)
    if not paths or not (containers := ray_containers(cluster.pk, ray_cluster.namespace, ray_cluster.uid)):
        return

    async def make_in(client: AsyncClient, container: Container, slots: asyncio.Semaphore) -> None:
        async with slots:
            await make_folders(client, container, paths)

    async def make_all() -> None:
        slots = asyncio.Semaphore(_AT_ONCE)
        async with AsyncClient(connection) as client, asyncio.timeout(_MAKING_SECONDS):
            await asyncio.gather(*(make_in(client, container, slots) for container in containers))

    with suppress(KubeError, TimeoutError):
        connection = connection_to(cluster)
        async_to_sync(make_all)()
