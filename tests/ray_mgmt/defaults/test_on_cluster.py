"""Defaults at work on a real API server, and with the real Kueue and KubeRay."""

import re
import time

import pytest
from playwright.sync_api import expect

from console.core.documents import write_documents
from console.kube import kinds
from console.kube.objects import dig, holds
from ray_mgmt.core.kueue import PRIORITY_CLASS_LABEL, QUEUE_NAME_LABEL
from ray_mgmt.core.specs import DEFAULT_IMAGE, QUEUE_LABEL, pod_specs
from tests.ray_mgmt.samples import pod_spec, ray_cluster, ray_job, refusal, send, unique
from tests.support.cluster import make_namespace
from tests.support.kueue import make_queue
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

CLUSTER = "clusters/test/"
TEAM = f"{CLUSTER}namespaces/team-a/"
OURS = "registry.example.com/ml/ray:2.59.0"


def mirrored(api, namespace, cluster=CLUSTER):
    path = f"{cluster}namespaces/{namespace}/"
    eventually(lambda: api.request("GET", path).status == 200)
    return path


def add_account(kube, namespace, name):
    kube.create(kinds.SERVICE_ACCOUNT, {"metadata": {"name": name, "namespace": namespace}})
    return name


def test_a_developer_may_use_an_account_for_as_long_as_it_is_allowed(api, api_as, kube):
    developer, account, name = api_as("developer"), add_account(kube, "team-a", unique("s3")), unique("job")
    fields = {"namespace": "team-a", "name": name, "entrypoint": "true", "service_account": account}
    as_yaml = ray_job(name, pod=pod_spec(serviceAccountName=account))
    schedule = {"namespace": "team-a", "name": name, "cron": "@yearly", "manifests": write_documents(as_yaml)}

    def refusals():
        replies = [
            developer.request("POST", f"{CLUSTER}rayjobs/", json=fields | {"name": "other"}),
            send(developer, "team-a", as_yaml),
            developer.request("POST", f"{CLUSTER}schedules/", json=schedule),
        ]
        return [refusal(reply)[0][0] for reply in replies]

    assert refusals() == ["needs-operator"] * 3
    allowing = {"service_accounts": [account]}
    assert developer.request("PUT", f"{TEAM}defaults/", json=allowing).status == 403
    assert api_as("operator").request("PUT", f"{TEAM}defaults/", json=allowing).status == 200
    try:
        assert send(developer, "team-a", as_yaml, query="dry_run=true").json()["objects"] == [f"RayJob/{name}"]
        assert developer.request("POST", f"{CLUSTER}schedules/", json=schedule).status == 201
        assert developer.request("DELETE", f"{TEAM}schedules/{name}/").status == 204
        developer.succeed(developer.request("POST", f"{CLUSTER}rayjobs/", json=fields))
        made = kube.find(kinds.RAY_JOB, "team-a", name)
        assert {pod["serviceAccountName"] for _path, pod in pod_specs(made)} == {account}
        developer.succeed(developer.request("DELETE", f"{TEAM}rayjobs/{name}/"))
    finally:
        api.request("PUT", f"{TEAM}defaults/", json={})
    assert refusals() == ["needs-operator"] * 3


def test_an_autoscaling_cluster_cannot_take_an_account_by_its_name(api_as, kube):
    def tried(name, *, autoscaling):
        cluster = ray_cluster(name, pod=pod_spec({"resources": {"limits": {"cpu": "1", "memory": "4Gi"}}}))
        cluster["spec"]["enableInTreeAutoscaling"] = autoscaling
        return send(api_as("developer"), "team-a", cluster, query="dry_run=true").json()["findings"]

    def needing_operator(name, *, autoscaling):
        return [item["field"] for item in tried(name, autoscaling=autoscaling) if item["code"] == "needs-operator"]

    account = add_account(kube, "team-a", unique("deployer").ljust(50, "x"))
    for name in (account, f"ab{account}"):
        assert needing_operator(name, autoscaling=True) == ["spec.enableInTreeAutoscaling"]
    assert needing_operator(account, autoscaling=False) == needing_operator(unique("free"), autoscaling=True) == []


