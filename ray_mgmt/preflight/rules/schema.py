"""Fields that are unknown, misplaced, missing or of the wrong type."""

import base64
import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from console.core.findings import Finding
from console.core.json_patch import Patch
from console.core.messages import gettext as _
from ray_mgmt.core.kuberay_version import Version, format_version
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.preflight.rules.field_table import TYPES, Field

UNKNOWN = "unknown-field"
Level = tuple[ManifestField, str]
"""A mapping, and its type in the table."""

_SHAPES: dict[str, Any] = {"text": str, "int": int, "number": int | float, "bool": bool, "any": object}
# Names from another kind, or from KubeRay before 1.0, that look little like the right one.
_INSTEAD = {
    "rayClusterSpec": "rayClusterConfig",
    "rayClusterConfig": "rayClusterSpec",
    "serveConfig": "serveConfigV2",
    "runtimeEnv": "runtimeEnvYAML",
    "name": "groupName",
}
_LEVELS_SEARCHED = 4


def check_fields(ray: RayManifest) -> Iterator[Finding]:
    if (root := f"{ray.kind}Object") in TYPES:
        yield from _value(ray.root, root, [], ray.kuberay.version)


def closest(word: str, choices: Iterable[str]) -> str:
    """The choice that `word` is most likely a slip for, or nothing."""
    plain = {re.sub("[-_]", "", choice.lower()): choice for choice in choices}
    matches = difflib.get_close_matches(re.sub("[-_]", "", word[:80].lower()), plain, n=1, cutoff=0.8)
    return plain[matches[0]] if matches else ""


def _value(field: ManifestField, kind: str, above: list[Level], version: Version) -> Iterator[Finding]:
    if not field.given:
        return
    if not _fits(field.value, kind):
        yield _wrong_type(field, kind)
    elif kind.startswith("["):
        for item in field:
            yield from _value(item, kind[1:-1], above, version)
    elif kind == "texts":
        for entry in field.entries():
            yield from _value(entry, "text", above, version)
    elif kind in TYPES:
        yield from _mapping([*above, (field, kind)], version)
    elif "|" in kind and field.value not in kind.split("|"):
        yield not_a_choice("invalid", field, kind.split("|"))


def not_a_choice(code: str, field: ManifestField, choices: Iterable[str]) -> Finding:
    meant = closest(field.text, choices)
    message = _("%(key)s cannot be “%(value)s”. The valid values are %(valid)s.")
    fix = _("Write %(meant)s.") if meant else _("Use one of those.")
    facts = {"key": field.key, "value": field.spelling, "valid": ", ".join(choices), "meant": meant}
    return field.error(code, message, fix, field.set(meant) if meant else [], **facts)


def _mapping(levels: list[Level], version: Version) -> Iterator[Finding]:
    field, kind = levels[-1]
    for entry in field.entries():
        if (declared := TYPES[kind].get(entry.key)) is None:
            yield _unknown(entry, levels, version)
        elif declared.known_to(version):
            yield from _value(entry, declared.type, levels, version)
        # A group's `resources` is a newer field, but with limits in it, it is a container's in the wrong place.
        elif entry.key == "resources" and (entry["limits"] or entry["requests"]):
            yield _unknown(entry, levels, version)
        else:
            yield _other_version(entry, declared, version)
    for name, declared in TYPES[kind].items():
        if declared.required and not field[name].given:
            yield field[name].error("invalid", _("%(name)s is required here."), _("Add it."), name=name)


def _fits(value: Any, kind: str) -> bool:
    if kind in ("int", "number") and isinstance(value, float | bool):
        return isinstance(value, float) and (kind == "number" or value.is_integer())
    return isinstance(value, list if kind.startswith("[") else str if "|" in kind else _SHAPES.get(kind, dict))


