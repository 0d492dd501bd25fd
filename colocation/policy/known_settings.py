"""The settings that the console models, with Koordinator's own defaults, in the groups of its forms."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from colocation.policy.sections import BURST, COLOCATION, DESCHEDULING, LOAD_AWARE, QOS, SYSTEM, THRESHOLD, Section
from colocation.policy.setting import Setting


@dataclass(frozen=True)
class Group:
    name: str
    title: StrOrPromise
    hint: StrOrPromise
    settings: tuple[Setting, ...]
    more: tuple[Setting, ...] = ()
    """Folded away until one of them is set."""


_switch = partial(Setting, type="switch", unit="")
_seconds = partial(Setting, least=1, most=None, unit=_("seconds"))
_count = partial(Setting, unit="")


def _choice(
    section: Section, key: str, label: StrOrPromise, choices: str, hint: StrOrPromise = "", **more: Any
) -> Setting:
    """The first is the default."""
    return Setting(
        section, key, label, choices.split()[0], hint, type="choice", choices=tuple(choices.split()), unit="", **more
    )


def _for_class(qos: str, key: str, label: StrOrPromise, default: Any, **more: Any) -> Setting:
    return Setting(QOS, f"{qos.lower()}Class.{key}", format_lazy("{}: {}", qos, label), default, **more)


def _class_switches(feature: str, label: StrOrPromise) -> tuple[Setting, ...]:
    return tuple(_for_class(qos, f"{feature}.enable", label, False, type="switch", unit="") for qos in _CLASSES)


_CLASSES = ("LSR", "LS", "BE")
_LENDS = _("A node lends what is left under this share of its capacity, after what services and the system use.")
_HOT, _COOL = _("Above this, a node is hot."), _("Pods move only to nodes that are under both of these.")

LENDING = _switch(COLOCATION, "enable", _("Lend unused capacity"), False)
CPU_RECLAIM = Setting(COLOCATION, "cpuReclaimThresholdPercent", _("Fill CPU up to"), 60, _LENDS, most=None)
MEMORY_RECLAIM = Setting(COLOCATION, "memoryReclaimThresholdPercent", _("Fill memory up to"), 65, _LENDS, most=None)
REPORT_INTERVAL = _seconds(COLOCATION, "metricReportIntervalSeconds", _("Report every"), 60)
DEGRADE_TIME = _seconds(COLOCATION, "degradeTimeMinutes", _("Stop lending after a silence of"), 15, unit=_("minutes"))
PROTECTING = _switch(THRESHOLD, "enable", _("Suppress and evict best-effort pods"), False)
SUPPRESS_AT = Setting(
    THRESHOLD,
    "cpuSuppressThresholdPercent",
    _("Hold a node's CPU under"),
    65,
    _("Best-effort pods get what services leave of this."),
)
SUPPRESS_BY = _choice(
    THRESHOLD, "cpuSuppressPolicy", _("Suppress by"), "cpuset cfsQuota", _("cpuset always leaves them 2 CPUs.")
)
EVICT_AT = Setting(
    THRESHOLD,
    "memoryEvictThresholdPercent",
    _("Evict when memory passes"),
    70,
    _("Best-effort pods' containers are killed at once."),
)
CPU_EVICT_AT = Setting(THRESHOLD, "cpuEvictThresholdPercent", _("Evict marked pods when CPU passes"), since=(1, 7))
BURSTING = _choice(
    BURST,
    "policy",
    _("Policy"),
    "none auto cfsQuotaBurstOnly cpuBurstOnly",
    _("Raising the quota works on any kernel. The kernel's own burst needs Linux 5.14 or Anolis."),
)
CPU_QOS_BY = _choice(QOS, "policies.cpuPolicy", _("By"), "groupIdentity coreSched")
NEARBY_MEMORY = _choice(
    QOS, "lsClass.memoryLocality.policy", _("For pinned LS pods"), "none bestEffort", only_on_ack=True
)
PLACING = _switch(LOAD_AWARE, "enable", _("Place pods by real load"), True)
PLACE_UNDER = {
    "cpu": Setting(LOAD_AWARE, "usageThresholds.cpu", _("Avoid nodes with CPU above"), 65, _("0 for no limit.")),
    "memory": Setting(
        LOAD_AWARE, "usageThresholds.memory", _("Avoid nodes with memory above"), 95, _("0 for no limit.")
    ),
}
DRY_RUN = _switch(DESCHEDULING, "dryRun", _("Dry run: only say what would be moved"), False)
HOTSPOTS = _switch(DESCHEDULING, "hotspots.enable", _("Move pods off hot nodes"), False)
HOT_ABOVE = {
    "cpu": Setting(DESCHEDULING, "hotspots.highThresholds.cpu", _("Hot: CPU above"), 75, _HOT),
    "memory": Setting(DESCHEDULING, "hotspots.highThresholds.memory", _("Hot: memory above"), 80, _HOT),
}
COOL_UNDER = {
    "cpu": Setting(DESCHEDULING, "hotspots.lowThresholds.cpu", _("Cool: CPU under"), 45, _COOL),
    "memory": Setting(DESCHEDULING, "hotspots.lowThresholds.memory", _("Cool: memory under"), 55, _COOL),
}
STRATEGIES = tuple(
    _switch(DESCHEDULING, f"strategies.{plugin}", label, False)
    for plugin, label in {
        "RemoveDuplicates": _("Spread a workload's pods that share a node"),
        "RemovePodsViolatingTopologySpreadConstraint": _("Restore topology spread"),
        "RemovePodsViolatingNodeAffinity": _("Restore node affinity"),
        "RemovePodsViolatingInterPodAntiAffinity": _("Restore anti-affinity between pods"),
        "RemovePodsViolatingNodeTaints": _("Move pods off taints that they do not tolerate"),
    }.items()
)
MIGRATE_BY = _choice(
    DESCHEDULING,
    "migration.defaultJobMode",
    _("Move by"),
    "ReservationFirst EvictDirectly",
    _("ReservationFirst holds room first, and moves only pods that koord-scheduler has placed."),
)

GROUPS = (
    Group(
        "overcommit",
        _("Dynamic overcommit"),
        _("Nodes offer what services have requested and do not use, as batch CPU and batch memory."),
        (LENDING, CPU_RECLAIM, MEMORY_RECLAIM),
        (
            _choice(COLOCATION, "cpuCalculatePolicy", _("Count services' CPU by"), "usage maxUsageRequest"),
            _choice(
                COLOCATION, "memoryCalculatePolicy", _("Count services' memory by"), "usage request maxUsageRequest"
            ),
            Setting(COLOCATION, "batchCPUThresholdPercent", _("Most CPU to lend"), most=None, since=(1, 7)),
            Setting(COLOCATION, "batchMemoryThresholdPercent", _("Most memory to lend"), most=None, since=(1, 7)),
            Setting(COLOCATION, "midCPUThresholdPercent", _("Most mid-tier CPU"), 100),
            Setting(COLOCATION, "midMemoryThresholdPercent", _("Most mid-tier memory"), 100),
            Setting(COLOCATION, "midUnallocatedPercent", _("Unrequested capacity for the mid tier"), 0, since=(1, 7)),
            Setting(COLOCATION, "midStaticCPUReservedPercent", _("CPU for a static mid tier"), 0, since=(1, 8)),
            Setting(COLOCATION, "midStaticMemoryReservedPercent", _("Memory for a static mid tier"), 0, since=(1, 8)),
            REPORT_INTERVAL,
            _seconds(
                COLOCATION, "metricAggregateDurationSeconds", _("Average usage over"), 300, _("At least 60 is used.")
            ),
            _choice(
                COLOCATION,
                "metricMemoryCollectPolicy",
                _("Measure memory as"),
                "usageWithoutPageCache usageWithHotPageCache usageWithPageCache",
            ),
            _seconds(COLOCATION, "updateTimeThresholdSeconds", _("Update a node at least every"), 300),
            Setting(
                COLOCATION, "resourceDiffThreshold", _("Or when its offer moves by"), 0.1, type="fraction", unit=""
            ),
            DEGRADE_TIME,
        ),
    ),
    Group(
        "suppress",
        _("CPU suppress and eviction"),
        _("Gives capacity back to services as soon as they need it. Koordinator has one switch for both."),
        (PROTECTING, SUPPRESS_AT, SUPPRESS_BY, EVICT_AT),
        (
            Setting(
                THRESHOLD,
                "memoryEvictLowerPercent",
                _("Evict until memory is under"),
                None,
                _("2 under the threshold if empty."),
            ),
            Setting(THRESHOLD, "cpuSuppressMinPercent", _("CPU always left to them"), since=(1, 7)),
            Setting(
                THRESHOLD,
                "cpuEvictBESatisfactionLowerPercent",
                _("Evict when they get less of their CPU than"),
                least=1,
                most=60,
            ),
            Setting(THRESHOLD, "cpuEvictBESatisfactionUpperPercent", _("Evict until they get"), least=1, most=99),
            Setting(THRESHOLD, "cpuEvictBEUsageThresholdPercent", _("Only while they use at least"), 90),
            _seconds(THRESHOLD, "cpuEvictTimeWindowSeconds", _("For at least")),
            _choice(THRESHOLD, "cpuEvictPolicy", _("Measured against"), "evictByRealLimit evictByAllocatable"),
            CPU_EVICT_AT,
            Setting(THRESHOLD, "cpuEvictLowerPercent", _("Evict marked pods until CPU is under"), since=(1, 7)),
        ),
    ),
    Group(
        "burst",
        _("CPU Burst"),
        _("Lets a throttled LS pod pass its CPU limit for a while."),
        (BURSTING, Setting(BURST, "cfsQuotaBurstPercent", _("Raise its quota up to"), 300, least=100, most=None)),
        (
            Setting(BURST, "cpuBurstPercent", _("The kernel's burst, of the limit"), 1000, least=1, most=10000),
            _seconds(BURST, "cfsQuotaBurstPeriodSeconds", _("For at most"), -1, _("-1 for no limit."), least=-1),
            Setting(BURST, "sharePoolThresholdPercent", _("Only while the node's CPU is under"), 50),
        ),
    ),
    Group(
        "cpu-qos",
        _("CPU QoS"),
        _(
            "Has the kernel run services (LS, and LSR with reserved cores) before best-effort pods (BE). "
            "It needs Alibaba Cloud Linux or Anolis."
        ),
        _class_switches("cpuQOS", _("CPU QoS")),
        (
            CPU_QOS_BY,
            *(
                _for_class(qos, "cpuQOS.groupIdentity", _("rank"), -1 if qos == "BE" else 2, least=-1, most=2, unit="")
                for qos in _CLASSES
            ),
        ),
    ),
    Group(
        "memory-qos",
        _("Memory QoS"),
        _("Protects a class's memory from reclaim, or throttles it before its limit."),
        _class_switches("memoryQOS", _("memory QoS")),
        tuple(
            setting
            for qos in _CLASSES
            for setting in (
                _for_class(qos, "memoryQOS.minLimitPercent", _("of its request, never reclaimed"), 0),
                _for_class(qos, "memoryQOS.lowLimitPercent", _("of its request, reclaimed last"), 0),
                _for_class(qos, "memoryQOS.throttlingPercent", _("of its limit, throttled above"), 0),
                _for_class(qos, "memoryQOS.priorityEnable", _("killed by rank"), 0, most=1, unit=""),
                _for_class(qos, "memoryQOS.priority", _("rank"), 0, most=12, unit=""),
                _for_class(qos, "memoryQOS.oomKillGroup", _("killed as a whole"), 0, most=1, unit=""),
                _for_class(qos, "memoryQOS.wmarkRatio", _("of its limit, reclaimed early above"), 95),
                _for_class(
                    qos, "memoryQOS.wmarkScalePermill", _("reclaimed each time"), 20, least=1, most=1000, unit="‰"
                ),
                _for_class(
                    qos, "memoryQOS.wmarkMinAdj", _("watermark shift"), 50 if qos == "BE" else -25, least=-25, most=50
                ),
            )
        ),
    ),
    Group(
        "resctrl",
        _("L3 cache and memory bandwidth"),
        _("Gives each class its own part of the cache and of the bandwidth. It needs a CPU with resctrl."),
        _class_switches("resctrlQOS", _("isolation")),
        tuple(
            setting
            for qos in _CLASSES
            for setting in (
                _for_class(qos, "resctrlQOS.catRangeStartPercent", _("cache from"), 0),
                _for_class(qos, "resctrlQOS.catRangeEndPercent", _("cache up to"), 30 if qos == "BE" else 100),
                _for_class(qos, "resctrlQOS.mbaPercent", _("bandwidth"), 100),
            )
        ),
    ),
    Group("nearby-memory", _("Nearby memory access"), _("Moves a pod's pages to its own NUMA node."), (NEARBY_MEMORY,)),
    Group(
        "system",
        _("Kernel watermarks"),
        _("When a node begins to reclaim memory. It needs koordlet's gate SystemConfig."),
        (),
        (
            _count(SYSTEM, "minFreeKbytesFactor", _("Kept free, in ten-thousandths"), least=1, most=None),
            _count(SYSTEM, "watermarkScaleFactor", _("Watermark scale factor"), least=1, most=400),
        ),
    ),
    Group(
        "load-aware",
        _("Load-aware scheduling"),
        _("For pods that name koord-scheduler. A change restarts the scheduler."),
        (PLACING, *PLACE_UNDER.values()),
        (
            _count(LOAD_AWARE, "resourceWeights.cpu", _("Weight of CPU"), 1, least=1),
            _count(LOAD_AWARE, "resourceWeights.memory", _("Weight of memory"), 1, least=1),
            Setting(LOAD_AWARE, "estimatedScalingFactors.cpu", _("A new pod uses, of its CPU"), 85, least=1),
            Setting(LOAD_AWARE, "estimatedScalingFactors.memory", _("A new pod uses, of its memory"), 70, least=1),
        ),
    ),
    Group(
        "descheduling",
        _("Descheduling"),
        _("Moves running pods. Try it with the dry run first. A change restarts the descheduler."),
        (DRY_RUN, HOTSPOTS, *STRATEGIES, *HOT_ABOVE.values(), *COOL_UNDER.values()),
        (
            _count(
                DESCHEDULING, "hotspots.anomalyCondition.consecutiveAbnormalities", _("Hot checks in a row"), 5, least=1
            ),
            MIGRATE_BY,
            _count(DESCHEDULING, "migration.maxMigratingPerNode", _("Moves at once, per node"), 2, least=1),
            _switch(DESCHEDULING, "migration.evictLocalStoragePods", _("Also move pods with local storage"), False),
        ),
    ),
)
SETTINGS = tuple(setting for group in GROUPS for setting in (*group.settings, *group.more))


def settings_of(section: Section) -> list[Setting]:
    return [setting for setting in SETTINGS if setting.section is section]


@dataclass(frozen=True)
class Preset:
    title: StrOrPromise
    values: dict[str, Any]
    """By the settings' names."""


def _preset(title: StrOrPromise, *, cpu: int, memory: int, suppress: int, evict: int, burst: str) -> Preset:
    chosen: list[tuple[Setting, object]] = [
        (LENDING, True),
        (CPU_RECLAIM, cpu),
        (MEMORY_RECLAIM, memory),
        (PROTECTING, True),
    ]
    chosen += [(SUPPRESS_AT, suppress), (SUPPRESS_BY, "cfsQuota"), (EVICT_AT, evict), (BURSTING, burst)]
    chosen += [(PLACE_UNDER["cpu"], max(suppress, PLACE_UNDER["cpu"].default))]
    return Preset(title, {setting.name: value for setting, value in chosen})


PRESETS = {
    "cautious": _preset(_("Cautious"), cpu=45, memory=55, suppress=50, evict=70, burst="none"),
    "balanced": _preset(_("Balanced"), cpu=60, memory=65, suppress=65, evict=80, burst="none"),
    "aggressive": _preset(_("Aggressive"), cpu=80, memory=80, suppress=85, evict=90, burst="auto"),
}
