"""What the forms and the starters make, running on the sandbox."""

import hashlib
import random

import pytest
from playwright.sync_api import expect

from console.kube import kinds
from ray_mgmt.create.templates import STARTERS
from tests.e2e.walkthrough import CLUSTER, START_SECONDS
from tests.ray_mgmt.create.making import zipped

pytestmark = [pytest.mark.e2e, pytest.mark.slow, pytest.mark.timeout(1800), pytest.mark.usefixtures("kuberay")]

NOISE = random.Random(0).randbytes(2_500_000)
MAIN = """
import os, ray
from lib.sums import digest
assert not os.path.exists(".env")
print(os.environ["WHO"], ray.get(digest.remote()))
"""
SUMS = """
import hashlib, ray
@ray.remote
def digest():
    return hashlib.sha256(open("noise.bin", "rb").read()).hexdigest()
"""
# As Windows writes the paths.
PROJECT = {
    "project\\main.py": MAIN,
    "project\\lib\\sums.py": SUMS,
    "project\\noise.bin": NOISE,
    "project\\.gitignore": ".env\n",
    "project\\.env": "KEY=hush",
}
OUTPUTS = {"estimate-pi": "pi is about 3.14", "word-count": "and: 300"}
WITH_MODELS = ("train-checkpoints", "batch-inference", "serve-llm", "serve-small-llm")
SMALL = {"head_cpu_request": "100m", "worker_cpu_request": "100m"}


def create(api, namespace, plural, **body):
    api.succeed(api.request("POST", f"{CLUSTER}/{plural}/", json={"namespace": namespace, **body}), START_SECONDS)
    return f"{CLUSTER}/namespaces/{namespace}/{plural}/{body.get('name') or body['template']}/"


def output_of(api, job):
    done = api.wait_for(job, 2 * START_SECONDS, status={"succeeded", "failed"})
    log = api.request("GET", f"{job}logs/").data.decode()
    assert done["status"] == "succeeded", (done["findings"], log)
    return log


def test_a_zip_past_a_config_maps_limit_runs_on_an_existing_cluster(api, page, namespace, photograph):
    """The head runs no tasks, so the files must reach the worker. Ray wants its token from the submitter too."""
    shared = create(api, namespace, "rayclusters", name="shared", run_on_head=False, token_auth=True, **SMALL)
    api.wait_for(shared, START_SECONDS, status={"starting", "ready"})
    page.goto(f"/{shared}")
    page.get_by_role("link", name="Run a job on it").click()
    page.get_by_label("Name", exact=True).fill("zipped")
    archive = {"name": "project.zip", "mimeType": "application/zip", "buffer": zipped(PROJECT)}
    page.get_by_label("Files, or one zip").set_input_files(archive)
    page.get_by_text("Packages and variables").click()
    page.get_by_label("Environment variables").fill('WHO="é" <me>')
    page.get_by_role("button", name="Check only").click()
    expect(page.locator("#uploaded")).to_contain_text("4 files, 2.4 MiB")
    expect(page.locator("#left-out")).to_contain_text(".env")
    photograph(page, "new-job-with-zip", whole=True)
    page.get_by_role("button", name="Run the job").click()
    page.wait_for_url("**/rayjobs/zipped/", timeout=START_SECONDS * 1000)
    expected = f'"é" <me> {hashlib.sha256(NOISE).hexdigest()}'
    assert expected in output_of(api, f"{CLUSTER}/namespaces/{namespace}/rayjobs/zipped/")

    script = "import ray\nfrom lib.sums import digest\nprint('typed', ray.get(digest.remote()))"
    fields = {"files": ("lib.zip", zipped({name: data for name, data in PROJECT.items() if "main" not in name}))}
    upload = api.request("POST", f"{CLUSTER}/namespaces/{namespace}/uploads/", fields=fields).json()["id"]
    both = create(api, namespace, "rayjobs", name="both", ray_cluster="shared", script=script, upload=upload)
    assert f"typed {hashlib.sha256(NOISE).hexdigest()}" in output_of(api, both)


@pytest.mark.parametrize("name", [name for name in STARTERS if name not in WITH_MODELS])
def test_every_starter_without_a_model_runs(api, kube, namespace, name):
    starter = STARTERS[name]
    plural = starter.workload.kind.plural
    path = create(api, namespace, plural, template=starter.name)
    if plural == "rayjobs":
        assert OUTPUTS[starter.name] in output_of(api, path)
    elif plural == "rayclusters":
        script = "import ray\nprint('answer', ray.get(ray.remote(lambda: 6 * 7).remote()))"
        job = create(api, namespace, "rayjobs", name="guest", ray_cluster=starter.name, script=script)
        assert "answer 42" in output_of(api, job)
        assert any(kube.list(kinds.POD, namespace, selector="ray.io/node-type=worker"))
    else:
        api.wait_for(path, 2 * START_SECONDS, status="ready")
        route = kinds.SERVICE.path(namespace, f"{starter.name}-serve-svc:8000", "proxy/")
        assert kube.request("GET", route, {"name": "Ray"}) == {"message": "Hello, Ray"}
