"""The WebSocket of Ray's Jobs API, which follows a job's log."""

import asyncio

from channels.db import database_sync_to_async

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import connection_to
from console.core.problems import Problem
from console.kube.streams import frames, shared_client
from console.logs.sources import break_note
from console.web.live.sockets import GuardedSocket
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import RayClient
from ray_mgmt.core.workloads import RAY_CLUSTERS
from ray_mgmt.dashboard.jobs_api import ray_path
from ray_mgmt.dashboard.relay import asking_head, head_of
from ray_mgmt.objects.queries import RayObject

CLOSE_FAILED = 1011


class JobTailSocket(GuardedSocket):
    """What `ray job logs --follow` reads: text until the job ends."""

    takes_session, takes_token = False, True

    def authorize(self, access: Access) -> None:
        self.cluster = access.cluster(self.route["cluster"])
        access.require(Role.DEVELOPER, self.cluster, self.route["namespace"])

    async def beat(self) -> None:
        """Ray's client would print it as part of the log."""

    async def opened(self) -> None:
        self.spawn(self._follow())

    async def _follow(self) -> None:
        try:
            await self._relay(await database_sync_to_async(self._head)())
        except Problem as error:
            # Ray's client ignores the code, and would take the log for whole.
            await self.send(break_note(error))
            await self.close(CLOSE_FAILED)
        else:
            await self.close()

    def _head(self) -> Head:
        route = self.route
        return head_of(RayObject.find(self.access, self.cluster, RAY_CLUSTERS, route["namespace"], route["name"]))

    async def _relay(self, head: Head) -> None:
        path = ray_path("jobs", self.route["job"], "logs", "tail")
        with asking_head(head):
            async with (
                shared_client(await asyncio.to_thread(connection_to, self.cluster)) as client,
                RayClient(client, head).socket(path) as socket,
            ):
                async for text in frames(socket):
                    if text and isinstance(text, str):
                        await self.send(text)
