import copy

from ray_mgmt.core.clean_manifest import clean_manifest
from tests.ray_mgmt.samples import ray_cluster


def test_what_was_added_goes_and_what_was_written_stays():
    written = ray_cluster("demo", "team")
    written["metadata"] |= {"labels": {"team": "a"}, "annotations": {"ray.io/ft-enabled": "true"}}
    written["spec"]["workerGroupSpecs"] = [{"groupName": "small", "rayStartParams": {}, "template": {"spec": {}}}]
    live = copy.deepcopy(written) | {"status": {"state": "ready"}}
    live["metadata"] |= {"uid": "1", "resourceVersion": "7", "finalizers": ["ray.io/x"], "managedFields": [{}]}
    live["metadata"]["annotations"] |= {"raydeck.io/operation": "1", "ray.io/kuberay-version": "v1.5.1"}
    live["metadata"]["labels"] |= {"ray.io/originated-from-crd": "RayService"}
    [workers] = live["spec"]["workerGroupSpecs"]
    workers["scaleStrategy"] = {"workersToDelete": ["demo-small-worker-abcde"]}
    workers["template"]["metadata"] = {"creationTimestamp": None}
    before = copy.deepcopy(live)
    assert clean_manifest(live) == written
    assert live == before
