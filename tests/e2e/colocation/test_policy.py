"""What a policy does to nodes and cgroups."""

import pytest
from playwright.sync_api import expect

from colocation.core import kinds as colocation_kinds
from colocation.core.amounts import Amounts
from console.kube import kinds
from tests.e2e.colocation.nodes import (
    BUSY,
    COLOCATION,
    KOORDINATOR,
    LENDING,
    POLICY,
    SYSTEM,
    best_effort_quotas,
    deploy,
    quota_of,
    save_policy,
)
from tests.e2e.walkthrough import BUILD_SECONDS, START_SECONDS
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.slow, pytest.mark.timeout(3 * BUILD_SECONDS)]

SECOND_NODE = {"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "node-2"}}}
FORMULAS = [
    {"cpuReclaimThresholdPercent": 170, "memoryReclaimThresholdPercent": 60},
    {"cpuCalculatePolicy": "maxUsageRequest", "memoryCalculatePolicy": "maxUsageRequest"},
    {"memoryCalculatePolicy": "request", "batchCPUThresholdPercent": 25},
    {"nodeConfigs": [SECOND_NODE | {"cpuReclaimThresholdPercent": 220, "batchMemoryThresholdPercent": 10}]},
]


def suppressing(percent):
    strategy = {"enable": True, "cpuSuppressPolicy": "cfsQuota", "cpuSuppressThresholdPercent": percent}
    return {"resource-threshold-config": {"clusterStrategy": strategy | {"memoryEvictThresholdPercent": 95}}}


def pod_names(kube, part):
    return {pod["metadata"]["name"] for pod in kube.list(kinds.POD, SYSTEM, selector=f"koord-app={part}")}


def test_the_prediction_is_what_the_manager_publishes_from_the_same_report(api, kube, namespace):
    deploy(kube, namespace, "idle", resources={"requests": {"cpu": "600m", "memory": "3Gi"}})
    deploy(kube, namespace, "busy", BUSY, resources={"requests": {"cpu": "50m"}, "limits": {"cpu": "200m"}})

    def reports():
        return {item["metadata"]["name"]: item["status"] for item in kube.list(colocation_kinds.NODE_METRIC)}

    eventually(lambda: str(reports()).count(namespace) == 2, START_SECONDS)
    frozen = LENDING | {"metricReportIntervalSeconds": 3600, "degradeTimeMinutes": 120, "resourceDiffThreshold": 0.001}
    save_policy(api, {"colocation-config": frozen})

    def is_exact(formula):
        """False if a report that was on its way has come in between."""
        before, sections = reports(), {"colocation-config": frozen | formula}
        forecasts = api.request("PUT", f"{POLICY}?dry_run=true", json=sections).json()["nodes"]
        predicted = {item["node"]: pytest.approx(item["predicted"], rel=0.01) for item in forecasts}
        assert all(item["predicted"]["cpu"] and item["predicted"]["memory"] for item in forecasts)
        save_policy(api, sections)

        def published():
            return {
                item["metadata"]["name"]: vars(Amounts.of_batch(item["status"]["allocatable"]))
                for item in kube.list(kinds.NODE)
            }

        eventually(lambda: published() == predicted or reports() != before, 60)
        return reports() == before

    for formula in FORMULAS:
        assert any(is_exact(formula) for _ in range(3))


def test_suppression_moves_the_best_effort_quota(api, page, photograph):
    eventually(lambda: best_effort_quotas() == [None, None], 60)
    page.goto(f"/{POLICY}edit/?preset=cautious")
    page.get_by_label("Hold a node's CPU under").fill("10")
    page.get_by_label("Evict when memory passes").fill("95")
    page.get_by_role("button", name="Review the change").click()
    expect(page.locator("#review")).to_contain_text("CPU is lent up to 45%, but held under 10%")
    expect(page.locator("#forecast tbody tr")).to_have_count(2)
    photograph(page, "policy-review", whole=True)
    page.get_by_role("button", name="Save the policy").click()
    page.wait_for_url(f"**/{POLICY}")
    expect(page.locator("#delivery [data-status=delivered]")).to_have_count(2)
    photograph(page, "policy", whole=True)
    eventually(lambda: all(quota and quota <= 0.2 for quota in best_effort_quotas()), 120)

    save_policy(api, suppressing(100))
    eventually(lambda: all(quota and quota > 0.4 for quota in best_effort_quotas()), START_SECONDS)

    page.goto(f"/{POLICY}history/")
    photograph(page, "policy-history")
    page.locator("#history .changes").nth(2).get_by_role("link", name="Revert to this").click()
    page.get_by_role("button", name="Save the policy").click()
    eventually(lambda: best_effort_quotas() == [None, None], 120)


def test_cpu_burst_raises_a_busy_pods_quota(api, kube, namespace, page, photograph):
    (pod,) = deploy(kube, namespace, "busy", BUSY, resources={"requests": {"cpu": "100m"}, "limits": {"cpu": "200m"}})
    assert quota_of(pod) == 0.2

    save_policy(api, {"cpu-burst-config": {"clusterStrategy": {"policy": "auto", "sharePoolThresholdPercent": 100}}})

    eventually(lambda: quota_of(pod) == 0.6, START_SECONDS)
    features = {item["name"]: item for item in api.get(f"{COLOCATION}features/")["results"]}
    assert (features["cpu-burst"]["state"], features["cpu-burst"]["nodes"]) == ("on", ["node-1", "node-2"])
    assert {name: features[name]["obstacle"] for name in ("cpu-qos", "dsa")} == {"cpu-qos": "kernel", "dsa": "vendor"}
    page.goto(f"/{COLOCATION}features/")
    expect(page.locator("#features tbody tr")).to_have_count(15)
    photograph(page, "features", whole=True)


def test_the_policy_is_unchanged_after_a_reconfigure(api, kube):
    old = {part: pod_names(kube, part) for part in ("koord-scheduler", "koord-descheduler")}
    descheduling = api.get(POLICY)["descheduling-config"]
    hotspots = descheduling["hotspots"] | {"enable": True, "highThresholds": {"cpu": 99, "memory": 98}}
    sections = {"descheduling-config": descheduling | {"dryRun": True, "hotspots": hotspots}}
    save_policy(api, suppressing(99) | sections | {"colocation-config": LENDING | {"ofTheFuture": {"a": 1}}})
    assert pod_names(kube, "koord-scheduler") == old["koord-scheduler"]
    assert pod_names(kube, "koord-descheduler") - old["koord-descheduler"]
    saved = api.get(POLICY)

    settings = {"scheduler_memory_limit": "900Mi", "descheduler_memory_limit": "900Mi"}
    assert api.request("PUT", f"{KOORDINATOR}?dry_run=true", json={"settings": settings}).json()["lost_edits"] == []
    api.succeed(api.request("PUT", KOORDINATOR, json={"settings": settings}), START_SECONDS)

    assert api.request("PUT", f"{POLICY}?dry_run=true", json=saved).json()["diff"] == []
    eventually(lambda: api.get(POLICY) == saved)
    assert (api.get(f"{POLICY}drift/"), api.get(f"{KOORDINATOR}drift/")) == ({"diff": []}, {"drift": []})
    save_policy(api, {"descheduling-config": descheduling, "colocation-config": LENDING | {"ofTheFuture": None}})
