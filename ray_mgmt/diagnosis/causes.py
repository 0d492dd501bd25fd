"""The causes in a diagnosis. Each is stored as a key with arguments, so that every reader gets their own language."""

import dataclasses
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from console.core.findings import Finding, Severity
from console.database.scrubbing import scrubbed_json
from console.kube.objects import Object
from ray_mgmt.diagnosis.messages import text_of

LONGEST_EVIDENCE = 8000
LONGEST_EXCEPTION = 2000
"""The most characters of an exception that a finding's message quotes."""
_LONGEST_WORD = 200
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")

Patterns = Iterable[tuple[str, str]]
"""Keys of TEXTS, each with a pattern whose named groups fill in the text. The first that matches decides."""


@dataclass(frozen=True)
class Cause:
    key: str
    """A key of TEXTS. The part before a dot is the finding's code."""
    words: dict[str, str] = dataclasses.field(default_factory=dict)
    """The values of the placeholders in its texts."""
    evidence: str = ""
    object: str = ""
    field: str = ""
    severity: Severity = Severity.ERROR

    @property
    def code(self) -> str:
        return self.key.partition(".")[0]

    def finding(self) -> Finding:
        """The cause as a finding, in the active language."""
        words = defaultdict(str, self.words)
        message, fix = (str(text) % words for text in text_of(self.key, has_evidence=bool(self.evidence)))
        details: Object = {"object": self.object, "field": self.field, "evidence": self.evidence}
        return Finding(code=self.code, severity=self.severity, message=message, fix=fix, **details)

    def stored(self) -> Object:
        """The cause as the database will return it.

        Otherwise one that quotes a NUL would look changed in every round.
        """
        limits = {"exception": LONGEST_EXCEPTION}
        words = {name: word[: limits.get(name, _LONGEST_WORD)] for name, word in self.words.items()}
        cut = dataclasses.replace(self, words=words, evidence=self.evidence[:LONGEST_EVIDENCE])
        return dict(json.loads(scrubbed_json(vars(cut), None)))

    @classmethod
    def load(cls, stored: Object) -> "Cause":
        return dataclasses.replace(cls(**stored), severity=Severity(stored["severity"]))


def first_match(patterns: Patterns, text: str, otherwise: str = "") -> tuple[str, dict[str, str]]:
    """The key of the first pattern that is found in the text, and its named groups."""
    for key, pattern in patterns:
        if found := re.search(pattern, text, re.MULTILINE):
            return key, {name: word for name, word in found.groupdict().items() if word}
    return otherwise, {}


def strip_ansi(text: str) -> str:
    return _COLOUR.sub("", text).replace("\r\n", "\n").strip("\n")


def last_lines(text: str, lines: int = 30, longest: int = 3500) -> str:
    """The last lines of a log, short enough to leave room for a heading."""
    kept = [line[:500] for line in strip_ansi(text).splitlines()[-lines:]]
    while sum(len(line) + 1 for line in kept) > longest:
        kept.pop(0)
    return "\n".join(kept)


def shortened(text: str, longest: int) -> str:
    """Cuts out the middle of a text, since an exception's reason may come last.

    It cuts between words, so that masking still works.
    """
    if len(text) <= longest:
        return text
    half = (longest - 3) // 2
    head, tail = text[:half], text[-half:]
    return f"{head.rpartition(' ')[0] or head} … {tail.partition(' ')[2] or tail}"


def join_lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))
