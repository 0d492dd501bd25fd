"""The pure parts: merging, sizes, consequences, drift, and what a job allows."""

import copy

import pytest

from console.core.problems import Conflict, Refused
from console.kube.objects import merged
from console.kube.pods import env_digests
from ray_mgmt.changes import pod_drift
from ray_mgmt.changes.consequences import consequences
from ray_mgmt.changes.idle_workers import workers_to_delete
from ray_mgmt.changes.merging import merge_edit, revision_of
from ray_mgmt.changes.new_group import new_group
from ray_mgmt.changes.suspension import set_suspended
from ray_mgmt.core import job_status, worker_groups
from ray_mgmt.core.specs import MASK, audit_values, changed_fields
from tests.ray_mgmt.changes.shapes import cluster_with, group, service_with
from tests.ray_mgmt.samples import ray_job

NEW_IMAGE = {"image": "rayproject/ray:2.53.0"}
AUTOSCALED = {"enableInTreeAutoscaling": True}


@pytest.mark.parametrize(
    ("live", "base", "wanted", "result"),
    [
        ({"a": 1, "hidden": 2}, {"a": 1}, {"a": 3}, {"a": 3, "hidden": 2}),
        ({"a": 1}, {"a": 1, "filled": 2}, {"a": 3, "filled": 2}, {"a": 3}),
        ({"a": 1, "b": 2}, {"a": 1, "b": 2}, {"a": 1}, {"a": 1}),
        ({"a": True}, {"a": True}, {"a": False}, {"a": False}),
        ({"annotations": {"own": "1", "a": "2"}}, {"annotations": {"a": "2"}}, {}, {"annotations": {"own": "1"}}),
        ({"annotations": {"own": "1"}}, {}, {"annotations": {"a": "2"}}, {"annotations": {"own": "1", "a": "2"}}),
        ({"args": ["a", "b"]}, {"args": ["a", "b"]}, {"args": ["b"]}, {"args": ["b"]}),
        (
            [{"groupName": "a", "replicas": 5}, {"groupName": "b", "replicas": 7}],
            [{"groupName": "a", "replicas": 1}, {"groupName": "b", "replicas": 1}],
            [{"groupName": "c"}, {"groupName": "b", "replicas": 1, "x": 1}],
            [{"groupName": "c"}, {"groupName": "b", "replicas": 7, "x": 1}],
        ),
        ([{"name": "a"}], [{"name": "a"}], [{"name": "a"}, {"name": "a"}], [{"name": "a"}, {"name": "a"}]),
    ],
)
def test_only_what_the_editor_changed_reaches_the_live_object(live, base, wanted, result):
    assert merge_edit(live, base, wanted) == result


@pytest.mark.parametrize(
    ("spec", "change", "stale"),
    [
        ({}, {"status": {"state": "ready"}, "metadata": {"resourceVersion": "9", "finalizers": ["a"]}}, False),
        (
            AUTOSCALED,
            {"spec": {"workerGroupSpecs": [group(replicas=2, scaleStrategy={"workersToDelete": ["a"]})]}},
            False,
        ),
        (AUTOSCALED, {"spec": {"workerGroupSpecs": [group(maxReplicas=9)]}}, True),
        ({}, {"spec": {"workerGroupSpecs": [group(replicas=2)]}}, True),
        ({}, {"metadata": {"labels": {"team": "a"}}}, True),
        ({}, {"metadata": {"uid": "another"}}, True),
    ],
)
def test_what_makes_an_edit_stale(spec, change, stale):
    before = merged(cluster_with(group(), **spec), {"metadata": {"uid": "one"}})
    assert (revision_of(before) != revision_of(merged(before, change))) is stale


def test_the_record_of_an_edit_has_its_values_but_no_secret():
    def with_container(image, secret):
        return {"spec": {"containers": [{"image": image, "env": [{"name": "KEY", "value": secret}]}]}}

    assert audit_values(with_container("ray:1", "hush"), with_container("ray:2", "hush-hush")) == tuple(
        {"spec.containers[0].image": image, "spec.containers[0].env[0].value": MASK} for image in ("ray:1", "ray:2")
    )
    assert "hush" not in str(audit_values({}, with_container("ray:1", "hush")))


def test_changed_fields_are_named_as_findings_name_them():
    changed = changed_fields(cluster_with(group()), cluster_with(group(container=NEW_IMAGE), suspend=True))
    assert list(changed) == ["spec.workerGroupSpecs[0].template.spec.containers[0].image", "spec.suspend"]


