"""The types of a migration checklist: its steps, and the state of each."""

from dataclasses import dataclass

from django.db import models
from django.utils.translation import gettext_lazy as _

from console.core.findings import Finding


class State(models.TextChoices):
    DONE = "done", _("Done")
    TO_DO = "to_do", _("To do")
    NOT_NEEDED = "not_needed", _("Not needed")
    UNKNOWN = "unknown", _("Cannot be checked from here")


@dataclass(frozen=True)
class Reading:
    """The state of one step, as read from the cluster."""

    state: State
    seen: str
    value: str = ""
    """To paste into ACK's console."""
    namespaces: tuple[str, ...] = ()
    """The console can take the step, with the old ConfigMap of any of these."""
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Step:
    name: str
    title: str
    instruction: str
    reading: Reading


@dataclass(frozen=True)
class Migration:
    name: str
    title: str
    summary: str
    steps: tuple[Step, ...]
