"""What a Ray cluster's page and the API say protects it."""

import pytest

from console.kube.objects import merged
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from ray_mgmt.core.manifests import ASSUMED_VERSION_ANNOTATION
from ray_mgmt.isolation.enforcement import NAMESPACE, RESULT, TESTED_AT
from ray_mgmt.isolation.network_policies import desired_specs
from tests.ray_mgmt.diagnosis.world import thing
from tests.ray_mgmt.samples import cluster_spec, pod_spec

PATH = "/clusters/test/namespaces/team-a/rayclusters/demo/"
TOKEN = {"authOptions": {"mode": "token"}, "rayVersion": "2.52.0"}


def here(kind, name, **content):
    return thing(kind, name, namespace="team-a", **content)


def ray(spec=None, pod=None, **head):
    return here("RayCluster", "demo", spec=cluster_spec(pod, **head) | (spec or {}))


def head(**container):
    labels = {"ray.io/node-type": "head", "ray.io/cluster": "demo"}
    return here("Pod", "head", owner=ray(), metadata={"labels": labels}, spec=pod_spec(container))


def policy(*rules):
    return here("NetworkPolicy", "theirs", spec={"podSelector": {}, "policyTypes": ["Ingress"], "ingress": list(rules)})


def result(state):
    return thing("Namespace", NAMESPACE, namespace="", metadata={"labels": {RESULT: state, TESTED_AT: "1772366400"}})


OURS = [here("NetworkPolicy", name, spec=spec) for name, spec in desired_specs([], [], []).items()]
ENFORCED = [*OURS, result("enforced")]
NODE_PORT = here(
    "Service", "door", spec={"type": "NodePort", "selector": {"ray.io/cluster": "demo"}, "ports": [{"port": 8265}]}
)
ASSUMED = merged(
    ray(TOKEN, pod_spec({"image": "ours:7"})), {"metadata": {"annotations": {ASSUMED_VERSION_ANNOTATION: "true"}}}
)
NEW_RAY = pod_spec({"image": "rayproject/ray:2.58.2"})
OPEN_REPLICAS = pod_spec({"image": "rayproject/ray:2.57.1"})
NAMED_SERVE = pod_spec({"ports": [{"name": "serve", "containerPort": 8265}]})


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([ray()], (True, "off", "none", [])),
        ([ray(), result("enforced")], (True, "off", "none", [])),
        ([ray(), *OURS], (True, "off", "untested", [])),
        ([ray(), *OURS, result("not_enforced")], (True, "off", "not_enforced", [])),
        ([ray(), *ENFORCED], (False, "off", "enforced", [])),
        ([ray(TOKEN, NEW_RAY)], (False, "on", "none", [])),
        ([ray(TOKEN, NEW_RAY), NODE_PORT, policy({})], (False, "on", "none", [])),
        ([ray(TOKEN, OPEN_REPLICAS)], (True, "partial", "none", [])),
        ([ray(TOKEN, OPEN_REPLICAS), *ENFORCED, NODE_PORT], (False, "partial", "enforced", [])),
        ([ray(TOKEN, OPEN_REPLICAS), *ENFORCED, policy({})], (True, "partial", "enforced", ["NetworkPolicy/theirs"])),
        ([ray(TOKEN), *ENFORCED, NODE_PORT], (False, "partial", "enforced", [])),
        ([ray(TOKEN), head(env=[{"name": "RAY_AUTH_MODE", "value": "token"}])], (True, "partial", "none", [])),
        ([ray(TOKEN), head()], (True, "pending", "none", [])),
        ([ASSUMED], (True, "unconfirmed", "none", [])),
        ([ray(pod=pod_spec(hostNetwork=True)), *ENFORCED], (True, "off", "none", [])),
        ([ray(), *ENFORCED, NODE_PORT], (True, "off", "enforced", ["Service/door"])),
        ([ray(), *ENFORCED, policy({})], (True, "off", "enforced", ["NetworkPolicy/theirs"])),
        (
            [
                ray(),
                *ENFORCED,
                policy({"from": [{"namespaceSelector": {}}], "ports": [{"port": 8100, "endPort": 8300}]}),
            ],
            (True, "off", "enforced", ["NetworkPolicy/theirs"]),
        ),
        (
            [ray(), *ENFORCED, policy({"from": [{"podSelector": {}}]}, {"ports": [{"port": 80}]})],
            (False, "off", "enforced", []),
        ),
        ([ray(pod=NAMED_SERVE), *ENFORCED], (True, "off", "enforced", ["NetworkPolicy/raydeck-ray"])),
        (
            [ray(rayStartParams={"dashboard-port": "8000"}), *ENFORCED],
            (True, "off", "enforced", ["NetworkPolicy/raydeck-ray"]),
        ),
    ],
)
def test_it_is_open_unless_something_is_known_to_protect_it(cluster, signed_in, objects, expected):
    for item in objects:
        Store(cluster.pk, WATCHED[item["kind"]]).save([item])
    viewer = signed_in("viewer")
    found = viewer.get(f"/api/v1{PATH}").json()["protection"]
    assert (found["open"], found["token"], found["network_policy"], found["opened_by"]) == expected
    assert ("This Ray cluster is open." in viewer.get(PATH).text) == found["open"]
