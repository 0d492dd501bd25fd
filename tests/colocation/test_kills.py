"""A SIGKILL looks the same in a pod's status whoever sent it. Only the kubelet leaves an event."""

import pytest
from django.utils import timezone

from colocation.usage import history, recorder
from colocation.usage.models import Eviction
from console.mirror.changes import ChangeSet
from console.mirror.models import MirroredObject
from tests.colocation.world import batch_pod
from tests.ray_mgmt.diagnosis.world import ago, event

PROBE_FAILED = "Container main failed liveness probe, will be restarted"


def killed_pod(name="worker"):
    ended = {"exitCode": 137, "reason": "Error", "startedAt": ago(300), "finishedAt": ago(60)}
    status = {"containerStatuses": [{"name": "main", "restartCount": 1, "lastState": {"terminated": ended}}]}
    return batch_pod(name, 1, 1, namespace="a", status=status)


def causes(world):
    recorder.record_evictions(world.cluster, ChangeSet.everything())
    return [item.cause for item in Eviction.objects.all()]


@pytest.mark.parametrize(
    ("about", "message", "age", "cause"),
    [
        ("worker", PROBE_FAILED, 90, "probe"),
        ("worker", PROBE_FAILED.replace("liveness", "startup"), 90, "probe"),
        ("worker", PROBE_FAILED, 400, "killed"),
        ("worker", PROBE_FAILED.replace("main", "sidecar"), 90, "killed"),
        ("another", PROBE_FAILED, 90, "killed"),
    ],
)
def test_a_kill_is_put_down_to_a_probe_only_by_an_event_about_that_run(world, about, message, age, cause):
    world.put(killed_pod(), event(killed_pod(about), "Killing", message, age=age, type="Normal"))
    assert causes(world) == [cause]


def test_a_probes_kill_keeps_its_cause_once_the_event_has_expired(world):
    world.put(killed_pod(), event(killed_pod(), "Killing", PROBE_FAILED, age=90, type="Normal"))
    causes(world)
    MirroredObject.objects.filter(kind="Event").delete()
    assert causes(world) == ["probe"]


def test_the_chart_of_evictions_leaves_out_probes(world):
    now = timezone.now()
    history.add(world.cluster, {"": {}}, now)
    for cause in ("probe", "killed"):
        Eviction.objects.create(cluster=world.cluster, uid=cause, cause=cause, at=now)
    assert history.history_of(world.cluster, "", history.TIERS["3h"], now).evictions == [1]


def test_any_other_kill_is_not_said_to_be_koordlets(world):
    world.put(killed_pod())
    causes(world)
    assert "nothing shows who sent it" in Eviction.objects.get().get_cause_display()
