"""A gateway in front of a real API server fails in words of its own."""

from dataclasses import replace

import pytest

from console.clusters.kubeconfig import read_kubeconfig
from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError, GatewayError
from console.mirror import reflector
from console.mirror.models import MirroredObject
from console.mirror.registry import Projection, Watched
from console.watcher import cluster_watch
from tests.console.helpers import make, stored_cluster
from tests.console.mirror.running import names, running, state_of
from tests.faults.meddler import Meddler
from tests.support.cluster import least_privileged
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.django_db(transaction=True), pytest.mark.slow]
NO_VERSION = kinds.Kind("ray.io/v0", "RayJob", "rayjobs")
NO_RESOURCE = kinds.Kind("apps/v1", "Gizmo", "gizmos")


@pytest.fixture
def gateway(control_plane):
    with Meddler(control_plane) as meddler:
        meddler.connection = replace(read_kubeconfig(least_privileged(control_plane, "addons")), server=meddler.url)
        yield meddler


@pytest.fixture
def lists(gateway, monkeypatch):
    """Watches a few kinds through the gateway, and gives the lists that are made after the first of each."""
    monkeypatch.setattr(reflector, "WATCH_SECONDS", (1, 1))
    monkeypatch.setattr(cluster_watch, "PROBE_SECONDS", 0.3)
    present, absent = [kinds.NAMESPACE, kinds.DEPLOYMENT], [NO_VERSION]
    watched = {kind.name: Watched(kind, lambda obj: Projection()) for kind in present + absent}
    monkeypatch.setattr(cluster_watch, "WATCHED", watched)
    monkeypatch.setattr(cluster_watch, "FOLLOWERS", [])
    paths, made = {kind.path() for kind in present}, []
    with running(cluster_watch.ClusterWatch(stored_cluster("test", gateway.connection)).run()):
        eventually(lambda: [state_of(kind) for kind in present + absent] == ["live", "live", "absent"])
        gateway.answered = lambda request: request.path in paths and "limit" in request.query and made.append(request)
        yield made


@pytest.mark.parametrize(("status", "spared"), [(404, ""), (404, "/version"), (410, "/version"), (502, "")])
def test_no_row_is_dropped_and_nothing_is_listed_again(gateway, lists, kube, status, spared):
    before = dict(MirroredObject.objects.values_list("uid", "pk"))

    gateway.misroutes = lambda request: request.path != spared and status
    eventually(lambda: state_of(kinds.NAMESPACE) == state_of(kinds.DEPLOYMENT) == "failing")
    name = make(kube, kinds.NAMESPACE, "", "", metadata={"generateName": "meanwhile-"})["metadata"]["name"]
    gateway.misroutes = lambda request: None

    eventually(lambda: name in names(kinds.NAMESPACE) and state_of(kinds.DEPLOYMENT) == "live")
    # Other tests' namespaces may really have gone meanwhile.
    present = {obj["metadata"]["uid"] for kind in (kinds.NAMESPACE, kinds.DEPLOYMENT) for obj in kube.list(kind)}
    kept = {(uid, pk) for uid, pk in before.items() if uid in present}
    assert kept
    assert kept < set(MirroredObject.objects.values_list("uid", "pk"))
    assert lists == []


def test_a_throttled_probe_leaves_the_watches_alone(gateway, lists, monkeypatch):
    monkeypatch.setattr(cluster_watch, "OUTAGE_SECONDS", 0)
    monkeypatch.setattr(cluster_watch, "QUIET_SECONDS", 0.3)

    gateway.throttles = lambda request: request.path == "/version"
    eventually(lambda: "Too many requests" in Cluster.objects.get().problem)
    gateway.throttles = lambda request: False

    eventually(lambda: Cluster.objects.get().status == "connected" and state_of(kinds.NAMESPACE) == "live")
    assert lists == []


def test_after_a_long_outage_everything_is_listed_again(gateway, lists, monkeypatch):
    monkeypatch.setattr(cluster_watch, "OUTAGE_SECONDS", 0)

    gateway.misroutes = lambda request: 404
    eventually(lambda: "HTTP 404" in Cluster.objects.get().problem)
    assert "default" in names(kinds.NAMESPACE)
    gateway.misroutes = lambda request: None

    eventually(lambda: len(lists) == 2)


ASKING = {
    "find": lambda client, kind: client.find(kind, "default", "none"),
    "list": lambda client, kind: list(client.list(kind, "default", selector="none")),
    "delete": lambda client, kind: client.delete(kind, "default", "none", uid="none"),
    "kind_of": lambda client, kind: client.kind_of({"apiVersion": kind.api_version, "kind": "None"}),
}


@pytest.mark.parametrize("ask", ASKING.values(), ids=ASKING)
def test_a_request_takes_only_kubernetes_word_that_something_is_gone(gateway, kube, ask):
    for kind in (kinds.CONFIG_MAP, kinds.DEPLOYMENT, NO_VERSION, NO_RESOURCE):
        assert not ask(kube, kind)

    gateway.misroutes = lambda request: 404
    for kind in (kinds.CONFIG_MAP, kinds.DEPLOYMENT, NO_VERSION):
        with Client(gateway.connection) as client, pytest.raises(GatewayError) as raised:
            ask(client, kind)
        assert raised.value.is_transient

    # The gateway is well again by the time discovery is asked.
    answers = iter([404])
    gateway.misroutes = lambda request: next(answers, None)
    with Client(gateway.connection) as client, pytest.raises(GatewayError):
        ask(client, kinds.DEPLOYMENT)


def test_a_gateways_409_is_no_conflict(gateway, kube, namespace):
    made = make(kube, kinds.CONFIG_MAP, namespace, "taken")
    with pytest.raises(ApiError, match="already exists"):
        make(kube, kinds.CONFIG_MAP, namespace, "taken")

    gateway.misroutes = lambda request: 409
    with Client(gateway.connection) as client, pytest.raises(GatewayError):
        client.delete(kinds.CONFIG_MAP, namespace, "taken", uid=made["metadata"]["uid"])
