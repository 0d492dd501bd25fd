"""Why a program failed on Ray, from Ray's record of the job and the end of its log."""

import re
from dataclasses import replace
from itertools import product
from typing import Any

from ray_mgmt.core.folders import CHECKPOINT_VARIABLE
from ray_mgmt.diagnosis.causes import (
    LONGEST_EVIDENCE,
    LONGEST_EXCEPTION,
    Cause,
    Patterns,
    first_match,
    join_lines,
    last_lines,
    shortened,
    strip_ansi,
)
from ray_mgmt.diagnosis.setup_faults import CRASHES, FATAL_FAULTS, FAULTS, RELAYS, SYMPTOMS, points_elsewhere
from ray_mgmt.diagnosis.tracebacks import Log, Traceback

LONGEST_READ = 64 * 1024
# Ray's CLI ends a failed job's log with a copy of the status message.
_CLI_TRAILER = re.compile(r"^.{0,80}-{10,300}\n.{0,80}Job '.{1,200}' failed$", re.MULTILINE)
_LONGEST_CHAIN = 20
_LAST_WORDS = 60
_KILLED = {"-9", "137"}
_BUS_ERROR = {"-7", "135"}
_IN_RAY_LIBRARY = re.compile(r"-packages/ray/(?P<extra>data|llm|rllib|serve|train|tune)/")
_IN_EXTRAS = {"numpy", "pandas", "pyarrow", "fsspec", "tensorboardX", "fastapi", "starlette", "uvicorn", "vllm"}
# Libraries try to import optional parts as they load, and warn of each that is missing.
_WARNING = re.compile(
    r"Warning: |\b(WARNING|INFO|DEBUG)\b|^\[?[IW](\d{3,4})? \S+[:.]\w|dlerror|failed call to cuInit"
    r"|(?<!Error: )Failed to import|Retrying in "
)
_NO_ENVIRONMENT = re.compile(r"runtime_env setup failed|RuntimeEnvSetupError|Failed to set up runtime env")
_WRAPPER = re.compile(
    r"ray\.[\w.]+\.(RayTaskError|UserCodeException|TrainingFailedError|WorkerGroupError|ControllerError|ActorDiedError)"
    r"|\w+: Traceback \("
)
_LLM_CONFIG = re.compile(r"validation errors? for (LLMConfig|LLMServingArgs|ModelLoadingConfig|vLLMEngineProcessor)")
_LOW_ON_MEMORY = re.compile(r"^.*killed due to the node running low on memory.*(\nMemory on the node.*)?", re.MULTILINE)
_MEMORY_USERS = re.compile(r"Top 10 memory users:\s+PID.*(\n\d+\t.*){1,3}")
# The actor that runs a job's command. Ray 2.56 and later also list the workers that they spared.
_SUPERVISOR_KILLED = re.compile(r"(Selected to kill: |Memory on the node .*where the ).*:JobSupervisor\.")

INDEX_UNREACHABLE = r"after connection broken by|Failed to establish a new connection|ProxyError|SSLError"
_SETUP = [
    ("disk-full", r"No space left on device"),
    ("pip-install.offline", INDEX_UNREACHABLE),
    ("pip-install.untrusted", r"repository located at (?P<host>\S+) is not a trusted or secure host"),
    ("pip-install.package", r"No matching distribution found for (?P<package>\S+)"),
    ("pip-install", r"'pip', 'install'|pip install|ResolutionImpossible|Failed to install pip"),
    ("runtime-env.slow", r"Failed to install runtime_env within the timeout"),
    *(fault for fault in FAULTS if fault[0].startswith("bucket-")),
]
_NOT_STARTED = [
    ("version-mismatch", r"Version mismatch: The cluster was started with"),
    # Ray adds this only if the entrypoint asks for resources. One that asks for none runs on the head.
    ("job-not-scheduled", r"^Job supervisor actor failed to start within.*entrypoint's specified resources"),
    ("job-not-scheduled.setup", r"^Job supervisor actor failed to start within"),
    ("job-not-scheduled.setup", r"^Job supervisor actor could not be scheduled.*worker startup repeatedly failed"),
    ("job-not-scheduled", r"^Job supervisor actor could not be scheduled"),
]
_NOT_FOUND = [
    # Python names the first part of an import that it does not find.
    ("missing-module.part", r"No module named '(?P<package>[\w.]+)\.(?P<module>\w+)'"),
    ("missing-module", r"No module named '?(?P<module>[\w.]+)"),
    ("missing-module", r"requires the (?P<module>\w+) library.{0,40} not found in your environment"),
    ("missing-module", r"the package (?P<module>\w+) seems to be not installed"),
    ("script-missing", r"can't open file '(?P<file>[^']+)'"),
]
TOKEN_MISSING = ("token-missing", r"no authentication token was found|enabled on this client, but it has no token")
COMMAND_NOT_FOUND = ("command-not-found", r"(?:^|: )(?P<command>[^\s:]{1,200}): (?:command )?not found$")


