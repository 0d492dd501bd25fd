"""Allowed priority classes and gangs, with a console and a real API server."""

import pytest
from playwright.sync_api import expect

from colocation.core.qos_classes import GANG_NAME, GANG_SIZE
from console.kube import kinds
from console.kube.objects import dig, merged
from ray_mgmt.changes.pod_drift import fingerprint
from ray_mgmt.core.gangs import name_and_size, set_gang
from ray_mgmt.core.worker_groups import cluster_spec
from tests.console.helpers import make, remove
from tests.ray_mgmt.preflight.checking import sound
from tests.ray_mgmt.reclaim.test_yielding import EARLIER_HEAD
from tests.ray_mgmt.samples import owned_by, path_of, pod_spec, refusal, send, unique
from tests.support.waiting import eventually

pytestmark = pytest.mark.live

ALLOWED = "clusters/test/namespaces/team-a/priority-classes/"
KINDS = {"RayCluster": kinds.RAY_CLUSTER, "RayService": kinds.RAY_SERVICE}


def test_a_developer_names_only_the_classes_that_an_operator_has_allowed(api, api_as, kube, page):
    name, developer = (
        make(kube, kinds.PRIORITY_CLASS, "", unique("high"), value=1000)["metadata"]["name"],
        api_as("developer"),
    )
    cluster = merged(sound("RayCluster", {"Hp.priorityClassName": name}), {"metadata": {"name": unique("ray")}})
    refused = [("needs-operator", "spec.headGroupSpec.template.spec.priorityClassName")]
    assert refusal(send(developer, "team-a", cluster)) == refused
    assert developer.request("PUT", ALLOWED, json={"allowed": [name]}).status == 403
    assert api.request("PUT", ALLOWED, json={"allowed": ["system-node-critical"]}).status == 400
    stale = api.request("GET", ALLOWED).headers["ETag"]

    page.goto(f"/{ALLOWED}")
    expect(page.locator("#classes")).to_contain_text(name)
    page.get_by_label("Allowed priority classes").fill(name)
    page.get_by_label("Allowed priority classes").press("Enter")
    page.wait_for_url("**/namespaces/")

    assert developer.get(ALLOWED)["allowed"] == [name]
    findings = send(developer, "team-a", cluster, query="dry_run=true").json()["findings"]
    assert [item for item in findings if item["severity"] == "error"] == []
    assert api.request("PUT", ALLOWED, json={"allowed": []}, headers={"If-Match": stale}).status == 409
    page.goto(f"/{ALLOWED}")
    page.get_by_label("Allowed priority classes").fill("")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/namespaces/")
    assert refusal(send(developer, "team-a", cluster)) == refused
    records = api.get("audit/?action=priority-classes.allow")["results"]
    assert [(item["namespace"], item["after"]["allowed"]) for item in records] == [("team-a", []), ("team-a", [name])]


def ganged(api, kube, namespace, kind="RayCluster", head=None):
    given = merged(
        sound(kind, {"W.replicas": 3, "W.minReplicas": 0, "W.maxReplicas": 9}), {"metadata": {"namespace": namespace}}
    )
    spec = cluster_spec(given)
    spec["headGroupSpec"]["template"] = merged(spec["headGroupSpec"]["template"], head or {})
    set_gang(given, spec, on=True)
    made = kube.create(KINDS[kind], given)
    eventually(lambda: api.request("GET", path_of(made)).status == 200)
    return made, f"{path_of(made)}groups/{spec['workerGroupSpecs'][0]['groupName']}/"


def live(kube, made):
    return kube.find(KINDS[made["kind"]], made["metadata"]["namespace"], made["metadata"]["name"])


def gangs_of(kube, made):
    spec = cluster_spec(live(kube, made))
    return {name_and_size(group) for group in [spec["headGroupSpec"], *spec.get("workerGroupSpecs", [])]}


def sizes_of(kube, made):
    return {size for _name, size in gangs_of(kube, made)}


def add_pod(kube, made, name, **spec):
    template = made["spec"]["headGroupSpec"]["template"]["metadata"]
    labels = {"ray.io/cluster": made["metadata"]["name"], "ray.io/node-type": "head"}
    metadata = owned_by(made) | {"labels": labels, "annotations": template["annotations"]}
    return make(kube, kinds.POD, made["metadata"]["namespace"], name, metadata=metadata, spec=pod_spec(**spec))


