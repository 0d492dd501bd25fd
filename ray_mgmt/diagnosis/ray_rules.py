"""What is wrong inside Ray, where every pod may look healthy."""

from collections.abc import Iterator
from dataclasses import replace

from console.core.findings import Severity
from console.kube import kinds
from console.kube.objects import dig
from console.mirror.models import MirroredObject
from ray_mgmt.core.head import Head
from ray_mgmt.core.kuberay_version import SUBMITTER_CONTAINER
from ray_mgmt.diagnosis import probes
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.driver_rules import ray_job_causes
from ray_mgmt.diagnosis.facts import LINGER_SECONDS, NEVER, Facts, parse_time
from ray_mgmt.diagnosis.resource_demands import Offer, entrypoint_demand, never_met, offers_of


def work_causes(facts: Facts) -> Iterator[Cause]:
    if facts.row.kind == kinds.RAY_JOB.name and facts.status.get("jobStatus") not in {"PENDING", "RUNNING"}:
        return
    for cluster in facts.clusters:
        head = facts.ray_api(cluster)
        if head and (load := facts.answers.to(probes.RayLoad(head))):
            yield from _unsatisfiable_demands(facts, cluster, head, load)
            if facts.row.kind == kinds.RAY_JOB.name or (facts.row.kind == kinds.RAY_CLUSTER.name and load.busy):
                yield from _killed_tasks(facts, head)


def _unsatisfiable_demands(facts: Facts, cluster: MirroredObject, head: Head, load: probes.Load) -> Iterator[Cause]:
    nodes = facts.answers.to(probes.RayNodes(head)) if load.demands else None
    if nodes is None or "spec" not in cluster.body:
        return
    addresses = {pod.summary.ip: pod.group for pod in facts.pods_of(cluster)}
    offers = offers_of(cluster.body["spec"], {addresses[ip]: shape for ip, shape in nodes.items() if ip in addresses})
    offers += [Offer(shape, 1) for ip, shape in nodes.items() if ip not in addresses]
    causes = [cause for demand in load.demands if (cause := never_met(demand, offers, facts.has_gpu_nodes))]
    if causes and facts.target:
        # The cluster is shared, and the work that waits may be another job's.
        own = [entrypoint_demand(facts.spec)] if facts.status.get("jobStatus") == "PENDING" else []
        if driver := _driver(facts, head):
            own += facts.answers.to(probes.DemandsOfJob(head, driver)) or []
        causes = [cause for demand in own if (cause := never_met(demand, offers, facts.has_gpu_nodes))]
    severity = Severity.WARNING if facts.row.kind == kinds.RAY_CLUSTER.name else Severity.ERROR
    yield from (replace(cause, severity=severity) for cause in causes)


def _killed_tasks(facts: Facts, head: Head) -> Iterator[Cause]:
    """Ray tries such a task again, so the job goes on."""
    killed = facts.answers.to(probes.KilledTasks(head)) or []
    recent = [task for task in killed if facts.now.timestamp() - task.at < LINGER_SECONDS]
    if recent and facts.target:
        driver = _driver(facts, head)
        recent = [task for task in recent if task.job == driver]
    if recent:
        yield Cause("task-out-of-memory", evidence=recent[0].evidence, severity=Severity.WARNING)


def _driver(facts: Facts, head: Head) -> str | None:
    return facts.answers.to(probes.DriverId(head, facts.status.get("jobId", "")))


def driver_causes(facts: Facts) -> list[Cause]:
    """Why the job's program failed. Empty until Ray reports it as failed."""
    if facts.status.get("jobStatus") != "FAILED":
        return []
    message = facts.status.get("message", "")
    return ray_job_causes({"status": "FAILED", "message": message}, driver_log(facts) if "exit code" in message else "")


def driver_log(facts: Facts) -> str:
    heads = filter(None, map(facts.head_of, facts.clusters))
    containers = [(pod, pod.main_name) for pod in facts.submitters[-1:]]
    for pod, name in containers or [
        (head, SUBMITTER_CONTAINER) for head in heads if head.container(SUBMITTER_CONTAINER)
    ]:
        run = "ended" if name in pod.summary.finished else "running"
        return facts.answers.to(probes.LogEnd(pod.row.namespace, pod.row.name, name, run)) or ""
    for head in filter(None, map(facts.ray_api, facts.clusters)):
        return facts.answers.to(probes.DriverLogEnd(head, facts.status.get("jobId", ""))) or ""
    return ""


def head_lost(facts: Facts) -> Iterator[Cause]:
    """Ray keeps its jobs in the head's memory. A submitter that tries again starts the job anew."""
    if facts.row.kind != kinds.RAY_JOB.name or facts.status.get("jobStatus") != "RUNNING":
        return
    starts = [
        parse_time(dig(facts.status, "rayJobInfo", "startTime")),
        *(pod.row.created_at for pod in facts.submitters),
    ]
    submitted = max(starts)
    for cluster in facts.clusters:
        head = facts.head_of(cluster)
        if head is None:
            yield Cause("head-lost", evidence="HeadPodNotFound", object=str(cluster))
            continue
        ended = dig(head.main, "state", "terminated") or dig(head.main, "lastState", "terminated") or {}
        stopped = max(parse_time(ended.get("finishedAt")), head.row.created_at)
        if NEVER < submitted < stopped:
            how = f"{ended.get('reason')}, exit code {ended.get('exitCode')}" if ended else "created"
            yield Cause("head-lost", evidence=f"{head.row.name}: {how}, {stopped.isoformat()}", object=str(head))
