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
from ray_mgmt.diagnosis.causes import Cause, recognise

Subject = tuple[str, str, str]
"""A kind, a namespace and a name."""

MOST_KEPT = 2000
_LONGEST = 2000
_KINDS = (kinds.RAY_CLUSTER.name, kinds.RAY_JOB.name, kinds.RAY_SERVICE.name)
OF_A_WHOLE_PROGRAM = [
    ("crds-outdated", r'no matches for kind \\?"(?P<kind>Ray\w+)\\?" in version \\?"(?P<version>ray\.io/\w+)'),
    (
        "operator-forbidden",
        r'is forbidden: User \S+ cannot (?P<verb>list|watch) resource \\?"(?P<resource>[\w/.-]+)\\?"',
    ),
]


@dataclass(frozen=True)
class Complaint:
    subject: Subject
    text: str
    first: datetime
    last: datetime
    alike_since: datetime
    count: int = 1
    """Of the errors since then, which were all like this one. Others may have come before."""

    def is_repeating(self, now: datetime) -> bool:
        """The operator doubles its pause after each failure, so the next is due within the time they have taken."""
        return (now - self.last).total_seconds() <= min((self.last - self.first).total_seconds(), 1000) + 15


def read_line(line: str) -> tuple[Subject | None, str] | None:
    """Which object an error is about, and what it says. None for any other line."""
    if line.startswith("{"):
        fields = _fields(line)
        level, said = fields.get("level"), fields.get("msg")
    else:
        _time, level, *columns = [*line.split("\t"), ""]
        columns = list(filter(None, columns))
        fields = _fields(columns.pop()) if columns and columns[-1].startswith("{") else {}
        said = columns[-1] if columns else ""
    if str(level).lower() != "error":
        return None
    return _subject(fields), str(fields.get("error") or said)[:_LONGEST]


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


def _subject(fields: Object) -> Subject | None:
    kind = next((key for key in fields if key in _KINDS), None)
    named = fields[kind] if kind else fields
    if isinstance(named, str):
        named = dict(zip(("namespace", "name"), named.split("/"), strict=False))
    kind = kind or fields.get("reconciler kind") or fields.get("controllerKind")
    if kind in _KINDS and isinstance(named, dict) and named.get("namespace") and named.get("name"):
        return str(kind), str(named["namespace"]), str(named["name"])
    return None


def _gist(text: str) -> str:
    """Its beginning, without the quoted names and the numbers that may differ each time."""
    return re.sub(r'"[^"]*"|\d+', "", text)[:30]


def general_trouble(text: str) -> Cause | None:
    """Its evidence is put together anew, because the line may name other namespaces."""
    key, words = recognise(OF_A_WHOLE_PROGRAM, text)
    if key == "crds-outdated":
        return Cause(key, words, 'no matches for kind "{kind}" in version "{version}"'.format(**words))
    return Cause(key, words, 'is forbidden: cannot {verb} resource "{resource}"'.format(**words)) if key else None


class Complaints:
    """The latest about each object, for the objects most lately complained about."""

    def __init__(self) -> None:
        self.about: OrderedDict[Subject, Complaint] = OrderedDict()
        self.general: tuple[Cause, datetime] | None = None

    def hear(self, line: str, at: datetime) -> set[str | None]:
        """The namespaces that this is news for. None stands for all."""
        subject, text = read_line(line) or (None, "")
        if subject is None:
            # A line about an object quotes what users wrote, and must not speak for the whole operator.
            cause = None if "reconcileID" in line else general_trouble(text or line[:_LONGEST])
            self.general = (cause, at) if cause else self.general
            return {None} if cause else set()
        known = self.about.pop(subject, None)
        if known and at <= known.last:
            self.about[subject] = known
            return set()
        if known and known.is_repeating(at):
            since, count = (known.alike_since, known.count + 1) if _gist(text) == _gist(known.text) else (at, 1)
            self.about[subject] = replace(known, text=text, last=at, alike_since=since, count=count)
        else:
            self.about[subject] = Complaint(subject, text, at, at, at)
        if len(self.about) > MOST_KEPT:
            self.about.popitem(last=False)
        return {subject[1]}