@pytest.mark.parametrize(
    ("autoscaled", "asked", "result"),
    [
        (False, {"replicas": 5}, {"replicas": 5, "minReplicas": 1, "maxReplicas": 5}),
        (False, {"replicas": 0}, {"replicas": 0, "minReplicas": 0, "maxReplicas": 2}),
        (False, {"max_replicas": 5}, "max_replicas"),
        (False, {}, "replicas"),
        (True, {"max_replicas": 5}, {"maxReplicas": 5}),
        (True, {"min_replicas": 3, "max_replicas": 3}, {"minReplicas": 3, "maxReplicas": 3}),
        (True, {"min_replicas": 3}, "min_replicas"),
        (True, {"max_replicas": 0}, "max_replicas"),
        (True, {"replicas": 2}, "replicas"),
    ],
)
def test_sizes(autoscaled, asked, result):
    if isinstance(result, dict):
        assert worker_groups.resized(group(), asked, autoscaled=autoscaled) == result
        return
    with pytest.raises(Refused) as refusal:
        worker_groups.resized(group(), asked, autoscaled=autoscaled)
    assert [finding.field for finding in refusal.value.findings] == [result]


def test_a_new_group_takes_its_source_but_not_the_old_amounts():
    source = group(container={"env": [{"name": "A", "value": "1"}]}, rayStartParams={"num-cpus": "1", "x": "y"})
    cluster = cluster_with(source, **AUTOSCALED)
    untouched = copy.deepcopy(cluster)
    made = new_group(cluster, {"name": "gpu", "like": "small", "cpu": "4", "gpus": 2, "min_replicas": 3})
    container = made["template"]["spec"]["containers"][0]
    assert container["resources"]["limits"] == {"cpu": "4", "memory": "2Gi", "nvidia.com/gpu": "2"}
    assert (container["env"], made["rayStartParams"]) == ([{"name": "A", "value": "1"}], {"x": "y"})
    assert worker_groups.size_of(made) == {"replicas": 3, "minReplicas": 3, "maxReplicas": 3}
    assert cluster == untouched


def test_a_new_group_does_not_tell_ray_the_resources_of_its_source():
    source = group(resources={"CPU": "8", "memory": "16Gi", "GPU": "1", "licence": "2"})
    made = new_group(cluster_with(source), {"name": "cpus", "like": "small", "cpu": "2", "gpus": 0})
    assert made["resources"] == {"memory": "16Gi", "licence": "2"}


