"""`raydeck job ...`"""

import os
import shlex
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from raydeck.cli.job_options import JobCommand, as_written, pair
from raydeck.cli.program import FAILED, Session, with_session
from raydeck.cli.terminal import Terminal, duration_text, finding_text, printable, status_text
from raydeck.config import read_project_file
from raydeck.errors import RaydeckError
from raydeck.progress import counted, size_text
from raydeck.replies import JobDetail, JobStatus, Size

if TYPE_CHECKING:
    from raydeck.job import Job

_COMPLETED_NAMES = 100
_DIAGNOSIS_SECONDS = 5


def _job_names(ctx: click.Context, _argument: click.Parameter, begun: str) -> list[str]:
    try:
        session = Session(ctx.params.get("cluster"), ctx.params.get("namespace"), Terminal(as_json=False))
        client = session.client(retry_for=0)
        client.connection.timeout = 3
        names = [job.name for job in client.jobs(search=begun or None, limit=_COMPLETED_NAMES)]
    except RaydeckError:
        return []
    # A job that is sent to Ray directly may have any name, and a shell takes a completion as it is.
    return [name for name in dict.fromkeys(names) if name.startswith(begun) and shlex.quote(name) == name]


_name = click.argument("job_name", metavar="NAME", shell_complete=_job_names)
_attempt = click.option("--attempt", type=click.IntRange(1), metavar="N", help="Not the latest attempt, but this one.")


def _starting(command: Callable[..., None]) -> Callable[..., None]:
    """What `submit` and `rerun` share."""
    for parameter in (
        click.option("--idempotency-key", metavar="KEY", help="For 24 hours, the same key gives the same job."),
        click.option("--follow-links", is_flag=True, help="Also send what links lead to outside the folder."),
        click.option("--no-wait", is_flag=True, help="Print the job's name once it exists, and end."),
    ):
        command = parameter(command)
    return command


@click.group()
def job() -> None:
    """Submit, follow, stop, rerun and delete jobs, and fetch their outputs."""


@job.command(cls=JobCommand, context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, metavar="[--] COMMAND...")
@click.option("--dir", "folder", type=click.Path(file_okay=False), help="The folder to send. By default this one.")
@click.option("--no-upload", is_flag=True, help="Send no folder, since the code is in the image or on a volume.")
@_starting
@with_session
def submit(session: Session, command: tuple[str, ...], no_upload: bool, no_wait: bool, **given: Any) -> int:
    """Run a command in a copy of a folder, and print its log.

    The exit code is 0 if the job succeeded, 1 if not, and 2 if it was refused. Ctrl-C detaches. The folder's
    raydeck.toml can hold the command and the options.

    \b
      raydeck job submit --workers 2 --worker-memory 8Gi -- python train.py
    """
    client = session.client(project=None)
    session.terminal.written = as_written(_given(given), read_project_file(Path(given["folder"] or ".")))
    started = client.submit(_command(command), send_folder=False if no_upload else None, **_given(given))
    return _started(session.terminal, started, no_wait)


@job.command(cls=JobCommand)
@_name
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--dir", "folder", type=click.Path(file_okay=False), help="Send this folder in the place of its code.")
@_starting
@with_session
def rerun(session: Session, job_name: str, command: tuple[str, ...], no_wait: bool, **given: Any) -> int:
    """Run a job again, also a deleted one, with any changes."""
    session.terminal.written = as_written(_given(given))
    return _started(session.terminal, session.client().rerun(job_name, _command(command), **_given(given)), no_wait)


def _command(words: tuple[str, ...]) -> str | tuple[str, ...]:
    """A single word is a line for a shell, as with ssh."""
    return words[0] if len(words) == 1 else words


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _started(terminal: Terminal, started: "Job", no_wait: bool) -> int:
    terminal.job_exists = True
    terminal.note(f"Submitted {started.name} to {started.cluster}/{started.namespace}.")
    if not no_wait:
        # With --json, stdout is for the result.
        terminal.print_log(started.log_bytes(follow=True, attempt=1), err=terminal.as_json)
        return _ended(terminal, started)
    if terminal.as_json:
        terminal.print_json(started.status())
    else:
        click.echo(started.name)
    return 0


def _ended(terminal: Terminal, followed: "Job", *, as_json: bool | None = None) -> int:
    last, deadline = followed.wait(), time.monotonic() + _DIAGNOSIS_SECONDS
    # The console finds a failure's cause a moment after it hears of the failure.
    while last.status == "failed" and last.exists and not last.findings and time.monotonic() < deadline:
        time.sleep(0.2)
        last = followed.wait()
    after = f" after {duration_text(last.duration)}" if last.duration is not None else ""
    terminal.say(f"{last.name}: {last.status}{after}. {last.page}".strip(), "green" if last.succeeded else "red")
    if terminal.as_json if as_json is None else as_json:
        terminal.print_json(last)
    return 0 if last.succeeded else FAILED


