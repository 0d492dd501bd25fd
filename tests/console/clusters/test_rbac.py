"""The ClusterRole for Ray only, in use. The other live tests run on the one with add-ons."""

import json

import pytest

from console.clusters.rbac import BEYOND_RAY, SIZES, cluster_role_text
from console.core.paths import PROJECT_DIR
from console.kube import kinds
from tests.ray_mgmt.samples import add_head, obj, unique
from tests.support.cluster import least_privileged
from tests.support.sockets import heard
from tests.support.waiting import eventually

HERE = "clusters/ray-only/"


@pytest.mark.parametrize("size", SIZES)
def test_the_shipped_roles_are_what_the_features_ask_for(size):
    assert (PROJECT_DIR / f"deploy/chart/rbac/{size}.yaml").read_text() == cluster_role_text(size)


@pytest.fixture
def registered(api, control_plane):
    added = api.request(
        "POST", "clusters/", json={"name": "ray-only", "kubeconfig": least_privileged(control_plane, "ray")}
    )
    yield added.json()
    assert api.request("DELETE", HERE).status == 204


@pytest.mark.live
def test_it_serves_a_ray_clusters_whole_life(api, kube, registered):
    namespace = unique("least")
    path = f"{HERE}namespaces/{namespace}/rayclusters/demo/"
    api.succeed(api.request("POST", f"{HERE}namespaces/", json={"name": namespace, "cpu": "40"}))
    eventually(lambda: kube.find(kinds.SERVICE_ACCOUNT, namespace, "default"))
    api.succeed(api.request("POST", f"{HERE}rayjobs/", json={"namespace": namespace, "name": "job", "script": "pass"}))
    api.succeed(api.request("POST", f"{HERE}rayclusters/", json={"namespace": namespace, "name": "demo"}))
    (group,) = api.get(f"{path}groups/")["groups"]
    api.succeed(api.request("PATCH", f"{path}groups/{group['name']}/", json={"replicas": 0}))
    # No pod without requests is let in under a quota.
    for quota in kube.list(kinds.RESOURCE_QUOTA, namespace):
        kube.delete(kinds.RESOURCE_QUOTA, namespace, quota["metadata"]["name"], uid=quota["metadata"]["uid"])
    kube.create(kinds.SECRET, obj("Secret", "demo", namespace, stringData={"auth_token": "as the operator would"}))
    add_head(kube, kube.find(kinds.RAY_CLUSTER, namespace, "demo"), {"running": {}})
    eventually(lambda: api.request("POST", f"{path}dashboard/").status == 201)

    # The pod is on no node, so these are the API server's answers to a request that it has authorized.
    assert b"address not allowed" in api.request("GET", f"{path}ray/api/version").data
    assert "does not have a host assigned" in json.loads(heard(api, f"/ws/{path}terminal/")[-1])["ended"]
    assert b"forbidden" not in api.request("GET", f"{path}logs/").data
    api.succeed(api.request("DELETE", f"{HERE}namespaces/{namespace}/rayjobs/job/"))
    assert list(kube.list(kinds.RAY_JOB, namespace)) == []


@pytest.mark.live
def test_what_it_cannot_serve_names_the_permission(api, page, registered):
    assert registered["missing_by_feature"].keys() == BEYOND_RAY

    plan = api.request("PUT", f"{HERE}addons/kuberay/?dry_run=true", json={"version": "1.5.1"})
    assert "create clusterroles.rbac.authorization.k8s.io" in plan.data.decode()
    assert "escalate clusterroles" in page.request.get(f"/{HERE}addons/").text()
    assert 'id="missing-permissions"' not in page.request.get(f"/{HERE}rayjobs/").text()
