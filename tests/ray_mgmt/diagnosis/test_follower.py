"""The watcher at work. This control plane has no kubelet, so no log can be read."""

import pytest
from playwright.sync_api import expect

from console.kube import kinds
from tests.ray_mgmt.samples import add_head, obj, path_of, pod_spec, ray_cluster
from tests.support.cluster import set_pod_state, set_status
from tests.support.waiting import eventually

pytestmark = pytest.mark.live


def test_a_cause_comes_and_goes_on_its_row(page, kube, namespace):
    page.goto(f"/clusters/test/rayclusters/?namespace={namespace}")
    cluster = kube.create(kinds.RAY_CLUSTER, ray_cluster("demo", namespace))
    head = add_head(kube, cluster, {"waiting": {"reason": "ErrImagePull", "message": "not found"}})
    expect(page.locator("tbody .cause")).to_contain_text("rayproject/ray:2.52.0 cannot be pulled")
    set_pod_state(kube, head, {"running": {}})
    set_status(kube, kinds.RAY_CLUSTER, namespace, "demo", {"state": "ready", "head": {"podName": "demo-head"}})
    expect(page.locator("tbody .status")).to_have_text("Ready")
    expect(page.locator("tbody .cause")).to_have_count(0)
    kube.request("DELETE", kinds.POD.path(namespace, "demo-head"))
    expect(page.locator("tbody .status")).to_have_text("Degraded")
    expect(page.locator("tbody .cause")).to_contain_text("Its head pod is gone.")


@pytest.mark.slow
def test_an_operator_under_another_name_is_found_with_the_namespaces_in_its_file(api, kube, namespace):
    cluster = kube.create(kinds.RAY_CLUSTER, ray_cluster("demo", namespace))

    def codes():
        return [finding["code"] for finding in api.request("GET", path_of(cluster)).json().get("findings", [])]

    eventually(lambda: codes() == ["operator-missing"])
    kube.create(kinds.CONFIG_MAP, obj("ConfigMap", "settings", namespace, data={"c.yaml": "watchNamespace: x,y"}))
    mounts = [{"name": "settings", "mountPath": "/etc/kuberay"}]
    container = {
        "image": "mirror/kuberay/operator:v1",
        "args": ["--config=/etc/kuberay/c.yaml"],
        "volumeMounts": mounts,
    }
    spec = pod_spec(container, volumes=[{"name": "settings", "configMap": {"name": "settings"}}])
    template = {"metadata": {"labels": {"app": "ours"}}, "spec": spec}
    content = {"apiVersion": "apps/v1", "spec": {"selector": {"matchLabels": {"app": "ours"}}, "template": template}}
    kube.create(kinds.DEPLOYMENT, obj("Deployment", "ours", namespace, **content))
    try:
        eventually(lambda: codes() == ["operator-not-watching"])
    finally:
        kube.request("DELETE", kinds.DEPLOYMENT.path(namespace, "ours"))
    eventually(lambda: codes() == ["operator-missing"])
