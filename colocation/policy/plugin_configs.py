"""Translates the scheduler's and the descheduler's configuration files to and from two sections of the policy."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from colocation.core.installation import Component
from colocation.policy import known_settings
from colocation.policy.sections import DESCHEDULING, LOAD_AWARE, Section
from colocation.policy.setting import Setting
from console.core.documents import write_documents
from console.kube.nested import items_at, made_at, put
from console.kube.objects import Object, dig

_LOAD_AWARE, _HOTSPOTS = "LoadAwareScheduling", "LowNodeLoad"
_PLUGIN_OF_GROUP = {"hotspots": _HOTSPOTS, "migration": "MigrationController"}
_EXTENSION_POINTS = {
    _LOAD_AWARE: ("filter", "score", "reserve"),
    **dict.fromkeys([_HOTSPOTS, "RemoveDuplicates", "RemovePodsViolatingTopologySpreadConstraint"], ("balance",)),
}
_NEEDED_ARGUMENTS = {
    "RemovePodsViolatingNodeAffinity": {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]}
}


@dataclass(frozen=True)
class PluginConfig:
    section: Section
    reader: Component

    @property
    def config_map(self) -> str:
        """The ConfigMap's name, which is also its one key."""
        return f"{self.reader}-config"

    def read(self, data: Mapping[str, str]) -> Object | None:
        if (config := self._parsed(data)) is None:
            return None
        values: Object = {}
        for setting in known_settings.settings_of(self.section):
            put(values, setting.path, _get(config, setting))
        return values

    def write(self, data: Mapping[str, str], values: Object) -> Mapping[str, str]:
        """The text stays as it is unless a value differs."""
        if (before := self._parsed(data)) is None:
            return data
        config = copy.deepcopy(before)
        for setting in known_settings.settings_of(self.section):
            value = setting.within(values)
            # Koordinator fills in a missing map of thresholds, but takes one with a missing key as it is.
            if value is None and (
                setting.type == "switch" or _has_sibling(setting, values) or _is_vital(setting, before, values)
            ):
                value = setting.default
            if value != _get(config, setting) and not (value is False and _get(config, setting) is None):
                _set(config, setting, value)
        return data if config == before else {**data, self.config_map: write_documents(config)}

    def _parsed(self, data: Mapping[str, str]) -> Object | None:
        try:
            config = yaml.safe_load(data.get(self.config_map, ""))
        except (yaml.YAMLError, RecursionError):
            return None
        return config if isinstance(dig(config, "profiles", 0), dict) else None


PLUGIN_CONFIGS = (PluginConfig(LOAD_AWARE, "koord-scheduler"), PluginConfig(DESCHEDULING, "koord-descheduler"))


def _has_sibling(setting: Setting, values: Object) -> bool:
    return setting.path[-1] in ("cpu", "memory") and bool(dig(values, *setting.path[:-1]))


def _is_vital(setting: Setting, before: Object, values: Object) -> bool:
    """Whether a threshold must be written even if unset. Without them, Koordinator takes no node for hot."""
    is_switched_on = known_settings.HOTSPOTS.within(values) and not _get(before, known_settings.HOTSPOTS)
    is_threshold = setting in (*known_settings.HOT_ABOVE.values(), *known_settings.COOL_UNDER.values())
    return is_threshold and bool(is_switched_on or _get(before, setting) is not None)


def _place(setting: Setting) -> tuple[str, tuple[str, ...]]:
    """The plugin and the path in its arguments. An empty path is its switch; an empty plugin, the file's top level."""
    first, *rest = setting.path
    if setting.section is LOAD_AWARE:
        return _LOAD_AWARE, () if first == "enable" else setting.path
    if first == "strategies":
        return rest[0], ()
    return (_PLUGIN_OF_GROUP[first], () if rest == ["enable"] else tuple(rest)) if rest else ("", setting.path)


def _profile(config: Object) -> Object:
    profiles = items_at(config, "profiles")
    return next((item for item in profiles if item.get("schedulerName") == "koord-scheduler"), profiles[0])


def _arguments(profile: Object, plugin: str) -> Object | None:
    return next(
        (made_at(item, "args") for item in items_at(profile, "pluginConfig") if item.get("name") == plugin), None
    )


def _get(config: Object, setting: Setting) -> Any:
    profile, (plugin, path) = _profile(config), _place(setting)
    if not path:
        point = _EXTENSION_POINTS.get(plugin, ("deschedule",))[0]
        return any(item.get("name") == plugin for item in items_at(profile, "plugins", point, "enabled"))
    return dig(_arguments(profile, plugin) if plugin else config, *path)


def _set(config: Object, setting: Setting, value: Any) -> None:
    profile, (plugin, path) = _profile(config), _place(setting)
    if path:
        put(_made_arguments(config, plugin) if plugin else config, path, value)
        return
    for point in _EXTENSION_POINTS.get(plugin, ("deschedule",)):
        others = [item for item in items_at(profile, "plugins", point, "enabled") if item.get("name") != plugin]
        added = [{"name": plugin} | ({"weight": 1} if point == "score" else {})] if value else []
        put(profile, ("plugins", point, "enabled"), others + added)
    if plugin in _NEEDED_ARGUMENTS and value and _arguments(profile, plugin) is None:
        _made_arguments(config, plugin).update(_NEEDED_ARGUMENTS[plugin])


def _made_arguments(config: Object, plugin: str) -> Object:
    profile = _profile(config)
    if (arguments := _arguments(profile, plugin)) is None:
        arguments = {"apiVersion": config.get("apiVersion"), "kind": f"{plugin}Args"}
        profile["pluginConfig"] = [*items_at(profile, "pluginConfig"), {"name": plugin, "args": arguments}]
    return arguments
