"""What is wrong with a policy. Koordinator's own webhook is off, and it ignores an invalid config without a word."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from colocation.core.installation import Installation
from colocation.policy import known_settings
from colocation.policy.conflicts import conflicts
from colocation.policy.effective import overlaid
from colocation.policy.sections import COLOCATION, PER_NODE, QOS, SECTIONS, THRESHOLD, Entry, Policy, Section
from colocation.policy.setting import Setting
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube.objects import Object, dig
from console.kube.selectors import Selector

Labels = Mapping[str, Mapping[str, str]]
"""Each node's."""

MOST_ENTRIES = 100
_DURATION = re.compile(r"(\d+(\.\d+)?(ns|us|ms|s|m|h))+", re.ASCII)
_OTHER_KEYS = ("host-application-config", "cpu-normalization-config", "resource-amplification-config")
# The lower of each pair, the higher, and whether the two must be given together.
_PAIRS = {
    THRESHOLD: [
        ("memoryEvictLowerPercent", "memoryEvictThresholdPercent", False),
        ("cpuEvictBESatisfactionLowerPercent", "cpuEvictBESatisfactionUpperPercent", True),
        ("cpuEvictLowerPercent", "cpuEvictThresholdPercent", True),
    ],
    QOS: [
        (f"{qos}Class.resctrlQOS.catRangeStartPercent", f"{qos}Class.resctrlQOS.catRangeEndPercent", False)
        for qos in ("lsr", "ls", "be")
    ],
}


def check(koordinator: Installation, policy: Policy, before: Policy, nodes: Labels) -> list[Finding]:
    """A fault that was there already is only a warning, so that it does not block the edit that mends another."""
    known = set(_findings(koordinator, before, before, nodes))
    return [
        replace(item, severity=Severity.WARNING) if item.severity is Severity.ERROR and item in known else item
        for item in dict.fromkeys(_findings(koordinator, policy, before, nodes))
    ]


def _findings(koordinator: Installation, policy: Policy, before: Policy, nodes: Labels) -> Iterator[Finding]:
    for key, content in policy.items():
        section = SECTIONS.get(key)
        if not re.fullmatch(r"[\w.-]{1,253}", key, re.ASCII):
            yield Finding(code="key-invalid", field=key, message=_("A ConfigMap cannot have this key."))
        elif not isinstance(content, dict):
            if section or key in _OTHER_KEYS or not isinstance(content, str):
                message = _("This is not a JSON object, so Koordinator keeps to whatever it last understood.")
                yield Finding(code="not-an-object", field=key, message=message, evidence=str(content)[:300])
        elif section is None:
            if key not in (*before, *_OTHER_KEYS):
                yield from _misspelt(key, "", [*SECTIONS, *_OTHER_KEYS])
        elif section not in PER_NODE and key not in before:
            yield Finding(code="unavailable", field=key, message=_("This cluster has no such configuration to change."))
        else:
            yield from _section(koordinator, section, policy, nodes)
    yield from conflicts(koordinator, policy)


def _section(koordinator: Installation, section: Section, policy: Policy, nodes: Labels) -> Iterator[Finding]:
    content = policy[section.key]
    if section.level and not isinstance(dig(content, *section.level, default={}), dict):
        yield Finding(code="invalid", field=section.path, message=_("Write an object here."))
    yield from _misplaced(section, content)
    listed = dig(content, section.entries_key, default=[])
    if not isinstance(listed, list) or len(section.entries(policy)) != len(listed) or len(listed) > MOST_ENTRIES:
        message = _("Write a list of up to %(most)d objects here.") % {"most": MOST_ENTRIES}
        yield Finding(code="invalid", field=f"{section.key}.{section.entries_key}", message=message)
        return
    for path, scope in section.scopes(policy):
        yield from _values(koordinator, section, path, scope)
        if section is COLOCATION:
            yield from _durations(path, scope)
        yield from _pairs(section, path, scope, overlaid(section.of_cluster(policy), scope))
    yield from _selectors(section.entries(policy), nodes)


def _misplaced(section: Section, content: Object) -> Iterator[Finding]:
    if section.level:
        keys = content.keys() - {*section.level, section.entries_key}
        message = _("Koordinator does not read this here. Settings go under clusterStrategy or nodeStrategies.")
    elif section is COLOCATION:
        keys = content.keys() & {"clusterStrategy", "nodeStrategies"}
        message = _(
            "Koordinator does not read this here. Settings go at the top of this section, or under nodeConfigs."
        )
    else:
        return
    for key in sorted(keys):
        yield Finding(code="misplaced", field=f"{section.key}.{key}", message=message)


