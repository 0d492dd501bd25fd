"""`Run`, the context that each step of an operation is called with, and the exceptions that end a step."""

import time
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Generic, NoReturn, TypedDict, cast

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.functional import cached_property
from typing_extensions import TypeVar

from console.clusters.credentials import connection_to
from console.clusters.models import Cluster
from console.core import messages
from console.core.messages import gettext as _
from console.kube.client import Client
from console.kube.helm import Helm
from console.operations.leases import Lease
from console.operations.models import LogLine
from console.operations.queue import announce
from console.operations.targets import TargetClient

_LONGEST_LINE = 4000


class StepFailed(Exception):
    """An expected failure. Its text is for the user."""


class Cancelled(Exception):
    """Raised by `Run.check` once a user has asked to cancel."""


class NotYet(Exception):
    """Raised by `Run.wait`: the step runs again in a moment."""


class Empty(TypedDict):
    """No parameters, or no memo. Every `Run` is also a `Run[Empty, Empty]`, which a bare `Run` stands for."""


Params_co = TypeVar("Params_co", bound=Mapping[str, object], covariant=True, default=Empty)
Memo_co = TypeVar("Memo_co", bound=Mapping[str, object], covariant=True, default=Empty)


class Run(Generic[Params_co, Memo_co]):
    """One worker's turn at an operation.

    The parameters and the memo are TypedDicts that each procedure defines. A memo starts empty, so it is not total.
    """

    def __init__(self, lease: Lease) -> None:
        self.lease = lease
        self.operation = lease.operation

    @property
    def cluster(self) -> Cluster:
        if self.operation.cluster is None:
            raise StepFailed(_("The cluster was removed from the console."))
        return self.operation.cluster

    @cached_property
    def params(self) -> Params_co:
        return cast(Params_co, self.operation.params.open())

    @property
    def memo(self) -> Memo_co:
        return cast(Memo_co, self.operation.memo)

    @cached_property
    def client(self) -> Client:
        return TargetClient(
            connection_to(self.cluster),
            self.operation.target,
            lambda revision: self.lease.write(target_revision=revision),
            timeout=30,
            before_write=self.check,
        )

    @property
    def helm(self) -> Helm:
        return Helm(settings.HELM, settings.CACHE_DIR / "helm", connection_to(self.cluster), self.log, self.check)

    def check(self) -> None:
        """Raises if this worker must stop. Undoing cannot be cancelled."""
        self.lease.check()
        if self.operation.cancel_requested and not self.operation.ending:
            raise Cancelled

    def remember(self, values: Memo_co) -> None:  # type: ignore[misc]  # it adds keys, and takes none away
        """Stores values in `memo`, where they survive a crash. Nothing secret may go in."""
        self.lease.write(memo={**self.memo, **values})

    def log(self, text: str) -> None:
        with transaction.atomic():
            self.lease.renew()
            LogLine.objects.create(
                operation=self.operation, text=text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE]
            )
        announce(self.operation)

    def say(self, message: str) -> None:
        """Sets the operation's status message, and logs it if it is new."""
        # The row was read before the operation's language was activated.
        if message != messages.retranslate(self.operation.message):
            self.lease.write(message=message)
            self.log(message)

    @property
    def step_started_at(self) -> datetime:
        step = next(step for step in self.operation.steps if step["state"] == "running")
        return datetime.fromisoformat(step["started_at"]) if step["started_at"] else timezone.now()

    def wait(self, message: str, *, limit: timedelta, failure: str = "") -> NoReturn:
        """Has the step run again in a moment, with the worker free meanwhile. Past `limit`, the step fails."""
        if timezone.now() - self.step_started_at > limit:
            gave_up = _("Gave up after %(seconds)d seconds.") % {"seconds": limit.total_seconds()}
            raise StepFailed(messages.join(failure or message, gave_up))
        self.say(message)
        raise NotYet

    def poll(self, is_done: Callable[[], bool], *, seconds: float) -> bool:
        """Asks again without the pause of `wait`, and so keeps the slot, until the step is so many seconds old."""
        while not is_done():
            if timezone.now() - self.step_started_at > timedelta(seconds=seconds):
                return False
            self.check()
            time.sleep(0.1)
        return True

    def require_transfer_slot(self, message: str) -> None:
        """Call it before sending much. The first time, the step gives up its slot, and runs again in one of those."""
        if not self.operation.is_transfer:
            self.lease.write(is_transfer=True)
            self.say(message)
            raise NotYet

    def close(self) -> None:
        if "client" in vars(self):
            self.client.close()
