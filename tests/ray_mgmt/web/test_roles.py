"""Each role of the cast on each page, route and socket, in its own namespace and in another."""

import pytest

from console.kube import kinds
from tests.ray_mgmt.samples import (
    contents,
    obj,
    path_of,
    pod_spec,
    ray_cluster,
    ray_job,
    ray_service,
    refusal,
    send,
    service,
    unique,
)
from tests.support.cluster import make_namespace, set_status
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

# What each may do in team-a, and in another namespace.
RIGHTS = {
    "admin": ("change", "change"),
    "operator": ("change", "change"),
    "cluster-viewer": ("see", "see"),
    "developer": ("change", None),
    "viewer": ("see", None),
    "outsider": (None, None),
}
WITH_A_SECRET = pod_spec({"env": [{"name": "KEY", "value": "hunter2"}]})
FIRST_MESSAGE = """path => new Promise(resolve => {
    const socket = new WebSocket(location.origin.replace("http", "ws") + path);
    socket.onmessage = event => { resolve(JSON.parse(event.data).note); socket.close(); };
    socket.onclose = () => resolve(null);
})"""


@pytest.fixture(scope="module")
def places(kube, api):
    """One object of each kind in team-a, and in another namespace."""
    makers = {kinds.RAY_CLUSTER: ray_cluster, kinds.RAY_JOB: ray_job, kinds.RAY_SERVICE: ray_service}
    made = [
        [kube.create(kind, make(unique("ray"), namespace, WITH_A_SECRET)) for kind, make in makers.items()]
        for namespace in ("team-a", make_namespace(kube, unique("private")))
    ]
    for item in (*made[0], *made[1]):
        api.wait_for(path_of(item), status="starting")
    yield made
    for kind, item in zip(makers, made[0], strict=True):
        kube.delete(kind, "team-a", item["metadata"]["name"], uid=item["metadata"]["uid"])


def each(places, user):
    return [(item, right) for items, right in zip(places, RIGHTS[user], strict=True) for item in items]


def list_of(item):
    return f"clusters/test/{item['kind'].lower()}s/"


def refused(user):
    """With no role on the cluster, not even its name is confirmed."""
    return 404 if user == "outsider" else 403


@pytest.mark.parametrize("user", RIGHTS)
def test_routes(api_as, places, user):
    api = api_as(user)
    for item, right in each(places, user):
        path, name = path_of(item), item["metadata"]["name"]
        detail, seeing = api.request("GET", path), 200 if right else 404
        assert (detail.status, api.request("GET", f"{path}logs/").status) == (seeing, seeing)
        assert (b"hunter2" in detail.data) is (right == "change")
        assert (name.encode() in api.request("GET", f"{list_of(item)}?search={name}").data) is bool(right)
        changes = [api.request("GET", f"{path}deletion/"), api.request("DELETE", f"{path}?uid=another")]
        assert [reply.status for reply in changes] == ([200, 409] if right == "change" else [refused(user)] * 2)
        assert api.request("POST", f"{path}dashboard/").status == {"change": 409, "see": 403, None: 404}[right]

    for items, right in zip(places, RIGHTS[user], strict=True):
        namespace = items[0]["metadata"]["namespace"]
        creations = [
            send(api, namespace, ray_job(unique("new")), query="dry_run=true"),
            *(
                api.request("POST", f"clusters/test/{plural}/?dry_run=true", json={"namespace": namespace, **values})
                for plural, values in [("rayclusters", {"name": "a"}), ("rayjobs", {"name": "a", "script": "pass"})]
            ),
        ]
        assert [reply.status for reply in creations] == [200 if right == "change" else refused(user)] * 3


@pytest.mark.parametrize("user", RIGHTS)
def test_pages_and_the_log_socket(page_as, places, user):
    page = page_as(user)
    get = page.request.get
    for item, right in each(places, user):
        path, name = f"/{path_of(item)}", item["metadata"]["name"]
        detail, logs, manifest = (get(path + tab) for tab in ("", "logs/", "yaml/"))
        assert [detail.status, logs.status, manifest.status] == [200 if right else 404] * 3
        assert ("hunter2" in manifest.text()) is ('id="delete"' in detail.text()) is (right == "change")
        listed = get(f"/{list_of(item)}").text()
        assert (name in listed) is bool(right)
        assert right or item["metadata"]["namespace"] not in listed
        assert get(f"{path}delete/").status == (200 if right == "change" else refused(user))
        assert get(f"{path}dashboard/").status == {"change": 409, "see": 403, None: 404}[right]
        assert page.evaluate(FIRST_MESSAGE, f"/ws{path}logs/") == ("Waiting for it to start…" if right else None)
    forms = {get(f"/{list_of(item)}{form}").status for item in places[0] for form in ("new/", "yaml/")}
    assert forms == {200 if "change" in RIGHTS[user] else refused(user)}


