import base64
import io
import json
import random
import zipfile

import pytest
import yaml

from console.core.documents import write_documents
from console.kube import kinds
from ray_mgmt.core.specs import config_maps_used_by
from tests.ray_mgmt.create.making import zipped
from tests.ray_mgmt.samples import contents, obj, pod_spec, ray_cluster, ray_job, refusal, unique

pytestmark = pytest.mark.live

CLUSTER = "clusters/test"
NOISE = random.Random(0).randbytes(900_000)


def inside(namespace, path):
    return f"{CLUSTER}/namespaces/{namespace}/{path}"


def post(api, plural, query="", **body):
    return api.request("POST", f"{CLUSTER}/{plural}/?{query}", json=body)


def upload(api, namespace, files):
    return api.request("POST", inside(namespace, "uploads/"), fields={"files": ("code.zip", zipped(files))})


def code_in_cluster(kube, namespace, name):
    parts = sorted(config_maps_used_by(kube.find(kinds.RAY_JOB, namespace, name)))
    pieces = [piece for part in parts for piece in kube.find(kinds.CONFIG_MAP, namespace, part)["binaryData"].values()]
    archive = zipfile.ZipFile(io.BytesIO(b"".join(map(base64.b64decode, pieces))))
    return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.slow
def test_an_upload_goes_with_its_job_and_comes_back_with_its_spec(api, kube, namespace):
    files = {"main.py": b"print(1)", "noise": NOISE}
    kube.create(kinds.RAY_CLUSTER, ray_cluster("shared", namespace, pod_spec({"image": "private/ray:2.52.0"})))
    kept = upload(api, namespace, files).json()
    api.succeed(post(api, "rayjobs", name="big", ray_cluster=f"{namespace}/shared", upload=kept["id"]))
    assert code_in_cluster(kube, namespace, "big") == files

    *parts, job = yaml.safe_load_all(api.request("GET", inside(namespace, "rayjobs/big/export/")).data)
    assert [part["metadata"].keys() for part in parts] == [{"name", "namespace"}]
    assert job["spec"]["submitterPodTemplate"]["spec"]["initContainers"][0]["image"] == "private/ray:2.52.0"
    api.succeed(api.request("DELETE", inside(namespace, "rayjobs/big/")))
    assert contents(kube, namespace) == {"RayCluster/shared"}
    api.succeed(api.send_yaml(f"{CLUSTER}/manifests/", write_documents(job)))
    assert code_in_cluster(kube, namespace, "big") == files


def test_an_upload_is_not_for_developers_of_other_namespaces(api, api_as, namespace):
    digest = upload(api, namespace, {"main.py": namespace}).json()["id"]
    reply = post(api_as("developer"), "rayjobs", name="borrowed", namespace="team-a", upload=digest)
    assert refusal(reply) == [("invalid", "upload")]
    assert refusal(upload(api, namespace, {"../main.py": ""})) == [("upload", "files")]


def test_a_dry_run_gives_the_yaml_that_the_fields_come_to(api, kube, namespace):
    text = post(api, "rayjobs", "dry_run=true", name="typed", namespace=namespace, script="print(1)").json()["yaml"]
    assert contents(kube, namespace) == set()

    api.succeed(api.send_yaml(f"{CLUSTER}/manifests/", text))

    assert contents(kube, namespace) == {"ConfigMap/typed-script", "RayJob/typed"}


def test_a_clone_has_its_own_script_and_nothing_that_two_cannot_share(api, kube, namespace):
    api.succeed(api.request("POST", inside(namespace, "configmaps/"), json={"name": "lasting", "values": {"A": "b"}}))
    given = {"script": "print(1)", "retries": 2, "pod_env_from": [{"source": "ConfigMap/lasting"}]}
    api.succeed(post(api, "rayjobs", name="first", namespace=namespace, **given))
    brought = post(api, "rayjobs", "dry_run=true", clone=f"{namespace}/first").json()["objects"]
    assert brought == ["ConfigMap/first-copy-script", "RayJob/first-copy"]
    kube.patch(kinds.RAY_JOB, namespace, "first", {"spec": {"jobId": "taken", "entrypointNumCpus": 1}})
    api.succeed(post(api, "rayjobs", clone=f"{namespace}/first", deadline=60))
    spec = kube.find(kinds.RAY_JOB, namespace, "first-copy")["spec"]
    assert (spec["backoffLimit"], spec["entrypointNumCpus"], spec["activeDeadlineSeconds"]) == (2, 1, 60)
    assert "jobId" not in spec
    assert kube.find(kinds.CONFIG_MAP, namespace, "first-copy-script")["data"] == {"main.py": "print(1)"}
    for original in ("first", "first-copy"):
        again = post(api, "rayjobs", "dry_run=true", clone=f"{namespace}/{original}").json()["objects"]
        assert again == ["ConfigMap/first-copy2-script", "RayJob/first-copy2"]


def test_a_template_is_saved_used_and_deleted(api, kube, namespace):
    path, job = inside(namespace, "templates/nightly/"), ray_job("any", "elsewhere", entrypointNumCpus=2)
    with_secret = write_documents(obj("Secret", "key", stringData={"a": "b"}), job)
    assert refusal(api.request("PUT", path, json={"manifests": with_secret})) == [("secret-in-template", "manifests")]
    saved = api.request("PUT", path, json={"manifests": write_documents(job), "description": "Each night"}).json()
    assert saved in api.get(f"{CLUSTER}/templates/")["results"]
    assert yaml.safe_load(api.get(path)["manifests"])["metadata"]["namespace"] == namespace
    assert refusal(post(api, "rayclusters", template=saved["id"])) == [("invalid", "template")]
    api.succeed(post(api, "rayjobs", template=saved["id"], name="tonight"))
    assert kube.find(kinds.RAY_JOB, namespace, "tonight")["spec"]["entrypointNumCpus"] == 2
    assert api.request("DELETE", path).status == 204
    assert post(api, "rayjobs", template=saved["id"]).status == 404


