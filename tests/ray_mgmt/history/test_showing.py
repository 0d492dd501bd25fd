from datetime import timedelta

import pytest
from django.utils import timezone

from console.mirror.changes import ChangeSet
from console.mirror.models import Sync
from console.sealed import Sealed
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.models import Diagnosis
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.saved_diagnosis import refresh_diagnoses
from tests.ray_mgmt.history.logs import download, write
from tests.ray_mgmt.history.test_recording import mirror
from tests.ray_mgmt.samples import pod_spec, ray_cluster, ray_job

RUNS = "/api/v1/clusters/test/runs/"
SECRET = "hunter2"


def api_url(run):
    return f"/api/v1{run.get_absolute_url()}"


@pytest.mark.parametrize(
    ("user", "seen"),
    [
        *((user, {"team-a", "team-b"}) for user in ("admin", "operator", "cluster-viewer")),
        *((user, {"team-a"}) for user in ("developer", "viewer")),
        ("outsider", set()),
    ],
)
def test_runs_are_seen_by_those_with_a_role_in_their_namespace(make_run, bearer, signed_in, user, seen):
    api, browser = bearer(user), signed_in(user)
    for run in (make_run(namespace="team-a"), make_run(namespace="team-b")):
        write(run, b"text")
        pages = [browser.get(run.get_absolute_url() + tab) for tab in ("", "logs/", "spec/")]
        replies = [*pages, api.get(api_url(run)), api.get(f"{api_url(run)}logs/")]
        replies.append(api.get(f"/api/v1/clusters/test/namespaces/{run.namespace}/runs/{run.pk}/logs/?search=t"))
        assert {reply.status_code for reply in replies} == {200 if run.namespace in seen else 404}
        assert (str(run.pk) in browser.get("/clusters/test/runs/").text) == (run.namespace in seen)
    assert {run["namespace"] for run in api.get(RUNS).json().get("results", [])} == seen


@pytest.mark.parametrize(
    "spec",
    [
        ray_job(pod=pod_spec({"env": [{"name": "KEY", "value": SECRET}]}), runtimeEnvYAML=f"env_vars: {{A: {SECRET}}}"),
        {"entrypoint": "ls", "runtime_env": {"env_vars": {"KEY": SECRET}}},
    ],
)
def test_viewers_do_not_see_environment_values(make_run, bearer, signed_in, spec):
    run = make_run(spec=Sealed.of(spec))
    for user, sees in [("developer", True), ("viewer", False)]:
        assert (SECRET in bearer(user).get(api_url(run)).text) == sees
        assert (SECRET in signed_in(user).get(f"{run.get_absolute_url()}spec/").text) == sees


def test_the_list_is_searched_and_filtered(make_run, bearer):
    make_run(name="train", entrypoint="python <b>100%</b>.py", submitter="developer")
    make_run(name="other", status="failed")

    def names(query):
        return [run["name"] for run in bearer("admin").get(RUNS, query).json()["results"]]

    assert names({}) == ["other", "train"]
    assert names({"search": "100%"}) == names({"search": "DEVEL"}) == names({"status": "succeeded"}) == ["train"]
    assert bearer("admin").get(RUNS, {"status": "fine"}).status_code == 400


def test_the_submitters_copy_stands_in_and_says_so(make_run, cast, bearer):
    run = make_run()
    write(run, b"be", reason="head-gone")
    write(run, b"beginning and end", name="submitter", reason="second-hand")

    log = bearer("admin").get(api_url(run)).json()["log"]

    assert (log["name"], log["state"], log["reason"]) == ("submitter", "partial", "second-hand")
    assert download(cast["admin"], f"{api_url(run)}logs/") == b"beginning and end"


def test_a_missing_log_gives_its_reason_and_a_pods_tail_is_read_by_name(make_run, cast, bearer):
    run, api = make_run(status="failed"), bearer("admin")
    write(run, reason="never-ran")
    write(run, b"last words", name="demo-head/ray", reason="tail")

    missing = api.get(f"{api_url(run)}logs/")

    assert (missing.status_code, "never started" in missing.text) == (404, True)
    assert download(cast["admin"], f"{api_url(run)}logs/?pod=demo-head") == b"last words"
    assert api.get(f"{api_url(run)}logs/?pod=demo").status_code == 404


