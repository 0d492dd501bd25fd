"""A service's address, through the real web server and API server."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, IncompleteRead

import pytest

from console.accounts import revocation
from console.kube import kinds
from ray_mgmt.serve_address import backends, calling, connections, proxy
from tests.support.api import Api
from tests.support.waiting import eventually

pytestmark = pytest.mark.live


@contextmanager
def begun(console, api, method, path, headers=None):
    """A request whose head has been sent exactly as given."""
    with closing(HTTPConnection("127.0.0.1", console.port, timeout=60)) as connection:
        connection.putrequest(method, f"/api/v1/{path}")
        for name, value in (api.headers | (headers or {})).items():
            connection.putheader(name, value)
        connection.endheaders()
        yield connection


def refusal(reply):
    assert reply.json()["errors"][0]["code"] == reply.headers["Raydeck-Error"]
    return reply.status, reply.json()["errors"][0]["detail"]


def test_it_needs_a_token_with_the_developer_role(console, api, api_as, serving):
    path = f"{serving.path}call/roles"
    statuses = {"admin": 200, "operator": 200, "developer": 200, "viewer": 403, "outsider": 404}
    assert {user: api_as(user).request("POST", path).status for user in statuses} == statuses
    assert [Api(console.url, token).request("GET", path).status for token in ("", "rd_unknown")] == [401, 401]
    made = api_as("developer").request("POST", "tokens/", json={"name": "looking", "read_only": True}).json()
    assert refusal(Api(console.url, made["token"]).request("POST", path)) == (403, "This token is read-only.")
    assert serving.serves[0].seen.count("/roles") == 3
    api_as("developer").request("POST", path)
    records = api.get("audit/?actor=developer&action=service.call")["results"]
    assert [record["after"] for record in records if serving.name in record["target"]] == [{"token": "test"}]


def test_a_call_follows_a_large_request_to_the_console_on_one_connection(console, api, serving):
    body, statuses = b" " * 2**20, []
    with begun(console, api, "POST", "tokens/", {"Content-Length": len(body)}) as connection:
        connection.send(body)
        connection.getresponse().read()
        for _ in range(2):
            connection.request("GET", f"/api/v1/{serving.path}call/", headers=api.headers)
            statuses.append((reply := connection.getresponse()).status)
            reply.read()
    assert statuses == [200, 200]


@pytest.mark.parametrize("host", ["unknown.example", f"ray-{'0' * 20}.localhost"])
def test_other_hosts_do_not_have_it(api, serving, host):
    assert api.request("GET", f"{serving.path}call/hosts", headers={"Host": host}).status in {400, 403}
    assert "/hosts" not in serving.serves[0].seen


def test_method_target_body_and_status_pass_unchanged(console, api, serving):
    target, body = "/a%2Fb//../%E6%A8%A1/?q=1+2&q=%26&", bytes(range(256)) * 20_000
    sent = {"X-Status": "418", "Content-Length": len(body), "Cookie": "raydeck_session=1", "Impersonate-User": "x"}
    with begun(console, api, "PROPFIND", f"{serving.path}call{target}", sent) as connection:
        connection.send(body)
        reply = connection.getresponse()
        text = reply.read().decode()
    assert (reply.status, reply.headers["Raydeck-Error"]) == (418, None)
    for expected in (target, "PROPFIND", hashlib.sha256(body).hexdigest(), "impersonate-user"):
        assert f'"{expected}"' in text
    assert "raydeck_session" not in text
    assert "Bearer" not in text
    assert api.request("GET", f"{serving.path}call").json()["target"] == "/"
    assert api.request("HEAD", f"{serving.path}call/").status == 200
    assert api.request("GET", f"{serving.path}call/", headers={"X-Status": "204"}).status == 204


def test_a_page_comes_as_it_is_but_cannot_act_as_the_console(api, serving):
    reply = api.request("GET", f"{serving.path}call/page")
    assert (reply.status, reply.data, reply.headers["X-Request-Id"]) == (307, b'<a href="/b">b</a>', "7")
    assert reply.headers["Location"] == f"/api/v1/{serving.path}call/b?c"
    assert reply.headers["Content-Security-Policy"].startswith("sandbox;")
    assert "Set-Cookie" not in reply.headers


def test_both_ways_stream_and_a_caller_who_leaves_ends_the_request(console, api, serving):
    serving.serves[0].left.clear()
    with begun(console, api, "POST", f"{serving.path}call/events", {"Transfer-Encoding": "chunked"}) as connection:
        reply = connection.getresponse()
        for word in (b"one", b"two"):
            connection.sock.sendall(b"3\r\n%s\r\n" % word)
            assert reply.read(11) == b"data: %s\n\n" % word
        reply.close()
    assert serving.serves[0].left.wait(30)


def test_a_stream_ends_with_its_token(console, api_as, serving, monkeypatch):
    monkeypatch.setattr(revocation, "RECHECK_SECONDS", 0.05)
    made = api_as("developer").request("POST", "tokens/", json={"name": "brief"}).json()
    with begun(console, Api(console.url, made["token"]), "GET", f"{serving.path}call/events") as connection:
        reply = connection.getresponse()
        assert api_as("developer").request("DELETE", f"tokens/{made['id']}/").status == 204
        with pytest.raises(IncompleteRead):
            reply.read()


def test_a_request_that_may_have_arrived_is_not_sent_again(console, api, serving):
    status, message = refusal(api.request("GET", f"{serving.path}call/crash"))
    assert (status, serving.serves[0].seen.count("/crash")) == (502, 1)
    assert "The application may have had the request." in message
    with begun(console, api, "GET", f"{serving.path}call/crash?late") as connection, pytest.raises(IncompleteRead):
        connection.getresponse().read()


def test_the_limits(console, api, serving, monkeypatch):
    path = f"{serving.path}call/"
    with begun(console, api, "POST", path, {"Content-Length": proxy.LARGEST_BODY + 1}) as connection:
        assert connection.getresponse().status == 413
    monkeypatch.setattr(proxy, "LARGEST_BODY", 5)
    assert refusal(api.request("POST", path, body=iter([b"123", b"456"])))[0] == 413
    monkeypatch.setattr(calling, "MOST_REQUESTS_PER_USER", 1)
    with begun(console, api, "GET", f"{path}events") as connection, connection.getresponse():
        assert refusal(api.request("GET", path))[0] == 429
    eventually(lambda: api.request("GET", path).status == 200)
    monkeypatch.setattr(calling, "SILENCE_SECONDS", 0.1)
    with begun(console, api, "POST", path, {"Content-Length": 1}) as connection:
        assert connection.getresponse().status == 504


def test_requests_share_a_port_forward(api, serving, node):
    before = node.forwards
    assert {api.request("GET", f"{serving.path}call/").status for _ in range(5)} == {200}
    assert node.forwards - before <= 1


def test_no_request_fails_through_an_upgrade(api, kube, service):
    old, over, answers = service.add_cluster("old"), threading.Event(), []
    service.report(old)

    def keep_calling():
        while not over.is_set():
            reply = api.request("POST", f"{service.path}call/", body=b"once")
            answers.append(reply.json()["from"] if reply.status == 200 else reply.data)

    with ThreadPoolExecutor() as threads:
        callers = [threads.submit(keep_calling) for _ in range(2)]
        try:
            new = service.add_cluster("new")
            service.report(old, pending=new)
            count = len(answers)
            eventually(lambda: len(answers) > count + 4)
            assert not new.seen
            # KubeRay switches once the applications run, even if no proxy is ready yet.
            new.health = 503
            service.report(new)
            eventually(lambda: any(item.uid == new.pod["metadata"]["uid"] for item in list(calling._backoffs)))
            new.health = 200
            eventually(lambda: answers[-4:] == ["new"] * 4)
            service.stop(old)
            kube.delete(kinds.POD, "team-a", old.pod["metadata"]["name"], uid=old.pod["metadata"]["uid"])
        finally:
            over.set()
    assert [caller.exception() for caller in callers] == [None, None]
    assert set(answers) == {"old", "new"}
    assert len(old.seen + new.seen) == len(answers)


def test_a_mirror_that_is_behind_fails_no_request(api, service, monkeypatch):
    old, new, shown = service.add_cluster("old"), service.add_cluster("new"), []
    service.report(old)
    from_mirror = backends.from_mirror
    monkeypatch.setattr(backends, "from_mirror", lambda ray: shown or shown.extend(from_mirror(ray)) or shown)
    monkeypatch.setattr(connections, "_CHECK_HOLDS_SECONDS", 0)
    eventually(lambda: api.request("POST", f"{service.path}call/").status == 200 and shown)
    service.report(new)
    service.stop(old)
    assert api.request("POST", f"{service.path}call/", body=b"once").json()["from"] == "new"


def test_a_service_that_does_not_serve_says_so(api, service, monkeypatch):
    monkeypatch.setattr(calling, "PATIENCE_SECONDS", 0)
    path, first = f"{service.path}call/", service.add_cluster("first")
    service.report(None, pending=first)
    assert refusal(api.request("GET", path)) == (503, f"{service.name} has no pod that serves now. Its page says why.")
    service.report(first)
    service.stop(first)
    eventually(lambda: "connection refused. Nothing was sent." in refusal(api.request("POST", path))[1])
