"""Asking Ray itself. What answers is the user's own image, so nothing about a reply's shape is certain."""

import json
from collections.abc import Mapping
from typing import Any

from asgiref.sync import async_to_sync

from console.clusters.credentials import connection_to
from console.clusters.needs import Feature, need
from console.kube import kinds
from console.kube.errors import ApiError
from console.kube.streams import AsyncClient, read_at_most
from console.operations.run import Run
from ray_mgmt.dashboard.head import Head

need(Feature.WORKLOADS, kinds.POD, "create", subresource="proxy")

_LARGEST_REPLY = 64 * 2**20


async def ask(client: AsyncClient, head: Head, method: str, path: str, query: Mapping[str, str] | None = None) -> Any:
    """None if the reply is not JSON. Raises KubeError."""
    headers = await head.credentials(client)
    async with client.open(method, head.prefix + path, query, headers=headers, silence=15) as response:
        content = await read_at_most(response, _LARGEST_REPLY)
    try:
        reply = json.loads(content)
    except (ValueError, RecursionError):
        reply = None
    if response.status >= 300:
        raise ApiError(response.status, reply)
    return reply


def ask_in_step(run: Run, head: Head, method: str, path: str, query: Mapping[str, str] | None = None) -> Any:
    connection = connection_to(run.cluster)

    async def once() -> Any:
        async with AsyncClient(connection) as client:
            return await ask(client, head, method, path, query)

    run.check()
    return async_to_sync(once)()
