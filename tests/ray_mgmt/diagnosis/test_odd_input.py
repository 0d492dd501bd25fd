import pytest

from console.mirror.models import MirroredObject
from ray_mgmt.diagnosis.probes import LogEnd
from tests.ray_mgmt.diagnosis.world import CLUSTER, ended, operator, pod, waiting


def test_evidence_that_the_database_scrubs_is_written_once(world):
    answers = {LogEnd: "bad\0byte\ud800"}
    [finding] = world.diagnose(CLUSTER, pod(waiting("CrashLoopBackOff"), last=ended(1)), answers=answers)

    assert "bad\ufffdbyte\ufffd" in finding.evidence
    assert not world.look(answers).changed


@pytest.mark.parametrize(
    "unreadable",
    [{"kind": "Pod", "namespace": "system"}, {"kind": "Pod", "name": "worker"}],
    ids=["operator", "worker"],
)
def test_a_pod_that_the_mirror_could_not_read_hides_no_other_cause(world, unreadable):
    world.put(CLUSTER, pod(waiting("ImagePullBackOff")), pod(role="worker"), *operator())
    assert MirroredObject.objects.filter(**unreadable).update(status="unknown", summary={}, body={}) == 1

    world.look()

    assert [finding.code for finding in world.findings(CLUSTER)] == ["image-pull"]