def test_a_new_cluster_gets_the_idle_rule_unless_it_says_otherwise(api, namespace):
    home = mirrored(api, namespace)
    assert api.request("PUT", f"{home}defaults/", json={"idle_minutes": 45}).json()["idle_minutes"] == 45
    for name, fields in {"plain": {}, "own": {"idle_minutes": 5}, "never": {"idle_minutes": None}}.items():
        body = {"namespace": namespace, "name": name, **fields}
        api.succeed(api.request("POST", f"{CLUSTER}rayclusters/", json=body))
    api.succeed(send(api, namespace, ray_cluster("yaml")))
    rules = [api.get(f"{home}rayclusters/{name}/idle-suspension/") for name in ("plain", "own", "never", "yaml")]
    assert [rule["minutes"] for rule in rules] == [45, 5, None, 45]


def test_without_a_queue_a_job_with_a_priority_runs_and_is_told(api, kube, namespace):
    body = {"namespace": namespace, "name": "demo", "entrypoint": "true", "priority": "high"}
    api.succeed(reply := api.request("POST", f"{CLUSTER}rayjobs/", json=body))
    assert "priority-unused" in [finding["code"] for finding in reply.json()["findings"]]
    assert not dig(kube.find(kinds.RAY_JOB, namespace, "demo"), "metadata", "labels", PRIORITY_CLASS_LABEL)


def test_the_form_follows_the_namespace_and_keeps_what_was_typed(api, page, kube, namespace):
    page.goto(f"/{mirrored(api, namespace)}")
    page.get_by_role("link", name="Edit the defaults").click()
    page.get_by_label("Default Ray image").fill(OURS)
    sizes = "- {name: small, cpu: 2, memory: 4Gi}\n- {name: gpu, cpu: 8, memory: 32Gi, gpus: 1}"
    page.get_by_label("Named sizes").fill(sizes)
    page.get_by_label("Size of a head").fill("small")
    page.get_by_label("Size of a worker").fill("smal")
    page.get_by_label("Suspend after").fill("60")
    page.get_by_label("ServiceAccounts").fill(add_account(kube, namespace, "s3"))
    page.get_by_label("Goes first").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#id_worker_size_notes")).to_contain_text("There is no size called “smal”.")
    page.get_by_label("Size of a worker").fill("small")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#defaults")).to_contain_text("Low Normal High")

    page.goto(f"/{CLUSTER}rayclusters/new/")
    expect(page.locator("[name=image]")).to_have_value(DEFAULT_IMAGE)
    expect(page.get_by_label("ServiceAccount")).to_be_hidden()
    page.locator("[name=head_cpu_limit]").fill("3")
    page.get_by_label("Namespace").select_option(namespace)
    expect(page.locator("[name=image]")).to_have_value(OURS)
    page.get_by_role("button", name="Check only").click()
    page.get_by_label("Name", exact=True).fill("made")
    page.get_by_label("ServiceAccount").select_option("s3")
    page.get_by_role("button", name="Add a worker group").click()
    added = page.get_by_role("group", name="Worker group").last.get_by_label("Named size")
    expect(added).to_have_value("small")
    added.select_option("gpu")
    page.get_by_role("button", name="Create the cluster").click()
    page.wait_for_url(f"**/namespaces/{namespace}/rayclusters/made/")

    pods = [pod for _path, pod in pod_specs(kube.find(kinds.RAY_CLUSTER, namespace, "made"))]
    assert {(pod["serviceAccountName"], pod["containers"][0]["image"]) for pod in pods} == {("s3", OURS)}
    assert [pod["containers"][0]["resources"]["limits"]["cpu"] for pod in pods] == ["3", "2", "8"]
    assert api.get(f"{CLUSTER}namespaces/{namespace}/rayclusters/made/idle-suspension/")["minutes"] == 60

    page.goto(f"/{CLUSTER}rayclusters/new/?clone={namespace}/made")
    page.get_by_label("Namespace").select_option("team-a")
    expect(page.get_by_label("Suspend after")).to_have_value("")
    expect(page.locator("[name=image]")).to_have_value(OURS)


