import json
from datetime import timedelta

import pytest

from ray_mgmt.diagnosis.operator_log import MOST_KEPT, LoggedErrors, read_line
from ray_mgmt.diagnosis.operators import flag
from ray_mgmt.diagnosis.probes import IsSlow
from tests.ray_mgmt.diagnosis.world import NOW, cluster, job, operator, pod, thing, waiting

JOB = job()
SUBJECT = ("RayCluster", "a", "ray")
BAD_TYPE = 'Service "s" is invalid: spec.type: Unsupported value: "headService"'
FORBIDDEN = (
    'jobs.batch is forbidden: User "sa" cannot list resource "jobs" in API group "batch" in the namespace "other"'
)


def fields(error, namespace="a"):
    return {"RayCluster": {"name": "ray", "namespace": namespace}, "reconcileID": "1", "error": error}


def as_json(said):
    return json.dumps(
        {"level": "error", "logger": "controllers.RayCluster", "msg": "Reconciler error"} | said, separators=",:"
    )


def as_console(said, level="error"):
    return f"2026-03-01T12:00:00.000Z\t{level}\tcontrollers.RayCluster\tReconciler error\t{json.dumps(said)}"


def say(world, line, *times):
    for seconds in times:
        world.log.record(line, NOW - timedelta(seconds=seconds))


@pytest.mark.parametrize(
    ("line", "read"),
    [
        (as_json(fields("no")), (SUBJECT, "no")),
        (as_console(fields("no")), (SUBJECT, "no")),
        (as_console({"RayCluster": "a/ray"}), (SUBJECT, "Reconciler error")),
        (
            as_console({"reconciler kind": "RayCluster", "name": "ray", "namespace": "a", "error": "no"}, "ERROR"),
            (SUBJECT, "no"),
        ),
        (as_json(fields("no"))[:-1] + ',"RayCluster":"b/ray","RayJob":"b/x"}', (SUBJECT, "no")),
        (as_json({"error": "no", "RayCluster": "ray"}), (None, "no")),
        (as_console(fields("no"), "info"), None),
        ("\t/workspace/controller.go:331", None),
        ('{"level":"error","cut off', None),
        ("", None),
    ],
)
def test_a_line_is_read_in_either_encoding(line, read):
    assert read_line(line) == read


@pytest.mark.parametrize("encode", [as_json, as_console])
def test_an_error_that_only_the_log_has_reaches_the_job_and_no_namesake_elsewhere(world, encode):
    namesake = thing("RayCluster", "ray", namespace="b", age=1)
    say(world, encode(fields(BAD_TYPE)), 500)
    [finding] = world.diagnose(JOB, cluster(owner=JOB), namesake, *operator())
    assert (finding.code, finding.evidence) == ("service-type", BAD_TYPE)
    assert finding.field == "spec.rayClusterSpec.headGroupSpec.serviceType"
    assert world.findings(namesake) == []
    assert world.codes(JOB, pod(waiting("ContainerCreating"), age=3)) == []


@pytest.mark.parametrize(
    ("error", "times", "codes"),
    [
        ("brand new", [9, 6, 3], ["operator-error"]),
        ("brand new", [3], []),
        ("brand new", [309, 306, 303], []),
        ("the object has been modified; please apply your changes", [9, 6, 3], []),
        ("Job j-1 does not exist on the cluster", range(90, 0, -3), []),
        ("dial tcp: connection refused", range(30, 0, -3), []),
        ("dial tcp: no such host", range(90, 0, -3), ["operator-cannot-reach"]),
        ("dashboard port is not found", [3], ["port-missing"]),
    ],
)
def test_an_error_that_passes_raises_no_alarm(world, error, times, codes):
    say(world, as_json(fields(error)), *times)
    assert world.codes(JOB, cluster(owner=JOB), pod(), *operator()) == codes


@pytest.mark.parametrize(
    ("outcome", "is_slow", "code", "severity"),
    [
        ("", True, "head-busy", "warning"),
        ("RUNNING", False, "head-busy", "warning"),
        ("", None, "operator-cannot-reach", "warning"),
        ("", False, "operator-cannot-reach", "error"),
    ],
)
def test_the_network_is_blamed_for_timeouts_only_if_the_head_is_not_busy(world, outcome, is_slow, code, severity):
    timeout = (
        'Get "http://h:8265/api/jobs/j": context deadline exceeded (Client.Timeout exceeded while awaiting headers)'
    )
    say(world, as_json(fields(timeout)), *range(90, 0, -3))
    subject = job("Running", outcome)
    [finding] = world.diagnose(subject, cluster(owner=JOB), pod(), *operator(), answers={IsSlow: is_slow})
    assert (finding.code, finding.severity) == (code, severity)
    assert ("network policies" in finding.fix) == (severity == "error")


@pytest.mark.parametrize("line", [f"W0301 reflector.go:569] {FORBIDDEN}", as_json({"error": FORBIDDEN})])
def test_of_a_line_about_no_object_only_known_words_are_shown(world, line):
    say(world, line, 5)
    [finding] = world.diagnose(thing("RayJob", "new", spec={}), *operator())
    assert (finding.code, finding.message) == (
        "operator-forbidden",
        "The KubeRay operator is not allowed to list jobs.",
    )
    assert "other" not in repr(finding)


def test_errors_that_pass_do_not_count_towards_an_unknown_one(world):
    say(world, as_json(fields("context deadline exceeded")), 12, 9, 6)
    say(world, as_json(fields("brand new")), 3.1, 3)
    assert world.codes(JOB, cluster(owner=JOB), pod(), *operator()) == []


def test_what_a_user_wrote_does_not_speak_for_the_operator():
    complaints = LoggedErrors()
    assert complaints.record(as_json(fields(FORBIDDEN)), NOW) == {"a"}
    assert complaints.general is None


def test_only_so_many_complaints_are_kept():
    complaints = LoggedErrors()
    for number in range(MOST_KEPT + 5):
        complaints.record(as_json(fields("x" * 5000, f"n{number}")), NOW)
    assert len(complaints.about) == MOST_KEPT
    assert len(complaints.about["RayCluster", f"n{MOST_KEPT}", "ray"].text) == 2000


@pytest.mark.parametrize(
    "container",
    [
        {"args": ["--watch-namespace=a,b"]},
        {"args": ["--watch-namespace", "a,b"]},
        {"command": ["sh", "-c", "/manager -watch-namespace='a,b' -v"]},
    ],
)
def test_a_flag_is_found_however_it_is_written(container):
    assert flag(container, "watch-namespace") == "a,b"
