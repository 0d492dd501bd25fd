import pytest

from ray_mgmt.diagnosis.driver_rules import ray_job_causes
from tests.ray_mgmt.diagnosis.logs import FRAMES, exited

IN_A_TASK = (
    f"{FRAMES}ray.exceptions.RayTaskError(ZeroDivisionError): \x1b[36mray::work()\x1b[39m (pid=7, ip=10.0.0.4)\n"
    '  File "/home/ray/main.py", line 2, in work\nZeroDivisionError: division by zero\n'
)
NO_MEMORY = (
    f"{FRAMES}ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.\n"
    "Memory on the node (IP: 10.0.0.4) was 1.95GB / 2.00GB\n" + "12\t0.10\tray::IDLE\n" * 12
)
# Ray 2.61's report, with its long lists cut.
MEMORY_REPORT = (
    "1 worker(s) were killed due to the node running low on memory. Memory on the node (IP: 10.244.2.5, ID: 1d40) was "
    "1.95GB used / 2.00GB limit (0.976089)\nObject store memory usage: [- objects spillable: 0\n"
    + "- bytes spillable: 0\n"
    * 20
    + "Considered workers: [\nSelected to kill: (Actor(b1ee): job ID=01000000, task name=%s, pid=590)\n]\n"
    "Top 10 memory users: PID\tMEM(GB)\tCOMMAND\n628\t1.17\tpython train.py\n"
    + "346\t0.08\tray::DashboardAgent\n" * 9
    + "Refer to the documentation on how to address the out of memory issue: https://docs.ray.io/"
)
SETUP = "runtime_env setup failed: Failed to set up runtime environment.\n" + FRAMES
PIP = f"{SETUP}Command '['python', '-m', 'pip', 'install', '-r', 'r.txt']' returned non-zero exit status 1.\n"
TOO_LATE = "Job supervisor actor failed to start within 900 seconds."
UNSCHEDULABLE = "Job supervisor actor could not be scheduled: The actor is not schedulable:"
NOT_FOUND = "    ERROR: No matching distribution found for pandsa==9\n"
UNTRUSTED = "    WARNING: The repository located at mirror is not a trusted or secure host and is being ignored.\n"
OFFLINE = "    WARNING: Retrying after connection broken by 'Failed to establish a new connection'\n"


def findings_of(details, log_tail):
    return [cause.finding() for cause in ray_job_causes(details, log_tail)]


def refused(message):
    return {"status": "FAILED", "message": message}, ""


@pytest.mark.parametrize(
    ("job", "code", "said", "evidence"),
    [
        (exited(f"{FRAMES}KeyError: '100%s'"), "exception", "KeyError: '100%s'", "line 3"),
        (exited(IN_A_TASK), "exception", "raised ZeroDivisionError: division by zero", "ray::work() (pid"),
        (exited('  File "a.py", line 1\n    x =\n      ^\nSyntaxError: invalid'), "exception", "SyntaxError", "a.py"),
        (exited(f"{FRAMES}app.Halt\nbye"), "exception", "app.Halt", "work()"),
        (exited(f"{FRAMES}ModuleNotFoundError: No module named 'torch'"), "missing-module", "“torch”", "line 3"),
        (exited(f"{FRAMES}ModuleNotFoundError: No module named 'a.b.c'"), "missing-module", "“a.b”, but", "line 3"),
        (exited(f"{FRAMES}KeyError: 'RAYDECK_CHECKPOINT_DIR'"), "exception", "only where there is storage", "line 3"),
        (exited("/usr/bin/python: No module named train"), "missing-module", "“train”", "python"),
        (exited(f"{FRAMES}ModuleNotFoundError: No module named 'a'\n{FRAMES}OSError: b"), "exception", "OSError", "b"),
        (exited(f"{FRAMES}OSError: caught\n" + "step\n" * 80, 3), "job-failed", "code 3", "step"),
        (exited("python: can't open file '/x.py': [Errno 2]", 2), "script-missing", "/x.py", "Errno 2"),
        (exited("/bin/sh: 1: pyton: not found", 127), "command-not-found", "“pyton”", "/bin/sh"),
        (exited("user: not found", 1), "job-failed", "code 1", "user: not found"),
        (exited(NO_MEMORY), "task-out-of-memory", "memory", "1.95GB / 2.00GB"),
        (exited("Refer to the documentation on how to address the out of memory issue"), "task-out-of-memory", "", ""),
        (exited("loading", -9), "job-killed", "memory", "exit code -9"),
        (exited(f"{FRAMES}ray.exceptions.WorkerCrashedError: It died."), "worker-died", "died", "It died."),
        (refused(PIP + NOT_FOUND), "pip-install", "pandsa==9", "No matching distribution"),
        (
            refused(f"{PIP}    WARNING: Retrying after connection broken by 'NameResolutionError()'\n{NOT_FOUND}"),
            "pip-install",
            "cannot reach the package index",
            "Retrying",
        ),
        (refused(PIP + UNTRUSTED + NOT_FOUND), "pip-install", "mirror, because it does not use HTTPS", "ignored"),
        (refused(PIP + OFFLINE + NOT_FOUND), "pip-install", "cannot reach the package index", "Retrying"),
        (refused(PIP + "    error: subprocess-exited-with-error"), "pip-install", "requirements", "subprocess-exited"),
        (refused(SETUP + "OSError: no such zip"), "runtime-env", "runtime environment", "no such zip"),
        (refused(TOO_LATE), "job-not-scheduled", "runtime environment was not ready", "900"),
        (refused(f"{TOO_LATE} The job entrypoint's specified resources"), "job-not-scheduled", "no node", "900"),
        (refused(f"{UNSCHEDULABLE} worker startup repeatedly failed."), "job-not-scheduled", "environment", "startup"),
        (refused(f"{UNSCHEDULABLE} the node does not exist."), "job-not-scheduled", "no node", "does not exist"),
        (refused("Something new"), "job-failed", "FAILED", "Something new"),
    ],
)
def test_a_failure_is_named_with_its_evidence(job, code, said, evidence):
    [finding] = findings_of(*job)
    assert (finding.code, finding.severity) == (code, "error")
    assert said in finding.message
    assert evidence in finding.evidence
    assert finding.fix


