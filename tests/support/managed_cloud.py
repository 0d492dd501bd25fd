"""What a managed cloud puts before a real API server: a gateway, and an exec plugin whose tokens soon expire.

least_privileged(plane, "addons")  # makes the account
with ManagedCloud(plane, folder, account="least-addons") as cloud:
    ...  # a console with KUBECONFIG=cloud.kubeconfig_path adds {"name": ..., "context": cloud.context}
"""

import asyncio
import base64
import json
import ssl
import sys
import time
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from http.client import parse_headers
from io import BytesIO
from urllib.parse import urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

from console.clusters.kubeconfig import read_kubeconfig
from console.kube import kinds, local_config
from console.kube.client import Client
from sandbox.pki import write_private
from tests.support.waiting import in_thread

PREFIX = "/k8s/clusters/c-test"
_ISSUER = "https://kubernetes.default.svc"
_PLUGIN_API = "client.authentication.k8s.io/v1"
_PLUGIN = "import socket, sys; print(socket.create_connection(('127.0.0.1', int(sys.argv[1]))).makefile().read())"
_UNAUTHORIZED = json.dumps({"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Unauthorized",
                            "message": "Unauthorized", "code": 401})  # fmt: skip


class ManagedCloud:
    """`plane` has `url`, `pki` and an administrator's `kubeconfig`. The tokens are those of a ServiceAccount there.

    The gateway ends TLS, serves only below PREFIX, passes upgrades, and closes a connection that has carried nothing
    for `idle_seconds`. It also refuses a token from the moment that it expires, where the API server allows a minute.
    """

    context = "cloud"

    def __init__(self, plane, folder, *, account, namespace="kube-system", token_seconds=30, idle_seconds=30):
        self.token_seconds, self.idle_seconds = token_seconds, idle_seconds
        self.kubeconfig_path = folder / "cloud.kubeconfig"
        self.tokens, self.revoked = [], set()
        self.requests = []
        """The path and headers of each request that was passed on."""
        self.refused = self.dropped = 0
        self.buffers_watches = False
        """Whether a watch's reply is held back until it is complete, as by a proxy that buffers."""
        self.passes_upgrades = True
        self._plane = plane
        with Client(read_kubeconfig(plane.kubeconfig)) as kube:
            uid = kube.find(kinds.SERVICE_ACCOUNT, namespace, account)["metadata"]["uid"]
        self._claims = {
            "iss": _ISSUER,
            "aud": [_ISSUER],
            "sub": f"system:serviceaccount:{namespace}:{account}",
            "kubernetes.io": {"namespace": namespace, "serviceaccount": {"name": account, "uid": uid}},
        }
        self._key = ECKey.import_key(plane.pki.key("service-accounts").read_text())
        self._expiries = {}
        self._servers = ExitStack()

    def __enter__(self):
        self.port, self._token_port = self._servers.enter_context(in_thread(self._serve()))
        self.url = f"https://127.0.0.1:{self.port}{PREFIX}"
        self.write_kubeconfig()
        return self

    def __exit__(self, *_):
        self._servers.close()

    def write_kubeconfig(self, cluster=(), user=()):
        """With further fields for its cluster and its user."""
        authority = base64.b64encode(self._plane.pki.certificate("ca").read_bytes()).decode()
        # The sandbox's certificate does not name 127.0.0.1.
        server = {"server": self.url, "certificate-authority-data": authority, "tls-server-name": "localhost"}
        command = {"command": sys.executable, "args": ["-IS", "-c", _PLUGIN, str(self._token_port)]}
        plugin = {"apiVersion": _PLUGIN_API, "interactiveMode": "Never", **command}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.context,
            "contexts": [{"name": self.context, "context": {"cluster": "cloud", "user": "cloud"}}],
            "clusters": [{"name": "cloud", "cluster": server | dict(cluster)}],
            "users": [{"name": "cloud", "user": {"exec": plugin, **dict(user)}}],
        }
        write_private(self.kubeconfig_path, json.dumps(config))

    def connection(self):
        return local_config.resolve([str(self.kubeconfig_path)], self.context)

    @asynccontextmanager
    async def _serve(self):
        pki = self._plane.pki
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(pki.certificate("server"), pki.key("server"))
        self._trust = ssl.create_default_context(cafile=pki.certificate("ca"))
        gateway = await asyncio.start_server(self._relay, "127.0.0.1", 0, ssl=tls)
        issuer = await asyncio.start_server(self._issue, "127.0.0.1", 0)
        with closing(gateway), closing(issuer):
            yield [server.sockets[0].getsockname()[1] for server in (gateway, issuer)]

    def _issue(self, _reader, writer):
        """Signed here with the cluster's key, since TokenRequest gives nothing shorter than ten minutes."""
        now = time.time()
        expiry = now + self.token_seconds
        claims = self._claims | {"iat": int(now), "nbf": int(now), "exp": int(expiry)}
        token = jwt.encode({"alg": "ES256"}, claims, self._key)
        self.tokens.append(token)
        self._expiries[token] = expiry
        status = {"token": token, "expirationTimestamp": datetime.fromtimestamp(expiry, UTC).isoformat()}
        with closing(writer):
            writer.write(json.dumps({"apiVersion": _PLUGIN_API, "kind": "ExecCredential", "status": status}).encode())

    async def _relay(self, near_reader, near_writer):
        server = urlsplit(self._plane.url)
        with closing(near_writer), suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(server.hostname, server.port, ssl=self._trust)
            link = _Link(near_writer, far_writer)
            parts = [self._pass_requests(near_reader, link), link.pass_replies(far_reader), self._outwait(link)]
            tasks = [asyncio.create_task(part) for part in parts]
            with closing(far_writer):
                try:
                    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for task in tasks:
                        task.cancel()
                    await asyncio.gather(*tasks, return_exceptions=True)

    async def _outwait(self, link):
        while (left := link.used_at + self.idle_seconds - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)
        self.dropped += 1

    async def _pass_requests(self, reader, link):
        while True:
            line, _, fields = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
            method, path, version = line.decode().split(" ")
            headers = parse_headers(BytesIO(fields))
            body = await _read_body(reader, headers)
            token = headers.get("Authorization", "").removeprefix("Bearer ")
            if not path.startswith(f"{PREFIX}/"):
                await link.answer(HTTPStatus.NOT_FOUND, "text/plain", "404 page not found\n")
                continue
            if token in self.revoked or self._expiries.get(token, float("inf")) < time.time():
                self.refused += 1
                await link.answer(HTTPStatus.UNAUTHORIZED, "application/json", _UNAUTHORIZED)
                continue
            path = path.removeprefix(PREFIX)
            self.requests.append((path, headers))
            if not self.passes_upgrades:
                kept = (field for field in fields.split(b"\r\n") if not field.lower().startswith(_UPGRADE_FIELDS))
                fields = b"\r\n".join(kept)
            link.held = bytearray() if self.buffers_watches and "watch=true" in path else None
            link.reply = asyncio.get_running_loop().create_future()
            await link.send(link.far, f"{method} {path} {version}\r\n".encode() + fields + body)
            if "Upgrade" in headers and (await link.reply).startswith(b"HTTP/1.1 101"):
                while data := await reader.read(2**16):
                    await link.send(link.far, data)
                return


