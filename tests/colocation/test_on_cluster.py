"""What is written to a real API server, in both dialects. No Koordinator runs: effects are for the sandbox's tests."""

import json
import uuid

import pytest
from playwright.sync_api import expect

from colocation.core import kinds as own
from console.kube import kinds
from console.kube.objects import dig, holds
from tests.colocation.world import component, workload
from tests.console.helpers import make
from tests.ray_mgmt.samples import obj, owned_by, pod_spec
from tests.support.cluster import (
    client_of,
    control_plane_in,
    install_ray_crds,
    least_privileged,
    make_namespace,
    offer,
    stand_in,
)
from tests.support.kubelet import Kubelet
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

CLUSTER = "clusters/colocated"
HERE, ADDON = f"{CLUSTER}/colocation/", f"{CLUSTER}/addons/koordinator/"
POLICY = f"{HERE}policy/"
SYSTEM = "koordinator-system"
WHOLE_CORES = {"limits": {"cpu": "2", "memory": "1Gi"}}


@pytest.fixture(scope="class")
def kube(tmp_path_factory, api, charts_dir):
    """The tests of a class share a cluster. Each of the others has a new one."""
    offer(stand_in("koordinator", "1.8.0"), charts_dir)
    with control_plane_in(tmp_path_factory.mktemp("colocated")) as plane, client_of(plane) as kube, Kubelet(kube):
        install_ray_crds(kube)
        kubeconfig = least_privileged(plane, "addons")
        assert api.request("POST", "clusters/", json={"name": "colocated", "kubeconfig": kubeconfig}).status == 201
        api.wait_for(ADDON, status="not_installed")
        api.succeed(api.request("PUT", ADDON, json={}))
        api.wait_for(POLICY, **{"colocation-config": {"enable": False}})
        yield kube
        assert api.request("DELETE", f"{CLUSTER}/").status == 204
        # Or the next cluster of this name would take over the policy's history.
        (removed,) = (item for item in api.get("removed-clusters/")["results"] if item["name"] == "colocated")
        assert api.request("DELETE", f"removed-clusters/{removed['id']}/").status == 204


def create(kube, obj):
    metadata = {"labels": obj["metadata"].get("labels", {})}
    made = make(
        kube,
        kube.kind_of(obj | {"apiVersion": "apps/v1"}),
        obj["metadata"]["namespace"],
        obj["metadata"]["name"],
        metadata=metadata,
        spec=obj["spec"],
    )
    return made["metadata"]["name"]


def deployed(api, kube, namespace):
    path = f"{HERE}workloads/{namespace}/Deployment/{create(kube, workload('web', namespace, resources=WHOLE_CORES))}/"
    eventually(lambda: api.request("GET", path).status == 200)
    return path


def template_of(kube, namespace):
    return kube.find(kinds.DEPLOYMENT, namespace, "web")["spec"]["template"]


def section(kube, key, namespace=SYSTEM, name="slo-controller-config"):
    return json.loads(kube.find(kinds.CONFIG_MAP, namespace, name)["data"][key])


def by_hand(kube, key, value):
    kube.patch(kinds.CONFIG_MAP, SYSTEM, "slo-controller-config", {"data": {key: json.dumps(value)}})


def errors(reply):
    assert reply.status == 400, reply.data
    return [(item["code"], item["field"]) for item in reply.json()["findings"] if item["severity"] == "error"]


def test_saving_importing_drift_and_reverting(api, kube, page):
    by_hand(kube, "colocation-config", {"enable": False, "ofTheFuture": 1})
    api.succeed(api.request("PUT", f"{POLICY}?preset=balanced", json={}))
    saved = section(kube, "colocation-config")
    assert (saved["enable"], saved["cpuReclaimThresholdPercent"], saved["ofTheFuture"]) == (True, 60, 1)
    assert [(item["number"], item["saved_by"]) for item in api.get(f"{POLICY}history/")["results"]] == [
        (2, "admin"),
        (1, ""),
    ]

    read = api.request("GET", POLICY)
    by_hand(kube, "colocation-config", saved | {"cpuReclaimThresholdPercent": 33})
    assert api.request("PUT", POLICY, json=read.json(), headers={"If-Match": read.headers["ETag"]}).status == 409
    assert any("33" in line for line in eventually(lambda: api.get(f"{POLICY}drift/")["diff"]))

    for address, link in [(POLICY, "Undo it"), (f"{POLICY}history/", "Revert to this")]:
        page.goto(f"/{address}")
        page.get_by_role("link", name=link).last.click()
        expect(page.locator("#diff")).to_contain_text("33")
    assert section(kube, "colocation-config")["cpuReclaimThresholdPercent"] == 33

    api.succeed(api.request("POST", f"{POLICY}history/2/revert/"))
    assert section(kube, "colocation-config") == saved
    api.wait_for(f"{POLICY}drift/", diff=[])
    refused = api.request("PUT", POLICY, json={"cpu-burst-config": {"clusterStrategy": {"policy": "always"}}})
    assert errors(refused) == [("invalid", "cpu-burst-config.clusterStrategy.policy")]