def test_nothing_answers_without_a_user(console, new_page, places):
    page, path = new_page(console.url), f"/{path_of(places[0][1])}"
    page.goto(f"{path}logs/")
    assert "/sign-in/" in page.url
    assert [page.request.get(f"/api/v1{path}{part}").status for part in ("", "logs/", "deletion/")] == [401] * 3
    assert page.evaluate(FIRST_MESSAGE, f"/ws{path}logs/") is None


def test_another_namespaces_object_looks_like_one_that_does_not_exist(api_as, places):
    api, job = api_as("developer"), places[1][1]
    path, name = path_of(job), job["metadata"]["name"]
    for method, part in [("GET", ""), ("GET", "logs/"), ("GET", "deletion/"), ("DELETE", ""), ("POST", "dashboard/")]:
        real, invented = (api.request(method, item + part) for item in (path, path.replace(name, "absent")))
        assert real.data.replace(name.encode(), b"absent") == invented.data


def test_an_environment_that_the_operator_quotes_is_masked_too(api, api_as, kube, namespace):
    job = kube.create(kinds.RAY_JOB, ray_job("demo", namespace, runtimeEnvYAML="env_vars: {KEY: hunter2"))
    message = f"The RayJob spec is invalid: failed to unmarshal RuntimeEnvYAML: {job['spec']['runtimeEnvYAML']}: yaml"
    set_status(kube, kinds.RAY_JOB, namespace, "demo", {"jobDeploymentStatus": "ValidationFailed", "message": message})
    about = {"kind": "RayJob", "name": "demo", "namespace": namespace, "uid": job["metadata"]["uid"]}
    kube.create(kinds.EVENT, obj("Event", "invalid", namespace, type="Warning", message=message, involvedObject=about))
    eventually(lambda: api.wait_for(path_of(job), status="failed")["events"])
    assert api.get(path_of(job))["findings"][0]["evidence"] == message
    seen = api_as("cluster-viewer").get(path_of(job))
    assert seen["findings"][0]["evidence"] == "The RayJob spec is invalid: failed to unmarshal RuntimeEnvYAML: ***"
    assert "hunter2" not in str(seen)


def test_a_log_cannot_name_a_pod_of_something_else(api_as, kube, places):
    pod = kube.create(kinds.POD, obj("Pod", unique("other"), "team-a", spec=pod_spec()))
    reply = api_as("viewer").request("GET", f"{path_of(places[0][1])}logs/?pod={pod['metadata']['name']}")
    kube.delete(kinds.POD, "team-a", pod["metadata"]["name"], uid=pod["metadata"]["uid"])
    assert reply.status == 404


@pytest.mark.parametrize(
    ("given", "field"),
    [
        (service("reaching", type="NodePort"), "spec.type"),
        (ray_cluster("reaching", serviceType="LoadBalancer"), "spec.headGroupSpec.serviceType"),
        (
            ray_job("reaching", pod=pod_spec(volumes=[{"name": "node", "hostPath": {"path": "/"}}])),
            "spec.rayClusterSpec.headGroupSpec.template.spec.volumes[0].hostPath",
        ),
    ],
)
def test_only_an_operator_reaches_past_a_namespace(api_as, kube, namespace, given, field):
    assert refusal(send(api_as("developer"), "team-a", given)) == [("needs-operator", field)]
    assert f"{given['kind']}/reaching" not in contents(kube, "team-a")
    # Not in team-a, where Pod Security binds operators too.
    findings = send(api_as("operator"), namespace, given, query="dry_run=true").json()["findings"]
    assert {item["code"] for item in findings} <= {"token-auth"}


def test_a_developer_creates_and_deletes_in_their_namespace(api_as, kube):
    api, job = api_as("developer"), ray_job(unique("own"), "team-a")
    api.succeed(send(api, "team-a", job))
    api.succeed(api.request("DELETE", path_of(job)))
    assert kube.find(kinds.RAY_JOB, "team-a", job["metadata"]["name"]) is None
