"""Who gets a worker's thread. An operation that holds a lease stands for one that hangs."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.celery import app
from console.operations import actions, admission, tasks
from console.operations.leases import Lease
from console.operations.models import Operation
from console.operations.procedures import PROCEDURES
from tests.console.helpers import SYSTEM, start
from tests.console.operations.steps import nothing, turn, waiting


@pytest.fixture
def ask(cluster, procedure, monkeypatch):
    """Starts operations, each on a target of its own."""
    steps = procedure(act=nothing)

    def ask(count=1, who="ann", kind="test", on=cluster):
        if kind not in PROCEDURES:
            monkeypatch.setitem(PROCEDURES, kind, replace(steps, kind=kind, runs_helm=kind == "install"))
        first = Operation.objects.count()
        return [start(on, PROCEDURES[kind], Access.system(who), target=f"thing-{first + n}") for n in range(count)]

    return ask


def another(cluster, name, problem=""):
    return Cluster.objects.create(name=name, source=cluster.source, credentials=cluster.credentials, problem=problem)


def hold(operations):
    """How many of them got a slot."""
    return sum(bool(Lease.take(operation.pk, admission.has_slot)) for operation in operations)


def ids(*operations):
    return [str(operation.pk) for operation in operations]


@pytest.mark.parametrize("each", [1, 2])
def test_nobody_takes_all_of_a_cluster_s_slots_and_no_cluster_those_of_another(ask, cluster, settings, each):
    settings.WORKER_CONCURRENCY = each
    assert [hold(ask(3, kind=kind)) for kind in ("delete", "create", "scale")] == [each, each, 0]
    assert [hold(ask(3, who)) for who in ("bob", "cyd")] == [each, 0]
    assert hold(ask(3, on=another(cluster, "other"))) == each


def test_helm_and_unreachable_clusters_have_slots_of_their_own(ask, cluster):
    up = [cluster, another(cluster, "second"), another(cluster, "third")]
    down = [another(cluster, f"down-{n}", "It does not answer.") for n in range(3)]

    assert [hold(ask(3, kind="install", on=each)) for each in up] == [2, 2, 0]
    assert [hold([*ask(on=each), *ask(who="bob", on=each)]) for each in down] == [1, 1, 0]
    assert [hold(ask(3, who)) for who in ("ann", "bob", "cyd")] == [2, 2, 2]


def test_transfers_give_up_their_slots_for_some_of_their_own(ask, cluster, procedure, sent):
    procedure(act=lambda run: run.require_transfer_slot("Sending."))
    lines = [ask(2, who) for who in ("ann", "bob", "cyd")]
    assert {turn(operation).state for line in lines for operation in line} == {"running"}
    Operation.objects.update(due_at=timezone.now())

    assert [hold(line) for line in lines] == [1, 1, 0]
    assert [hold(ask(2, who)) for who in ("ann", "bob", "cyd")] == [2, 2, 2]

    Operation.objects.filter(requested_by="[bob]", is_transfer=True).delete()
    Operation.objects.filter(pk=lines[2][1].pk).delete()
    sent()
    tasks.reap()
    assert sent() == ids(lines[2][0])
    assert turn(lines[2][0]).state == "succeeded"


def test_the_slot_of_a_dead_worker_is_free_once_its_lease_has_lapsed(ask):
    operations = ask(3)
    hold(operations)
    Operation.objects.update(due_at=timezone.now())

    assert turn(operations[2]).state == "succeeded"


def test_workers_that_ask_at_the_same_moment_do_not_exceed_the_limit(ask):
    operations, together = ask(6), threading.Barrier(6)

    def take(operation):
        together.wait()
        try:
            return hold([operation])
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as workers:
        assert sum(workers.map(take, operations)) == 2


def test_a_long_line_is_not_in_the_broker_and_each_end_sends_the_next(ask, sent):
    line = ask(20)
    assert sent() == ids(*line[:8])
    (other,) = ask(who="bob")
    assert sent() == ids(other)
    assert turn(other).state == "succeeded"
    sent()

    tasks.reap()
    assert sent() == ids(*line[:2])
    hold(line[:1])
    for done, following in pairwise(line[1:]):
        assert (turn(done).state, sent()) == ("succeeded", ids(following))


def test_a_full_cluster_s_next_slot_goes_to_whoever_has_none(ask, sent):
    held = [ask(4, who) for who in ("ann", "bob", "cyd")]
    assert sum(map(hold, held)) == 6
    (newcomer,) = ask(who="dee")
    assert turn(newcomer).state == "queued"
    Operation.objects.filter(pk=held[0][0].pk).update(state="succeeded", lease=None, finished_at=timezone.now())
    sent()

    tasks.reap()

    assert sent() == ids(newcomer)


def test_those_that_wait_for_their_target_do_not_hold_up_the_line(ask, cluster, sent):
    same_target = [start(cluster, PROCEDURES["test"], Access.system("ann")) for _ in range(10)]
    hold(same_target)
    sent()

    (free,) = ask()
    tasks.reap()

    assert sent() == ids(free, free)


def test_a_pause_is_kept_and_a_cancellation_ends_it(cluster, procedure, sent):
    operation = turn(start(cluster, procedure(act=waiting)))
    sent()

    tasks.perform(str(operation.pk))
    tasks.reap()
    assert sent() == []

    actions.cancel(SYSTEM, operation)
    tasks.reap()
    tasks.perform(*sent())
    assert Operation.objects.get().state == "cancelled"


def test_choosing_the_next_costs_the_same_however_many_wait_or_have_ended(ask):
    ask(30)
    with CaptureQueriesContext(connection) as queries:
        admission.dispatch_due()

    assert len(queries) == 4
    if connection.vendor == "sqlite":
        line = admission.ahead_of(Operation.objects.first()).explain()
        assert "operation_by_share" in line
        assert "operation_by_target" in line
        assert "TEMP B-TREE" not in line
        assert "operation_by_share" in str(
            connection.cursor().execute(f"EXPLAIN QUERY PLAN {queries[0]['sql']}").fetchall()
        )


def test_a_queued_operation_s_page_says_what_it_waits_for(ask, cluster, signed_in):
    line, viewer = ask(5), signed_in("viewer")

    def page(position):
        return viewer.get(line[position].get_absolute_url()).text

    assert "Waiting for a worker" in page(0)
    hold(line)
    assert "Waiting for one of the running operations" in page(2)
    assert "Waiting behind 2 operations of the same kind that [ann] asked for." in page(4)
    Cluster.objects.update(problem="It does not answer.")
    assert "tried one at a time" in page(4)


def test_a_task_does_not_overlap_itself():
    @app.task(shared=False)
    def again(depth, deeper):
        return [depth, again(depth, deeper), deeper and again(depth + 1, False)]

    for _ in range(2):
        assert again(0, True) == [0, None, [1, None, False]]
