"""The client against a console and an API server. The tests write what the operator and the archiver would."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from console.accounts.models import Grant
from console.core.documents import write_documents
from console.core.paths import PROJECT_DIR
from console.kube import kinds
from ray_mgmt.create.models import Upload
from ray_mgmt.history.models import JobRun
from ray_mgmt.outputs.models import OutputChunk, OutputFile, Outputs
from raydeck import Client, RaydeckError, Refused, Unavailable, WaitTimeout
from raydeck.config import Config
from raydeck.folder import Folder
from tests.client.lossy_proxy import LossyProxy
from tests.ray_mgmt.history.logs import numbered, write
from tests.ray_mgmt.samples import config_map, ray_service, unique
from tests.support.cluster import set_status
from tests.support.console import free_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.live


@pytest.fixture
def proxy(console, tokens, monkeypatch):
    """The developer's way to the console."""
    with LossyProxy(console.port) as running:
        monkeypatch.setenv("RAYDECK_URL", running.url)
        monkeypatch.setenv("RAYDECK_TOKEN", tokens["developer"])
        yield running
    assert running.cuts == []


@pytest.fixture
def start(project, tmp_path):
    """Starts the command line in the project's folder. Its `.out` and `.err` are files."""
    started = []

    def start_command(*words, **variables):
        out, err = (tmp_path / f"{name}-{len(started)}" for name in ("out", "err"))
        env = os.environ | {"PYTHONPATH": str(PROJECT_DIR / "client")} | variables
        with out.open("wb") as stdout, err.open("wb") as stderr:
            pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr}
            # Tests that run in the background of a shell would pass on its deafness to Ctrl-C.
            pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
            started.append(
                subprocess.Popen([sys.executable, "-m", "raydeck", *words], cwd=project({}), env=env, **pipes)
            )
        started[-1].out, started[-1].err = out, err
        return started[-1]

    yield start_command
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def run(start):
    def run_command(*words, code=0, stdin="", **variables):
        process = start(*words, **variables)
        process.communicate(stdin.encode(), 90)
        assert process.returncode == code, process.err.read_text()
        return process.out.read_text(), process.err.read_text()

    return run_command


class Operator:
    def __init__(self, console, kube, name):
        self._console, self._kube, self._name = console, kube, name
        eventually(lambda: kube.find(kinds.RAY_JOB, "team-a", name))

    def report(self, deployment, ray="", **more):
        status = {"jobDeploymentStatus": deployment, "jobStatus": ray, **more}
        set_status(self._kube, kinds.RAY_JOB, "team-a", self._name, status)

    def begin(self, attempt):
        started = (datetime.now(UTC) + timedelta(seconds=attempt)).strftime("%Y-%m-%dT%H:%M:%SZ")
        self.report("Running", "RUNNING", jobId=f"{self._name}-{attempt}", startTime=started)
        runs = JobRun.objects.filter(name=self._name, attempt=attempt, archives__name="driver")
        self.run = eventually(lambda: self._console.call(runs.first))

    def prints(self, text, close=True):
        self._console.call(write, self.run, text, close=close)


def leave_outputs(run, files):
    Outputs.objects.filter(run=run).delete()
    outputs = Outputs.objects.create(run=run, state=Outputs.State.COMPLETE)
    for path, data in files.items():
        file = OutputFile.objects.create(outputs=outputs, path=path, size=len(data), modified=0, complete=True)
        OutputChunk.objects.create(file=file, start=0, data=data)


def test_a_job_from_its_folder_to_its_outputs_over_a_bad_network(proxy, project, console, kube, tmp_path):
    data, text = random.randbytes(300_000), numbered(3000) + "é, and no end".encode()
    root = project({"train.py": unique("#"), "data.bin": data, "raydeck.toml": 'command = "python train.py"'})
    proxy.cut("uploads/ ", 0)
    proxy.cut("POST /api/v1/clusters/test/rayjobs/", 0, 100)
    proxy.cut("logs/", 0, 700, 30_000, 5000)
    proxy.cut("outputs/a", 20_000)

    job = Client().submit(folder=root, labels={"try": (label := unique("x"))})

    assert re.fullmatch("my-project-[0-9a-f]{6}", job.name)
    assert [found.name for found in Client().jobs(labels={"try": label}, mine=True)] == [job.name]
    with pytest.raises(WaitTimeout):
        job.wait(timeout=0)
    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(list, Client(retry_for=30).job(job.name).logs(follow=True))
        (operator := Operator(console, kube, job.name)).begin(1)
        operator.prints(text[:100], close=False)
        eventually(lambda: len(proxy.cuts) < 4)
        operator.prints(text[:9000], close=False)
        operator.prints(text)
        operator.report("Complete", "SUCCEEDED")
        assert following.result(90) == text.decode().splitlines(keepends=True)
    assert job.wait().succeeded
    assert any("offset=" in request for request in proxy.requests)

    eventually(lambda: console.call(JobRun.objects.filter(pk=operator.run.pk, settled=True).exists))
    console.call(leave_outputs, operator.run, {"a b/模型?.pt": data, "../out": b"x", "z": b""})
    with pytest.raises(RaydeckError, match=r"Only 2 of 3 files are saved\.\n.* \.\./out"):
        job.download(tmp_path / "to")
    assert {file.name: file.read_bytes() for file in tmp_path.glob("to/**/*") if file.is_file()} == {
        "模型?.pt": data,
        "z": b"",
    }
    assert not (tmp_path / "out").exists()

    sent = proxy.bytes_sent
    again = [Client().submit(folder=project({"train.py": "# 2"}), idempotency_key=label) for _ in range(2)]
    assert again[0].name == again[1].name != job.name
    assert proxy.bytes_sent - sent < len(data) / 4


