"""A proxy on loopback in front of a real API server, which misbehaves on request as load balancers do."""

import asyncio
import ssl
import threading
from contextlib import suppress

import aiohttp
from aiohttp import web
from yarl import URL

from tests.support.console import free_port

_HOP_BY_HOP = {"host", "connection", "transfer-encoding", "content-length"}
_THROTTLED = {"kind": "Status", "code": 429, "reason": "TooManyRequests", "message": "Too many requests"}


class Meddler:
    """`throttles(request)` says whether to answer 429, and `misroutes(request)` with which status to answer in a
    gateway's own plain text. `answered(request)` runs between the server's reply and ours.
    """

    def __init__(self, plane):
        self._plane, self._port = plane, free_port()
        self.url = f"https://127.0.0.1:{self._port}"
        self._silenced, self._watches = set(), set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self.behave()

    def behave(self):
        self.delay, self.throttles, self.answered = 0, lambda request: False, lambda request: None
        self.misroutes = lambda request: None

    def silence_watches(self):
        """Those open now stay open, and never say another word."""
        self._loop.call_soon_threadsafe(lambda: self._silenced.update(self._watches))
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop).result()

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        pki = self._plane.pki
        ours = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        ours.load_cert_chain(pki.certificate("server"), pki.key("server"))
        connector = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=pki.certificate("ca")))
        self._session = aiohttp.ClientSession(
            connector=connector,
            auto_decompress=False,
            timeout=aiohttp.ClientTimeout(),
            skip_auto_headers=["Accept-Encoding"],
        )
        self._runner = web.ServerRunner(web.Server(self._relay, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, ssl_context=ours).start()

    async def _stop(self):
        await self._runner.cleanup()
        await self._session.close()

    async def _relay(self, request):
        body = await request.content.read()
        await asyncio.sleep(self.delay)
        if self.throttles(request):
            return web.json_response(_THROTTLED, status=429, headers={"Retry-After": "1"})
        if status := self.misroutes(request):
            return web.Response(status=status, text="404 page not found\n" if status == 404 else "no route\n")
        url, ours = URL(self._plane.url + request.raw_path, encoded=True), web.StreamResponse()
        key = object()
        if request.query.get("watch"):
            self._watches.add(key)
        try:
            async with self._session.request(
                request.method, url, headers=_passed(request.headers), data=body or None
            ) as theirs:
                await asyncio.to_thread(self.answered, request)
                ours = web.StreamResponse(status=theirs.status, headers=_passed(theirs.headers))
                await ours.prepare(request)
                async for chunk in theirs.content.iter_any():
                    if key not in self._silenced:
                        await ours.write(chunk)
            if key in self._silenced:
                await asyncio.Future()
        except (aiohttp.ClientError, ConnectionError):
            with suppress(AttributeError):
                request.transport.abort()
        finally:
            self._watches.discard(key)
        return ours


def _passed(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]


def is_the_watchers(request):
    return "aiohttp" in request.headers.get("User-Agent", "")
