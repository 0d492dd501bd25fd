"""The errors in the operator's log, which is JSON or zap's `console` encoding.

One log covers every namespace. So a line counts only for the object that its own fields name, and of a line that names
none, only a few recognised words are kept.
"""

import json
import re
from collections import OrderedDict
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from console.kube import kinds
from console.kube.objects import Object
from ray_mgmt.diagnosis.causes import Cause, first_match

ObjectRef = tuple[str, str, str]
"""A kind, a namespace and a name."""

MOST_KEPT = 2000
_LONGEST = 2000
_KINDS = (kinds.RAY_CLUSTER.name, kinds.RAY_JOB.name, kinds.RAY_SERVICE.name)
PROGRAM_ERRORS = [
    ("crds-outdated", r'no matches for kind \\?"(?P<kind>Ray\w+)\\?" in version \\?"(?P<version>ray\.io/\w+)'),
    (
        "operator-forbidden",
        r'is forbidden: User \S+ cannot (?P<verb>list|watch) resource \\?"(?P<resource>[\w/.-]+)\\?"',
    ),
]


@dataclass(frozen=True)
class LoggedError:
    """An error that the operator has logged about one object, once or repeatedly."""

    ref: ObjectRef
    text: str
    first: datetime
    last: datetime
    same_since: datetime
    count: int = 1
    """How many like it have come in a row since `same_since`. Different ones may have come before."""

    def is_repeating(self, now: datetime) -> bool:
        """The operator doubles its pause after each failure, so the next is due within the time they have taken."""
        return (now - self.last).total_seconds() <= min((self.last - self.first).total_seconds(), 1000) + 15


def read_line(line: str) -> tuple[ObjectRef | None, str] | None:
    """Which object an error is about, and what it says. None for any other line."""
    if line.startswith("{"):
        fields = _fields(line)
        level, message = fields.get("level"), fields.get("msg")
    else:
        _time, level, *columns = [*line.split("\t"), ""]
        columns = list(filter(None, columns))
        fields = _fields(columns.pop()) if columns and columns[-1].startswith("{") else {}
        message = columns[-1] if columns else ""
    if str(level).lower() != "error":
        return None
    return _object_ref(fields), str(fields.get("error") or message)[:_LONGEST]


def _fields(text: str) -> Object:
    """A key can come twice. The first is the logger's own, and says what is being reconciled."""

    def first_wins(pairs: list[tuple[str, Any]]) -> Object:
        fields: Object = {}
        for key, value in pairs:
            fields.setdefault(key, value)
        return fields

    try:
        return dict(json.loads(text, object_pairs_hook=first_wins))
    except (ValueError, RecursionError):
        return {}


def _object_ref(fields: Object) -> ObjectRef | None:
    kind = next((key for key in fields if key in _KINDS), None)
    named = fields[kind] if kind else fields
    if isinstance(named, str):
        named = dict(zip(("namespace", "name"), named.split("/"), strict=False))
    kind = kind or fields.get("reconciler kind") or fields.get("controllerKind")
    if kind in _KINDS and isinstance(named, dict) and named.get("namespace") and named.get("name"):
        return str(kind), str(named["namespace"]), str(named["name"])
    return None


def _fingerprint(text: str) -> str:
    """The start of an error's text, without the quoted names and the numbers that may differ each time."""
    return re.sub(r'"[^"]*"|\d+', "", text)[:30]


def _operator_wide_cause(text: str) -> Cause | None:
    """An error of the whole operator. The evidence is rebuilt, because the line may name other namespaces."""
    key, words = first_match(PROGRAM_ERRORS, text)
    if key == "crds-outdated":
        return Cause(key, words, 'no matches for kind "{kind}" in version "{version}"'.format(**words))
    return Cause(key, words, 'is forbidden: cannot {verb} resource "{resource}"'.format(**words)) if key else None


class LoggedErrors:
    """One operator's latest error about each object, for the MOST_KEPT objects with the most recent errors."""

    def __init__(self) -> None:
        self.about: OrderedDict[ObjectRef, LoggedError] = OrderedDict()
        self.general: tuple[Cause, datetime] | None = None

    def record(self, line: str, at: datetime) -> set[str | None]:
        """Records a log line, and returns the namespaces to diagnose again. None stands for all."""
        ref, text = read_line(line) or (None, "")
        if ref is None:
            # A line about an object quotes what users wrote, and must not speak for the whole operator.
            cause = None if "reconcileID" in line else _operator_wide_cause(text or line[:_LONGEST])
            self.general = (cause, at) if cause else self.general
            return {None} if cause else set()
        known = self.about.pop(ref, None)
        if known and at <= known.last:
            self.about[ref] = known
            return set()
        if known and known.is_repeating(at):
            is_same = _fingerprint(text) == _fingerprint(known.text)
            since, count = (known.same_since, known.count + 1) if is_same else (at, 1)
            self.about[ref] = replace(known, text=text, last=at, same_since=since, count=count)
        else:
            self.about[ref] = LoggedError(ref, text, at, at, at)
        if len(self.about) > MOST_KEPT:
            self.about.popitem(last=False)
        return {ref[1]}
