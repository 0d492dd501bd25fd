"""The policies that have been in force, and how the cluster's differs from the last."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from addons.planning.diffs import diff
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.models import PolicyRevision
from colocation.policy.sections import Policy
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Missing

KEPT = 200


@dataclass(frozen=True)
class PastPolicy:
    number: int
    saved_by: str
    saved_at: datetime
    policy: dict[str, Any]
    diff: list[str]
    """From the one before it."""


def revisions(cluster: Cluster) -> QuerySet[PolicyRevision]:
    return PolicyRevision.objects.filter(cluster=cluster)


def past_policies(cluster: Cluster) -> list[PastPolicy]:
    found = list(revisions(cluster))
    earlier = [*(item.policy for item in found[1:]), None]
    return [
        PastPolicy(item.number, item.saved_by, item.saved_at, item.policy, diff(before, item.policy))
        for item, before in zip(found, earlier, strict=False)
    ]


def policy_of(cluster: Cluster, number: int) -> Policy:
    if (found := revisions(cluster).filter(number=min(number, 2**31 - 1)).first()) is None:
        raise Missing(_("The policy has no revision %(number)d.") % {"number": number})
    return dict(found.policy)


@transaction.atomic
def record(cluster: Cluster, policy: Policy, saved_by: str = "") -> None:
    """Stores the policy as a new revision, unless it equals the last one."""
    cluster.lock()
    last = revisions(cluster).first()
    if last is None or last.policy != policy:
        number = last.number + 1 if last else 1
        PolicyRevision.objects.create(cluster=cluster, number=number, policy=policy, saved_by=saved_by)
        revisions(cluster).filter(number__lte=number - KEPT).delete()


def drift(stored: PolicyConfigMaps) -> list[str]:
    """The diff from the last revision to what the cluster has."""
    last = revisions(stored.koordinator.cluster).first()
    return (
        diff(last.policy, stored.policy)
        if last and stored.koordinator.installed and not stored.koordinator.addon.busy
        else []
    )
