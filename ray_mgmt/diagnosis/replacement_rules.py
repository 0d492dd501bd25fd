"""Pods with `restartPolicy: Never`, which the operator deletes as soon as Ray exits, and their logs with them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from console.core.findings import Severity
from console.mirror.models import MirroredObject
from ray_mgmt.core.summaries import RaySummary
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.facts import LINGER_SECONDS, Facts
from ray_mgmt.diagnosis.pod_rules import exit_cause
from ray_mgmt.diagnosis.probes import NextExit

_DELETED = re.compile(r"Deleted (?P<role>head|worker) Pod .*ExitCode:(?P<exit>[1-9]\d*),.*?Reason:(?P<reason>\w*)")
# The operator says the same of a pod that somebody has deleted, which ends by a signal.
_STOPPED = {"15", "137", "143"}
_MANY = "(combined from similar events)"


def replacements(facts: Facts) -> Iterator[Cause]:
    for cluster in facts.clusters:
        is_unready = cluster.status != "ready"
        if cluster.status == "suspended" or not (words := _last_exit(cluster, facts, is_unready=is_unready)):
            continue
        evidence = "{role}: {reason}, exit code {exit}".format(**words)
        if words["reason"] == "OOMKilled":
            cause = Cause("out-of-memory.replaced", words, evidence)
        elif is_unready:
            edited_at = RaySummary.of(cluster).edited_at
            log = facts.answers.to(NextExit(cluster.namespace, cluster.name, words["role"], edited_at))
            cause = exit_cause(words | {"container": words["role"]}, evidence, log or "", "crash-loop.replaced")
        else:
            cause = Cause("restarted.replaced", words, evidence)
        yield replace(cause, object=str(cluster), severity=Severity.ERROR if is_unready else Severity.WARNING)


def _last_exit(cluster: MirroredObject, facts: Facts, *, is_unready: bool) -> dict[str, str] | None:
    recent = (
        _DELETED.search(event.message)
        for event in facts.events
        if event.about == cluster.uid and facts.age(event.at) < LINGER_SECONDS and event.at >= facts.row.created_at
    )
    exits = [found.groupdict() for found in recent if found for _ in range(1 + (_MANY in found.string))]
    crashes = [words for words in exits if words["reason"] != "OOMKilled" and words["exit"] not in _STOPPED]
    for words in exits:
        # Ray may also exit with 1 when its pod is deleted, so only the second time tells a crash.
        is_again = words in crashes and sum(other["role"] == words["role"] for other in crashes) > 1
        if words["reason"] == "OOMKilled" or is_again:
            return words
    # Kubernetes stops recording events that keep coming.
    known = (cause.words for cause in facts.earlier if cause.object == str(cluster) and "role" in cause.words)
    return next(known, None) if is_unready and not facts.edited else None
