"""From the facts about a Ray object to its status and its causes. Nothing here reads or writes anything."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from console.core.findings import Severity
from console.kube import kinds
from console.kube.objects import condition, dig
from ray_mgmt.core.kueue import was_caught_by_default_queue
from ray_mgmt.core.mirrored import reported_status
from ray_mgmt.core.summaries import RayClusterSummary
from ray_mgmt.diagnosis import operator_rules, ray_rules, volcano_rules
from ray_mgmt.diagnosis.causes import Cause, first_match, join_lines, last_lines
from ray_mgmt.diagnosis.driver_rules import COMMAND_NOT_FOUND, TOKEN_MISSING, program_cause, with_what_held_it_up
from ray_mgmt.diagnosis.facts import Facts
from ray_mgmt.diagnosis.pod_rules import pod_causes
from ray_mgmt.diagnosis.replacement_rules import replacements
from ray_mgmt.diagnosis.serve_rules import serve_causes
from ray_mgmt.diagnosis.stall_rules import stall_causes

MOST_CAUSES = 5
NOT_DIAGNOSED = ("succeeded", "stopped", "suspended")
# These can be why a program failed. Anything else that was wrong only held it up.
_LOSSES = {"out-of-memory", "task-out-of-memory", "evicted", "node-lost", "head-lost"}
# These say nothing about a job that has ended.
_IRRELEVANT_ONCE_ENDED = {"operator-down", "operator-missing", "operator-silent", "head-missing", "deletion-held"}
_SUBMISSION = [("version-mismatch", "Version mismatch"), TOKEN_MISSING, COMMAND_NOT_FOUND]


def observed_status(facts: Facts) -> str:
    """The status that the object reports, corrected by its pods. Without an operator the report goes stale."""
    row = facts.row
    if row.kind == kinds.RAY_JOB.name or row.status not in {"ready", "degraded"}:
        return row.status
    reported = reported_status(row.body)
    cluster = next((item for item in facts.clusters if item.name == facts.summary.ray_cluster), None)
    if reported != "ready" or cluster is None or not dig(cluster.body, "status", "head"):
        return reported
    head, workers = facts.head_of(cluster), [pod for pod in facts.pods_of(cluster, "worker") if pod.ready]
    has_workers = row.kind == kinds.RAY_SERVICE.name or len(workers) >= RayClusterSummary.of(cluster).desired_workers
    return "ready" if head and head.ready and has_workers else "degraded"


def diagnose(facts: Facts) -> list[Cause]:
    """An object's causes, the most severe first and one of each kind."""
    status = facts.row.status
    if status in NOT_DIAGNOSED:
        return []
    if status == "failed":
        # What is wrong with a shared cluster today is not why a job failed on it last week.
        ended = facts.status.get("endTime")
        return failure(facts, [] if facts.target and ended and facts.age(ended) > 120 else _current_problems(facts))
    if status == "deleting":
        held = list(operator_rules.deletion(facts))
        gone = [] if held and held[0].severity is Severity.ERROR else operator_rules.absence(facts, is_stale=False)
        # A failed job's history is still being written.
        has_failed = "Failed" in facts.status.get("jobDeploymentStatus", "")
        return _distinct(
            [*(list(gone) or held), *(c for c in facts.earlier if has_failed and c.code not in _IRRELEVANT_ONCE_ENDED)]
        )
    if facts.target and facts.clusters and facts.clusters[0].status == "queued":
        return [Cause("cluster-queued", {"name": facts.target}, field="spec.clusterSelector", severity=Severity.INFO)]
    causes = [*ray_rules.driver_causes(facts), *_current_problems(facts)]
    is_job = facts.row.kind == kinds.RAY_JOB.name
    if is_job and facts.status.get("rayClusterName") and not facts.clusters and not facts.target:
        # The mirror may hear that a job's cluster is gone before it hears that the job has failed.
        causes += (cause for cause in facts.earlier if cause.object.startswith("Pod/"))
    if not any(cause.severity is Severity.ERROR for cause in causes):
        causes += operator_rules.logged(facts)
    is_stale = not is_job and status in {"ready", "degraded"}
    is_stale = is_stale and observed_status(facts) != reported_status(facts.row.body)
    absent = [
        cause
        for cause in operator_rules.absence(facts, is_stale=is_stale)
        if cause.key != "operator-silent" or not causes
    ]
    return _distinct([*absent, *causes])


def _current_problems(facts: Facts) -> list[Cause]:
    replaced = list(replacements(facts))
    # A pod that is about to be replaced too has no log to add.
    is_explained = any(cause.severity is Severity.ERROR for cause in replaced)
    queued = volcano_rules.queue_cause(facts)
    symptoms = {*(["crash-loop"] if is_explained else []), *(volcano_rules.SYMPTOMS if queued else [])}
    infrastructure = [
        *filter(None, [queued]),
        *(cause for cause in pod_causes(facts) if cause.key not in symptoms),
        *replaced,
        *operator_rules.refusals(facts),
    ]
    return [
        *_waiting(facts),
        *_on_shared_cluster(facts, infrastructure),
        *operator_rules.outdated_crds(facts),
        *ray_rules.head_lost(facts),
        *_head_missing(facts),
        *serve_causes(facts),
        *([] if facts.row.status == "failed" else _work_problems(facts)),
    ]