def _values(
    koordinator: Installation, section: Section, path: str, scope: Object, inside: str = ""
) -> Iterator[Finding]:
    settings = {
        item.key.removeprefix(inside): item
        for item in known_settings.settings_of(section)
        if item.key.startswith(inside)
    }
    known = {key.partition(".")[0] for key in settings}
    for key, value in scope.items():
        field = f"{path}.{inside}{key}"
        if value is None or (
            not inside and section in PER_NODE and key in ("name", "nodeSelector", section.entries_key)
        ):
            continue
        if key not in known and section in PER_NODE:
            yield from _misspelt(key, f"{path}.{inside}", sorted(known))
        elif key not in known:
            # The scheduler and the descheduler do not start with a field that they do not know.
            yield Finding(code="unknown", field=field, message=_("This field is not known."))
        elif key in settings:
            yield from _value(koordinator, settings[key], field, value)
        elif isinstance(value, dict):
            yield from _values(koordinator, section, path, value, f"{inside}{key}.")
        else:
            yield Finding(code="invalid", field=field, message=_("Write an object here."))


def _value(koordinator: Installation, setting: Setting, field: str, value: Any) -> Iterator[Finding]:
    if koordinator.version < (1, 6) and setting in (known_settings.CPU_RECLAIM, known_settings.MEMORY_RECLAIM):
        setting = replace(setting, least=1, most=100)
    if not setting.accepts(value):
        message = _("Write a whole number, %(allowed)s.") if setting.type == "integer" else _("It must be %(allowed)s.")
        message = _("Choose one of %(allowed)s.") if setting.type == "choice" else message
        yield Finding(
            code="invalid", field=field, message=message % {"allowed": setting.allowed}, evidence=repr(value)[:100]
        )
    elif koordinator.version < setting.since or (setting.only_on_ack and not koordinator.dialect.is_ack):
        message = _("The Koordinator of this cluster does not know this setting, and will ignore it.")
        yield Finding(code="ignored", severity=Severity.WARNING, field=field, message=message)


def _durations(path: str, scope: Object) -> Iterator[Finding]:
    listed = dig(scope, "metricAggregatePolicy", "durations", default=[])
    if not (isinstance(listed, list) and all(isinstance(item, str) and _DURATION.fullmatch(item) for item in listed)):
        message = _("Write a list of durations, such as 5m or 1h30m.")
        yield Finding(code="invalid", field=f"{path}.metricAggregatePolicy.durations", message=message)


def _misspelt(key: str, prefix: str, known: Sequence[str]) -> Iterator[Finding]:
    """Koordinator has more than the console models, so only a near miss is worth a word."""
    for close in difflib.get_close_matches(key, known, n=1, cutoff=0.9):
        message = _("This is kept as it is, but looks like a misspelling of %(name)s.") % {"name": close}
        yield Finding(code="unknown", severity=Severity.WARNING, field=prefix + key, message=message)


def _pairs(section: Section, path: str, own: Object, inherited: Object) -> Iterator[Finding]:
    settings = {setting.key: setting for setting in known_settings.settings_of(section)}
    for *keys, together in _PAIRS.get(section, []):
        lower, higher = pair = [settings[str(key)] for key in keys]
        if not (given := [setting for setting in pair if setting.within(own) is not None]):
            continue
        low, high = (dig(inherited, *setting.path, default=setting.default) for setting in pair)
        names = {"lower": lower.label, "higher": higher.label, "low": low, "high": high}
        if together and None in (low, high):
            message = _("“%(lower)s” and “%(higher)s” work only together. Give both or neither.")
        elif lower.accepts(low) and higher.accepts(high) and low >= high:
            message = _("“%(lower)s”, %(low)d, must be below “%(higher)s”, %(high)d.")
        else:
            continue
        yield Finding(code="pair", field=f"{path}.{given[0].key}", message=message % names)


def _selectors(entries: list[Entry], nodes: Labels) -> Iterator[Finding]:
    valid: list[tuple[Entry, Selector, set[str]]] = []
    for entry in entries:
        field = f"{entry.path}.nodeSelector"
        if not isinstance(entry.content.get("name", ""), str):
            yield Finding(code="invalid", field=f"{entry.path}.name", message=_("A name is text."))
        if not (selector := entry.selector):
            message = _("A node pool needs a valid selector with at least one label.")
            yield Finding(code="selector-invalid", field=field, message=message)
            continue
        valid.append((entry, selector, {name for name, labels in nodes.items() if selector.matches(labels)}))
        if nodes and not valid[-1][2]:
            message = _("No node matches %(selector)s at present.") % {"selector": selector}
            yield Finding(code="selector-idle", severity=Severity.INFO, field=field, message=message)
    for (_first, one, its_nodes), (second, other, their_nodes) in combinations(valid, 2):
        shared, examples = sorted(its_nodes & their_nodes), (one.example(), other.example())
        if shared or any(one.matches(labels) and other.matches(labels) for labels in examples):
            message = _("The pools %(one)s and %(other)s overlap, and a node follows only the first that it matches.")
            yield Finding(
                code="selector-overlap",
                field=f"{second.path}.nodeSelector",
                message=message % {"one": one, "other": other},
                fix=_("Add a label that tells them apart."),
                evidence=", ".join(shared[:20]),
            )
