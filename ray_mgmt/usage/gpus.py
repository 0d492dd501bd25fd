"""How busy the GPUs of Ray's pods are. Neither the kubelets nor the metrics API know, so each head is asked."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from django.db.models import Q

from console.kube import kinds
from console.kube.errors import KubeError
from console.kube.objects import Object, dig
from console.kube.streams import AsyncClient
from console.mirror.models import MirroredObject
from console.mirror.retries import Target, retries_of
from console.mirror.summaries import PodSummary
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import RayClient
from ray_mgmt.core.related_objects import ray_api_of
from ray_mgmt.usage.recorder import open_spans

_AT_ONCE, _HEAD_SECONDS, _ROUND_SECONDS = 8, 5, 20
_LARGEST_REPLY = 8 * 2**20


class GpuPod(NamedTuple):
    uid: str
    ip: str
    gpus: float


def heads_to_ask(cluster_id: int) -> dict[Head, list[GpuPod]]:
    """Each with the pods of its Ray cluster that hold GPUs."""
    held = open_spans(cluster_id).filter(gpu__gt=0)
    if not (gpus := dict(held.values_list("uid", "gpu"))):
        return {}
    mirrored = MirroredObject.objects.filter(cluster=cluster_id).defer("body")
    owners = mirrored.filter(uid__in=held.values("uid")).values("parent_uid")
    ray_clusters, pods = list[MirroredObject](), defaultdict[str, list[MirroredObject]](list)
    for row in mirrored.filter(
        Q(kind=kinds.RAY_CLUSTER.name, uid__in=owners) | Q(kind=kinds.POD.name, parent_uid__in=owners)
    ):
        (pods[row.parent_uid] if row.kind == kinds.POD.name else ray_clusters).append(row)
    return {
        head: [GpuPod(pod.uid, PodSummary.of(pod).ip, gpus[pod.uid]) for pod in pods[ray.uid] if pod.uid in gpus]
        for ray in ray_clusters
        if (head := ray_api_of(ray, pods[ray.uid]))
    }


async def read_busy_gpus(client: AsyncClient, heads: Mapping[Head, list[GpuPod]]) -> dict[str, float]:
    """By the pod's UID. What a slow or silent head would have said stays unmeasured."""
    busy: dict[str, float] = {}
    semaphore, retries = asyncio.Semaphore(_AT_ONCE), retries_of(client)

    async def ask(head: Head) -> None:
        if not retries.try_turn(target := Target.at(head, "/nodes")):
            return
        try:
            async with asyncio.timeout(_ROUND_SECONDS), semaphore:
                with retries.attempt(target):
                    async with asyncio.timeout(_HEAD_SECONDS):
                        ray = RayClient(client, head)
                        reply = await ray.json("GET", "/nodes", {"view": "summary"}, limit=_LARGEST_REPLY)
        except (KubeError, TimeoutError):
            return
        busy.update(busy_gpus_in(reply, heads[head]))

    await asyncio.gather(*map(ask, heads))
    return busy


def nodes_by_address(reply: Any) -> dict[str, Object]:
    """The nodes in Ray's summary whose address tells which pod they are."""
    nodes = dig(reply, "data", "summary")
    # Ray keeps a dead node's last figures, and a new pod may have its address.
    alive = [node for node in nodes if dig(node, "raylet", "state") == "ALIVE"] if isinstance(nodes, list) else []
    # Pods on the host's network share an address.
    counts = Counter(str(node.get("ip")) for node in alive)
    return {ip: node for node in alive if counts[ip := str(node.get("ip"))] == 1}


def busy_gpus_in(reply: Any, pods: Iterable[GpuPod]) -> dict[str, float]:
    """For each pod that Ray's summary of its nodes is certain about, the sum of its devices' utilisation."""
    nodes = nodes_by_address(reply)
    return {pod.uid: busy for pod in pods if (busy := busy_gpus(dig(nodes, pod.ip, "gpus"), pod.gpus)) is not None}


def busy_gpus(devices: Any, held: float) -> float | None:
    """A privileged pod sees other pods' devices too. For a MIG device Ray gives -1, or nothing."""
    if not isinstance(devices, list) or len(devices) != held:
        return None
    percents = [dig(device, "utilizationGpu") for device in devices]
    is_known = all(isinstance(percent, int | float) and 0 <= percent <= 100 for percent in percents)
    return sum(percents) / 100 if is_known else None
