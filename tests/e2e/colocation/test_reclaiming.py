"""Ray on reclaimed capacity, with the real webhook, scheduler and koordlet."""

import re

import pytest
from playwright.sync_api import expect

from colocation.core.amounts import BATCH_RESOURCES, number
from console.kube import kinds
from console.kube.objects import dig
from tests.e2e.colocation.nodes import COLOCATION, KOORDINATOR, deploy, quota_of
from tests.e2e.walkthrough import BUILD_SECONDS, CLUSTER, START_SECONDS
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.slow, pytest.mark.timeout(3 * BUILD_SECONDS)]

SCRIPT = """
import ray, socket
print("ran on", ray.get(ray.remote(lambda: socket.gethostname()).remote()), ray.cluster_resources()["CPU"])
"""
SIZES = {
    f"{role}_{name}_{bound}": amount
    for role in ("head", "worker")
    for name, amount in {"cpu": "1", "memory": "2Gi"}.items()
    for bound in ("request", "limit")
}


def create(api, namespace, plural, name, **body):
    body = {"namespace": namespace, "name": name, "run_on_head": False, **SIZES, **body}
    operation = api.succeed(api.request("POST", f"{CLUSTER}/{plural}/", json=body), START_SECONDS)
    return f"{CLUSTER}/namespaces/{namespace}/{plural}/{name}/", operation


def pods_of(kube, namespace, role):
    return list(kube.list(kinds.POD, namespace, selector=f"ray.io/node-type={role}"))


def finding_on(api, path, code):
    return eventually(lambda: next((item for item in api.get(path)["findings"] if item["code"] == code), None), 120)


def occupy_the_nodes(api, kube, namespace):
    """An idle service requests all but room for a head on one node and a submitter on the other."""
    for node, spared in zip(api.get(f"{COLOCATION}nodes/")["results"], (1, 0.5), strict=True):
        left = (
            number(kube.find(kinds.NODE, "", node["name"])["status"]["allocatable"]["cpu"]) - node["requested"]["cpu"]
        )
        resources = {"requests": {"cpu": f"{round((left - spared) * 1000)}m"}}
        place = {"nodeSelector": {"kubernetes.io/hostname": node["name"]}}
        deploy(kube, namespace, f"idle-{node['name']}", resources=resources, **place)


def assert_succeeds_on_a_worker(api, job):
    done = api.wait_for(job, 2 * START_SECONDS, status={"succeeded", "failed"})
    log = api.request("GET", f"{job}logs/").data.decode()
    assert done["status"] == "succeeded", (done["findings"], log)
    assert re.search(r"ran on \S+-worker-\S+ 1\.0", log)


def test_workers_that_wait_on_full_nodes_run_with_the_switch(api, kube, namespace, page, photograph):
    occupy_the_nodes(api, kube, namespace)
    job, _ = create(api, namespace, "rayjobs", "ordinary", script=SCRIPT, shutdown=False)
    finding = finding_on(api, job, "unschedulable")
    assert "other pods have requested it, though they leave it unused" in finding["message"]
    assert "Run on reclaimed capacity" in finding["fix"]
    assert [pod["status"]["phase"] for pod in pods_of(kube, namespace, "worker")] == ["Pending"]

    page.goto(f"/{CLUSTER}/rayjobs/new/?clone={namespace}/ordinary")
    api.succeed(api.request("DELETE", job), START_SECONDS)
    eventually(lambda: not pods_of(kube, namespace, "head"), 120)
    page.get_by_label("Name", exact=True).fill("reclaimed")
    page.get_by_label("Run on reclaimed capacity").check()
    expect(page.locator(".reclaimed-room")).to_contain_text(re.compile(r"fit on reclaimed capacity now: ([6-9]|1\d)\."))
    photograph(page, "reclaimed-form", whole=True)
    page.get_by_role("button", name="Run the job").click()
    page.wait_for_url("**/rayjobs/reclaimed/")
    assert_succeeds_on_a_worker(api, f"{CLUSTER}/namespaces/{namespace}/rayjobs/reclaimed/")

    (head,), (worker,) = (pods_of(kube, namespace, role) for role in ("head", "worker"))
    assert (head["status"]["qosClass"], head["spec"]["priority"]) == ("Guaranteed", 0)
    assert (worker["status"]["qosClass"], worker["spec"]["schedulerName"]) == ("BestEffort", "koord-scheduler")
    assert worker["spec"]["containers"][0]["resources"]["limits"] == {
        BATCH_RESOURCES["cpu"]: "1k",
        BATCH_RESOURCES["memory"]: "2Gi",
    }
    eventually(lambda: quota_of(worker) == 1, 60)
    expect(page.locator("#reclaimed [data-group]")).to_contain_text("1 of 1")
    photograph(page, "reclaimed-job", whole=True)
    page.goto(f"/{COLOCATION}")
    expect(page.locator("#nodes")).to_contain_text("1 CPU, 2 GiB")
    expect(page.locator("#charts canvas")).to_have_count(5)
    photograph(page, "colocation", whole=True)
    page.locator("#nodes").get_by_role("link", name=worker["spec"]["nodeName"]).click()
    expect(page.locator(f"[data-pod={worker['metadata']['name']}]")).to_contain_text("koord-batch")
    photograph(page, "colocation-node", whole=True)


