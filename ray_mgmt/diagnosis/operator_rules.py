"""What the operator could not do, from its events, its conditions and its log, and whether it is there at all."""

import re
from collections.abc import Iterator
from dataclasses import replace

from console.core.findings import Severity
from console.kube import kinds
from console.kube.objects import condition, dig, holds
from console.mirror.models import MirroredObject
from ray_mgmt.core import specs
from ray_mgmt.diagnosis.causes import Cause, ending, lines_of, recognise
from ray_mgmt.diagnosis.facts import Answers, Event, Facts, Pod, moment
from ray_mgmt.diagnosis.operator_log import OF_A_WHOLE_PROGRAM, Complaint
from ray_mgmt.diagnosis.probes import LogEnd, RunningLogEnd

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
_PATIENCE_SECONDS = 60
_REMOVED = "operator-missing.removed"


def refusal(text: str, about: str) -> Cause | None:
    key, words = recognise(_REFUSALS, text)
    return (
        Cause(key, words | {"kind": kinds.SERVICE_ACCOUNT.name} if "kind" in words else words, text, about)
        if key
        else None
    )


def refusals(facts: Facts) -> Iterator[Cause]:
    for cluster in facts.clusters:
        if holds(cluster.body, "ReplicaFailure"):
            said = condition(cluster.body, "ReplicaFailure").get("message", "")
            if not _HARMLESS.search(said) or refusal(said, ""):
                yield refusal(said, str(cluster)) or Cause("creation-refused", {}, said, str(cluster))
    members = {row.uid: row for row in facts.members if row.kind != kinds.RAY_CLUSTER.name or row in facts.clusters}
    for event in facts.events:
        if event.is_warning and event.about in members and _still_holds(event, members[event.about], facts):
            if cause := refusal(event.evidence, event.object):
                yield _placed(cause, facts)
            elif not _HARMLESS.search(event.evidence) and not _NETWORK.search(event.message):
                yield Cause(
                    "warning-event", {"reason": event.reason}, event.evidence, event.object, severity=Severity.WARNING
                )
    # The operator says this once, and Kubernetes forgets it after an hour.
    if not facts.edited:
        yield from (cause for cause in facts.earlier if cause.key == "invalid-spec")


def _placed(cause: Cause, facts: Facts) -> Cause:
    head = specs.head_group({**facts.row.body, "kind": facts.row.kind})
    return replace(cause, field=f"{head[0]}.serviceType") if head and cause.key == "service-type" else cause


def _still_holds(event: Event, about: MirroredObject, facts: Facts) -> bool:
    """Nothing takes an event back, and Kubernetes stops counting one that keeps coming."""
    match event.reason:
        case "FailedToCreateHeadPod" | "FailedCreate":
            return not any(pod.phase in {"Pending", "Running"} for pod in facts.pods_of(about))
        case "FailedToCreateWorkerPod":
            desired = about.summary.get("desired_workers", 0)
            return len(facts.pods_of(about, "worker")) < desired or not dig(about.body, "status")
        case "FailedToUpdateServeApplications":
            mended = (other.at for other in facts.events if other.reason == "UpdatedServeApplications")
            return event.at >= max([moment(about.summary.get("edited_at")), *mended])
        case reason if reason.startswith("Invalid"):
            return event.at >= moment(about.summary.get("edited_at"))
        case _:
            made = [row.created_at for row in [*facts.relatives, *(pod.row for pod in facts.pods)]]
            return facts.row.status == "starting" and all(event.at >= when for when in made) and about.status != "ready"


def logged(facts: Facts) -> Iterator[Cause]:
    for complaint in facts.complaints:
        if complaint.last >= facts.progressed_at and (cause := _complaint_cause(complaint, facts)):
            yield _placed(cause, facts)


def _complaint_cause(complaint: Complaint, facts: Facts) -> Cause | None:
    about, repeating = "{0}/{2}".format(*complaint.subject), complaint.is_repeating(facts.now)
    if cause := refusal(complaint.text, about):
        return cause if repeating or facts.row.status in {"starting", "deleting"} else None
    if not repeating or _HARMLESS.search(complaint.text):
        return None
    lasted = (complaint.last - max(complaint.first, facts.progressed_at)).total_seconds()
    if _NETWORK.search(complaint.text):
        heads_are_up = all(facts.ray_api(cluster) for cluster in facts.clusters)
        is_lasting = heads_are_up and lasted > _PATIENCE_SECONDS
        return Cause("operator-cannot-reach", {}, complaint.text, about) if is_lasting else None
    insisted = (complaint.last - max(complaint.alike_since, facts.progressed_at)).total_seconds()
    return Cause("operator-error", {}, complaint.text, about) if complaint.count >= 3 and insisted > 4 else None


