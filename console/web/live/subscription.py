"""One subscription to a group of hints for all of a process's sockets, so that each message is decoded once."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NoReturn

from channels.layers import get_channel_layer

from console.web.live.hints import Hint

Listener = Callable[[list[Hint]], None]


class _Relay:
    def __init__(self, group: str) -> None:
        self.listeners: set[Listener] = set()
        self.subscribed = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._run(group))

    async def _run(self, group: str) -> NoReturn:
        layer = get_channel_layer()
        assert layer
        channel = await layer.new_channel()
        await layer.group_add(group, channel)
        try:
            self.subscribed.set_result(None)
            while True:
                hints = [Hint(*fields) for fields in (await layer.receive(channel))["hints"]]
                for listener in self.listeners:
                    listener(hints)
        finally:
            await layer.group_discard(group, channel)


_relays: dict[tuple[asyncio.AbstractEventLoop, str], _Relay] = {}


@asynccontextmanager
async def listening(group: str, listener: Listener) -> AsyncIterator[None]:
    """Raises if Redis cannot be reached. `listener` runs on the event loop, and must not wait or fail."""
    key = asyncio.get_running_loop(), group
    if key not in _relays or _relays[key].task.done():
        _relays[key] = _Relay(group)
    relay = _relays[key]
    relay.listeners.add(listener)
    try:
        await asyncio.wait([relay.subscribed, relay.task], return_when=asyncio.FIRST_COMPLETED)
        if relay.task.done():
            relay.task.result()
        yield
    finally:
        relay.listeners.remove(listener)
        if not relay.listeners:
            relay.task.cancel()
            if _relays.get(key) is relay:
                del _relays[key]