def test_a_group_copied_from_the_head_leaves_its_ports():
    cluster = cluster_with()
    cluster["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 6379}]
    made = new_group(cluster, {"name": "workers"})
    assert made["template"]["spec"]["containers"][0].keys() == {"name", "image", "resources"}
    assert worker_groups.desired(made) == 1


@pytest.mark.parametrize(
    ("after", "codes"),
    [
        (cluster_with(group(replicas=2), group("more")), []),
        (cluster_with(group(container=NEW_IMAGE)), ["pods-kept"]),
        (cluster_with(group(container=NEW_IMAGE), upgradeStrategy={"type": "Recreate"}), ["pods-recreated"]),
        (cluster_with(group(), **AUTOSCALED), ["pods-kept"]),
        (cluster_with(group("renamed")), ["group-removed"]),
        (cluster_with(group(replicas=0, minReplicas=0)), ["scaled-down"]),
        (cluster_with(group(), suspend=True), ["suspended"]),
        (merged(cluster_with(group()), {"spec": {"headGroupSpec": {"serviceType": "NodePort"}}}), ["service-kept"]),
        (service_with(group(), serveConfigV2="applications: []"), ["served-in-place"]),
        (service_with(group(), group("more")), []),
        (service_with(group("first"), group()), ["new-cluster"]),
        (service_with(), ["new-cluster"]),
        (service_with(group(replicas=2)), ["scaled-in-place"]),
        (service_with(group(container=NEW_IMAGE, replicas=2)), ["new-cluster"]),
        (service_with(group(container=NEW_IMAGE), upgradeStrategy={"type": "None"}), ["not-upgraded"]),
    ],
)
def test_consequences(after, codes):
    before = (service_with if after["kind"] == "RayService" else cluster_with)(group())
    assert [finding.code for finding in consequences(before, after)] == codes


@pytest.mark.parametrize(
    ("changed", "aspects"),
    [
        (group(replicas=2, maxReplicas=9, scaleStrategy={"workersToDelete": ["a"]}), set()),
        (group(container={"resources": {"limits": {"cpu": 1, "memory": "2048Mi"}, "requests": {}}}), set()),
        (merged(group(), {"template": {"metadata": {"creationTimestamp": None}}}), set()),
        (group(container=NEW_IMAGE | {"resources": {}}), {"image", "resources"}),
        (group(container={"envFrom": [{"secretRef": {"name": "a"}}]}), {"environment"}),
        (group(rayStartParams={"num-cpus": "0"}), {"start"}),
        (merged(group(), {"template": {"spec": {"nodeSelector": {"a": "b"}}}}), {"placement"}),
        (merged(group(), {"template": {"spec": {"volumes": [{"name": "a", "emptyDir": {}}]}}}), {"volumes"}),
        (merged(group(), {"template": {"metadata": {"labels": {"a": "b"}}}}), {"other"}),
    ],
)
def test_what_has_changed_in_a_template(changed, aspects):
    before, after = (pod_drift.fingerprint(cluster_with(item), item) for item in (group(), changed))
    assert pod_drift.changed_aspects(before, after) == aspects


@pytest.mark.parametrize(
    ("container", "aspects"),
    [
        ({}, set()),
        ({"env": [{"name": "A", "value": "1"}]}, set()),
        ({"env": [{"name": "A", "value": "2"}]}, {"environment"}),
        ({"resources": {"limits": {"cpu": "2"}}}, {"resources"}),
        (NEW_IMAGE, {"image"}),
    ],
)
def test_what_a_pod_shows_beside_what_was_added_to_it(container, aspects):
    amounts = {"cpu": "1", "memory": "2Gi"}
    env = env_digests({"env": [{"name": "A", "value": "1"}, {"name": "RAY_PORT", "value": "6379"}]})
    ray = {"name": "ray", "image": "rayproject/ray:2.52.0", "resources": {"limits": amounts, "requests": amounts}}
    running = [ray | {"env": env}, {"name": "sidecar", "image": "other", "resources": {}, "env": {}}]
    assert pod_drift.visible_drift(group(container=container), running) == aspects


def test_what_admission_rewrites_is_no_drift():
    resources = {"limits": {"kubernetes.io/batch-cpu": "1k", "kubernetes.io/batch-memory": "2Gi"}}
    rewritten = {"name": "ray", "image": "mirror.example/rayproject/ray:2.52.0@sha256:0", "resources": resources}
    assert pod_drift.visible_drift(group(), [rewritten | {"env": {}}]) == set()


def job_at(stage, **spec):
    return ray_job(**spec) | {"status": {"jobDeploymentStatus": stage}}


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (job_at("Running"), "deletes its cluster"),
        (job_at("Running", clusterSelector={"ray.io/cluster": "a"}), "existing Ray cluster"),
        (job_at("Running", deletionStrategy={"deletionRules": []}), "deletion strategy"),
        (job_at("Complete", shutdownAfterJobFinishes=True), "has ended"),
        (job_at("Waiting", shutdownAfterJobFinishes=True), "waits for someone"),
    ],
)
def test_a_suspension_that_would_break_the_job_is_refused(job, cause):
    with pytest.raises(Conflict, match=cause):
        set_suspended(job, suspend=True)
    assert "suspend" not in job["spec"]


@pytest.mark.parametrize(
    ("name", "taken", "result"),
    [
        ("train", [], "train-run2"),
        ("train", ["train-run2", "train-run10", "trainer-run50"], "train-run11"),
        ("train-run4", [], "train-run5"),
        ("sweep-2026", [], "sweep-2026-run2"),
        ("a" * 36 + "-" + "b" * 10, ["a" * 36 + "-run2"], "a" * 36 + "-run3"),
    ],
)
def test_the_name_of_another_run(name, taken, result):
    assert job_status.next_name(name, taken) == result


def test_a_scale_down_takes_stopping_then_waiting_then_idle_workers():
    def pod(name, phase="Running", **metadata):
        return {"metadata": {"name": name, **metadata}, "status": {"phase": phase, "podIP": name}}

    pods = [pod("stopping", deletionTimestamp="now"), pod("waiting", "Pending"), pod("idle"), pod("busy")]
    for keep, named in [(1, {"stopping", "waiting", "idle"}), (2, {"stopping", "waiting"}), (3, {"stopping"})]:
        assert set(workers_to_delete(pods, keep, {"busy", "stopping"})) == named
