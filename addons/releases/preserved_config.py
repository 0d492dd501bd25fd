"""Settings that users keep inside a ConfigMap whose other content is the chart's, and differs between its versions.

Helm resets the whole text, so they are read before it runs and written into its result.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypedDict

import yaml

from addons.catalog.definition import Addon
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import Object, dig, digest_of, pick
from console.operations.run import Empty, Run

Data = Mapping[str, str]


@dataclass(frozen=True)
class PreservedConfig:
    config_map: str
    reader: str
    """The Deployment that reads it, and only when it starts."""
    read: Callable[[Data], Object | None]
    """None if it cannot be understood."""
    write: Callable[[Data, Object], Data]


class SavedConfig(TypedDict):
    settings: Object
    generation: int
    """Of the Deployment that reads it."""


class PreservedConfigMemo(TypedDict, total=False):
    carried: dict[str, SavedConfig]
    """By ConfigMap, as it was before Helm ran."""
    reload: dict[str, int]
    """The Deployments to restart, each with the generation that may have read the chart's text."""


PRESERVED_CONFIGS: defaultdict[str, list[PreservedConfig]] = defaultdict(list)
"""By the add-on's name."""


def save(run: Run[Empty, PreservedConfigMemo], addon: Addon, namespace: str) -> None:
    saved: dict[str, SavedConfig] = {}
    for item in PRESERVED_CONFIGS[addon.name]:
        config = run.client.find(kinds.CONFIG_MAP, namespace, item.config_map)
        if config and (settings := item.read(config.get("data") or {})) is not None:
            saved[item.config_map] = {"settings": settings, "generation": _generation(run, item, namespace)}
    if "carried" not in run.memo:
        run.remember({"carried": saved})


def restore(run: Run[Empty, PreservedConfigMemo], addon: Addon, namespace: str) -> None:
    for item in PRESERVED_CONFIGS[addon.name]:
        saved = run.memo.get("carried", {}).get(item.config_map)
        config = run.client.find(kinds.CONFIG_MAP, namespace, item.config_map)
        if not saved or not config:
            continue
        if (data := item.write(config.get("data") or {}, saved["settings"])) != (config.get("data") or {}):
            # A pod that Helm has replaced may have read the chart's text already.
            if (generation := _generation(run, item, namespace)) != saved["generation"]:
                run.remember({"reload": run.memo.get("reload", {}) | {item.reader: generation}})
            changes = {"metadata": pick(config["metadata"], "resourceVersion"), "data": data}
            run.client.patch(kinds.CONFIG_MAP, namespace, item.config_map, changes)
            run.log(_("Carried the policy over into %(name)s.") % {"name": item.config_map})
        if reason := run.memo.get("reload", {}).get(item.reader):
            restart(run, namespace, item.reader, reason)


def restart(run: Run, namespace: str, deployment: str, reason: object) -> None:
    """Once for each reason in each operation, however often it is called."""
    annotations = {"raydeck.io/restarted-for": digest_of([str(run.operation.pk), reason])}
    run.client.patch(
        kinds.DEPLOYMENT, namespace, deployment, {"spec": {"template": {"metadata": {"annotations": annotations}}}}
    )


def with_preserved_config(addon: Addon, rendered: Object, live: Object) -> Object:
    """A chart's object as a change would leave it."""
    for item in PRESERVED_CONFIGS[addon.name]:
        is_it = (rendered["kind"], rendered["metadata"]["name"]) == (kinds.CONFIG_MAP.name, item.config_map)
        if is_it and (settings := item.read(held := live.get("data") or {})) is not None:
            data = item.write(rendered.get("data") or {}, settings)
            return rendered | {"data": {key: _keep_if_equal(text, held.get(key, "")) for key, text in data.items()}}
    return rendered


def _keep_if_equal(text: str, held: str) -> str:
    """Comments and the order of keys are no difference."""
    try:
        return held if yaml.safe_load(text) == yaml.safe_load(held) else text
    except yaml.YAMLError:
        return text


def _generation(run: Run, item: PreservedConfig, namespace: str) -> int:
    return int(dig(run.client.find(kinds.DEPLOYMENT, namespace, item.reader), "metadata", "generation", default=0))