def _labels(_ctx: click.Context, _option: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    try:
        return dict(map(pair, items))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@job.command("list")
@click.option("--status", metavar="STATUS", help="Such as running, queued or failed.")
@click.option("--mine", is_flag=True, help="Only your own.")
@click.option("--label", "labels", metavar="KEY=VALUE", multiple=True, callback=_labels, help="Repeatable.")
@click.option("--search", metavar="TEXT", help="A part of the name.")
@click.option("-A", "--all-namespaces", is_flag=True, help="In every namespace that you may see.")
@click.option("--limit", type=click.IntRange(1), metavar="N", default=50, show_default=True, help="At most this many.")
@with_session
def list_jobs(session: Session, limit: int, **filters: Any) -> None:
    """List jobs, newest first."""
    terminal, found = session.terminal, list(session.client().jobs(limit=limit + 1, **filters))
    if terminal.as_json:
        terminal.print_json(found[:limit])
    elif found:
        rows = [_columns(each) for each in found[:limit]]
        terminal.print_table([[heading.upper() for heading in rows[0]], *(list(row.values()) for row in rows)])
    if not found or len(found) > limit:
        terminal.note(f"These are the newest {limit}. --limit shows more." if found else "There are no such jobs.")


def _columns(each: JobStatus) -> dict[str, str]:
    created = datetime.fromisoformat(each.created_at.replace("Z", "+00:00")).astimezone()
    return {
        "Name": each.name,
        "Namespace": each.namespace,
        "Status": f"{each.status}({each.queue_position})" if each.queue_position else each.status,
        "Owner": each.owner,
        "Created": created.strftime("%Y-%m-%d %H:%M"),
        "Duration": duration_text(each.duration),
        "GPUs": f"{each.gpus:g}" if each.gpus else "",
        "Size": _size(each.size) if each.size else "",
    }


def _size(size: Size) -> str:
    requested = [f"{size.cpu:g} CPU" if size.cpu else "", size_text(size.memory) if size.memory else ""]
    amounts = ", ".join([counted(size.workers, "worker"), *filter(None, requested)])
    return f"{amounts} (shared)" if size.shared else amounts


@job.command()
@_name
@with_session
def status(session: Session, job_name: str) -> None:
    """Show a job's status, its pods, and why it is stuck or has failed."""
    found = session.client().job(job_name).status()
    if session.terminal.as_json:
        session.terminal.print_json(found)
        return
    session.terminal.print_table(_facts(found))
    for text in dict.fromkeys(map(finding_text, found.findings)):
        click.echo(f"\n{printable(text)}")


def _facts(found: JobDetail) -> list[tuple[str, str]]:
    facts = _columns(found) | {
        "Status": status_text(found) + ("" if found.exists else " (only its history is left)"),
        "Labels": ", ".join(f"{name}={value}" for name, value in found.labels.items()),
        "Attempts": str(len(found.runs)),
        "Page": found.page,
    }
    pods = [("Pod", f"{pod.name} ({pod.status})") for pod in found.pods]
    return [*((name, value) for name, value in facts.items() if value), *pods]


@job.command()
@_name
@click.option("-f", "--follow", is_flag=True, help="Stay until the job has ended, and exit as submit does.")
@click.option("--tail", type=click.IntRange(1), metavar="N", help="Begin with the last N lines.")
@_attempt
@with_session
def logs(session: Session, job_name: str, follow: bool, **which: Any) -> int:
    """Print a job's log, also after the job is deleted.

    With --json, each line is an object with a `line`.
    """
    terminal, found = session.terminal, session.client().job(job_name)
    if follow:
        found.status()
        terminal.job, terminal.job_exists = (found.cluster, found.namespace, found.name), True
    if terminal.as_json:
        for line in found.logs(follow=follow, **which):
            terminal.print_json({"line": line.removesuffix("\n")}, indent=None)
    else:
        terminal.print_log(found.log_bytes(follow=follow, **which))
    return _ended(terminal, found, as_json=False) if follow else 0


@job.command()
@_name
@click.option("--no-wait", is_flag=True, help="End once it has been told to stop.")
@with_session
def stop(session: Session, job_name: str, no_wait: bool) -> None:
    """Stop a job. Its log and outputs are kept."""
    found = session.client().job(job_name)
    found.stop()
    now = found.status() if no_wait else found.wait()
    session.terminal.note(f"{now.name}: {now.status}.")
    if session.terminal.as_json:
        session.terminal.print_json(now)


@job.command()
@click.argument("job_names", metavar="NAME...", nargs=-1, required=True, shell_complete=_job_names)
@with_session
def delete(session: Session, job_names: tuple[str, ...]) -> None:
    """Delete jobs that have ended. The history keeps their logs, code and outputs.

    It goes through them in order, and ends at the first that it cannot delete.
    """
    client = session.client()
    for name in job_names:
        was_there = client.job(name).delete()
        session.terminal.note(f"{name}: {'deleted' if was_there else 'deleted already'}.")
    if session.terminal.as_json:
        session.terminal.print_json({"deleted": job_names})


@job.command()
@_name
@click.option("--to", type=click.Path(file_okay=False, path_type=Path), help="By default a folder with its name.")
@click.option("--code", is_flag=True, help="Not its outputs, but the code that ran, as code.zip.")
@_attempt
@with_session
def download(session: Session, job_name: str, to: Path | None, code: bool, attempt: int | None) -> None:
    """Save what a job wrote under $RAYDECK_OUTPUT_DIR.

    Files of the same names are replaced.
    """
    terminal, found, folder = session.terminal, session.client().job(job_name), to or Path(job_name)
    is_new = to is None and not folder.exists()
    if code:
        found.download_code(folder / "code.zip", attempt)
    saved = [folder / "code.zip"] if code else found.download(folder, attempt)
    if is_new and saved and not os.path.lexists(folder / ".rayignore"):
        # It is most often made inside the project, and would go with the next job.
        (folder / ".rayignore").write_text("*\n")
    sizes = {str(file): file.stat().st_size for file in saved}
    if terminal.as_json:
        terminal.print_json([{"path": path, "size": size} for path, size in sizes.items()])
    elif saved:
        click.echo("\n".join(map(printable, sizes)))
    done = f"Saved {counted(len(saved), 'file')} ({size_text(sum(sizes.values()))}) in {folder}."
    terminal.note(
        done if saved else "There is nothing to download. A job writes its results under $RAYDECK_OUTPUT_DIR."
    )
