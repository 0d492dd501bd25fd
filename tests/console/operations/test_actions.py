import pytest

from console.cluster_management.actions import remove_cluster
from console.clusters.models import Cluster
from console.core.problems import Conflict
from console.operations.actions import cancel, retry
from console.operations.models import Operation
from console.operations.run import StepFailed
from tests.console.helpers import SYSTEM, audited, start
from tests.console.operations.steps import log_of, nothing, raising, states, turn, waiting
from tests.support.waiting import eventually


def test_a_cancelled_queued_operation_never_runs_and_lets_the_next_go(cluster, procedure, sent):
    steps = procedure(act=lambda run: run.log("Ran."))
    first, second = start(cluster, steps), start(cluster, steps)
    sent()

    cancel(SYSTEM, first)

    assert sent() == [str(second.pk)]
    assert (states(turn(first)), log_of(first)) == (["cancelled", "skipped"], [])
    assert audited(action="operation.cancel") == [("[test]", "operation.cancel", "thing")]


def test_cancelling_a_waiting_operation_undoes_it_and_undoing_cannot_be_cancelled(cluster, procedure):
    acts = {"make": lambda run: run.remember({"made": 1}), "wait": waiting, "last": nothing}
    operation = turn(start(cluster, procedure(**acts, undo=waiting)))

    cancel(SYSTEM, operation)
    assert states(turn(operation)) == ["running", "succeeded", "cancelled", "skipped", "running"]
    procedure(**acts, undo=lambda run: run.log(f"Removed {run.memo['made']}."))
    cancel(SYSTEM, operation)
    ended = turn(operation)

    assert (ended.state, ended.message, log_of(ended)[-1]) == ("cancelled", "Cancelled.", "Removed 1.")


def test_a_step_at_work_is_cancelled_before_its_next_write(cluster, procedure):

    def act(run):
        cancel(SYSTEM, Operation.objects.get())
        eventually(lambda: run.operation.cancel_requested)
        run.client.request("POST", "/")

    assert states(turn(start(cluster, procedure(act=act)))) == ["cancelled", "cancelled"]


def test_a_retry_is_a_new_operation_with_the_same_request(cluster, procedure, bearer):
    failed = turn(start(cluster, procedure(act=raising(StepFailed("No."))), params={"word": "Yes."}))
    procedure(act=lambda run: run.say(run.params["word"]))

    reply = bearer("developer").post(f"/api/v1/operations/{failed.pk}/retry/")
    again = turn(Operation.objects.get(retry_of=failed))

    assert (reply.status_code, reply["Location"]) == (202, f"/api/v1/operations/{again.pk}/")
    assert (again.state, again.message, again.requested_by) == ("succeeded", "Yes.", "developer")
    assert (turn(failed).state, log_of(failed)) == ("failed", ["No."])
    for action in (cancel, retry):
        with pytest.raises(Conflict):
            action(SYSTEM, again)


def test_removing_a_cluster_cancels_what_is_queued_and_keeps_the_history(cluster, procedure, signed_in):
    operation = start(cluster, procedure(act=nothing))

    remove_cluster(SYSTEM, cluster)

    ended = turn(operation)
    assert (ended.state, ended.cluster, ended.cluster_name) == ("cancelled", None, "test")
    assert "the cluster was removed" in signed_in("admin").get(ended.get_absolute_url()).text
    assert signed_in("operator").get(ended.get_absolute_url()).status_code == 404
    with pytest.raises(Conflict):
        retry(SYSTEM, ended)


def test_a_cluster_is_not_removed_under_a_running_operation(cluster, procedure):
    steps = procedure(act=waiting)
    turn(start(cluster, steps, title="Install it"))
    queued = start(cluster, steps)

    with pytest.raises(Conflict, match="“Install it” is still running"):
        remove_cluster(SYSTEM, cluster)

    assert (Cluster.objects.count(), turn(queued).state, audited(action="cluster.remove")) == (1, "queued", [])
