"""A console of these tests' own, whose processes are killed without warning."""

import os
import signal

import pytest
from playwright.sync_api import expect

from console.kube import kinds
from tests.console.helpers import make
from tests.support.api import Api
from tests.support.console import RunningConsole
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture(scope="module")
def own_console(tmp_path_factory):
    with RunningConsole(tmp_path_factory.mktemp("killed"), {"RAYDECK_OPERATION_LEASE_SECONDS": 4}) as running:
        yield running


def kill(console, name):
    os.killpg(os.getpgid(console.pid_of(name)), signal.SIGKILL)


def test_an_operation_ends_truly_after_its_worker_is_killed(own_console, control_plane, kube, namespace):
    api = Api(own_console.url, own_console.manage("token", "admin").strip())
    assert api.request("POST", "clusters/", json={"name": "own", "kubeconfig": control_plane.kubeconfig}).status == 201
    held = {"finalizers": ["raydeck.test/hold"]}
    make(kube, kinds.RAY_JOB, namespace, "held", metadata=held, spec={"entrypoint": "true"})
    deleting = api.request("DELETE", f"clusters/own/namespaces/{namespace}/rayjobs/held/")
    path = f"operations/{deleting.json()['id']}/"
    eventually(lambda: api.get(path)["message"].startswith("Waiting"))

    kill(own_console, "worker")
    assert api.get(path)["state"] == "running"
    release = {"metadata": {"finalizers": None}}
    job = kinds.RAY_JOB.path(namespace, "held")
    kube.request("PATCH", job, body=release, content_type="application/merge-patch+json")

    assert api.succeed(deleting)["message"] == "Deleted RayJob held."
    assert kube.find(kinds.RAY_JOB, namespace, "held") is None


def test_a_page_says_so_while_its_connection_is_lost(own_console, new_page):
    page = new_page(own_console.url)
    page.goto(own_console.sign_in_link)
    expect(page.locator("#live")).to_have_attribute("data-connected", "true")
    banner = page.locator("#connection-lost")
    expect(banner).to_be_hidden()

    kill(own_console, "web")

    expect(banner).to_be_visible()
    expect(banner).to_be_hidden()