def ray_job_causes(details: dict[str, Any], log_tail: str) -> list[Cause]:
    """`details` are as Ray's `/api/jobs/<id>` gives them. Only a failed job has causes; nothing is masked."""
    if details.get("status") != "FAILED":
        return []
    message = strip_ansi(str(details.get("message") or "")[-LONGEST_READ:])
    log = _CLI_TRAILER.split(strip_ansi(log_tail[-LONGEST_READ:]))[0]
    log = re.split(r"Tailing logs until the job exits.*\n", log)[-1]
    exited = re.match(r"Job (?:entrypoint command )?failed with exit code (-?\d+).*\n?", message)
    if not exited:
        cause = program_cause(message or log)
        return [
            cause or Cause("job-failed", {"reason": str(details.get("error_type") or "FAILED")}, last_lines(message))
        ]
    # The message has only the last ten lines.
    quoted, code = message[exited.end() :], exited[1]
    if code in _KILLED | _BUS_ERROR:
        key = "job-killed" if code in _KILLED else "shared-memory.signal"
        return [Cause(key, evidence=last_lines(f"{exited[0]}{quoted}"))]
    key, words = first_match([COMMAND_NOT_FOUND] * (code == "127"), last_lines(quoted or log, 3))
    if key:
        return [Cause(key, words, last_lines(quoted or log))]
    # A traceback further up, with other output after it, was caught and is not why the job ended.
    whole = program_cause(log, within=_LAST_WORDS)
    return [whole or program_cause(quoted) or Cause("job-failed.exit", {"exit": code}, last_lines(log or message))]


def with_what_held_it_up(verdict: list[Cause], before: list[Cause]) -> list[Cause]:
    """Prefers an earlier pip failure to Ray's start-up timeout, whose message does not mention pip."""
    is_late = any(cause.key == "job-not-scheduled.setup" for cause in verdict)
    return [cause for cause in before if is_late and cause.code == "pip-install"] or verdict


def program_cause(text: str, within: int = 200, others: str = "") -> Cause | None:
    """Why a program failed, from a traceback in the last `within` lines. `others` is its other processes' log."""
    cause = _last_cause(text, within, others)
    return _with_memory_users(cause, text[-LONGEST_READ:]) if cause and cause.key == "task-out-of-memory" else cause


def _with_memory_users(cause: Cause, text: str) -> Cause:
    """Ray's report runs to fifty lines. The few that matter say how full the pod was, and what filled it."""
    if not (starts := list(_LOW_ON_MEMORY.finditer(text := strip_ansi(text)))):
        return cause
    report = text[starts[-1].start() :]
    key = "task-out-of-memory.driver" if _SUPERVISOR_KILLED.search(report) else cause.key
    users = _MEMORY_USERS.search(report)
    return replace(cause, key=key, evidence=last_lines(f"{starts[-1][0]}\n{users[0]}") if users else cause.evidence)


def _last_cause(text: str, within: int, others: str) -> Cause | None:
    log = Log(text[-LONGEST_READ:])
    traceback = next((found for found in log.own[-1:] if found.lines_since < within), None)
    if _lacks_its_environment(log, traceback):
        return setup_cause(log.lines)
    if traceback is None:
        # Ray's own message, a process that aborted, or what is left of a traceback.
        last = _without_warnings(log.statements[-min(within, 30) :])
        patterns = [*_NOT_STARTED, *FATAL_FAULTS, *CRASHES, *SYMPTOMS]
        return _in_lines(patterns, last) or _in_lines(_NOT_FOUND, log.lines[-3:]) or _last_forwarded(log)
    traceback = _unwrapped(log.in_full(traceback))
    if cause := _setup_fault(traceback, [*_NOT_STARTED, *FAULTS]):
        return cause
    if points_elsewhere(traceback.last.text):
        rest = Log(join_lines(text[-LONGEST_READ:], others[-LONGEST_READ:]))
        if cause := _root_cause(rest, was_raised=bool(RELAYS.search(traceback.last.text))):
            return cause
    return _raised(traceback)


def _lacks_its_environment(log: Log, traceback: Traceback | None) -> bool:
    """Whether the runtime environment failed to install, unless the program later raised an error of its own."""
    if traceback and traceback.own_frame and not any(map(_NO_ENVIRONMENT.match, log.lines[:1])):
        log = Log("\n".join(traceback.lines[traceback.chain[0].start :]))
    return any(map(_NO_ENVIRONMENT.search, log.statements))


