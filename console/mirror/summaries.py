"""The types of `MirroredObject.summary`: what the mirror keeps of an object for lists and rules."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypedDict

from console.kube.objects import Object
from console.mirror.models import MirroredObject


@dataclass(frozen=True, kw_only=True)
class Summary:
    """Every field has a default, since the store leaves the summary empty for an object that it cannot read."""

    key: ClassVar[str] = ""
    """Set by a summary that `registry.extend` adds to another: it is stored as an object under this key."""

    @classmethod
    def of(cls, row: MirroredObject) -> Self:
        return cls.read(row.summary)

    @classmethod
    def read(cls, summary: Any) -> Self:
        """Builds it from the column's value, as `values_list` gives it."""
        stored = (summary.get(cls.key) or {}) if cls.key else summary
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__.keys() & stored.keys() if name != "key"})

    def as_json(self) -> Object:
        return dict(vars(self))


class StoredTrouble(TypedDict):
    reason: str
    evidence: str


@dataclass(frozen=True, kw_only=True)
class NodeSummary(Summary):
    version: str = ""
    internal_ip: str = ""
    external_ip: str = ""
    cpu: str = "0"
    """Allocatable, like the memory."""
    memory: str = "0"
    taints: list[Object] = field(default_factory=list)
    gpus: str = "0"
    gpu_resources: dict[str, int] = field(default_factory=dict)
    """The same GPUs, by the name of their resource."""


@dataclass(frozen=True, kw_only=True)
class PodSummary(Summary):
    phase: str = "Unknown"
    ready: bool = False
    ready_containers: str = ""
    """As kubectl shows it: `1/2`."""
    restarts: int = 0
    ip: str = ""
    node: str = ""
    containers: list[str] = field(default_factory=list)
    """The main one comes first, and init containers last."""
    started: dict[str, int] = field(default_factory=dict)
    """The containers that have a log, each with its count of restarts."""
    finished: list[str] = field(default_factory=list)
    """The containers that are not running."""
    requests: dict[str, float] = field(default_factory=lambda: {"cpu": 0, "memory": 0, "gpu": 0})
    gpu_resources: dict[str, int] = field(default_factory=dict)
    trouble: StoredTrouble | None = None


@dataclass(frozen=True, kw_only=True)
class ServiceSummary(Summary):
    type: str = ""
    cluster_ip: str = ""
    external_ips: list[str] = field(default_factory=list)
    ports: list[str] = field(default_factory=list)
    """As kubectl shows them: `8265:30265/TCP`."""
    node_ports: dict[str, int] = field(default_factory=dict)
    """By target port."""
    selector: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class EventSummary(Summary):
    reason: str = ""
    message: str = ""
    object: str = ""
    """`Kind/name`."""
    count: int = 1
    last_seen: str = "1970-01-01T00:00:00Z"


@dataclass(frozen=True, kw_only=True)
class ControllerSummary(Summary):
    """Of a Deployment or a DaemonSet."""

    wanted: int = 0
    ready: int = 0
    selector: dict[str, str] = field(default_factory=dict)
    images: list[str] = field(default_factory=list)
    release: str = ""
    release_namespace: str = ""