def test_nothing_is_kept_for_a_namespace_that_does_not_exist(api):
    template = api.request("PUT", inside("typo", "templates/a/"), json={"manifests": write_documents(ray_job())})

    assert refusal(template) == refusal(upload(api, "typo", {"main.py": ""})) == [("namespace-missing", "namespace")]


def test_a_template_runs_with_the_rights_of_whoever_uses_it(api_as):
    operator, developer, path = api_as("operator"), api_as("developer"), inside("team-a", "templates/on-the-node/")
    job = ray_job(submitterPodTemplate={"spec": pod_spec(hostPID=True, restartPolicy="Never")})
    saved = operator.request("PUT", path, json={"manifests": write_documents(job)}).json()
    reply = post(developer, "rayjobs", template=saved["id"], name="borrowed")
    operator.request("DELETE", path)
    assert [code for code, _ in refusal(reply)] == ["needs-operator"]


def test_the_cluster_accepts_every_starter(api, namespace):
    starters = [item for item in api.get(f"{CLUSTER}/templates/")["results"] if not item["saved_by"]]
    assert {item["kind"] for item in starters} == {"RayCluster", "RayJob", "RayService"}
    for item in starters:
        reply = post(api, f"{item['kind'].lower()}s", "dry_run=true", template=item["id"], namespace=namespace)
        assert [finding for finding in reply.json()["findings"] if finding["severity"] == "error"] == []


def test_a_secret_can_be_written_and_named_but_not_read(api, kube, namespace):
    path, sign_in = inside(namespace, "secrets/"), {"registry": "example.com", "username": "me", "password": "hunter2"}
    operation = api.succeed(api.request("POST", path, json={"name": "pull", **sign_in}))
    stored = kube.find(kinds.SECRET, namespace, "pull")
    config = json.loads(base64.b64decode(stored["data"][".dockerconfigjson"]))
    assert (stored["type"], config["auths"]["example.com"]["password"]) == ("kubernetes.io/dockerconfigjson", "hunter2")
    assert api.get(path)["results"] == [{"name": "pull"}]
    assert "hunter2" not in str(operation)
    assert refusal(api.request("POST", path, json={"name": "pull", "values": {"a": "b"}}))[0][0] == "name-taken"


def test_files_become_a_config_maps_keys(api, kube, namespace):
    fields = [("name", "files"), ("values", "a=b"), ("files", ("c.txt", "é")), ("files", ("d.bin", b"\xff"))]
    api.succeed(api.request("POST", inside(namespace, "configmaps/"), fields=fields))
    stored = kube.find(kinds.CONFIG_MAP, namespace, "files")
    assert (stored["data"], stored["binaryData"]) == ({"a": "b", "c.txt": "é"}, {"d.bin": "/w=="})


def test_an_operator_creates_a_namespace_with_a_quota(api_as, kube):
    name, path = unique("team"), f"{CLUSTER}/namespaces/"
    body = {"name": name, "cpu": "8", "memory": "32Gi", "gpus": 0}
    assert [api_as(user).request("POST", path, json=body).status for user in ("viewer", "developer")] == [403, 403]
    api_as("operator").succeed(api_as("operator").request("POST", path, json=body))
    [quota] = kube.list(kinds.RESOURCE_QUOTA, name)
    assert quota["spec"]["hard"] == {"requests.cpu": "8", "requests.memory": "32Gi", "requests.nvidia.com/gpu": "0"}
    assert refusal(api_as("operator").request("POST", path, json=body)) == [("name-taken", "name")]


@pytest.mark.parametrize(
    ("user", "own", "other"),
    [
        pytest.param("admin", 200, 200, marks=pytest.mark.slow),
        pytest.param("operator", 200, 200, marks=pytest.mark.slow),
        ("developer", 200, 403),
        ("viewer", 403, 403),
        ("outsider", 404, 404),
    ],
)
def test_each_role(api, api_as, kube, user, own, other):
    caller, name = api_as(user), unique("role")
    template = {"manifests": write_documents(ray_job())}
    for namespace, expected in (("team-a", own), ("default", other)):
        kube.create(kinds.RAY_JOB, ray_job(name, namespace))
        saved = inside(namespace, f"templates/{name}/")
        assert api.request("PUT", saved, json=template).status == 200
        listed = f"{namespace}/{name}" in caller.request("GET", f"{CLUSTER}/templates/").data.decode()
        replies = [
            caller.request("GET", inside(namespace, f"rayjobs/{name}/export/")),
            post(caller, "rayjobs", "dry_run=true", clone=f"{namespace}/{name}"),
            post(caller, "rayservices", "dry_run=true", template="greeter", namespace=namespace),
            caller.request("GET", inside(namespace, "secrets/")),
            caller.request("POST", inside(namespace, "persistentvolumeclaims/?dry_run=true"), json={"name": name}),
            upload(caller, namespace, {"main.py": ""}),
            caller.request("GET", saved),
            caller.request("PUT", saved, json=template),
            caller.request("DELETE", saved),
        ]
        assert {200 if reply.status < 300 else reply.status for reply in replies} == {expected}
        assert listed is (expected == 200)
        kube.request("DELETE", kinds.RAY_JOB.path(namespace, name))
