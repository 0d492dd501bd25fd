"""A diagnosis as it is stored: which cause, not its sentence, so that each reader gets it in their own language."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from console.core.findings import Finding, Severity
from console.kube.objects import Object
from ray_mgmt.diagnosis.messages import TEXTS

LONGEST_EVIDENCE = 4000
_LONGEST_WORD = 200
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")

Signs = Iterable[tuple[str, str]]
"""Keys of TEXTS, each with a pattern whose named groups fill in the text. The first that matches decides."""


@dataclass(frozen=True)
class Cause:
    key: str
    """Of TEXTS. The part before a dot is the finding's code."""
    words: dict[str, str] = dataclasses.field(default_factory=dict)
    evidence: str = ""
    object: str = ""
    field: str = ""
    severity: Severity = Severity.ERROR

    @property
    def code(self) -> str:
        return self.key.partition(".")[0]

    def finding(self) -> Finding:
        """In the active language."""
        words = defaultdict(str, self.words)
        message, fix = (str(text) % words for text in TEXTS.get(self.key, TEXTS["unknown-failure"]))
        place: Object = {"object": self.object, "field": self.field, "evidence": self.evidence}
        return Finding(code=self.code, severity=self.severity, message=message, fix=fix, **place)

    def stored(self) -> Object:
        words = {name: _encodable(word[:_LONGEST_WORD]) for name, word in self.words.items()}
        cut = dataclasses.replace(self, words=words, evidence=_encodable(self.evidence[:LONGEST_EVIDENCE]))
        return dict(vars(cut))

    @classmethod
    def load(cls, stored: Object) -> "Cause":
        return dataclasses.replace(cls(**stored), severity=Severity(stored["severity"]))


def _encodable(text: str) -> str:
    """JSON from a user's image may hold half of a surrogate pair, which no database takes."""
    return text.encode(errors="replace").decode()


def recognise(signs: Signs, text: str, otherwise: str = "") -> tuple[str, dict[str, str]]:
    for key, pattern in signs:
        if found := re.search(pattern, text, re.MULTILINE):
            return key, {name: word for name, word in found.groupdict().items() if word}
    return otherwise, {}


def plain(text: str) -> str:
    return _COLOUR.sub("", text).replace("\r\n", "\n").strip("\n")


def ending(text: str, lines: int = 30) -> str:
    """The last lines of a log, short enough to leave room for a heading."""
    kept = [line[:500] for line in plain(text).splitlines()[-lines:]]
    while sum(len(line) + 1 for line in kept) > LONGEST_EVIDENCE - 500:
        kept.pop(0)
    return "\n".join(kept)


def lines_of(*parts: str) -> str:
    return "\n".join(filter(None, parts))