class TestOnOneCluster:
    def test_the_schedulers_part_restarts_it_and_survives_a_reconfigure_and_a_failed_one(self, api, kube):
        def generations():
            return [
                kube.find(kinds.DEPLOYMENT, SYSTEM, name)["metadata"]["generation"]
                for name in ("koord-scheduler", "koord-descheduler")
            ]

        before = generations()
        api.succeed(api.request("PUT", POLICY, json={"load-aware-config": {"usageThresholds": {"cpu": 77}}}))
        assert generations() == [before[0] + 1, before[1]]
        saved = api.get(POLICY)
        assert saved["load-aware-config"]["usageThresholds"] == {"cpu": 77, "memory": 95}

        for settings, state in [
            ({"scheduler_replicas": 1}, "succeeded"),
            ({"image_mirror": "missing.example"}, "failed"),
        ]:
            assert api.outcome(api.request("PUT", ADDON, json={"settings": settings}))["state"] == state
            assert api.request("PUT", f"{POLICY}?dry_run=true", json=saved).json()["diff"] == []
        assert api.get(f"{ADDON}drift/") == {"drift": []}

    def test_the_forms_keep_what_was_typed_and_refuse_a_stale_edit(self, api, kube, page):
        page.goto(f"/{POLICY}pool/")
        page.get_by_label("Name", exact=True).fill("night")
        page.get_by_label("Nodes with these labels").fill("pool in (a, b)")
        page.get_by_label("Hold a node's CPU under").fill("180")
        page.get_by_label("Hold a node's CPU under").press("Enter")
        expect(page.locator(".invalid-feedback")).to_have_text("Write a whole number, 0 to 100.")
        page.get_by_label("Hold a node's CPU under").fill("80 %")
        page.get_by_role("button", name="Review the change").click()
        by_hand(kube, "cpu-burst-config", {"clusterStrategy": {"policy": "auto"}})
        page.get_by_role("button", name="Save the policy").click()
        expect(page.locator("[data-code=stale]")).to_be_visible()
        page.get_by_role("button", name="Compare my values").click()
        page.get_by_role("button", name="Save the policy").click()
        expect(page.locator("#pools tbody")).to_contain_text("Hold a node's CPU under: 80 %")
        assert section(kube, "cpu-burst-config") == {"clusterStrategy": {"policy": "auto"}}

        page.goto(f"/{POLICY}edit/")
        page.get_by_role("button", name="Review the change").click()
        expect(page.locator("#no-change")).to_be_visible()

        page.get_by_label("Fill CPU up to").fill("41")
        by_hand(kube, "cpu-burst-config", {"clusterStrategy": {"policy": "cpuBurstOnly"}})
        page.get_by_role("button", name="Review the change").click()
        page.get_by_role("button", name="Compare my values").click()
        expect(page.locator("#diff .ansi-fg-2")).to_have_text(["+  cpuReclaimThresholdPercent: 41"])

    def test_a_moves_review_names_the_pod_and_its_node(self, kube, namespace, page):
        owner = owned_by(kube.create(kinds.CONFIG_MAP, obj("ConfigMap", "owner", namespace)))
        kube.create(kinds.POD, obj("Pod", "web", namespace, metadata=owner, spec=pod_spec(nodeName="one")))
        page.goto(f"/{HERE}migrations/new/")
        page.locator("[name=namespace]").fill(namespace)
        page.locator("[name=pod]").fill("web")
        page.get_by_role("button", name="Review the change").click()
        expect(page.locator("#diff")).to_have_text("The pod web is evicted from the node one.")

    def test_qos_is_written_and_refused_pairs_are_not(self, api, kube, namespace):
        path = deployed(api, kube, namespace)
        assert errors(api.request("PATCH", path, json={"qos": "BE"})) == [("pair-refused", "priority")]
        assert errors(api.request("PATCH", path, json={"nearby_memory": "bestEffort"})) == [
            ("pair-refused", "nearby_memory")
        ]

        wanted = {"qos": "LSR", "priority": "koord-prod", "cpu_pinning": "FullPCPUs", "memory_qos": "auto"}
        api.succeed(api.request("PATCH", path, json=wanted))

        template = template_of(kube, namespace)
        assert (template["spec"]["schedulerName"], template["spec"]["priorityClassName"]) == (
            "koord-scheduler",
            "koord-prod",
        )
        assert template["metadata"]["annotations"] == {
            "koordinator.sh/memoryQOS": '{"policy": "auto"}',
            "scheduling.koordinator.sh/resource-spec": '{"preferredCPUBindPolicy": "FullPCPUs"}',
        }
        assert wanted.items() <= api.get(path).items()
        scheduler = f"{HERE}workloads/{SYSTEM}/Deployment/koord-scheduler/"
        assert api.request("PATCH", scheduler, json={"koord_scheduler": True}).status == 409

    def test_a_profile_is_previewed_with_its_heads_and_system_pods(self, api, kube, namespace):
        head = {
            "metadata": {"labels": {"ray.io/node-type": "head"}},
            "spec": {"containers": [{"name": "a", "image": "a"}]},
        }
        make(kube, kinds.POD, namespace, "head", **head)
        path, values = f"{HERE}profiles/all/", {"qos": "BE", "priority": "koord-batch"}

        def preview():
            found = api.request("PUT", f"{path}?dry_run=true", json=values).json()
            return f"{namespace}/head" in found["pods"] and found

        assert [item["code"] for item in eventually(preview)["findings"] if item["code"] != "not-lending"] == [
            "matches-heads",
            "matches-system",
        ]
        service = {"qos": "LS", "pod_selector": "ray.io/node-type=worker"}
        assert [
            item["code"] for item in api.request("PUT", f"{path}?dry_run=true", json=service).json()["findings"]
        ] == ["matches-reclaimed"]
        assert errors(api.request("PUT", path, json=values | {"pod_selector": "a b"})) == [("invalid", "pod_selector")]
        api.succeed(api.request("PUT", path, json=values | {"pod_selector": "app=etl"}))
        assert kube.find(own.PROFILE, "", "all")["spec"] == {
            "selector": {"matchLabels": {"app": "etl"}},
            "qosClass": "BE",
            "priorityClassName": "raydeck-reclaimed",
            "labels": {"koordinator.sh/priority-class": "koord-batch"},
        }
        assert api.get(path)["priority"] == "koord-batch"
        assert kube.find(kinds.PRIORITY_CLASS, "", "raydeck-reclaimed")["preemptionPolicy"] == "Never"
        assert errors(api.request("PUT", path, json={"qos": "LS", "priority": "koord-mid"})) == [
            ("no-mid-tier", "priority")
        ]
        api.succeed(api.request("PUT", path, json={"qos": "LS", "priority": "koord-prod", "pod_selector": "app=etl"}))
        assert "labels" not in kube.find(own.PROFILE, "", "all")["spec"]
        api.succeed(api.request("DELETE", path))
        assert api.request("DELETE", f"{HERE}profiles/raydeck-reclaimed/").status == 409

    def test_the_switch_a_gang_and_a_quota(self, api, kube, namespace):
        api.succeed(api.request("PUT", f"{POLICY}?preset=cautious", json={}))
        body = {
            "namespace": namespace,
            "name": "ray",
            "workers": 2,
            "worker_reclaimed": True,
            "gang": True,
            "elastic_quota": namespace,
        }
        assert {code for code, _field in errors(api.request("POST", f"{CLUSTER}/rayclusters/", json=body))} == {
            "quota-missing"
        }
        quota = f"{HERE}quotas/{namespace}/{namespace}/"
        assert errors(api.request("PUT", quota, json={"min_cpu": "2", "max_cpu": "1"})) == [("invalid", "max_cpu")]
        api.succeed(api.request("PUT", quota, json={"max_batch_cpu": "2.5", "min_batch_cpu": "500m"}))
        assert kube.find(own.QUOTA, namespace, namespace)["spec"]["max"] == {"kubernetes.io/batch-cpu": "2500"}

        reply = api.request("POST", f"{CLUSTER}/rayclusters/", json=body)
        api.succeed(reply)

        assert "reclaimed-room" in [item["code"] for item in reply.json()["findings"]]
        assert kube.find(own.PROFILE, "", "raydeck-reclaimed")["spec"]["qosClass"] == "BE"
        plan = api.request("PUT", f"{ADDON}?dry_run=true", json={"preset": "no-scheduler"}).json()
        assert [item["evidence"] for item in plan["findings"] if item["code"] == "ray-depends"] == [
            f"RayCluster {namespace}/ray"
        ]
        path = f"{CLUSTER}/namespaces/{namespace}/rayclusters/ray/"
        assert api.get(f"{path}reclaimed/")["groups"][0]["name"] == "workers"
        api.succeed(api.request("PUT", f"{path}groups/workers/reclaimed/", json={"reclaimed": False}))
        written = json.dumps(kube.find(kinds.RAY_CLUSTER, namespace, "ray")["spec"])
        assert ("reclaimed" in written, "koord-prod" in written, written.count("koord-scheduler")) == (False, False, 2)

    def test_the_profile_of_an_earlier_release_is_made_to_yield(self, kube, namespace):
        labels = {"raydeck.io/capacity": "reclaimed"}
        owner = make(kube, kinds.CONFIG_MAP, namespace, "owner")
        for name, place in {"waiting": {"schedulingGates": [{"name": "a.b/c"}]}, "placed": {"nodeName": "one"}}.items():
            spec = pod_spec(priorityClassName="koord-batch", **place)
            make(kube, kinds.POD, namespace, name, metadata=owned_by(owner) | {"labels": labels}, spec=spec)
        spec = {"selector": {"matchLabels": labels}, "qosClass": "BE", "priorityClassName": "koord-batch"}
        kube.apply(
            own.PROFILE,
            obj("ClusterColocationProfile", "raydeck-reclaimed", apiVersion=own.PROFILE.api_version, spec=spec),
        )

        eventually(lambda: [pod["metadata"]["name"] for pod in kube.list(kinds.POD, namespace)] == ["placed"], 90)

        given = kube.find(
            kinds.PRIORITY_CLASS, "", kube.find(own.PROFILE, "", "raydeck-reclaimed")["spec"]["priorityClassName"]
        )
        assert (given["value"] < 0, given["preemptionPolicy"]) == (True, "Never")

    def test_a_quota_in_use_is_deleted_only_on_request(self, api, kube, namespace, page):
        named, covering = (f"{HERE}quotas/{namespace}/{name}/" for name in ("named", namespace))
        for path in (named, covering):
            api.succeed(api.request("PUT", path, json={"max_cpu": "1"}))
        page.goto(f"/{covering}delete/")
        for name, labels in {"member": {"quota.scheduling.koordinator.sh/name": "named"}, "plain": {}}.items():
            make(kube, kinds.POD, namespace, name, metadata={"labels": labels}, spec=pod_spec())

        refused = api.request("DELETE", named)
        assert (refused.status, refused.json()["errors"][0]["code"]) == (409, "in_use")
        assert f"Pod {namespace}/member" in refused.json()["errors"][0]["detail"]
        page.get_by_role("button", name="Delete").click()
        expect(page.locator("#users li")).to_have_text([f"Pod {namespace}/plain"])
        assert len(list(kube.list(own.QUOTA, namespace))) == 2

        api.succeed(api.request("DELETE", f"{named}?force=true"))
        page.get_by_role("button", name="Delete it though it is in use").click()
        eventually(lambda: not list(kube.list(own.QUOTA, namespace)))

    @pytest.mark.parametrize("subject", ["quota", "profile", "qos"])
    def test_stale_edits_are_refused(self, api, kube, namespace, page, subject):
        path, field, values = {
            "quota": lambda: (f"{HERE}quotas/{namespace}/shared/", "max_gpus", [1, 2, 3]),
            "profile": lambda: (f"{HERE}profiles/shared/", "probability", [10, 20, 30]),
            "qos": lambda: (deployed(api, kube, namespace), "memory_qos", ["auto", "none", "default"]),
        }[subject]()
        verb, rest = (
            "PATCH" if subject == "qos" else "PUT",
            {"qos": "LS", "pod_selector": "a=b"} if subject == "profile" else {},
        )

        def edit(value, tag="*"):
            return api.request(verb, path, json={field: value, **rest}, headers={"If-Match": tag})

        def saved(value, tag="*"):
            api.succeed(edit(value, tag))
            return eventually(lambda: (now := api.request("GET", path).headers.get("ETag")) not in (None, tag) and now)

        def review_mine():
            typed = page.locator(f"[name={field}]")
            (typed.select_option if subject == "qos" else typed.fill)(str(values[2]))
            page.get_by_role("button", name="Review the change").click()

        tag = saved(values[0], api.request("GET", path).headers.get("ETag", "*"))
        page.goto(f"/{path}")
        theirs = saved(values[1], tag)

        assert edit(values[2], tag).json()["errors"][0]["code"] == "stale"
        review_mine()
        expect(page.locator("[data-code=stale]")).to_be_visible()
        expect(page.locator(f"[name={field}]")).to_have_value(str(values[2]))
        assert api.request("GET", path).headers["ETag"] == theirs
        page.goto(f"/{path}")
        review_mine()
        page.locator("[name=reviewed]").click()
        eventually(lambda: api.request("GET", path).headers["ETag"] != theirs, 90)
        if subject != "qos":
            api.succeed(api.request("DELETE", path))


