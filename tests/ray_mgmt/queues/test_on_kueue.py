"""Waiting under the real Kueue and KubeRay. With no nodes, an admitted job stays `starting` until a test ends it."""

import os
import tarfile
import time
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from console.accounts.models import Grant, User
from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.objects import dig, holds, merged
from ray_mgmt.core.kueue import PRIORITY_CLASS_LABEL, PRIORITY_VALUES, QUEUE_NAME_LABEL, priority_class
from tests.support.charts import upstream_chart
from tests.support.cluster import make_namespace
from tests.support.kueue import make_queue, queued_job
from tests.support.waiting import eventually

pytestmark = pytest.mark.live
CLUSTER = "clusters/kueue"


def plain(kind, name, namespace=None, **content):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return merged({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}, content)


class Team:
    """A namespace with quota for one job, where the cast's developer has that role."""

    def __init__(self, kube, api, name):
        self.kube, self.api, self.name = kube, api, name

    def path(self, name, plural="rayjobs"):
        return f"{CLUSTER}/namespaces/{self.name}/{plural}/{name}/"

    def submit(self, name, status, *, cpu="1", labels=None, **wanted):
        job = merged(queued_job(self.name, name, cpu), {"metadata": {"labels": labels or {}}})
        self.kube.create(kinds.RAY_JOB, job)
        found = self.api.wait_for(self.path(name), 60, status=status, **wanted)
        # Kueue orders by whole seconds.
        time.sleep(1)
        return found

    def do(self, verb, name, plural="rayjobs"):
        return self.api.succeed(self.api.request("POST", f"{self.path(name, plural)}{verb}/"))

    def finish(self, name):
        eventually(lambda: self.api.get(self.path(name))["summary"]["deployment_status"] == "Initializing", 60)
        done = {
            "jobDeploymentStatus": "Complete",
            "jobStatus": "SUCCEEDED",
            "endTime": time.strftime("%FT%TZ", time.gmtime()),
        }
        self.kube.patch(kinds.RAY_JOB, self.name, name, {"status": done}, "status")

    def expect_runs(self, *wanted):
        def runs():
            found = self.api.get(f"{CLUSTER}/runs/?namespace={self.name}&ordering=started_at")["results"]
            seen[:] = [(run["name"], run["status"]) for run in found]
            return sorted(seen) == sorted(wanted) and found

        seen = []
        try:
            return eventually(runs)
        except AssertionError:
            raise AssertionError(f"The runs are {seen}") from None

    def codes(self, name):
        return [finding["code"] for finding in self.api.get(self.path(name))["findings"]]

    def configure(self, **spec):
        self.kube.patch(kinds.CLUSTER_QUEUE, "", self.name, {"spec": spec})


@pytest.fixture(scope="module")
def team(kueue, api, console):
    for priority, value in PRIORITY_VALUES.items():
        kind = kinds.WORKLOAD_PRIORITY_CLASS
        kueue.kube.apply(kind, plain(kind, priority_class(priority), value=value))

    def grant(namespace):
        user, cluster = User.objects.get(username="developer"), Cluster.objects.get(name=kueue.name)
        Grant.objects.create(user=user, cluster=cluster, role="developer", namespace=namespace)

    def make(name, *, granted=True, queue=True):
        make_namespace(kueue.kube, name)
        if queue:
            make_queue(kueue.kube, name, cpu="2", memory="8Gi")
        if granted:
            console.call(lambda: grant(name))
        return Team(kueue.kube, api, name)

    return make


