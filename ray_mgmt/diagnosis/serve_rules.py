"""Why a service's applications do not run, on its active Ray cluster or on the one that is to replace it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from console.core.findings import Severity
from console.kube import kinds
from console.kube.objects import Object, dig
from ray_mgmt.core.head import Head
from ray_mgmt.core.mirrored import SERVE_TROUBLE
from ray_mgmt.diagnosis.causes import Cause, join_lines, last_lines
from ray_mgmt.diagnosis.driver_rules import program_cause
from ray_mgmt.diagnosis.facts import Facts
from ray_mgmt.diagnosis.probes import ActorLogEnd
from ray_mgmt.diagnosis.setup_faults import points_elsewhere

_RETRYING = re.compile(r"failed to start( with exception)?\. Retrying")
_ACTOR = re.compile(r"actor_id(?:=|: )([0-9a-f]{32})\b")
_MOST_EXAMINED = 10


def serve_causes(facts: Facts) -> Iterator[Cause]:
    """Why applications fail. Each cause names its RayCluster, which tells a failing update from a failing service."""
    for which in ("pending", "active"):
        status = facts.status.get(f"{which}ServiceStatus") or {}
        name = status.get("rayClusterName", "")
        head = next((facts.ray_api(row) for row in facts.clusters if row.name == name), None)
        for application, state in (status.get("applicationStatuses") or {}).items():
            if cause := _application_cause(facts, head, application, state):
                about = f"{kinds.RAY_CLUSTER.name}/{name}" if name else ""
                yield replace(cause, words=cause.words | {"name": f"{name}/{application}"}, object=about)


def _application_cause(facts: Facts, head: Head | None, application: str, state: Object) -> Cause | None:
    deployments = dig(state, "serveDeploymentStatuses", default={}).values()
    messages = [*filter(None, (item.get("message") for item in [state, *deployments]))][:_MOST_EXAMINED]
    if state.get("status") in SERVE_TROUBLE:
        words = {"application": application, "status": state["status"]}
        return _recognised_cause(facts, head, messages) or Cause(
            "serve-failed", words, last_lines(join_lines(*messages))
        )
    # Serve gives up only after several tries, and with a large model each takes minutes.
    cause = _recognised_cause(facts, head, [message for message in messages if _RETRYING.search(message)])
    return replace(cause, severity=Severity.WARNING) if cause else None


def _recognised_cause(facts: Facts, head: Head | None, messages: list[str]) -> Cause | None:
    for message in messages:
        # vLLM's engine is a process of its own, whose error reaches only the replica's log.
        actor = _ACTOR.search(message) if points_elsewhere(message) else None
        log = facts.answers.to(ActorLogEnd(head, actor[1])) if head and actor else None
        if cause := program_cause(message, others=log or ""):
            return cause
    return None
