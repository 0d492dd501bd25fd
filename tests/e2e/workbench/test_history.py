"""Logs of real Ray jobs, read after the jobs and their clusters have gone."""

import hashlib
import shlex

import pytest
from playwright.sync_api import expect

from console.core.documents import write_documents
from console.kube import kinds
from ray_mgmt.core.specs import DEFAULT_IMAGE
from tests.e2e.walkthrough import BUILD_SECONDS, CLUSTER, START_SECONDS
from tests.ray_mgmt.samples import cluster_spec, obj, pod_spec
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(2 * BUILD_SECONDS), pytest.mark.usefixtures("kuberay")]

HEAD = pod_spec({"resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "2", "memory": "3Gi"}}})
RAY = cluster_spec(HEAD, rayStartParams={})
DEFAULT_RAY = cluster_spec(pod_spec({"image": DEFAULT_IMAGE, "resources": {"requests": {"cpu": "500m"}}}))
# More than the 10 MiB at which the kubelet starts a container's log anew.
LINES = 600_000


def python(code):
    return f"python -c {shlex.quote(code)}"


def printing(count):
    return python(f"[print('line', number, 'of the whole log') for number in range({count})]")


def printed(count):
    return b"".join(b"line %d of the whole log\n" % number for number in range(count))


def create(api, namespace, *objects):
    api.succeed(api.send_yaml(f"{CLUSTER}/manifests/?namespace={namespace}", write_documents(*objects)))


def saved_run(api, namespace, name, attempt=1):
    """Its path and itself, once it has ended and its log is closed."""

    def finished():
        runs = api.get(f"{CLUSTER}/runs/?namespace={namespace}&name={name}")["results"]
        closed = (run for run in runs if run["ended_at"] and run["log"] and run["log"]["state"] != "capturing")
        return next((run["id"] for run in closed if run["attempt"] == attempt), None)

    path = f"{CLUSTER}/namespaces/{namespace}/runs/{eventually(finished, 2 * START_SECONDS)}/"
    return path, api.get(path)


def log(api, path, query=""):
    reply = api.request("GET", f"{path}logs/?{query}")
    assert reply.status == 200, reply.data
    return reply.data


def test_a_whole_log_is_read_after_the_job_and_its_cluster_are_gone(api, kube, namespace, page, photograph):
    """In HTTPMode no pod holds the log, and with no TTL the operator would delete the head at once."""
    spec = {"submissionMode": "HTTPMode", "rayClusterSpec": RAY, "shutdownAfterJobFinishes": True}
    create(api, namespace, obj("RayJob", "long", spec=spec | {"entrypoint": printing(LINES)}))
    path, run = saved_run(api, namespace, "long")
    job = f"{CLUSTER}/namespaces/{namespace}/rayjobs/long/"
    # Sooner than the 300 seconds for which the cluster would wait.
    eventually(lambda: not list(kube.list(kinds.POD, namespace)), 200)
    api.succeed(api.request("DELETE", job))

    assert (run["status"], run["submitter"], run["log"]["state"]) == ("succeeded", "admin", "complete"), run
    for whole in (log(api, path), log(api, job)):
        from_first_line = whole[whole.index(b"line 0 ") :]
        assert hashlib.sha256(from_first_line).digest() == hashlib.sha256(printed(LINES)).digest()
    assert log(api, path, "tail=1") == b"line 599999 of the whole log\n"
    page.goto(f"/{path}logs/")
    expect(page.locator("#log > div").last).to_have_text("line 599999 of the whole log")
    page.get_by_label("Search the whole log").fill("LINE 444444 ")
    page.keyboard.press("Enter")
    expect(page.locator("#log-note")).to_have_text("Matching lines: 1.")
    expect(page.locator("#log")).to_contain_text(":line 444444 of the whole log")
    photograph(page, "run-log")


def test_jobs_on_a_shared_cluster_are_kept_however_they_were_submitted(api, kube, namespace, page, photograph):
    failing = {"clusterSelector": {"ray.io/cluster": "shared"}, "entrypoint": python("print('trying'); import absent")}
    claiming = {"clusterSelector": {"ray.io/cluster": "shared"}, "submissionMode": "InteractiveMode"}
    create(api, namespace, obj("RayCluster", "shared", spec=RAY), obj("RayJob", "failing", spec=failing))
    create(api, namespace, obj("RayJob", "claiming", spec=claiming))
    failed_path, _run = saved_run(api, namespace, "failing")
    (head,) = (pod["metadata"]["name"] for pod in kube.list(kinds.POD, namespace, selector="ray.io/node-type=head"))
    jobs = f"{CLUSTER}/namespaces/{namespace}/rayclusters/shared/ray/api/jobs/"
    for name, command in {
        "direct": "echo straight to Ray",
        "claimed": "echo claimed",
        "cut": "echo begun; sleep 999",
    }.items():
        assert api.request("POST", jobs, json={"submission_id": name, "entrypoint": command}).status == 200
    kube.patch(kinds.RAY_JOB, namespace, "claiming", {"spec": {"jobId": "claimed"}})
    direct_path, claiming_path = (saved_run(api, namespace, name)[0] for name in ("direct", "claiming"))
    runs = f"{CLUSTER}/runs/?namespace={namespace}"
    eventually(
        lambda: any((run["log"] or {}).get("size") for run in api.get(f"{runs}&name=cut&status=running")["results"]), 90
    )
    cut_path = f"{CLUSTER}/namespaces/{namespace}/runs/{api.get(f'{runs}&name=cut')['results'][0]['id']}/"
    eventually(lambda: b"\nbegun\n" in b"\n" + log(api, cut_path), 90)

    for kind, name in [("rayjobs", "failing"), ("rayjobs", "claiming"), ("rayclusters", "shared")]:
        api.succeed(api.request("DELETE", f"{CLUSTER}/namespaces/{namespace}/{kind}/{name}/"))

    cut = saved_run(api, namespace, "cut")[1]
    assert (cut["status"], cut["log"]["state"], cut["log"]["reason"]) == ("lost", "partial", "head-gone")
    assert log(api, direct_path).endswith(b"straight to Ray\n")
    assert log(api, claiming_path).endswith(b"claimed\n")
    assert {run["name"] for run in api.get(runs)["results"]} == {"failing", "claiming", "direct", "cut"}
    failed = api.get(failed_path)
    assert (failed["status"], failed["log"]["state"]) == ("failed", "complete")
    assert "absent" in failed["findings"][0]["message"]
    assert b"No module named 'absent'" in log(api, failed_path)
    assert b"Ray runtime started" in log(api, failed_path, f"pod={head}")
    page.goto(f"/{CLUSTER}/runs/")
    photograph(page, "runs")
    page.goto(f"/{failed_path}")
    photograph(page, "run", whole=True)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["token", "disabled"])
def test_each_attempt_keeps_its_own_log_in_sidecar_mode(api, namespace, mode):
    """Ray 2.52 gives a log in one way with a token, and in another without."""
    spec = {"submissionMode": "SidecarMode", "backoffLimit": 1, "shutdownAfterJobFinishes": True, "rayClusterSpec": RAY}
    spec["rayClusterSpec"] = RAY | {"rayVersion": "2.52.0", "authOptions": {"mode": mode}}
    not_utf8 = "time.sleep(3); os.write(1, bytes([255, 10])); os._exit(3)"
    command = python(f"import os, socket, time; print('on', socket.gethostname(), flush=True); {not_utf8}")
    create(api, namespace, obj("RayJob", "twice", spec=spec | {"entrypoint": command}))

    for path, run in (saved_run(api, namespace, "twice", attempt) for attempt in (1, 2)):
        assert (run["status"], run["log"]["state"]) == ("failed", "complete"), run
        assert f"on {run['ray_cluster']}-head".encode() in log(api, path)
        assert log(api, path).endswith(b"\n\xff\n")
