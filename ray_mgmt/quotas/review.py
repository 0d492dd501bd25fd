"""What is wrong with a quota as it stands, and what a change to it would do. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from addons.planning.diffs import diff
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import Object, dig, pick
from console.kube.quantities import parse_quantity
from ray_mgmt.core.gpus import is_accelerator
from ray_mgmt.core.kueue import DEFAULT_QUEUE, WorkloadSummary
from ray_mgmt.quotas import objects
from ray_mgmt.quotas.enforcers import Enforcers
from ray_mgmt.quotas.quota import Quota, canonical

_NAMES_SHOWN = 5
_LEAST_FOR_RAY = {"cpu": parse_quantity("100m"), "memory": parse_quantity("256Mi")}
_FAR_ABOVE_THE_NODES = 100
"""A cluster that autoscales may rightly have quotas above its nodes, so only this many times as much keeps warning."""


@dataclass(frozen=True, kw_only=True)
class Work:
    """What the namespace runs, and what the nodes offer it."""

    outside: Sequence[str] = ()
    """The Ray objects that are in no queue."""
    waiting: Mapping[str, WorkloadSummary] = field(default_factory=dict)
    """By the job's title, in the default queue."""
    uses_queue: bool = False
    offered: Sequence[str] = ()
    allocatable: Mapping[str, Decimal] = field(default_factory=dict)
    schedules_keeping_clusters: Sequence[str] = ()


def objections(now: Enforcers, quota: Quota) -> list[Finding]:
    """Why the quota cannot be set here."""
    if not now.has_kueue:
        models = ["gpu_kinds"] if any(kind.node_label for kind in quota.gpu_kinds) else []
        message = _("This needs Kueue. A ResourceQuota knows nothing of order, lending or models of GPU.")
        fix = _("Install Kueue from the plugin center, or leave this out.")
        return [
            Finding(code="needs-kueue", field=name, message=message, fix=fix) for name in models + quota.switched_on
        ]
    if quota.limits and now.foreign_queue:
        message = _("Someone else has made this namespace's queue, and the console does not overwrite it.")
        fix = _("Change it where it was made, or delete it first. Only storage can be limited here meanwhile.")
        return [Finding(code="foreign-queue", object=now.foreign_queue, message=message, fix=fix)]
    return []


def problems(now: Enforcers, work: Work) -> Iterator[Finding]:
    """Of the quota as it stands."""
    quota = now.quota
    if quota.limits and not (now.is_queued or now.in_resource_quota.limits or now.foreign_queue):
        message = _("Nothing enforces this quota: Kueue or the namespace's LocalQueue has gone.")
        yield Finding(code="not-enforced", message=message, fix=_("An operator can save the quota again."))
    yield from _unlikely_amounts(quota, work.allocatable, times=_FAR_ABOVE_THE_NODES)
    if now.has_kueue and now.local_queues:
        yield from _starving(
            now.resource_quotas, saving_helps=bool(now.in_resource_quota.limits) and not now.foreign_queue
        )
    if now.is_queued and quota.limits:
        yield from _gaps(now, quota, work)
    elif now.is_queued:
        yield _queue_stays()


def consequences(now: Enforcers, quota: Quota, work: Work) -> Iterator[Finding]:
    """Of a change to this quota."""
    if not quota.limits:
        if now.quota.limits:
            yield _warning("no-limit", _("Nothing of the console's will limit the pods of this namespace."))
        if now.is_queued and work.uses_queue:
            yield _queue_stays()
        return
    yield from _unlikely_amounts(quota, work.allocatable, times=1)
    yield from _unlike_the_nodes(quota, work.offered)
    if not now.has_kueue:
        return
    if not now.is_queued:
        message = _(
            "New Ray jobs, clusters and services here will wait in a queue. Kueue counts only the kinds that it "
            "manages, so other pods will not be limited."
        )
        fix = _("A job must delete its cluster at its end. One on an existing cluster must come from the console.")
        yield Finding(code="becomes-queue", severity=Severity.INFO, message=message, fix=fix)
    if work.schedules_keeping_clusters:
        message = _("Kueue refuses a job that keeps its cluster, so these schedules cannot run: %(names)s.")
        fix = _("Set shutdownAfterJobFinishes to true.")
        yield _warning("schedules-refused", message % {"names": _listed(work.schedules_keeping_clusters)}, fix)
    ours = objects.resource_quota(now.namespace, quota, now.own_resource_quota, queued=True) or {}
    yield from _starving(now.resource_quotas | {objects.RESOURCE_QUOTA_NAME: ours}, saving_helps=False)
    yield from _gaps(now, quota, work)
    yield from _beside_use(now, quota)
    yield from _sharing(quota)


