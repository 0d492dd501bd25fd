"""One job: waiting for it, its log and its outputs."""

import codecs
import io
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin

from raydeck import downloads
from raydeck.connection import Connection, Retries, pause, wait_for_operation
from raydeck.errors import NotFound, RaydeckError, Refused, Unavailable, WaitTimeout
from raydeck.progress import counted, some_of
from raydeck.replies import JobDetail, Output, parse, parse_all
from raydeck.run_log import read_log

_STATUS_SECONDS = 2
_LONGEST_LINE = 2**20
_CAUSES_SHOWN = 8


def step(name: str) -> str:
    """A name as one step of a route."""
    if name in ("", ".", "..") or "/" in name:
        raise Refused(f"“{name}” cannot be a name.")
    return quote(name, safe="", errors="replace")


def namespace_route(cluster: str, namespace: str) -> str:
    return f"clusters/{step(cluster)}/namespaces/{step(namespace)}/"


class Job:
    """A RayJob, or a job that was sent to Ray directly. It may have been deleted. A Client makes these."""

    def __init__(self, connection: Connection, cluster: str, namespace: str, name: str) -> None:
        self.cluster, self.namespace, self.name = cluster, namespace, name
        self._connection, self._progress = connection, connection.progress
        self._namespace_route = namespace_route(cluster, namespace)
        self._route = f"{self._namespace_route}jobs/{step(name)}/"

    def __repr__(self) -> str:
        return f"<Job {self.cluster}/{self.namespace}/{self.name}>"

    def status(self) -> JobDetail:
        return self._read()

    def _read(self, **options: Any) -> JobDetail:
        reply = self._connection.call("GET", self._route, **options)
        return parse(JobDetail, reply | {"page": urljoin(self._connection.url, reply["page"])})

    def wait(self, timeout: float | None = None) -> JobDetail:
        """Until its last attempt has ended, however that went. Raises WaitTimeout after `timeout` seconds."""
        began = time.monotonic()
        while not (job := self._poll()).ended:
            if timeout is not None and time.monotonic() - began >= timeout:
                raise WaitTimeout(f"{self.name} is still {job.status} after {timeout:g} seconds.")
            pause(began, _STATUS_SECONDS)
        return job

    def logs(self, *, follow: bool = False, tail: int | None = None, attempt: int | None = None) -> Iterator[str]:
        """The lines of `log_bytes`, each with its end. One of more than a million characters comes in parts."""
        decoder, begun = codecs.getincrementaldecoder("utf-8")("replace"), ""
        for chunk in self.log_bytes(follow=follow, tail=tail, attempt=attempt):
            lines = io.StringIO(begun + decoder.decode(chunk), newline="\n").readlines()
            begun = lines.pop() if lines and lines[-1][-1] != "\n" and len(lines[-1]) < _LONGEST_LINE else ""
            yield from lines
        if last := begun + decoder.decode(b"", final=True):
            yield last

    def log_bytes(
        self, *, follow: bool = False, tail: int | None = None, attempt: int | None = None
    ) -> Iterator[bytes]:
        """What the latest attempt printed, or the one with that number, from 1.

        `follow` waits for it to start, and goes on through retries and preemptions until the last attempt has ended.
        """
        job = self._poll() if follow else self.status()
        if follow:
            if attempt and job.ended:
                self.run_route(job, attempt)
            first = attempt or max(len(job.runs), 1)
            yield from self._follow(job, set(job.runs[: first - 1]), tail)
        else:
            yield from filter(None, read_log(self._connection, self.run_route(job, attempt), follow=False, tail=tail))

    def _follow(self, job: JobDetail, done: set[str], tail: int | None) -> Iterator[bytes]:
        began, last_chunk = time.monotonic(), b"\n"
        while (run := next((run for run in job.runs if run not in done), None)) or not job.ended:
            if run:
                if number := job.runs.index(run):
                    self._progress.note(f"Attempt {number + 1}.")
                if not last_chunk.endswith(b"\n"):
                    yield (last_chunk := b"\n")
                for last_chunk in self._follow_run(run, tail):
                    yield last_chunk
                done.add(run)
                began, tail = time.monotonic(), None
            else:
                pause(began, _STATUS_SECONDS)
            job = self._poll()

    def _follow_run(self, run: str, tail: int | None) -> Iterator[bytes]:
        polled_at, route = time.monotonic(), f"{self._namespace_route}runs/{step(run)}/"
        try:
            for chunk in read_log(self._connection, route, follow=True, tail=tail):
                if chunk:
                    yield chunk
                if time.monotonic() - polled_at >= _STATUS_SECONDS:
                    # The log must not wait for this.
                    with suppress(Unavailable):
                        self._poll(Retries(self._connection, longest=0), timeout=5)
                    polled_at = time.monotonic()
        except NotFound as error:
            # It says why there is no log, as when the program never started.
            self._progress.note(str(error))

    def _poll(self, retries: Retries | None = None, **options: Any) -> JobDetail:
        retries = retries or Retries(self._connection, waited_for=True)
        job = self._read(retries=retries, **options)
        self._progress.status(job)
        return job

    def stop(self) -> None:
        """Returns once it has been told to. `wait` returns once it has."""
        key = {"Idempotency-Key": str(uuid.uuid4())}
        wait_for_operation(self._connection, self._connection.call("POST", f"{self._route}stop/", headers=key))

    def delete(self) -> bool:
        """Deletes its RayJob, and any Ray cluster of its own. False if that was gone already. It must have ended."""
        job = self.status()
        if not job.exists:
            return False
        if job.origin != "rayjob":
            raise Refused(f"{self.name} was sent straight to Ray, so it has no RayJob to delete.")
        if not job.ended:
            raise Refused(f"{self.name} is still {job.status}. Stop it first.")
        try:
            operation = self._connection.call("DELETE", f"{self._namespace_route}rayjobs/{step(self.name)}/")
        except NotFound:
            # The status may lag, or a request whose reply was lost has done it.
            return False
        wait_for_operation(self._connection, operation)
        return True

    def outputs(self, attempt: int | None = None) -> list[Output]:
        """What the latest attempt wrote under $RAYDECK_OUTPUT_DIR. It must have ended."""
        return self._outputs(attempt)[1]

    def _outputs(self, attempt: int | None) -> tuple[str, list[Output]]:
        job, began, has_said = self.status(), time.monotonic(), False
        route = f"{self.run_route(job, attempt)}outputs/"
        while (first := next(pages := self._connection.pages(route)))["state"] == "collecting":
            if not job.ended and attempt in (None, len(job.runs)):
                raise Refused(f"{self.name} is still {job.status}. Its outputs are collected when it ends.")
            if time.monotonic() - began > 2 and not has_said:
                has_said = True
                self._progress.note("Its outputs are being collected.")
            pause(began, _STATUS_SECONDS)
        for note in first["notes"]:
            self._progress.note(note)
        return route, [output for page in (first, *pages) for output in parse_all(Output, page["results"])]

    def download(self, to: str | os.PathLike[str], attempt: int | None = None) -> list[Path]:
        """Saves its outputs in a folder, in the place of any files of the same names, and returns their paths.

        If some cannot be had, it raises RaydeckError after saving the others.
        """
        route, outputs = self._outputs(attempt)
        saved, causes = [], defaultdict[str, list[str]](list)
        done, total = 0, sum(output.size for output in outputs)

        def on_bytes(count: int) -> None:
            self._progress.transfer("Downloading", done + count, total)

        for output in outputs:
            if (place := downloads.place_of(Path(to), output.path)) is None:
                causes[f"These cannot be files inside {to}."].append(output.path)
                continue
            try:
                # One on a volume or in a bucket may have been written again since it was listed.
                size = None if output.location else output.size
                downloads.save(self._connection, route + quote(output.path), place, size, on_bytes)
                saved.append(place)
            except Refused as refusal:
                if refusal.status not in (404, 409):
                    raise
                causes[str(refusal)].append(output.location or output.path)
            done += output.size
        if causes:
            left = (f"{cause} Not saved: {some_of(paths)}" for cause, paths in list(causes.items())[:_CAUSES_SHOWN])
            raise RaydeckError("\n".join([f"Only {len(saved):,} of {counted(len(outputs), 'file')} are saved.", *left]))
        return saved

    def download_code(self, file: str | os.PathLike[str], attempt: int | None = None) -> None:
        """Saves the code that ran, as a zip."""
        downloads.save(self._connection, f"{self.run_route(self.status(), attempt)}code/", Path(file), None)

    def run_route(self, job: JobDetail, attempt: int | None = None) -> str:
        """Under /api/v1/."""
        if not job.runs:
            raise NotFound(f"{self.name} has not run. Its status is {job.status}.")
        if attempt is not None and not 1 <= attempt <= len(job.runs):
            raise NotFound(f"{self.name} has no attempt {attempt}. Its latest is {len(job.runs)}.")
        return f"{self._namespace_route}runs/{step(job.runs[(attempt or 0) - 1])}/"
