import threading
import uuid

import pytest

from console.kube import kinds
from console.kube.client import Client
from console.mirror import queries
from console.mirror.store import Store
from tests.ray_mgmt.samples import (
    config_map,
    contents,
    mounting,
    obj,
    owned_by,
    path_of,
    ray_cluster,
    ray_job,
    refusal,
    send,
    service,
)
from tests.support.waiting import eventually

pytestmark = pytest.mark.live


@pytest.fixture
def job(api, namespace):
    job = ray_job("first", namespace, mounting("code"))
    api.succeed(send(api, namespace, job, config_map()))
    return path_of(job)


def test_it_takes_the_jobs_config_map_and_services(api, kube, namespace, job):
    cluster = ray_cluster("first-x", namespace, mounting("code"))
    cluster["metadata"] |= owned_by(kube.find(kinds.RAY_JOB, namespace, "first"))
    head_service = service("first-x-head-svc", namespace, selector={"ray.io/cluster": "first-x"})
    head_service["metadata"] |= owned_by(kube.create(kinds.RAY_CLUSTER, cluster))
    kube.create(kinds.SERVICE, head_service)
    kube.create(kinds.SERVICE, service("dashboard", namespace, selector={"ray.io/identifier": "first-x-head"}))
    kube.create(kinds.SERVICE, service("unrelated", namespace, selector={"ray.io/identifier": "other-head"}))
    kube.create(kinds.CONFIG_MAP, config_map("unrelated", namespace))
    api.wait_for(f"{job}deletion/", ray_clusters=["first-x"], services=["first-x-head-svc"])
    api.succeed(api.request("DELETE", job))
    # The garbage collector takes these in its own time.
    owned = {"RayCluster/first-x", "Service/first-x-head-svc"}
    assert contents(kube, namespace) - owned == {"Service/unrelated", "ConfigMap/unrelated"}
    assert [api.request(method, job).status for method in ("GET", "DELETE")] == [404, 404]


def test_a_shared_config_map_goes_with_its_last_user_even_if_asked_for_sooner(api, kube, namespace, job):
    second = kube.create(kinds.RAY_JOB, ray_job("second", namespace, mounting("code")))
    api.wait_for(path_of(second), name="second")
    [companion] = api.get(f"{job}deletion/")["companions"]
    assert (companion["goes"], companion["reason"]) == (False, "RayJob/second uses it too.")
    api.succeed(api.request("DELETE", f"{job}?with=ConfigMap/code"))
    assert contents(kube, namespace) == {"RayJob/second", "ConfigMap/code"}
    api.succeed(api.request("DELETE", path_of(second)))
    assert contents(kube, namespace) == set()


def test_the_caller_may_keep_companions_but_cannot_add_any(api, kube, namespace, job):
    kube.create(kinds.CONFIG_MAP, config_map("unrelated", namespace))
    assert refusal(api.request("DELETE", f"{job}?with=ConfigMap/unrelated")) == [("not-a-companion", "with")]
    assert api.request("DELETE", f"{job}?uid=an-earlier-one").status == 409
    api.succeed(api.request("DELETE", f"{job}?with="))
    assert contents(kube, namespace) == {"ConfigMap/code", "ConfigMap/unrelated"}


def test_a_user_that_a_stalled_mirror_has_missed_keeps_the_config_map(api, kube, namespace, job, monkeypatch):
    apply, resumed = Store.apply, threading.Event()
    monkeypatch.setattr(Store, "apply", lambda *arguments: resumed.wait(60) and apply(*arguments))
    monkeypatch.setattr(queries, "_CATCH_UP_SECONDS", 0.1)
    try:
        kube.create(kinds.RAY_JOB, ray_job("second", namespace, mounting("code")))
        assert [item["goes"] for item in api.get(f"{job}deletion/")["companions"]] == [True]
        api.succeed(api.request("DELETE", job))
    finally:
        resumed.set()
    assert contents(kube, namespace) == {"RayJob/second", "ConfigMap/code"}


