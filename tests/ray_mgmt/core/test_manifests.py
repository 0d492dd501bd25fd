import json
import re

import pytest

from console.core.documents import write_documents
from console.core.problems import Refused
from ray_mgmt.core.manifests import in_namespace, read_manifests, same_content
from tests.ray_mgmt.samples import config_map, manifests, obj, ray_cluster, ray_job, ray_service, service


def test_objects_come_in_the_order_that_they_need_each_other():
    given = [ray_job(), ray_service(), ray_cluster(), service(), obj("PersistentVolumeClaim", "disk"), config_map()]
    assert [manifest.kind.name for manifest in manifests(*given, obj("Secret", "key"))] == [
        "Secret", "ConfigMap", "PersistentVolumeClaim", "Service", "RayCluster", "RayService", "RayJob",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("head", "service_type", "params"),
    [
        ({}, "ClusterIP", {}),
        ({"serviceType": None, "rayStartParams": None}, "ClusterIP", {}),
        ({"serviceType": "NodePort", "rayStartParams": {"num-cpus": "0"}}, "NodePort", {"num-cpus": "0"}),
        ({"headService": {"spec": {"type": "LoadBalancer"}}}, "LoadBalancer", {}),
    ],
)
def test_only_what_is_left_out_is_filled_in(head, service_type, params):
    sent = manifests(ray_cluster(**head))[0].obj["spec"]["headGroupSpec"]
    assert (sent["serviceType"], sent["rayStartParams"]) == (service_type, params)


@pytest.mark.parametrize(("make", "key"), [(ray_job, "rayClusterSpec"), (ray_service, "rayClusterConfig")])
def test_embedded_clusters_and_workers_are_filled_in_too(make, key):
    given = make()
    given["spec"][key]["workerGroupSpecs"] = [{"groupName": "a"}]
    sent = manifests(given)[0].obj["spec"][key]
    assert sent["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert sent["workerGroupSpecs"] == [{"groupName": "a", "rayStartParams": {}}]


def test_an_export_loses_what_its_cluster_added():
    exported = ray_cluster() | {"apiVersion": "ray.io/v1alpha1", "status": {"state": "ready"}}
    notes = {"raydeck.io/operation": "1", "raydeck.io/created-with": "RayJob/other", "team": "a"}
    exported["metadata"] |= {"uid": "1", "resourceVersion": "2", "ownerReferences": [{}], "annotations": notes}
    sent = manifests(exported)[0].obj
    assert sent["metadata"] == {"name": "demo", "annotations": {"team": "a"}}
    assert (sent["apiVersion"], "status" in sent) == ("ray.io/v1", False)


def test_a_generated_name_is_chosen_before_sending():
    [manifest] = manifests(ray_job() | {"metadata": {"generateName": "train-"}})
    assert re.fullmatch("train-[a-z0-9]{5}", manifest.name)


def test_a_list_in_json_is_unpacked():
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": [ray_job(), config_map()]})
    assert list(map(str, read_manifests(text))) == ["ConfigMap/code", "RayJob/demo"]


@pytest.mark.parametrize(
    ("text", "code", "field", "line"),
    [
        ("# nothing\n---\n", "empty", "", None),
        ("kind: List\nitems: []", "empty", "", None),
        ("just words", "not-a-manifest", "kind", 1),
        ("- kind: RayJob", "not-a-manifest", "kind", 1),
        ("apiVersion: v1\nkind: Pod", "kind-not-allowed", "kind", 2),
        ("kind: [RayJob]", "kind-not-allowed", "kind", 1),
        ("kind: List\nitems:\n- apiVersion: v1\n  kind: Namespace", "kind-not-allowed", "kind", 4),
        ("kind: Service\napiVersion: serving.knative.dev/v1", "api-version", "apiVersion", 2),
        ("apiVersion: v1\nkind: Secret\nmetadata: x", "name-missing", "metadata.name", 3),
        ("apiVersion: v1\nkind: Secret\nmetadata:\n  annotations: [a]", "invalid", "metadata.annotations", 4),
    ],
)
def test_what_is_not_a_known_object_is_refused_at_its_line(text, code, field, line):
    with pytest.raises(Refused) as refused:
        read_manifests(text)
    assert [(item.code, item.field, item.line) for item in refused.value.findings] == [(code, field, line)]


def test_fifty_objects_are_the_most():
    many = [config_map(f"part-{number}") for number in range(80)]
    assert len(read_manifests(write_documents(*many[:50]))) == 50
    for text in (write_documents(*many[:51]), write_documents({"kind": "List", "items": many})):
        with pytest.raises(Refused, match="more objects than the limit of 50"):
            read_manifests(text)


@pytest.mark.parametrize(
    ("named", "asked", "chosen"), [(None, "", "default"), ("a", "", "a"), (None, "b", "b"), ("a", "a", "a")]
)
def test_all_go_to_one_namespace(named, asked, chosen):
    namespace, placed = in_namespace(manifests(config_map(), ray_job(namespace=named)), asked)
    assert [namespace, *(item.obj["metadata"]["namespace"] for item in placed)] == [chosen] * 3


@pytest.mark.parametrize(("first", "asked"), [("a", ""), (None, "a")])
def test_a_second_namespace_is_refused(first, asked):
    with pytest.raises(Refused) as refused:
        in_namespace(manifests(config_map(namespace=first), ray_job(namespace="b")), asked)
    assert [(item.code, item.object) for item in refused.value.findings] == [("namespace-differs", "RayJob/demo")]


def test_only_an_identical_config_map_can_be_reused():
    assert same_content(config_map(), config_map())
    assert not same_content(config_map(), config_map(text="print(2)"))
    assert not same_content(obj("Secret", "key", data={}), obj("Secret", "key", data={}))
