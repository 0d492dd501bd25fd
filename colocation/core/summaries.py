"""The types of the mirror's summaries of Koordinator's objects, and of what colocation adds to Kubernetes' own."""

from dataclasses import dataclass, field
from typing import ClassVar, NotRequired, TypedDict

from colocation.core.amounts import Amounts, StoredAmounts
from console.kube.objects import Object
from console.mirror.summaries import Summary

KEY = "colocation"


class OomKill(TypedDict):
    at: str
    limit: float
    """The container's memory limit in bytes, or 0."""


class StoredEviction(TypedDict):
    at: str | None
    cause: str
    """A value of `Eviction.Cause`."""
    container: NotRequired[str]
    """Only for a kill, like `started`, which is when the killed container began to run."""
    started: NotRequired[str | None]


@dataclass(frozen=True, kw_only=True)
class NodeColocation(Summary):
    key: ClassVar[str] = KEY

    capacity: StoredAmounts = field(default_factory=Amounts().as_json)
    batch: StoredAmounts | None = None
    """The allocatable batch resources. None if Koordinator has set none."""
    mid: bool = False
    """Whether it has allocatable resources of the mid tier."""
    pods: int = 0
    """How many pods it can run."""
    kernel: str = ""
    system: str = ""
    """The OS image."""
    notes: dict[str, str] = field(default_factory=dict)
    """Some annotations of `node.koordinator.sh/`, without that prefix."""


@dataclass(frozen=True, kw_only=True)
class PodColocation(Summary):
    key: ClassVar[str] = KEY

    qos: str = ""
    priority: str = ""
    """Koordinator's tier, such as `koord-batch`."""
    priority_value: int = 0
    gang: list[str] = field(default_factory=list)
    """The gang's name and size, as annotated. Empty if it is in none."""
    batch: StoredAmounts | None = None
    """The batch resources that it requests."""
    scheduler: str = ""
    """Empty for the default one."""
    cpuset: str = ""
    numa: bool = False
    cpu_burst: bool = False
    memory_qos: bool = False
    nearby_memory: bool = False
    owner: str = ""
    """`Kind/name`, with a ReplicaSet's Deployment in its place."""
    oom: dict[str, OomKill] = field(default_factory=dict)
    """By container."""
    eviction: StoredEviction | None = None

    @property
    def batch_requests(self) -> Amounts:
        return Amounts.read(self.batch)

    def as_json(self) -> Object:
        """Without the empty values, since there are many pods and most have few others."""
        return {name: value for name, value in vars(self).items() if value}


@dataclass(frozen=True, kw_only=True)
class ControllerColocation(Summary):
    """Of a Deployment, a DaemonSet or a StatefulSet."""

    key: ClassVar[str] = KEY

    gates: dict[str, bool] = field(default_factory=dict)
    """The feature gates on its first container's command line."""
    replicas: int = 0
    template: Object = field(default_factory=dict)
    """As `trimmed_template` leaves it."""


@dataclass(frozen=True, kw_only=True)
class NodeMetricSummary(Summary):
    updated: str | None = None
    interval: int | None = None
    """Seconds between reports."""
    used: StoredAmounts = field(default_factory=Amounts().as_json)
    system: StoredAmounts = field(default_factory=Amounts().as_json)
    """With the host's applications of the prod and mid tiers."""
    by_qos: dict[str, StoredAmounts] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class TopologySummary(Summary):
    zones: int = 0
    """NUMA nodes."""
    resctrl: bool = False


@dataclass(frozen=True, kw_only=True)
class MigrationSummary(Summary):
    namespace: str = ""
    pod: str = ""
    mode: str = ""
    trigger: str = ""
    node: str = ""
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class QuotaSummary(Summary):
    min: dict[str, str | int] = field(default_factory=dict)
    """Quantities by resource, like `max` and `used`."""
    max: dict[str, str | int] = field(default_factory=dict)
    used: dict[str, str | int] = field(default_factory=dict)
    namespaces: list[str] = field(default_factory=list)
    """The other namespaces that it covers."""


@dataclass(frozen=True, kw_only=True)
class RecommendationSummary(Summary):
    kind: str = ""
    """The workload's, like the name."""
    name: str = ""
    containers: dict[str, StoredAmounts] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class PriorityClassSummary(Summary):
    value: int = 0
    preempts: bool = True


@dataclass(frozen=True, kw_only=True)
class SpecSummary(Summary):
    """Of a NodeSLO or a ClusterColocationProfile."""

    spec: Object = field(default_factory=dict)