def test_jobs_start_in_order_and_waiting_is_no_run(team, api, api_as, page):
    ours = team("ordered")
    ours.configure(queueingStrategy="StrictFIFO")
    assert ours.submit("first", "starting")["queue_position"] is None
    for position, name in enumerate(["second", "urgent", "stopped", "deleted"], start=1):
        assert ours.submit(name, "queued", queue_position=position)["findings"] == []
    queue = api.get(ours.path("urgent"))["queue"]
    assert (queue["needs"]["cpu"], queue["lacks"]) == (1.5, {"cpu": 1})
    assert [[item["name"] for item in queue[part]["shown"]] for part in ("holding", "ahead")] == [["first"], ["second"]]

    page.goto(f"/{ours.path('second')}")
    expect(page.locator("#queue h2")).to_have_text("No. 1 in line")
    developer, priority = api_as("developer"), f"{ours.path('urgent')}priority/"
    assert (
        developer.request("PUT", priority, json={"priority": "high"}).json()["findings"][0]["code"] == "needs-operator"
    )
    assert developer.request("PUT", priority, json={"priority": "highest"}).status == 400
    as_read = {"If-Match": developer.request("GET", priority).headers["ETag"]}
    developer.succeed(developer.request("PUT", priority, json={"priority": "low"}, headers=as_read))
    assert api.request("PUT", priority, json={"priority": "high"}, headers=as_read).status == 409
    api.wait_for(ours.path("urgent"), queue_position=4, priority="low")
    api.succeed(api.request("PUT", priority, json={"priority": "high"}))
    expect(page.locator("#queue h2")).to_have_text("No. 2 in line")
    expect(page.locator("#ahead")).to_contain_text("urgent")
    if folder := os.environ.get("RAYDECK_SCREENSHOTS"):
        page.screenshot(path=Path(folder, "queued-job.png"))
        page.goto(f"/{CLUSTER}/rayjobs/")
        page.screenshot(path=Path(folder, "queued-jobs.png"))
    page.goto(f"/{ours.path('deleted')}")
    page.locator("#change-priority").click()
    page.get_by_label("Priority").select_option("low")
    page.get_by_role("button", name="Save").click()
    api.wait_for(ours.path("deleted"), priority="low")
    assert api.request("PUT", f"{ours.path('first')}priority/", json={"priority": "low"}).status == 409

    ours.do("stop", "stopped")
    api.succeed(api.request("DELETE", ours.path("deleted")))
    assert api.get(ours.path("stopped"))["status"] == "stopped"
    assert b"while it waited" in api.request("GET", f"{ours.path('stopped')}logs/").data
    listed = api.get(f"{CLUSTER}/rayjobs/?namespace={ours.name}&status=queued")["results"]
    assert {row["name"]: row["queue_position"] for row in listed} == {"urgent": 1, "second": 2}
    for name in ("first", "urgent", "second"):
        ours.finish(name)
    runs = ours.expect_runs(*((name, "succeeded") for name in ("first", "urgent", "second")))
    assert runs[-1]["started_at"] > api.get(ours.path("stopped"))["created_at"]


