"""Suspending a Ray cluster that nothing has used for a while."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn

from asgiref.sync import sync_to_async
from django.db import transaction
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.models import AuditRecord
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict
from console.kube import kinds
from console.kube.errors import KubeError
from console.kube.objects import Object, dig
from console.mirror.changes import Change
from console.mirror.followers import FollowerContext
from console.mirror.freshness import freshness
from console.mirror.queries import rows
from console.mirror.retries import Target, retries_of
from console.operations.procedures import Procedure, Step
from console.operations.run import Run
from console.web.api.etags import editing, revision_of
from console.web.live.hints import notify
from ray_mgmt.changes import suspension
from ray_mgmt.changes.models import IdleRule
from ray_mgmt.changes.ray_activity import ACTORS, ALIVE, JOBS, Activity, Seen, activity_of, idle_since
from ray_mgmt.core.head import Head
from ray_mgmt.core.job_status import has_ended
from ray_mgmt.core.live_object import RayObjectParams, current, params_for
from ray_mgmt.core.ray_client import RayClient, request_in_step
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.history.before_shutdown import SAVE_LOGS, LogWaitMemo
from ray_mgmt.history.unfinished_jobs import unfinished_ray_jobs
from ray_mgmt.objects.changes import begin, owner_row, require_developer
from ray_mgmt.objects.queries import RayObject

CHECK_INTERVAL = timedelta(seconds=15)
_REST_SECONDS, _CHECK_SECONDS = 3, 45
LONGEST_TERMINAL = timedelta(hours=24)
"""A web process that is killed leaves its terminals open on the record."""

EXPECTED_JOB_CHECKS: list[Callable[[RelatedObjects], bool]] = []
"""Functions of other features that say whether a job is going to run on a Ray cluster."""
PORT_FORWARD_CHECKS: list[Callable[[Cluster], set[str]]] = []
"""Functions of other features that give the UIDs of the Ray clusters to which a port forward is open."""


class SuspendIdleParams(RayObjectParams):
    rule: int
    """The IdleRule's primary key."""
    trace: str
    """`IdleRule.trace` when the suspension fell due."""


def rule_of(related: RelatedObjects) -> IdleRule | None:
    return IdleRule.objects.filter(cluster=related.cluster, uid=related.row.uid).first()


def rule_revision(rule: IdleRule | None) -> str:
    return revision_of(rule and rule.minutes)


def set_rule(ray: RayObject, minutes: int | None, revision: str = "") -> IdleRule | None:
    """`minutes=None` removes the rule. The idle time counts from now."""
    require_developer(ray)
    if minutes and owner_row(ray):
        raise Conflict(_("This Ray cluster belongs to a job or a service, which decides how long it lives."))
    if minutes and (reason := suspension.why_not(ray.row.body, suspend=True)):
        raise Conflict(reason)
    with editing(f"idle-rule/{ray.row.uid}", revision, lambda: rule_revision(rule_of(ray))):
        before = rule_of(ray)
        audited: Object = {"before": {"minutes": before.minutes if before else None}, "after": {"minutes": minutes}}
        IdleRule.objects.filter(cluster=ray.cluster, uid=ray.row.uid).delete()
        rule = IdleRule.objects.create(cluster=ray.cluster, uid=ray.row.uid, minutes=minutes) if minutes else None
        namespace = ray.row.namespace
        ray.access.audit("ray.idle-rule", f"{namespace}/{ray.row}", cluster=ray.cluster, namespace=namespace, **audited)
        notify(kinds.RAY_CLUSTER.name, cluster=ray.cluster.pk, namespace=namespace)
    return rule


def activity_from_database(related: RelatedObjects) -> Activity | Head:
    """The activity, if the database alone shows it. Otherwise the head, for the caller to ask."""
    if related.row.status in {"suspended", "queued"}:
        return Activity(Seen.SUSPENDED)
    jobs = unfinished_ray_jobs(related.cluster, related.row.namespace, [related.row.name])
    if jobs or any(expects(related) for expects in EXPECTED_JOB_CHECKS):
        return Activity(Seen.EXPECTED)
    if _has_terminal(related):
        return Activity(Seen.TERMINAL)
    if related.row.uid in with_port_forwards(related.cluster):
        return Activity(Seen.PORT_FORWARD)
    return related.ray_api or Activity(Seen.UNKNOWN)


def with_port_forwards(cluster: Cluster) -> set[str]:
    return {uid for check in PORT_FORWARD_CHECKS for uid in check(cluster)}


def _has_terminal(related: RelatedObjects) -> bool:
    records = AuditRecord.objects.filter(
        at__gte=timezone.now() - LONGEST_TERMINAL,
        cluster__in=[related.cluster.name, *related.cluster.former_names.values_list("name", flat=True)],
        namespace=related.row.namespace,
        action__in=["terminal.open", "terminal.close"],
        target__in=[str(pod) for pod in related.pods],
    )
    still_open = 0
    for action in records.order_by("pk").values_list("action", flat=True):
        still_open = still_open + 1 if action == "terminal.open" else max(still_open - 1, 0)
    return still_open > 0


