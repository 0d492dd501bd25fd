"""Applying a finding's JSON Patch, to data and to the YAML text that it was read from.

The text is edited in place. A round-trip parser such as ruamel.yaml would also re-indent and respell other lines.
"""

import copy
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from console.core.documents import Document, Path, events_of, read_documents, write_documents
from console.core.problems import Refused
from console.kube.objects import Object, dig

Patch = list[Object]
"""Of `add`, `replace`, `remove` and `move`. Lists keep their order: their items are only replaced or removed."""


def pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def patched(data: Any, patch: Patch) -> Any:
    result = copy.deepcopy(data)
    for change in patch:
        value = change.get("value")
        if change["op"] in ("move", "remove"):
            *parents, last = _path(result, change.get("from") or change["path"])
            value = dig(result, *parents).pop(last)
        if change["op"] != "remove":
            *parents, last = _path(result, change["path"])
            dig(result, *parents)[last] = value
    return result


def patched_text(text: str, document: Document, patch: Patch) -> str:
    """Rewrites as little as it can, so comments and layout stay. `document` was read from `text`."""
    for change in patch:
        inside = {key: pointer(document.prefix) + change[key] for key in change.keys() & {"path", "from"}}
        text = _changed_text(text, document.number, change | inside)
    return text


def _path(data: Any, text: str) -> Path:
    path: list[str | int] = []
    for step in text.split("/")[1:]:
        path.append(int(step) if isinstance(dig(data, *path), list) else step.replace("~1", "/").replace("~0", "~"))
    return tuple(path)


@dataclass
class _Span:
    """Where a value stands in the text. An alias has no children: they stand at its anchor."""

    start: int
    end: int
    block: bool = False
    anchored: bool = False
    key: "_Span | None" = None
    children: dict[str | int, "_Span"] = field(default_factory=dict)


def _changed_text(text: str, number: int, change: Object) -> str:
    before = _data(text, number)
    after, root = patched(before, [change]), _spans(text)[number]
    paths = [_path(before, change[key]) for key in ("from", "path") if key in change]
    along = _spans_along(root, paths[0])
    # A change under an anchor reaches its aliases too, which hold the same mistake.
    shared = any(span.anchored for span in along)
    if text[root.start] != "{" or not _is_json(text) or change["op"] == "replace":
        for candidate in _edits(text, along, paths, after):
            with suppress(Refused):
                result = _data(candidate, number)
                if result == after or (shared and all(dig(result, *path) == dig(after, *path) for path in paths)):
                    return candidate
    whole = json.dumps(after, indent=2, ensure_ascii=False) if text[root.start] == "{" else write_documents(after)
    return _spliced(text, root.start, root.end, whole)


def _edits(text: str, along: list[_Span], paths: list[Path], after: Any) -> Iterator[str]:
    """Ways to make the change, the smallest first. The caller takes the first that reads back rightly."""
    path, target, last = paths[0], paths[-1], along[-1]
    if len(along) > len(path):
        if path != target and path[:-1] == target[:-1] and last.key:
            yield _spliced(text, last.key.start, last.key.end, _inline(target[-1]))
        elif path != target:
            yield from _moved(text, along, target)
        else:
            old = text[last.start : last.end] if along[-2].block else '""'
            yield _spliced(text, last.start, last.end, _inline(dig(after, *path), old))
            yield _without(text, last)
    elif last.block and last.children and (first := next(iter(last.children.values())).key):
        key = path[len(along) - 1]
        yield _with_entry(text, last, first, write_documents({key: dig(after, *path[: len(along)])}))
    for depth in range(len(along) - 1, 0, -1):
        if (span := along[depth]).key and along[depth - 1].block:
            entry = write_documents({path[depth - 1]: dig(after, *path[:depth])})
            yield _spliced(text, span.key.start, span.end, entry)


def _moved(text: str, along: list[_Span], target: Path) -> Iterator[str]:
    source, parents = along[-1], _spans_along(along[0], target[:-1])
    parent = parents[-1]
    if source.key and len(parents) == len(target) and parent.block:
        first = next(iter(parent.children.values())).key
        lines = text[source.key.start : _line_end(text, source.end)]
        entry = re.sub(rf"\n {{0,{_column(text, source.key.start)}}}", "\n", lines)
        # Whichever stands later is edited first, so that the other's offsets still hold.
        if first and source.start > parent.end:
            yield _with_entry(_without(text, source), parent, first, entry)
        elif first:
            yield _without(_with_entry(text, parent, first, entry), source)


def _with_entry(text: str, mapping: _Span, first_key: _Span, entry: str) -> str:
    end = _line_end(text, mapping.end)
    return text[:end] + _indented(f"\n{entry}", _column(text, first_key.start)) + text[end:]


def _without(text: str, span: _Span) -> str:
    start, end = (span.key or span).start, _line_end(text, span.end)
    line_start = start - _column(text, start)
    if span.key and text[line_start:start].strip():
        # It shares its line with a list's dash, which the next key takes over.
        return text[:start] + text[end:].lstrip()
    return text[:line_start] + text[end + 1 :]


def _spliced(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + _indented(new, _column(text, start)) + text[end:]


def _indented(lines: str, columns: int) -> str:
    return re.sub(r"\n(?=.)", "\n" + " " * columns, lines.removesuffix("\n"))


def _inline(value: Any, old: str = "") -> str:
    if isinstance(value, str) and not old.startswith('"') and "\n" not in value:
        return write_documents([value]).removeprefix("- ")
    # Text of several lines belongs in a block, so it is left to the edit that rewrites the whole entry.
    return old if isinstance(value, str) and old.startswith("|") else json.dumps(value, ensure_ascii=False)


def _column(text: str, offset: int) -> int:
    return offset - text.rfind("\n", 0, offset) - 1


def _line_end(text: str, offset: int) -> int:
    return found if (found := text.find("\n", offset)) >= 0 else len(text)


def _is_json(text: str) -> bool:
    with suppress(ValueError):
        return bool(json.loads(text))
    return False


def _data(text: str, number: int) -> Any:
    return next((document.data for document in read_documents(text) if document.number == number), None)


def _spans_along(root: _Span, path: Path) -> list[_Span]:
    """The root, and each value on the way for as long as it is written there."""
    along = [root]
    for step in path:
        if step not in along[-1].children:
            break
        along.append(along[-1].children[step])
    return along


def _spans(text: str) -> list[_Span]:
    starts = [0, *(found.end() for found in re.finditer("[\n\x85\u2028\u2029]", text)), len(text)]
    events = events_of(text)

    def offset(mark: Any) -> int:
        return min(starts[mark.line] + int(mark.column), len(text))

    def span_of(event: Any) -> _Span:
        span = _Span(offset(event.start_mark), offset(event.end_mark))
        span.anchored = bool(event.anchor) and not isinstance(event, yaml.AliasEvent)
        if not isinstance(event, yaml.CollectionStartEvent):
            span.end = span.start + len(text[span.start : span.end].rstrip())
            return span
        span.block = not event.flow_style
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            child = span_of(inner)
            if isinstance(event, yaml.MappingStartEvent):
                key, child = child, span_of(next(events))
                child.key = key
            span.children[getattr(inner, "value", "") if child.key else len(span.children)] = child
            span.end = child.end
        span.end = span.end if span.block else offset(inner.end_mark)
        return span

    return [span_of(next(events)) for event in events if isinstance(event, yaml.DocumentStartEvent)]