def test_a_quota_holds_workers_back_until_it_is_raised(api, kube, namespace, page, photograph):
    quota = f"{COLOCATION}quotas/{namespace}/team/"
    api.succeed(api.request("PUT", quota, json={"max_batch_cpu": "1", "max_batch_memory": "8Gi"}))
    cluster, _ = create(api, namespace, "rayclusters", "held", workers=2, worker_reclaimed=True, elastic_quota="team")

    def placed():
        return sum("nodeName" in pod["spec"] for pod in pods_of(kube, namespace, "worker"))

    assert "Insufficient quotas" in finding_on(api, cluster, "elastic-quota")["evidence"]
    assert placed() == 1
    eventually(lambda: api.get(quota)["lines"][0] == {"resource": "batch_cpu", "min": 0, "max": 1, "used": 1}, 120)
    assert api.request("DELETE", quota).status == 409

    page.goto(f"/{COLOCATION}quotas/")
    photograph(page, "quotas")
    page.locator("#quota-team").get_by_role("link", name="Edit").click()
    page.get_by_role("group", name="Reclaimed CPU").get_by_label("Maximum").fill("2")
    page.get_by_role("button", name="Review the change").click()
    photograph(page, "quota-form", whole=True)
    page.get_by_role("button", name="Apply").click()
    eventually(lambda: placed() == 2, 400)


def test_a_gang_starts_whole_or_not_at_all(api, kube, namespace):
    group = {"replicas": 2, "reclaimed": True, "cpu_request": "1", "cpu_limit": "1", "memory_limit": "100Gi"}
    sizes = {key: value for key, value in SIZES.items() if key.startswith("head")}
    body = {"namespace": namespace, "gang": True, **sizes}
    api.succeed(api.request("POST", f"{CLUSTER}/rayclusters/", json=body | {"name": "large", "worker_groups": [group]}))
    finding_on(api, f"{CLUSTER}/namespaces/{namespace}/rayclusters/large/", "unschedulable")
    assert [dig(pod, "spec", "nodeName") for pod in kube.list(kinds.POD, namespace)] == [None] * 3

    small, _ = create(api, namespace, "rayclusters", "small", gang=True, worker_reclaimed=True)
    api.wait_for(small, START_SECONDS, status="ready")


def test_a_worker_that_the_webhook_missed_is_told_of_and_so_is_one_that_is_killed(api, kube, namespace):
    cluster, _ = create(api, namespace, "rayclusters", "watched", worker_reclaimed=True)
    api.wait_for(cluster, START_SECONDS, status="ready")

    short_of_memory = {"clusterStrategy": {"enable": True, "memoryEvictThresholdPercent": 3}}
    api.succeed(api.request("PUT", f"{COLOCATION}policy/", json={"resource-threshold-config": short_of_memory}))
    eviction = eventually(lambda: api.get(f"{cluster}reclaimed/")["evictions"], START_SECONDS)[0]
    assert "koordlet" in eviction["explanation"]
    assert eviction["pod"] in [item["pod"] for item in api.get(f"{COLOCATION}evictions/")["results"]]
    api.succeed(api.request("PUT", f"{COLOCATION}policy/", json={"resource-threshold-config": {}}))

    profile = kube.kind_of({"apiVersion": "config.koordinator.sh/v1alpha1", "kind": "ClusterColocationProfile"})
    kube.request("DELETE", profile.path("", "raydeck-reclaimed"))
    eventually(lambda: not api.get(f"{COLOCATION}profiles/")["results"])
    for worker in pods_of(kube, namespace, "worker"):
        kube.request("DELETE", kinds.POD.path(namespace, worker["metadata"]["name"]), {"gracePeriodSeconds": "0"})
    finding_on(api, cluster, "not-reclaimed")
    assert [(group["pods"], group["on_batch"]) for group in api.get(f"{cluster}reclaimed/")["groups"]] == [(1, 0)]


def test_the_same_switch_works_with_no_koord_scheduler(api, kube, namespace):
    def set_scheduler(*, on):
        api.succeed(api.request("PUT", KOORDINATOR, json={"settings": {"scheduler_enabled": on}}), START_SECONDS)

    set_scheduler(on=False)
    try:
        occupy_the_nodes(api, kube, namespace)
        room = api.get(f"{CLUSTER}/reclaimed-room/?cpu=1&memory=2Gi")
        assert "There is no koord-scheduler" in room["loss"]
        job, _ = create(api, namespace, "rayjobs", "plain", script=SCRIPT, worker_reclaimed=True, shutdown=False)
        assert_succeeds_on_a_worker(api, job)
        (worker,) = pods_of(kube, namespace, "worker")
        assert (worker["status"]["qosClass"], worker["spec"]["schedulerName"]) == ("BestEffort", "default-scheduler")
        assert [item["message"] for item in api.get(f"{job}reclaimed/")["findings"]] == [room["loss"]]
    finally:
        set_scheduler(on=True)
