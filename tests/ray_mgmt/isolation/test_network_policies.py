"""The policies as the API server keeps them. What they let through is tested on the sandbox."""

import pytest

from console.accounts.models import AuditRecord, Grant
from console.kube import kinds
from console.kube.objects import merged
from console.mirror.models import Sync
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from console.operations.models import LogLine
from ray_mgmt.isolation import applying
from ray_mgmt.isolation.network_policies import ADDITION_LABELS, applies_to
from ray_mgmt.preflight.exposure import CONSENT_ANNOTATION
from tests.console.helpers import make, remove
from tests.ray_mgmt.samples import config_map, pod_spec, ray_cluster, service

pytestmark = pytest.mark.live

USUAL = {"raydeck-ray", "raydeck-ray-head-metrics"}
WITH_TOKEN = {"spec": {"authOptions": {"mode": "token"}, "rayVersion": "2.52.0"}}


def test_a_namespace_with_a_developer_gets_them_and_keeps_them(site, kube):
    assert set(site.beat()) == {"succeeded"}
    assert (site.policies().keys(), site.beat()) == (USUAL, [])
    intended = site.policies()["raydeck-ray"]["spec"]

    Grant.objects.filter(namespace=site.namespace).delete()
    remove(kube, kinds.NETWORK_POLICY, site.policies()["raydeck-ray-head-metrics"])
    kube.patch(kinds.NETWORK_POLICY, site.namespace, "raydeck-ray", {"spec": {"ingress": [{}]}})
    site.beat()
    assert (site.policies().keys(), site.policies()["raydeck-ray"]["spec"]) == (USUAL, intended)


def test_an_operator_that_comes_later_is_let_in_from_its_own_namespace_only(site, kube):
    site.beat()
    labels = {"app": "operator"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec({"image": "quay.io/kuberay/operator:v1.5.1"})}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    deployment = make(kube, kinds.DEPLOYMENT, site.namespace, "operator", spec=spec)
    site.beat()
    remove(kube, kinds.DEPLOYMENT, deployment)
    peer = site.policies()["raydeck-ray"]["spec"]["ingress"][0]["from"][1]
    assert peer["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}}
    assert peer["podSelector"]["matchLabels"] == labels


def test_a_node_port_is_let_through_only_to_a_token_or_with_consent(site, kube):
    def let_through():
        site.beat()
        assert site.beat() == []
        policy = site.policies().get("raydeck-ray-service-heads")
        return policy and policy["spec"]["podSelector"]["matchExpressions"][1]["values"]

    kube.create(kinds.RAY_CLUSTER, ray_cluster("bare", site.namespace))
    heads = service("heads", site.namespace, type="NodePort", selector={"ray.io/node-type": "head"})
    made = kube.create(kinds.SERVICE, heads)
    assert let_through() is None
    kube.create(kinds.RAY_CLUSTER, merged(ray_cluster("guarded", site.namespace), WITH_TOKEN))
    assert let_through() == ["guarded"]
    kube.patch(kinds.SERVICE, site.namespace, "heads", {"metadata": {"annotations": {CONSENT_ANNOTATION: "bare"}}})
    assert let_through() == ["bare", "guarded"]
    remove(kube, kinds.SERVICE, made)
    assert let_through() is None


def test_they_open_no_port_in_a_namespace_that_someone_has_closed(site, kube):
    make(kube, kinds.NETWORK_POLICY, site.namespace, "deny-all", spec={"podSelector": {}})
    site.beat()
    assert site.policies().keys() == {"deny-all", "raydeck-ray"}
    assert all(rule.get("from") for rule in site.policies()["raydeck-ray"]["spec"]["ingress"])


@pytest.mark.parametrize(
    ("selected", "labels", "still_public"),
    [
        ({"ray.io/is-ray-node": "yes"}, {}, set()),
        ({"ray.io/cluster": "one", "ray.io/node-type": "head"}, {}, {"two"}),
        ({"app": "web"}, {}, {"one", "two"}),
        ({"ray.io/is-ray-node": "yes"}, ADDITION_LABELS, {"one", "two"}),
    ],
)
def test_they_open_no_port_of_pods_that_someone_has_closed(site, kube, selected, labels, still_public):
    make(kube, kinds.NETWORK_POLICY, site.namespace, "theirs", spec={"podSelector": {"matchLabels": selected}})
    kube.patch(kinds.NETWORK_POLICY, site.namespace, "theirs", {"metadata": {"labels": labels}})
    site.beat()
    assert site.beat() == []

    def is_public(name):
        head = {"ray.io/cluster": name, "ray.io/node-type": "head", "ray.io/is-ray-node": "yes"}
        specs = [policy["spec"] for policy in site.policies().values() if applies_to(policy["spec"], head)]
        return any("from" not in rule for spec in specs for rule in spec.get("ingress", []))

    assert set(filter(is_public, ["one", "two"])) == still_public
    assert AuditRecord.objects.filter(action="namespace.network-policy", namespace=site.namespace).exists()


def create_config_map(site, client):
    path = f"/api/v1/clusters/test/manifests/?namespace={site.namespace}"
    assert client.post(path, config_map(), "application/json").status_code == 202
    return site.work()


def test_they_are_there_before_the_first_object(site, bearer):
    assert create_config_map(site, bearer("developer")) == ["succeeded"]
    assert site.policies().keys() == USUAL


def test_a_credential_from_before_says_what_it_lacks_and_keeps_working(site, kube, tenant, bearer, signed_in):
    for kind in (kinds.NAMESPACE, kinds.CONFIG_MAP, kinds.DEPLOYMENT, kinds.CRD):
        tenant.allow(kind, "get", "list", "create", "patch")
    site.connect(tenant.connection)
    assert set(site.beat()) == {"failed"}
    assert (site.beat(), site.policies()) == ([], {})
    assert create_config_map(site, bearer("developer")) == ["succeeded"]
    assert LogLine.objects.filter(operation__kind="ray.create", text__contains="could not be kept apart").exists()

    Store(site.cluster.pk, WATCHED["NetworkPolicy"]).report(Sync.State.FAILING, "networkpolicies is forbidden")
    applying.apply_everywhere()
    assert "create networkpolicies.networking.k8s.io" in signed_in("operator").get("/clusters/test/isolation/").text
    (found,) = bearer("operator").get("/api/v1/clusters/test/isolation/").json()["network_policies"]
    assert (found["state"], "forbidden" in found["problem"]) == ("failed", True)

    tenant.allow(kinds.NETWORK_POLICY, "list", "create", "patch")
    site.mirror()
    assert bearer("operator").post("/api/v1/clusters/test/isolation/apply/").status_code == 202
    site.work()
    assert site.policies().keys() == USUAL