def test_suspending_gives_the_quota_back_and_a_copy_is_clean(team, api, kueue):
    ours, kube = team("paused"), kueue.kube
    kube.apply(kinds.RESOURCE_FLAVOR, plain(kinds.RESOURCE_FLAVOR, "spot", spec={"nodeLabels": {"pool": "spot"}}))
    groups = kube.find(kinds.CLUSTER_QUEUE, "", ours.name)["spec"]["resourceGroups"]
    groups[0]["flavors"][0]["name"] = "spot"
    ours.configure(resourceGroups=groups)
    ours.submit("train", "starting")
    ours.expect_runs(("train", "starting"))
    cluster_spec = queued_job(ours.name, "")["spec"]["rayClusterSpec"]
    cluster_spec["headGroupSpec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "2"
    kube.create(kinds.RAY_CLUSTER, plain(kinds.RAY_CLUSTER, "shared", ours.name, spec=cluster_spec))
    api.wait_for(shared := ours.path("shared", "rayclusters"), status="queued", queue_position=1)
    for path in (ours.path("train"), shared):
        exported = api.request("GET", f"{path}export/").data.decode()
        assert [word for word in ("kueue", "suspend", "submitterPodTemplate") if word in exported] == []

    ours.do("run-again", "train")
    api.wait_for(ours.path("train-run2"), status="queued", queue_position=2)
    assert "spot" not in str(kube.find(kinds.RAY_JOB, ours.name, "train-run2")["spec"])
    ours.do("suspend", "train-run2")
    ours.do("suspend", "train")
    api.wait_for(shared, status="starting")
    for name in ("train", "train-run2"):
        api.wait_for(ours.path(name), status="suspended", queue_position=None)
    ours.do("resume", "train")
    assert api.get(ours.path("train"))["status"] == "queued"
    ours.do("suspend", "shared", "rayclusters")
    api.wait_for(shared, status="suspended")
    ours.expect_runs(("train", "suspended"), ("train", "starting"))

    kube.create(
        kinds.RAY_SERVICE, plain(kinds.RAY_SERVICE, "serve", ours.name, spec={"rayClusterConfig": cluster_spec})
    )
    api.wait_for(ours.path("serve", "rayservices"), status="queued", queue_position=1, findings=[])


def test_a_preempted_job_says_by_what_within_the_viewers_rights(team, api, api_as):
    ours, theirs = team("borrower"), team("secret-lender", granted=False)
    ours.configure(cohortName="all", preemption={"withinClusterQueue": "LowerPriority"})
    theirs.configure(cohortName="all", preemption={"reclaimWithinCohort": "Any"})
    ours.submit("big", "starting", cpu="3")
    ours.expect_runs(("big", "starting"))

    theirs.submit("secret-job", "starting")

    api.wait_for(ours.path("big"), status="queued", queue_position=1)
    (run,) = ours.expect_runs(("big", "preempted"))
    eventually(lambda: "Preempted" in str(api.get(ours.path("big"))["events"]))
    for path in (ours.path("big"), f"{CLUSTER}/namespaces/{ours.name}/runs/{run['id']}/"):
        assert "secret-lender/secret-job" in api.get(path)["findings"][0]["message"]
        seen = api_as("developer").get(path)
        assert ([item["code"] for item in seen["findings"]], "secret-" in str(seen)) == (["preempted"], False)

    theirs.finish("secret-job")
    ours.expect_runs(("big", "preempted"), ("big", "starting"))
    assert ours.codes("big").count("preempted") == 0
    ours.submit("urgent", "starting", labels={PRIORITY_CLASS_LABEL: priority_class("high")})
    (finding,) = api_as("developer").wait_for(ours.path("big"), status="queued")["findings"]
    assert "borrower/urgent, which has a higher priority" in finding["message"]


def test_others_in_a_shared_queue_are_counted_and_not_named(team, api_as, kueue):
    ours, theirs = team("sharing"), team("secret-sharer", granted=False, queue=False)
    kueue.kube.create(kinds.LOCAL_QUEUE, plain(kinds.LOCAL_QUEUE, "in", theirs.name, spec={"clusterQueue": ours.name}))
    theirs.submit("secret-1", "starting", labels={QUEUE_NAME_LABEL: "in"})
    theirs.submit("secret-2", "queued", labels={QUEUE_NAME_LABEL: "in"})
    ours.submit("mine", "queued", queue_position=2)

    seen = api_as("developer").get(ours.path("mine"))

    assert seen["queue"]["ahead"] == seen["queue"]["holding"] == {"count": 1, "shown": [], "hidden": 1}
    assert (seen["queue"]["lacks"], "secret-" in str(seen)) == ({"cpu": 1}, False)


def test_a_wait_that_cannot_end_is_a_finding(team, api):
    ours = team("hopeless")
    ours.submit("lost", "queued", labels={QUEUE_NAME_LABEL: "nowhere"})
    for name in ("huge", "twin"):
        ours.submit(name, "queued", cpu="3")
        eventually(lambda name=name: ours.codes(name) == ["queue-never-fits"])
    listed = api.get(f"{CLUSTER}/rayjobs/?namespace={ours.name}&search=lost")["results"]
    assert ours.codes("lost") == [listed[0]["findings"][0]["code"]] == ["queue-missing"]
    ours.configure(stopPolicy="Hold")
    eventually(lambda: ours.codes("huge") == ["queue-closed"])
    api.wait_for(f"{CLUSTER}/runs/?namespace={ours.name}", count=0)


def test_a_job_waits_for_volcano_by_its_pod_group(team, api, kueue):
    """Volcano itself does not run: the test writes what KubeRay and its scheduler would."""
    ours, kube = team("erupting", queue=False), kueue.kube
    with tarfile.open(upstream_chart("volcano", "1.15.1")) as chart:
        for name in (name for name in chart.getnames() if "crd/bases/scheduling." in name):
            crd = kube.apply(kinds.CRD, yaml.safe_load(chart.extractfile(name)))["metadata"]["name"]
            eventually(lambda crd=crd: holds(kube.find(kinds.CRD, "", crd), "Established"))
    kube.create(kinds.VOLCANO_QUEUE, plain(kinds.VOLCANO_QUEUE, "default", spec={"capability": {"cpu": "2"}}))
    kube.patch(kinds.VOLCANO_QUEUE, "", "default", {"status": {"state": "Open", "allocated": {"cpu": "1"}}}, "status")
    for name in ("train", "stopped"):
        owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": name, "controller": True}
        metadata = {"ownerReferences": [owner | {"uid": ours.submit(name, "starting")["uid"]}]}
        spec, status = {"minMember": 1, "minResources": {"cpu": "1500m"}}, {"phase": "Pending"}
        group = plain(kinds.VOLCANO_POD_GROUP, name, ours.name, metadata=metadata, spec=spec, status=status)
        kube.create(kinds.VOLCANO_POD_GROUP, group)

    assert api.wait_for(ours.path("stopped"), 90, status="queued", queue_position=2)["queue"]["lacks"] == {"cpu": 0.5}
    ray_cluster = dig(api.get(ours.path("train")), "summary", "ray_cluster")
    api.wait_for(ours.path(ray_cluster, "rayclusters"), status="queued", queue_position=1)
    ours.do("stop", "stopped")
    api.wait_for(ours.path("stopped"), status="stopped")
    api.wait_for(f"{CLUSTER}/runs/?namespace={ours.name}", count=0)
    kube.patch(kinds.VOLCANO_POD_GROUP, ours.name, "train", {"status": {"phase": "Running"}})
    api.wait_for(ours.path("train"), status="starting", queue_position=None)
    ours.expect_runs(("train", "starting"))
