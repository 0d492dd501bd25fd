"""One kind's list and watch, on real API servers."""

import asyncio
import re

import pytest

from console.clusters.kubeconfig import read_kubeconfig
from console.clusters.models import Cluster
from console.kube import kinds, streams
from console.kube.errors import ApiError
from console.mirror import reflector
from console.mirror.models import MirroredObject
from console.mirror.registry import WATCHED, Projection, Watched
from console.mirror.retries import retries_of
from console.mirror.store import Store
from console.watcher import cluster_watch
from tests.console.helpers import make, remove, stored_cluster
from tests.console.mirror.running import names, running, state_of
from tests.support.cast import make_cast
from tests.support.chance import seeds
from tests.support.cluster import client_of, control_plane_in
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.django_db(transaction=True)]
MAPS = kinds.CONFIG_MAP
WIDGET = kinds.Kind("raydeck.test/v1", "Widget", "widgets")


class Following(reflector.Reflector):
    """Follows the ConfigMaps with one label, notes its failures, and can be stopped and run again."""

    def __init__(self, plane, label):
        self.connection, self.label, self.failures = read_kubeconfig(plane.kubeconfig), label, []
        watched = Watched(MAPS, lambda obj: Projection(), selector=label)
        super().__init__(None, Store(stored_cluster("test", self.connection).pk, watched), lambda *_: None)

    def add(self, kube, namespace, name):
        return make(kube, MAPS, namespace, name, metadata={"labels": {self.label: ""}})

    async def run(self):
        # Each run has an event loop of its own.
        self._nudged = asyncio.Event()
        async with streams.AsyncClient(self.connection) as self._client:
            await super().run()

    async def _recover(self, error):
        self.failures.append(error.status if isinstance(error, ApiError) else error)
        return await super()._recover(error)


@pytest.fixture(scope="module")
def own_plane(tmp_path_factory):
    with control_plane_in(tmp_path_factory.mktemp("own-plane"), ["--watch-cache=false"]) as plane:
        yield plane


def test_a_list_is_read_in_pages_and_bookmarks_advance_the_version(control_plane, kube, namespace, monkeypatch):
    monkeypatch.setattr(streams, "PAGE_SIZE", 2)
    # The API server sends a bookmark two seconds before a watch ends.
    monkeypatch.setattr(reflector, "WATCH_SECONDS", (3, 3))
    following = Following(control_plane, namespace)
    for name in "abcde":
        following.add(kube, namespace, name)

    with running(following.run()):
        eventually(lambda: state_of(MAPS) == "live")
        assert names(MAPS) == list("abcde")
        unseen = make(kube, MAPS, namespace, "unlabelled")
        eventually(lambda: int(following._version) >= int(unseen["metadata"]["resourceVersion"]))

    assert (names(MAPS), following.failures) == (list("abcde"), [])


def test_a_pods_back_off_ends_when_it_changes_but_not_when_it_is_relabelled(kube, namespace):
    make(kube, kinds.POD, namespace, "head", spec={"containers": [{"name": "ray", "image": "ray"}]})
    store, resets = Store(stored_cluster("test").pk, WATCHED[kinds.POD.name]), []

    async def follow():
        async with streams.AsyncClient(kube.connection) as client:
            retries_of(client).reset = lambda *pod: resets.append(pod)
            await reflector.Reflector(client, store, lambda *_: None).run()

    with running(follow()):
        eventually(lambda: state_of(kinds.POD) == "live")
        kube.patch(kinds.POD, namespace, "head", {"metadata": {"labels": {"step": "1"}}})
        eventually(lambda: names(kinds.POD, namespace=namespace, labels__has_key="step"))
        kube.patch(kinds.POD, namespace, "head", {"status": {"podIP": "127.0.0.2"}}, "status")
        eventually(lambda: names(kinds.POD, namespace=namespace, summary__ip="127.0.0.2"))
        eventually(lambda: resets.count((namespace, "head")) > 1)

    # Once as it was listed, and once for its address.
    assert resets.count((namespace, "head")) == 2


