"""Running an operation's steps in a worker: in order, with retries, and undoing after a failure."""

import logging
from datetime import datetime, timedelta
from typing import Any, Literal

from django.db import Error
from django.utils import timezone, translation

from console.core import messages
from console.core.messages import gettext as _
from console.core.problems import Problem, explain
from console.kube.errors import ApiError, KubeError
from console.operations.admission import dispatch_due, has_slot
from console.operations.leases import Lease, LeaseLost
from console.operations.models import State, StepRecord, without_params
from console.operations.procedures import PROCEDURES, Step
from console.operations.queue import announce, dispatch
from console.operations.run import Cancelled, NotYet, Run, StepFailed

logger = logging.getLogger(__name__)

MAX_TAKEOVERS = 3
PATIENCE = timedelta(minutes=2)
"""How long a step keeps trying a cluster that is unreachable or overloaded."""
PAUSE = timedelta(seconds=1)


def step_record(step: Step[Any, Any]) -> StepRecord:
    return {
        "name": step.name,
        "title": messages.dump(str(step.title)),
        "state": "pending",
        "started_at": None,
        "finished_at": None,
    }


def perform(operation_id: str) -> None:
    """Safe to call twice, or late: only the caller that gets the lease does anything."""
    lease = Lease.take(operation_id, has_slot)
    if lease is None:
        return
    run = Run(lease)
    try:
        with translation.override(run.operation.language):
            with lease.heartbeat():
                finished = _advance(run)
            _finish(run) if finished else _pause(run)
    except LeaseLost:
        logger.warning("Operation %s has passed to another worker", operation_id)
    finally:
        run.close()
    dispatch_due()


def _advance(run: Run) -> bool:
    """Runs steps until one has to wait. Returns whether nothing is left to do."""
    if run.lease.taken_over:
        run.log(_("The worker that had this operation went silent. Another carries on."))
    while record := next((step for step in run.operation.steps if step["state"] in {"pending", "running"}), None):
        # What a step said as it paused is not true once the step has succeeded.
        paused_with = run.operation.message if record["state"] == "running" else None
        if record["state"] == "pending":
            now = timezone.now().isoformat()
            _save_step(run, record | {"state": "running", "started_at": now, "lost_before": run.operation.takeovers})
            # This also tells of the end of the step before.
            announce(run.operation)
        try:
            _attempt(run, record["name"])
        except NotYet:
            return False
        except Cancelled:
            _abort(run, record["name"], "cancelled", _("Cancelled."))
        except StepFailed as failure:
            _abort(run, record["name"], "failed", str(failure))
        else:
            if run.operation.message == paused_with:
                run.lease.write(message="")
            now = timezone.now().isoformat()
            _save_step(run, _record(run, record["name"]) | {"state": "succeeded", "finished_at": now})
    return True


def _attempt(run: Run, name: str) -> None:
    """Runs a step. Whatever goes wrong comes out as NotYet, Cancelled or StepFailed."""
    run.check()
    if (earlier := run.operation.follows) and earlier.state != State.SUCCEEDED:
        # By itself it would run without what it depends on.
        run.lease.write(retryable=False)
        raise StepFailed(_("It was not begun, since “%(title)s” did not succeed.") % {"title": earlier.title})
    # Counted for each step, since the point is to give up one that kills its workers.
    if (lost := run.operation.takeovers - _record(run, name).get("lost_before", 0)) > MAX_TAKEOVERS:
        raise StepFailed(_("Its worker stopped %(count)d times.") % {"count": lost})
    procedure = PROCEDURES.get(run.operation.kind)
    step = procedure.step(name) if procedure else None
    if step is None:
        raise StepFailed(_("This version of the console does not know the step “%(name)s”.") % {"name": name})
    try:
        step.act(run)
    except NotYet:
        _note_trouble(run, name, None)
        raise
    except (Cancelled, StepFailed, Error):
        # After a database error the lease lapses, and the reaper has the step run again.
        raise
    except KubeError as error:
        if _is_transient(run, name, error) and timezone.now() - _troubled_since(run, name) < PATIENCE:
            run.say(messages.join(explain(error), _("Trying again.")))
            raise NotYet from error
        raise StepFailed(explain(error)) from error
    except Problem as problem:
        raise StepFailed(str(problem)) from problem
    except Exception as error:
        logger.exception("Operation %s failed in step %s", run.operation.pk, name)
        message = _("The console itself failed (%(error)s). The worker's log has the details.")
        raise StepFailed(message % {"error": type(error).__name__}) from error


def _is_transient(run: Run, name: str, error: KubeError) -> bool:
    # An API server that has just started refuses everyone, until it has read its accounts and roles.
    refused = isinstance(error, ApiError) and error.status in {401, 403}
    return error.is_transient or (refused and bool(_record(run, name).get("troubled_since")))


def _troubled_since(run: Run, name: str) -> datetime:
    since = _record(run, name).get("troubled_since") or timezone.now().isoformat()
    _note_trouble(run, name, since)
    return datetime.fromisoformat(since)


def _note_trouble(run: Run, name: str, since: str | None) -> None:
    if (record := _record(run, name)).get("troubled_since") != since:
        _save_step(run, record | {"troubled_since": since})


def _abort(run: Run, name: str, state: Literal["failed", "cancelled"], message: str) -> None:
    """Skips the remaining steps and adds the undo step, in one write."""
    now, ending = timezone.now().isoformat(), run.operation.ending
    steps = [
        step | {"state": state, "finished_at": now} if step["name"] == name else step for step in run.operation.steps
    ]
    steps = [step | {"state": "skipped"} if step["state"] == "pending" else step for step in steps]
    procedure = PROCEDURES.get(run.operation.kind)
    if ending:
        both = messages.join(messages.load(ending["message"]), _("Undoing it failed too:"), message)
        ending = {"state": "failed", "message": messages.dump(both)}
    else:
        ending = {"state": state, "message": messages.dump(message)}
        steps += [step_record(procedure.undo)] if procedure and procedure.undo and run.memo else []
    run.lease.write(steps=steps, ending=ending)
    run.say(message)


def _record(run: Run, name: str) -> StepRecord:
    return next(step for step in run.operation.steps if step["name"] == name)


def _save_step(run: Run, record: StepRecord) -> None:
    run.lease.write(steps=[record if step["name"] == record["name"] else step for step in run.operation.steps])


def _pause(run: Run) -> None:
    run.lease.write(lease=None, due_at=timezone.now() + PAUSE)
    dispatch(run.operation.pk, PAUSE.total_seconds())


def _finish(run: Run) -> None:
    operation = run.operation
    outcome: dict[str, object] = {"state": State.SUCCEEDED, "message": operation.message or _("Done.")}
    if operation.ending:
        outcome = {"state": operation.ending["state"], "message": messages.load(operation.ending["message"])}
    if outcome["state"] == State.SUCCEEDED or not operation.retryable:
        outcome = outcome | without_params()
    run.lease.write(**outcome, lease=None, finished_at=timezone.now())
    announce(operation)
