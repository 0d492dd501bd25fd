import pytest
from playwright.sync_api import expect

from console.kube import kinds
from console.mirror.models import MirroredObject
from ray_mgmt.dashboard.node_ports import best_address
from tests.ray_mgmt.samples import owned_by, path_of, ray_cluster, refusal, service, unique
from tests.support.waiting import eventually


def node(internal, external="", status="Ready"):
    return MirroredObject(name=internal, status=status, summary={"internal_ip": internal, "external_ip": external})


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([], None),
        ([node("10.0.0.1", status="NotReady"), node("10.0.0.2")], ("http://10.0.0.2:30001", False)),
        ([node("10.0.0.1"), node("10.0.0.2", "192.0.2.7")], ("http://192.0.2.7:30001", True)),
        ([node("fd00::1")], ("http://[fd00::1]:30001", False)),
    ],
)
def test_the_url_prefers_an_outside_address_and_a_ready_node(nodes, expected):
    address = best_address(nodes)
    assert (address and (address.url(30001), address.outside)) == expected


@pytest.fixture
def cluster(kube, api):
    made = kube.create(kinds.RAY_CLUSTER, ray_cluster(unique("ray"), "team-a"))
    api.wait_for(path_of(made), uid=made["metadata"]["uid"])
    yield made
    kube.delete(kinds.RAY_CLUSTER, "team-a", made["metadata"]["name"], uid=made["metadata"]["uid"])


@pytest.mark.live
def test_only_an_operator_opens_and_closes_one(api_as, kube, cluster):
    route, name = f"{path_of(cluster)}node-ports/", f"{cluster['metadata']['name']}-dashboard"
    operator, others = api_as("operator"), [api_as(user) for user in ("developer", "viewer", "outsider")]
    assert [api.request("POST", route, json={}).status for api in others] == [403, 403, 404]
    for typed in ({}, {"open_without_token": "yes"}):
        assert refusal(operator.request("POST", route, json=typed)) == [("open-without-token", "open_without_token")]
    operator.succeed(operator.request("POST", route, json={"open_without_token": cluster["metadata"]["name"]}))

    port = kube.find(kinds.SERVICE, "team-a", name)["spec"]["ports"][0]
    listed = {"service": name, "node_port": port["nodePort"], "url": None, "removable": True}
    assert api_as("viewer").get(route) == {"node_ports": [listed], "outside_address": False, "has_token": False}
    assert name in operator.get(f"{path_of(cluster)}deletion/")["services"]
    assert operator.request("POST", route, json={}).status == 409

    assert [api.request("DELETE", f"{route}{name}/").status for api in others] == [403, 403, 404]
    operator.succeed(operator.request("DELETE", f"{route}{name}/"))
    assert (kube.find(kinds.SERVICE, "team-a", name), operator.get(route)["node_ports"]) == (None, [])


@pytest.mark.live
def test_services_made_by_others_are_found_if_they_lead_to_the_dashboard(api, kube, namespace):
    cluster = kube.create(kinds.RAY_CLUSTER, ray_cluster("demo", namespace))
    head, route = {"ray.io/identifier": "demo-head"}, f"{path_of(cluster)}node-ports/"
    for name, selector, target in [
        ("another-head", {"ray.io/identifier": "other-head"}, 8265),
        ("serve", head, 8000),
        ("by-hand", head, 8265),
        ("head-svc", head, "dashboard"),
    ]:
        made = service(name, namespace, type="NodePort", selector=selector, ports=[{"port": 80, "targetPort": target}])
        made["metadata"] |= owned_by(cluster) if name == "head-svc" else {}
        taken = kube.create(kinds.SERVICE, made)["spec"]["ports"][0]["nodePort"]

    def listed():
        return {item["service"]: item["removable"] for item in api.request("GET", route).json().get("node_ports", [])}

    eventually(lambda: listed() == {"by-hand": True, "head-svc": False})
    assert [api.request("DELETE", f"{route}{name}/").status for name in ("serve", "head-svc")] == [404, 409]
    for port in (taken, 70000, "x"):
        assert [field for _code, field in refusal(api.request("POST", route, json={"node_port": port}))] == [
            "node_port"
        ]
    # The API server checks its range only for real.
    low = api.request("POST", route, json={"node_port": 80, "open_without_token": "demo"})
    assert "range of valid ports" in api.outcome(low)["message"]


@pytest.mark.live
def test_in_the_browser(page_as, cluster):
    page = page_as("operator")
    page.goto(f"/{path_of(cluster)}")
    page.get_by_role("button", name="More").click()
    page.get_by_role("link", name="Open the Dashboard on a node port").click()
    expect(page.locator("#open-to-anyone")).to_contain_text("they can run any code")
    page.get_by_label("Type the Ray cluster's name").fill(cluster["metadata"]["name"])
    page.get_by_role("button", name="Open the port").click()
    card = page.locator("#node-ports")
    expect(card).to_contain_text("open to anyone")
    expect(card).to_contain_text("No node reports an outside address")
    page.on("dialog", lambda dialog: dialog.accept())
    card.get_by_role("button", name="Remove").click()
    expect(card).to_have_count(0)
    expect(page.locator("#services")).to_contain_text("No Services.")