def test_acks_dialect(api, kube, namespace):
    """It puts ACK's components in the place of the chart's."""
    api.succeed(api.request("DELETE", ADDON))
    free = {
        "name": "v1alpha1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
    }
    spec = {
        "group": own.CGROUPS.group,
        "scope": "Namespaced",
        "names": {"kind": "Cgroups", "plural": "cgroups"},
        "versions": [free],
    }
    name = make(kube, kinds.CRD, "", f"cgroups.{own.CGROUPS.group}", spec=spec)["metadata"]["name"]
    create(kube, component("koord-manager", ack=True))
    eventually(
        lambda: holds(kube.find(kinds.CRD, "", name), "Established") and api.request("GET", POLICY).status == 200
    )
    nearby = {"clusterStrategy": {"lsClass": {"memoryLocality": {"policy": "bestEffort"}}}}
    path = deployed(api, kube, namespace)
    assert errors(api.request("PATCH", path, json={"priority": "koord-prod"})) == [("priority-missing", "priority")]

    api.succeed(api.request("PUT", POLICY, json={"resource-qos-config": nearby}))
    api.succeed(api.request("PATCH", path, json={"cpu_pinning": "static-burst", "nearby_memory": "bestEffort"}))
    eventually(lambda: any(holds(pod, "Ready") for pod in kube.list(kinds.POD, namespace)))
    limits = {"cpu_limit": "3", "device": "/dev/vda", "write_bps": 1000}
    api.succeed(
        api.request(
            "POST", f"{HERE}resize/", json={"namespace": namespace, "kind": "Deployment", "name": "web"} | limits
        )
    )

    assert section(kube, "resource-qos-config", "kube-system", "ack-slo-config") == nearby
    assert template_of(kube, namespace)["metadata"]["annotations"] == {
        "cpuset-scheduler": "true",
        "cpu-policy": "static-burst",
        "koordinator.sh/memoryLocality": '{"policy": "bestEffort"}',
    }
    assert dig(template_of(kube, namespace), "spec", "schedulerName") == "default-scheduler"
    container = {"name": "main", "cpu": "3", "blkio": {"device_write_bps": [{"device": "/dev/vda", "value": "1000"}]}}
    written = kube.find(own.CGROUPS, namespace, "deployment-web")["spec"]
    assert written == {"deployment": {"name": "web", "namespace": namespace, "containers": [container]}}


@pytest.fixture
def namespace(kube, api):
    name = make_namespace(kube, f"test-{uuid.uuid4().hex[:8]}")
    eventually(lambda: name in [item["name"] for item in api.get(f"{CLUSTER}/namespaces/")["results"]])
    return name
