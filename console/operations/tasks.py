from django.utils import timezone

from console.core.celery import app
from console.operations import retention, runner
from console.operations.models import UNFINISHED, Operation
from console.operations.queue import dispatch


@app.task
def perform(operation_id: str) -> None:
    runner.perform(operation_id)


@app.task
def reap() -> None:
    """Sends again every operation whose worker has gone silent or whose message was lost."""
    for operation in Operation.objects.filter(state__in=UNFINISHED, due_at__lt=timezone.now()).order_by("created_at"):
        # A lapsed lease stays lapsed, for the next worker to take. Otherwise, give the new message time to arrive.
        Operation.objects.filter(pk=operation.pk, lease=None).update(due_at=timezone.now() + runner.REDELIVERY)
        dispatch(operation)


@app.task
def enforce_retention() -> None:
    retention.enforce()
