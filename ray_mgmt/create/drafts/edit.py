"""What the writers of a manifest's parts are given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from console.core.findings import Finding
from console.core.problems import Refused
from console.kube.objects import Object
from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.reclaimed import Placement

Values = dict[str, Any]
"""By the names of a schema's fields."""


@dataclass(frozen=True)
class Edit:
    """Only what differs is written, which is how everything else in a manifest survives the form."""

    before: Mapping[str, Any]
    after: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.after[name]

    def touches(self, *names: str) -> bool:
        return any(self.before.get(name) != self.after.get(name) for name in names)

    def of_group(self, values: Values) -> "Edit":
        """Of the worker group that is to have these values. A new one had none before."""
        return Edit({} if values["origin"] is None else self.before["worker_groups"][values["origin"]], values)


@dataclass(frozen=True)
class Code:
    """What a job's spec needs to know of an upload."""

    digest: str
    parts: int
    files: list[str]
    requirements: bytes


@dataclass(frozen=True)
class ClusterFacts:
    kuberay: Callable[[], KubeRay] = KubeRay
    """Like the rest, it is asked only when it matters."""
    head_of: Callable[[str, str], Object | None] = lambda namespace, name: None
    """The head's pod spec, of a Ray cluster that exists."""
    placement: Callable[[Object], Placement] = lambda obj: Placement()
    code: Callable[[str], Code | None] = lambda digest: None


def refusal(field: str, message: str, code: str = "invalid") -> Refused:
    return Refused([Finding(code=code, field=field, message=message)])
