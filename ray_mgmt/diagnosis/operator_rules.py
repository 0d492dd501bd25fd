"""What the operator could not do, from its events, its conditions and its log, and whether it is there at all."""

import re
from collections.abc import Iterator
from dataclasses import replace

from console.core.findings import Severity
from console.kube import kinds
from console.kube.objects import condition, dig, holds
from console.mirror.models import MirroredObject
from ray_mgmt.core import specs
from ray_mgmt.core.summaries import RayClusterSummary
from ray_mgmt.diagnosis.causes import Cause, first_match, join_lines, last_lines
from ray_mgmt.diagnosis.facts import Event, Facts, Pod, ProbeAnswers, edited_at
from ray_mgmt.diagnosis.operator_log import PROGRAM_ERRORS, LoggedError
from ray_mgmt.diagnosis.probes import IsSlow, LogEnd, RunningLogEnd

_REFUSALS = [
    ("service-type", r'spec\.type: Unsupported value: "(?P<type>[^"]*)"'),
    ("quota-exceeded", r"exceeded quota: (?P<quota>[\w.-]+)"),
    ("quota-exceeded.unstated", r"failed quota: (?P<quota>[\w.-]+)"),
    ("limit-range", r"(minimum|maximum) \S+ usage per|limit to request ratio"),
    ("pod-security", r"violates PodSecurity"),
    ("preemption-policy", r"PreemptionPolicy.{0,100}must not be provided"),
    ("missing-reference", r'(?i)(?P<kind>serviceaccount) "(?P<name>[^"]+)" not found'),
    ("webhook-down", r'failed calling webhook "(?P<webhook>[^"]+)"'),
    ("admission-denied", r"denied the request|denied request"),
    ("operator-forbidden", r'is forbidden: User \S+ cannot (?P<verb>\w+) resource "(?P<resource>[^"]+)"'),
    ("crds-outdated", r'no matches for kind "Ray'),
    ("port-missing", r"(?P<port>\w{1,20}) port is not found"),
    ("port-missing", r"specify the port named '(?P<port>\w+)'"),
    ("serve-config", r"UpdateDeployments fail: 4\d\d|failed to unmarshal Serve config"),
    ("invalid-spec", r"^InvalidRay|(spec|metadata) is invalid|failed to unmarshal RuntimeEnvYAML"),
    ("creation-refused.because", r" is (invalid|forbidden): (?P<reason>.+)"),
]
# Every healthy start has some of these.
_HARMLESS = re.compile(
    r"object has been modified|already (exists|used)|does not exist|\" not found|being terminated|RayClusterNotFound"
)
_NETWORK = re.compile(
    r"connection refused|no such host|[Tt]imeout|deadline exceeded|EOF|connection reset|no route|: 5\d\d"
)
_TIMEOUT = re.compile(r"Client\.Timeout|deadline exceeded|timed out")
# The kernel accepts a connection however busy the Dashboard is.
_NOT_CONNECTED = re.compile(r"dial tcp|while waiting for connection")
_NETWORK_GRACE_SECONDS = 60
_REMOVED = "operator-missing.removed"


def refusal(text: str, about: str) -> Cause | None:
    key, words = first_match(_REFUSALS, text)
    if "kind" in words:
        words["kind"] = kinds.SERVICE_ACCOUNT.name
    return Cause(key, words, text, about) if key else None


def refusals(facts: Facts) -> Iterator[Cause]:
    for cluster in facts.clusters:
        if holds(cluster.body, "ReplicaFailure"):
            message = condition(cluster.body, "ReplicaFailure").get("message", "")
            if not _HARMLESS.search(message) or refusal(message, ""):
                yield refusal(message, str(cluster)) or Cause("creation-refused", {}, message, str(cluster))
    members = {row.uid: row for row in facts.members if row.kind != kinds.RAY_CLUSTER.name or row in facts.clusters}
    for event in facts.events:
        if event.is_warning and event.about in members and _still_holds(event, members[event.about], facts):
            if cause := refusal(event.evidence, event.object):
                yield _with_field(cause, facts)
            elif not _HARMLESS.search(event.evidence) and not _NETWORK.search(event.message):
                yield Cause(
                    "warning-event", {"reason": event.reason}, event.evidence, event.object, severity=Severity.WARNING
                )
    # The operator says this once, and Kubernetes forgets it after an hour.
    if not facts.edited:
        yield from (cause for cause in facts.earlier if cause.key == "invalid-spec")


