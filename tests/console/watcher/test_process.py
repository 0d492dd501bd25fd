"""The watcher, inside the test's process, on the shared API server."""

import asyncio
import threading

import pytest
from asgiref.sync import sync_to_async

from console.cluster_management.actions import erase_cluster, remove_cluster, update_cluster
from console.clusters.credentials import Credentials
from console.clusters.kubeconfig import read_kubeconfig
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.models import Lease, MirroredObject, Sync
from console.watcher.cluster_watch import ClusterWatch
from console.watcher.process import Watcher
from tests.console.helpers import SYSTEM, make, remove, stored_cluster
from tests.console.mirror.running import names, running, state_of
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.django_db(transaction=True)]
SECRET = "a-secret-value"


def make_pod(kube, namespace):
    container = {"name": "main", "image": "none", "env": [{"name": "PASSWORD", "value": SECRET}]}
    metadata = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET}}
    return make(kube, kinds.POD, namespace, "pod", metadata=metadata, spec={"containers": [container]})


def test_objects_are_followed_by_uid_and_without_their_secrets(control_plane, kube, namespace):
    def uids():
        return list(MirroredObject.objects.filter(kind="Pod", namespace=namespace).values_list("uid", flat=True))

    stored_cluster("test", read_kubeconfig(control_plane.kubeconfig))
    make(kube, kinds.SECRET, namespace, "secret", stringData={"password": SECRET})
    old = make_pod(kube, namespace)
    with running(Watcher().run()):
        eventually(lambda: state_of(kinds.POD) == "live")
        assert uids() == [old["metadata"]["uid"]]
        remove(kube, kinds.POD, old)
        new = make_pod(kube, namespace)
        eventually(lambda: uids() == [new["metadata"]["uid"]])
        assert Lease.objects.exists()

    assert SECRET not in str(list(MirroredObject.objects.filter(namespace=namespace).values()))
    assert (names(kinds.SECRET), Lease.objects.exists()) == ([], False)


def test_the_mirror_passes_a_followers_query_until_that_counts_as_hanging(control_plane, kube, namespace, monkeypatch):
    stored_cluster("test", read_kubeconfig(control_plane.kubeconfig))
    let_go, watcher = threading.Event(), Watcher()
    monkeypatch.setattr("console.watcher.process._HANG_SECONDS", 600)

    async def behind_a_slow_query():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(sync_to_async(let_go.wait)())
            tasks.create_task(watcher.run())

    with running(behind_a_slow_query()):
        try:
            eventually(lambda: state_of(kinds.POD) == "live")
            make_pod(kube, namespace)
            eventually(lambda: names(kinds.POD, namespace=namespace) == ["pod"])
            monkeypatch.setattr("console.watcher.process._HANG_SECONDS", 0)
            eventually(lambda: not watcher._running)
            monkeypatch.setattr("console.watcher.process._HANG_SECONDS", 600)
        finally:
            let_go.set()
        eventually(lambda: watcher._running)


def test_forbidden_kinds_are_named_and_better_credentials_mend_them(control_plane, tenant):
    tenant.allow(kinds.NAMESPACE, "list", "watch")
    cluster = stored_cluster("test", tenant.connection)
    with running(Watcher().run()):
        eventually(lambda: (state_of(kinds.NAMESPACE), state_of(kinds.SERVICE)) == ("live", "failing"))
        assert 'cannot list resource "services"' in Sync.objects.get(kind="Service").message
        assert Cluster.objects.get().status == "connected"

        update_cluster(SYSTEM, cluster, credentials=Credentials.from_kubeconfig(control_plane.kubeconfig))

        eventually(lambda: state_of(kinds.SERVICE) == "live")
    assert names(kinds.SERVICE, namespace="default") == ["kubernetes"]


def test_erasing_a_cluster_under_its_watch_is_no_error(control_plane, kube, namespace, caplog):
    cluster = stored_cluster("test", read_kubeconfig(control_plane.kubeconfig))
    watch = ClusterWatch(cluster)
    with running(watch.run()):
        eventually(lambda: state_of(kinds.POD) == "live")
        (pods,) = (item for item in watch._reflectors if item._store.kind == "Pod")
        remove_cluster(SYSTEM, Cluster.objects.get())
        erase_cluster(SYSTEM, cluster)
        make_pod(kube, namespace)
        eventually(lambda: not pods._version)

    assert (MirroredObject.objects.count(), caplog.text) == (0, "")
