"""Settings that are each valid, and fight each other or have nothing to act on."""

from collections.abc import Iterator

from colocation.core.amounts import RESOURCES
from colocation.core.installation import Installation
from colocation.policy import known_settings
from colocation.policy.effective import Effective, of_cluster, overlaid
from colocation.policy.sections import COLOCATION, LOAD_AWARE, PER_NODE, SYSTEM, Entry, Policy
from colocation.policy.setting import Setting
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _

Conflict = tuple[Setting, str, Severity]
_ERROR, _WARNING = Severity.ERROR, Severity.WARNING


def conflicts(koordinator: Installation, policy: Policy) -> Iterator[Finding]:
    cluster = of_cluster(policy)
    told = list(_on_nodes(koordinator, cluster))
    for setting, message, severity in [*told, *_placement(koordinator, cluster)]:
        yield Finding(
            code="conflict", severity=severity, field=f"{setting.section.path}.{setting.key}", message=message
        )
    for entries in _pools(policy):
        own = {key: overlaid(cluster.sections.get(key, {}), entry.content) for key, entry in entries.items()}
        pool = Effective(cluster.sections | own)
        found = (
            [item for item in _on_nodes(koordinator, pool) if item not in told]
            if cluster[known_settings.LENDING]
            else []
        )
        if pool[known_settings.LENDING] and not cluster[known_settings.LENDING]:
            found = [(known_settings.LENDING, _("A pool cannot lend while lending is off for the cluster."), _WARNING)]
        for setting, message, severity in found:
            entry = entries.get(setting.section.key)
            field = f"{entry.path}.{setting.key}" if entry else next(iter(entries.values())).path
            yield Finding(code="conflict", severity=severity, field=field, message=message)


def _pools(policy: Policy) -> list[dict[str, Entry]]:
    found: dict[object, dict[str, Entry]] = {}
    for section in PER_NODE:
        for entry in section.entries(policy):
            found.setdefault(entry.selector, {}).setdefault(section.key, entry)
    return list(found.values())


def _on_nodes(koordinator: Installation, policy: Effective) -> Iterator[Conflict]:
    lending, protecting = policy[known_settings.LENDING], policy[known_settings.PROTECTING]
    if lending and policy[known_settings.REPORT_INTERVAL] >= 60 * policy[known_settings.DEGRADE_TIME]:
        yield (
            known_settings.REPORT_INTERVAL,
            _("Nodes would count as silent between two reports, and stop lending."),
            _ERROR,
        )
    if lending and not protecting:
        message = _("Capacity is lent, but nothing takes it back when services need it.")
        yield known_settings.PROTECTING, message, _WARNING
    if lending and protecting and policy[known_settings.CPU_RECLAIM] > policy[known_settings.SUPPRESS_AT]:
        message = _("CPU is lent up to %(lent)d%%, but held under %(held)d%%, so batch pods would be throttled.")
        yield (
            known_settings.CPU_RECLAIM,
            message % {"lent": policy[known_settings.CPU_RECLAIM], "held": policy[known_settings.SUPPRESS_AT]},
            _WARNING,
        )
    if lending and protecting and policy[known_settings.MEMORY_RECLAIM] >= policy[known_settings.EVICT_AT]:
        message = _(
            "Memory is lent up to %(lent)d%%, but evicted from %(held)d%%, so batch pods would be killed for using it."
        )
        yield (
            known_settings.MEMORY_RECLAIM,
            message % {"lent": policy[known_settings.MEMORY_RECLAIM], "held": policy[known_settings.EVICT_AT]},
            _WARNING,
        )
    if (lending or protecting) and not koordinator.component("koordlet"):
        yield (
            known_settings.LENDING,
            _("Koordlet is not installed, so no node reports its usage or enforces anything."),
            _WARNING,
        )
    system = next((item for item in known_settings.settings_of(SYSTEM) if policy[item]), None)
    gated = [
        (known_settings.PROTECTING, protecting, "BECPUSuppress"),
        (known_settings.EVICT_AT, protecting, "BEMemoryEvict"),
        (known_settings.BURSTING, policy[known_settings.BURSTING] != "none", "CPUBurst"),
        (known_settings.CPU_QOS_BY, policy[known_settings.CPU_QOS_BY] == "coreSched", "CoreSched"),
        (known_settings.CPU_EVICT_AT, policy[known_settings.CPU_EVICT_AT] is not None, "CPUEvict"),
        (system, True, "SystemConfig"),
    ]
    for setting, is_used, gate in gated:
        if setting and is_used and koordinator.component("koordlet") and not koordinator.gate("koordlet", gate):
            yield setting, _("This does nothing while koordlet's gate %(gate)s is off.") % {"gate": gate}, _WARNING


def _placement(koordinator: Installation, policy: Effective) -> Iterator[Conflict]:
    places = LOAD_AWARE.key in policy.sections and koordinator.scheduler and policy[known_settings.PLACING]
    for resource in RESOURCES:
        hot, cool, avoided = (
            policy[item[resource]]
            for item in (known_settings.HOT_ABOVE, known_settings.COOL_UNDER, known_settings.PLACE_UNDER)
        )
        if cool > hot:
            yield (
                known_settings.COOL_UNDER[resource],
                _("A node cannot be cool above %(hot)d%%, where it is hot.") % {"hot": hot},
                _ERROR,
            )
        elif resource == "cpu" and policy[known_settings.HOTSPOTS] and places and not 0 < avoided <= hot:
            message = _("The scheduler fills nodes past this, so pods would be placed and then moved again.")
            yield known_settings.HOT_ABOVE[resource], message, _WARNING
    lends = COLOCATION.key in policy.sections and policy[known_settings.LENDING]
    if lends and places and 0 < policy[known_settings.PLACE_UNDER["cpu"]] < policy[known_settings.CPU_RECLAIM]:
        message = _("The scheduler avoids nodes above this, so some of the CPU that is lent would go unused.")
        yield known_settings.PLACE_UNDER["cpu"], message, _WARNING
    moves = next(
        (setting for setting in (known_settings.HOTSPOTS, *known_settings.STRATEGIES) if policy[setting]), None
    )
    if moves and not koordinator.component("koord-descheduler"):
        yield moves, _("The descheduler is not installed, so nothing is moved."), _WARNING
    elif (
        moves
        and koordinator.dialect.scheduler
        and not koordinator.scheduler
        and policy[known_settings.MIGRATE_BY] == "ReservationFirst"
    ):
        yield known_settings.MIGRATE_BY, _("Without koord-scheduler, only EvictDirectly moves anything."), _WARNING
