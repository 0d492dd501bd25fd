"""Decisions from the mirror: who may use which priority, whether the head has room, and which tiers are served."""

import pytest

from colocation.core.qos_classes import TIER_LABEL
from colocation.policy.priority_tiers import why_unserved
from colocation.priorities.actions import allow
from console.kube.objects import merged
from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.core.reclaimed import with_own_gang
from ray_mgmt.preflight.colocation import check_colocation
from ray_mgmt.preflight.priorities import Priorities
from ray_mgmt.preflight.privileges import privileged_fields
from tests.colocation.world import World, amounts, node, pod
from tests.console.helpers import SYSTEM
from tests.ray_mgmt.diagnosis.world import thing
from tests.ray_mgmt.samples import manifests, pod_spec, ray_job

RECLAIMED = {"metadata": {"labels": {"raydeck.io/capacity": "reclaimed"}}}
FAST = {"metadata": {"labels": {"tier": "fast"}}}
EARLIER_HEAD = {
    "metadata": {"labels": {"koordinator.sh/qosClass": "LS"}, "annotations": {"raydeck.io/marks": "priority qos"}},
    "spec": {"priorityClassName": "koord-prod"},
}


@pytest.fixture
def world(db):
    made = World().install()
    made.set_policy({"colocation-config": {"enable": True}})
    made.put(*(thing("Namespace", name, namespace="", metadata={"labels": {"team": name}}) for name in "ab"))
    return made


def job(head=None, worker=None, group=None, submitter=None, **metadata):
    template = {"spec": pod_spec({"resources": {"limits": {"cpu": "1", "memory": "2Gi"}}})}
    workers = {"groupName": "w", "replicas": 1, "template": merged(template, worker or {})} | (group or {})
    spec = {"headGroupSpec": {"template": merged(template, head or {})}, "workerGroupSpecs": [workers]}
    more = {"submitterPodTemplate": merged(template, submitter)} if submitter else {}
    (manifest,) = manifests(merged(ray_job(rayClusterSpec=spec, **more), {"metadata": metadata}))
    return manifest


def profile(name, selector=None, **spec):
    spec = {"selector": {"matchLabels": selector or {}}} | (spec or {"priorityClassName": "high"})
    return thing("ClusterColocationProfile", name, namespace="", spec=spec)


def unallowed(world, manifest, namespace="a"):
    return [item.code for item in Priorities(world.cluster, namespace).unallowed([manifest])]


def checked(world, manifest):
    return {item.code: item for item in check_colocation(SYSTEM, world.site, RayManifest(manifest, KubeRay()), "a")}


@pytest.mark.parametrize(
    "given",
    [
        *({part: {"spec": {"priorityClassName": "high"}}} for part in ("head", "worker", "submitter")),
        *({part: FAST} for part in ("head", "worker", "submitter")),
        {"group": FAST["metadata"]},
        {"group": {"groupName": "urgent"}},
        {"labels": {"ray.io/priority-class-name": "high"}},
        {"labels": {"kueue.x-k8s.io/priority-class": "high"}},
        {"worker": {"metadata": {"labels": {TIER_LABEL: "high"}}}},
        {"worker": {"metadata": {"labels": {"by": "patch"}}}},
        {"worker": {"metadata": {"labels": {"by": "chance"}}}},
    ],
)
def test_each_way_to_a_class_needs_that_class_allowed_in_that_namespace(world, given):
    world.put(
        profile("fast", {"tier": "fast"}),
        profile("urgent", {"ray.io/group": "urgent"}),
        profile("patch", {"by": "patch"}, patch={"spec": {"priorityClassName": "high"}}),
        profile("chance-1", {"by": "chance"}),
        profile("chance-2", {"by": "chance"}, priorityClassName="raydeck-reclaimed", probability="99%"),
    )
    allow(SYSTEM, world.cluster, "b", ["high"])
    assert (unallowed(world, job(**given), "a"), unallowed(world, job(**given), "b")) == (["needs-operator"], [])


def test_what_an_operator_gives_every_pod_or_another_namespace_is_no_obstacle(world):
    elsewhere = {"namespaceSelector": {"matchLabels": {"team": "b"}}, "priorityClassName": "highest"}
    world.put(profile("all"), profile("heads", {"ray.io/node-type": "head"}, priorityClassName="koord-prod"))
    world.put(profile("other", {"tier": "fast"}, **elsewhere))
    assert unallowed(world, job(head=FAST, worker=RECLAIMED)) == []


@pytest.mark.parametrize(
    "metadata",
    [
        {"annotations": {"koordinator.sh/eviction-policy": "[]"}},
        {"labels": {"koordinator.sh/priority": "9999"}},
        {"labels": {"scheduling.koordinator.sh/disable-preemptible": "true"}},
        {"labels": {"quota.scheduling.koordinator.sh/preemptible": "false"}},
    ],
)
def test_only_an_operator_exempts_a_worker_from_yielding(metadata):
    assert [item.code for item in privileged_fields([job(worker={"metadata": metadata})])] == ["needs-operator"]


@pytest.mark.parametrize(("qos", "left"), [("LS", None), ("LSR", "koord-prod")])
def test_a_copy_loses_the_priority_that_an_earlier_release_gave_its_head(qos, left):
    head = merged(EARLIER_HEAD, {"metadata": {"labels": {"koordinator.sh/qosClass": qos}}})
    template = with_own_gang(job(head, RECLAIMED)).obj["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]
    assert template["spec"].get("priorityClassName") == left


@pytest.mark.parametrize(("taken", "who"), [(15, "The head needs 1 CPUs"), (14.4, "The job's submitter"), (14, None)])
def test_a_head_with_no_room_is_told_of(world, taken, who):
    world.put(node(batch=(8, 16)), pod("service", amounts(taken, 1)))
    finding = checked(world, job(worker=RECLAIMED)).get("head-room")
    assert finding.message.startswith(who) if who else finding is None


@pytest.mark.parametrize(("name", "refused"), [("earlier", False), ("zz-later", True)])
def test_a_profile_must_not_lift_reclaimed_workers(world, name, refused):
    world.put(profile(name))
    assert ("reclaimed-outranks" in checked(world, job(worker=RECLAIMED))) == refused


def test_a_groups_own_labels_cannot_name_a_missing_quota(world):
    assert "quota-missing" in checked(world, job(group={"labels": {"quota.scheduling.koordinator.sh/name": "theirs"}}))


@pytest.mark.parametrize(("cpu", "served"), [("0", False), ("2k", True)])
def test_the_mid_tier_is_served_only_where_a_node_offers_some(world, cpu, served):
    offer = {"kubernetes.io/mid-cpu": cpu, "kubernetes.io/mid-memory": "1Gi"}
    world.put(merged(node(), {"status": {"allocatable": offer}}))
    assert (why_unserved(world.site, "koord-mid") is None) == served