@pytest.mark.slow
def test_the_commands_of_a_job_that_fails_twice(proxy, project, start, run, console, kube, api):
    name = unique("twice")
    project({"train.py": name, ".gitignore": ".env", ".env": "KEY=1"})
    submit = start("job", "submit", "--name", name, "--retries", "1", "--", "python", "train.py", "a b")
    (operator := Operator(console, kube, name)).begin(1)
    operator.prints(b"first \xff")
    operator.report("Retrying", "FAILED")
    eventually(submit.out.read_bytes)
    operator.begin(2)
    operator.prints(b"second\n", close=False)
    eventually(lambda: b"second" in submit.out.read_bytes())

    submit.send_signal(signal.SIGINT)

    assert (submit.wait(60), submit.out.read_bytes()) == (130, b"first \xff\nsecond\n")
    said = submit.err.read_text()
    assert all(text in said for text in ("Left out by .gitignore: .env", "Uploading", "Attempt 2.", "The job goes on."))
    assert kube.find(kinds.RAY_JOB, "team-a", name)["spec"]["entrypoint"] == "python train.py 'a b'"
    back = start(*re.search("raydeck (job logs .*)", said)[1].split())
    eventually(back.out.read_bytes)
    operator.prints(b"second\nlast\n")
    operator.report("Failed", "FAILED", reason="DeadlineExceeded", message="It took too long.")
    assert (back.wait(90), back.out.read_bytes()) == (1, b"second\nlast\n")
    assert f"{name}: failed" in back.err.read_text()

    assert re.search(rf"^{name} +team-a +failed +developer", run("job", "list", "--status", "failed")[0], re.M)
    words = {"_RAYDECK_COMPLETE": "bash_complete", "COMP_WORDS": f"raydeck job logs {name[:9]}", "COMP_CWORD": "3"}
    assert run(**words)[0] == f"plain,{name}\n"
    assert "ended already" in run("job", "stop", name, code=2)[1]
    saved = f"clusters/test/namespaces/team-a/runs/{operator.run.pk}/"
    eventually(lambda: "It took too long." in str(api.get(saved)["findings"]))
    assert run("job", "delete", name)[1] == f"{name}: deleted.\n"
    assert kube.find(kinds.RAY_JOB, "team-a", name) is None
    assert "It took too long." in run("job", "status", name)[0]
    assert json.loads(run("job", "status", name, "--json")[0])["exists"] is False
    assert json.loads(run("job", "logs", name, "--tail", "1", "--json")[0]) == {"line": "last"}
    run("job", "download", name, "--code")
    assert sorted(zipfile.ZipFile(project({}) / name / "code.zip").namelist()) == [".gitignore", "train.py"]
    assert set(Folder(project({})).files) == {".gitignore", "train.py"}

    second = run("job", "rerun", name, "--no-wait", "--workers", "3")[0].strip()
    spec = kube.find(kinds.RAY_JOB, "team-a", second)["spec"]
    assert (spec["backoffLimit"], spec["rayClusterSpec"]["workerGroupSpecs"][0]["replicas"]) == (1, 3)
    said = run("job", "delete", name, second, code=2)[1]
    assert re.fullmatch(rf"{name}: deleted already.\nerror: {second} is still \w+. Stop it first.\n", said)
    stop = start("job", "stop", second, "--json")
    eventually(lambda: kube.find(kinds.RAY_JOB, "team-a", second)["spec"].get("suspend"), 90)
    Operator(console, kube, second).report("Suspended")
    assert (stop.wait(90), json.loads(stop.out.read_text())["status"]) == (0, "stopped")


@pytest.mark.slow
def test_a_job_that_succeeds_as_json(proxy, project, start, console, kube):
    project({"main.py": (name := unique("fine"))})
    submit = start("job", "submit", "--name", name, "--json", "--workers", "2", "--worker-gpus", "1")
    (operator := Operator(console, kube, name)).begin(1)
    operator.prints(b"42\n")
    operator.report("Complete", "SUCCEEDED")

    assert (submit.wait(90), json.loads(submit.out.read_text())["status"]) == (0, "succeeded")
    assert "\n42\n" in submit.err.read_text()
    (group,) = kube.find(kinds.RAY_JOB, "team-a", name)["spec"]["rayClusterSpec"]["workerGroupSpecs"]
    limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert (group["replicas"], int(limits["nvidia.com/gpu"]), "memory" in limits) == (2, 1, True)


