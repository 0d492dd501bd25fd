"""A test request to a RayService, whose reply is read as bounded text."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from asgiref.sync import async_to_sync

from console.core.messages import gettext as _
from console.core.problems import Unavailable
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.serve_address import calling
from ray_mgmt.serve_address.headers import printable

LONGEST_TEXT = 64 * 2**10
LONGEST_SECONDS = 50
"""Under the minute after which many proxies give up on a page."""


@dataclass
class ShownReply:
    status: int = 0
    content_type: str = ""
    location: str = ""
    text: str = ""
    """Read as UTF-8."""
    cut: Literal["size", "time", "broken"] | None = None
    """Why it is not the whole body."""
    seconds: float = 0


def send_test_request(ray: RayObject, method: str, path: str, body: str = "", content_type: str = "") -> ShownReply:
    destination, content = calling.Destination.of(ray), body.encode()
    target = printable(path.encode()).replace("#", "%23")
    # The query and the body may be private.
    details = {"method": method, "path": target.partition("?")[0]}
    ray.access.audit("service.test", str(ray.row), cluster=ray.cluster, namespace=ray.row.namespace, after=details)
    headers = [(b"user-agent", b"raydeck"), (b"content-length", b"%d" % len(content))]
    headers += [(b"content-type", content_type.encode())] if content and content_type else []

    async def parts() -> AsyncIterator[bytes]:
        yield content

    return async_to_sync(_read)(destination, calling.Request(method, target, headers, parts()))


async def _read(destination: calling.Destination, request: calling.Request) -> ShownReply:
    shown, content, began = ShownReply(), bytearray(), time.monotonic()
    try:
        async with asyncio.timeout(LONGEST_SECONDS), calling.call(destination, request) as reply:
            named = {name: value.decode(errors="replace")[:2000] for name, value in reply.headers}
            shown = ShownReply(reply.status, named.get(b"content-type", ""), named.get(b"location", ""))
            async for chunk in reply.body:
                content += chunk
                if len(content) > LONGEST_TEXT:
                    shown.cut = "size"
                    break
    except TimeoutError:
        if not shown.status:
            message = _("No reply came within %(seconds)d seconds. The service's address waits longer.")
            raise Unavailable(message % {"seconds": LONGEST_SECONDS}) from None
        shown.cut = "time"
    except calling.BadGateway as problem:
        if not shown.status:
            raise Unavailable(str(problem)) from problem
        shown.cut = "broken"
    shown.text, shown.seconds = content[:LONGEST_TEXT].decode(errors="replace"), round(time.monotonic() - began, 3)
    return shown
