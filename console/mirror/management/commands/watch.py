import asyncio
import asyncio.sslproto
import gc
import signal
import sys
from contextlib import suppress
from typing import Any

from django.core.management.base import BaseCommand

from console.mirror.watcher import Watcher


class Command(BaseCommand):
    help = "Keep the mirror of every cluster current. `raydeck up` runs this."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        # A list is millions of dictionaries with no cycles, which the collector would otherwise go through many times.
        gc.freeze()
        gc.set_threshold(50_000)
        # A write lets go of the interpreter at each query, and would wait 5 ms each time for a thread that computes.
        sys.setswitchinterval(0.001)
        # Each running job holds a connection, and asyncio would give each one 256 KiB to read into.
        asyncio.sslproto.SSLProtocol.max_size = 2**16
        asyncio.run(_until_signalled())


async def _until_signalled() -> None:
    watching = asyncio.create_task(Watcher().run())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, watching.cancel)
    with suppress(asyncio.CancelledError):
        await watching
