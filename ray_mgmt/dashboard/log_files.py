"""Log files from the agents, for the Dashboard of Ray 2.52, which with a token refuses its own request for one."""

import json
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from asgiref.sync import sync_to_async
from django.http import QueryDict

from console.kube.nested import items_at
from console.kube.objects import dig
from console.mirror.summaries import PodSummary
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import LARGEST_REPLY
from ray_mgmt.dashboard.relay import Reply, relay
from ray_mgmt.objects.queries import RayObject

PATH = "/api/v0/logs/file"
_AGENT_PORT = 52365
_BYTES_PER_LINE = 250


async def from_agent(ray: RayObject, head: Head, query: QueryDict) -> Reply | None:
    """For a file that is asked for by its node and name, as on the pages of jobs and nodes."""
    node, name, lines = (query.get(key, "") for key in ("node_id", "filename", "lines"))
    if not (node.isalnum() and node.isascii() and name) or {"", ".", ".."} & set(name.replace("\\", "/").split("/")):
        return None
    address = await _address_of(ray, head, node)
    # Ray's reply is not trusted, so the address only chooses among the cluster's own pods.
    pods = await sync_to_async(lambda: ray.pods)()
    pod = next((pod for pod in pods if PodSummary.of(pod).ip == address), None)
    if pod is None:
        return None
    end = {"Range": f"bytes=-{int(lines) * _BYTES_PER_LINE}"} if lines.isdecimal() and len(lines) < 10 else {}
    agent = replace(head, pod=pod.name, port=_AGENT_PORT)
    reply = await relay(ray, agent, "GET", f"/logs/{quote(name)}", end | {"Accept-Encoding": "identity"})
    # An empty file has no end to give.
    return Reply(200 if reply.status in {206, 416} else reply.status, {"Content-Type": "text/plain"}, reply.body)


async def _address_of(ray: RayObject, head: Head, node: str) -> str | None:
    path = f"/api/v0/nodes?filter_keys=node_id&filter_predicates=%3D&filter_values={node}"
    content = await (await relay(ray, head, "GET", path, {})).read(LARGEST_REPLY)
    with suppress(ValueError, RecursionError):
        return str(dig(items_at(json.loads(content), "data", "result", "result"), 0, "node_ip"))
    return None