def _with_field(cause: Cause, facts: Facts) -> Cause:
    head = specs.head_group({**facts.row.body, "kind": facts.row.kind})
    return replace(cause, field=f"{head[0]}.serviceType") if head and cause.key == "service-type" else cause


def _still_holds(event: Event, about: MirroredObject, facts: Facts) -> bool:
    """Whether a warning event still applies. Nothing retracts one, and Kubernetes stops counting its repeats."""
    match event.reason:
        case "FailedToCreateHeadPod" | "FailedCreate":
            return not any(pod.phase in {"Pending", "Running"} for pod in facts.pods_of(about))
        case "FailedToCreateWorkerPod":
            desired = RayClusterSummary.of(about).desired_workers
            return len(facts.pods_of(about, "worker")) < desired or not dig(about.body, "status")
        case "FailedToUpdateServeApplications":
            mended = (other.at for other in facts.events if other.reason == "UpdatedServeApplications")
            return event.at >= max([edited_at(about), *mended])
        case reason if reason.startswith("Invalid"):
            return event.at >= edited_at(about)
        case _:
            made = [row.created_at for row in [*facts.related, *(pod.row for pod in facts.pods)]]
            return facts.row.status == "starting" and all(event.at >= when for when in made) and about.status != "ready"


def logged(facts: Facts) -> Iterator[Cause]:
    for error in facts.operator_errors:
        if error.last >= facts.progressed_at and (cause := _logged_error_cause(error, facts)):
            yield _with_field(cause, facts)


def _logged_error_cause(error: LoggedError, facts: Facts) -> Cause | None:
    about, repeating = "{0}/{2}".format(*error.ref), error.is_repeating(facts.now)
    if cause := refusal(error.text, about):
        return cause if repeating or facts.row.status in {"starting", "deleting"} else None
    if not repeating or _HARMLESS.search(error.text):
        return None
    lasted = (error.last - max(error.first, facts.progressed_at)).total_seconds()
    if _NETWORK.search(error.text):
        heads_are_up = all(facts.ray_api(cluster) for cluster in facts.clusters)
        is_lasting = heads_are_up and lasted > _NETWORK_GRACE_SECONDS
        return _no_answer(error.text, about, facts) if is_lasting else None
    repeated_for = (error.last - max(error.same_since, facts.progressed_at)).total_seconds()
    return Cause("operator-error", {}, error.text, about) if error.count >= 3 and repeated_for > 4 else None


def _no_answer(text: str, about: str, facts: Facts) -> Cause:
    """A call times out in the same words whether a policy drops it or the head is too busy to answer."""
    if not _TIMEOUT.search(text) or _NOT_CONNECTED.search(text):
        return Cause("operator-cannot-reach", {}, text, about)
    heads = filter(None, map(facts.head_of, facts.clusters))
    slow = [facts.answers.to(IsSlow(head)) for head in filter(None, map(facts.ray_api, facts.clusters))]
    is_busy = (
        any(slow)
        # The operator has had an answer from this head before.
        or facts.status.get("jobStatus")
        or any(cause.key == "head-busy" for cause in facts.earlier)
        or any(event.reason == "Unhealthy" and _TIMEOUT.search(event.message) for pod in heads for event in pod.events)
    )
    if is_busy:
        return Cause("head-busy", {}, text, about, severity=Severity.WARNING)
    if None in slow:
        return Cause("operator-cannot-reach.timeout", {}, text, about, severity=Severity.WARNING)
    return Cause("operator-cannot-reach", {}, text, about)


def outdated_crds(facts: Facts) -> Iterator[Cause]:
    """A current CRD fills in `numOfHosts`. Without it, a current operator wants no workers."""
    for cluster in facts.clusters:
        head, groups = facts.head_of(cluster), dig(cluster.body, "spec", "workerGroupSpecs", default=[])
        lacking = [group for group in groups if group.get("replicas") and "numOfHosts" not in group]
        if lacking and head and facts.age(head.row.created_at) > 5 and not facts.pods_of(cluster, "worker"):
            yield Cause("crds-outdated", {}, f"{lacking[0].get('groupName')}: numOfHosts: null", str(cluster))


