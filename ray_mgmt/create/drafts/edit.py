"""The types that the functions which write form values into a manifest share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from console.kube.objects import Object
from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.reclaimed import Placement

Values = dict[str, Any]
"""A form's values, keyed by the names of its serializer's fields."""
Sharing = Literal["", "shared", "mig"]


@dataclass(frozen=True)
class Edit:
    """A form's values before and after. Only those that differ are written, so the rest of a manifest is kept."""

    before: Mapping[str, Any]
    after: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.after[name]

    def changes(self, *names: str) -> bool:
        return any(self.before.get(name) != self.after.get(name) for name in names)

    def of_group(self, values: Values) -> "Edit":
        """The edit of one worker group. For a new group, `before` is empty."""
        return Edit({} if values["origin"] is None else self.before["worker_groups"][values["origin"]], values)


@dataclass(frozen=True)
class Code:
    """What a job's spec needs to know of an upload."""

    digest: str
    size: int
    files: list[str]
    requirements: bytes


@dataclass(frozen=True)
class OfferedGpuKind:
    """The GPUs of one resource on nodes of one model."""

    id: str
    """What `gpu_kind` takes, also while no node has this kind."""
    name: str
    resource: str
    node_selector: dict[str, str]
    tolerations: list[dict[str, str]]
    other_taints: list[str]
    """The keys of taints that are not about GPUs. Nodes with one do not count as free."""
    accelerator_type: str
    sharing: Sharing
    memory: int | None
    """In bytes, of one device."""
    total: int
    free: int
    free_on_one_node: int


@dataclass(frozen=True)
class ClusterFacts:
    """What writing a draft may need to know of the cluster. Each is a function, called only when needed."""

    kuberay: Callable[[], KubeRay] = KubeRay

    head_of: Callable[[str, str], Object | None] = lambda namespace, name: None
    """The head's pod spec, of a Ray cluster that exists."""
    placement: Callable[[Object], Placement] = lambda obj: Placement()
    code: Callable[[str], Code | None] = lambda digest: None
    gpu_kinds: Callable[[], list[OfferedGpuKind]] = list
