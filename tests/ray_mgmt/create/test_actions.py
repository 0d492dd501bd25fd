import pytest

from console.kube import kinds
from tests.ray_mgmt.samples import config_map, contents, obj, pod_spec, ray_cluster, ray_job, refusal, send, service
from tests.support.programs import shared_case

pytestmark = pytest.mark.live

MANIFESTS = "clusters/test/manifests/"


def guide(name):
    return shared_case(f"guide/{name}.yaml").read_bytes()


def test_the_guides_first_walkthrough_is_accepted_unchanged(api, kube):
    for name in ("raycluster", "rayjob-on-cluster", "dashboard-service"):
        api.succeed(api.send_yaml(MANIFESTS, guide(name)))
    spec = kube.find(kinds.RAY_CLUSTER, "default", "my-raycluster")["spec"]
    assert spec["headGroupSpec"]["rayStartParams"] == spec["workerGroupSpecs"][0]["rayStartParams"] == {}
    made = {"RayCluster/my-raycluster", "RayJob/my-rayjob", "Service/ray-dashboard"}
    assert made <= contents(kube, "default")
    for path in ("rayclusters/my-raycluster", "rayjobs/my-rayjob"):
        api.succeed(api.request("DELETE", f"clusters/test/namespaces/default/{path}/"))
    assert not made & contents(kube, "default")


def test_the_config_map_is_created_before_the_job_that_comes_first_in_the_file(api, kube, namespace):
    api.succeed(api.send_yaml(f"{MANIFESTS}?namespace={namespace}", guide("rayjob-with-script")))
    job = kube.find(kinds.RAY_JOB, namespace, "my-rayjob")
    script = kube.find(kinds.CONFIG_MAP, namespace, "ray-job-code-sample")
    # Both are revisions of one etcd.
    assert int(script["metadata"]["resourceVersion"]) < int(job["metadata"]["resourceVersion"])
    assert job["spec"]["rayClusterSpec"]["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert api.get(f"clusters/test/namespaces/{namespace}/rayjobs/my-rayjob/")["status"] == "starting"


def test_an_unknown_service_type_is_refused_with_nothing_created(api, kube, namespace):
    reply = send(api, namespace, config_map(), ray_cluster(serviceType="headService"))
    assert refusal(reply) == [("service-type", "spec.headGroupSpec.serviceType")]
    assert "ClusterIP, NodePort, LoadBalancer" in reply.json()["findings"][0]["message"]
    assert contents(kube, namespace) == set()


@pytest.mark.parametrize(("service_type", "codes"), [("ClusterIP", ["token-auth"]), ("headService", ["service-type"])])
def test_a_dry_run_only_reports(api, kube, namespace, service_type, codes):
    reply = send(api, namespace, ray_cluster(serviceType=service_type), config_map(), query="dry_run=true")
    assert (reply.status, [finding["code"] for finding in reply.json()["findings"]]) == (200, codes)
    assert reply.json()["objects"] == ["ConfigMap/code", "RayCluster/demo"]
    assert contents(kube, namespace) == set()


@pytest.mark.parametrize(
    ("given", "code", "field"),
    [
        (ray_job(entryPoint="true"), "unknown-field", "spec.entryPoint"),
        (
            ray_cluster(pod=pod_spec({"resource": {}})),
            "unknown-field",
            "spec.headGroupSpec.template.spec.containers[0].resource",
        ),
        (ray_job(backoffLimit="two"), "invalid", "spec.backoffLimit"),
        (ray_cluster(rayStartParams={"num-cpus": 1}), "invalid", "spec.headGroupSpec.rayStartParams.num-cpus"),
        (service(ports=[{"port": 80, "protocol": "HTTP"}]), "invalid", "spec.ports[0].protocol"),
        (ray_job(clusterSelector={"ray.io/cluster": "absent"}), "cluster-missing", "spec.clusterSelector"),
        (obj("ConfigMap", "numbers", data={"count": 1}), "refused-by-cluster", ""),
    ],
)
def test_what_the_cluster_objects_to_is_refused_at_its_field(api, kube, given, code, field):
    assert refusal(send(api, "team-a", config_map("never-made"), given)) == [(code, field)]
    assert kube.find(kinds.CONFIG_MAP, "team-a", "never-made") is None


@pytest.mark.parametrize(("name", "code"), [("absent", "namespace-missing"), ("a/../b", "name-invalid")])
def test_the_namespace_must_exist(api, name, code):
    assert refusal(send(api, name, ray_job())) == [(code, "metadata.namespace")]


def test_a_name_in_use_is_refused_unless_it_is_the_same_config_map(api, kube, namespace):
    kube.create(kinds.CONFIG_MAP, config_map(namespace=namespace))
    assert refusal(send(api, namespace, config_map(text="print(2)"), ray_job())) == [("name-taken", "metadata.name")]
    api.succeed(send(api, namespace, config_map(), ray_job()))
    assert refusal(send(api, namespace, ray_job(entrypoint="false"))) == [("name-taken", "metadata.name")]
    assert kube.find(kinds.RAY_JOB, namespace, "demo")["spec"]["entrypoint"] == "true"


def test_a_failure_half_way_removes_what_it_made_and_nothing_else(api, kube, namespace):
    kube.create(kinds.CONFIG_MAP, config_map("earlier", namespace))
    # Each passes its own dry run; only one can have the port.
    rivals = [service(name, type="NodePort", ports=[{"port": 80, "nodePort": 30042}]) for name in ("one", "two")]
    operation = api.outcome(send(api, namespace, config_map("earlier"), config_map(), *rivals, ray_job()))
    assert operation["state"] == "failed"
    assert "already allocated" in operation["message"]
    assert contents(kube, namespace) == {"ConfigMap/earlier"}


def test_a_secret_reaches_the_cluster_and_no_reply(api, kube, namespace):
    operation = api.succeed(send(api, namespace, obj("Secret", "key", stringData={"token": "hunter2"})))
    assert kube.find(kinds.SECRET, namespace, "key")["data"] == {"token": "aHVudGVyMg=="}
    assert "hunter2" not in str([operation, api.get("audit/")])


def test_the_forms_fields_work_as_json(api, kube, namespace):
    def post(plural, **values):
        return api.request("POST", f"clusters/test/{plural}/", json={"namespace": namespace, **values})

    assert [field for _, field in refusal(post("rayclusters", name="a", service_type="headService"))] == [
        "service_type"
    ]
    api.succeed(post("rayclusters", name="shared"))
    api.succeed(post("rayjobs", name="guest", ray_cluster="shared", entrypoint="python -V"))
    assert contents(kube, namespace) == {"RayCluster/shared", "RayJob/guest"}
