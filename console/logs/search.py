"""Searching a stream of text of any size, in the memory of one chunk."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

LONGEST_SEARCH = 1000
_LONGEST_LINE = 2**16
_CONTEXT_BYTES = 500


async def matching_lines(log: AsyncGenerator[bytes, None], text: str) -> AsyncGenerator[bytes, None]:
    """As `grep -n -i -F` would print them. The empty first chunk is passed on."""
    search = Search(text)
    async with aclosing(log):
        yield await anext(log)
        async for chunk in log:
            if found := await asyncio.to_thread(search.feed, chunk):
                yield found
    yield search.feed(b"\n")


class Search:
    def __init__(self, text: str) -> None:
        self._needle = text.encode(errors="replace").lower().replace(b"\n", b" ")
        self._unfinished = b""
        self._line = 1
        self._last_found = 0

    def feed(self, chunk: bytes) -> bytes:
        block = self._unfinished + chunk
        whole = block.rfind(b"\n") + 1
        if len(block) - whole > _LONGEST_LINE:
            # A line too long to hold is searched in pieces that overlap.
            self._unfinished = block[-(len(self._needle) + _CONTEXT_BYTES) :]
        else:
            block, self._unfinished = block[:whole], block[whole:]
        return b"".join(self._matches(block))

    def _matches(self, block: bytes) -> Iterator[bytes]:
        lowered, counted, position = block.lower(), 0, 0
        while (at := lowered.find(self._needle, position)) >= 0:
            start = block.rfind(b"\n", 0, at) + 1
            end = len(block) if (end := block.find(b"\n", at)) < 0 else end
            self._line, counted, position = self._line + block.count(b"\n", counted, start), start, end + 1
            if end - start > _LONGEST_LINE:
                start, end = max(start, at - _CONTEXT_BYTES), min(end, at + len(self._needle) + _CONTEXT_BYTES)
            if self._line > self._last_found:
                self._last_found = self._line
                yield b"%d:%s\n" % (self._line, block[start:end])
        self._line += block.count(b"\n", counted)
