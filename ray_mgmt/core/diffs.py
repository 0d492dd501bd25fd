"""What differs between two manifests."""

from collections.abc import Iterator
from typing import Any

from console.kube.objects import Object
from ray_mgmt.core import specs

_MOST_AUDITED = 50


def changed_fields(before: Any, after: Any) -> list[str]:
    return [path for path, _old, _new in _differences(before, after, "")]


def audit_values(before: Object, after: Object) -> tuple[Object, Object]:
    """The changed fields before and after, for the audit log. They are masked as for a viewer."""
    shown = {path: pair for path, *pair in _differences(specs.masked(before), specs.masked(after), "")}
    paths = changed_fields(before, after)[:_MOST_AUDITED]
    old, new = ({path: shown.get(path, [specs.MASK] * 2)[side] for path in paths} for side in (0, 1))
    return old, new


def _differences(before: Any, after: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(before.get(key), after.get(key), f"{path}.{key}".lstrip("."))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from _differences(old, new, f"{path}[{index}]")
    elif before != after:
        yield path, before, after
