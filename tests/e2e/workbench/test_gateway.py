"""A second console reaches the sandbox through a gateway, which answers a plain 404 while a job is printing."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from console.clusters.kubeconfig import read_kubeconfig
from console.kube import kinds
from console.kube.objects import dig
from sandbox.core.layout import API_URL
from sandbox.pki import Pki
from tests.e2e.sandboxed import add_sandbox, administrator_of
from tests.e2e.walkthrough import BUILD_SECONDS, CLUSTER, START_SECONDS
from tests.e2e.workbench.test_history import DEFAULT_RAY, create, log, printed, python, saved_run
from tests.faults.meddler import Meddler
from tests.ray_mgmt.samples import obj
from tests.support.cluster import least_privileged
from tests.support.console import RunningConsole
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(2 * BUILD_SECONDS), pytest.mark.usefixtures("kuberay")]

LINES, OUTAGE_SECONDS = 400, 5
STEADY = f"import time\nfor n in range({LINES}): print('line', n, 'of the whole log', flush=True); time.sleep(0.1)"


class Outage:
    """Once `begun`, it cuts the open connections and answers 404, as a gateway does that has lost its route."""

    def __init__(self):
        self.begun, self.refused_paths = False, set()
        self._connections = set()

    def status_for(self, request):
        if not self.begun:
            self._connections.add(request.transport)
            return None
        for connection in self._connections - {request.transport, None}:
            connection.abort()
        self._connections.clear()
        self.refused_paths.add(request.path)
        return 404


@pytest.fixture
def outage():
    return Outage()


@pytest.fixture
def behind_gateway(tmp_path, kubeconfig, outage):
    plane = SimpleNamespace(url=API_URL, pki=Pki(kubeconfig.parent / "pki"), kubeconfig=kubeconfig.read_text())
    with Meddler(plane) as gateway, RunningConsole(tmp_path) as console:
        gateway.misroutes = outage.status_for
        # The gateway shows the API server's own certificate, which names localhost. It cannot pass a client's on.
        server = gateway.url.replace("127.0.0.1", "localhost")
        api = administrator_of(console)
        add_sandbox(api, replace(read_kubeconfig(least_privileged(plane, "ray")), server=server).kubeconfig())
        yield api


def test_a_log_is_whole_although_a_gateway_said_404_while_its_job_ran(api, behind_gateway, kube, namespace, outage):
    spec = {"submissionMode": "HTTPMode", "rayClusterSpec": DEFAULT_RAY, "entrypoint": python(STEADY)}
    create(api, namespace, obj("RayJob", "steady", spec=spec))

    def runs():
        return behind_gateway.get(f"{CLUSTER}/runs/?namespace={namespace}")["results"]

    eventually(lambda: any(run["log"] and run["log"]["size"] > 500 for run in runs()), 2 * START_SECONDS)
    outage.begun = True
    eventually(lambda: {kinds.RAY_JOB.path(), kinds.POD.path()} <= outage.refused_paths, 60)
    time.sleep(OUTAGE_SECONDS)
    assert dig(kube.find(kinds.RAY_JOB, namespace, "steady"), "status", "jobStatus") == "RUNNING"
    outage.begun = False

    path, run = saved_run(behind_gateway, namespace, "steady")
    assert (run["status"], run["log"]["state"], len(runs())) == ("succeeded", "complete", 1), run
    whole = log(behind_gateway, path)
    assert whole[whole.index(b"line 0 ") :] == printed(LINES)
