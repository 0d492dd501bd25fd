"""A port forward, as `ssh -L` makes one: bytes pass unchanged, and neither end knows the other's port."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress

from tests.support.waiting import in_thread


def forwarded(port):
    """Gives a free port that leads to `port` on loopback."""

    async def pump(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
                await writer.drain()

    async def connect(near_reader, near_writer):
        with closing(near_writer), suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(pump(near_reader, far_writer), pump(far_reader, near_writer))

    @asynccontextmanager
    async def listening():
        with closing(await asyncio.start_server(connect, "127.0.0.1", 0)) as server:
            yield server.sockets[0].getsockname()[1]

    return in_thread(listening())
