from datetime import timedelta

import pytest
from django.utils import timezone

from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.backoff import Backoff
from console.mirror.changes import Change
from console.mirror.freshness import freshness
from console.mirror.models import Lease, MirroredObject, Sync
from console.mirror.registry import Projection, Watched
from console.mirror.store import Store
from console.watcher.leases import claim
from tests.console.helpers import stored_cluster

WATCHED = Watched(kinds.POD, lambda obj: Projection(obj["status"], body={"status": obj["status"]}))


@pytest.fixture
def store(cluster):
    return Store(cluster.pk, WATCHED)


def pod(uid, status="Running", namespace="team-a", **meta):
    metadata = {"uid": uid, "name": "pod", "namespace": namespace, "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"metadata": metadata | meta, "status": status}


def stored():
    return sorted(MirroredObject.objects.values_list("uid", "status"))


def test_an_unchanged_row_is_not_written(store, django_assert_num_queries):
    assert store.save([pod("1"), pod("2", namespace="team-b")]) == {
        Change("team-a", ("1", ""), "presence"),
        Change("team-b", ("2", ""), "presence"),
    }

    with django_assert_num_queries(1):
        assert store.save([pod("1", resourceVersion="9")]) == set()

    assert store.save([pod("1", "Failed"), pod("2", namespace="team-b")]) == {Change("team-a", ("1", ""), "status")}
    assert store.save([pod("1", "Failed", labels={"a/b": "c"})]) == {Change("team-a", ("1", ""), "content")}
    assert stored() == [("1", "Failed"), ("2", "Running")]


@pytest.mark.parametrize(
    ("labels", "node", "only_labels"),
    [({"step": "2"}, "", True), ({}, "", True), ({"step": "2"}, "node", False), ({"ray.io/group": "a"}, "", False)],
)
def test_a_change_says_whether_only_the_users_labels_differ(cluster, labels, node, only_labels):
    store = Store(cluster.pk, Watched(kinds.POD, lambda obj: Projection(node=obj.get("node", ""))))
    store.save([pod("1", labels={"step": "1"})])

    assert [change.only_labels for change in store.save([pod("1", labels=labels) | {"node": node}])] == [only_labels]
    assert MirroredObject.objects.get().labels == labels


def test_of_a_burst_only_each_objects_last_event_counts(store):
    store.save([pod("old")])
    burst = [("DELETED", pod("old")), ("ADDED", pod("brief")), ("DELETED", pod("brief")), ("ADDED", pod("new"))]

    store.apply([{"type": kind, "object": obj} for kind, obj in [*burst, ("MODIFIED", pod("new", "Failed"))]])

    assert stored() == [("new", "Failed")]


def test_a_sweep_spares_other_kinds_and_clusters(store, cluster):
    store.save([pod(str(number)) for number in range(1200)])
    Store(stored_cluster("other").pk, WATCHED).save([pod("1")])
    Store(cluster.pk, Watched(kinds.SERVICE, WATCHED.project)).save([pod("service")])

    assert store.sweep({"0"}) == {Change("team-a", (str(number), ""), "presence") for number in range(1, 1200)}
    assert [uid for uid, _ in stored()] == ["0", "1", "service"]


def test_one_odd_object_does_not_stop_the_others(store):
    store.save([{"metadata": pod("1")["metadata"]}, pod("2", "a\0b"), pod("3")])

    assert stored() == [("1", "unknown"), ("2", "a\ufffdb"), ("3", "Running")]
    assert MirroredObject.objects.get(uid="2").body == {"status": "a\ufffdb"}


@pytest.mark.parametrize(
    ("sync", "problem", "silence", "state"),
    [
        (None, "", 0, "loading"),
        ("live", "", 0, "live"),
        ("absent", "", 0, "absent"),
        ("failing", "", 0, "failing"),
        ("live", "No route.", 0, "unreachable"),
        ("live", "No route.", 3600, "stale"),
    ],
)
def test_pages_say_how_far_the_mirror_can_be_trusted(store, signed_in, sync, problem, silence, state):
    Cluster.objects.update(problem=problem, checked_at=timezone.now() - timedelta(seconds=silence))
    if sync:
        Sync.objects.create(cluster_id=store.cluster_id, kind="Node", state=sync, since=timezone.now())

    assert freshness(Cluster.objects.get(), "Node").state == state
    warned = f'data-freshness="{state}"' in signed_in("viewer").get("/clusters/test/").text
    assert warned == (state not in {"live", "absent"})


def test_only_a_change_of_a_watchs_state_is_news(store):
    reports = [("live", ""), ("live", ""), ("failing", "a"), ("failing", "a"), ("failing", "b")]
    assert [store.report(*report) for report in reports] == [True, False, True, False, True]


def test_back_off_doubles_up_to_a_limit_and_starts_over():
    backoff = Backoff(first=1, longest=30)
    for ceiling in [1, 2, 4, 8, 16, *[30] * 2000]:
        assert ceiling / 2 <= backoff.next_delay() <= ceiling
    backoff.reset()
    assert backoff.next_delay() <= 1


def test_a_cluster_has_one_watcher_until_its_lease_lapses(cluster):
    assert (claim("one").clusters, claim("two").clusters) == ([cluster], [])

    nearly_over = timezone.now() + timedelta(seconds=7)
    Lease.objects.update(expires_at=nearly_over)
    assert (claim("two").clusters, claim("one").clusters) == ([], [cluster])
    assert Lease.objects.get().expires_at > nearly_over

    Lease.objects.update(expires_at=timezone.now())
    assert (claim("two").clusters, claim("one").clusters) == ([cluster], [])