@pytest.mark.slow
@pytest.mark.parametrize("chance", list(seeds(2)), ids=repr)
def test_random_changes_and_gaps_end_in_the_clusters_own_state(own_plane, chance, monkeypatch):
    monkeypatch.setattr(streams, "PAGE_SIZE", 3)
    label, present = f"random-{chance.number}", {}
    following = Following(own_plane, label)

    def change(kube):
        for name in chance.choices([f"{label}-{letter}" for letter in "abcdef"], k=chance.randint(1, 8)):
            if name not in present:
                present[name] = following.add(kube, "default", name)
            elif chance.random() < 0.5:
                remove(kube, MAPS, present.pop(name))
            else:
                labels = {"value": str(chance.randrange(1000))}
                present[name] = kube.patch(MAPS, "default", name, {"metadata": {"labels": labels}})

    def agrees():
        wanted = {item["metadata"]["uid"]: item["metadata"]["labels"] for item in present.values()}
        return dict(MirroredObject.objects.values_list("uid", "labels")) == wanted

    with client_of(own_plane) as kube:
        for _ in range(8):
            with running(following.run()):
                change(kube)
                # Otherwise it is cut off wherever it has got to.
                if chance.random() < 0.5:
                    eventually(agrees)
            change(kube)
            if chance.random() < 0.4:
                own_plane.compact()
        with running(following.run()):
            eventually(agrees)


@pytest.mark.slow
def test_a_version_that_is_too_old_leads_to_a_new_list_and_a_sweep(own_plane):
    following = Following(own_plane, "followed")
    with client_of(own_plane) as kube:
        following.add(kube, "default", "kept")
        gone = following.add(kube, "default", "gone")
        with running(following.run()):
            eventually(lambda: state_of(MAPS) == "live")
        assert names(MAPS) == ["gone", "kept"]
        remove(kube, MAPS, gone)
        following.add(kube, "default", "new")
    own_plane.compact()

    with running(following.run()):
        eventually(lambda: names(MAPS) == ["kept", "new"])

    assert (following.failures, state_of(MAPS)) == ([410], "live")


@pytest.mark.slow
def test_a_kind_is_followed_for_as_long_as_its_crd_exists(own_plane, monkeypatch):
    monkeypatch.setitem(WATCHED, "Widget", Watched(WIDGET, lambda obj: Projection()))
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {"group": WIDGET.group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}}
    cluster = stored_cluster("test", read_kubeconfig(own_plane.kubeconfig))

    with client_of(own_plane) as kube, running(cluster_watch.ClusterWatch(cluster).run()):
        eventually(lambda: state_of(WIDGET) == "absent")
        crd = make(kube, kinds.CRD, "", "widgets.raydeck.test", spec=spec | {"versions": [version]})
        eventually(lambda: state_of(WIDGET) == "live")
        make(kube, WIDGET, "default", "one")
        eventually(lambda: names(WIDGET) == ["one"])
        remove(kube, kinds.CRD, crd)
        eventually(lambda: state_of(WIDGET) == "absent")

    assert names(WIDGET) == []


@pytest.mark.slow
def test_pages_keep_the_last_state_while_the_api_server_is_down_and_then_recover(own_plane, client, monkeypatch):
    monkeypatch.setattr(cluster_watch, "PROBE_SECONDS", 0.3)
    cluster = stored_cluster("test", read_kubeconfig(own_plane.kubeconfig))
    make_cast("test")
    client.force_login(cluster.grants.get(role="operator").user)

    with client_of(own_plane) as kube, running(cluster_watch.ClusterWatch(cluster).run()):
        make(kube, kinds.NODE, "", "node-before")
        eventually(lambda: names(kinds.NODE))
        own_plane.stop_api_server()
        eventually(lambda: Cluster.objects.get().status == "unreachable")
        page = client.get("/clusters/test/").text
        assert 'data-freshness="unreachable"' in page
        assert "node-before" in page

        own_plane.start_api_server()
        make(kube, kinds.NODE, "", "node-after")
        eventually(lambda: "node-after" in names(kinds.NODE) and state_of(kinds.NODE) == "live")
        assert set(re.findall('data-freshness="(.*?)"', client.get("/clusters/test/").text)) == {"live"}
