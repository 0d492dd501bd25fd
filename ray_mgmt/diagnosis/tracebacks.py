"""Reading Python's tracebacks out of a log in which Ray, torchrun and vLLM have mixed those of many processes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from ray_mgmt.diagnosis.causes import LONGEST_EVIDENCE, last_lines, shortened, strip_ansi

_LONGEST_IN_EVIDENCE = 5000
_MOST_FORWARDED = 50
_LONGEST_CAUSE = 12
_COMPARED = 40
_HEADING = "Traceback (most recent call last):"
_CAUSED = "The above exception was the direct cause of the following exception:"
_WHILE_HANDLING = "During handling of the above exception, another exception occurred:"
# Ray Train quotes each rank's traceback, less its middle.
_SNIPPET = re.compile(r"\[Rank [\d, ]+( Error Snippet)?\]:?")
_TRUNCATED = "... (Output truncated. See individual worker logs for full details) ..."
_EXCEPTION = re.compile(r"(?:\w+\.)*(?:_?[A-Z]\w*|(?<=\.)\w*error)(?:\(\w+(?:\(\w+\))?\))?(?:: .*|:)?")
_FRAME = re.compile(r' +File "(?P<file>.*)", line (?P<line>\d+)')
_INSIDE_RAY = re.compile(r"-packages/ray/|^python/ray/")
_LIBRARY = re.compile(r"/lib/python[\d.]*/|-packages/|^python/ray/|^<|\.p(yx|xi)$")
# Ray's `(Actor pid=7, ip=10.0.0.4) `, torchrun's `[rank0]: `, and vLLM's `ERROR 01-02 03:04:05 [core.py:9] `.
_PREFIX = re.compile(
    r"(?:\((?:[^\n]{0,200}? )??pid=\d+[^()\n]{0,80}\)(?: |$)|\((?:raylet|autoscaler)[^()\n]{0,80}\) |\[rank\d+\]: ?)*"
    r"(?P<logger>(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL) \d\d-\d\d [\d:.]{8,15} \[?[\w./-]{1,200}:\d+\](?: |$))?"
)
_REPEATED = re.compile(r" \[repeated \d+x across cluster\].*")
# A line that a logger or an exiting process wrote, and so no part of the exception before it.
_LOGGED = re.compile(
    r"\[?\d{4}-\d\d-\d\d[ T]\d\d:|\[?[DIWEF]\d{3,4} \d\d:|(DEBUG|INFO|WARNING|ERROR|CRITICAL)(:\w| \d)"
    r"|Exception ignored |\S{1,300}:\d+: \w*Warning: |Error in (atexit|sys\.excepthook)"
)
_GROUP_HEADING = f"+ Exception Group {_HEADING}"
_GROUP_MARGIN = re.compile(r" +(?:\| ?|\+(?:-\+)?-{16}(?P<member> \d+ )?.*)")
_IGNORED = ("Exception ignored ", "Error in atexit")
_NATIVE_FRAME = re.compile(r"frame #\d+: |Exception raised from \S+ at |<omitting python frames>")


@dataclass
class Frame:
    file: str
    line: str
    source: str = ""

    @property
    def is_own(self) -> bool:
        return not _LIBRARY.search(self.file)


@dataclass
class Raised:
    """One exception. Ray's wrappers count as exceptions too, and the one that they carry comes after them."""

    frames: list[Frame]
    lines: list[str]
    """The exception's type and its whole message."""
    start: int
    """Where its frames begin among its process's lines."""
    at: int
    was_handled: bool = False
    """Whether the next one arose while this one was being handled, without naming it as its cause."""

    @property
    def innermost(self) -> Frame:
        return self.frames[-1] if self.frames else Frame("<unknown>", "")

    @property
    def text(self) -> str:
        return "\n".join(line for line in self.lines if not _NATIVE_FRAME.match(line)).strip()


@dataclass
class Traceback:
    """A chain of exceptions from one process, in the order in which Python prints them."""

    lines: list[str]
    """All that its process wrote."""
    chain: list[Raised] = field(default_factory=list)
    is_truncated: bool = False

    @property
    def last(self) -> Raised:
        return self.chain[-1]

    @property
    def lines_since(self) -> int:
        """How far above the end its last exception begins. Indented lines and native frames are no later output."""
        later = self.lines[self.last.at + 1 :]
        return sum(bool(line[:1].strip()) and not _NATIVE_FRAME.match(line) for line in later)

    @property
    def is_ignored(self) -> bool:
        """Python prints those of `__del__` and `atexit` as it exits, after the one that ended the program."""
        start = self.chain[0].start
        return start > 0 and self.lines[start - 1].startswith(_IGNORED)

    @property
    def reasons(self) -> list[Raised]:
        """The exceptions that led to the last, and that one. A mistake in an `except` block has no such reason."""
        first = 0
        for index, (raised, following) in enumerate(zip(self.chain, self.chain[1:], strict=False), 1):
            innermost = following.innermost
            if raised.was_handled and innermost.is_own and not innermost.source.startswith("raise"):
                first = index
        return self.chain[first:]

    @property
    def own_frame(self) -> Frame | None:
        """The innermost frame that is in no library."""
        frames = (frame for raised in reversed(self.chain) for frame in reversed(raised.frames))
        return next((frame for frame in frames if frame.is_own), None)

    def evidence(self) -> str:
        """The last exception's message, under as many of the lines above it as fit."""
        message, above = shortened(self.last.text, _LONGEST_IN_EVIDENCE), self.lines[self.chain[0].start : self.last.at]
        shown = "\n".join(_without_rays_frames(above) if self.own_frame else above)
        return f"{last_lines(shown, 40, LONGEST_EVIDENCE - len(message) - 1)}\n{message}"


