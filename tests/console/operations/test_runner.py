from datetime import timedelta

import pytest

from console.core.problems import Conflict
from console.kube.errors import ApiError
from console.operations import runner
from console.operations.actions import run_in_order
from console.operations.models import Operation
from console.operations.run import StepFailed
from tests.console.helpers import audited, start
from tests.console.operations.steps import log_of, nothing, raising, states, turn, waiting


def test_steps_run_in_order_and_leave_a_log(cluster, procedure, sent, bearer, signed_in):
    def first(run):
        run.log("<b>One\0</b>")
        run.remember({"length": len(run.params["password"])})

    steps = procedure(first=first, second=lambda run: run.say(f"Got {run.memo['length']}."))
    operation = start(cluster, steps, params={"password": "hunter2"})
    assert (states(operation), sent()) == (["queued", "pending", "pending"], [str(operation.pk)])

    assert states(turn(operation)) == ["succeeded"] * 3
    path = f"/operations/{operation.pk}/"
    assert bearer("viewer").get(f"/api/v1{path}").json()["message"] == "Got 7."
    lines = bearer("viewer").get(f"/api/v1{path}log/").json()["results"]
    assert [line["text"] for line in lines] == ["<b>One\ufffd</b>", "Got 7."]
    assert "&lt;b&gt;One" in signed_in("viewer").get(path).text
    assert "hunter2" not in Operation.objects.get().params.token
    assert audited(action="test") == [("[test]", "test", "thing")]


def test_an_operation_that_follows_another_needs_its_success(cluster, procedure, sent):
    def act(run):
        if run.operation.target == "second":
            raise StepFailed("No.")

    steps = procedure(only=act)
    first, second, third = (start(cluster, steps, target=name) for name in ("first", "second", "third"))
    run_in_order([first, second, third])
    sent()

    assert turn(second).state == "queued"
    assert (turn(first).state, sent()) == ("succeeded", [str(second.pk)])
    assert (turn(second).message, sent()) == ("No.", [str(third.pk)])
    held_back = turn(third)
    assert (held_back.state, held_back.retryable) == ("failed", False)
    assert held_back.message.startswith("It was not begun")


def test_a_waiting_step_holds_no_worker_and_its_words_do_not_outlast_it(cluster, procedure, sent):
    operation = start(cluster, procedure(first=lambda run: run.log("Once."), second=waiting))
    sent()

    paused = turn(operation)
    assert (states(paused), paused.lease, sent()) == (["running", "succeeded", "running"], None, [str(operation.pk)])
    assert turn(operation).message == "Waiting."
    procedure(first=nothing, second=nothing)
    ended = turn(operation)

    assert (ended.state, ended.message, ended.takeovers) == ("succeeded", "Done.", 0)
    assert log_of(ended) == ["Once.", "Waiting."]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (raising(StepFailed("No room.")), "No room."),
        (raising(StepFailed("No\0room.")), "No\ufffdroom."),
        (raising(Conflict("In use.")), "In use."),
        (raising(ApiError(403, {"message": "no pods"})), "The cluster does not permit this: no pods."),
        (raising(KeyError("hunter2")), "The console itself failed (KeyError). The worker's log has the details."),
        (lambda run: run.wait("Waiting.", limit=timedelta(0), failure="Stuck."), "Stuck. Gave up after 0 seconds."),
    ],
)
def test_a_failure_is_explained_and_skips_the_rest(cluster, procedure, act, message):
    ended = turn(start(cluster, procedure(first=act, second=nothing, undo=nothing)))
    assert (states(ended), ended.message) == (["failed", "failed", "skipped"], message)


@pytest.mark.parametrize(
    ("undo", "state", "message"),
    [(nothing, "succeeded", "No."), (raising(StepFailed("Stuck.")), "failed", "No. Undoing it failed too: Stuck.")],
)
def test_what_was_done_is_undone_after_a_failure(cluster, procedure, undo, state, message):
    steps = procedure(first=lambda run: run.remember({"made": 1}), second=raising(StepFailed("No.")), undo=undo)
    ended = turn(start(cluster, steps))
    assert (states(ended), ended.message) == (["failed", "succeeded", "failed", state], message)


def test_an_unreachable_cluster_is_tried_again_for_a_while(cluster, procedure, monkeypatch):
    steps = procedure(ask=lambda run: run.client.version())
    recovering, hopeless = start(cluster, steps), start(cluster, steps, target="other")
    for operation in (recovering, hopeless):
        assert turn(operation).message.endswith("Connection refused. Trying again.")

    monkeypatch.setattr(runner, "PATIENCE", timedelta(0))
    assert states(turn(hopeless)) == ["failed", "failed"]
    procedure(ask=nothing)
    assert (turn(recovering).state, turn(recovering).message) == ("succeeded", "Done.")


def test_a_refusal_is_tried_again_only_from_a_cluster_that_has_just_been_away(cluster, procedure):
    steps = procedure(ask=lambda run: run.client.version())
    after_an_outage, out_of_the_blue = start(cluster, steps), start(cluster, steps, target="other")
    turn(after_an_outage)

    procedure(ask=raising(ApiError(403, {"message": "forbidden"})))

    assert (turn(after_an_outage).state, turn(out_of_the_blue).state) == ("running", "failed")


def test_operations_on_one_target_run_one_at_a_time_oldest_first(cluster, procedure, sent):
    steps = procedure(act=waiting)
    first, second, third = (start(cluster, steps) for _ in range(3))
    unrelated = start(cluster, steps, target="other")

    assert [turn(item).state for item in (third, second, first, second)] == ["queued", "queued", "running", "queued"]
    assert turn(unrelated).state == "running"
    procedure(act=nothing)
    sent()
    assert (turn(first).state, sent()) == ("succeeded", [str(second.pk)])
    assert [turn(item).state for item in (third, second, third)] == ["queued", "succeeded", "succeeded"]


def test_a_message_delivered_again_does_nothing(cluster, procedure):
    def act(run):
        run.log("Ran.")
        turn(run.operation)

    operation = start(cluster, procedure(act=act))
    turn(operation)
    assert (turn(operation).state, log_of(operation)) == ("succeeded", ["Ran."])


def test_a_step_that_an_upgrade_removed_fails_plainly(cluster, procedure):
    operation = start(cluster, procedure(old=nothing))
    procedure(new=nothing)
    assert "does not know the step “old”" in turn(operation).message


def test_a_step_polls_without_pausing_but_only_at_its_start(cluster, procedure):
    answers, found = iter([False, False, True, False, True]), []
    steps = procedure(act=lambda run: found.extend(run.poll(lambda: next(answers), seconds=n) for n in (3600, 0)))

    assert turn(start(cluster, steps)).state == "succeeded"
    assert (found, list(answers)) == ([True, False], [True])
