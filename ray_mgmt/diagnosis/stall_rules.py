"""Work that Ray keeps trying, and of whose trouble only a log tells: pip's retries, and Train and Data without room."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from console.core.findings import Severity
from console.kube import kinds
from console.kube.objects import Object, dig
from console.mirror.models import MirroredObject
from ray_mgmt.core.head import Head
from ray_mgmt.diagnosis import probes
from ray_mgmt.diagnosis.causes import Cause, join_lines, last_lines, strip_ansi
from ray_mgmt.diagnosis.driver_rules import INDEX_UNREACHABLE, setup_cause
from ray_mgmt.diagnosis.facts import Facts

_RECORD = re.compile(r"^(\d{4}-[01]\d-[0-3]\d [0-2]\d:[0-5]\d:[0-5]\d),\d+\t", re.MULTILINE)
_VIRTUALENV = re.compile(r"/runtime_resources/(?:pip|uv)/(\w+)/")
# Ray pauses for one second between tries.
_RETRY_SECONDS = 10
_MOST_JOBS = 3
# Ray Data logs a progress report every ten seconds.
_REPORTS_WITHOUT_PROGRESS = 7


def stall_causes(facts: Facts) -> Iterator[Cause]:
    """Why work is stalled. Each cause names its `job`, so that history can match it to a job sent straight to Ray."""
    if facts.row.kind == kinds.RAY_CLUSTER.name and facts.row.parent_uid:
        return
    for cluster in facts.clusters:
        head, pod = facts.ray_api(cluster), facts.head_of(cluster)
        if head and pod:
            found = [*_pip_retries(facts, cluster, head, pod.summary.ip), *_without_room(facts, head)]
            # A cluster only hosts the job, and Serve reports a failure by itself after the last try.
            is_job = facts.row.kind == kinds.RAY_JOB.name
            yield from (cause if is_job else replace(cause, severity=Severity.WARNING) for cause in found)


def _pip_retries(facts: Facts, cluster: MirroredObject, head: Head, address: str) -> Iterator[Cause]:
    """Ray runs pip three times before it says anything, and pip takes minutes to give up on a silent index."""
    if facts.row.kind == kinds.RAY_SERVICE.name:
        setup = facts.answers.to(probes.ServeSetup(head, address)) if _is_deploying(facts, cluster) else None
        if setup and (lines := _retried_install(setup.log)):
            yield replace(setup_cause(lines), object=str(cluster))
    elif facts.row.kind == kinds.RAY_CLUSTER.name or facts.status.get("jobStatus") == "PENDING":
        setup = facts.answers.to(probes.JobSetup(head, address))
        if setup and (lines := _retried_install(setup.log)):
            # All jobs share that log.
            lacking = re.search(r"No matching distribution found for ([\w.-]+)", "\n".join(lines))
            cause, own = setup_cause(lines), facts.status.get("jobId")
            for job, environment in setup.environments.items():
                if own in {None, job} and (not lacking or lacking[1].lower() in environment.lower()):
                    yield replace(cause, words=cause.words | {"job": job})


def _is_deploying(facts: Facts, cluster: MirroredObject) -> bool:
    statuses = (facts.status.get(f"{which}ServiceStatus") for which in ("active", "pending"))
    its_own: Object | None = next(
        (status for status in statuses if dig(status, "rayClusterName") == cluster.name), None
    )
    return any(item.get("status") == "DEPLOYING" for item in dig(its_own, "applicationStatuses", default={}).values())


def _retried_install(log: str) -> list[str]:
    """pip's output from a try that could not reach the index, if the next one is under way."""
    _before, *parts = _RECORD.split(log)
    failures: dict[str, tuple[datetime, str]] = {}
    retried = ""
    for stamp, record in zip(parts[::2], parts[1::2], strict=True):
        try:
            at = datetime.fromisoformat(stamp)
        except ValueError:
            continue
        heading, folder = record.partition("\n")[0], "".join(_VIRTUALENV.findall(record)[:1])
        if re.search(r"Failed to install \w+ packages", heading):
            failures[folder], retried = (at, record if re.search(INDEX_UNREACHABLE, record) else ""), ""
        elif re.search(r"-- (Cloning|Creating) virtualenv", heading):
            failed_at, said = failures.get(folder, (at, ""))
            retried = said if (at - failed_at).total_seconds() < _RETRY_SECONDS else ""
        elif "Successfully installed" in record:
            retried = ""
    return retried.splitlines()


def _without_room(facts: Facts, head: Head) -> Iterator[Cause]:
    """A driver's log is read only while something waits for resources."""
    is_running_job = facts.status.get("jobStatus") == "RUNNING"
    if not is_running_job and facts.row.kind != kinds.RAY_CLUSTER.name:
        return
    load = facts.answers.to(probes.RayLoad(head))
    if not load or not load.demands:
        return
    jobs = [facts.status.get("jobId", "")] if is_running_job else facts.answers.to(probes.RunningJobs(head)) or []
    for job in jobs[:_MOST_JOBS]:
        log = strip_ansi(facts.answers.to(probes.RunningDriverLogEnd(head, job)) or "")
        report = _unchanged_report(log)
        is_stuck = report and facts.answers.to(probes.RunsTasks(head)) is False
        signs = {"train-workers": _train_waits(log), "data-starved": report if is_stuck else _data_waits(log)}
        for key, sign in signs.items():
            if sign:
                evidence = last_lines(join_lines(sign, *(demand.evidence for demand in load.demands[:3])))
                yield Cause(key, {"job": job}, evidence, severity=Severity.WARNING)


def _train_waits(log: str) -> str:
    since = log.rpartition("Started training worker group")[2]
    return "".join(re.findall(r"The worker group startup timed out .{0,80}? workers\.", since)[-1:])


def _data_waits(log: str) -> str:
    since = re.split(r"execution (?:finished|failed)|Total Progress: [1-9]", log)[-1]
    return "".join(re.findall(r"Cluster resources are not enough to run any task.*", since)[-1:])


def _unchanged_report(log: str) -> str:
    """Ray Data does not know of other actors, so it warns of nothing when those hold the CPUs."""
    since = re.split(r"execution (?:finished|failed)", log)[-1]
    latest = re.findall(r"Total Progress: \S+", since)[-_REPORTS_WITHOUT_PROGRESS:]
    return latest[0] if len(latest) == _REPORTS_WITHOUT_PROGRESS and len(set(latest)) == 1 else ""
