"""Through a real API server, to a small server in Ray's place."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from asgiref.sync import async_to_sync, sync_to_async
from django.db import connections

from console.kube.streams import AsyncClient
from console.mirror.followers import FollowerContext
from console.mirror.models import MirroredObject
from console.mirror.threads import in_background_thread
from ray_mgmt.changes.ray_activity import ACTORS
from ray_mgmt.core.head import Head
from ray_mgmt.overview.actors import ask_heads
from tests.ray_mgmt.overview.test_overview import World
from tests.support.streaming import node_with_pod

pytestmark = [pytest.mark.live, pytest.mark.django_db(transaction=True)]


def actors(*classes):
    found = {"result": [{"class_name": name} for name in classes], "total": 1, "num_after_truncation": 1}
    return web.json_response({"result": True, "data": {"result": found}})


def test_a_cluster_that_only_serves_is_not_listed_as_idle(control_plane, kube, namespace, monkeypatch):
    world = World()
    serving = world.ray_cluster("serving")
    MirroredObject.objects.filter(parent_uid=serving.uid).update(
        labels={"ray.io/node-type": "head"}, summary={"phase": "Running"}
    )
    replies = [actors("ServeController"), web.Response(status=500), actors("_StatsActor")]

    async def answer(request):
        return replies.pop(0)

    async def listed_after_each_reply():
        ray, listed = web.Application(), []
        ray.router.add_get(ACTORS, answer)
        async with (
            TestServer(ray) as server,
            node_with_pod(control_plane, kube, namespace, server.port),
            AsyncClient(kube.connection) as client,
        ):
            monkeypatch.setattr(Head, "of", lambda *_: Head(namespace, "head", server.port, ""))
            for _ in range(len(replies)):
                await asyncio.sleep(0.8 if len(replies) == 1 else 0)  # The back-off after the error.
                await ask_heads(FollowerContext(world.cluster, client, lambda *_: None))
                listed.append([item["name"] for item in (await sync_to_async(world.get)()).json()["holdings"]])
        await in_background_thread(connections.close_all)
        return listed

    assert async_to_sync(listed_after_each_reply)() == [[], [], ["serving"]]
