"""Everything that the rules know about one Ray object, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

from django.utils.functional import cached_property

from colocation.core.amounts import Amounts
from colocation.core.summaries import PodColocation
from console.kube import kinds, pods
from console.kube.objects import Object, condition, dig
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.models import MirroredObject
from console.mirror.summaries import EventSummary, PodSummary
from ray_mgmt.core.head import Head
from ray_mgmt.core.summaries import RaySummary
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.operator_log import LoggedError
from ray_mgmt.diagnosis.probes import Probe

T = TypeVar("T")
NEVER = datetime.min.replace(tzinfo=UTC)
LINGER_SECONDS = 600
"""For how long a problem that is over, such as a killed worker, is still reported."""


def parse_time(text: str | None) -> datetime:
    return datetime.fromisoformat(text) if text else NEVER


def edited_at(row: MirroredObject) -> datetime:
    return parse_time(RaySummary.of(row).edited_at)


@dataclass(frozen=True)
class Event:
    about: str
    """The uid of the object that it involves."""
    object: str
    reason: str
    message: str
    at: datetime
    is_warning: bool = True

    @classmethod
    def of(cls, row: MirroredObject) -> "Event":
        summary = EventSummary.of(row)
        at = parse_time(summary.last_seen)
        return cls(row.parent_uid, summary.object, summary.reason, summary.message, at, row.status == "Warning")

    @property
    def evidence(self) -> str:
        return f"{self.reason}: {self.message}"


@dataclass(frozen=True)
class Pod:
    row: MirroredObject
    events: list[Event] = field(default_factory=list)
    """Newest first."""

    def __str__(self) -> str:
        return str(self.row)

    @cached_property
    def summary(self) -> PodSummary:
        return PodSummary.of(self.row)

    @property
    def role(self) -> str:
        """`head` or `worker`; empty for a submitter."""
        return str(self.row.labels.get(NODE_TYPE_LABEL, ""))

    @property
    def group(self) -> str:
        return str(self.row.labels.get("ray.io/group", ""))

    @property
    def phase(self) -> str:
        return self.summary.phase

    @property
    def is_terminating(self) -> bool:
        return self.row.status == "Terminating"

    @property
    def ready(self) -> bool:
        return self.summary.ready and not self.is_terminating

    @cached_property
    def is_reclaimed(self) -> bool:
        """Whether it really has batch resources."""
        return bool(PodColocation.of(self.row).batch)

    @property
    def containers(self) -> list[Object]:
        """The statuses of the pod's containers, init containers first."""
        return pods.container_statuses(self.row.body)

    @property
    def main(self) -> Object:
        """The status of Ray's container. Kubernetes sorts the statuses by name."""
        return self.container(self.main_name)

    @property
    def main_name(self) -> str:
        return next(iter(self.summary.containers), "")

    def container(self, name: str) -> Object:
        return next((item for item in self.containers if item["name"] == name), {})

    def condition(self, kind: str) -> Object:
        return condition(self.row.body, kind)

    def event(self, *reasons: str) -> Event | None:
        return next((event for event in self.events if event.reason in reasons), None)


@dataclass(frozen=True)
class Operator:
    """The state of the KubeRay operator that is responsible for an object's namespace."""

    state: str = "ready"
    """`ready`, `down`, `elsewhere` or `missing`."""
    since: datetime = NEVER
    """When its pod was made, or when it was seen to go."""
    evidence: str = ""
    trouble: Cause | None = None
    """What keeps it from working at all."""


@dataclass
class ProbeAnswers:
    """The probes' answers so far. It records which probes the rules ask for, so that only those are run."""

    known: Mapping[Probe[Any], Any] = field(default_factory=dict)
    asked: set[Probe[Any]] = field(default_factory=set)

    def to(self, probe: Probe[T]) -> T | None:
        """The probe's answer, or None if it has none yet or cannot be answered. It also records the request."""
        self.asked.add(probe)
        return self.known.get(probe)

    @property
    def complete(self) -> bool:
        return all(probe in self.known for probe in self.asked)


@dataclass(frozen=True, kw_only=True)
class Facts:
    row: MirroredObject
    now: datetime
    related: list[MirroredObject] = field(default_factory=list)
    """The RayClusters and the submitter Job that it owns, and the RayCluster that it runs on."""
    pods: list[Pod] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """The events of the object and of the related objects, newest first."""
    operator_errors: list[LoggedError] = field(default_factory=list)
    operator: Operator = Operator()
    largest_batch_offer: Amounts = field(default_factory=Amounts)
    """The batch resources of the node that offers the most CPU. Known only while a pod has no node."""
    has_gpu_nodes: bool | None = None
    """Whether any node offers a GPU. Known only while a pod or Ray's work waits, and if the nodes can be listed."""
    answers: ProbeAnswers = field(default_factory=ProbeAnswers)
    earlier: list[Cause] = field(default_factory=list)
    """The object's last diagnosis, whose evidence may be gone by now."""
    edited: bool = False
    """Whether it has been edited since that diagnosis."""

    @cached_property
    def summary(self) -> RaySummary:
        return RaySummary.of(self.row)

    @property
    def spec(self) -> Object:
        return dict(dig(self.row.body, "spec", default={}))

    @property
    def status(self) -> Object:
        return dict(dig(self.row.body, "status", default={}))

    @property
    def members(self) -> list[MirroredObject]:
        return [self.row, *self.related]

    @cached_property
    def clusters(self) -> list[MirroredObject]:
        """The RayClusters that the object uses.

        A RayService still owns its previous one for a minute after an upgrade.
        """
        pending = dig(self.status, "pendingServiceStatus", "rayClusterName")
        names = {self.summary.ray_cluster, pending} - {None, ""}
        return [row for row in self.members if row.kind == kinds.RAY_CLUSTER.name and (row.name in names or not names)]

    @property
    def target(self) -> str:
        """The name of the existing RayCluster that a job selects, if it does."""
        return str(dig(self.spec, "clusterSelector", "ray.io/cluster", default=""))

    def age(self, when: datetime | str | None) -> float:
        return (self.now - (when if isinstance(when, datetime) else parse_time(when))).total_seconds()

    def pods_of(self, owner: MirroredObject, role: str | None = None) -> list[Pod]:
        return [pod for pod in self.pods if pod.row.parent_uid == owner.uid and role in {None, pod.role}]

    def head_of(self, cluster: MirroredObject) -> Pod | None:
        return max(self.pods_of(cluster, "head"), key=lambda pod: pod.row.created_at, default=None)

    def ray_api(self, cluster: MirroredObject) -> Head | None:
        head = self.head_of(cluster)
        return Head.of(cluster, head.row) if head and head.ready else None

    @cached_property
    def submitters(self) -> list[Pod]:
        """The job's submitter pods, oldest first."""
        found = (pod for row in self.related if row.kind == kinds.JOB.name for pod in self.pods_of(row))
        return sorted(found, key=lambda pod: pod.row.created_at)

    @cached_property
    def progressed_at(self) -> datetime:
        """When something was last made or edited. A failure from before then may be over."""
        made = [row.created_at for row in [*self.members, *(pod.row for pod in self.pods)]]
        return max([*made, *map(edited_at, self.members)])
