from contextlib import ExitStack

import pytest
from django.db.backends.signals import connection_created
from django.utils import timezone

from console.operations import leases
from console.operations.leases import Lease, LeaseLost
from console.operations.models import Operation
from console.operations.run import Run
from console.operations.runner import MAX_TAKEOVERS
from console.operations.tasks import reap
from tests.console.helpers import start
from tests.console.operations.steps import log_of, nothing, raising, states, turn
from tests.support.waiting import eventually


class Crash(BaseException):
    """Leaves the row as a killed worker would."""


def let_lapse():
    Operation.objects.update(due_at=timezone.now())


def crash(operation):
    with pytest.raises(Crash):
        turn(operation)
    let_lapse()


@pytest.mark.parametrize("abandoned", [False, True])
def test_of_two_workers_that_both_saw_it_free_only_one_gets_it(cluster, abandoned):
    operation, rivals = start(cluster), []
    if abandoned:
        Lease.take(operation.pk)
        let_lapse()

    def overtaken(seen):
        patch.undo()
        rivals.append(Lease.take(seen.pk))
        return seen

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(leases, "next_in_line", overtaken)
        assert Lease.take(operation.pk) is None

    rivals[0].write(message="Still mine.")


def test_a_worker_that_lost_its_lease_cannot_write_to_the_row(cluster):
    operation = start(cluster)
    old = Run(Lease.take(operation.pk))
    assert Lease.take(operation.pk) is None
    let_lapse()
    assert Lease.take(operation.pk).taken_over

    for write in (
        lambda: old.log("Late."),
        lambda: old.say("Late."),
        lambda: old.remember({"late": 1}),
        old.lease.renew,
    ):
        with pytest.raises(LeaseLost):
            write()

    operation.refresh_from_db()
    assert (operation.message, operation.memo, log_of(operation)) == ("", {}, [])


def test_a_worker_that_slept_past_its_lease_cannot_write_to_the_cluster(cluster, settings):
    settings.OPERATION_LEASE_SECONDS = 0
    run = Run(Lease.take(start(cluster).pk))

    with pytest.raises(LeaseLost):
        run.client.request("DELETE", "/")


def test_the_heartbeat_keeps_the_lease_and_finds_out_when_it_is_gone(cluster):
    lease = Lease.take(start(cluster).pk)

    with lease.heartbeat():
        let_lapse()
        eventually(lambda: Operation.objects.get().due_at > timezone.now())
        Operation.objects.update(lease=None)
        with pytest.raises(LeaseLost):
            eventually(lease.check)


def test_all_heartbeats_share_one_connection(cluster):
    held, opened = [Lease.take(start(cluster, target=f"thing-{n}").pk) for n in range(5)], []

    def note(connection, **_):
        opened.append(connection)

    with ExitStack() as beating:
        connection_created.connect(note)
        beating.callback(connection_created.disconnect, note)
        for lease in held[1:]:
            beating.enter_context(lease.heartbeat())
        # Neither one that ends nor one that is lost stops the others'.
        with held[0].heartbeat():
            Operation.objects.filter(pk=held[1].operation.pk).update(lease=None)
        let_lapse()
        eventually(lambda: Operation.objects.filter(due_at__gt=timezone.now()).count() == 3)

    assert [each.connection for each in opened] == [None]


def test_the_reaper_sends_a_lost_message_again(cluster, procedure, sent):
    steps = procedure(act=nothing)
    turn(start(cluster, steps))
    lost = start(cluster, steps)
    Lease.take(start(cluster, steps, target="held").pk)
    sent()

    reap()

    assert sent() == [str(lost.pk)]


def test_after_a_crash_another_worker_carries_on_at_the_same_step(cluster, procedure, sent):
    operation = start(cluster, procedure(first=lambda run: run.log("Once."), second=raising(Crash())))
    crash(operation)
    sent()
    procedure(first=raising(Crash()), second=nothing)

    reap()

    assert sent() == [str(operation.pk)]
    ended = turn(operation)
    assert (ended.state, ended.takeovers) == ("succeeded", 1)
    assert log_of(ended) == ["Once.", "The worker that had this operation went silent. Another carries on."]


def test_a_step_that_keeps_killing_workers_is_given_up_and_undone(cluster, procedure):
    steps = procedure(first=lambda run: run.remember({"made": 1}), second=raising(Crash()), undo=nothing)
    operation = start(cluster, steps)
    for _ in range(MAX_TAKEOVERS + 1):
        crash(operation)

    ended = turn(operation)

    assert states(ended) == ["failed", "succeeded", "failed", "succeeded"]
    assert ended.message == f"Its worker stopped {MAX_TAKEOVERS + 1} times."
