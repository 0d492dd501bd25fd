"""Why a pod has not started, or has not been created, from its status and its events. Nothing here reads a cluster."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile

from addons.releases.release import title_of
from addons.releases.status import KUBELET_ANSWERS_WITHIN
from console.core.messages import gettext as _
from console.core.messages import join
from console.kube import kinds, pods
from console.kube.objects import Object, condition, dig
from console.mirror.pod_findings import trouble_finding

PASSES_WITHIN = timedelta(minutes=1)
"""A ServiceAccount, a Secret or a quota's status that is merely late has arrived by then."""
# Components that start together often crash once or twice until the others are up.
_CRASHES_ALLOWED = 2
# What a distant or busy registry does to a pull that may well succeed the next time.
_TRANSIENT_PULL_ERROR = re.compile(
    r"timeout|timed out|deadline exceeded|context canceled|connection reset|\bEOF\b|QPS exceeded|too ?many ?requests"
    r"|\b50[0234] (Internal|Bad|Service|Gateway)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Obstacle:
    message: str
    hopeless: bool = False
    """Waiting would not help."""
    of_node: bool = False
    """It will not pass, and may lie with the node, so that another node could run the same pod."""
    pulling: bool = False


@dataclass(frozen=True)
class ObstacleFinder:
    events: Sequence[Object]
    began: datetime
    """What went wrong before this may have been mended by the change, so it counts only from here."""
    now: datetime

    def of_pod(self, pod: Object) -> Obstacle | None:
        name, events = f"{kinds.POD.name}/{pod['metadata']['name']}", self._about(pod)
        if trouble := pods.trouble(pod):
            return _from_status(pod, trouble, events)
        status, node = pod.get("status") or {}, dig(pod, "spec", "nodeName")
        if status.get("phase") == "Failed" and status.get("message"):
            return Obstacle(f"{name}: {status['message']}", of_node=True)
        if node and not pods.is_claimed(pod):
            overdue = self.now - datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) > KUBELET_ANSWERS_WITHIN
            message = _("No kubelet has started %(pod)s on %(node)s.") % {"pod": name, "node": node}
            return Obstacle(message, of_node=True) if overdue else None
        if events and events[-1].get("reason") == "Pulling":
            return Obstacle(f"{name}: {events[-1]['message']}", pulling=True)
        return self._from_warnings(name, events)

    def of_controller(self, controller: Object, *, lacks_pods: bool) -> Obstacle | None:
        """A Deployment has a condition for pods that were refused. A DaemonSet and a Job have only events."""
        if failure := condition(controller, "ReplicaFailure"):
            message = _refusal(title_of(controller), failure["message"])
            return Obstacle(message, hopeless=self._has_lasted(failure["lastTransitionTime"]))
        return self._from_warnings(title_of(controller), self._about(controller)) if lacks_pods else None

    def _from_warnings(self, name: str, events: list[Object]) -> Obstacle | None:
        """An obstacle from the warnings since the last normal event, which shows that earlier ones were overcome."""
        warnings = list(takewhile(lambda event: event.get("type") == "Warning", reversed(events)))
        if not warnings:
            return None
        reason = warnings[0].get("reason")
        alike = [event for event in warnings if event.get("reason") == reason]
        text = max(alike, key=lambda event: event.get("count") or 1).get("message", "")
        lasted = self._has_lasted(min(event["metadata"]["creationTimestamp"] for event in alike))
        if reason == "FailedCreate":
            return Obstacle(_refusal(name, text), hopeless=lasted)
        if reason == "FailedMount":
            return Obstacle(join(_("A volume cannot be mounted."), f"{name}: {text}"), lasted, of_node=lasted)
        return Obstacle(f"{name}: {text}")

    def _has_lasted(self, since: str) -> bool:
        return self.now - max(datetime.fromisoformat(since), self.began) > PASSES_WITHIN

    def _about(self, obj: Object) -> list[Object]:
        """An object's events, oldest first. Times are in whole seconds, and within one a warning counts as earlier."""

        def order(event: Object) -> tuple[datetime, bool]:
            seen = event.get("lastTimestamp") or event["metadata"]["creationTimestamp"]
            return datetime.fromisoformat(seen), event.get("type") != "Warning"

        uid = obj["metadata"]["uid"]
        return sorted((event for event in self.events if dig(event, "involvedObject", "uid") == uid), key=order)


def restarts_of(pod: Object) -> int:
    return max((item.get("restartCount", 0) for item in pods.container_statuses(pod)), default=0)


def _refusal(name: str, cause: str) -> str:
    return join(_("The cluster refuses its pods."), f"{name}: {cause}")


def _from_status(pod: Object, trouble: pods.Trouble, events: list[Object]) -> Obstacle:
    finding = trouble_finding(pod["metadata"]["name"], trouble)
    if trouble.reason not in pods.IMAGE_TROUBLE:
        message = join(finding.message, f"{finding.object}: {finding.evidence}")
        return Obstacle(message, restarts_of(pod) > _CRASHES_ALLOWED, of_node=trouble.reason == "Unschedulable")
    # Before Kubernetes 1.32, a back-off does not say why the pull failed.
    failures = (event["message"] for event in reversed(events) if event.get("message", "").startswith("Failed to pull"))
    cause = next(failures, finding.evidence)
    is_transient = trouble.reason == "ErrImagePull" or bool(_TRANSIENT_PULL_ERROR.search(cause))
    message = join(finding.message, f"{finding.object}: {cause}")
    return Obstacle(message, hopeless=not is_transient, of_node=not is_transient, pulling=is_transient)