def _work_problems(facts: Facts) -> list[Cause]:
    """Why Ray's tasks wait. A resource that the cluster can never have hides the other reasons, except pip's."""
    causes = list(ray_rules.work_causes(facts))
    is_explained = any(cause.code == "resource-missing" for cause in causes)
    return [*causes, *(cause for cause in stall_causes(facts) if cause.code == "pip-install" or not is_explained)]


def _on_shared_cluster(facts: Facts, causes: list[Cause]) -> Iterator[Cause]:
    """Demotes or drops the problems of a shared cluster's workers, which may not affect a job that is submitted."""
    is_shared = facts.target and facts.status.get("jobDeploymentStatus") == "Running"
    others = {*map(str, facts.clusters), *(str(pod) for pod in facts.pods if pod.role == "worker")}
    for cause in causes:
        if not is_shared or cause.object not in others or cause.severity is Severity.INFO:
            yield cause
        elif facts.status.get("jobStatus"):
            yield replace(cause, severity=Severity.WARNING)


def _waiting(facts: Facts) -> Iterator[Cause]:
    named = {"name": facts.target}
    # A job and its cluster often come in one file.
    if facts.target and not facts.clusters and facts.age(facts.row.created_at) > 2:
        message = next((event.evidence for event in facts.events if event.reason == "RayClusterNotFound"), "")
        yield Cause("cluster-missing", named, message, field="spec.clusterSelector")
    elif facts.target and facts.clusters and facts.clusters[0].status == "suspended":
        yield Cause("cluster-suspended", named, field="spec.clusterSelector")
    elif facts.status.get("jobDeploymentStatus") == "Waiting":
        yield Cause("awaiting-submission", field="spec.jobId", severity=Severity.INFO)


def _head_missing(facts: Facts) -> Iterator[Cause]:
    for cluster in facts.clusters:
        had_one = cluster.status in {"ready", "degraded"} and dig(cluster.body, "status", "head")
        if had_one and not facts.head_of(cluster) and facts.status.get("jobStatus") != "RUNNING":
            yield Cause("head-missing", object=str(cluster))


def failure(facts: Facts, problems: list[Cause]) -> list[Cause]:
    """Why it failed, and what led to that. Earlier causes count too, since the cluster may be gone by now."""
    seen = [*facts.earlier, *problems]
    return _distinct(
        _verdict(facts, [c for c in seen if c.code not in _IRRELEVANT_ONCE_ENDED and c.severity is not Severity.INFO])
    )


def _verdict(facts: Facts, before: list[Cause]) -> list[Cause]:
    status = facts.status if facts.row.kind == kinds.RAY_JOB.name else condition(facts.row.body, "Ready")
    reason, message = status.get("reason", ""), status.get("message", "")
    if "ValidationFailed" in {reason, status.get("jobDeploymentStatus")}:
        code = "queue-existing-cluster" if was_caught_by_default_queue(facts.row.body) else "invalid-spec"
        return [Cause(code, evidence=message)]
    if verdict := ray_rules.driver_causes(facts):
        return [*with_what_held_it_up(verdict, before), *(cause for cause in before if cause.code in _LOSSES)]
    before = [cause for cause in before if cause.code not in {"job-failed", "submission-failed"}]
    if reason.endswith("DeadlineExceeded"):
        field = "activeDeadlineSeconds" if reason == "DeadlineExceeded" else "preRunningDeadlineSeconds"
        before = [cause for cause in before if cause.code != "deadline-exceeded"]
        return [
            *before,
            Cause("deadline-exceeded", {"seconds": str(facts.spec.get(field))}, message, field=f"spec.{field}"),
        ]
    if reason == "InitializingTimeout":
        return [*before, Cause("service-timeout", evidence=message)]
    if "Ray job not found" in message or "head pod not found" in message:
        return [*before, Cause("head-lost", evidence=message)]
    if any(cause.code == "head-lost" for cause in before):
        return before
    if reason == "SubmissionFailed":
        return [*before, _submission(ray_rules.driver_log(facts), message)]
    return [*before, Cause("job-failed", {"reason": reason or status.get("jobStatus", "")}, message)]


def _submission(log: str, message: str) -> Cause:
    key, words = first_match(_SUBMISSION, last_lines(log, 10))
    raised = program_cause(log)
    if not key and raised and raised.key not in {"exception", "unreachable"}:
        return raised
    # An exception here is as likely the CLI's own as the user's.
    return Cause(key or "submission-failed", words, join_lines(message, last_lines(log, 20)))


def _distinct(causes: Iterable[Cause]) -> list[Cause]:
    first: dict[tuple[str, str], Cause] = {}
    for cause in sorted(causes, key=lambda cause: list(Severity).index(cause.severity)):
        subject = cause.words.get("name") or cause.words.get("job") or cause.words.get("image", "")
        first.setdefault((cause.code, subject), cause)
    return list(first.values())[:MOST_CAUSES]
