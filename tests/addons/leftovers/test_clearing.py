import subprocess

import pytest
import yaml
from playwright.sync_api import expect

from addons.catalog import CATALOG
from addons.leftovers.clearing import remove_with_objects
from addons.leftovers.copies import Contents, gather
from addons.leftovers.items import Category, Leftover
from console.kube import kinds
from console.kube.objects import holds
from console.operations.run import StepFailed
from tests.addons.leftovers import shapes
from tests.support.cluster import client_of, control_plane_in, install_ray_crds, least_privileged, set_status
from tests.support.waiting import eventually

pytestmark = pytest.mark.live

RAY, KOORDINATOR, VOLCANO = (
    f"clusters/left/addons/{name}/leftovers/" for name in ("kuberay", "koordinator", "volcano")
)
SLOS = "nodeslos.slo.koordinator.sh"


@pytest.fixture(scope="module")
def plane(tmp_path_factory, api):
    """A cluster of its own, since the shared one must keep Ray's CRDs."""
    with control_plane_in(tmp_path_factory.mktemp("left")) as private:
        kubeconfig = least_privileged(private, "addons")
        assert api.request("POST", "clusters/", json={"name": "left", "kubeconfig": kubeconfig}).status == 201
        yield private
        assert api.request("DELETE", "clusters/left/").status == 204


@pytest.fixture(scope="module")
def left(plane):
    with client_of(plane) as client:
        yield client


def define(client, crd):
    client.create(kinds.CRD, crd)
    eventually(lambda: holds(client.find(kinds.CRD, "", crd["metadata"]["name"]), "Established"))
    return kinds.kind_defined_by(crd)


def make(client, kind, name, spec=None, **more):
    metadata = shapes.meta(name, "default" if kind.namespaced else "", **more)
    return client.create(
        kind, {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec or {}}
    )


def offered(api, route):
    return {item["id"]: item["objects"] for item in api.get(route)["results"]}


