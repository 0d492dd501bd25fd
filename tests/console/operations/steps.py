from datetime import timedelta

from console.operations import runner
from console.operations.models import Operation


def turn(operation):
    """What a worker does with one message. Returns the row afterwards."""
    runner.perform(str(operation.pk))
    return Operation.objects.get(pk=operation.pk)


def states(operation):
    return [operation.state, *(step["state"] for step in operation.steps)]


def log_of(operation):
    return [line.text for line in operation.log.all()]


def nothing(run):
    pass


def waiting(run):
    run.wait("Waiting.", limit=timedelta(hours=1))


def raising(error):
    def act(run):
        raise error

    return act