class Log:
    def __init__(self, text: str) -> None:
        self.lines: list[str] = []
        """The lines of all processes, without their prefixes. A line that is no error keeps its level."""
        self._writers: list[str] = []
        by_process = defaultdict[str, list[str]](list)
        for line in strip_ansi(text).splitlines():
            prefix = _PREFIX.match(line)
            assert prefix
            process = line[: prefix.start("logger")] + "logger" if prefix["logger"] else prefix[0]
            said = _REPEATED.sub("", line[prefix.end() :])
            by_process[process.strip()].append(said)
            self._writers.append(process.strip())
            self.lines.append(said if prefix["level"] in {None, "ERROR", "CRITICAL"} else f"{prefix['level']} {said}")
        self.own = [found for found in _tracebacks(by_process.pop("", [])) if not found.is_ignored]
        """The tracebacks of the process whose log this is."""
        forwarded = (found for lines in by_process.values() for found in _tracebacks(lines))
        self.forwarded = [found for found in forwarded if not found.is_ignored][-_MOST_FORWARDED:]
        """The tracebacks of the processes that it started, in the order in which these first wrote."""

    def in_full(self, traceback: Traceback) -> Traceback:
        """A worker's own copy of a traceback that Ray Train has cut, if the log has one."""
        ending = traceback.last.text[-_COMPARED:]
        copies = (
            found for found in self.forwarded[::-1] if found.last.text.endswith(ending) and not found.is_truncated
        )
        return next(copies, traceback) if traceback.is_truncated else traceback

    @property
    def statements(self) -> list[str]:
        """The log's lines, without stack frames and the code that these quote."""
        return self.last_statements(len(self.lines))

    def last_statements(self, most: int) -> list[str]:
        """The last `most` statements of each process. A process that went on for longer has got over earlier errors."""
        kept, in_frame = [], False
        for writer, line in zip(self._writers, self.lines, strict=True):
            in_frame = bool(_FRAME.match(line)) or (in_frame and line.startswith("    "))
            if not in_frame and not _NATIVE_FRAME.match(line):
                kept.append((writer, line))
        later, last = Counter(writer for writer, _line in kept), []
        for writer, line in kept:
            later[writer] -= 1
            if later[writer] < most:
                last.append(line)
        return last


def _without_groups(lines: list[str]) -> Iterator[str]:
    """The members of an ExceptionGroup become links of its chain, without the margin that Python draws beside them."""
    in_group = False
    for line in lines:
        if margin := in_group and _GROUP_MARGIN.match(line):
            yield _CAUSED if margin["member"] else line[margin.end() :]
        else:
            in_group = line.endswith(_GROUP_HEADING)
            yield line.lstrip(" +") if in_group else line


def _tracebacks(lines: list[str]) -> Iterator[Traceback]:
    lines = list(_without_groups(lines))
    found, frames, start = Traceback(lines), list[Frame](), None
    raised: Raised | None = None
    is_linked = False
    for index, line in enumerate(lines):
        if frame := _FRAME.match(line):
            # Frames straight after a message are a task's, whose heading Ray has replaced.
            is_linked = is_linked or raised is not None
            frames.append(Frame(frame["file"], frame["line"]))
            raised, start = None, index if start is None else start
        elif frames and line.startswith(" "):
            frames[-1].source = frames[-1].source or line.strip()
        elif _EXCEPTION.fullmatch(line[:1000]) and (frames or (raised is None and _opens_a_chain(lines, index))):
            if found.chain and not is_linked:
                yield found
                found = Traceback(lines)
            raised = Raised(frames, [line], index if start is None else start, index)
            found.chain.append(raised)
            # A type with no colon has no message. A heading in the message opens the traceback that it carries.
            frames, start, is_linked = [], None, line.endswith(_HEADING)
            raised = raised if ":" in line else None
        elif line == _TRUNCATED and found.chain:
            frames, start, raised, found.is_truncated = [], None, found.last, True
            raised.lines.append("...")
        elif (line in {_CAUSED, _WHILE_HANDLING} or _SNIPPET.fullmatch(line)) and found.chain:
            found.last.was_handled, is_linked = line == _WHILE_HANDLING, True
            # What a rank died of has no traceback, and stays in the message.
            raised = found.last if _SNIPPET.fullmatch(line) else None
        elif line.endswith(_HEADING):
            # PyTorch's DataLoader passes on an `Original Traceback`.
            is_linked = is_linked or (raised is not None and (line != _HEADING or raised.text.endswith(":")))
            frames, start, raised = [], index, None
        elif line and (frames or _LOGGED.match(line)):
            frames, start, raised, is_linked = [], None, None, False
        elif raised:
            raised.lines.append(line)
    if found.chain:
        yield found


def _opens_a_chain(lines: list[str], index: int) -> bool:
    """Whether an exception with no frames is the cause of another. huggingface_hub drops those of what it retries."""
    if not re.match(r"[\w.]+(Error|Exception)\b", lines[index]):
        return False
    following = takewhile(lambda line: not line.endswith(_HEADING), lines[index + 1 : index + _LONGEST_CAUSE])
    return any(line in {_CAUSED, _WHILE_HANDLING} for line in following)


def _without_rays_frames(traceback: list[str]) -> Iterator[str]:
    """Replaces Ray's own frames with an ellipsis, since they would push the user's out of sight."""
    skipping = False
    for line in traceback:
        frame = _FRAME.match(line)
        is_rays = bool(_INSIDE_RAY.search(frame["file"])) if frame else skipping and line.startswith(" ")
        if not (is_rays and skipping):
            yield "  ..." if is_rays else line
        skipping = is_rays
