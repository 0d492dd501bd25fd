"""Resizing a pod that has only requests, on a real API server. The test answers as the kubelet."""

import pytest

from console.kube import kinds
from tests.console.helpers import make, remove
from tests.ray_mgmt.samples import pod_spec, unique
from tests.support.cluster import set_pod_state, set_status
from tests.support.waiting import eventually

pytestmark = pytest.mark.live

OLD = {"requests": {"cpu": "100m", "memory": "50Mi"}}


class Resized:
    def __init__(self, api, kube, namespace):
        self.api, self.kube, self.namespace = api, kube, namespace

    def ask(self, **amounts):
        body = {"namespace": self.namespace, "name": "web"} | amounts
        return self.api.request("POST", "clusters/test/colocation/resize/", json=body)

    @property
    def resources(self):
        return self.kube.find(kinds.POD, self.namespace, "web")["spec"]["containers"][0]["resources"]

    def grant(self):
        (status,) = self.kube.find(kinds.POD, self.namespace, "web")["status"]["containerStatuses"]
        self._report(containerStatuses=[status | {"resources": self.resources}])

    def refuse(self):
        self._report(conditions=[{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}])

    def _report(self, **status):
        set_status(self.kube, kinds.POD, self.namespace, "web", status)


@pytest.fixture
def pod(api, kube, namespace):
    node = make(kube, kinds.NODE, "", unique("node"), status={"capacity": {"cpu": "16", "memory": "4Gi"}})
    name = node["metadata"]["name"]
    set_pod_state(
        kube, make(kube, kinds.POD, namespace, "web", spec=pod_spec({"resources": OLD}, nodeName=name)), {"running": {}}
    )
    eventually(lambda: name in [item["name"] for item in api.get("clusters/test/nodes/")["results"]])
    resized = Resized(api, kube, namespace)
    # The API server resizes only a pod whose kubelet reports its resources.
    resized.grant()
    yield resized
    remove(kube, kinds.NODE, node)


def test_a_failed_resize_leaves_no_new_limit(api, pod):
    reply = pod.ask(cpu_request="8", memory_limit="64Mi")
    eventually(lambda: pod.resources["requests"]["cpu"] == "8")
    pod.refuse()
    assert (api.outcome(reply)["state"], pod.resources) == ("failed", OLD)


def test_more_than_the_node_has_is_refused_beforehand(pod):
    findings = pod.ask(cpu_request="17", memory_limit="64Mi").json()["findings"]
    assert [(item["code"], item["field"]) for item in findings] == [("node-too-small", "cpu_request")]


@pytest.mark.parametrize("granted", [True, False])
def test_a_new_limit_comes_last_and_is_never_said_to_be_undone(api, pod, granted):
    reply = pod.ask(cpu_request="1", memory_limit="64Mi")
    eventually(lambda: pod.resources["requests"]["cpu"] == "1")
    pod.grant()
    eventually(lambda: "limits" in pod.resources)
    (pod.grant if granted else pod.refuse)()

    ended = api.outcome(reply)

    if granted:
        assert (ended["state"], pod.resources["limits"]) == ("succeeded", {"memory": "64Mi"})
    else:
        assert "cannot take the new limit off web" in ended["message"]
        assert pod.resources == OLD | {"limits": {"memory": "4Gi"}}
