"""The routes by which Ray serves a driver's log. Which of them work depends on its version and authentication."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from console.kube.objects import dig
from console.kube.streams import frames
from ray_mgmt.core.head import Head
from ray_mgmt.core.ray_client import RayClient, driver_log_path, job_path
from ray_mgmt.history.run_status import text_in

Text = AsyncGenerator[bytes, None]

SLOWEST_POLL_SECONDS = 2
# Older versions put a status byte before each piece, which cannot be told from the text.
_RAW_BYTES_SINCE = (2, 34)


@dataclass(frozen=True)
class RayLog:
    """All but `agents_file` begin at the log's start."""

    ray: RayClient
    job_id: str
    node: str

    async def offers_raw_bytes(self) -> bool:
        numbers = re.findall("[0-9]{1,5}", text_in(await self.ray.json("GET", "/api/version"), "ray_version"))
        return tuple(map(int, numbers[:2])) >= _RAW_BYTES_SINCE

    def raw_bytes(self, *, follow: bool) -> Text:
        """Followed, it never ends."""
        manner, options = ("stream", {"interval": "0.2"}) if follow else ("file", {"timeout": "86400"})
        query = {"node_id": self.node, "submission_id": self.job_id, "lines": "-1", "format": "text", **options}
        return self.ray.stream(f"/api/v0/logs/{manner}", query, silence=None if follow else 60)

    async def agents_file(self, agent: Head, position: int, *, follow: bool) -> Text:
        """The agent beside the driver serves its log folder. Following it means asking again and again."""
        ray, quiet = replace(self.ray, head=agent), 0
        while True:
            quiet += 1
            async with aclosing(ray.stream(driver_log_path(self.job_id), silence=60, start=position)) as text:
                async for piece in text:
                    position, quiet = position + len(piece), 0
                    yield piece
            if not follow:
                return
            await asyncio.sleep(min(0.5 + quiet / 20, SLOWEST_POLL_SECONDS))

    async def lines(self) -> Text:
        """As `ray job logs --follow` reads it. It ends with the job, or at bytes that are not UTF-8."""
        async with self.ray.socket(f"{job_path(self.job_id)}/logs/tail") as socket:
            async for frame in frames(socket):
                yield frame.encode(errors="replace") if isinstance(frame, str) else frame

    async def in_one_reply(self) -> Text:
        text = dig(await self.ray.json("GET", f"{job_path(self.job_id)}/logs"), "logs")
        yield text.encode(errors="replace") if isinstance(text, str) else b""