def test_a_submitted_job_is_told_what_its_cluster_lacks(make_run, cluster, bearer):
    shared = mirror(cluster, ray_cluster("shared", "team-a"))
    lack = [Cause("resource-missing", {"resource": "GPU"}).stored()]
    Diagnosis.objects.create(cluster=cluster, uid=shared.uid, namespace="team-a", causes=lack, masked_causes=lack)
    waiting = {"origin": "submitted", "status": "starting", "ended_at": None, "ray_cluster_uid": shared.uid}
    greedy, modest = make_run(**waiting, spec=Sealed.of({"entrypoint_num_gpus": 1})), make_run(**waiting)

    codes = [
        [item["code"] for item in bearer("viewer").get(api_url(run)).json()["findings"]] for run in (greedy, modest)
    ]

    assert codes == [["resource-missing"], []]


def test_a_submitted_job_is_told_what_its_cluster_has_found_about_it(make_run, cluster, bearer):
    shared = mirror(cluster, ray_cluster("shared", "team-a"))
    found = [Cause("pip-install.offline", {"job": "slow"}).stored()]
    Diagnosis.objects.create(cluster=cluster, uid=shared.uid, namespace="team-a", causes=found, masked_causes=found)
    waiting = {"origin": "submitted", "status": "starting", "ended_at": None, "ray_cluster_uid": shared.uid}
    runs = [make_run(**waiting, job_id=name) for name in ("slow", "other")]

    codes = [[item["code"] for item in bearer("viewer").get(api_url(run)).json()["findings"]] for run in runs]

    assert codes == [["pip-install"], []]

    refresh_diagnoses(cluster, ChangeSet.everything())
    Diagnosis.objects.all().delete()
    JobRun.objects.update(status="failed", message="Job supervisor actor failed to start within 900.0 seconds.")
    found = [bearer("viewer").get(api_url(run)).json()["findings"][0] for run in runs]
    assert [(item["code"], item["severity"]) for item in found] == [
        ("pip-install", "error"),
        ("job-not-scheduled", "error"),
    ]


def test_the_address_of_a_deleted_job_leads_to_its_run_for_those_who_may_see_it(make_run, signed_in):
    run = make_run(namespace="team-b")
    Sync.objects.create(cluster=run.cluster, kind="RayJob", state=Sync.State.LIVE, since=timezone.now())
    address = f"/clusters/test/namespaces/team-b/rayjobs/{run.name}/logs/"

    operator, developer = signed_in("operator"), signed_in("developer").get(address)

    assert operator.get(address).url == f"{run.get_absolute_url()}logs/"
    live = operator.get(address.removesuffix("logs/"), headers={"HX-Request": "true"})
    assert live["HX-Redirect"] == run.get_absolute_url()
    assert (developer.status_code, run.get_absolute_url() in developer.text) == (404, False)


@pytest.mark.parametrize(("seconds", "said"), [(0, "0s"), (34, "34s"), (130, "2m 10s"), (90_100, "1d 1h")])
def test_the_list_says_how_long_a_run_took(make_run, signed_in, seconds, said):
    run = make_run()
    run.ended_at = run.started_at + timedelta(seconds=seconds)
    run.save()

    assert f">{said}<" in signed_in("admin").get("/clusters/test/runs/").text


def test_viewers_do_not_see_a_shared_clusters_environment_in_a_jobs_failure(make_run, cluster, bearer, signed_in):
    shared = mirror(cluster, ray_cluster("shared", "team-a", pod_spec({"env": [{"name": "KEY", "value": SECRET}]})))
    message = f"Job entrypoint command failed with exit code 1\nWrong key {SECRET}"
    job = ray_job(namespace="team-a", rayClusterSpec=None, clusterSelector={"ray.io/cluster": "shared"})
    mirror(cluster, job, message=message)
    run = make_run(status="failed", message=message, ray_cluster="shared", ray_cluster_uid=shared.uid)

    for user, sees in [("developer", True), ("viewer", False)]:
        shown = bearer(user).get(api_url(run)).json()
        manifest = signed_in(user).get("/clusters/test/namespaces/team-a/rayjobs/demo/yaml/").text
        for text in (shown["message"], shown["findings"][0]["evidence"], manifest):
            assert ("Wrong key" in text, SECRET in text) == (True, sees)
