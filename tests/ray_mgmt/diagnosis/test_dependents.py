from collections import defaultdict

import pytest

from console.mirror.changes import ChangeSet
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from ray_mgmt.diagnosis.follower import _merged_changes
from ray_mgmt.diagnosis.models import Diagnosis
from tests.ray_mgmt.diagnosis.world import READY, cluster, event, job, operator, pod, waiting

OWNER = job()
GUEST = job(name="guest", spec={"clusterSelector": {"ray.io/cluster": "ray"}})
BYSTANDER = job(name="bystander", rayClusterName="", spec={"clusterSelector": {"ray.io/cluster": "none"}})
BROKEN = pod(waiting("ErrImagePull"))


def after(world, change, item):
    """The objects with a diagnosis, after a round that hears of nothing but this change."""
    changes = defaultdict[str, ChangeSet](ChangeSet)
    changes[item["kind"]].add(Store(world.cluster.pk, WATCHED[item["kind"]]).apply([{"type": change, "object": item}]))
    world.look(scope=_merged_changes(changes))
    return {uid.rpartition("-")[2] for uid in Diagnosis.objects.values_list("uid", flat=True)}


@pytest.mark.parametrize("item", [BROKEN, event(BROKEN, "Failed")], ids=["pod", "event"])
def test_a_change_reaches_its_owners_and_the_jobs_on_its_cluster_and_no_others(world, item):
    world.put(*operator(), OWNER, GUEST, BYSTANDER, cluster(owner=OWNER), *([] if item is BROKEN else [BROKEN]))
    assert after(world, "ADDED", item) == {"ray", "train", "guest"}


def test_a_mended_pod_clears_only_what_it_caused(world):
    world.put(*operator(), OWNER, BYSTANDER, cluster(owner=OWNER), BROKEN)
    world.look()
    assert after(world, "MODIFIED", pod()) == {"bystander"}


def test_a_job_hears_that_the_cluster_it_names_has_gone(world):
    world.put(*operator(), GUEST, cluster(**READY), pod())
    assert after(world, "DELETED", cluster()) == {"guest"}
    assert [finding.code for finding in world.findings(GUEST)] == ["cluster-missing"]
