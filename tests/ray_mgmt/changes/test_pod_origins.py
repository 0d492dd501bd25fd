"""Which template each pod is taken to have been made from."""

import pytest
from django.utils import timezone

from console.kube import kinds
from console.mirror.models import MirroredObject, Sync
from ray_mgmt.changes.models import PodOrigin
from ray_mgmt.changes.pod_drift import fingerprint
from ray_mgmt.changes.pod_origins import OriginRecorder
from tests.console.helpers import stored_cluster


def group(image, **more):
    return {"template": {"spec": {"containers": [{"name": "ray", "image": image}]}}, **more}


@pytest.mark.django_db
def test_each_pod_gets_its_own_groups_template_and_is_witnessed_unless_that_has_just_changed():
    cluster = stored_cluster("test")

    def put(kind, uid, **columns):
        columns |= {"kind": kind.name, "namespace": "a", "name": uid, "created_at": timezone.now()}
        MirroredObject.objects.update_or_create(columns, cluster=cluster, uid=uid)

    def record(image, *pods):
        spec = {"headGroupSpec": group("head"), "workerGroupSpecs": [group(image, groupName="1")]}
        put(kinds.RAY_CLUSTER, "ray", body={"kind": "RayCluster", "spec": spec}, digest=image)
        for name in pods:
            labels = {"ray.io/node-type": name.partition("-")[0], "ray.io/group": "1"}
            put(kinds.POD, name, parent_uid="ray", labels=labels)
        recorder.record({"a"})

    for kind in (kinds.POD, kinds.RAY_CLUSTER):
        Sync.objects.create(cluster=cluster, kind=kind.name, state="live", since=timezone.now())
    recorder = OriginRecorder(cluster)
    record("old", "worker-1")
    record("old", "worker-2", "worker-3")
    record("new", "head-1", "worker-4")

    old, new, head = (fingerprint({"kind": "RayCluster"}, group(image)) for image in ("old", "new", "head"))
    assert {origin.uid: (origin.fingerprint, origin.witnessed) for origin in PodOrigin.objects.all()} == {
        "worker-1": (old, False),
        "worker-2": (old, True),
        "worker-3": (old, True),
        "worker-4": (new, False),
        "head-1": (head, True),
    }