def deletion(facts: Facts) -> Iterator[Cause]:
    refused = [event.evidence for event in facts.events if event.reason == "FailedToCreateRedisCleanupJob"]
    finalizers = ", ".join(facts.summary.finalizers)
    if refused and "already exists" not in refused[0]:
        yield Cause("redis-cleanup-refused", {}, refused[0])
    elif finalizers and facts.age(facts.summary.deleted_at) > 60:
        evidence = next((item.text for item in facts.operator_errors if item.is_repeating(facts.now)), "")
        yield Cause("deletion-held", {"finalizers": finalizers}, evidence, severity=Severity.WARNING)


def absence(facts: Facts, *, is_stale: bool) -> Iterator[Cause]:
    """`is_stale` says that the object's own status is out of date."""
    operator, row = facts.operator, facts.row
    if (manager := facts.spec.get("managedBy", "ray.io/kuberay-operator")) != "ray.io/kuberay-operator":
        if not facts.status and facts.age(row.created_at) > 5:
            yield Cause("managed-elsewhere", {"manager": manager}, field="spec.managedBy", severity=Severity.INFO)
        return
    unreconciled = _unreconciled_for(facts)
    severity = Severity.WARNING if row.status == "ready" and not is_stale else Severity.ERROR
    if operator.trouble and (operator.state == "down" or unreconciled > 5):
        yield replace(operator.trouble, severity=severity)
    elif operator.state == "down":
        yield Cause("operator-down", evidence=operator.evidence, severity=severity)
    elif operator.state == "elsewhere":
        yield Cause("operator-not-watching", {"namespace": row.namespace}, severity=severity)
    elif operator.state == "missing" and (
        row.created_at < operator.since or _REMOVED in [c.key for c in facts.earlier]
    ):
        yield Cause(_REMOVED, severity=severity)
    # Some providers run the operator out of sight, so not finding one proves nothing by itself.
    elif operator.state == "missing" and unreconciled > 5:
        yield Cause("operator-missing")
    elif operator.state == "ready" and min(unreconciled, facts.age(operator.since)) > 45 and row.status != "deleting":
        yield Cause("operator-silent", severity=Severity.WARNING)


def _unreconciled_for(facts: Facts) -> float:
    """For how many seconds the object has needed something from the operator and not got it."""
    row = facts.row
    if row.status == "deleting":
        is_ours = any(name.startswith("ray.io/") for name in facts.summary.finalizers)
        is_waiting = is_ours and not any(pod.is_terminating for pod in facts.pods)
        return facts.age(facts.summary.deleted_at) if is_waiting else 0
    is_untouched = not (facts.status or facts.events or facts.operator_errors)
    if is_untouched and not any(item.parent_uid == row.uid for item in [*facts.related, *(p.row for p in facts.pods)]):
        return facts.age(row.created_at)
    for cluster in facts.clusters:
        head = facts.head_of(cluster)
        reported = condition(cluster.body, "HeadPodReady").get("status")
        if head and reported and (reported == "True") != head.ready and not head.is_terminating:
            return facts.age(head.condition("Ready").get("lastTransitionTime") or facts.now)
    return 0


_ADDON_LOG_PATTERNS = [("cgroup-root", r"Unable to run the pleg.*no such file or directory"), *PROGRAM_ERRORS]


def addon_causes(pod: Pod, architecture: str, answers: ProbeAnswers) -> list[Cause]:
    """Why an add-on's pod is not ready. Every viewer of the cluster sees these, so they quote only recognised words."""
    main = pod.main
    state, last = main.get("state", {}), dig(main, "lastState", "terminated")
    container = (pod.row.namespace, pod.row.name, main.get("name", ""), str(main.get("restartCount")))
    if "running" in state and not last:
        log = answers.to(RunningLogEnd(*container))
    else:
        log = (
            answers.to(LogEnd(*container, previous="terminated" not in state)) if last or "terminated" in state else ""
        )
    key, words = first_match(_ADDON_LOG_PATTERNS, log or "")
    lines = (log or "").splitlines()
    if key == "cgroup-root":
        evidence = last_lines(join_lines(*(line for line in lines if "Unable to run the pleg" in line)), 1)
    elif key:
        evidence = " ".join(f"{name}={word}" for name, word in words.items())
    elif main.get("name") == "koordlet" and architecture == "arm64" and "panic: " in (log or ""):
        key, evidence = "no-cpu-topology", next(line for line in lines if "panic: " in line)
    else:
        return []
    key = "addon-forbidden" if key == "operator-forbidden" else key
    return [Cause(key, words | {"container": main["name"]}, evidence, str(pod))]
