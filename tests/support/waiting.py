import asyncio
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager


def eventually(check, timeout=30):
    """The first true result of `check`. The timeout only ends a test that would hang; it measures nothing."""
    began = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - began
        assert waited < timeout, f"Still {result!r} after {timeout} seconds"
        # Asking often for long would take the CPU from what is awaited.
        time.sleep(min(0.04 + waited / 10, 1.5))
    return result


@contextmanager
def in_thread(async_context):
    """Holds an asynchronous context open on an event loop of its own, for a test that has none."""
    opened, done = Future(), threading.Event()

    async def hold():
        async with async_context as value:
            opened.set_result(value)
            await asyncio.to_thread(done.wait)

    thread = threading.Thread(target=lambda: asyncio.run(hold()), daemon=True)
    thread.start()
    try:
        yield opened.result(60)
    finally:
        done.set()
        thread.join(60)