@pytest.mark.slow
def test_refusals_end_with_2_and_name_an_option(proxy, project, run, tokens):
    project({"train.py": ""})

    def refusal(*words, **variables):
        return run("job", "submit", *words, code=2, **variables)[1]

    assert "Did you mean train.py?" in refusal("python", "trian.py")
    assert "no spaces" in refusal("--idempotency-key", "run 7")
    assert proxy.requests == []
    [error] = re.findall("error: .*", refusal("--head-memory", "4GB"))
    assert error == "error: --head-memory: Kubernetes does not know this unit. Write 4Gi."
    project({"raydeck.toml": 'worker-memory = "8"'})
    assert "error: raydeck.toml: worker_memory: This is less than a megabyte" in refusal()
    project({"raydeck.toml": ""})
    assert "error: --service-type: " in refusal("--service-type", "NodePort")
    assert "needs the developer role" in refusal(RAYDECK_TOKEN=tokens["viewer"])
    assert "Run raydeck login" in refusal(RAYDECK_TOKEN="rd_wrong")
    assert "Connection refused" in refusal(RAYDECK_URL=f"http://127.0.0.1:{free_port()}")
    assert "no job called" in json.loads(run("job", "logs", "none", "-f", "--json", code=2)[0])["error"]


def test_a_console_that_stays_away_is_given_up_on(proxy):
    proxy.cut("account/", 0)
    with pytest.raises(Unavailable, match="does not answer"):
        Client(retry_for=0).job("any")


def test_a_token_follows_no_redirect(proxy):
    with pytest.raises(Refused, match="answered 301"):
        Client().connection.call("GET", "account")


@pytest.mark.slow
def test_apply(proxy, project, run, kube, tokens, namespace):
    one, two = config_map(unique("one")), config_map(unique("two"), text="old")
    project({"k8s/1.yaml": write_documents(one).encode("utf-16"), "k8s/2.json": json.dumps(two), "k8s/README": "x"})

    assert run("apply", "-f", "k8s", "--dry-run")[0].count("ConfigMap team-a/") == 2
    assert kube.find(kinds.CONFIG_MAP, "team-a", two["metadata"]["name"]) is None
    run("apply", "-f", "k8s")
    diff = run("apply", "-f", "-", stdin=write_documents(two | {"data": {"main.py": "new"}}))[0]
    assert re.search(r"^- +main.py: old\n\+ +main.py: new", diff, re.M)
    assert kube.find(kinds.CONFIG_MAP, "team-a", two["metadata"]["name"])["data"] == {"main.py": "new"}

    run("apply", "-f", "-", stdin=write_documents(config_map("own", namespace)), RAYDECK_TOKEN=tokens["operator"])
    assert kube.find(kinds.CONFIG_MAP, namespace, "own")

    project({"k8s/3.yaml": "apiVersion: v1\nkind: ConfigMap\nkind: Secret\n"})
    assert "k8s/3.yaml:3" in run("apply", "-f", "k8s", code=2)[1]


def test_a_folder_goes_to_the_namespace_that_its_service_names(proxy, project, console, kube, namespace):
    service = ray_service("demo", namespace, serveConfigV2="applications: [{name: a, import_path: 'main:app'}]")
    root = project({"service.yaml": write_documents(service), "main.py": f"app = '{namespace}'"})
    first = console.call(Grant.objects.get, user__username="developer", namespace="team-a")
    role = {"user_id": first.user_id, "cluster_id": first.cluster_id, "role": "developer"}
    second = console.call(Grant.objects.create, **role, namespace=namespace)
    try:
        Client().apply(root / "service.yaml", folder=root)
    finally:
        console.call(second.delete)

    assert kube.find(kinds.RAY_SERVICE, namespace, "demo")
    digest = console.call(Upload.objects.get, namespace=namespace).digest
    assert console.call(Upload.objects.filter(digest=digest).count) == 1


def test_login_through_the_browser(console, start, run, page_as, tokens):
    login = start("login", console.url, "--namespace", "team-a")
    link, code = eventually(lambda: re.search(r"http\S+code=(\S+)", login.err.read_text())).group(0, 1)
    page = page_as("developer")

    page.goto(link)
    expect(page.locator("#user-code")).to_have_text(code)
    if folder := os.environ.get("RAYDECK_SCREENSHOTS"):
        for width in (1440, 375):
            page.set_viewport_size({"width": width, "height": 900})
            page.screenshot(path=f"{folder}/login-{width}.png")
    page.get_by_role("button", name="Approve").click()

    assert login.wait(60) == 0
    assert "as developer, cluster test, namespace team-a" in login.err.read_text()
    token = Config.read().logins[console.url].token
    run("job", "list")
    run("logout")
    assert "revoked" in run("job", "list", code=2, RAYDECK_URL=console.url, RAYDECK_TOKEN=token)[1]

    run("login", console.url, "--with-token", stdin="rd_wrong\n", code=2)
    assert Config.read().logins == {}
    assert "as viewer" in run("login", console.url, "--with-token", stdin=f"{tokens['viewer']}\r\n")[1]
