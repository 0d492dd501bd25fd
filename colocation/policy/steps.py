"""The operation that saves a policy. It shares its target with Koordinator's release, so the two never interleave."""

from datetime import datetime, timedelta
from typing import TypedDict

from django.utils import timezone

from addons.releases import preserved_config
from colocation.core import reclaimed
from colocation.core.installation import Installation
from colocation.policy import history, known_settings
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.delivery import deliveries
from colocation.policy.effective import of_cluster
from colocation.policy.plugin_configs import PLUGIN_CONFIGS
from colocation.policy.sections import Policy
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.kube import kinds, pods
from console.kube.errors import ApiError
from console.kube.objects import rollout
from console.mirror.models import MirroredObject
from console.mirror.queries import wait_for_mirror
from console.mirror.summaries import ControllerSummary
from console.operations.procedures import Procedure, Step
from console.operations.run import Run, StepFailed

_RESTART = timedelta(minutes=5)
_DELIVERY = timedelta(seconds=20)


class SaveParams(TypedDict):
    base: str
    """The revision that was reviewed."""
    policy: Policy


class SaveMemo(TypedDict, total=False):
    before: Policy
    restarted: bool
    saved_at: str


SaveRun = Run[SaveParams, SaveMemo]


def readers_of_changes(koordinator: Installation, before: Policy, after: Policy) -> list[MirroredObject]:
    """The Deployments to restart, since they read a changed section only at start-up."""
    changed = (item for item in PLUGIN_CONFIGS if before.get(item.section.key) != after.get(item.section.key))
    return list(filter(None, (koordinator.component(item.reader) for item in changed)))


def _write(run: SaveRun) -> None:
    stored, desired = PolicyConfigMaps.live(Installation(run.cluster), run.client), run.params["policy"]
    stale = StepFailed(_("Someone has changed the policy since this edit began. Edit it again."))
    if "before" not in run.memo:
        if stored.revision != run.params["base"]:
            raise stale
        run.remember({"before": stored.policy})
    # After a crash, some of the ConfigMaps may have been written.
    if any(
        stored.policy.get(key) not in (run.memo["before"].get(key), desired.get(key)) for key in stored.policy | desired
    ):
        raise stale
    try:
        stored.write(run.client, desired)
    except ApiError as error:
        if error.status == 409:
            raise stale from error
        raise
    if of_cluster(desired)[known_settings.LENDING]:
        reclaimed.ensure_profile(run)


def _restart(run: SaveRun, *, undoing: bool = False) -> None:
    for row in readers_of_changes(Installation(run.cluster), run.memo["before"], run.params["policy"]):
        if not undoing:
            run.remember({"restarted": True})
        preserved_config.restart(run, row.namespace, row.name, undoing)
    for row in readers_of_changes(Installation(run.cluster), run.memo["before"], run.params["policy"]):
        live = run.client.find(kinds.DEPLOYMENT, row.namespace, row.name)
        if live and not rollout(live).done():
            if not undoing:
                _fail_if_crashing(run, row)
            run.wait(_("Waiting for %(name)s to start again.") % {"name": row.name}, limit=_RESTART)


def _fail_if_crashing(run: Run, row: MirroredObject) -> None:
    selector = ",".join(map("=".join, ControllerSummary.of(row).selector.items()))
    for pod in run.client.list(kinds.POD, row.namespace, selector=selector):
        is_new = datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) >= run.operation.created_at.replace(
            microsecond=0
        )
        if is_new and (trouble := pods.trouble(pod)) and trouble.reason == "CrashLoopBackOff":
            for line in run.client.log_tail(row.namespace, pod["metadata"]["name"], lines=5):
                run.log(line)
            raise StepFailed(_("%(name)s does not start with the new configuration.") % {"name": row.name})


def _deliver(run: SaveRun) -> None:
    """A node that lags is logged, and is no failure: the manager will reach it later."""
    koordinator, policy = Installation(run.cluster), run.params["policy"]
    if "saved_at" not in run.memo:
        history.record(run.cluster, run.memo["before"])
        history.record(run.cluster, policy, run.operation.requested_by)
        run.remember({"saved_at": timezone.now().isoformat()})
    wait_for_mirror(lambda: PolicyConfigMaps.mirrored(koordinator).policy == policy)
    every = deliveries(run.cluster, policy)
    waiting = [item for item in every if item.state == "waiting"]
    counts = {"done": len(every) - len(waiting), "all": len(every)}
    if (
        waiting
        and koordinator.runs("koord-manager")
        and timezone.now() - datetime.fromisoformat(run.memo["saved_at"]) < _DELIVERY
    ):
        run.wait(_("Saved. Waiting for the manager to deliver it."), limit=timedelta(days=1))
    for item in waiting[:10]:
        run.log(f"{item.node}: {item.waiting_for}")
    run.say(_("The policy is saved, and delivered to %(done)d of %(all)d nodes.") % counts)


def _undo(run: SaveRun) -> None:
    """Restores the sections that are still as this operation wrote them."""
    if "before" not in run.memo or "saved_at" in run.memo:
        return
    stored = PolicyConfigMaps.live(Installation(run.cluster), run.client)
    before, desired = run.memo["before"], run.params["policy"]
    ours = [key for key in before | desired if stored.policy.get(key) == desired.get(key)]
    restored = stored.policy | {key: before.get(key) for key in ours}
    stored.write(run.client, {key: value for key, value in restored.items() if value is not None})
    if run.memo.get("restarted"):
        _restart(run, undoing=True)
    run.log(_("The policy is as it was before."))


def _policy_has_changed(cluster: Cluster, params: SaveParams) -> bool:
    with client_for(cluster) as client:
        return PolicyConfigMaps.live(Installation(cluster), client).revision != params["base"]


def record_first_policy(run: Run) -> None:
    """The history outlasts an uninstall, so a new install's policy would otherwise look like a change from outside."""
    koordinator = Installation(run.cluster)
    if koordinator.installed and history.revisions(run.cluster).exists():
        history.record(run.cluster, PolicyConfigMaps.live(koordinator, run.client).policy, run.operation.requested_by)


SAVE = Procedure[SaveParams, SaveMemo](
    "colocation.policy",
    steps=(
        Step("write", gettext_lazy("Write the policy"), _write),
        Step("restart", gettext_lazy("Restart what reads it at start"), _restart),
        Step("deliver", gettext_lazy("Wait for the nodes"), _deliver),
    ),
    undo=Step("undo", gettext_lazy("Put the earlier policy back"), _undo),
    target_has_changed=_policy_has_changed,
)
