"""Reading diagnoses, from the database alone."""

from collections.abc import Callable, Iterable, Sequence

from django.utils import timezone

from console.core.findings import Finding
from console.kube import kinds
from console.mirror.models import MirroredObject
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.facts import Facts
from ray_mgmt.diagnosis.masking import Mask
from ray_mgmt.diagnosis.models import Diagnosis
from ray_mgmt.diagnosis.queue_rules import queue_causes
from ray_mgmt.diagnosis.rules import NOT_DIAGNOSED, failure


def may_be_in_the_code(findings: Iterable[Finding]) -> bool:
    """Whether the lines that a failed program's traceback names are worth showing. Not for a fault of the set-up."""
    return all(finding.code in {"exception", "job-failed"} for finding in list(findings)[:1])


def findings_of(related: RelatedObjects, *, masked: bool = False) -> list[Finding]:
    """An object's findings, in the active language. `masked` is for viewers."""
    return [cause.finding() for cause in causes_of(related, masked=masked)]


def causes_of(related: RelatedObjects, *, masked: bool = False) -> list[Cause]:
    """An object's causes, for callers that store them. The hint "Diagnosis" says when to read them again."""
    row = related.row
    if row.status in NOT_DIAGNOSED:
        return []
    if row.status == "queued":
        return queue_causes([row]).get(row.uid, [])
    stored = Diagnosis.objects.filter(cluster=related.cluster, uid=row.uid).first()
    causes = [Cause.load(item) for item in (stored.masked_causes if masked else stored.causes)] if stored else []
    if row.kind == kinds.RAY_JOB.name and row.status == "failed" and not (stored and stored.is_final):
        # The watcher is a moment behind, and a failed job is never shown without a reason.
        causes = failure(Facts(row=row, now=timezone.now(), earlier=causes), [])
        return list(map(Mask([row.body]).cause, causes)) if masked else causes
    return causes


def findings_by_uid(rows: Iterable[MirroredObject], is_masked: Callable[[str], bool]) -> dict[str, list[Finding]]:
    """The findings of many objects, in one query unless some are queued.

    `is_masked` is called with a namespace only where masking would change something.
    """
    diagnosed = [row for row in rows if row.status not in NOT_DIAGNOSED]
    clusters_by_uid = {row.uid: row.cluster_id for row in diagnosed if row.status != "queued"}
    found = {uid: [cause.finding() for cause in causes] for uid, causes in queue_causes(diagnosed).items()}
    for item in Diagnosis.objects.filter(cluster__in=set(clusters_by_uid.values()), uid__in=clusters_by_uid):
        causes = item.masked_causes if item.masked_causes == item.causes or is_masked(item.namespace) else item.causes
        found[item.uid] = [Cause.load(cause).finding() for cause in causes]
    return found


def addon_pod_findings(pods: Sequence[MirroredObject]) -> list[Finding]:
    return [finding for found in findings_by_uid(pods, lambda namespace: True).values() for finding in found]
