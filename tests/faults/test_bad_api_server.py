"""The way to the cluster fails. Too old a version and CRDs that come and go are in the mirror's own tests."""

import itertools

import pytest

from console.kube import kinds
from tests.faults.conftest import kubeconfig_for
from tests.faults.meddler import is_the_watchers
from tests.faults.scene import CLUSTER, PATIENCE
from tests.ray_mgmt.samples import ray_job
from tests.support.cluster import install_ray_crds
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module", autouse=True)
def ray_crds(stage):
    install_ray_crds(stage.kube)
    eventually(lambda: stage.freshness()["state"] == "live", PATIENCE)


def test_it_is_down_when_an_operations_turn_comes(scene, namespace):
    with scene.frozen("worker"):
        reply = scene.submit(namespace)
        scene.plane.stop_api_server()
        eventually(lambda: scene.freshness()["state"] == "unreachable", PATIENCE)
    eventually(lambda: "Trying again." in scene.operation(reply)["message"], PATIENCE)
    scene.plane.start_api_server()

    scene.assert_made_once(reply, namespace)


def test_it_is_slower_than_a_workers_lease(scene, namespace):
    with scene.frozen("worker"):
        reply = scene.submit(namespace)
        scene.meddler.delay = 6

    scene.assert_made_once(reply, namespace)


def test_it_throttles_all_but_every_third_request(scene, namespace):
    turns = itertools.count()
    with scene.frozen("worker"):
        reply = scene.submit(namespace)
        scene.meddler.throttles = lambda request: is_the_watchers(request) or next(turns) % 3 < 2
        eventually(lambda: "Too many requests" in scene.freshness()["message"], PATIENCE)
    scene.api.succeed(reply, PATIENCE)
    scene.meddler.behave()

    scene.assert_made_once(reply, namespace)


def test_watches_fall_silent_while_all_else_answers(scene, namespace):
    scene.assert_sound()
    scene.meddler.silence_watches()

    scene.relabel(namespace)
    scene.kube.create(kinds.RAY_JOB, ray_job("unheard", namespace))

    scene.api.wait_for(f"{CLUSTER}/rayjobs/?namespace={namespace}", PATIENCE, count=1)


def test_the_credential_stops_working_and_is_replaced(scene, namespace):
    with scene.frozen("worker"):
        reply = scene.submit(namespace)
        scene.kube.request("DELETE", kinds.SERVICE_ACCOUNT.path("kube-system", "least-addons"))
        eventually(lambda: "credential" in scene.freshness()["message"], PATIENCE)
    failed = scene.api.outcome(reply, PATIENCE)
    assert (failed["state"], "credential" in failed["message"]) == ("failed", True)
    assert scene.kube.find(kinds.CONFIG_MAP, namespace, "job") is None

    assert scene.api.request("PATCH", f"{CLUSTER}/", json={"kubeconfig": kubeconfig_for(scene)}).status == 200

    scene.assert_made_once(scene.api.request("POST", f"operations/{failed['id']}/retry/"), namespace)
