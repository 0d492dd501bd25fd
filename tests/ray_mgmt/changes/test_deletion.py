import pytest

from console.kube import kinds
from tests.ray_mgmt.samples import (
    config_map,
    contents,
    mounting,
    owned_by,
    path_of,
    ray_cluster,
    ray_job,
    refusal,
    send,
    service,
)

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
    plan = api.get(f"{job}deletion/")
    assert (plan["ray_clusters"], plan["services"]) == (["first-x"], ["first-x-head-svc"])
    api.succeed(api.request("DELETE", job))
    # The garbage collector takes these in its own time.
    owned = {"RayCluster/first-x", "Service/first-x-head-svc"}
    assert contents(kube, namespace) - owned == {"Service/unrelated", "ConfigMap/unrelated"}
    assert [api.request(method, job).status for method in ("GET", "DELETE")] == [404, 404]


def test_a_shared_config_map_goes_with_its_last_user_even_if_asked_for_sooner(api, kube, namespace, job):
    second = kube.create(kinds.RAY_JOB, ray_job("second", namespace, mounting("code")))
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