def changes(now: Enforcers, quota: Quota, work: Work) -> list[str]:
    """A diff of each object, without the resources that have no limit."""
    namespace, name = now.namespace, objects.queue_name(now.namespace)
    queued = now.has_kueue and bool(quota.limits or (now.is_queued and work.uses_queue))
    pairs: dict[str, tuple[Object | None, Object | None]] = {}
    if now.has_kueue:
        for flavor in objects.resource_flavors(quota) if queued else []:
            if (flavor_name := flavor["metadata"]["name"]) not in now.flavors:
                pairs[f"{kinds.RESOURCE_FLAVOR.name}/{flavor_name}"] = None, pick(flavor, "spec")
        wanted = objects.cluster_queue(namespace, quota, ()) if queued else None
        pairs[f"{kinds.CLUSTER_QUEUE.name}/{name}"] = _queue_terms(now.own_cluster_queue), _queue_terms(wanted)
        local = {"clusterQueue": name}
        pairs[f"{kinds.LOCAL_QUEUE.name}/{DEFAULT_QUEUE}"] = now.own_local_queue and local, local if queued else None
    before = now.own_resource_quota
    after = objects.resource_quota(namespace, quota, before, queued=queued)
    pairs[f"{kinds.RESOURCE_QUOTA.name}/{objects.RESOURCE_QUOTA_NAME}"] = _hard_terms(before), _hard_terms(after)
    return [line for title, (old, new) in pairs.items() if old != new for line in (title, *diff(old, new))]


def _hard_terms(resource_quota: Object | None) -> Object | None:
    return resource_quota and {"hard": objects.hard_of(resource_quota)}


def _queue_terms(queue: Object | None) -> Object | None:
    if not queue:
        return None
    spec, flavors = queue["spec"], dict[str, Object]()
    for flavor, entry in objects.limited_entries(queue):
        amounts = {key: canonical(entry["name"], amount) for key, amount in entry.items() if key != "name"}
        flavors.setdefault(flavor, {})[entry["name"]] = amounts
    terms = pick(spec, "cohortName", "queueingStrategy") | {
        "flavors": flavors,
        "preemption": pick(spec.get("preemption") or {}, "reclaimWithinCohort", "withinClusterQueue"),
    }
    return {key: value for key, value in terms.items() if value}


def _starving(resource_quotas: Mapping[str, Object], *, saving_helps: bool) -> Iterator[Finding]:
    for name, obj in resource_quotas.items():
        if keys := objects.starving_keys(obj):
            message = _(
                "The ResourceQuota %(name)s limits %(keys)s, so it can hold back a job that Kueue has admitted."
            )
            is_ours = saving_helps and name == objects.RESOURCE_QUOTA_NAME
            fix = _("An operator can save the quota again.") if is_ours else _("Take those limits out of it.")
            yield _warning("resource-quota-starves", message % {"name": name, "keys": ", ".join(keys)}, fix)


def _gaps(now: Enforcers, quota: Quota, work: Work) -> Iterator[Finding]:
    if work.outside:
        message = _("These are in no queue, so they run and can be edited as before, and do not count: %(names)s.")
        fix = _("Kueue takes in only what is created after the queue. Create them again to have them counted.")
        yield _warning("outside-queue", message % {"names": _listed(work.outside)}, fix)
    if others := sorted(now.local_queues.keys() - {DEFAULT_QUEUE}):
        message = _("What names one of these LocalQueues is counted there instead: %(names)s.")
        yield _warning("other-queues", message % {"names": _listed(others)})
    totals = quota.totals
    too_large = [
        title
        for title, workload in work.waiting.items()
        if any(amount > float(totals.get(name, amount)) + 1e-6 for name, amount in workload.requests.items())
        # Only Kueue knows how much can be borrowed.
        and (not quota.borrow or "maximum capacity" in workload.message)
    ]
    if too_large:
        message = (
            _("These ask for more than the whole quota, and cannot start: %(names)s.")
            if quota.overtaking
            else _("These ask for more than the whole quota, and hold up all that waits behind them: %(names)s.")
        )
        fix = _("Delete them, make them smaller, or raise the quota.")
        yield _warning("larger-than-quota", message % {"names": _listed(too_large)}, fix)