@pytest.mark.parametrize(
    ("kind", "labels"),
    [
        (kinds.POD, {}),
        (kinds.POD, {"ray.io/cluster": "gone"}),
        (kinds.RAY_CLUSTER, {"ray.io/originated-from-crd": "RayJob"}),
    ],
)
def test_a_pod_or_an_orphan_keeps_the_config_map(api, kube, namespace, job, kind, labels):
    user = obj("Pod", "user", namespace, spec=mounting("code"))
    user = user if kind is kinds.POD else ray_cluster("user", namespace, mounting("code"))
    user["metadata"]["labels"] = labels
    kube.create(kind, user)
    eventually(lambda: api.get(f"{job}deletion/")["companions"][0]["reason"] == f"{kind.name}/user uses it too.")
    api.succeed(api.request("DELETE", f"{job}?with=ConfigMap/code"))
    assert "ConfigMap/code" in contents(kube, namespace)


@pytest.mark.parametrize(
    ("kind", "labels", "owner"),
    [
        (kinds.POD, {"ray.io/cluster": "by-hand"}, ("example.com/v1", "ReplicaSet")),
        (kinds.POD, {"batch.kubernetes.io/job-name": "by-hand"}, ("batch.volcano.sh/v1alpha1", "Job")),
        (kinds.RAY_CLUSTER, {"ray.io/originated-from-crd": "RayJob"}, ("example.com/v1", "Pipeline")),
        (kinds.JOB, {"ray.io/originated-from-crd": "RayJob"}, ("example.com/v1", "Pipeline")),
        (kinds.JOB, {"ray.io/originated-from-crd": "RayCluster"}, ("example.com/v1", "Pipeline")),
    ],
)
def test_what_only_has_the_labels_of_a_ray_object_s_part_keeps_the_config_map(
    api, kube, namespace, job, kind, labels, owner, monkeypatch
):
    pod = mounting("code") | {"restartPolicy": "Never"}
    user = {
        kinds.POD: obj("Pod", "user", namespace, spec=pod),
        kinds.JOB: obj("Job", "user", namespace, spec={"template": {"spec": pod}}) | {"apiVersion": "batch/v1"},
        kinds.RAY_CLUSTER: ray_cluster("user", namespace, mounting("code")),
    }[kind]
    # The garbage collector leaves alone what has an owner of a kind that it does not know.
    meta = {"name": "owner", "uid": str(uuid.uuid4())}
    user["metadata"] |= {"labels": labels} | owned_by({"apiVersion": owner[0], "kind": owner[1], "metadata": meta})
    kube.create(kind, user)

    eventually(lambda: api.get(f"{job}deletion/")["companions"][0]["reason"] == f"{kind.name}/user uses it too.")
    listed, list_objects = [], Client.list

    def noting(client, kind, *arguments, **options):
        listed.append((kind, options.get("selector") or options.get("name")))
        return list_objects(client, kind, *arguments, **options)

    monkeypatch.setattr(Client, "list", noting)
    api.succeed(api.request("DELETE", f"{job}?with=ConfigMap/code"))
    assert (kind, "") not in listed
    assert "ConfigMap/code" in contents(kube, namespace)


def test_a_service_that_leads_to_other_pods_stays(api, kube, namespace):
    services = [service(name, selector={"app": name}) for name in ("shared", "own")]
    api.succeed(send(api, namespace, job := ray_job("first", namespace), *services))
    kube.create(kinds.POD, obj("Pod", "a", namespace, metadata={"labels": {"app": "shared"}}, spec=mounting("code")))
    api.succeed(api.request("DELETE", f"{path_of(job)}?with=Service/shared,Service/own"))
    assert contents(kube, namespace) == {"Service/shared"}


@pytest.mark.parametrize("labelled", [True, False], ids=["this release", "an earlier release"])
def test_what_was_sent_along_goes_although_it_is_not_mounted(api, kube, namespace, labelled):
    api.succeed(send(api, namespace, job := ray_job("first", namespace), config_map("notes")))
    if not labelled:
        kube.patch(kinds.CONFIG_MAP, namespace, "notes", {"metadata": {"labels": None}})
    api.succeed(api.request("DELETE", path_of(job)))
    assert contents(kube, namespace) == set()


def test_a_job_that_mounts_an_impossible_name_can_be_deleted(api, kube, namespace):
    job = kube.create(kinds.RAY_JOB, ray_job("odd", namespace, mounting("a,b=c\\ /..")))
    api.wait_for(path_of(job), name="odd")
    api.succeed(api.request("DELETE", path_of(job)))
    assert contents(kube, namespace) == set()
