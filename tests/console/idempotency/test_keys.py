"""A retried POST changes nothing a second time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core import serializers
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.models.signals import post_save
from django.test.client import encode_multipart
from django.utils import timezone

from console.accounts.models import ApiToken, AuditRecord
from console.idempotency.models import LIFETIME, UsedKey
from console.idempotency.tasks import forget_expired
from console.operations.models import Operation
from console.operations.procedures import PROCEDURES
from tests.console.helpers import IDLE, JSON, start
from tests.ray_mgmt.samples import contents

TOKENS = "/api/v1/tokens/"
STARTED = Operation.objects.exclude(retry_of=None)


class Crash(BaseException):
    """Nothing catches it, so nothing tidies up, as when the process is killed."""


@pytest.fixture
def post(bearer, cluster, monkeypatch):
    """By default it starts an operation, by the one route that asks no cluster first."""
    monkeypatch.setitem(PROCEDURES, IDLE.kind, IDLE)
    failed = start(cluster)
    Operation.objects.update(state="failed")

    def send(path=None, name="one", *, key="k", user="operator", query=""):
        path = path or f"/api/v1/operations/{failed.pk}/retry/{query}"
        return bearer(user).post(path, {"name": name}, JSON, headers={"Idempotency-Key": key})

    return send


@pytest.fixture
def on_signal():
    """Runs the test's own code at a point inside the request."""
    connected = []

    def connect(signal, sender, receiver):
        signal.connect(receiver, sender, weak=False)
        connected.append((signal, sender, receiver))

    yield connect
    for signal, sender, receiver in connected:
        signal.disconnect(receiver, sender)


def codes(reply):
    return reply.status_code, [error["code"] for error in reply.json()["errors"]]


def test_a_retry_gets_the_first_reply(post):
    first, second = post(), post()

    assert (first.status_code, second.status_code, second.json()) == (202, 202, first.json())
    assert second["Location"] == first["Location"]
    assert (first.get("Idempotent-Replayed"), second.get("Idempotent-Replayed")) == (None, "true")
    assert STARTED.count() == 1


def test_a_key_belongs_to_its_user(post):
    replies = [post(TOKENS), post(TOKENS, "one", user="admin"), post(TOKENS, "two", key="another")]
    assert len({reply.json()["token"] for reply in replies}) == 3


def test_another_request_under_the_same_key_is_refused(post):
    post()
    for reply in (post(name="two"), post(TOKENS), post(query="?dry_run=true")):
        assert codes(reply) == (400, ["key-reused"])
    assert STARTED.count() == 1


def test_a_request_that_changed_nothing_leaves_the_key_free(post):
    assert post(TOKENS, name="").status_code == 400
    assert post(user="viewer").status_code == 403
    assert not UsedKey.objects.exists()
    assert post().status_code == 202


@pytest.mark.parametrize("key", ["", "a b", "é", "k" * 256])
def test_an_unusable_key_is_refused(post, key):
    assert codes(post(key=key)) == (400, ["invalid"])
    assert not STARTED.exists()


def test_a_new_token_is_repeated_but_not_stored_in_the_clear(post, client):
    secret = post(TOKENS).json()["token"]

    assert post(TOKENS).json()["token"] == secret
    assert ApiToken.objects.filter(name="one").count() == 1
    assert secret not in serializers.serialize("json", [UsedKey.objects.get()])
    assert client.post(TOKENS, {"name": "one"}, JSON, headers={"Idempotency-Key": "k"}).status_code == 401


def test_a_key_expires(post):
    first, _other, _fresh = post(), post(TOKENS, key="other"), post(TOKENS, "two", key="fresh")
    STARTED.update(state="cancelled")
    UsedKey.objects.exclude(key="fresh").update(used_at=timezone.now() - LIFETIME - timedelta(minutes=1))

    assert post().json()["id"] != first.json()["id"]
    forget_expired()
    assert set(UsedKey.objects.values_list("key", flat=True)) == {"k", "fresh"}


def test_an_upload_is_the_same_under_another_boundary(bearer):
    def upload(boundary, content):
        body = encode_multipart(boundary, {"files": SimpleUploadedFile("main.py", content)})
        kind, path = f"multipart/form-data; boundary={boundary}", "/api/v1/clusters/test/namespaces/team-a/uploads/"
        return bearer("developer").generic("POST", path, body, kind, headers={"Idempotency-Key": "k"})

    first, second = upload("first", b"print(1)"), upload("second", b"print(1)")

    assert (first.status_code, second.json(), second["Idempotent-Replayed"]) == (201, first.json(), "true")
    assert codes(upload("first", b"print(2)")) == (400, ["key-reused"])


def crash_once():
    crashes = [Crash()]

    def receiver(**_signal):
        if crashes:
            raise crashes.pop()

    return receiver


def test_a_crash_before_the_commit_leaves_the_retry_to_do_it(post, on_signal):
    on_signal(post_save, AuditRecord, crash_once())
    with pytest.raises(Crash):
        post()
    assert (STARTED.count(), UsedKey.objects.count()) == (0, 0)

    assert post().json()["id"] == str(STARTED.get().pk)


@pytest.mark.parametrize("path", [None, TOKENS])
def test_a_crash_after_the_commit_does_not_let_it_be_done_again(transactional_db, post, on_signal, path):
    crash = crash_once()
    on_signal(post_save, AuditRecord, lambda **_signal: connection.on_commit(crash))
    with pytest.raises(Crash):
        post(path)

    retry = post(path)

    if path is None:
        assert (retry.status_code, retry.json()["id"]) == (202, str(STARTED.get().pk))
    else:
        assert codes(retry) == (409, ["already-done"])
        assert ApiToken.objects.filter(name="one").count() == 1


def test_of_requests_that_race_one_makes_the_change(transactional_db, post):
    """None begins to write until all have found the key unused."""
    racers = 3
    barrier = threading.Barrier(racers, timeout=120)

    def race(_number):
        waiting = [barrier]

        def after_the_look(execute, sql, *rest):
            result = execute(sql, *rest)
            if waiting and ' AS "a" ' in sql and UsedKey._meta.db_table in sql:
                waiting.pop().wait()
            return result

        try:
            with connection.execute_wrapper(after_the_look):
                reply = post()
            assert not waiting
            return reply
        finally:
            connection.close()

    with ThreadPoolExecutor(racers) as pool:
        replies = list(pool.map(race, range(racers)))

    assert {(reply.status_code, reply.json()["id"]) for reply in replies} == {(202, str(STARTED.get().pk))}
    assert sum("Idempotent-Replayed" in reply for reply in replies) == racers - 1
    assert AuditRecord.objects.filter(actor="operator").count() == 1


@pytest.mark.live
def test_a_retried_post_does_not_run_a_job_twice(api, kube, namespace):
    def send(path, body):
        return api.request("POST", path, json=body, headers={"Idempotency-Key": f"{namespace}/{len(path)}"})

    job = {"name": "train", "namespace": namespace, "script": "print(1)"}
    again = f"clusters/test/namespaces/{namespace}/rayjobs/train/run-again/"
    for path, body in (("clusters/test/rayjobs/", job), (again, {})):
        with ThreadPoolExecutor(3) as pool:
            replies = list(pool.map(send, [path] * 3, [body] * 3))
        done = {api.succeed(reply)["id"] for reply in replies}
        assert done == {api.succeed(send(path, body))["id"]}
        api.wait_for(again.removesuffix("run-again/"), name="train")
    assert len([name for name in contents(kube, namespace) if name.startswith("RayJob/")]) == 2
