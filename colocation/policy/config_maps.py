"""The ConfigMaps that hold a policy."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from django.utils.functional import cached_property

from colocation.core.installation import Installation
from colocation.core.kinds import CONFIGS
from colocation.policy.plugin_configs import PLUGIN_CONFIGS
from colocation.policy.sections import Policy
from console.kube.client import Client
from console.kube.kinds import CONFIG_MAP
from console.kube.objects import Object, dig, digest_of
from console.mirror.models import MirroredObject

_VIRTUAL = {config.section.key for config in PLUGIN_CONFIGS}


@dataclass(frozen=True)
class PolicyConfigMaps:
    koordinator: Installation
    config_maps: Mapping[str, Object | None]

    @classmethod
    def live(cls, koordinator: Installation, client: Client) -> Self:
        koordinator.require_installed()
        return cls(
            koordinator,
            {name: client.find(CONFIG_MAP, namespace, name) for name, namespace in places(koordinator).items()},
        )

    @classmethod
    def mirrored(cls, koordinator: Installation) -> Self:
        desired = places(koordinator)
        found = MirroredObject.objects.filter(
            cluster=koordinator.cluster, kind__in=[CONFIGS[name].name for name in desired]
        )
        return cls(koordinator, {row.name: row.body for row in found if desired[row.name] == row.namespace})

    def _data(self, name: str) -> dict[str, str]:
        return dict(dig(self.config_maps.get(name), "data", default={}))

    @cached_property
    def policy(self) -> Policy:
        data = self._data(self.koordinator.dialect.config_map)
        policy = {key: _decoded(text) for key, text in data.items() if key not in _VIRTUAL}
        views = {config.section.key: config.read(self._data(config.config_map)) for config in PLUGIN_CONFIGS}
        return policy | {key: view for key, view in views.items() if view is not None}

    @property
    def revision(self) -> str:
        return digest_of(self.policy)

    def rewritten(self, policy: Policy) -> Iterator[tuple[str, Mapping[str, str]]]:
        """The new data of each ConfigMap that would change. A section that stays the same keeps its text."""
        main, held = self.koordinator.dialect.config_map, self._data(self.koordinator.dialect.config_map)
        data = {key: text for key, text in held.items() if key in _VIRTUAL}
        for key in policy.keys() - _VIRTUAL:
            value = policy[key]
            as_text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
            data[key] = held[key] if key in held and value == self.policy[key] else as_text
        desired: dict[str, Mapping[str, str]] = {main: data}
        for config in PLUGIN_CONFIGS:
            if config.section.key in policy:
                desired[config.config_map] = config.write(self._data(config.config_map), policy[config.section.key])
        return ((name, data) for name, data in desired.items() if data != self._data(name))

    def as_it_would_be(self, policy: Policy) -> Policy:
        """What reading would give after writing, with the defaults that writing fills in."""
        written = {name: {"data": data} for name, data in self.rewritten(policy)}
        return PolicyConfigMaps(self.koordinator, {**self.config_maps, **written}).policy

    def write(self, client: Client, policy: Policy, *, dry_run: bool = False) -> None:
        """Answered with 409 if a ConfigMap has changed since it was read."""
        for name, data in self.rewritten(policy):
            if live := self.config_maps.get(name):
                client.replace(CONFIG_MAP, live | {"data": data}, dry_run=dry_run)
            else:
                metadata = {"name": name, "namespace": places(self.koordinator)[name]}
                new = {"apiVersion": "v1", "kind": CONFIG_MAP.name, "metadata": metadata, "data": data}
                client.create(CONFIG_MAP, new, dry_run=dry_run)


def places(koordinator: Installation) -> dict[str, str]:
    """Each ConfigMap's namespace."""
    main = {koordinator.dialect.config_map: koordinator.dialect.config_namespace or koordinator.namespace}
    return main | {config.config_map: koordinator.namespace for config in PLUGIN_CONFIGS}


def _decoded(text: str) -> Any:
    try:
        value = json.loads(text, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict) else text


def _refuse(constant: str) -> None:
    raise ValueError(constant)