def test_a_gang_follows_each_way_of_scaling_and_outdates_no_pod(api, kube, namespace):
    made, group = ganged(api, kube, namespace)
    add_pod(kube, made, "head", nodeName="one")
    api.succeed(api.request("PATCH", group, json={"replicas": 1}))
    assert sizes_of(kube, made) == {"2"}
    api.succeed(api.request("POST", f"{path_of(made)}groups/", json={"name": "more", "replicas": 4}))
    assert sizes_of(kube, made) == {"6"}
    api.succeed(api.request("DELETE", group))
    assert sizes_of(kube, made) == {"5"}
    opened = api.get(f"{path_of(made)}edit/")
    opened["manifest"]["spec"]["workerGroupSpecs"][0] |= {"replicas": 2, "minReplicas": 2}
    api.succeed(
        api.request("PUT", f"{path_of(made)}edit/", json=opened["manifest"], headers={"If-Match": opened["revision"]})
    )
    assert sizes_of(kube, made) == {"3"}

    by_hand = live(kube, made)
    by_hand["spec"]["workerGroupSpecs"][0]["replicas"] = 4
    kube.replace(kinds.RAY_CLUSTER, by_hand)

    eventually(lambda: gangs_of(kube, made) == {(f"raycluster-{made['metadata']['name']}", "5")}, 60)
    assert kube.find(kinds.POD, namespace, "head")
    before, after = (fingerprint(item, item["spec"]["headGroupSpec"]) for item in (made, live(kube, made)))
    assert before == after


def test_a_gang_that_waits_is_formed_again_under_a_new_name(api, kube, namespace):
    made, group = ganged(api, kube, namespace)
    old = add_pod(kube, made, "head")["metadata"]["annotations"]
    api.succeed(api.request("PATCH", group, json={"replicas": 1}))
    eventually(lambda: not kube.find(kinds.POD, namespace, "head"), 60)
    ((name, size),) = gangs_of(kube, made)
    assert (old[GANG_SIZE], size, name != old[GANG_NAME]) == ("4", "2", True)


def test_scaling_a_service_builds_no_second_cluster(api, kube, namespace):
    made, group = ganged(api, kube, namespace, "RayService")
    child = make(kube, kinds.RAY_CLUSTER, namespace, "child", metadata=owned_by(made), spec=cluster_spec(made))
    api.succeed(api.request("PATCH", group, json={"replicas": 1}))
    assert (sizes_of(kube, made), sizes_of(kube, child)) == ({"4"}, {"2"})

    opened = api.get(f"{path_of(made)}edit/")
    cluster_spec(opened["manifest"])["headGroupSpec"]["rayStartParams"]["num-cpus"] = "3"
    api.succeed(
        api.request("PUT", f"{path_of(made)}edit/", json=opened["manifest"], headers={"If-Match": opened["revision"]})
    )
    assert sizes_of(kube, made) == {"2"}


def test_a_head_loses_the_priority_that_an_earlier_release_gave_it(api, kube, namespace):
    prod = make(kube, kinds.PRIORITY_CLASS, "", "koord-prod", value=9000)
    try:
        made, _group = ganged(api, kube, namespace)
        made["spec"]["headGroupSpec"]["template"] = merged(made["spec"]["headGroupSpec"]["template"], EARLIER_HEAD)
        add_pod(kube, made, "waiting", priorityClassName="koord-prod")
        kube.replace(kinds.RAY_CLUSTER, made)
        eventually(lambda: not kube.find(kinds.POD, namespace, "waiting"), 60)
        assert dig(live(kube, made), "spec", "headGroupSpec", "template", "spec", "priorityClassName") is None
    finally:
        remove(kube, kinds.PRIORITY_CLASS, prod)


def test_preflight_notices_a_gang_larger_than_its_pods(api, namespace):
    given = sound("RayCluster", {"W.replicas": 1})
    notes = {GANG_NAME: f"raycluster-{given['metadata']['name']}", GANG_SIZE: "3"}
    for group in (given["spec"]["headGroupSpec"], *given["spec"]["workerGroupSpecs"]):
        group["template"]["metadata"] = {"annotations": notes}
    assert {code for code, _field in refusal(send(api, namespace, given))} == {"gang-size"}