def test_a_queued_job_has_its_priority_and_loses_its_cluster_soon_after_its_end(api, kueue):
    """With no nodes a job cannot succeed, so its deadline ends it."""
    kube, cluster = kueue.kube, f"clusters/{kueue.name}/"
    make_queue(kube, namespace := make_namespace(kube, unique("team")), cpu="8", memory="32Gi")
    kind = kinds.WORKLOAD_PRIORITY_CLASS
    high = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "raydeck-high"}, "value": 100}
    kube.apply(kind, high)
    body = {"namespace": namespace, "name": "demo", "script": "print(1)", "priority": "high", "deadline": 8}
    kept = api.request("POST", f"{cluster}rayjobs/?dry_run=true", json=body | {"shutdown_after": 600})
    assert "cluster-kept" in [finding["code"] for finding in kept.json()["findings"]], kept.data
    api.succeed(api.request("POST", f"{cluster}rayjobs/", json=body))
    eventually(lambda: list(kube.list(kinds.RAY_CLUSTER, namespace)))
    assert [item["spec"]["priority"] for item in kube.list(kinds.KUEUE_WORKLOAD, namespace)] == [100]

    eventually(lambda: dig(kube.find(kinds.RAY_JOB, namespace, "demo"), "status", "endTime"), 60)
    ended = time.monotonic()
    eventually(lambda: not list(kube.list(kinds.RAY_CLUSTER, namespace)), 30)
    print(f"The cluster went {time.monotonic() - ended:.1f} s after the job's end.")


def test_the_form_lists_the_queues_of_volcano_and_of_the_namespace(api, page, kueue):
    """Only Volcano's kind is there, and an operator's Deployment that names it. Neither runs."""
    kube, cluster, queues = kueue.kube, f"clusters/{kueue.name}/", kinds.VOLCANO_QUEUE
    make_queue(kube, namespace := make_namespace(kube, unique("team")), cpu="8")
    second = {"metadata": {"name": "gpu", "namespace": namespace}, "spec": {"clusterQueue": namespace}}
    kube.create(kinds.LOCAL_QUEUE, {"apiVersion": kinds.LOCAL_QUEUE.api_version, "kind": "LocalQueue", **second})
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}]
    names = {"kind": queues.name, "plural": queues.plural}
    definition = {"group": queues.group, "scope": "Cluster", "names": names, "versions": versions}
    crd = kube.create(kinds.CRD, {"metadata": {"name": f"queues.{queues.group}"}, "spec": definition})
    eventually(lambda: holds(kube.find(kinds.CRD, "", crd["metadata"]["name"]), "Established"))
    for name, parent in {"root": "", "default": "root", "research": "root", "vision": "research"}.items():
        queue = {"apiVersion": queues.api_version, "kind": queues.name, "metadata": {"name": name}}
        kube.create(queues, queue | {"spec": {"parent": parent}})
    assert api.get(f"{cluster}volcano-queues/")["results"] == []

    labels = {"app.kubernetes.io/component": "kuberay-operator"}
    pod = pod_spec({"image": "quay.io/kuberay/operator:v1.7.0", "args": ["--batch-scheduler=volcano"]})
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    metadata = {"name": "kuberay-operator", "namespace": "default", "labels": labels}
    operator = kube.create(kinds.DEPLOYMENT, {"metadata": metadata, "spec": spec})
    try:
        eventually(lambda: api.get(f"{cluster}volcano-queues/")["results"])
        eventually(lambda: api.get(f"{mirrored(api, namespace, cluster)}choices/")["local_queues"])
        page.goto(f"/{cluster}rayjobs/new/")
        page.get_by_text("Its cluster", exact=True).click()
        page.get_by_text("Access and resilience").click()
        expect(page.get_by_label("Volcano queue").locator("option")).to_have_text(["None", "default", "vision"])
        expect(page.get_by_label("Kueue queue")).to_be_hidden()
        page.get_by_label("Namespace").select_option(namespace)
        page.get_by_label("Kueue queue").select_option("gpu")
        page.get_by_label("Volcano queue").select_option("vision")
        page.get_by_label("Priority").select_option("low")
        page.get_by_role("button", name="Continue in YAML").click()
        for line in (f"{QUEUE_NAME_LABEL}: gpu", f"{QUEUE_LABEL}: vision", f"{PRIORITY_CLASS_LABEL}: raydeck-low"):
            expect(page.locator("[name=manifests]").first).to_have_value(re.compile(re.escape(line)))
    finally:
        kube.delete(kinds.DEPLOYMENT, "default", "kuberay-operator", uid=operator["metadata"]["uid"])
