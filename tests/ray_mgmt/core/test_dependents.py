from functools import partial

import pytest

from ray_mgmt.core.dependents import dependents, user_of
from tests.ray_mgmt.samples import mounting, obj, pod_spec, ray_job

NOON, A_SECOND_LATER, NEXT_DAY = "2026-01-01T12:00:00Z", "2026-01-01T12:00:01Z", "2026-01-02T12:00:00Z"
CAME_WITH = {"raydeck.io/created-with": "RayJob/train"}
GOES, OFFERED, IN_USE, UNRELATED = [(True, False)], [(False, False)], [(False, True)], []
IN_CLUSTER = {"ray.io/cluster": "train-x"}
OF_JOB, OF_CLUSTER = ([{"apiVersion": "ray.io/v1", "kind": kind}] for kind in ("RayJob", "RayCluster"))
OF_REPLICA_SET = [{"apiVersion": "apps/v1", "kind": "ReplicaSet"}]
OF_VOLCANO_JOB = [{"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job"}]


def stored(kind, name, spec=None, **metadata):
    return obj(kind, name, spec=spec, metadata={"uid": f"{kind}-{name}", "creationTimestamp": NEXT_DAY, **metadata})


JOB = stored("RayJob", "train", ray_job(pod=mounting("code"))["spec"], creationTimestamp=NOON)
SCRIPT = stored("ConfigMap", "code", annotations=CAME_WITH)
WEB = stored("Service", "web", {"selector": {"app": "web"}}, annotations=CAME_WITH)
ROUTE = {"rules": [{"http": {"paths": [{"backend": {"service": {"name": "web"}}}]}}]}


@pytest.mark.parametrize(
    ("candidate", "user", "verdict"),
    [
        (SCRIPT, None, GOES),
        (stored("ConfigMap", "code", creationTimestamp=A_SECOND_LATER), None, GOES),
        (stored("ConfigMap", "code"), None, OFFERED),
        (stored("ConfigMap", "code", creationTimestamp=NOON, annotations={"raydeck.io/operation": "1"}), None, OFFERED),
        (stored("ConfigMap", "code", annotations={"raydeck.io/created-with": "RayJob/earlier"}), None, GOES),
        (
            stored("ConfigMap", "code", creationTimestamp=NOON, labels={"app.kubernetes.io/managed-by": "Helm"}),
            None,
            OFFERED,
        ),
        (stored("ConfigMap", "other", creationTimestamp=NOON), None, UNRELATED),
        (stored("ConfigMap", "code", ownerReferences=[{"kind": "Deployment"}]), None, UNRELATED),
        (SCRIPT, stored("RayJob", "other", JOB["spec"]), IN_USE),
        (SCRIPT, stored("RayJob", "other", JOB["spec"], deletionTimestamp=NEXT_DAY), GOES),
        (SCRIPT, stored("RayCluster", "train-x", mounting("code"), ownerReferences=OF_JOB), GOES),
        (SCRIPT, stored("Pod", "a", mounting("code"), labels=IN_CLUSTER, ownerReferences=OF_CLUSTER), GOES),
        (SCRIPT, stored("Pod", "a", mounting("code"), labels=IN_CLUSTER, ownerReferences=OF_REPLICA_SET), IN_USE),
        (SCRIPT, stored("Pod", "a", mounting("code"), ownerReferences=OF_VOLCANO_JOB), IN_USE),
        (SCRIPT, stored("Pod", "a", pod_spec({"envFrom": [{"configMapRef": {"name": "code"}}]})), IN_USE),
        (SCRIPT, stored("Pod", "a", mounting("other")), GOES),
        (stored("Service", "web", {"selector": {"ray.io/identifier": "train-x-head"}}), None, GOES),
        (stored("Service", "web", {"selector": {"ray.io/cluster": "train-x"}}), None, GOES),
        (stored("Service", "web", {"selector": {"ray.io/cluster": "train-y"}}), None, UNRELATED),
        (stored("Service", "web", {"selector": {"ray.io/node-type": "head"}}), None, UNRELATED),
        (WEB, stored("Pod", "a", labels={"app": "web"} | IN_CLUSTER, ownerReferences=OF_CLUSTER), GOES),
        (WEB, stored("Pod", "a", labels={"app": "web"} | IN_CLUSTER, ownerReferences=OF_REPLICA_SET), IN_USE),
        (WEB, stored("Pod", "a", labels={"app": "web"}), IN_USE),
        (WEB, stored("Ingress", "a", ROUTE), IN_USE),
    ],
)
def test_what_goes_with_a_job(candidate, user, verdict):
    found = dependents(JOB, {"train-x"}, [candidate], partial(user_of, among=[JOB, *filter(None, [user])]))
    assert [(item.goes, item.in_use) for item in found] == verdict
    if verdict == IN_USE:
        assert found[0].reason == f"{user['kind']}/{user['metadata']['name']} uses it too."
