"""Pinning, resizing, moving and profiling real pods."""

import json

import pytest
from playwright.sync_api import expect

from colocation.core.amounts import BATCH_RESOURCES
from console.kube import kinds
from console.kube.objects import dig
from tests.e2e.colocation.nodes import COLOCATION, POLICY, cpus_of, deploy, quota_of, ready_pods, save_policy
from tests.e2e.walkthrough import BUILD_SECONDS, CLUSTER, START_SECONDS
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.slow, pytest.mark.timeout(3 * BUILD_SECONDS)]

# It holds 400 MiB, and works for 0.3 s of each second however busy the machine is.
STEADY = """
import time
held, began = b"x" * (400 * 2**20), time.monotonic() - time.process_time() / 0.3
while True:
    if time.process_time() > 0.3 * (time.monotonic() - began):
        time.sleep(0.02)
"""


def known(api, namespace, name):
    path = f"{COLOCATION}workloads/{namespace}/Deployment/{name}/"
    eventually(lambda: api.request("GET", path).status == 200)
    return path


def test_an_lsr_pod_is_pinned(api, kube, namespace, page, photograph):
    (before,) = deploy(kube, namespace, "service", resources={"limits": {"cpu": "1", "memory": "100Mi"}})
    assert not cpus_of(before).isdecimal()

    page.goto(f"/{known(api, namespace, 'service')}")
    page.get_by_label("QoS class").select_option("LSR")
    page.get_by_role("button", name="Review the change").click()
    expect(page.locator("[data-code=pair-refused]")).to_contain_text("unless their priority is koord-prod")
    page.get_by_label("Priority").select_option("koord-prod")
    page.get_by_label("CPU pinning").select_option("SpreadByPCPUs")
    page.get_by_role("button", name="Review the change").click()
    photograph(page, "qos-form", whole=True)
    page.get_by_role("button", name="Apply").click()

    (pod,) = ready_pods(
        kube, namespace, "service", where=lambda pod: pod["metadata"]["uid"] != before["metadata"]["uid"]
    )
    assigned = json.loads(pod["metadata"]["annotations"]["scheduling.koordinator.sh/resource-status"])["cpuset"]
    assert assigned.isdecimal()
    eventually(lambda: cpus_of(pod) == assigned, 120)
    expect(page.locator("[data-workload=service]")).to_contain_text("SpreadByPCPUs")
    photograph(page, "workloads")


def test_a_resize_restarts_nothing(api, kube, namespace):
    resources = {"requests": {"cpu": "50m", "memory": "50Mi"}, "limits": {"cpu": "200m", "memory": "100Mi"}}
    pods = deploy(kube, namespace, "service", replicas=2, resources=resources)
    target = {"namespace": namespace, "kind": "Deployment", "name": "service"}

    api.succeed(
        api.request("POST", f"{COLOCATION}resize/", json=target | {"cpu_limit": "700m", "memory_limit": "200Mi"})
    )

    assert [quota_of(pod) for pod in pods] == [0.7, 0.7]
    statuses = [pod["status"]["containerStatuses"][0] for pod in ready_pods(kube, namespace, "service", 2)]
    assert [(item["restartCount"], item["resources"]["limits"]["memory"]) for item in statuses] == [(0, "200Mi")] * 2

    refused = api.request("POST", f"{COLOCATION}resize/", json=target | {"cpu_request": "900", "cpu_limit": "900"})
    assert [item["code"] for item in refused.json()["findings"]] == ["node-too-small"]
    assert (
        dig(ready_pods(kube, namespace, "service", 2), 0, "spec", "containers", 0, "resources", "limits", "cpu")
        == "700m"
    )


def test_a_pod_is_migrated(api, kube, namespace, page, photograph):
    resources = {"requests": {"cpu": "50m"}}
    moved, _stays = deploy(kube, namespace, "service", replicas=2, resources=resources, schedulerName="koord-scheduler")
    name, (other,) = moved["metadata"]["name"], {"node-1", "node-2"} - {moved["spec"]["nodeName"]}

    operation = api.succeed(
        api.request("POST", f"{COLOCATION}migrations/", json={"namespace": namespace, "pod": name}), START_SECONDS
    )

    pods = ready_pods(kube, namespace, "service", 2, where=lambda pod: pod["metadata"]["name"] != name)
    assert max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])["spec"]["nodeName"] == other
    assert operation["message"] == f"Its replacement is on {other}."
    page.goto(f"/{COLOCATION}migrations/")
    expect(page.locator("#migrations tbody tr", has_text=name).locator("td")).to_contain_text(
        [name, "Succeeded", other, "admin"]
    )
    photograph(page, "migrations")


