"""The one way in which checks, plans and diagnoses say that something is wrong."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


@dataclass(frozen=True, kw_only=True)
class Finding:
    code: str
    message: str
    severity: Severity = Severity.ERROR
    field: str = ""
    """Written as `spec.workerGroupSpecs[0].groupName`."""
    fix: str = ""
    object: str = ""
    """Written as `RayJob/my-job`."""
    line: int | None = None
    evidence: str = ""
    patch: list[dict[str, Any]] = dataclasses.field(default_factory=list, hash=False)
    """The fix as a JSON Patch to the object as it was written, if it is mechanical."""


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity is Severity.ERROR for finding in findings)
