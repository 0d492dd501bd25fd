"""Output on its way from a shell to a page that may draw more slowly than the shell prints."""

import asyncio
import time

WINDOW = 2**16
_SKIP_SECONDS = 2


class Backlog:
    """Holds the shell back, so nothing is lost and memory is bounded.

    The connections in between still hold megabytes, which could take minutes to draw. So after Ctrl-C, and for as long
    as the page stays behind, only the newest output is kept.
    """

    def __init__(self) -> None:
        self._waiting = bytearray()
        self._sent = 0
        self._drawn: int | None = None
        self._skipping_until = 0.0
        self._ended = False
        self._changed = asyncio.Event()

    async def put(self, chunk: bytes) -> None:
        self._waiting += chunk
        self._changed.set()
        while len(self._waiting) > WINDOW:
            if time.monotonic() < self._skipping_until:
                del self._waiting[: -WINDOW // 2]
                self._skipping_until = time.monotonic() + _SKIP_SECONDS
            else:
                await self._wait_for_change()

    async def take(self) -> bytes:
        """Empty once all has been taken."""
        while not self._ended and not (self._waiting and self._is_window_open):
            await self._wait_for_change()
        chunk, self._waiting = bytes(self._waiting), bytearray()
        self._sent += len(chunk)
        self._changed.set()
        return chunk

    def end(self) -> None:
        self._ended = True
        self._changed.set()

    def confirm(self, drawn: int) -> None:
        """How many bytes the page has drawn in all. A client that never says so is sent everything at once."""
        self._drawn = drawn
        self._changed.set()

    def interrupt(self) -> None:
        self._skipping_until = time.monotonic() + _SKIP_SECONDS
        self._changed.set()

    @property
    def _is_window_open(self) -> bool:
        return self._drawn is None or self._sent - self._drawn < WINDOW

    async def _wait_for_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()
