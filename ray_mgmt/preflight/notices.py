"""Pre-flight's warnings about a new object. They do not stop its creation, so its page shows them for a while."""

from datetime import timedelta
from typing import TypedDict

from django.utils import timezone

from console.core import messages
from console.core.findings import Finding, Severity
from console.kube.objects import dig
from console.operations.models import Operation
from ray_mgmt.core.live_object import BegunMemo
from ray_mgmt.core.manifests import OPERATION_ANNOTATION
from ray_mgmt.objects.queries import RayObject

SHOWN_FOR = timedelta(hours=1)


class Notice(TypedDict):
    """A finding as JSON. It has no line and no patch, since the text that they refer to is not kept."""

    code: str
    severity: str
    field: str
    message: messages.Stored
    fix: messages.Stored
    object: str
    evidence: messages.Stored


class CreateMemo(BegunMemo, total=False):
    notices: list[Notice]


def as_notices(findings: list[Finding]) -> list[Notice]:
    return [
        Notice(
            code=finding.code,
            severity=str(finding.severity),
            field=finding.field,
            message=messages.dump(str(finding.message)),
            fix=messages.dump(str(finding.fix)),
            object=finding.object,
            evidence=messages.dump(str(finding.evidence)),
        )
        for finding in findings
    ]


def notices_of(ray: RayObject) -> list[Finding]:
    """The warnings from its creation, for a user who may change it, during its first hour."""
    row, made_by = ray.row, dig(ray.row.body, "metadata", "annotations", OPERATION_ANNOTATION)
    if not made_by or not ray.may_change or timezone.now() - row.created_at > SHOWN_FOR:
        return []
    operation = Operation.objects.filter(cluster=ray.cluster, target=f"{row.namespace}/{row}", memo__has_key="notices")
    latest = operation.only("memo").first()
    memo: CreateMemo = latest.memo if latest and str(latest.pk) == made_by else {}
    return [finding_of(notice) for notice in memo.get("notices", [])]


def finding_of(notice: Notice) -> Finding:
    return Finding(
        code=notice["code"],
        severity=Severity(notice["severity"]),
        field=notice["field"],
        message=messages.load(notice["message"]),
        fix=messages.load(notice["fix"]),
        object=notice["object"],
        evidence=messages.load(notice["evidence"]),
    )
