"""What SQLite and PostgreSQL must do alike. `make test-postgres` runs these on the second."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import DatabaseError, connection
from django.utils import timezone

from colocation.policy import history
from console.accounts.models import AuditRecord
from console.cluster_management.actions import erase_cluster, remove_cluster
from console.clusters.models import Cluster
from console.mirror.models import MirroredObject
from console.sealed import Sealed
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.queries import RunFilter
from tests.console.helpers import SYSTEM
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db


def stored(**fields):
    return AuditRecord.objects.get(pk=AuditRecord.objects.create(**fields).pk)


def test_a_nul_can_be_stored_and_searched_for():
    record = stored(target="a\0b", after={"k\0": ["a\0b", "\\\0"]})

    assert (record.target, record.after) == ("a\ufffdb", {"k\ufffd": ["a\ufffdb", "\\\ufffd"]})
    assert AuditRecord.objects.filter(target="a\0b").count() == 1
    assert AuditRecord.objects.filter(target__in=["ab", "a", "\0"]).count() == 0


def test_text_that_only_looks_like_an_escape_is_left_alone():
    texts = ["\\u0000", "\\\\u0000", "\\ud800", "é😀"]

    assert stored(after=texts).after == texts


def test_half_a_surrogate_pair_can_be_stored_in_text_and_json():
    record = stored(target="a\ud800b", after="a\ud800b")

    assert record.target == record.after == "a\ufffdb"


def test_text_may_be_longer_than_its_form_would_allow():
    assert stored(actor="a" * 500).actor == "a" * 500


def test_a_run_that_has_not_ended_sorts_as_the_last_to_end(cluster):
    for name, ended_at in {"ended": timezone.now(), "running": None}.items():
        JobRun.objects.create(
            cluster=cluster, name=name, key=name, spec=Sealed.of({}), started_at=timezone.now(), ended_at=ended_at
        )

    def names(ordering):
        return [run.name for run in RunFilter({"ordering": ordering}, JobRun.objects.all()).qs]

    assert (names("ended_at"), names("-ended_at")) == (["ended", "running"], ["running", "ended"])


def in_thread(pool, job, *args):
    def run():
        try:
            job(*args)
        finally:
            connection.close()

    return pool.submit(run)


@pytest.mark.django_db(transaction=True)
def test_a_cluster_can_be_erased_while_the_watcher_adds_rows(cluster):
    key, removed = cluster.pk, threading.Event()

    def keep_adding():
        with suppress(DatabaseError):
            while not removed.wait(0.002):
                MirroredObject.objects.create(cluster_id=key, uid=timezone.now(), created_at=timezone.now())

    with ThreadPoolExecutor(1) as pool:
        in_thread(pool, keep_adding)
        try:
            eventually(MirroredObject.objects.exists)
            remove_cluster(SYSTEM, cluster)
            erase_cluster(SYSTEM, cluster)
        finally:
            removed.set()

    assert (Cluster.removed.count(), MirroredObject.objects.count()) == (0, 0)


@pytest.mark.django_db(transaction=True)
def test_policies_saved_at_once_each_get_a_number(cluster):
    with ThreadPoolExecutor(4) as pool:
        for saving in [in_thread(pool, history.record, cluster, {"n": {"n": n}}) for n in range(12)]:
            saving.result()

    assert [item.number for item in history.revisions(cluster)] == list(range(12, 0, -1))
