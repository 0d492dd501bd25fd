"""The first release, taken from git, fills a data folder and a backup. Today's console must find everything in both."""

import io
import json
import shutil
import subprocess
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from console.core.paths import PROJECT_DIR
from console.kube import kinds
from tests.ray_mgmt.create.making import zipped
from tests.support.api import Api
from tests.support.cluster import client_of, control_plane_in, make_namespace, set_status
from tests.support.console import RunningConsole
from tests.support.kubelet import Kubelet
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow, pytest.mark.timeout(900)]

RELEASE = "fc29835"
HERE = "clusters/prod"
TEAM = f"{HERE}/namespaces/team-a"
FILES = {"train.py": "print('训练')\n".encode(), "data/weights.bin": bytes(range(256)) * 100}
LOG = b"".join(b"line %07d of the log\n" % number for number in range(20_000))
# In the release's own shell. Its tests have a row for each model that using the API has left empty.
FILL_THE_REST = """
from ray_mgmt.history.models import JobRun
from tests.console.upkeep.contents import fill_every_model
from tests.ray_mgmt.history.logs import numbered, write
run = JobRun.objects.get(name="train")
run.archives.all().delete()
write(run, numbered(20_000))
JobRun.objects.update(settled=True)
fill_every_model()
"""
CONTENTS = "import json; from tests.console.upkeep.contents import contents; print(json.dumps(contents()))"
RENAMED = {"mirror.Row": "mirror.MirroredObject"}
REWRITTEN = {
    # Filled in where it was blank.
    "accounts.AuditRecord": {"namespace"},
    # Cleared once an operation has ended, since they held Secrets' values.
    "operations.Operation": {"params"},
    # Moved to chunks. The test downloads it.
    "compose.Upload": {"content"},
    # It follows a model's new name.
    "contenttypes.ContentType": {"model"},
}
# With the fields that time, FILL_THE_REST or the upgrade may change.
LISTS = {
    "clusters/": {"contacted_at", "checked_at", "missing_permissions"},
    "users/": set(),
    "teams/": set(),
    "grants/": set(),
    "operations/": set(),
    "audit/": {"namespace"},
    f"{HERE}/runs/": {"log"},
    f"{HERE}/schedules/": {"last"},
    f"{HERE}/templates/": set(),
}