def _beside_use(now: Enforcers, quota: Quota) -> Iterator[Finding]:
    wanted = objects.quota_entries(objects.cluster_queue(now.namespace, quota, ()))
    limits = {(flavor, entry["name"]): parse_quantity(entry["nominalQuota"]) for flavor, entry in wanted}
    over, uncounted = set(), set()
    for flavor in dig(now.own_local_queue, "status", "flavorsReservation", default=[]):
        for entry in flavor["resources"]:
            used, limit = parse_quantity(entry.get("total", 0)), limits.get((flavor["name"], entry["name"]))
            if used and limit is None and entry["name"] in quota.totals:
                uncounted.add(entry["name"])
            elif limit is not None and used > limit:
                over.add(entry["name"])
    if over:
        message = _("More of %(names)s is in use than this allows. New jobs wait until enough has ended.")
        fix = (
            _("What is above the quota counts as borrowed, so a team that takes back may preempt it.")
            if quota.lend or quota.borrow
            else _("Nothing that runs is stopped.")
        )
        yield _warning("below-use", message % {"names": _listed(sorted(over))}, fix)
    if uncounted:
        message = _("Running jobs got their %(names)s under another flavor, and will not count against the new limit.")
        yield _warning("flavor-changes", message % {"names": _listed(sorted(uncounted))})


def _sharing(quota: Quota) -> Iterator[Finding]:
    if quota.lend and not quota.take_back:
        message = _("What is lent comes back only when the borrower ends, which a cluster or a service may never do.")
        yield _warning("lent-for-good", message, _("Turn on taking back, or this team may wait for its own quota."))
    if quota.take_back:
        message = _("When this team needs what it has lent, the jobs, clusters and services that borrow are stopped.")
        yield _warning("takes-back", message, _("They queue again, and start from the beginning."))
    if quota.borrow:
        message = _("While this team is above its quota, a lender that takes back may stop any of its work.")
        yield _warning("borrows", message, _("They queue again, and start from the beginning."))
    if quota.preemption:
        message = _("A waiting job may stop this team's jobs, clusters and services of a lower priority.")
        yield _warning("preempts", message, _("They queue again, and start from the beginning."))


def _unlikely_amounts(quota: Quota, allocatable: Mapping[str, Decimal], *, times: int) -> Iterator[Finding]:
    """Amounts that suggest a wrong unit."""
    units = {
        "cpu": _("Check the unit: 2 and 2000m both mean two cores."),
        "memory": _("Check the unit: 1Gi is 1024Mi, and 1Ti is 1024Gi."),
    }
    for name, fix in units.items():
        if (amount := quota.totals.get(name)) is None:
            continue
        facts = {"resource": _("CPU") if name == "cpu" else _("Memory"), "amount": canonical(name, amount)}
        # A team that is meant only to borrow has next to nothing of its own.
        if amount < _LEAST_FOR_RAY[name] and not quota.borrow:
            message = _("%(resource)s is limited to %(amount)s, which is too little to run Ray.")
            yield _warning("tiny-quota", message % facts, fix)
        elif 0 < allocatable.get(name, 0) * times < amount:
            message = _("%(resource)s is limited to %(amount)s, which is more than all the nodes have now.")
            yield _warning("quota-above-nodes", message % facts, fix)


def _unlike_the_nodes(quota: Quota, offered: Sequence[str]) -> Iterator[Finding]:
    if unnamed := [name for name in offered if is_accelerator(name) and name not in quota.totals]:
        message = _("The nodes also have %(names)s, which this quota does not limit.")
        yield _warning("unlimited-gpus", message % {"names": _listed(unnamed)}, _("Write 0 to allow none."))
    if unknown := sorted({kind.resource for kind in quota.gpu_kinds if kind.count} - set(offered)):
        message = _("No node has %(names)s now.")
        yield _warning("unknown-gpus", message % {"names": _listed(unknown)}, _("Check the spelling."))


def _queue_stays() -> Finding:
    message = _("Whatever waits may start. The queue stays, with no limit, until nothing is in it.")
    return Finding(code="queue-stays", severity=Severity.INFO, message=message)


def _warning(code: str, message: str, fix: str = "") -> Finding:
    return Finding(code=code, severity=Severity.WARNING, message=message, fix=fix)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN]) + (f", … ({len(names)})" if names[_NAMES_SHOWN:] else "")
