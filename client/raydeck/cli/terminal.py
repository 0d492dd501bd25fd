"""Progress and errors on stderr, results on stdout. Text from a job or a cluster cannot steer the terminal."""

import codecs
import json
import re
import shlex
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, is_dataclass, replace
from typing import TYPE_CHECKING, Any

import click

from raydeck.cli.job_options import in_terms_of_options
from raydeck.errors import RaydeckError
from raydeck.progress import Progress
from raydeck.replies import Applied, Finding, JobDetail, JobStatus

if TYPE_CHECKING:
    import rich.progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# Colours and progress bars pass. Other sequences can set the title or the clipboard, or type an answer.
_CONTROL_IN_A_LOG = re.compile(r"\x1b(?!\[[0-9;]{0,40}[mKAB])|[\x00-\x07\x0b-\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f]")
_BEGUN_SEQUENCE = re.compile(r"\x1b(\[[0-9;]{0,40})?\Z")
_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_EVIDENCE_LINES = 12
_LOG_TAIL_BYTES = 2**16
_BAR_FROM_BYTES = 2**20


def printable(text: str) -> str:
    return _CONTROL.sub(_escaped, text)


def _escaped(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


class Terminal(Progress):
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.written: Mapping[str, str] | None = None
        """Where the user gave each field of a job, if the command takes such fields."""
        self.job: tuple[str, str, str] | None = None
        """The cluster, namespace and name of the job that goes on if the command ends now."""
        self.job_exists = False
        self._bar: rich.progress.Progress | None = None
        self._said: dict[str, str] = {}
        self._findings: set[str] = set()
        self._causes: set[tuple[str, str]] = set()
        self._run: str | None = None
        self._inside_a_line = False
        self._log_tail = b""
        self._is_printing_log = False

    def say(self, text: str, colour: str | None = None) -> None:
        self._end_bar()
        if self._inside_a_line:
            click.echo(err=True)
            self._inside_a_line = False
        click.secho(printable(text), err=True, fg=colour)

    def note(self, text: str) -> None:
        self.say(text, "cyan")

    def finding(self, finding: Finding) -> None:
        """Only once, since each pod may have the same."""
        if (text := finding_text(finding, self.written)) not in self._findings:
            self._findings.add(text)
            if self._is_in_log(finding.evidence):
                text = finding_text(replace(finding, evidence=""), self.written)
            self.say(text, _COLOURS.get(finding.severity))

    def _is_in_log(self, evidence: str) -> bool:
        """Whether it was just printed, as a traceback is. The console takes colours out, and marks cuts with dots."""
        printed = click.unstyle(self._log_tail.decode(errors="replace"))
        parts = (part for line in evidence.splitlines()[-_EVIDENCE_LINES:] for part in line.split("…"))
        return all(part.strip(" .") in printed for part in parts)

    def error(self, error: RaydeckError) -> None:
        for finding in error.findings:
            self.finding(finding)
        if not error.findings:
            self.say(f"error: {error}", "red")
        if self.as_json:
            self.print_json({"error": str(error), "findings": error.findings})

    def applying(self, applied: Applied) -> None:
        for finding in applied.findings:
            self.finding(finding)
        for change in [] if self.as_json else applied.changes:
            click.secho(printable(f"{change.kind} {change.namespace}/{change.name}: {change.action}"), bold=True)
            for line in change.diff.splitlines():
                click.secho(printable(line), fg=_DIFF_COLOURS.get(line[:1]))

    def submitting(self, cluster: str, namespace: str, name: str) -> None:
        self.job = (cluster, namespace, name)

    def say_how_to_come_back(self) -> None:
        assert self.job
        cluster, namespace, name = map(shlex.quote, self.job)
        place = f"--cluster {cluster} --namespace {namespace}"
        state = "Detached. The job goes on." if self.job_exists else "The job may have been submitted."
        commands = [
            f"  Follow it:  raydeck job logs {name} --follow {place}",
            f"  Stop it:    raydeck job stop {name} {place}",
        ]
        self.say("\n".join([state, *(commands if self.job[2] else [f"  Look for it:  raydeck job list {place}"])]))

    def status(self, job: JobDetail) -> None:
        """Says only what is new."""
        self.job_exists = True
        lines = {"status": "" if job.ended else f"Status: {status_text(job)}", "pods": "" if job.ended else _pods(job)}
        for subject, line in lines.items():
            if line and self._said.get(subject) != line:
                self.note(line)
        self._said = lines
        if job.run != self._run:
            self._run, self._causes, self._findings = job.run, set(), set()
        if job.ended and self._is_printing_log:
            # Why it failed comes after the rest of its log.
            return
        # The numbers in a message may tick, as how long something has waited.
        for finding in job.findings:
            if (cause := (finding.code, re.sub(r"\d+", "", finding.message))) not in self._causes:
                self._causes.add(cause)
                self.finding(finding)

    def transfer(self, title: str, done: int, total: int) -> None:
        if total < _BAR_FROM_BYTES or not sys.stderr.isatty():
            return
        if self._bar is None:
            from rich import console, progress

            columns = (title, progress.BarColumn(), progress.DownloadColumn(True), progress.TransferSpeedColumn())
            self._bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            self._bar.add_task(title, total=total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done)
        if done >= total:
            self._end_bar()

    def _end_bar(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def print_log(self, chunks: Iterable[bytes], *, err: bool = False) -> None:
        """Byte for byte, unless it goes to a terminal."""
        is_terminal = (sys.stderr if err else sys.stdout).isatty()
        decoder, held = codecs.getincrementaldecoder("utf-8")("replace"), ""
        # A log that goes to a file is not before the eyes of whoever reads the findings.
        is_with_findings = is_terminal == sys.stderr.isatty()
        self._is_printing_log = True
        for chunk in chunks:
            if is_with_findings:
                self._log_tail = (self._log_tail + chunk)[-_LOG_TAIL_BYTES:]
            if is_terminal:
                text = held + decoder.decode(chunk)
                held = begun[0] if (begun := _BEGUN_SEQUENCE.search(text)) else ""
                click.echo(_CONTROL_IN_A_LOG.sub(_escaped, text.removesuffix(held)), nl=False, err=err)
            else:
                click.echo(chunk, nl=False, err=err)
            # Also in a pipe, since CI shows stdout and stderr as one text.
            self._inside_a_line = not chunk.endswith(b"\n")
        self._is_printing_log = False

    def print_json(self, value: object, indent: int | None = 2) -> None:
        click.echo(json.dumps(value, indent=indent, default=_plain))

    def print_table(self, rows: Sequence[Sequence[str]]) -> None:
        """With spaces alone, and nothing cut short, so that grep and awk can read it."""
        from rich.cells import cell_len

        cells = [[" ".join(printable(cell).split()) or "-" for cell in row] for row in rows]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            click.echo("  ".join(padded).rstrip())


def _plain(value: Any) -> object:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)


def finding_text(finding: Finding, written: Mapping[str, str] | None = None) -> str:
    """With `written`, it is in terms of a job's options."""
    if finding.file:
        place, fix = ": ".join(filter(None, [f"{finding.file}:{finding.line}", finding.field])), finding.fix
    elif written is None:
        place, fix = ": ".join(filter(None, [finding.object, finding.field])), finding.fix
    else:
        place, fix = in_terms_of_options(finding, written)
    lines = [": ".join(filter(None, [finding.severity, place, finding.message])), *([f"  Fix: {fix}"] if fix else [])]
    if finding.evidence:
        lines.append(textwrap.indent("\n".join(finding.evidence.splitlines()[-_EVIDENCE_LINES:]), "  | "))
    return "\n".join(lines)


def status_text(job: JobStatus) -> str:
    return f"{job.status}, number {job.queue_position} in line" if job.queue_position else job.status


def duration_text(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
    )


def _pods(job: JobDetail) -> str:
    counts = Counter(pod.status for pod in job.pods)
    return f"Pods: {', '.join(f'{count} {status}' for status, count in sorted(counts.items()))}" if counts else ""
