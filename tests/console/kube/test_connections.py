"""How both clients reach a real API server: with expiring tokens, through a proxy, and past a redirect."""

import asyncio
import json
import select
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from console.kube import kinds, local_config
from console.kube.client import Client
from console.kube.connection import Connection
from console.kube.errors import ApiError, CredentialsError, UnreachableError
from console.kube.streams import AsyncClient
from tests.console.helpers import PLUGIN_API, Tenant, base64_of, kubeconfig, plugin


def blocking_version(connection):
    with Client(connection) as client:
        return client.version()


def async_version(connection):
    async def ask():
        async with AsyncClient(connection) as client:
            return await client.version()

    return asyncio.run(ask())


either_client = pytest.mark.parametrize("version", [blocking_version, async_version])


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Proxy(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        allowed = self.headers["Proxy-Authorization"] == f"Basic {base64_of('me:p@ss')}"
        self.send_response(200 if allowed else 407)
        self.end_headers()
        if not allowed:
            return
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            peers = {self.connection: far, far: self.connection}
            while (ready := select.select(peers, [], [], 30)[0]) and (data := ready[0].recv(2**16)):
                peers[ready[0]].sendall(data)


def write_context(folder, connection, token, seconds):
    expiry = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
    status = {"token": token, "expirationTimestamp": expiry}
    answer = json.dumps({"apiVersion": PLUGIN_API, "kind": "ExecCredential", "status": status})
    user = plugin(folder, f"echo run >> {folder}/runs; echo '{answer}'")
    cluster = {"server": connection.server, "certificate-authority-data": base64_of(connection.authority)}
    (folder / "config").write_text(kubeconfig(cluster, user))
    return [str(folder / "config")]


@pytest.mark.live
def test_an_expired_token_is_renewed_once_for_all_who_hold_it(kube, control_plane, namespace, tmp_path):
    valid = Tenant(kube, control_plane, namespace).connection
    connection = local_config.resolve(write_context(tmp_path, valid, "expired", 0), "dev")
    write_context(tmp_path, valid, valid.token, 600)
    time.sleep(1)

    assert async_version(connection) == blocking_version(connection) == kube.version()
    assert connection.renewed().token == valid.token
    assert (tmp_path / "runs").read_text().split() == ["run", "run"]


def test_renewal_does_not_lead_to_another_server(tmp_path):
    connection = local_config.resolve(write_context(tmp_path, Connection("https://127.0.0.1:1"), "a", 0), "dev")
    write_context(tmp_path, Connection("https://127.0.0.1:2"), "b", 600)
    time.sleep(1)

    with pytest.raises(CredentialsError, match="another server"):
        connection.renewed()


@pytest.mark.live
@either_client
def test_a_proxy_gets_its_password_and_no_error_quotes_it(kube, version):
    with serving(Proxy) as address:
        assert version(replace(kube.connection, proxy=f"http://me:p%40ss@{address}")) == kube.version()
        with pytest.raises(UnreachableError, match="407") as refusal:
            version(replace(kube.connection, proxy=f"http://me:hunter2@{address}"))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("host", "own", "chosen"),
    [
        ("api.example", "", "http://127.0.0.1:1"),
        ("api.example", "http://127.0.0.1:2", "http://127.0.0.1:2"),
        ("api.inside.example", "", ""),
        ("192.0.2.7", "", ""),
        ("198.51.100.1", "", ""),
        ("127.0.0.1", "", ""),
        ("[::1]", "", ""),
    ],
)
def test_which_proxy_is_chosen(monkeypatch, host, own, chosen):
    monkeypatch.setenv("https_proxy", "127.0.0.1:1")
    monkeypatch.setenv("no_proxy", ".inside.example, 192.0.2.0/24")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "198.51.100.1")
    assert Connection(f"https://{host}:6443", proxy=own).proxy_url == chosen


@pytest.mark.parametrize(("status", "requests"), [(307, 1), (503, 1), (429, 4)])
def test_a_write_is_sent_again_only_after_throttling(monkeypatch, status, requests):
    class Gateway(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Retry-After", "1")
            self.end_headers()

    seen = []
    monkeypatch.setattr("urllib3.Retry.sleep", lambda *_: None)
    with serving(Gateway) as address, Client(Connection(f"http://{address}")) as client:
        with pytest.raises(ApiError, match=f"HTTP {status}"):
            client.request("POST", "/", body={})
        assert seen == [b"{}"] * requests


@pytest.mark.live
@pytest.mark.parametrize("write", [Client.create, Client.apply])
def test_any_text_arrives_as_it_is(kube, namespace, write):
    data = {"text": "集群 😀"}
    metadata = {"name": "text", "namespace": namespace}
    config_map = {"apiVersion": "v1", "kind": kinds.CONFIG_MAP.name, "metadata": metadata, "data": data}
    assert write(kube, kinds.CONFIG_MAP, config_map)["data"] == data
