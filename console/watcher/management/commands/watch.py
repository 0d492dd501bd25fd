import asyncio
import asyncio.sslproto
import signal
from contextlib import suppress
from typing import Any

from django.core.management.base import BaseCommand

from console.core.interpreter import tune_interpreter
from console.watcher.process import Watcher


class Command(BaseCommand):
    help = "Keep the mirror of every cluster current. `raydeck up` runs this."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        tune_interpreter()
        # Each running job holds a connection, and asyncio would give each one 256 KiB to read into.
        asyncio.sslproto.SSLProtocol.max_size = 2**16
        asyncio.run(_until_signalled())


async def _until_signalled() -> None:
    watching = asyncio.create_task(Watcher().run())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, watching.cancel)
    with suppress(asyncio.CancelledError):
        await watching
