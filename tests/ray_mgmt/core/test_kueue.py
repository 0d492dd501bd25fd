import pytest

from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.queries import rows
from ray_mgmt.core.kueue import ClusterQueueSummary, WorkloadSummary
from tests.support.cluster import make_namespace
from tests.support.kueue import make_queue, queued_job
from tests.support.waiting import eventually


@pytest.mark.live
def test_the_mirror_has_what_kueue_counts(console, kueue):
    namespace = make_namespace(kueue.kube, "counted")
    make_queue(kueue.kube, namespace, cpu="2", memory="8Gi")
    for name in ("first", "second"):
        kueue.kube.create(kinds.RAY_JOB, queued_job(namespace, name))

    def mirrored():
        cluster = Cluster.objects.get(name=kueue.name)
        workloads = {row.status: WorkloadSummary.of(row) for row in rows(cluster, kinds.KUEUE_WORKLOAD.name)}
        queue = rows(cluster, kinds.CLUSTER_QUEUE.name).filter(name=namespace).first()
        settled = queue and ClusterQueueSummary.of(queue).reserved.get("cpu") and len(workloads) == 2
        return settled and workloads["pending"].message and (workloads, ClusterQueueSummary.of(queue))

    workloads, queue = eventually(lambda: console.call(mirrored), 90)
    # The head's core, and half of one for the submitter.
    assert workloads["admitted"].requests == queue.reserved == {"cpu": 1.5, "memory": (1024 + 200) * 2**20}
    assert queue.nominal == {"cpu": 2, "memory": 8 * 2**30}
    assert "insufficient unused quota for cpu" in workloads["pending"].message