def _wrong_type(field: ManifestField, kind: str) -> Finding:
    text, patch = field.spelling.strip(), Patch()
    if kind == "text" or "|" in kind:
        if text:
            return field.error("invalid", _("This must be text."), _("Put it in quotes."), field.set(text))
        return field.error("invalid", _("This must be text."), _("Text of several lines needs a | after its key."))
    if kind.startswith("["):
        patch = field.set([field.value]) if _fits(field.value, kind[1:-1]) and " " not in text else []
        return field.error("invalid", _("This must be a list."), _("Begin each item with “- ”."), patch)
    if kind == "bool":
        patch = field.set(text.lower() == "true") if text.lower() in ("true", "false") else []
        return field.error("invalid", _("This must be true or false."), _("Write it without quotes."), patch)
    if kind in ("int", "number"):
        patch = field.set(int(text)) if re.fullmatch(r"-?[0-9]{1,10}", text) else []
        message = _("This must be a whole number.") if kind == "int" else _("This must be a number.")
        return field.error("invalid", message, _("Write it without quotes or a unit."), patch)
    return field.error("invalid", _("This must be a mapping."), _("Write “key: value” lines under it, with no dash."))


def _other_version(entry: ManifestField, declared: Field, version: Version) -> Finding:
    if declared.since > version:
        message = _("KubeRay %(version)s does not have this field. It came with %(other)s.")
        fix, other = _("Remove it, or upgrade KubeRay."), declared.since
    else:
        message = _("KubeRay %(version)s does not have this field. It was dropped in %(other)s.")
        fix, other = _("Remove it."), declared.until
    return entry.error(
        UNKNOWN, message, fix, entry.remove(), version=format_version(version), other=format_version(other)
    )


def _unknown(entry: ManifestField, levels: list[Level], version: Version) -> Finding:
    (parent, kind), message = levels[-1], _("There is no such field here.")
    here = {name: declared for name, declared in TYPES[kind].items() if declared.known_to(version)}
    if kind == "Head" and entry.key in ("replicas", "minReplicas", "maxReplicas", "groupName"):
        return entry.error(UNKNOWN, message, _("Remove it: there is always one head."), entry.remove())
    if kind == "RayJob" and entry.key == "runtimeEnv" and (text := _decoded(entry.text)):
        fix = _("It is now runtimeEnvYAML, which is not encoded.")
        return entry.error(UNKNOWN, message, fix, parent["runtimeEnvYAML"].set(text) + entry.remove())
    meant = _INSTEAD[entry.key] if _INSTEAD.get(entry.key) in here else closest(entry.key, here)
    if (not meant or parent[meant].given) and (home := _home(entry, levels, version)) is not None:
        fix = _("It belongs under %(home)s. Check its indentation.")
        return entry.error(UNKNOWN, message, fix, entry.move(home[entry.key]), home=home.field)
    if meant:
        patch = entry.move(parent[meant]) if _fits(entry.value, here[meant].type) else []
        return entry.error(UNKNOWN, message, _("Did you mean %(meant)s?"), patch, meant=meant)
    return entry.error(UNKNOWN, message, _("Check its spelling and its indentation."))


def _decoded(text: str) -> str:
    with suppress(ValueError):
        return base64.b64decode(text.strip(), validate=True).decode()
    return ""


def _home(entry: ManifestField, levels: list[Level], version: Version) -> ManifestField | None:
    """The nearest mapping, above or below, that has such a field."""
    ring, seen = [levels[-1]], {levels[-1][0].path}
    for distance in range(1, _LEVELS_SEARCHED + 1):
        outer = levels[-1 - distance : -distance]
        ring = [level for level in [*outer, *_inside(ring)] if level[0].path not in seen]
        seen |= {field.path for field, _kind in ring}
        for field, kind in ring:
            declared = TYPES[kind].get(entry.key)
            if declared and declared.known_to(version) and _fits(entry.value, declared.type):
                return field
    return None


def _inside(levels: list[Level]) -> Iterator[Level]:
    """The mappings one level down. Of a list only the first item, which is Ray's container or a typical group."""
    for field, kind in levels:
        for name, declared in TYPES[kind].items():
            inner = field[name][0] if declared.type.startswith("[") else field[name]
            if declared.type.strip("[]") in TYPES and isinstance(inner.value, dict):
                yield inner, declared.type.strip("[]")
