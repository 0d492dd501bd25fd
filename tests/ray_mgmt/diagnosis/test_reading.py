"""What pages and the API show of a diagnosis, and what keeping it costs."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import translation

from console.accounts.models import Grant, User
from console.mirror.changes import ChangeSet
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.masking import Mask
from ray_mgmt.diagnosis.messages import TEXTS
from ray_mgmt.diagnosis.models import Diagnosis
from ray_mgmt.diagnosis.rounds import FAILED_AT_ONCE, forget_deleted
from tests.ray_mgmt.diagnosis.world import cluster, job, pod, waiting
from tests.ray_mgmt.samples import cluster_spec, pod_spec

LIST, ONE = "/clusters/test/rayjobs/", "/clusters/test/namespaces/a/rayjobs/train/"
SECRETS = ["hunter2", "in-runtime-env", "bob:pw"]


def sign_in(client, world, role, namespace="a"):
    user = User.objects.create(username="someone", is_superuser=role == "administrator")
    if role != "administrator":
        Grant.objects.create(
            user=user, cluster=world.cluster, role=role, namespace="" if role == "operator" else namespace
        )
    client.force_login(user)


def failed(number):
    return job("Failed", name=f"job-{number}", reason="Novel")


def queries_of(action):
    with CaptureQueriesContext(connection) as captured:
        action()
    return [query["sql"] for query in captured]


@pytest.mark.parametrize("role", ["viewer", "developer", "operator", "administrator"])
def test_a_cause_is_on_the_row_and_the_page_and_only_viewers_get_it_masked(client, world, role):
    spec = {
        "rayClusterSpec": cluster_spec(pod_spec({"env": [{"name": "KEY", "value": "hunter2"}]})),
        "runtimeEnvYAML": "pip: [requests]\nenv_vars: {TOKEN: in-runtime-env}",
    }
    raised = 'exit code 1\n  File "a.py", line 1\nKeyError: <b>requests hunter2 in-runtime-env https://bob:pw@host'
    world.diagnose(job("Failed", "FAILED", spec=spec, message=f"Job entrypoint command failed with {raised}"))
    sign_in(client, world, role)
    for path in (LIST, ONE, f"/api/v1{LIST}", f"/api/v1{ONE}"):
        text = client.get(path).text
        assert ("raised KeyError: <b>requests" if "api" in path else "raised KeyError: &lt;b&gt;requests") in text
        assert [secret for secret in SECRETS if secret in text] == ([] if role == "viewer" else SECRETS)


@pytest.mark.parametrize(
    ("obj", "left"),
    [
        ({"runtime_env": {"env_vars": {"A": "hunter2", "B": "1"}}}, "1 true KEY_NAME ***"),
        ({"spec": {"serveConfigV2": "x: &v {KEY_NAME: hunter2}\ny: {env_vars: *v}"}}, "1 true KEY_NAME ***"),
        ({"spec": {"runtimeEnvYAML": "env_vars:\n  KEY_NAME: hunter2\n  B: 'true'\n\tbroken"}}, "1 true KEY_NAME ***"),
        ({"spec": {"tolerations": [{"key": "a", "value": "hunter2"}]}}, "1 true KEY_NAME hunter2"),
    ],
)
def test_values_are_masked_wherever_they_are_set(obj, left):
    assert Mask([obj]).text("1 true KEY_NAME hunter2") == left


def test_another_namespaces_viewer_sees_nothing(client, world):
    world.diagnose(job("Failed", reason="Novel"))
    sign_in(client, world, "viewer", "b")
    assert not [path for path in (LIST, ONE, f"/api/v1{LIST}", f"/api/v1{ONE}") if "Novel" in client.get(path).text]


@pytest.mark.parametrize("path", [LIST, f"/api/v1{LIST}"])
def test_more_causes_in_a_list_take_no_more_queries(client, world, path):
    sign_in(client, world, "viewer")
    world.diagnose(failed(0))
    few = queries_of(lambda: client.get(path))
    world.diagnose(*map(failed, range(20)))
    assert len(queries_of(lambda: client.get(path))) == len(few)
    assert client.get(path).text.count("The job failed (Novel).") == 20


def test_the_words_are_chosen_when_it_is_read(world, monkeypatch):
    world.diagnose(failed(0))
    # Django's own catalogue has this word, and ours has no other language yet.
    monkeypatch.setitem(TEXTS, "job-failed", (translation.gettext_lazy("Unknown"), ""))
    with translation.override("de"):
        assert world.findings(failed(0))[0].message == "Unbekannt"


def test_every_text_can_be_filled_in_and_a_forgotten_cause_still_shows():
    for key in [*TEXTS, "from-another-release"]:
        finding = Cause.load(Cause(key, evidence="raw\0\ud800").stored()).finding()
        assert all([finding.message, finding.fix])
        assert "%(" not in finding.message + finding.fix
        assert finding.evidence.encode().startswith(b"raw\xef")


def test_finished_jobs_are_not_read_again_and_an_unchanged_diagnosis_is_not_written(world):
    stuck = job()
    world.put(stuck, cluster(owner=stuck), pod(waiting("ErrImagePull")))
    world.look()
    few = queries_of(world.look)
    world.put(*map(failed, range(FAILED_AT_ONCE + 5)), *(job("Complete", name=f"ok-{n}") for n in range(30)))
    world.look()
    assert Diagnosis.objects.filter(is_final=True).count() == FAILED_AT_ONCE
    world.look()
    assert Diagnosis.objects.filter(is_final=True).count() == FAILED_AT_ONCE + 5
    assert queries_of(world.look) == few
    assert not [sql for sql in few if re.match("INSERT|UPDATE|DELETE", sql)]


def test_a_diagnosis_goes_with_its_object_and_a_round_keeps_to_its_namespaces(world):
    stuck = job(spec={"clusterSelector": {"ray.io/cluster": "none"}})
    world.diagnose(stuck, failed(0))
    world.remove(stuck, failed(0))
    assert not world.look(scope=ChangeSet({"b"})).changed
    changed = world.look(scope=ChangeSet({"a"})).changed
    assert {(subject, touch.namespace) for subject in changed for touch in changed[subject]} == {("Diagnosis", "a")}
    forget_deleted(world.cluster)
    assert not Diagnosis.objects.exists()
