from datetime import timedelta

import pytest

from addons.lifecycle.daemon_sets import Coverage
from addons.lifecycle.obstacles import Obstacle, ObstacleFinder
from console.kube.objects import merged
from tests.ray_mgmt.diagnosis.world import NOW, ago, event, pod, thing, waiting

BACKING_OFF, CREATING = pod(waiting("ImagePullBackOff", "Back-off pulling image")), pod(waiting("ContainerCreating"))
AGENT = thing(
    "DaemonSet",
    "agent",
    metadata={"annotations": {"deprecated.daemonset.template.generation": "2"}},
    spec={"minReadySeconds": 10, "updateStrategy": {"rollingUpdate": {"maxUnavailable": "20%"}}},
    status={"desiredNumberScheduled": 3},
)


def observer(*events, began=600):
    return ObstacleFinder(events, NOW - timedelta(seconds=began), NOW)


@pytest.mark.parametrize(
    ("cause", "hopeless"),
    [
        ("failed to resolve reference: not found", True),
        ("pull access denied", True),
        ("net/http: TLS handshake timeout", False),
        ("failed to copy: read tcp: connection reset by peer", False),
        ("429 Too Many Requests", False),
        ("unexpected status: 503 Service Unavailable", False),
    ],
)
def test_a_pull_is_given_up_only_if_the_registry_has_said_no(cause, hopeless):
    failed = event(BACKING_OFF, "Failed", f'Failed to pull image "x": {cause}', age=20)

    found = observer(failed, event(BACKING_OFF, "Failed", "Error: ImagePullBackOff")).of_pod(BACKING_OFF)

    assert (found.hopeless, found.pulling, cause in found.message) == (hopeless, not hopeless, True)


def test_a_failed_mount_is_hopeless_only_once_it_has_lasted_through_the_change():
    failed = event(CREATING, "FailedMount", "read-only file system", age=30)
    assert observer(failed).of_pod(CREATING).hopeless
    assert not observer(failed, began=20).of_pod(CREATING).hopeless
    assert observer(failed, event(CREATING, "Pulled", type="Normal")).of_pod(CREATING) is None


def test_a_daemon_sets_refusal_counts_only_while_it_lacks_pods():
    seen = observer(event(AGENT, "FailedCreate", "violates PodSecurity"))
    assert "DaemonSet/agent: violates PodSecurity" in seen.of_controller(AGENT, lacks_pods=True).message
    assert seen.of_controller(AGENT, lacks_pods=False) is None


def coverage(states, served=(), down=()):
    """A pod on each of the nodes a, b and c: `new` or `old` and ready, `fresh` and only just ready, or `stuck`."""
    pods = []
    for node, state in zip("abc", states.split(), strict=True):
        generation = "1" if state == "old" else "2"
        labels = {"pod-template-generation": generation, "controller-revision-hash": generation}
        since = ago(2 if state == "fresh" else 60)
        ready = {"type": "Ready", "status": str(state != "stuck"), "lastTransitionTime": since}
        content = {"metadata": {"labels": labels}, "spec": {"nodeName": node}, "status": {"conditions": [ready]}}
        pods.append(merged(thing("Pod", node), content))
    stuck = (item for item, state in zip(pods, states.split(), strict=True) if state == "stuck")
    return Coverage(AGENT, pods, {item["metadata"]["uid"]: Obstacle("", of_node=True) for item in stuck}, down, served)


@pytest.mark.parametrize(
    ("found", "done", "replaced"),
    [
        (coverage("new new stuck"), True, ""),
        (coverage("new new stuck", served="c"), False, ""),
        (coverage("new new stuck", served="c", down="c"), True, ""),
        (coverage("stuck stuck stuck"), False, ""),
        (coverage("old old stuck"), False, "a"),
        (coverage("fresh old stuck"), False, ""),
        (coverage("new old stuck"), False, "b"),
        (coverage("new old new"), False, ""),
    ],
)
def test_a_rollout_does_without_a_node_only_if_the_change_is_not_to_blame(found, done, replaced):
    assert (found.done, "".join(item["metadata"]["name"] for item in found.to_replace(NOW))) == (done, replaced)


def test_a_pod_that_is_only_starting_has_no_obstacle_unless_it_pulls():
    assert observer().of_pod(CREATING) is None
    assert observer(event(CREATING, "Pulling", "Pulling image", type="Normal")).of_pod(CREATING).pulling