def kubectl_create(plane, tmp_path, content):
    argv = [plane.kubectl, f"--kubeconfig={plane.kubeconfig_path}", f"--cache-dir={tmp_path}", "create", "-f", "-"]
    result = subprocess.run(argv, input=content, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_rays_crds_go_despite_finalizers_and_come_back_from_the_copy(api, plane, left, tmp_path):
    install_ray_crds(left)
    spec = {"entrypoint": "echo hush", "metadata": {"answer": "n", "size": "1e3"}}
    make(left, kinds.RAY_JOB, "running", spec, finalizers=["ray.io/rayjob-finalizer"])
    stuck = make(left, kinds.RAY_JOB, "stuck", spec, finalizers=["ray.io/rayjob-finalizer"])
    left.delete(kinds.RAY_JOB, "default", "stuck", uid=stuck["metadata"]["uid"])
    assert offered(api, RAY) == {
        "stuck/rayjobs.ray.io/default/stuck": 0,
        "crd/rayclusters.ray.io": 0,
        "crd/rayjobs.ray.io": 2,
        "crd/rayservices.ray.io": 0,
    }
    first = api.get(f"{RAY}?page_size=1")
    assert (first["count"], len(first["results"]), first["previous"], bool(first["next"])) == (4, 1, None, True)
    assert api.request("DELETE", f"{RAY}?dry_run=true").status == 400

    reply = api.request("DELETE", RAY)
    api.succeed(reply)
    assert [finding["object"] for finding in reply.json()["findings"]] == ["CustomResourceDefinition/rayjobs.ray.io"]
    assert offered(api, RAY) == {"crd/rayjobs.ray.io": 1}

    refusal = api.request("DELETE", RAY)
    assert refusal.status == 400
    assert "rayjobs.ray.io" in refusal.json()["findings"][0]["message"]
    operation = api.succeed(api.request("DELETE", f"{RAY}?confirm=rayjobs.ray.io"))
    assert not [crd for crd in left.list(kinds.CRD) if crd["spec"]["group"] == "ray.io"]

    assert api.get(f"{RAY}copies/")["results"][0]["operation"] == operation["id"]
    copy = f"{RAY}copies/{operation['id']}/"
    kubectl_create(plane, tmp_path, api.request("GET", f"{copy}?part=definitions").data)
    eventually(lambda: holds(left.find(kinds.CRD, "", "rayjobs.ray.io"), "Established"))
    kubectl_create(plane, tmp_path, api.request("GET", f"{copy}?part=objects").data)
    assert spec.items() <= left.find(kinds.RAY_JOB, "default", "running")["spec"].items()
    assert api.request("GET", f"clusters/test/addons/kuberay/leftovers/copies/{operation['id']}/").status == 404


@pytest.mark.slow
def test_an_object_that_appears_after_the_request_saves_its_crd(api, left):
    slow = define(left, shapes.crd("jobs.batch.volcano.sh", "Job"))
    empty = define(left, shapes.crd("queues.scheduling.volcano.sh", "Queue"))
    make(left, slow, "held", finalizers=["example.com/hold"])
    # The first operation waits for a finalizer that is not the add-on's, and so holds the second in the queue.
    first = api.request("DELETE", f"{VOLCANO}?item=crd/jobs.batch.volcano.sh&confirm=jobs.batch.volcano.sh")
    second = api.request("DELETE", f"{VOLCANO}?item=crd/queues.scheduling.volcano.sh")
    make(left, empty, "late")
    eventually(lambda: left.find(slow, "", "held")["metadata"].get("deletionTimestamp"))
    left.patch(slow, "", "held", {"metadata": {"finalizers": None}})
    api.succeed(first)
    outcome = api.outcome(second)
    assert (outcome["state"], "still has 1 object" in outcome["message"]) == ("failed", True)
    assert left.find(empty, "", "late")


@pytest.mark.slow
def test_a_crd_that_stays_is_emptied_only_of_what_was_copied(left):
    """Below the API, since no test can give its API server a vendor's version."""
    kind = define(left, shapes.crd("metrics.example.com", "Metric"))
    crd = left.find(kinds.CRD, "", "metrics.example.com")
    item = Leftover(Category.OBJECTS, kinds.CRD, "", "metrics.example.com", crd["metadata"]["uid"])
    make(left, kind, "early")
    stale = gather(left, [item], Contents())
    make(left, kind, "late")
    with pytest.raises(StepFailed, match="since the copy"):
        remove_with_objects(left, CATALOG["koordinator"], item, crd, stale.uids)
    fresh = gather(left, [item], Contents())
    assert (len(fresh.parts["objects"]), fresh.parts["definitions"]) == (2, [])
    remove_with_objects(left, CATALOG["koordinator"], item, crd, fresh.uids)
    assert not list(left.list(kind))
    assert left.delete(kinds.CRD, "", item.name, uid=item.uid)


def test_koordinators_leftovers_through_the_page(api, left, page, tmp_path):
    make(left, define(left, shapes.crd(SLOS, "NodeSLO")), "n1")
    define(left, shapes.crd("devices.scheduling.koordinator.sh", "Device"))
    define(left, shapes.crd("things.example.koordinator.sh", "Thing", release="other"))
    labels = {"owner": "helm", "name": "other", "version": "1", "status": "deployed"}
    left.create(kinds.SECRET, {"metadata": shapes.meta("sh.helm.release.v1.other.v1", "default", labels=labels)})
    left.create(kinds.MUTATING_WEBHOOKS, shapes.webhook("koordinator-dead", "gone"))
    left.create(kinds.MUTATING_WEBHOOKS, shapes.webhook("koordinator-alive", "kubernetes"))
    left.create(kinds.CONFIG_MAP, shapes.config_map("n1-numa-info"))
    left.create(kinds.NODE, {"metadata": shapes.meta("n1", annotations={"node.koordinator.sh/x": "1", "mine": "2"})})
    set_status(left, kinds.NODE, "", "n1", {"capacity": {"cpu": "4", "kubernetes.io/batch-cpu": "900"}})

    manager = left.create(kinds.DEPLOYMENT, shapes.workload("Deployment", "koord-manager", "koord-manager:v1.5.0"))
    page.goto(f"/{KOORDINATOR}")
    expect(page.locator("#leftovers")).to_contain_text("Deployment kube-system/koord-manager is in the cluster")
    assert api.request("DELETE", KOORDINATOR).status == 409
    left.delete(kinds.DEPLOYMENT, "kube-system", "koord-manager", uid=manager["metadata"]["uid"])

    page.reload()
    expect(page.locator("#withheld")).to_contain_text("Helm release default/other")
    page.locator(f"[value='crd/{SLOS}']").check()
    page.get_by_role("button", name="Delete what is ticked").click()
    expect(page.locator("[data-code=crd-has-objects]")).to_contain_text(SLOS)
    page.get_by_label(f"Type {SLOS} to confirm").fill(SLOS)
    page.screenshot(path=tmp_path / "leftovers.png", full_page=True)
    page.get_by_role("button", name="Delete what is ticked").click()
    expect(page.get_by_text("There is nothing to clear")).to_be_visible()
    page.screenshot(path=tmp_path / "cleared.png", full_page=True)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    text = download.value.path().read_text()
    assert [item["kind"] for item in yaml.safe_load_all(text)] == [
        *["CustomResourceDefinition"] * 2,
        *["MutatingWebhookConfiguration", "NodeSLO", "ConfigMap"],
    ]
    assert '"kubernetes.io/batch-cpu": "900"' in text
    node = left.find(kinds.NODE, "", "n1")
    assert node["status"]["capacity"] == {"cpu": "4"}
    assert {"mine", "node.koordinator.sh/x"} & set(node["metadata"]["annotations"]) == {"mine"}
    assert [item["metadata"]["name"] for item in left.list(kinds.MUTATING_WEBHOOKS)] == ["koordinator-alive"]
    page.goto("/admin/leftovers/copy/")
    page.locator("#result_list").get_by_role("link", name="koordinator").first.click()
    expect(page.locator(".field-count .readonly")).to_have_text("6")


def test_only_an_operator_sees_and_clears_them(api_as, kube):
    route, operator = "clusters/test/addons/koordinator/leftovers/", api_as("operator")
    kube.create(kinds.CONFIG_MAP, shapes.config_map("roles-numa-info"))
    one = f"{route}?item=configmap/kube-system/roles-numa-info"
    operation = operator.succeed(operator.request("DELETE", one))
    assert kube.find(kinds.CONFIG_MAP, "kube-system", "roles-numa-info") is None
    reads = [route, f"{route}copies/", f"{route}copies/{operation['id']}/"]
    assert {operator.request("GET", path).status for path in reads} == {200}
    for user, status in {"cluster-viewer": 403, "developer": 403, "viewer": 403, "outsider": 404}.items():
        replies = [api_as(user).request("DELETE", one), *(api_as(user).request("GET", path) for path in reads)]
        assert {reply.status for reply in replies} == {status}, user
