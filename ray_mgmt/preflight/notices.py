"""Warnings do not hold a creation up, so they are shown on the new object's page instead."""

from datetime import timedelta

from django.utils import timezone

from console.core import messages
from console.core.findings import Finding, Severity
from console.kube.objects import Object, dig
from console.operations.models import Operation
from ray_mgmt.core.manifests import OPERATION_ANNOTATION
from ray_mgmt.objects.queries import RayObject

SHOWN_FOR = timedelta(hours=1)


def as_notices(findings: list[Finding]) -> list[Object]:
    """Without lines and patches, which belong to a text that is not kept."""
    keys = ("code", "severity", "field", "message", "fix", "object", "evidence")
    return [{key: messages.dump(str(getattr(finding, key))) for key in keys} for finding in findings]


def notices_of(ray: RayObject) -> list[Finding]:
    row, made_by = ray.row, dig(ray.row.body, "metadata", "annotations", OPERATION_ANNOTATION)
    if not made_by or not ray.may_change or timezone.now() - row.created_at > SHOWN_FOR:
        return []
    operation = Operation.objects.filter(cluster=ray.cluster, target=f"{row.namespace}/{row}", memo__has_key="notices")
    latest = operation.only("memo").first()
    notices = latest.memo["notices"] if latest and str(latest.pk) == made_by else []
    return [finding_of(notice) for notice in notices]


def finding_of(notice: Object) -> Finding:
    read: Object = {
        "severity": Severity(notice["severity"]),
        "message": messages.load(notice["message"]),
        "fix": messages.load(notice["fix"]),
    }
    return Finding(**notice | read)
