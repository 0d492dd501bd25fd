"""An event loop whose time jumps to the next timer, for tests of how often something happens over many minutes."""

import asyncio
import selectors
from types import SimpleNamespace

from console.mirror import backoff, retries


class _Selector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout or 0
        return super().select(None if timeout is None else 0)


def now():
    return asyncio.get_running_loop().time()


def run_quickly(main, monkeypatch):
    """Time begins at 0. It does not wait for threads or sockets."""
    selector = _Selector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    for module in (backoff, retries):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=loop.time))
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(main())
