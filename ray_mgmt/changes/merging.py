"""Merging an edit into the live object, and showing it as a diff. Pure."""

import difflib
from typing import Any

from console.core.documents import write_documents
from console.kube import kinds
from console.kube.objects import Object, digest_of
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.worker_groups import is_autoscaled, worker_groups


def revision_of(obj: Object) -> str:
    """Changes when someone edits or replaces the object, but not when its status or its autoscaler does."""
    written = clean_manifest(obj)
    if obj["kind"] == kinds.RAY_CLUSTER.name and is_autoscaled(obj):
        for group in worker_groups(written):
            group.pop("replicas", None)
    return digest_of([obj["metadata"]["uid"], written])


def merge_edit(live: Any, base: Any, edited: Any) -> Any:
    """`live`, changed only where `edited` differs from `base`.

    The editor hides some fields and pre-flight fills in others. Neither may reach the cluster as a change, since
    nearly any change makes a RayService build a second cluster.
    """
    if base == edited:
        return live
    if all(isinstance(side, dict) for side in (live, base, edited)):
        return _merged(live, base, edited)
    named = [_by_name(side) for side in (live, base, edited)]
    if all(named):
        return [merge_edit(named[0].get(name, item), named[1].get(name), item) for name, item in named[2].items()]
    return edited


def _merged(live: Object, base: Object, edited: Object) -> Object:
    result = dict(live)
    for key in (key for key in base | edited if base.get(key) != edited.get(key)):
        was, becomes = base.get(key), edited.get(key)
        # Annotations that were hidden stay, even if the edit adds the first or removes the last of the visible ones.
        if key in {"labels", "annotations"} and isinstance(becomes or {}, dict):
            result[key] = _merged(live.get(key) or {}, was or {}, becomes or {})
        elif becomes is None:
            result.pop(key, None)
        else:
            result[key] = merge_edit(live.get(key), was, becomes)
    return result


def _by_name(items: Any) -> dict[str, Object]:
    """A list's items by name. Empty unless each item has a name of its own."""
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return {}
    names = [item.get("groupName", item.get("name")) for item in items]
    usable = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return dict(zip(names, items, strict=True)) if usable else {}


def diff_of(before: Object, after: Object) -> list[str]:
    """Lines of YAML, each after a space, `+` or `-`. An ellipsis stands for those left out."""
    return diff_of_texts(*(write_documents(clean_manifest(obj)) for obj in (before, after)))


def diff_of_texts(before: str, after: str) -> list[str]:
    old, new = before.splitlines(), after.splitlines()
    return ["…" if line.startswith("@@") else line for line in difflib.unified_diff(old, new, lineterm="", n=5)][3:]
