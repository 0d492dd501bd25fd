"""Reviewing and saving a policy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from addons.catalog.koordinator import KOORDINATOR
from addons.planning.diffs import diff
from colocation.core.amounts import Amounts
from colocation.core.installation import Installation
from colocation.core.nodes import nodes_of
from colocation.core.objects import refusal_of
from colocation.core.pages import url_of
from colocation.core.proposals import Preview, Proposal, refuse_errors
from colocation.policy import history
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.effective import Effective, on_node
from colocation.policy.prediction import offer
from colocation.policy.sections import Policy
from colocation.policy.steps import SAVE, SaveParams, readers_of_changes
from colocation.policy.validation import check
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import Stale, asking_cluster
from console.kube.errors import ApiError
from console.operations.actions import start
from console.operations.models import UNFINISHED, Operation
from console.web.api.etags import require_unchanged
from console.web.live.hints import notify


@dataclass(frozen=True)
class NodeForecast:
    node: str
    pools: list[str]
    effective: dict[str, Any]
    offered: Amounts | None
    predicted: Amounts | None
    """The batch resources that it would offer, from its last report."""
    reclaimed: Amounts

    @property
    def settings(self) -> object:
        return Effective(self.effective).worth_showing


@dataclass(frozen=True)
class PolicyPreview(Preview):
    nodes: list[NodeForecast]
    restarts: list[str]


def editable(access: Access, koordinator: Installation) -> PolicyConfigMaps:
    access.require(Role.OPERATOR, koordinator.cluster)
    with asking_cluster(), client_for(koordinator.cluster) as client:
        return PolicyConfigMaps.live(koordinator, client)


def propose(
    access: Access, koordinator: Installation, edit: Callable[[Policy], Policy], revision: str = ""
) -> Proposal:
    """Checks an edit and previews it. With a `revision`, it raises Stale unless the cluster still has that one."""
    stored = editable(access, koordinator)
    require_unchanged(revision, stored.revision)
    nodes, before = nodes_of(koordinator.cluster, each_pods_usage=True), stored.policy
    desired = edit(before)
    findings = check(koordinator, desired, before, {node.name: node.row.labels for node in nodes})
    refuse_errors(findings)
    with asking_cluster(), client_for(koordinator.cluster) as client:
        try:
            stored.write(client, desired, dry_run=True)
        except ApiError as error:
            if error.status != 409:
                raise refusal_of(error) from error
    policy, now = stored.as_it_would_be(desired), timezone.now()
    forecasts = [
        NodeForecast(node.name, list(own.pools), own.sections, node.reclaimable, offer(own, node, now), node.reclaimed)
        for node in nodes
        for own in [on_node(policy, node)]
    ]
    restarts = [row.name for row in readers_of_changes(koordinator, before, policy)]
    preview = PolicyPreview([*findings, *_overdrawn(forecasts)], diff(before, policy), forecasts, restarts)
    return Proposal(preview, lambda: _save(access, koordinator, stored, policy))


def propose_revert(access: Access, koordinator: Installation, number: int) -> Proposal:
    access.require(Role.OPERATOR, koordinator.cluster)
    earlier = history.policy_of(koordinator.cluster, number)
    return propose(access, koordinator, lambda _present: earlier)


def accept_drift(access: Access, koordinator: Installation) -> None:
    """Makes what the cluster has the last revision."""
    policy = editable(access, koordinator).policy
    history.record(koordinator.cluster, policy)
    access.audit("colocation.policy.accept", KOORDINATOR.target, cluster=koordinator.cluster, after=policy)
    notify("PolicyRevision", cluster=koordinator.cluster.pk)


def _overdrawn(forecasts: list[NodeForecast]) -> list[Finding]:
    names = [item.node for item in forecasts if item.reclaimed - (item.predicted or Amounts())]
    message = _(
        "Pods hold more batch resources than some nodes would offer. They keep running, but replacements would wait."
    )
    finding = Finding(code="overdrawn", severity=Severity.WARNING, message=message, evidence=", ".join(names[:20]))
    return [finding] if names else []


def _save(access: Access, koordinator: Installation, stored: PolicyConfigMaps, policy: Policy) -> Operation:
    saving = Operation.objects.filter(cluster=koordinator.cluster, kind=SAVE.kind, state__in=UNFINISHED)
    if saving.exclude(memo__has_key="before").exists():
        raise Stale(_("Another change of the policy is on its way. Look at its result first."))
    changed = [key for key in stored.policy | policy if stored.policy.get(key) != policy.get(key)]
    return start(
        access,
        SAVE,
        koordinator.cluster,
        role=Role.OPERATOR,
        target=KOORDINATOR.target,
        title=_("Change the colocation policy"),
        params=SaveParams(base=stored.revision, policy=policy),
        link=url_of(koordinator, "colocation-policy"),
        before={key: stored.policy.get(key) for key in changed},
        after={key: policy.get(key) for key in changed},
    )