_UPGRADE_FIELDS = (b"upgrade:", b"connection:")
_LAST_CHUNK = b"0\r\n\r\n"


class _Link:
    """A client's connection, and ours to the API server."""

    def __init__(self, near, far):
        self.near, self.far = near, far
        self.used_at = time.monotonic()
        self.reply = self.held = None

    async def send(self, writer, data):
        self.used_at = time.monotonic()
        writer.write(data)
        await writer.drain()

    async def answer(self, status, content_type, text):
        fields = f"Content-Type: {content_type}\r\nContent-Length: {len(text)}"
        await self.send(self.near, f"HTTP/1.1 {status.value} {status.phrase}\r\n{fields}\r\n\r\n{text}".encode())

    async def pass_replies(self, reader):
        while data := await reader.read(2**16):
            if self.reply and not self.reply.done():
                self.reply.set_result(data)
            if self.held is None:
                await self.send(self.near, data)
                continue
            self.held += data
            if self.held.endswith(_LAST_CHUNK):
                await self.send(self.near, bytes(self.held))


async def _read_body(reader, headers):
    """As it was sent, with its chunks' sizes."""
    if headers.get("Transfer-Encoding") != "chunked":
        return await reader.readexactly(int(headers.get("Content-Length", 0)))
    body, size = bytearray(), None
    while size != 0:
        line = await reader.readline()
        size = int(line, 16)
        body += line + await reader.readexactly(size + 2)
    return bytes(body)