def outdated_crds(facts: Facts) -> Iterator[Cause]:
    """A current CRD fills in `numOfHosts`. Without it, a current operator wants no workers."""
    for cluster in facts.clusters:
        head, groups = facts.head_of(cluster), dig(cluster.body, "spec", "workerGroupSpecs", default=[])
        lacking = [group for group in groups if group.get("replicas") and "numOfHosts" not in group]
        if lacking and head and facts.age(head.row.created_at) > 5 and not facts.pods_of(cluster, "worker"):
            yield Cause("crds-outdated", {}, f"{lacking[0].get('groupName')}: numOfHosts: null", str(cluster))


def deletion(facts: Facts) -> Iterator[Cause]:
    said = [event.evidence for event in facts.events if event.reason == "FailedToCreateRedisCleanupJob"]
    finalizers = ", ".join(facts.row.summary.get("finalizers", []))
    if said and "already exists" not in said[0]:
        yield Cause("redis-cleanup-refused", {}, said[0])
    elif finalizers and facts.age(facts.row.summary.get("deleted_at")) > 60:
        evidence = next((item.text for item in facts.complaints if item.is_repeating(facts.now)), "")
        yield Cause("deletion-held", {"finalizers": finalizers}, evidence, severity=Severity.WARNING)


def absence(facts: Facts, *, is_stale: bool) -> Iterator[Cause]:
    """`is_stale` says that the object's own status is out of date."""
    operator, row = facts.operator, facts.row
    if (manager := facts.spec.get("managedBy", "ray.io/kuberay-operator")) != "ray.io/kuberay-operator":
        if not facts.status and facts.age(row.created_at) > 5:
            yield Cause("managed-elsewhere", {"manager": manager}, field="spec.managedBy", severity=Severity.INFO)
        return
    neglected = _neglected_for(facts)
    severity = Severity.WARNING if row.status == "ready" and not is_stale else Severity.ERROR
    if operator.trouble and (operator.state == "down" or neglected > 5):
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
    elif operator.state == "missing" and neglected > 5:
        yield Cause("operator-missing")
    elif operator.state == "ready" and min(neglected, facts.age(operator.since)) > 45 and row.status != "deleting":
        yield Cause("operator-silent", severity=Severity.WARNING)


def _neglected_for(facts: Facts) -> float:
    """The seconds for which a working operator would have had something to do."""
    row = facts.row
    if row.status == "deleting":
        is_ours = any(name.startswith("ray.io/") for name in row.summary.get("finalizers", []))
        is_waiting = is_ours and not any(pod.leaving for pod in facts.pods)
        return facts.age(row.summary.get("deleted_at")) if is_waiting else 0
    is_untouched = not (facts.status or facts.events or facts.complaints)
    if is_untouched and not any(
        item.parent_uid == row.uid for item in [*facts.relatives, *(p.row for p in facts.pods)]
    ):
        return facts.age(row.created_at)
    for cluster in facts.clusters:
        head = facts.head_of(cluster)
        believed = condition(cluster.body, "HeadPodReady").get("status")
        if head and believed and (believed == "True") != head.ready and not head.leaving:
            return facts.age(head.condition("Ready").get("lastTransitionTime") or facts.now)
    return 0


_SIGNS = [("cgroup-root", r"Unable to run the pleg.*no such file or directory"), *OF_A_WHOLE_PROGRAM]


def addon_causes(pod: Pod, architecture: str, answers: Answers) -> list[Cause]:
    """Everyone with a role on the cluster sees these, so they quote only the words that were recognised."""
    main = pod.main
    state, last = main.get("state", {}), dig(main, "lastState", "terminated")
    place = (pod.row.namespace, pod.row.name, main.get("name", ""), str(main.get("restartCount")))
    if "running" in state and not last:
        log = answers.to(RunningLogEnd(*place))
    else:
        log = answers.to(LogEnd(*place, previous="terminated" not in state)) if last or "terminated" in state else ""
    key, words = recognise(_SIGNS, log or "")
    lines = (log or "").splitlines()
    if key == "cgroup-root":
        evidence = ending(lines_of(*(line for line in lines if "Unable to run the pleg" in line)), 1)
    elif key:
        evidence = " ".join(f"{name}={word}" for name, word in words.items())
    elif main.get("name") == "koordlet" and architecture == "arm64" and "panic: " in (log or ""):
        key, evidence = "no-cpu-topology", next(line for line in lines if "panic: " in line)
    else:
        return []
    key = "addon-forbidden" if key == "operator-forbidden" else key
    return [Cause(key, words | {"container": main["name"]}, evidence, str(pod))]
