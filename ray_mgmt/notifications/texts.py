"""The words of a message, in the active language and within a service's limit."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.utils import translation

from console.core.messages import gettext as _
from ray_mgmt.diagnosis.causes import strip_ansi
from ray_mgmt.notifications.models import Event, StoredFinding, Topic

_MOST_GROUPS = 10
_NAMES_IN_A_GROUP = 5
_EVIDENCE_LINES, _FOLDED_EVIDENCE_LINES = 12, 3
# With the marks that reverse the direction of text, which could make a line read as something else.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Escape = Callable[[str], str]


@dataclass(frozen=True)
class Item:
    """One event, as the destination may see it."""

    topic: str
    status: str
    cluster: str
    namespace: str
    name: str
    owner: str
    at: datetime
    title: str
    url: str
    findings: list[StoredFinding]

    @classmethod
    def of(cls, event: Event, console_url: str, *, masked: bool) -> "Item":
        stored = event.masked_findings if masked else event.findings
        return cls(
            topic=event.topic,
            status=event.status,
            cluster=event.cluster.name,
            namespace=event.namespace,
            name=event.name,
            owner=event.owner,
            at=event.at,
            title=title_of(event),
            url=console_url + event.path,
            findings=stored.get(translation.get_language()) or stored.get(settings.LANGUAGE_CODE, []),
        )


@dataclass(frozen=True)
class Text:
    title: str
    """One line."""
    body: str


def title_of(event: Event) -> str:
    match event.topic, event.status:
        case Topic.JOB_WAITING, _status:
            title = _("Job %(name)s on %(cluster)s has waited for over %(minutes)d min")
        case Topic.SCHEDULE_MISSED, _status:
            title = _("Schedule %(name)s on %(cluster)s missed a run")
        case Topic.SERVICE_UNHEALTHY, _status:
            title = _("Service %(name)s on %(cluster)s is unhealthy")
        case Topic.ADDON_DEGRADED, _status:
            title = _("Add-on %(name)s on %(cluster)s is degraded")
        case Topic.JOB_FAILED, "deleted":
            title = _("Job %(name)s on %(cluster)s has gone, and may have failed")
        case Topic.JOB_FAILED, _status:
            title = _("Job %(name)s on %(cluster)s failed")
        case _topic, "succeeded":
            title = _("Job %(name)s on %(cluster)s succeeded")
        case _topic, "deleted":
            title = _("Job %(name)s on %(cluster)s was deleted before it ended")
        case _other:
            title = _("Job %(name)s on %(cluster)s was stopped")
    name = f"{event.namespace}/{event.name}" if event.namespace else event.name
    return one_line(title % {"name": name, "cluster": event.cluster.name, "minutes": event.wait_minutes})


def one_line(text: str) -> str:
    return " ".join(_printable(text).split())


def compose(items: Sequence[Item], limit: int, escape: Escape) -> Text:
    """Title and body take at most `limit` bytes together. Links are never cut. No items make a test message."""
    if not items:
        return Text(_("Test message from Raydeck"), _("This channel works."))
    title = _cut(escape(items[0].title if len(items) == 1 else _folded_title(items)), limit // 4)
    room = limit - _size(title) - 1
    return Text(title, _single(items[0], room, escape) if len(items) == 1 else _folded(items, room, escape))


def _folded_title(items: Sequence[Item]) -> str:
    failed = sum(item.topic == Topic.JOB_FAILED and item.status != "deleted" for item in items)
    if failed == len(items):
        return _("%(count)d jobs failed") % {"count": failed}
    return _("%(count)d notifications; failed jobs: %(failed)d") % {"count": len(items), "failed": failed}


def _explanation(finding: StoredFinding, room: int, escape: Escape) -> list[str]:
    cause = _("Cause: %(text)s") % {"text": escape(one_line(finding["message"]))}
    fix = _("Fix: %(text)s") % {"text": escape(one_line(finding["fix"]))}
    return [_cut(cause, room // 2), *([_cut(fix, room // 2)] if finding["fix"] else [])]


def _single(item: Item, room: int, escape: Escape) -> str:
    """The causes and their fixes, as much of the first one's evidence as fits, and the link."""
    lines: list[str] = []
    room -= _size(item.url) + 2
    for finding in item.findings:
        more = _explanation(finding, room - 2, escape)
        if lines and _size(*lines, *_explanation(finding, 2 * room, escape)) > room:
            break
        lines += more
    quoted = _quoted_evidence(item, _EVIDENCE_LINES, room - _size(*lines) - 1, escape)
    return "\n".join([*lines, *quoted, item.url])


def _quoted_evidence(item: Item, most: int, room: int, escape: Escape) -> list[str]:
    """As many of its last lines as fit."""
    evidence = _printable(item.findings[0]["evidence"]).splitlines()[-most:] if item.findings else []
    # Marked as a quotation, so that a job's output cannot pass for the console's own lines.
    quoted = [f"| {escape(line)}" for line in evidence]
    while quoted and _size(*quoted) > room:
        quoted.pop(0)
    return quoted


def _folded(items: Sequence[Item], room: int, escape: Escape) -> str:
    """One paragraph for the events that share a cause; failures first, and of those the most common."""
    groups = defaultdict[tuple[str, ...], list[Item]](list)
    for item in items:
        # The jobs of a sweep differ in their own names and in numbers.
        code, message = (item.findings[0]["code"], item.findings[0]["message"]) if item.findings else ("", "")
        groups[item.topic, item.status, code, re.sub(r"\d+", "", message.replace(item.name, ""))].append(item)
    ordered = sorted(groups.values(), key=lambda group: (group[0].topic == Topic.JOB_ENDED, -len(group)))
    paragraphs: list[str] = []
    left, room = len(items), room - _size(_others(len(items))) - 2
    for group in ordered[:_MOST_GROUPS]:
        paragraph = _paragraph(group, room, escape)
        if paragraphs and _size(*paragraphs, paragraph) + len(paragraphs) > room:
            break
        paragraphs.append(paragraph)
        left -= len(group)
    # Evidence gets what room is left, so that it crowds out no cause.
    for index, group in enumerate(ordered[: len(paragraphs)]):
        spare = room - _size(*paragraphs) - len(paragraphs) - 1
        evidence = _quoted_evidence(group[0], _FOLDED_EVIDENCE_LINES, spare, escape)
        paragraphs[index] = _paragraph(group, room, escape, evidence)
    return "\n\n".join([*paragraphs, *([_others(left)] if left else [])])


def _paragraph(group: list[Item], room: int, escape: Escape, evidence: Sequence[str] = ()) -> str:
    first, *rest = group
    lines = [_cut(escape(first.title), room // 6)]
    lines += _explanation(first.findings[0], room // 3, escape) if first.findings else []
    lines += [*evidence, first.url]
    if rest:
        names = ", ".join(escape(one_line(item.name)) for item in rest[:_NAMES_IN_A_GROUP])
        names += ", …" if len(rest) > _NAMES_IN_A_GROUP else ""
        lines.append(_cut(_("%(count)d more like it: %(names)s") % {"count": len(rest), "names": names}, room // 6))
    return "\n".join(lines)


def _others(count: int) -> str:
    return _("Not listed here: %(count)d.") % {"count": count}


def _printable(text: str) -> str:
    return _CONTROLS.sub(" ", strip_ansi(text))


def _size(*lines: str) -> int:
    return sum(len(line.encode()) + 1 for line in lines) - 1


def _cut(text: str, size: int) -> str:
    return text if _size(text) <= size else text.encode()[: max(size - 3, 0)].decode(errors="ignore") + "…"
