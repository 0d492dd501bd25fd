"""Diffs of settings and of objects, with secrets masked."""

import difflib
import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from django.utils.crypto import salted_hmac

from addons.releases.desired_state import DesiredState, defaults
from addons.releases.release import identity
from console.core.documents import write_documents
from console.kube import kinds
from console.kube.objects import Object, dig

_SECRET_NAME = re.compile(
    r"pass(word|wd|phrase)|token|credential|(api|access|private|secret)_?key|secret$|caBundle", re.I
)
_MOST_LINES = 400


@dataclass(frozen=True)
class SettingChange:
    name: str
    before: Any
    after: Any


@dataclass(frozen=True)
class ObjectChange:
    action: Literal["create", "change", "delete"]
    object: str
    diff: list[str]
    restarts: bool = False


def masked(value: Any, name: str = "") -> Any:
    """A masked value keeps a short keyed digest, so that a diff still shows whether it changed."""
    if isinstance(value, dict):
        hidden = {"data", "stringData"} if value.get("kind") == kinds.SECRET.name else set()
        return {
            key: {entry: _mask(text) for entry, text in inner.items()}
            if key in hidden and isinstance(inner, dict)
            # In `{name: DB_PASSWORD, value: ...}` it is the name that tells.
            else masked(inner, str(value.get("name")) if key == "value" else str(key))
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [masked(item, name) for item in value]
    if isinstance(value, str) and value:
        return _mask(value) if _SECRET_NAME.search(name) else re.sub(r"://[^/@\s]+:[^/@\s]+@", "://***@", value)
    return value


def _mask(text: Any) -> str:
    return f"***{salted_hmac('mask', str(text)).hexdigest()[:4]}"


def setting_changes(before: DesiredState | None, after: DesiredState) -> list[SettingChange]:
    """The settings that differ, masked. A first install is compared with the defaults."""
    old = {"version": before.version if before else None} | (before.settings if before else defaults(after.addon))
    new = {"version": after.version} | after.settings
    return [SettingChange(name, masked(old[name]), masked(new[name])) for name in new if old[name] != new[name]]


def object_changes(before: list[Object], after: list[Object]) -> list[ObjectChange]:
    old, new = ({identity(obj): _comparable(obj) for obj in objects} for objects in (before, after))
    changes = []
    for key in new | old:
        was, becomes = old.get(key), new.get(key)
        if was is None or becomes is None:
            changes.append(ObjectChange("create" if becomes else "delete", key[0], diff(was, becomes)))
        elif was != becomes:
            restarts = dig(was, "spec", "template") != dig(becomes, "spec", "template")
            changes.append(ObjectChange("change", key[0], diff(was, becomes), restarts))
    return sorted(changes, key=lambda change: (not change.restarts, change.action != "delete", change.object))


def diff(before: Object | None, after: Object | None) -> list[str]:
    old, new = (write_documents(_sorted(masked(obj))).splitlines() if obj else [] for obj in (before, after))
    lines = ["…" if line.startswith("@@") else line for line in difflib.unified_diff(old, new, lineterm="")][3:]
    return lines[:_MOST_LINES] + (["…"] if lines[_MOST_LINES:] else [])


def _sorted(obj: Object) -> Any:
    return json.loads(json.dumps(obj, sort_keys=True))


def _comparable(obj: Object) -> Object:
    """The object without what charts copy from the live one with `lookup`, which a preview cannot see."""
    copied = {kinds.SECRET.name: "data", kinds.SERVICE_ACCOUNT.name: "secrets"}.get(obj["kind"])
    result = {key: value for key, value in obj.items() if key != copied and value is not None}
    if obj["kind"] == kinds.SERVICE.name:
        assigned = ("ipFamil", "clusterIPs") if dig(obj, "spec", "clusterIP") == "None" else ("ipFamil", "clusterIP")
        spec = {"type": "ClusterIP"} | obj["spec"]
        result["spec"] = {key: value for key, value in spec.items() if not key.startswith(assigned)}
    if obj["kind"] == kinds.CONFIG_MAP.name:
        # Helm keeps or drops a document's last newline, depending on whether a post-renderer ran.
        result["data"] = {key: str(text).rstrip("\n") for key, text in (obj.get("data") or {}).items()}
    return result