async def watch_for_idleness(followed: FollowerContext) -> NoReturn:
    while True:
        watched = await sync_to_async(_rules_of)(followed.cluster.pk)
        await asyncio.gather(*(_check_rule(followed, *entry) for entry in watched))
        await asyncio.sleep(_REST_SECONDS)


def _rules_of(cluster_id: int) -> list[tuple[IdleRule, RayObject, Activity | Head]]:
    rules = list(IdleRule.objects.filter(cluster=cluster_id).exclude(checked_at__gt=timezone.now() - CHECK_INTERVAL))
    cluster = Cluster.objects.filter(pk=cluster_id).first() if rules else None
    if cluster is None or any(
        freshness(cluster, kind).state != "live"
        for kind in (kinds.RAY_CLUSTER.name, kinds.RAY_JOB.name, kinds.POD.name)
    ):
        return []
    ruled = rows(cluster, kinds.RAY_CLUSTER.name).defer(None).filter(uid__in=[rule.uid for rule in rules])
    found = {row.uid: row for row in ruled}
    IdleRule.objects.filter(pk__in=[rule.pk for rule in rules if rule.uid not in found]).delete()
    system = Access.system("idle suspension")
    rays = [(rule, RayObject(cluster, found[rule.uid], system)) for rule in rules if rule.uid in found]
    return [(rule, ray, activity_from_database(ray)) for rule, ray in rays]


async def _check_rule(followed: FollowerContext, rule: IdleRule, ray: RayObject, known: Activity | Head) -> None:
    activity = known if isinstance(known, Activity) else Activity(Seen.UNKNOWN)
    retries = retries_of(followed.client)
    # Another reader's failure must not end an idle spell.
    if isinstance(known, Head) and (rule.seen != Seen.UNKNOWN or retries.try_turn(Target.at(known, JOBS))):
        try:
            with retries.attempt(Target.at(known, JOBS)):
                async with asyncio.timeout(_CHECK_SECONDS):
                    head = RayClient(followed.client, known)
                    jobs, actors = await head.json("GET", JOBS), await head.json("GET", ACTORS, ALIVE)
            activity = activity_of(known.pod, jobs, actors)
        except (KubeError, TimeoutError):
            pass
    if await sync_to_async(record)(rule, ray, activity):
        followed.hint(kinds.RAY_CLUSTER.name, {Change(ray.row.namespace, (ray.row.uid,))})


def record(rule: IdleRule, ray: RayObject, activity: Activity) -> bool:
    """Saves the activity, and starts the suspension if it is due. Returns whether pages need refreshing."""
    now, shown = timezone.now(), (rule.seen, rule.idle_since)
    rule.idle_since = idle_since(rule, activity, now)
    due = rule.due_at is not None and rule.due_at <= now
    unchanged = IdleRule.objects.filter(pk=rule.pk, checked_at=rule.checked_at)
    with transaction.atomic():
        values = {"seen": activity.seen, "trace": activity.trace, "idle_since": None if due else rule.idle_since}
        if unchanged.update(checked_at=now, **values) and due:
            title = _("Suspend the idle RayCluster %(name)s") % {"name": ray.row.name}
            params: SuspendIdleParams = {**params_for(ray.row), "rule": rule.pk, "trace": activity.trace}
            begin(ray, SUSPEND_IDLE, title, params, after={"minutes": rule.minutes})
    return shown != (activity.seen, rule.idle_since)


def _suspend_if_idle(run: Run[SuspendIdleParams]) -> None:
    """Asks once more, since the operation may have waited in the queue."""
    rule = IdleRule.objects.filter(pk=run.params["rule"])
    if not current(run)["spec"].get("suspend"):
        if not rule.exists() or _current_activity(run) != Activity(Seen.IDLE, run.params["trace"]):
            run.say(_("It stays up: it is no longer certain to be idle, or its rule has changed."))
            return
        suspension.switch(run, suspend=True)
        rule.update(suspended_at=timezone.now(), seen=Seen.SUSPENDED)


def _current_activity(run: Run[RayObjectParams]) -> Activity:
    row = rows(run.cluster, kinds.RAY_CLUSTER.name).filter(uid=run.params["uid"]).first()
    known = activity_from_database(RelatedObjects(run.cluster, row)) if row else Activity(Seen.UNKNOWN)
    if isinstance(known, Activity):
        return known
    for job in run.client.list(kinds.RAY_JOB, run.operation.namespace):
        if dig(job, "spec", "clusterSelector", "ray.io/cluster") == run.params["name"] and not has_ended(job):
            return Activity(Seen.EXPECTED)
    try:
        actors = request_in_step(run, known, "GET", ACTORS, ALIVE)
        return activity_of(known.pod, request_in_step(run, known, "GET", JOBS), actors)
    except KubeError:
        return Activity(Seen.UNKNOWN)


SUSPEND_IDLE = Procedure[SuspendIdleParams, LogWaitMemo](
    "ray.suspend-idle",
    (
        SAVE_LOGS,
        Step("suspend", gettext_lazy("Suspend it, if it is still idle"), _suspend_if_idle),
        suspension.WAIT,
    ),
)
