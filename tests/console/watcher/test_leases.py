import pytest
from django.utils import timezone

from console.mirror.models import Lease
from console.upkeep.models import Process
from console.watcher import leases
from tests.console.helpers import stored_cluster


@pytest.fixture
def clusters(db):
    return [stored_cluster(name) for name in "abc"]


def join(name):
    Process.objects.create(name=name, role="watcher", started_at=timezone.now())


def test_a_watcher_that_joins_gets_a_share_once_the_other_has_let_go(clusters):
    a, b, c = clusters
    join("one")
    assert leases.claim("one") == ([a, b, c], [])

    join("two")
    assert (leases.claim("one"), leases.claim("two")) == (([a, b], [c]), ([], []))

    leases.release("one", [c])
    assert (leases.claim("one"), leases.claim("two")) == (([a, b], []), ([c], []))


def test_the_share_of_a_watcher_that_died_passes_to_the_other(clusters):
    join("one")
    join("two")
    assert [len(leases.claim(name).clusters) for name in ("one", "two")] == [2, 1]

    lapsed = timezone.now() - 2 * leases.LEASE
    Process.objects.filter(name="one").update(seen_at=lapsed)
    Lease.objects.filter(holder="one").update(expires_at=lapsed)

    assert (leases.claim("two"), leases.claim("one")) == ((clusters, []), ([], []))
