"""What is wrong with a pod, from its status, its events and the end of its log."""

import re
from collections.abc import Iterator
from dataclasses import replace

from colocation.core import reclaimed
from colocation.core.amounts import BATCH_RESOURCES, RESOURCES, Amounts
from console.core.findings import Severity
from console.kube import kinds
from console.kube.objects import Object, dig
from console.kube.pods import IMAGE_TROUBLE
from ray_mgmt.core import specs
from ray_mgmt.core.kuberay_version import SUBMITTER_CONTAINER
from ray_mgmt.diagnosis.causes import Cause, first_match, join_lines, last_lines, strip_ansi
from ray_mgmt.diagnosis.driver_rules import COMMAND_NOT_FOUND, TOKEN_MISSING, program_cause
from ray_mgmt.diagnosis.facts import LINGER_SECONDS, Facts, Pod, parse_time
from ray_mgmt.diagnosis.probes import DnsDomains, LogEnd, RayStarted, RunningLogEnd

_MOST_EXAMINED = 10
_SLOWEST_START = 300
_CREATION_TROUBLE = {"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}

# The scheduler counts each node under the first filter that it fails, so the last filter says the most.
_UNSCHEDULABLE = [
    ("missing-reference", r'(?P<kind>persistentvolumeclaim) "(?P<name>[^"]+)" not found'),
    ("elastic-quota", r"Insufficient quotas"),
    ("nodes-busy", r"usage exceed threshold"),
    ("unschedulable.volume", r"unbound immediate|volume node affinity conflict|persistent volumes to bind"),
    ("unschedulable.reclaimed", r"Insufficient kubernetes\.io/batch-(?P<resource>cpu|memory)"),
    # A GPU that is lacking says more than CPUs that are busy.
    ("unschedulable.room", r"Insufficient (?P<resource>[\w.-]+/[\w./-]*\w)"),
    ("unschedulable.room", r"Insufficient (?P<resource>[\w./-]*\w)"),
    ("unschedulable.gang", r"(?i)pod ?group|gang"),
    ("unschedulable.selector", r"node affinity|node selector|affinity rules"),
    ("unschedulable.taint", r"taint"),
]
_NO_SUCH_NODE = {"unschedulable.room", "unschedulable.selector", "unschedulable.taint"}
_PULL = [
    ("image-pull.name", r"InvalidImageName|invalid reference format"),
    ("image-pull.denied", r"(?i)unauthorized|access denied|authorization failed|403 Forbidden"),
    ("image-pull.missing", r"(?i)not found|manifest unknown|name unknown"),
    ("image-pull.unreachable", r"no such host|dial tcp|timeout|x509|HTTP response to HTTPS"),
]
_NOT_CREATED = [
    ("missing-reference.key", r"couldn't find key (?P<key>\S+) in (?P<kind>\w+) [^/ ]+/(?P<name>\S+)"),
    ("missing-reference", r'(?P<kind>configmap|secret) "(?P<name>[^"]+)" not found'),
    ("command-not-found", r'exec: "(?P<command>[^"]+)": (?:executable file not found|stat .*no such file)'),
]
_EXITS = [
    *_NOT_CREATED,
    ("wrong-architecture", r"exec format error"),
    ("too-little-memory", r"amount of memory on this node available|Attempting to cap object store memory"),
    ("shared-memory.object-store", r"object store size \(.{1,30}\) exceeds /dev/shm size"),
    ("dashboard-missing", r"dashboard dependencies failed to install properly|requires? the ray\[default\]"),
    ("ray-start-refused", r"^Error: (Invalid value for|No such option|Got unexpected extra)|is not a valid JSON"),
    ("version-mismatch", r"Version mismatch"),
    TOKEN_MISSING,
    ("redis-unreachable", r"(?i)(failed to|could not|unable to) (connect|establish connection) to redis"),
]
_PROBE_TOOL = [("probe-failed.tool", r'(?P<command>[\w./-]{1,100})"?: (?:command not found|executable file not found)')]
_AGENT_REFUSES = re.compile(r":52365\b.{0,200}connection refused")
# Other rules cover these, or they pass by themselves.
_UNREMARKABLE = re.compile(
    r"^(FailedScheduling|Unhealthy|BackOff|Failed|DNSConfigForming|FailedToRetrieveImagePullSecret):|failed to sync"
)
_KINDS = {
    "configmap": kinds.CONFIG_MAP.name,
    "secret": kinds.SECRET.name,
    "persistentvolumeclaim": kinds.VOLUME_CLAIM.name,
}


def pod_causes(facts: Facts) -> Iterator[Cause]:
    """The pods of a group fail alike, so only the oldest in each state is examined."""
    in_use = {row.uid for row in facts.clusters}
    ray_pods = [pod for pod in facts.pods if pod.row.parent_uid in in_use]
    examples: dict[tuple[str, str, str, bool], Pod] = {}
    for pod in [*sorted(ray_pods, key=lambda pod: (pod.role, pod.row.created_at)), *facts.submitters[-1:]]:
        if not pod.ready or _restarted_lately(pod, facts):
            examples.setdefault((pod.row.parent_uid, pod.group, pod.row.status, pod.ready), pod)
    for pod in list(examples.values())[:_MOST_EXAMINED]:
        if cause := _cause(pod, facts):
            words = cause.words | ({"kind": _KINDS[kind]} if (kind := cause.words.get("kind")) in _KINDS else {})
            yield replace(cause, words=words, object=str(pod))
    yield from _not_reclaimed(ray_pods)


def _restarted_lately(pod: Pod, facts: Facts) -> bool:
    ends = (dig(item, "lastState", "terminated", "finishedAt") for item in pod.containers)
    return any(facts.age(end) < LINGER_SECONDS for end in ends if end)


def _cause(pod: Pod, facts: Facts) -> Cause | None:
    status, disruption = dig(pod.row.body, "status", default={}), pod.condition("DisruptionTarget")
    if status.get("reason") == "Evicted" or disruption.get("status") == "True":
        return Cause("evicted", evidence=status.get("message") or disruption.get("message", ""))
    if pod.is_terminating:
        return None
    if pod.phase == "Failed" and status.get("reason"):
        return Cause("unknown-failure", evidence=f"{status['reason']}: {status.get('message', '')}")
    if not pod.summary.node and not pod.containers:
        return _unscheduled(pod, facts)
    if silent := _node_silent(pod, facts):
        return silent
    lost = pod.event("NodeNotReady")
    if lost and not pod.ready and lost.at >= parse_time(pod.condition("Ready").get("lastTransitionTime")):
        return Cause("node-lost", evidence=lost.evidence)
    if minimal := _dashboard_missing(pod, facts):
        return minimal
    causes = (_container_cause(pod, item, facts) for item in pod.containers)
    found = sorted(filter(None, causes), key=lambda cause: cause.severity is not Severity.ERROR)
    return next(iter(found), None) or _stuck_in_init(pod, facts) or _not_ready(pod, facts) or _warned(pod)


def _unscheduled(pod: Pod, facts: Facts) -> Cause | None:
    scheduled, refusal = pod.condition("PodScheduled"), pod.event("FailedScheduling")
    message, waited = scheduled.get("message") or (refusal.message if refusal else ""), facts.age(pod.row.created_at)
    if scheduled.get("reason") == "SchedulingGated":
        return Cause("scheduling-gated", evidence=message, severity=Severity.INFO)
    if scheduled.get("status") != "False" and not refusal:
        scheduler = pod.row.body.get("scheduler", "")
        is_silent = scheduler not in {"", "default-scheduler"} and waited > 30
        evidence = f"schedulerName: {scheduler}"
        return (
            Cause("scheduler-silent", {"scheduler": scheduler}, evidence, severity=Severity.WARNING)
            if is_silent
            else None
        )
    coming = pod.event("TriggeredScaleUp", "Nominated", "NotTriggerScaleUp")
    if coming and coming.reason != "NotTriggerScaleUp" and facts.age(coming.at) < 900:
        return Cause("node-coming", evidence=join_lines(coming.evidence, message), severity=Severity.INFO)
    key, words = first_match(_UNSCHEDULABLE, message.partition("preemption:")[0], "unschedulable")
    # A new volume is being made, or the rest of a gang is still being created.
    if key in {"unschedulable.volume", "unschedulable.gang"} and waited < 60:
        return None
    resource = words.get("resource")
    if facts.has_gpu_nodes is False and pod.summary.requests.get("gpu") and key in _NO_SUCH_NODE:
        return Cause("unschedulable.no-gpu", evidence=message)
    if key == "unschedulable.room" and pod.role == "worker" and resource in RESOURCES:
        key = "unschedulable.requested" if facts.largest_batch_offer.holds(Amounts.of(pod.summary.requests)) else key
    return Cause(key, words, message)


def _not_reclaimed(pods: list[Pod]) -> Iterator[Cause]:
    """Koordinator's webhook fails open, and a profile acts only while it exists."""
    for pod in pods:
        if pod.role == "worker" and pod.row.labels.get(reclaimed.LABEL) == reclaimed.VALUE and not pod.is_reclaimed:
            yield Cause("not-reclaimed", object=str(pod), severity=Severity.WARNING)


def _node_silent(pod: Pod, facts: Facts) -> Cause | None:
    """A kubelet reports on a new pod within seconds. Such pods are soon replaced, so the finding is passed on."""
    node = pod.summary.node
    if pod.containers or any(event.reason != "Scheduled" for event in pod.events):
        return None
    known = any(cause.key == "node-silent" and cause.words.get("node") == node for cause in facts.earlier)
    waited = facts.age(pod.condition("PodScheduled").get("lastTransitionTime") or pod.row.created_at)
    return Cause("node-silent", {"node": node}, f"nodeName: {node}") if known or waited > 30 else None


def _container_cause(pod: Pod, container: Object, facts: Facts) -> Cause | None:
    waiting, named = dig(container, "state", "waiting", default={}), {"container": container["name"]}
    message = f"{waiting.get('reason')}: {waiting.get('message', '')}"
    if waiting.get("reason") in IMAGE_TROUBLE:
        # While it backs off, an older kubelet keeps the registry's answer only in an event.
        answer = next((event.message for event in pod.events if event.message.startswith("Failed to pull")), "")
        evidence = answer if answer and len(answer) > len(message) else message
        image = container.get("image", "")
        key, _words = first_match(_PULL, f"{message} {answer}".replace(image, ""), "image-pull")
        if key in {"image-pull", "image-pull.denied", "image-pull.missing"} and _lacks_heads_access(pod, image, facts):
            return Cause("image-pull.submitter", {"image": image}, evidence, field="spec.submitterPodTemplate")
        return Cause(key, {"image": image}, evidence)
    if waiting.get("reason") in _CREATION_TROUBLE and "failed to sync" not in message:
        key, words = first_match(_NOT_CREATED, message, "container-not-created")
        return Cause(key, named | words, message)
    return _exited(pod, container, facts)


def _lacks_heads_access(pod: Pod, image: str, facts: Facts) -> bool:
    """Whether this is a submitter, with the image of a head that has started and without that head's credentials."""
    own = dig(facts.spec, "submitterPodTemplate", "spec", default={})
    for cluster in facts.clusters if pod in facts.submitters else []:
        head, spec = facts.head_of(cluster), dig(cluster.body, "spec", "headGroupSpec", "template", "spec", default={})
        if head and head.summary.started and dig(spec, "containers", 0, "image") == image:
            lacked = [item for item in spec.get("imagePullSecrets", []) if item not in own.get("imagePullSecrets", [])]
            return bool(lacked) or spec.get("serviceAccountName") not in {None, own.get("serviceAccountName")}
    return False


def _dashboard_missing(pod: Pod, facts: Facts) -> Cause | None:
    """Without ray[default], Ray starts with no Dashboard and no agent for the probes, and does not say so."""
    if pod.role != "head" or pod.main.get("ready") or not pod.event("Unhealthy"):
        return None
    started = dig(pod.main, "state", "running", "startedAt")
    # Only the log can tell, and a healthy head is ready before anyone has to read it.
    if started and facts.age(started) < 20:
        started = None
    run = (pod.row.namespace, pod.row.name, pod.main_name, started)
    log = strip_ansi(facts.answers.to(RunningLogEnd(*run)) or "") if started else ""
    if "This command will now block" not in log:
        # The liveness probe has it started again, and it is the same image.
        return next((c for c in facts.earlier if c.key == "dashboard-missing" and c.object == str(pod)), None)
    is_off = str(dig(_group_of(pod, facts), "rayStartParams", "include-dashboard")).lower() == "false"
    if (
        is_off
        or "Ray runtime started" not in log
        or re.search("view the dashboard at|Failed to start the dashboard", log)
    ):
        return None
    failure = next(event.message for event in pod.events if event.reason == "Unhealthy")
    return Cause("dashboard-missing", evidence=failure)


def _exited(pod: Pod, container: Object, facts: Facts) -> Cause | None:
    now_ended = dig(container, "state", "terminated")
    ended = now_ended or dig(container, "lastState", "terminated")
    is_rays = bool(pod.role) and container is pod.main
    if not ended or (ended.get("exitCode") == 0 and not is_rays):
        return None
    recovered = bool(container.get("ready"))
    if recovered and facts.age(ended.get("finishedAt")) > LINGER_SECONDS:
        return None
    name, severity = container["name"], Severity.WARNING if recovered else Severity.ERROR
    words = {"container": name, "exit": str(ended.get("exitCode"))}
    message = (
        f"{name}: {ended.get('reason', '')}, exit code {words['exit']}, restarts {container.get('restartCount', 0)}"
    )
    if ended.get("reason") == "OOMKilled":
        limits = (
            dig(item, "resources", "limits", BATCH_RESOURCES["memory"] if pod.is_reclaimed else "memory")
            for item in pod.row.body.get("containers", [])
            if item["name"] == name
        )
        limit = next(limits, None)
        return Cause("out-of-memory", words, message + (f", memory limit {limit}" if limit else ""), severity=severity)
    if (name == SUBMITTER_CONTAINER or not pod.role) and ended.get("reason") != "StartError":
        # A submitter's exit is about the job.
        return None
    if killed := _killed_by_probe(pod, name, ended):
        return replace(killed, severity=severity)
    if pod.is_reclaimed and ended.get("exitCode") == 137:
        return Cause("evicted.reclaimed", words, message, severity=severity)
    log_end = LogEnd(pod.row.namespace, pod.row.name, name, str(ended.get("finishedAt")), previous=not now_ended)
    log = facts.answers.to(log_end)
    if log is None and (
        known := [item for item in facts.earlier if item.object == str(pod) and item.words.get("container") == name]
    ):
        # The next run's log is on its way.
        return replace(known[0], severity=severity)
    text = join_lines(ended.get("message", ""), log or "")
    return replace(exit_cause(words, message, text, "restarted" if recovered else "crash-loop"), severity=severity)


def exit_cause(words: dict[str, str], message: str, log: str, otherwise: str) -> Cause:
    key, found = first_match([*_EXITS, *[COMMAND_NOT_FOUND] * (words["exit"] == "127")], last_lines(log))
    if not key and (raised := program_cause(log, within=10)) and raised.code == "missing-module":
        key, found = raised.key, raised.words
    return Cause(key or otherwise, words | found, join_lines(message, last_lines(log, 20)))


def _killed_by_probe(pod: Pod, name: str, ended: Object) -> Cause | None:
    for event in pod.events:
        probe = re.match(rf"Container {re.escape(name)} failed (\w+) probe", event.message)
        # Kubernetes stops recording an event that keeps coming, so an exit by signal also counts.
        if probe and (event.at >= parse_time(ended.get("startedAt")) or ended.get("exitCode") in {137, 143}):
            failures = (item.message for item in pod.events if item.message.lower().startswith(f"{probe[1]} probe"))
            evidence = join_lines(next(failures, ""), event.message)
            key, words = first_match(_PROBE_TOOL, evidence, "probe-failed.killed")
            return Cause(key, {"container": name, "probe": probe[1]} | words, evidence)
    return None


def _stuck_in_init(pod: Pod, facts: Facts) -> Cause | None:
    started = dig(pod.container("wait-gcs-ready"), "state", "running", "startedAt")
    head = next(
        (item for item in facts.pods if item.role == "head" and item.row.parent_uid == pod.row.parent_uid), None
    )
    if not started or not head or not head.ready:
        return None
    address = pod.row.body.get("head_address", "")
    domains = facts.answers.to(DnsDomains()) if ".svc." in address else None
    if domains and not address.endswith(tuple(f".svc.{domain}" for domain in domains)):
        return Cause(
            "cluster-domain", {"address": address, "domain": domains[0]}, f"CoreDNS: kubernetes {' '.join(domains)}"
        )
    if facts.age(started) < 120 or facts.age(head.condition("Ready").get("lastTransitionTime")) < 60:
        return None
    log = facts.answers.to(RunningLogEnd(pod.row.namespace, pod.row.name, "wait-gcs-ready", started)) or ""
    key, _words = first_match([("version-mismatch", "Version mismatch"), TOKEN_MISSING], log, "head-unreachable")
    return Cause(key, {"address": address}, last_lines(log, 8))


def _not_ready(pod: Pod, facts: Facts) -> Cause | None:
    """Why a running Ray container is not ready. Probes always fail while Ray starts, so that alone says nothing."""
    started = dig(pod.main, "state", "running", "startedAt")
    if not pod.role or not started or pod.main.get("ready"):
        return None
    name = pod.main["name"]
    failures = [
        event.message for event in pod.events if event.reason == "Unhealthy" and event.at >= parse_time(started)
    ]
    message = min(failures, key=lambda text: text.startswith("Liveness"), default="")
    key, words = first_match(_PROBE_TOOL, message)
    if key:
        return Cause(key, words, message)
    if killed := _killed_by_probe(pod, name, {"startedAt": started}):
        return killed
    # A service's worker is ready only while it has a Serve replica.
    if pod.role == "worker" and "ray.io/serve" in pod.row.labels:
        return None
    failing = Cause("probe-failed", {"container": name}, message)
    was_ready = facts.age(pod.condition("Ready").get("lastTransitionTime")) < facts.age(started) - 5
    if was_ready:
        return failing
    # KubeRay's own probe suits Ray. On a starved node it can still fail for minutes before it first passes.
    grace_seconds = 30 if _has_own_probe(pod, facts) else _SLOWEST_START
    if facts.age(started) < grace_seconds:
        return None
    if ray_started := facts.answers.to(RayStarted(pod.row.namespace, pod.row.name, name)):
        has_no_agent = pod.role == "worker" and _AGENT_REFUSES.search(message)
        failing = Cause("dashboard-missing.agent", evidence=message) if has_no_agent else failing
        return failing if facts.age(ray_started) > grace_seconds else None
    if facts.age(started) < _SLOWEST_START:
        return None
    log = facts.answers.to(RunningLogEnd(pod.row.namespace, pod.row.name, name, started)) or ""
    return Cause(
        "ray-not-started", {"container": name}, join_lines(message, last_lines(log, 10)), severity=Severity.WARNING
    )


def _group_of(pod: Pod, facts: Facts) -> Object:
    groups = (
        group for row in facts.clusters if row.uid == pod.row.parent_uid for _path, group in specs.groups(row.body)
    )
    return next((group for group in groups if group.get("groupName", "headgroup") == pod.group), {})


def _has_own_probe(pod: Pod, facts: Facts) -> bool:
    container = dig(_group_of(pod, facts), "template", "spec", "containers", 0, default={})
    return "readinessProbe" in container or "startupProbe" in container


def _warned(pod: Pod) -> Cause | None:
    """A warning about a pod that has got no further since."""
    if pod.phase != "Pending" or pod.summary.started:
        return None
    for event in pod.events:
        if event.reason in {"Pulling", "Pulled", "Created"}:
            break
        if event.is_warning and not _UNREMARKABLE.search(event.evidence):
            key, words = first_match(_NOT_CREATED, event.message)
            if key:
                return Cause(key, words, event.evidence)
            return Cause("warning-event", {"reason": event.reason}, event.evidence, severity=Severity.WARNING)
    return None