def _unwrapped(traceback: Traceback) -> Traceback:
    """Ray Data and Ray Train may put an exception of their own last, or that of a rank which only lost the others."""
    is_wrapper = _WRAPPER.match(traceback.last.text)
    if is_wrapper or points_elsewhere(traceback.last.text):
        for raised in reversed(traceback.reasons[:-1]):
            is_first_hand = not _WRAPPER.match(raised.text) and not points_elsewhere(raised.text)
            if is_first_hand and (is_wrapper or raised.innermost.is_own):
                return replace(traceback, chain=traceback.chain[: traceback.chain.index(raised) + 1])
    return traceback


def _last_forwarded(log: Log) -> Cause | None:
    """A log that ends with a rank's traceback, as that of a script run by torch.distributed does."""
    ending = (found for found in log.forwarded if log.lines[-1:] == found.last.lines[-1:])
    return next((_setup_fault(found, FAULTS) or _raised(found) for found in ending), None)


def _root_cause(log: Log, *, was_raised: bool) -> Cause | None:
    """What a worker, a rank or vLLM's engine said before the process that started it gave up."""
    within = len(log.lines) if was_raised else _LAST_WORDS
    for traceback in reversed(log.forwarded):
        cause = _setup_fault(traceback, FAULTS if was_raised else FATAL_FAULTS)
        if cause and traceback.lines_since < within:
            return cause
    first_hand = (found for found in reversed(log.forwarded) if was_raised and not points_elsewhere(found.last.text))
    said = _without_warnings(log.last_statements(within))
    return _in_lines(FATAL_FAULTS, said) or next(map(_raised, first_hand), None) or _in_lines(CRASHES, said)


def _without_warnings(lines: list[str]) -> list[str]:
    return [line for line in lines if not _WARNING.search(line)]


def _setup_fault(traceback: Traceback, patterns: Patterns) -> Cause | None:
    """The first pattern that an exception in the chain matches.

    The evidence has no frames, since no line of the code is to blame.
    """
    messages = [raised.text for raised in traceback.reasons[::-1][:_LONGEST_CHAIN]]
    for pattern, message in product(patterns, messages):
        key, words = first_match([pattern], message)
        if key:
            texts = dict.fromkeys([message, messages[0]])
            evidence = join_lines(*(shortened(text, LONGEST_EVIDENCE // len(texts) - 1) for text in texts))
            return Cause(key, words | {"exception": shortened(message, LONGEST_EXCEPTION)}, evidence)
    return None


def _raised(traceback: Traceback) -> Cause:
    last, own = traceback.last, traceback.own_frame
    said = {"exception": shortened(last.text, LONGEST_EXCEPTION)}
    key, words = first_match(_NOT_FOUND, last.lines[0])
    if (
        key == "missing-module"
        and words["module"] in _IN_EXTRAS
        and (importer := _IN_RAY_LIBRARY.search(last.innermost.file))
    ):
        key, words = "missing-module.extra", words | importer.groupdict()
    if key:
        return Cause(key, words | said, traceback.evidence())
    if symptom := _setup_fault(traceback, SYMPTOMS):
        return symptom
    if last.text.startswith("ImportError: ") and "-packages/" in last.innermost.file:
        return Cause("package-conflict.import", said, shortened(last.text, LONGEST_EVIDENCE))
    if last.text.partition("\n")[0] == f"KeyError: '{CHECKPOINT_VARIABLE}'":
        return Cause("exception.checkpoints", said, traceback.evidence())
    if own:
        place = {"file": own.file.rpartition("/")[2], "line": own.line}
        key = "exception.file" if last.text.startswith("FileNotFoundError") else "exception.placed"
        return Cause(key, said | place, traceback.evidence())
    return Cause("exception.config" if _LLM_CONFIG.search(last.text) else "exception", said, traceback.evidence())


def _in_lines(patterns: Patterns, lines: list[str]) -> Cause | None:
    """The first pattern that one of the lines has, with the lines around it."""
    text = "\n".join(lines)
    for key, pattern in patterns:
        if found := re.search(pattern, text, re.MULTILINE):
            at = text.count("\n", 0, found.start())
            around = shortened("\n".join(lines[max(at - 6, 0) : at + 12]), LONGEST_EVIDENCE)
            said = shortened("\n".join(lines[at : at + 4]), LONGEST_EXCEPTION)
            return Cause(key, first_match([(key, pattern)], text)[1] | {"exception": said}, around)
    return None


def setup_cause(lines: list[str]) -> Cause:
    """Why a runtime environment could not be installed."""
    key, words = first_match(_SETUP, "\n".join(lines), "runtime-env")
    errors = [
        line.strip() for line in lines if re.match(r"\s*(ERROR|error|WARNING: (Retrying|The repository))\b", line)
    ]
    is_pips = bool(errors) and key.startswith("pip-install")
    return Cause(key, words, last_lines("\n".join(errors), 8) if is_pips else last_lines("\n".join(lines)))