def test_the_message_alone_is_enough_when_the_log_is_gone():
    details, _log = exited(IN_A_TASK)
    assert "ZeroDivisionError" in findings_of(details, "")[0].message


def test_the_users_own_line_is_named_and_rays_frames_are_left_out():
    inside = (
        '  File "/opt/lib/python3.11/site-packages/ray/_private/worker.py", line 22, in get\n    raise it\n    ^^^\n'
    )
    library = '  File "/opt/lib/python3.11/json/decoder.py", line 7, in decode\n'
    in_task = (
        f'ray.exceptions.RayTaskError(KeyError): ray::work()\n  File "/tmp/x/steps.py", line 16, in work\n{library}'
    )

    [finding] = findings_of(*exited(f"{FRAMES}{inside * 12}{in_task}KeyError: 'rate'"))
    assert finding.fix == "Look at line 16 of steps.py."
    assert finding.evidence == f"{FRAMES}  ...\n{in_task}KeyError: 'rate'"

    [finding] = findings_of(*exited(f"Traceback (most recent call last):\n{inside}KeyError: 'rate'"))
    assert (finding.fix, inside in finding.evidence) == ("The traceback shows where.", True)


@pytest.mark.parametrize("name", ["a-1", "a" * 53])
def test_the_copy_that_rays_cli_appends_does_not_cut_the_traceback_short(name):
    log = FRAMES + '  File "lib.py", line 9, in step\n    go()\n' * 6 + "ValueError: no\n"
    details, _log = exited(log)
    stamp, said = "2026-01-02 03:04:05,678\tERR cli.py:73 -- ", f"Job '{name}' failed"
    trailer = f"{stamp}{'-' * len(said)}\n{stamp}{said}\n{details['message']}"
    assert findings_of(details, log + trailer)[0].evidence == log.strip()


@pytest.mark.parametrize("status", ["RUNNING", "SUCCEEDED", "STOPPED", None, ["FAILED"]])
def test_only_a_failed_job_has_findings(status):
    assert findings_of({"status": status}, IN_A_TASK) == []


def test_evidence_is_bounded_whatever_ray_sends():
    [finding] = findings_of({"status": "FAILED", "message": {"odd": "x" * 10**6}}, "y" * 10**6)
    assert 0 < len(finding.evidence) <= 4000


@pytest.mark.parametrize(
    ("job", "fix"),
    [
        (
            refused("Unexpected error occurred: " + MEMORY_REPORT % "_ray_internal_job_actor_a:JobSupervisor.__init__"),
            "Raise the head's memory limit",
        ),
        (exited(f"{FRAMES}ray.exceptions.OutOfMemoryError: {MEMORY_REPORT % 'fit'}"), "Raise the group's memory limit"),
    ],
)
def test_a_kill_for_memory_says_whose_limit_to_raise_and_what_used_it(job, fix):
    [finding] = findings_of(*job)

    assert (finding.code, finding.fix[: len(fix)]) == ("task-out-of-memory", fix)
    usage, _heading, largest, *others = finding.evidence.splitlines()
    assert "1.95GB used / 2.00GB limit" in usage
    assert (largest, len(others)) == ("628\t1.17\tpython train.py", 2)
