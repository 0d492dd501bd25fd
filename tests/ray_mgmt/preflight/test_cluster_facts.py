"""Deciding from what a cluster says, without one."""

import pytest

from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.preflight.capacity import check_nodes, check_quota
from ray_mgmt.preflight.image_mirror import mirrored_name, through_mirror
from ray_mgmt.preflight.installed_kuberay import read_operator
from ray_mgmt.preflight.planned_pods import planned_pods
from tests.ray_mgmt.preflight.checking import sound
from tests.ray_mgmt.samples import manifests

MIRROR = "cache.example.com/hub"
AFFINITY = "Wp.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
TAINTED = {"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]}


@pytest.mark.parametrize(
    ("image", "chart", "args", "expected"),
    [
        ("quay.io/kuberay/operator:v1.4.2", "1.7.0", [], KubeRay((1, 4, 2), {})),
        ("swr.example.com:443/cce/kuberay:v1.2.2-r3@sha256:0", "", [], KubeRay((1, 2, 2), {})),
        ("kuberay/operator:nightly", "1.6.0", [], KubeRay((1, 6, 0), {})),
        ("vendor/ray-operator:24.10", "", [], KubeRay((), {})),
        (
            "kuberay/operator:v1.9.0",
            "",
            ["--feature-gates=A=true,B=false", "--watch-namespace", "a,b"],
            KubeRay((1, 9, 0), {"A": True, "B": False}, ("a", "b")),
        ),
    ],
)
def test_an_operator_is_read_from_its_deployment(image, chart, args, expected):
    pod = {"containers": [{"name": "proxy", "image": "proxy:1.3.0"}, {"name": "manager", "image": image, "args": args}]}
    labels = {"helm.sh/chart": f"kuberay-operator-{chart}"}
    assert read_operator({"metadata": {"labels": labels}, "spec": {"template": {"spec": pod}}}) == expected


@pytest.mark.parametrize(
    ("image", "path"),
    [
        ("rayproject/ray:2.52.0", "rayproject/ray:2.52.0"),
        ("docker.io/rayproject/ray@sha256:0", "rayproject/ray@sha256:0"),
        ("busybox:1.36", "library/busybox:1.36"),
        ("quay.io/kuberay/collector", "kuberay/collector"),
        (f"{MIRROR}/rayproject/ray", None),
        ("registry.team.example/trainer:1", None),
        ("localhost/trainer", None),
    ],
)
def test_only_public_images_go_through_the_mirror(image, path):
    assert mirrored_name(image, MIRROR) == (f"{MIRROR}/{path}" if path else image)


def test_an_edit_keeps_the_images_that_run_and_an_object_may_opt_out():
    [manifest] = manifests(sound("RayCluster", {"Wp.initContainers": [{"name": "a", "image": "busybox"}]}))
    sent, findings = through_mirror(manifest, MIRROR, {"rayproject/ray:2.52.0"})
    assert [item.field for item in findings] == ["spec.workerGroupSpecs[0].template.spec.initContainers[0].image"]
    assert (str(sent.obj).count(MIRROR), str(manifest.obj).count(MIRROR)) == (1, 0)
    [manifest] = manifests(sound("RayCluster", {"metadata.annotations": {"raydeck.io/image-mirror": "false"}}))
    assert through_mirror(manifest, MIRROR) == (manifest, [])


def planned(kind, changes=None):
    subject = RayManifest(manifests(sound(kind, changes))[0], KubeRay())
    return subject.root, planned_pods(subject, "team")


def term(operator, *values):
    return {AFFINITY: [{"matchExpressions": [{"key": "disks", "operator": operator, "values": list(values)}]}]}


@pytest.mark.parametrize(
    ("changes", "spec", "why"),
    [
        ({}, {}, ""),
        ({"Wc.resources.limits.cpu": "8"}, {}, "less than 8 of cpu (1 node)"),
        ({"Wc.resources.limits.cpu": "8", "Wc.resources.requests.cpu": "1"}, {}, ""),
        ({"Wc.resources.limits.cpu": "8", "W.replicas": 0, "W.minReplicas": 0}, {}, ""),
        ({"Wc.resources.limits": {"nvidia.com/gpu": 1}}, {}, "less than 1 of nvidia.com/gpu"),
        ({"Wp.nodeSelector": {"disks": "3"}}, {}, "nodeSelector"),
        (term("In", "2"), {}, ""),
        (term("Gt", "1"), {}, ""),
        (term("DoesNotExist"), {}, "affinity"),
        ({}, {"unschedulable": True}, "cordoned"),
        ({"Wp.tolerations": [{"key": "gpu", "value": "no"}]}, TAINTED, "taint gpu"),
        ({"Wp.tolerations": [{"operator": "Exists"}]}, TAINTED, ""),
    ],
)
def test_a_pod_that_no_node_can_hold_is_told_why(changes, spec, why):
    status = {"allocatable": {"cpu": "4", "memory": "8Gi"}}
    node = {"metadata": {"name": "a", "labels": {"disks": "2"}}, "spec": spec, "status": status}
    findings = list(check_nodes(planned("RayCluster", changes)[1][1:], [node]))
    assert [why in item.message for item in findings] == [True] * bool(why)


@pytest.mark.parametrize(
    ("kind", "changes", "hard", "used", "severities"),
    [
        ("RayCluster", {}, {"cpu": "2"}, {}, []),
        ("RayCluster", {}, {"limits.memory": "10Gi"}, {"limits.memory": "3Gi"}, ["warning"]),
        ("RayCluster", {"C.enableInTreeAutoscaling": True}, {"requests.cpu": "2"}, {}, ["error"]),
        ("RayJob", {}, {"pods": "2", "services": "0"}, {}, ["error"]),
        ("RayJob", {"spec.submissionMode": "HTTPMode"}, {"pods": "2"}, {}, []),
    ],
)
def test_a_quota_counts_the_autoscaler_and_the_submitter(kind, changes, hard, used, severities):
    place, pods = planned(kind, changes)
    quota = {"metadata": {"name": "team"}, "spec": {"hard": hard}, "status": {"used": used}}
    assert [item.severity for item in check_quota(place, quota, pods, [])] == severities
    assert list(check_quota(place, quota, pods, pods)) == []