def test_a_dry_run_names_the_pods_and_moves_none(api, kube, namespace):
    wanted = {"nodeSelectorTerms": [{"matchExpressions": [{"key": namespace, "operator": "Exists"}]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": wanted}}
    kube.patch(kinds.NODE, "", "node-1", {"metadata": {"labels": {namespace: ""}}})
    pods = deploy(kube, namespace, "service", replicas=2, affinity=affinity, schedulerName="koord-scheduler")
    kube.patch(kinds.NODE, "", "node-2", {"metadata": {"labels": {namespace: ""}}})
    kube.patch(kinds.NODE, "", "node-1", {"metadata": {"labels": {namespace: None}}})
    before = api.get(POLICY)["descheduling-config"]

    save_policy(
        api, {"descheduling-config": before | {"dryRun": True, "strategies": {"RemovePodsViolatingNodeAffinity": True}}}
    )

    try:
        verdicts = eventually(lambda: api.get(f"{COLOCATION}migrations/dry-run/")["results"], 120)
        assert {item["pod"] for item in verdicts} <= {f"{namespace}/{pod['metadata']['name']}" for pod in pods}
        assert (verdicts[0]["node"], verdicts[0]["strategy"]) == ("node-1", "RemovePodsViolatingNodeAffinity")
        assert [pod["metadata"]["uid"] for pod in ready_pods(kube, namespace, "service", 2)] == [
            pod["metadata"]["uid"] for pod in pods
        ]
    finally:
        save_policy(api, {"descheduling-config": before})


def test_a_profile_moves_the_pods_that_it_previewed(api, kube, namespace, page, photograph):
    (old,) = deploy(kube, namespace, "etl", resources={"limits": {"cpu": "500m", "memory": "100Mi"}})
    page.goto(f"/{COLOCATION}new-profile/")
    page.get_by_label("Name", exact=True).fill("etl")
    page.get_by_label("QoS class").select_option("BE")
    page.get_by_label("Priority").select_option("koord-batch")
    page.get_by_role("button", name="Review the change").click()
    expect(page.locator("[data-code=matches-system]")).to_contain_text("kube-system")
    page.get_by_label("Pods with these labels").fill("app=etl")
    page.get_by_role("button", name="Review the change").click()
    expect(page.locator("#matched code")).to_have_text([f"{namespace}/{old['metadata']['name']}"])
    photograph(page, "profile-form", whole=True)
    page.get_by_role("button", name="Save the profile").click()
    expect(page.locator("#profile-etl")).to_be_visible()
    photograph(page, "profiles")

    kube.request("DELETE", kinds.POD.path(namespace, old["metadata"]["name"]))
    (new,) = ready_pods(kube, namespace, "etl", where=lambda pod: pod["metadata"]["uid"] != old["metadata"]["uid"])
    assert new["spec"]["containers"][0]["resources"]["limits"][BATCH_RESOURCES["cpu"]] == "500"
    api.succeed(api.request("DELETE", f"{COLOCATION}profiles/etl/"))


def test_a_recommendation_matches_a_known_load(api, kube, namespace, page, photograph):
    deploy(kube, namespace, "steady", ["python", "-c", STEADY], resources={"requests": {"cpu": "1", "memory": "100Mi"}})
    known(api, namespace, "steady")
    path = f"{CLUSTER}/profiling/workloads/{namespace}/Deployment/steady/"
    assert api.request("PATCH", f"{CLUSTER}/profiling/", json={"enabled": True}).status == 200
    assert api.request("POST", path).status == 409

    advised = eventually(lambda: next((item for item in api.get(path)["recommendations"] if item["cpu"]), None), 900)

    assert (advised["cpu"]["needed"], advised["cpu"]["verdict"]) == (pytest.approx(0.3, rel=0.1), "lower")
    assert (advised["memory"]["needed"], advised["memory"]["verdict"]) == (
        pytest.approx(400 * 2**20, rel=0.06),
        "raise",
    )
    page.goto(f"/{CLUSTER}/profiling/")
    photograph(page, "profiling")
    page.get_by_role("link", name="steady").click()
    page.get_by_role("button", name="Review the recommendation").click()
    expect(page.locator("#container-main canvas")).to_have_count(2)
    photograph(page, "profiling-workload", whole=True)
    page.get_by_role("button", name="Apply").click()
    eventually(lambda: api.get(path)["recommendations"][0]["cpu"]["verdict"] == "keep", 60)
    assert api.get(path)["recommendations"][0]["requests"]["cpu"] == pytest.approx(0.345, rel=0.1)
    api.request("PATCH", f"{CLUSTER}/profiling/", json={"enabled": False})
