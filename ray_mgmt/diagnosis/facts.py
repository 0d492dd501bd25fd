"""Everything that the rules know about one Ray object, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeVar

from colocation.core.amounts import Amounts
from colocation.core.mirrored import KEY
from console.kube import kinds, pods
from console.kube.objects import Object, condition, dig
from console.mirror.models import MirroredObject
from ray_mgmt.core.head import Head
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.operator_log import Complaint
from ray_mgmt.diagnosis.probes import Probe

T = TypeVar("T")
NEVER = datetime.min.replace(tzinfo=UTC)
SUBMITTER = "ray-job-submitter"
LINGER_SECONDS = 600
"""For how long something that has mended itself, such as a killed worker, is still told of."""


def moment(text: str | None) -> datetime:
    return datetime.fromisoformat(text) if text else NEVER


@dataclass(frozen=True)
class Event:
    about: str
    """A uid."""
    object: str
    reason: str
    message: str
    at: datetime
    is_warning: bool = True

    @classmethod
    def of(cls, row: MirroredObject) -> "Event":
        said = row.summary
        when = moment(said["last_seen"])
        return cls(row.parent_uid, said["object"], said["reason"], said["message"], when, row.status == "Warning")

    @property
    def evidence(self) -> str:
        return f"{self.reason}: {self.message}"


@dataclass(frozen=True)
class Pod:
    row: MirroredObject
    events: list[Event] = field(default_factory=list)
    """The newest first."""

    def __str__(self) -> str:
        return str(self.row)

    @property
    def role(self) -> str:
        """`head` or `worker`; empty for a submitter."""
        return str(self.row.labels.get("ray.io/node-type", ""))

    @property
    def group(self) -> str:
        return str(self.row.labels.get("ray.io/group", ""))

    @property
    def phase(self) -> str:
        return str(self.row.summary["phase"])

    @property
    def leaving(self) -> bool:
        return self.row.status == "Terminating"

    @property
    def ready(self) -> bool:
        return bool(self.row.summary["ready"]) and not self.leaving

    @property
    def is_reclaimed(self) -> bool:
        """Whether it really has batch resources."""
        return bool(dig(self.row.summary, KEY, "batch"))

    @property
    def containers(self) -> list[Object]:
        """Their statuses, the init containers' first."""
        return pods.container_statuses(self.row.body)

    @property
    def main(self) -> Object:
        """Statuses are sorted by name, and Ray's container is the first of the spec."""
        return self.container(self.row.summary["containers"][0])

    def container(self, name: str) -> Object:
        return next((item for item in self.containers if item["name"] == name), {})

    def condition(self, kind: str) -> Object:
        return condition(self.row.body, kind)

    def event(self, *reasons: str) -> Event | None:
        return next((event for event in self.events if event.reason in reasons), None)


@dataclass(frozen=True)
class Operator:
    """The one that answers for an object's namespace, or the reason why none does."""

    state: str = "ready"
    """`ready`, `down`, `elsewhere` or `missing`."""
    since: datetime = NEVER
    """When its pod was made, or when it was seen to go."""
    evidence: str = ""
    trouble: Cause | None = None
    """What keeps it from working at all."""


@dataclass
class Answers:
    """Notes what the rules ask, so that only evidence that they need is fetched."""

    known: Mapping[Probe[Any], Any] = field(default_factory=dict)
    asked: set[Probe[Any]] = field(default_factory=set)

    def to(self, question: Probe[T]) -> T | None:
        """None until it has been answered, or if it cannot be."""
        self.asked.add(question)
        return self.known.get(question)

    @property
    def complete(self) -> bool:
        return all(question in self.known for question in self.asked)


@dataclass(frozen=True, kw_only=True)
class Facts:
    row: MirroredObject
    now: datetime
    relatives: list[MirroredObject] = field(default_factory=list)
    """The clusters and the submitter Job made for it, and the cluster that it runs on."""
    pods: list[Pod] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """About it and its relatives, the newest first."""
    complaints: list[Complaint] = field(default_factory=list)
    operator: Operator = Operator()
    most_lent: Amounts = field(default_factory=Amounts)
    """The batch resources of the node that offers the most CPU. Known only while a pod has no node."""
    answers: Answers = field(default_factory=Answers)
    earlier: list[Cause] = field(default_factory=list)
    """Its last diagnosis, whose evidence may be gone by now."""
    edited: bool = False
    """Since then."""

    @property
    def spec(self) -> Object:
        return dict(dig(self.row.body, "spec", default={}))

    @property
    def status(self) -> Object:
        return dict(dig(self.row.body, "status", default={}))

    @property
    def members(self) -> list[MirroredObject]:
        return [self.row, *self.relatives]

    @cached_property
    def clusters(self) -> list[MirroredObject]:
        """Those that are in use. A service also has, for a minute, the one that it has left."""
        pending = dig(self.status, "pendingServiceStatus", "rayClusterName")
        names = {self.row.summary.get("ray_cluster"), pending} - {None, ""}
        return [row for row in self.members if row.kind == kinds.RAY_CLUSTER.name and (row.name in names or not names)]

    @property
    def target(self) -> str:
        """The name of the cluster that it runs on without owning it."""
        return str(dig(self.spec, "clusterSelector", "ray.io/cluster", default=""))

    def age(self, when: datetime | str | None) -> float:
        return (self.now - (when if isinstance(when, datetime) else moment(when))).total_seconds()

    def pods_of(self, owner: MirroredObject, role: str | None = None) -> list[Pod]:
        return [pod for pod in self.pods if pod.row.parent_uid == owner.uid and role in {None, pod.role}]

    def head_of(self, cluster: MirroredObject) -> Pod | None:
        return max(self.pods_of(cluster, "head"), key=lambda pod: pod.row.created_at, default=None)

    def ray_api(self, cluster: MirroredObject) -> Head | None:
        head = self.head_of(cluster)
        return Head.of(cluster, head.row) if head and head.ready else None

    @cached_property
    def submitters(self) -> list[Pod]:
        """The oldest first."""
        found = (pod for row in self.relatives if row.kind == kinds.JOB.name for pod in self.pods_of(row))
        return sorted(found, key=lambda pod: pod.row.created_at)

    @cached_property
    def progressed_at(self) -> datetime:
        """When something was last made or edited. A failure from before then may be over."""
        made = [row.created_at for row in [*self.members, *(pod.row for pod in self.pods)]]
        return max([*made, *(moment(row.summary.get("edited_at")) for row in self.members)])
