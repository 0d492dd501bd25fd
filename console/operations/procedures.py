"""The kinds of operation. A feature registers each as a list of steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django_stubs_ext import StrOrPromise

if TYPE_CHECKING:
    from console.accounts.access import Access
    from console.clusters.models import Cluster
    from console.operations.models import Operation
    from console.operations.run import Run


@dataclass(frozen=True)
class Step:
    """`act` must be safe to repeat: it runs again after a crash, a passing error or `run.wait`."""

    name: str
    title: StrOrPromise
    act: Callable[["Run"], None]


@dataclass(frozen=True)
class Procedure:
    kind: str
    steps: tuple[Step, ...]
    undo: Step | None = None
    """Runs after a failure or a cancellation, if a step has called `run.remember`."""
    target_has_changed: Callable[["Cluster", dict[str, Any]], bool] | None = None
    """Asked before a retry, with the parameters. For a target that is not one object, which otherwise has no retry."""
    objection: Callable[["Access", "Cluster", "Operation"], str] | None = None
    """Asked before a retry too: why the same request would be refused or need confirming now, if it would."""
    plan_url: Callable[["Operation"], str] | None = None
    """The page that plans the same change afresh, for when a retry is refused."""

    def step(self, name: str) -> Step | None:
        return next((step for step in (*self.steps, self.undo) if step and step.name == name), None)


PROCEDURES: dict[str, Procedure] = {}


def register(*procedures: Procedure) -> None:
    PROCEDURES.update({procedure.kind: procedure for procedure in procedures})
