"""How two sets of files differ, in bounded time."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ray_mgmt.run_code.files import File

MOST_FILES = 200
# Finding a difference can take time with the square of the lines.
_MOST_LINES, _MOST_LINES_IN_ALL = 5000, 30_000

Differ = Callable[[str, str], list[str]]


@dataclass(frozen=True)
class FileChange:
    path: str
    change: str
    """`added`, `removed` or `changed`."""
    diff: list[str]
    """Empty if the file is not text, or is too long."""


def unified_diff(before: str, after: str) -> list[str]:
    return list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]


def bounded_diff(before: str | None, after: str | None, differ: Differ) -> list[str]:
    """Empty if either is not text, or is too long."""
    if before is None or after is None or max(before.count("\n"), after.count("\n")) > _MOST_LINES:
        return []
    return [line[:1000] for line in differ(before, after)]


def file_changes(old: Mapping[str, File], new: Mapping[str, File], differ: Differ) -> tuple[int, list[FileChange]]:
    """How many files differ, and the first of them."""
    paths = [path for path in sorted(old.keys() | new.keys()) if old.get(path) != new.get(path)]
    changes, lines_left = [], _MOST_LINES_IN_ALL
    for path in paths[:MOST_FILES]:
        before, after = (_text(side.get(path)) if lines_left > 0 else None for side in (old, new))
        lines_left -= sum(min((text or "").count("\n"), _MOST_LINES) for text in (before, after))
        change = "added" if path not in old else "removed" if path not in new else "changed"
        changes.append(FileChange(path, change, bounded_diff(before, after, differ)))
    return len(paths), changes


def _text(file: File | None) -> str | None:
    return file.text() if file else ""