@dataclass
class Released:
    data_dir: Path
    backup: Path
    rows: dict
    tokens: dict
    replies: dict


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    archive = subprocess.run(["git", "-C", PROJECT_DIR, "archive", RELEASE], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"This needs a clone whose history has {RELEASE}.")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def released(source, charts_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    old = RunningConsole(folder, {"PYTHONPATH": source, "RAYDECK_CHARTS_DIR": charts_dir}, script=source / "manage.py")
    with control_plane_in(folder / "cluster") as plane, client_of(plane) as kube:
        make_namespace(kube, "team-a")
        with old:
            tokens = {"admin": old.manage("token", "admin").strip()}
            api = Api(old.url, tokens["admin"])
            made(api, "clusters/", name="prod", kubeconfig=plane.kubeconfig, description="生产")
            with Kubelet(kube):
                api.succeed(api.request("PUT", f"{HERE}/addons/kuberay/", json={"version": "1.5.1"}))
            tokens["lin"] = let_people_in(api)
            run_a_job(api, kube)
            replies = listed(api)
        old.manage("shell", "--no-imports", "-c", FILL_THE_REST)
        old.manage("backup", "backup")
        yield Released(old.data_dir, folder / "backup", contents_of(old), tokens, replies)


def made(api, path, **fields):
    reply = api.request("POST", path, json=fields)
    assert reply.status == 201, reply.data
    return reply.json()


def let_people_in(api):
    made(api, "users/", username="lin", password="a long test password")
    made(api, "teams/", name="视觉", members=["lin"])
    made(api, "grants/", team="视觉", role="developer", cluster="prod", namespace="team-a")
    return made(api, "users/lin/tokens/", name="laptop")["token"]


def run_a_job(api, kube):
    """It fails, and leaves a template and a schedule."""
    upload = api.request("POST", f"{TEAM}/uploads/", fields={"files": ("project.zip", zipped(FILES))}).json()["id"]
    job = {"name": "train", "namespace": "team-a", "upload": upload, "entrypoint": "python train.py"}
    api.wait_for(f"{HERE}/addons/kuberay/", 120, status="running")
    api.succeed(api.request("POST", f"{HERE}/rayjobs/", json=job, headers={"Idempotency-Key": "first"}))
    failed = {"jobStatus": "FAILED", "jobDeploymentStatus": "Failed", "jobId": "train-1", "message": "No such file"}
    set_status(kube, kinds.RAY_JOB, "team-a", "train", failed)
    eventually(lambda: api.get(f"{HERE}/runs/?status=failed")["count"], 120)
    template = {"manifests": api.request("GET", f"{TEAM}/rayjobs/train/export/").data.decode(), "description": "每晚"}
    assert api.request("PUT", f"{TEAM}/templates/usual/", json=template).status == 200
    made(api, f"{HERE}/schedules/", name="yearly", namespace="team-a", job="train", cron="30 2 29 2 *")
    source = {"location": "http://127.0.0.1:1/charts", "username": "robot", "password": "a secret"}
    assert api.request("PUT", "chart-sources/koordinator/", json=source).status == 200


def contents_of(console):
    found = json.loads(console.manage("shell", "--no-imports", "-c", CONTENTS))
    return {model: [json.loads(row) for row in rows] for model, rows in found.items()}


def lost(before, after, may_change):
    """Each old value that no row of today holds beside the rest of its row."""
    for table, rows in before.items():
        for row in rows:
            kept = {name: value for name, value in row.items() if name not in may_change.get(table, ())}
            differences = (
                {name: (value, new.get(name)) for name, value in kept.items() if new.get(name) != value}
                for new in after[RENAMED.get(table, table)]
            )
            if nearest := min(differences, key=len, default=kept):
                yield table, nearest


def listed(api):
    return {path: api.get(f"{path}?page_size=200")["results"] for path in LISTS}


def from_its_folder(released, folder, postgres):
    shutil.copytree(released.data_dir, folder / "data", ignore=shutil.ignore_patterns("*.sock"))
    console = RunningConsole(folder)
    console.manage("prepare")
    return console


def from_its_backup(released, folder, postgres):
    console = RunningConsole(folder, {"RAYDECK_DATABASE_URL": postgres.new_database()})
    console.manage("restore", released.backup, "--keys", released.data_dir / "encryption.key")
    return console


@pytest.mark.parametrize("upgraded", [from_its_folder, from_its_backup])
def test_everything_is_there(released, upgraded, postgres, tmp_path):
    assert all([*released.rows.values(), *released.replies.values()])

    console = upgraded(released, tmp_path, postgres)

    assert not (missing := list(lost(released.rows, contents_of(console), REWRITTEN))), json.dumps(missing)
    with console:
        admin, lin = (Api(console.url, token) for token in released.tokens.values())
        assert not (missing := list(lost(released.replies, listed(admin), LISTS))), json.dumps(missing)
        (run,) = lin.get(f"{HERE}/runs/?search=train")["results"]
        assert lin.request("GET", f"{TEAM}/runs/{run['id']}/logs/").data == LOG
        assert lin.request("GET", "users/").status == 403
        assert admin.get("audit/?search=yearly")["count"]
        assert admin.wait_for(f"{HERE}/addons/kuberay/", 120, status="running")["version"] == "1.5.1"
        assert "python train.py" in lin.get(f"{TEAM}/templates/usual/")["manifests"]
        code = lin.request("GET", f"{TEAM}/runs/{run['id']}/code/")
        assert code.status == 200, code.data
        with zipfile.ZipFile(io.BytesIO(code.data)) as archive:
            assert {name: archive.read(name) for name in archive.namelist()} == FILES
