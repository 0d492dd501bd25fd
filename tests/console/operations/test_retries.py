"""Trying again, on a real API server. The tests stand in for the watcher and the worker."""

from dataclasses import replace

import pytest

from console.clusters.kubeconfig import read_kubeconfig
from console.core.problems import Conflict, Stale
from console.kube import kinds
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from console.operations.actions import cancel, retry
from console.operations.models import Operation
from console.operations.procedures import PROCEDURES
from console.operations.run import StepFailed
from ray_mgmt.changes import scaling, suspension
from ray_mgmt.changes.deletion import delete, plan_deletion
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.create.actions import check_new, create
from ray_mgmt.objects.queries import RayObject
from tests.console.helpers import SYSTEM, remove, start, stored_cluster
from tests.console.operations.steps import nothing, raising, turn
from tests.ray_mgmt.samples import manifests, pod_spec, ray_cluster, ray_job, service
from tests.support.cluster import set_status

pytestmark = pytest.mark.live

RAY_CLUSTER = kinds.RAY_CLUSTER
REQUESTS = {
    "scale": lambda ray: scaling.scale(ray, "workers", {"replicas": 2}),
    "remove-group": lambda ray: scaling.remove_group(ray, "workers"),
    "suspend": suspension.suspend,
    "delete": lambda ray: delete(
        SYSTEM, ray.cluster, plan_deletion(SYSTEM, ray.cluster, ray.workload, ray.row.namespace, "demo")
    ),
}


@pytest.fixture
def cluster(control_plane):
    return stored_cluster("test", read_kubeconfig(control_plane.kubeconfig))


@pytest.fixture
def ray(cluster, kube, namespace):
    manifest = ray_cluster("demo", namespace)
    template = manifest["spec"]["headGroupSpec"]["template"]
    sizes = {"replicas": 1, "minReplicas": 0, "maxReplicas": 9}
    manifest["spec"]["workerGroupSpecs"] = [{"groupName": "workers", "template": template, **sizes}]
    Store(cluster.pk, WATCHED["RayCluster"]).save([kube.create(RAY_CLUSTER, manifest)])
    return RayObject.find(SYSTEM, cluster, BY_KIND["RayCluster"], namespace, "demo")


@pytest.fixture
def plain(procedure, monkeypatch):
    """A procedure that says nothing of retries."""

    def register(**acts):
        monkeypatch.setitem(PROCEDURES, "test", replace(procedure(**acts), target_has_changed=None))
        return PROCEDURES["test"]

    return register


def edit(client, namespace, version):
    client.patch(RAY_CLUSTER, namespace, "demo", {"spec": {"rayVersion": version}})


@pytest.mark.parametrize("name", REQUESTS)
def test_a_change_outside_the_console_ends_retries_and_a_new_status_does_not(name, ray, kube, namespace, bearer):
    first = cancel(SYSTEM, REQUESTS[name](ray))
    set_status(kube, RAY_CLUSTER, namespace, "demo", {"state": "ready"})
    second = cancel(SYSTEM, retry(SYSTEM, first))

    edit(kube, namespace, "2.0.1")

    reply = bearer("admin").post(f"/api/v1/operations/{second.pk}/retry/")
    assert (reply.status_code, reply.json()["errors"][0]["code"], Operation.objects.count()) == (409, "stale", 2)


@pytest.mark.parametrize("name", REQUESTS)
def test_a_job_that_has_begun_since_ends_retries(name, ray, kube, namespace):
    first = cancel(SYSTEM, REQUESTS[name](ray))
    job = ray_job("newcomer", namespace, clusterSelector={"ray.io/cluster": "demo"})
    Store(ray.cluster.pk, WATCHED["RayJob"]).save([kube.create(kinds.RAY_JOB, job)])

    with pytest.raises(Stale, match="newcomer"):
        retry(SYSTEM, first)


def test_a_retry_passes_preflight_again(cluster, kube, namespace):
    old = ray_cluster("old", namespace, pod_spec({"image": "rayproject/ray:2.9.0"}))
    first = cancel(SYSTEM, create(SYSTEM, cluster, check_new(SYSTEM, cluster, manifests(old))))
    second = cancel(SYSTEM, retry(SYSTEM, first))
    heads = service("heads", namespace, type="NodePort", selector={"ray.io/node-type": "head"})
    made = kube.create(kinds.SERVICE, heads)
    Store(cluster.pk, WATCHED["Service"]).save([made])

    with pytest.raises(Stale, match="Pre-flight refuses it now"):
        retry(SYSTEM, second)
    remove(kube, kinds.SERVICE, made)


def test_a_later_operation_ends_retries_whether_it_waits_or_has_run(ray, plain, signed_in):
    first = cancel(SYSTEM, REQUESTS["scale"](ray))
    later = start(ray.cluster, plain(act=nothing), target=first.target, title="The later one")
    with pytest.raises(Stale):
        retry(SYSTEM, first)

    turn(later)

    page = signed_in("admin").post(f"/operations/{first.pk}/retry/")
    assert (page.status_code, "The later one" in page.text, later.get_absolute_url() in page.text) == (409, True, True)


def test_what_it_wrote_itself_does_not_count_until_someone_takes_it_back(ray, plain, kube, namespace):
    edit(kube, namespace, "2.0.0")
    Store(ray.cluster.pk, WATCHED["RayCluster"]).save([kube.find(RAY_CLUSTER, namespace, "demo")])
    steps = plain(write=lambda run: edit(run.client, namespace, "2.0.1"), fail=raising(StepFailed("No.")))
    failed = turn(start(ray.cluster, steps, target=f"{namespace}/RayCluster/demo"))
    cancel(SYSTEM, retry(SYSTEM, failed))

    edit(kube, namespace, "2.0.0")

    with pytest.raises(Stale):
        retry(SYSTEM, failed)


def test_a_creation_that_was_undone_is_tried_again_only_while_the_name_is_free(cluster, plain, kube, namespace):
    def make_and_remove(run):
        remove(run.client, RAY_CLUSTER, run.client.create(RAY_CLUSTER, ray_cluster("new", namespace)))
        raise StepFailed("No.")

    failed = turn(start(cluster, plain(act=make_and_remove), target=f"{namespace}/RayCluster/new"))
    cancel(SYSTEM, retry(SYSTEM, failed))

    kube.create(RAY_CLUSTER, ray_cluster("new", namespace))

    with pytest.raises(Stale):
        retry(SYSTEM, failed)


def test_there_is_no_retry_where_a_change_could_go_unseen(ray, plain, kube, namespace, signed_in):
    Store(ray.cluster.pk, WATCHED["Namespace"]).save([kube.find(kinds.NAMESPACE, "", namespace)])
    for target, params in (
        ("ray-metrics", {}),
        (f"{namespace}/ConfigMap/not-mirrored", {}),
        (f"Namespace/{namespace}", {}),
        (f"{namespace}/Service/new", {"owner": ray.row.uid}),
    ):
        cancelled = cancel(SYSTEM, start(ray.cluster, plain(act=nothing), target=target, params=params))

        assert "/retry/" not in signed_in("admin").get(cancelled.get_absolute_url()).text
        with pytest.raises(Conflict, match="not kept"):
            retry(SYSTEM, cancelled)
