import pytest

from colocation.core.amounts import Amounts
from colocation.core.qos_classes import GANG_NAME
from console.core.problems import Refused
from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.core.reclaimed import Placement, with_own_gang
from ray_mgmt.core.workloads import WORKLOADS
from ray_mgmt.create.drafts.edit import ClusterFacts
from ray_mgmt.preflight.colocation import check_colocation
from ray_mgmt.preflight.reclaimed_capacity import capacity_for
from tests.colocation.world import GIB, World, batch_pod, node, workload
from tests.console.helpers import SYSTEM
from tests.ray_mgmt.create.making import changed, new
from tests.ray_mgmt.diagnosis.world import thing
from tests.ray_mgmt.samples import manifests

CLUSTERS = WORKLOADS["rayclusters"]
KOORDINATOR = ClusterFacts(placement=lambda obj: Placement("koord-scheduler"))
TAINT = {"key": "gpu", "effect": "NoSchedule"}


def groups(draft):
    return draft.main["spec"]["headGroupSpec"], *draft.main["spec"]["workerGroupSpecs"]


def test_the_recipe():
    given = [{"name": "lent", "reclaimed": True, "cpu_limit": "2", "memory_limit": "10Gi"}, {"name": "own"}]
    head, lent, own = groups(new(CLUSTERS, KOORDINATOR, worker_groups=given))

    size = {"cpu": "2", "memory": "10Gi"}
    assert lent["template"]["spec"]["containers"][0]["resources"] == {"requests": size, "limits": size}
    assert lent["template"]["metadata"]["labels"] == {"raydeck.io/capacity": "reclaimed"}
    assert lent["rayStartParams"]["object-store-memory"] == str(3 * GIB)
    assert [item["template"]["spec"].get("schedulerName") for item in (head, lent, own)] == [
        None,
        "koord-scheduler",
        None,
    ]
    resources = head["template"]["spec"]["containers"][0]["resources"]
    assert resources["requests"] == resources["limits"]
    assert not any("priorityClassName" in item["template"]["spec"] for item in (head, lent, own))


def test_off_again_leaves_no_mark():
    draft = changed(new(CLUSTERS, KOORDINATOR, worker_reclaimed=True), KOORDINATOR, worker_reclaimed=False)
    assert not any(mark in draft.text for mark in ("koord", "raydeck.io", "object-store-memory"))


def test_the_store_follows_the_memory():
    draft = changed(new(CLUSTERS, KOORDINATOR, worker_reclaimed=True), KOORDINATOR, worker_memory_limit="20Gi")
    assert groups(draft)[1]["rayStartParams"]["object-store-memory"] == str(6 * GIB)


@pytest.mark.parametrize("placement", [Placement(), Placement(by_volcano=True)])
def test_without_koord_scheduler_the_name_is_left_alone(placement):
    around = ClusterFacts(placement=lambda obj: placement)
    assert "schedulerName" not in new(CLUSTERS, around, worker_reclaimed=True).text
    with pytest.raises(Refused) as refusal:
        new(CLUSTERS, around, gang=True)
    assert [item.field for item in refusal.value.findings] == ["gang"]


@pytest.mark.parametrize(("autoscaling", "size"), [(False, "4"), (True, "2")])
def test_a_gang_is_the_head_and_the_fewest_workers(autoscaling, size):
    group = {"replicas": 3} | ({"min_replicas": 1, "max_replicas": 5} if autoscaling else {})
    for item in groups(new(CLUSTERS, KOORDINATOR, gang=True, autoscaling=autoscaling, worker_groups=[group])):
        assert item["template"]["metadata"]["annotations"]["gang.scheduling.koordinator.sh/min-available"] == size
        assert item["template"]["spec"]["schedulerName"] == "koord-scheduler"


def test_a_copy_has_a_gang_of_its_own():
    copy = new(CLUSTERS, KOORDINATOR, gang=True).main | {"metadata": {"name": "copy"}}
    (made,) = map(with_own_gang, manifests(copy))
    assert made.obj["spec"]["headGroupSpec"]["template"]["metadata"]["annotations"][GANG_NAME] == "raycluster-copy"


@pytest.fixture
def lending(db):
    world = World()
    world.put(node(batch=(5, 40)), batch_pod("other", 1, 2), node("two", batch=(9, 9), labels={"pool": "b"}))
    world.put(node("three", batch=(2, 4), taints=[TAINT]), node("four", batch=(8, 16), unschedulable=True))
    return world


@pytest.mark.parametrize(
    ("selector", "tolerations", "workers"), [({}, [], 4), ({"pool": "b"}, [], 2), ({}, [{"operator": "Exists"}], 5)]
)
def test_how_many_fit(lending, selector, tolerations, workers):
    lending.install().set_policy({"colocation-config": {"enable": True}})
    room = capacity_for(lending.site, Amounts(2, 4 * GIB), selector, tolerations)
    assert (room.obstacle, room.workers, room.loss) == ("", workers, "")


def test_what_is_in_the_way_and_what_is_lost(lending):
    def room():
        return capacity_for(lending.site, Amounts(1, GIB), {}, [])

    assert "not installed" in room().obstacle
    lending.install(without=["koord-scheduler"])
    assert "lend no capacity" in room().obstacle
    lending.set_policy({"colocation-config": {"enable": True}})
    assert "no koord-scheduler" in room().loss
    lending.put(workload("kuberay-operator", "default", args=["--batch-scheduler=volcano"]))
    assert "Volcano places" in room().loss


@pytest.mark.parametrize("placement", [Placement("koord-scheduler"), Placement(by_volcano=True)])
def test_what_someone_else_gave_the_head_stays(placement):
    around, draft = ClusterFacts(placement=lambda obj: placement), new(CLUSTERS)
    own = {"schedulerName": "koord-scheduler", "priorityClassName": "koord-prod"}
    groups(draft)[0]["template"]["spec"] |= own
    for on in (True, False):
        draft = changed(draft, around, worker_reclaimed=on)
        assert own.items() <= groups(draft)[0]["template"]["spec"].items()


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({"workers": 4}, []),
        ({"workers": 5}, [("quota-exceeded", "warning")]),
        ({"workers": 5, "gang": True}, [("quota-exceeded", "error")]),
        ({"workers": 5, "worker_reclaimed": False}, [("quota-exceeded", "warning")]),
        ({"elastic_quota": "other"}, [("quota-missing", "error")]),
    ],
)
def test_preflight_compares_the_starting_pods_with_the_quota(lending, choices, expected):
    lending.install().set_policy({"colocation-config": {"enable": True}})
    lending.put(thing("ElasticQuota", "team", spec={"max": {"kubernetes.io/batch-cpu": "4k", "cpu": "2"}}))
    (manifest,) = manifests(
        new(CLUSTERS, KOORDINATOR, **{"worker_reclaimed": True, "elastic_quota": "team"} | choices).main
    )
    found = check_colocation(SYSTEM, lending.site, RayManifest(manifest, KubeRay()), "a")
    assert [(item.code, item.severity) for item in found] == expected
