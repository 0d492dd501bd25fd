"""A DaemonSet's rollout on a cluster where some nodes cannot run its pod. Nothing here reads a cluster."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils.functional import cached_property

from addons.lifecycle.obstacles import Obstacle
from console.kube.objects import Object, condition, dig, holds, rollout

_GENERATION = "deprecated.daemonset.template.generation"


def node_of(pod: Object) -> str:
    """Until it is scheduled, a DaemonSet's pod names its node in its affinity."""
    required = dig(pod, "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    named = dig(required, "nodeSelectorTerms", 0, "matchFields", 0, "values", 0, default="")
    return str(dig(pod, "spec", "nodeName") or named)


@dataclass(frozen=True)
class Coverage:
    daemon_set: Object
    pods: list[Object]
    obstacles: Mapping[str, Obstacle]
    """By the pod's UID."""
    down: Collection[str]
    served: Collection[str]
    """The nodes that ran its pod before the change. If one of them no longer can, the change is to blame."""

    @cached_property
    def stranded(self) -> dict[str, Obstacle]:
        """The nodes that are up and cannot run it."""
        found = ((node_of(pod), self.obstacles.get(pod["metadata"]["uid"])) for pod in self.pods)
        return {node: item for node, item in found if item and item.of_node and node not in {*self.served, *self.down}}

    @cached_property
    def excused(self) -> set[str]:
        """A pod that no node can run is at fault itself."""
        nodes = set(map(node_of, self.pods))
        down = nodes.intersection(self.down)
        return down | set(self.stranded) if nodes - down - set(self.stranded) else down

    @cached_property
    def awaited(self) -> list[Object]:
        return [pod for pod in self.pods if node_of(pod) not in self.excused]

    @property
    def done(self) -> bool:
        return self._is_steady and not self._outdated

    def to_replace(self, now: datetime) -> list[Object]:
        """Excused nodes count as unavailable, and once they use up `maxUnavailable` the controller replaces no pod."""
        spec = self.daemon_set["spec"]
        budget = dig(spec, "updateStrategy", "rollingUpdate", "maxUnavailable", default=0)
        if isinstance(budget, str):
            budget = math.ceil(int(budget.removesuffix("%")) * rollout(self.daemon_set).desired / 100)
        if len(self.excused) < budget or not self._is_steady:
            return []
        proven = now - timedelta(seconds=spec.get("minReadySeconds", 0))
        times = (datetime.fromisoformat(condition(pod, "Ready")["lastTransitionTime"]) for pod in self.awaited)
        return self._outdated[:budget] if all(time <= proven for time in times) else []

    @property
    def _is_steady(self) -> bool:
        """Whether every node that is not excused has a ready pod, of whatever revision."""
        progress = rollout(self.daemon_set)
        ready = all(holds(pod, "Ready") and "deletionTimestamp" not in pod["metadata"] for pod in self.awaited)
        return bool(self.excused and progress.seen and ready) and len(self.awaited) >= progress.desired - len(
            self.excused
        )

    @cached_property
    def _outdated(self) -> list[Object]:
        """After a rollback, the pods that were never replaced have an old generation and the right hash."""

        def label(pod: Object, name: str) -> str:
            return str(dig(pod, "metadata", "labels", name))

        generation = dig(self.daemon_set, "metadata", "annotations", _GENERATION)
        newest = (pod for pod in self.pods if label(pod, "pod-template-generation") == generation)
        current = {label(pod, "controller-revision-hash") for pod in newest}
        return [pod for pod in self.awaited if label(pod, "controller-revision-hash") not in current]
