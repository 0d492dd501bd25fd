"""Reading and changing manifests, which may be of any shape until the API server has checked them."""

from collections.abc import Mapping
from typing import Any

from console.kube.objects import Object, dig


def text_at(source: Any, *path: str | int) -> str:
    value = dig(source, *path)
    return str(value) if isinstance(value, str | int | float) else ""


def number_at(source: Any, *path: str | int) -> int | None:
    value = dig(source, *path)
    return value if type(value) is int else None


def mapping_at(source: Any, *path: str | int) -> Object:
    value = dig(source, *path)
    return value if isinstance(value, dict) else {}


def items_at(source: Any, *path: str | int) -> list[Object]:
    value = dig(source, *path)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def made_at(target: Object, *path: str) -> Object:
    """The mapping at `path`, made if there is none."""
    for step in path:
        if not isinstance(target.get(step), dict):
            target[step] = {}
        target = target[step]
    return target


def put(target: Object, path: tuple[str, ...] | str, value: Any) -> None:
    """None and empty values remove the key, and the mappings that only held it."""
    first, *rest = (path,) if isinstance(path, str) else path
    if rest:
        inner = mapping_at(target, first)
        put(inner, tuple(rest), value)
        value = inner
    if value is None or value in ("", [], {}):
        target.pop(first, None)
    else:
        target[first] = value


def updated(stored: Mapping[str, Any], shown: Mapping[str, Any], submitted: Mapping[str, Any]) -> Object:
    """Applies a form's edits to `stored`. Keys that the form did not show, or did not change, stay as they are."""
    kept = {key: value for key, value in stored.items() if key in submitted or key not in shown}
    return kept | {key: value for key, value in submitted.items() if shown.get(key) != value}
