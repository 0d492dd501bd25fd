"""The ways in which a policy is changed. Each gives a new one, and keeps what the console does not model."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from colocation.policy import known_settings
from colocation.policy.sections import PER_NODE, SECTIONS, Entry, Policy, Section
from colocation.policy.setting import Setting
from console.kube.nested import made_at, put
from console.kube.objects import Object, dig
from console.kube.selectors import Selector

Values = Mapping[str, Any]
"""By the settings' names. None unsets one."""


@dataclass(frozen=True)
class Pool:
    """The entries of all sections that have one selector."""

    selector: Selector
    name: str
    values: dict[str, Any]

    @property
    def selector_text(self) -> str:
        return str(self.selector)

    @property
    def differences(self) -> list[tuple[Setting, Any]]:
        return [(item, value) for item in known_settings.SETTINGS if (value := self.values.get(item.name)) is not None]


def cluster_values(policy: Policy) -> dict[str, Any]:
    return {setting.name: setting.within(setting.section.of_cluster(policy)) for setting in known_settings.SETTINGS}


def pools_of(policy: Policy) -> list[Pool]:
    pools: dict[Selector, Pool] = {}
    for section in PER_NODE:
        for entry in reversed(section.entries(policy)):
            if selector := entry.selector:
                before = pools.get(selector, Pool(selector, "", {}))
                values = {
                    setting.name: setting.within(entry.content) for setting in known_settings.settings_of(section)
                }
                pools[selector] = Pool(
                    selector, before.name or str(entry.content.get("name") or ""), before.values | values
                )
    return sorted(pools.values(), key=lambda pool: (pool.name, pool.selector))


def with_cluster(policy: Policy, values: Values) -> Policy:
    result = copy.deepcopy(policy)
    for setting in known_settings.SETTINGS:
        section = setting.section
        if section not in PER_NODE and section.key not in policy:
            continue
        if setting.name in values and values[setting.name] != setting.within(section.of_cluster(result)):
            put(made_at(result, section.key, *section.level), setting.path, values[setting.name])
    return result


def with_pool(policy: Policy, old: Selector | None, pool: Pool | None) -> Policy:
    """Adds a pool if there is no `old` one, and removes it if there is no new one."""
    result = copy.deepcopy(policy)
    for section in PER_NODE:
        entries = [entry.content for entry in section.entries(result)]
        own = [entry.content for entry in section.entries(result) if old and entry.selector == old]
        if pool:
            content = own.pop(0) if own else {}
            _fill(content, section, pool)
            if not content.keys() - {"name", "nodeSelector"}:
                own.append(content)
            elif not any(content is item for item in entries):
                entries.append(content)
        kept = [item for item in entries if not any(item is gone for gone in own)]
        if kept or entries:
            put(made_at(result, section.key), section.entries_key, kept)
    return result


def _fill(content: Object, section: Section, pool: Pool) -> None:
    put(content, "name", pool.name)
    if Entry("", content).selector != pool.selector:
        content["nodeSelector"] = pool.selector.stored()
    for setting in known_settings.settings_of(section):
        if setting.name in pool.values:
            put(content, setting.path, pool.values[setting.name])


def with_sections(policy: Policy, given: Mapping[str, Any]) -> Policy:
    """Each given section replaces the one of its key. Fields that we do not model stay, unless given as null."""
    result = copy.deepcopy(policy)
    for key, content in copy.deepcopy(dict(given)).items():
        result[key] = content
        if (section := SECTIONS.get(key)) and isinstance(content, dict):
            _keep_unmodelled(section, policy, result)
    return dict(_without_nulls(result))


def _keep_unmodelled(section: Section, old: Policy, new: Policy) -> None:
    modelled = {setting.path for setting in known_settings.settings_of(section)}
    modelled |= {("name",), ("nodeSelector",), (section.entries_key,)}
    if (kept := _rest(section.of_cluster(old), modelled)) and isinstance(
        dig(new, section.key, *section.level, default={}), dict
    ):
        _fill_gaps(made_at(new, section.key, *section.level), kept)
    earlier = {entry.selector: entry.content for entry in reversed(section.entries(old))}
    for entry in section.entries(new):
        _fill_gaps(entry.content, _rest(earlier.get(entry.selector, {}), modelled))


def _rest(scope: Object, modelled: set[tuple[str, ...]], inside: tuple[str, ...] = ()) -> Object:
    rest = {}
    for key, value in scope.items():
        path = (*inside, key)
        if not any(item[: len(path)] == path for item in modelled):
            rest[key] = copy.deepcopy(value)
        elif path not in modelled and isinstance(value, dict) and (deeper := _rest(value, modelled, path)):
            rest[key] = deeper
    return rest


def _fill_gaps(target: Object, kept: Object) -> None:
    for key, value in kept.items():
        if key not in target:
            target[key] = value
        elif isinstance(target[key], dict) and isinstance(value, dict):
            _fill_gaps(target[key], value)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value] if isinstance(value, list) else value
