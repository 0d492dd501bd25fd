"""The console's own processes, Redis and the database fail while a request is under way."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
import urllib3
from django.conf import settings
from urllib3.exceptions import HTTPError

from console.core.documents import write_documents
from console.kube import kinds
from tests.faults.conftest import staged
from tests.faults.scene import CLUSTER, PATIENCE
from tests.ray_mgmt.samples import ray_job, send
from tests.support.cluster import install_ray_crds, make_namespace
from tests.support.postgres import Postgres
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module", autouse=True)
def ray_crds(stage):
    install_ray_crds(stage.kube)


@contextmanager
def halfway(scene, namespace):
    """Holds a submission between its two writes, and lets it go on leaving."""
    reached, may_go = threading.Event(), threading.Event()

    def answered(request):
        if request.method == "POST" and request.path.endswith("/configmaps") and "dryRun" not in request.query:
            reached.set()
            may_go.wait(PATIENCE)

    scene.meddler.answered = answered
    try:
        reply = scene.submit(namespace)
        assert reached.wait(PATIENCE)
        yield reply
    finally:
        may_go.set()


def is_up(scene):
    with suppress(HTTPError):
        return urllib3.request("GET", f"{scene.console.url}/readyz", retries=False).status == 200


def test_the_web_process_is_killed_once_it_has_accepted(scene, namespace):
    with scene.frozen("worker"):
        reply = scene.submit(namespace)
        scene.kill("web")
    eventually(lambda: is_up(scene), PATIENCE)

    scene.assert_made_once(reply, namespace)


def test_redis_comes_back_empty_and_the_beat_that_would_notice_is_killed(scene, namespace):
    with scene.frozen("worker"):
        reply = scene.submit(namespace)
        scene.kill("redis")
        scene.kill("beat")
        # Its connection may already hold the message.
        scene.kill("worker")

    scene.assert_made_once(reply, namespace)


def test_the_watcher_is_killed_and_misses_a_job_being_made_again(scene, namespace):
    first = scene.kube.create(kinds.RAY_JOB, ray_job("again", namespace))["metadata"]["uid"]
    path, runs = f"{CLUSTER}/namespaces/{namespace}/rayjobs/again/", f"{CLUSTER}/runs/?namespace={namespace}"
    scene.api.wait_for(runs, PATIENCE, count=1)

    with scene.frozen("watcher"):
        scene.kube.delete(kinds.RAY_JOB, namespace, "again", uid=first)
        second = scene.kube.create(kinds.RAY_JOB, ray_job("again", namespace))["metadata"]["uid"]
        scene.relabel(namespace)
        assert scene.api.get(path)["uid"] == first
        eventually(lambda: scene.freshness()["state"] == "stale", PATIENCE)
        scene.kill("watcher")

    scene.api.wait_for(path, PATIENCE, uid=second)
    eventually(
        lambda: sorted(run["status"] for run in scene.api.get(runs)["results"]) == ["deleted", "starting"], PATIENCE
    )


def test_the_launcher_is_killed_and_started_again(scene, namespace):
    with halfway(scene, namespace) as reply:
        scene.console.stop(signal.SIGKILL)
        scene.console.__enter__()

    scene.assert_made_once(reply, namespace)


def test_the_database_is_locked_for_longer_than_anyone_waits(scene, namespace):
    with closing(scene.sqlite()) as database:
        with halfway(scene, namespace) as reply:
            database.execute("BEGIN IMMEDIATE")
        refused = send(scene.api, namespace, ray_job("refused"))
        assert (refused.status, "database" in refused.json()["errors"][0]["detail"]) == (503, True)
        assert scene.api.get(f"{CLUSTER}/rayjobs/?namespace={namespace}")["count"] == 0

    scene.assert_made_once(reply, namespace)
    assert scene.kube.find(kinds.RAY_JOB, namespace, "refused") is None


def test_two_people_create_the_same_job_at_once(scene, namespace):
    jobs = [ray_job("contested", entrypoint=f"echo {who}") for who in ("first", "second")]
    with scene.frozen("worker"), ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda job: send(scene.api, namespace, job), jobs))

    ended = {
        operation["state"]: (operation["message"], job["spec"]["entrypoint"])
        for operation, job in zip((scene.api.outcome(reply, PATIENCE) for reply in replies), jobs, strict=True)
    }
    assert "created by someone else" in ended["failed"][0]
    assert scene.kube.find(kinds.RAY_JOB, namespace, "contested")["spec"]["entrypoint"] == ended["succeeded"][1]


def test_a_cluster_is_removed_with_an_operation_queued(scene, namespace):
    added = {"name": "leaving", "kubeconfig": scene.plane.kubeconfig}
    assert scene.api.request("POST", "clusters/", json=added).status == 201
    with scene.frozen("worker"):
        reply = scene.api.send_yaml(f"clusters/leaving/manifests/?namespace={namespace}", write_documents(ray_job()))
        assert scene.api.request("DELETE", "clusters/leaving/").status == 204
    # The worker takes its messages in order.
    scene.assert_made_once(scene.submit(namespace), namespace)

    assert scene.api.outcome(reply)["message"] == "Cancelled, since the cluster was removed from the console."
    assert scene.kube.find(kinds.RAY_JOB, namespace, "demo") is None


def test_postgresql_restarts_under_an_operation(tmp_path):
    with Postgres(tmp_path / "postgres") as database, staged(tmp_path, {"RAYDECK_DATABASE_URL": database.url}) as scene:
        install_ray_crds(scene.kube)
        namespace = make_namespace(scene.kube, "team-a")
        with halfway(scene, namespace) as reply:
            database.stop()
        refused = send(scene.api, namespace, ray_job("refused"))
        assert (refused.status, "database" in refused.json()["errors"][0]["detail"]) == (503, True)
        page = urllib3.request(
            "GET", scene.console.url, headers={"Cookie": f"{settings.SESSION_COOKIE_NAME}={'a' * 32}"}, retries=False
        )
        assert (page.status, b"database is down" in page.data) == (503, True)
        database.start()

        scene.assert_made_once(reply, namespace)
        scene.assert_sound()
