import pytest

from colocation.core.amounts import BATCH_RESOURCES
from console.kube.objects import merged
from tests.colocation.world import node
from tests.ray_mgmt.diagnosis.conftest import world  # noqa: F401
from tests.ray_mgmt.diagnosis.world import CLUSTER, ended, pod, unscheduled, waiting
from tests.ray_mgmt.samples import pod_spec

SWITCHED = {"labels": {"raydeck.io/capacity": "reclaimed"}}
ON_BATCH = pod_spec({"resources": {"limits": {BATCH_RESOURCES["cpu"]: "1000", BATCH_RESOURCES["memory"]: "3Gi"}}})


def waiting_worker(message):
    worker = {"name": "worker", "uid": "worker", "labels": {"ray.io/node-type": "worker", "ray.io/group": "w"}}
    return merged(unscheduled(message, **pod_spec({"resources": {"limits": {"cpu": "2"}}})), {"metadata": worker})


def reclaimed_worker(last):
    return pod(waiting("CrashLoopBackOff"), role="worker", last=last, metadata=SWITCHED, spec=ON_BATCH)


@pytest.mark.parametrize(
    ("objects", "code", "said"),
    [
        ([waiting_worker("1 Insufficient cpu."), node(batch=(2, 8))], "unschedulable", "Run on reclaimed capacity"),
        ([waiting_worker("1 Insufficient cpu."), node(batch=(1, 8))], "unschedulable", "Lower the pod's request"),
        ([waiting_worker("1 Insufficient kubernetes.io/batch-memory.")], "unschedulable", "enough reclaimed memory"),
        ([pod(role="worker", metadata=SWITCHED)], "not-reclaimed", "holds ordinary CPU"),
        ([reclaimed_worker(ended(137))], "evicted", "Koordlet"),
        ([reclaimed_worker(ended(137, "OOMKilled"))], "out-of-memory", "3Gi"),
    ],
)
def test_causes(world, objects, code, said):  # noqa: F811
    (finding,) = world.diagnose(CLUSTER, pod(), *objects)
    assert (finding.code, said in f"{finding.message} {finding.fix} {finding.evidence}") == (code, True), finding
