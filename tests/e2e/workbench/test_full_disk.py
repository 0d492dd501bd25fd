"""A second console looks at the sandbox from a small disk of its own, which fills up while a job is printing."""

import errno
import subprocess
from contextlib import contextmanager

import pytest

from tests.e2e.sandboxed import add_sandbox, administrator_of
from tests.e2e.walkthrough import BUILD_SECONDS, CLUSTER, START_SECONDS
from tests.e2e.workbench.test_history import RAY, create, log, python, saved_run
from tests.ray_mgmt.samples import obj
from tests.support.console import RunningConsole
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(2 * BUILD_SECONDS), pytest.mark.usefixtures("kuberay")]

# Random text, and more of it than fits into the room that SQLite's journal already has.
LINES = 300
NOISY = f"import os, time\nfor n in range({LINES}): print(n, os.urandom(50_000).hex(), flush=True); time.sleep(0.1)"


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def cramped(tmp_path, disk, kubeconfig):
    with RunningConsole(tmp_path, {"RAYDECK_DATA_DIR": disk / "data"}) as console:
        api = administrator_of(console)
        add_sandbox(api, kubeconfig.read_text())
        yield api


@contextmanager
def full(disk):
    filler = disk / "filler"
    with pytest.raises(OSError, match=f"Errno {errno.ENOSPC}"):
        filler.write_bytes(bytes(128 * 2**20))
    yield
    filler.unlink()


def test_a_log_is_whole_although_the_disk_was_full_when_its_job_ended(api, cramped, disk, namespace):
    spec = {"submissionMode": "HTTPMode", "rayClusterSpec": RAY, "entrypoint": python(NOISY)}
    create(api, namespace, obj("RayJob", "noisy", spec=spec))
    runs = f"{CLUSTER}/runs/?namespace={namespace}"

    def saved_bytes():
        return sum(run["log"]["size"] for run in cramped.get(runs)["results"] if run["log"])

    def is_current_or_says_not():
        """Small writes may still fit."""
        jobs = cramped.get(f"{CLUSTER}/rayjobs/?namespace={namespace}")
        return jobs["results"][0]["status"] == "succeeded" or jobs["freshness"]["state"] != "live"

    eventually(lambda: saved_bytes() > 100_000, 2 * START_SECONDS)
    with full(disk):
        whole = log(api, saved_run(api, namespace, "noisy")[0])
        assert saved_bytes() < len(whole)
        eventually(is_current_or_says_not, START_SECONDS)

    path, run = saved_run(cramped, namespace, "noisy")
    assert (run["status"], run["log"]["state"]) == ("succeeded", "complete"), run
    assert whole.splitlines()[-1].startswith(b"%d " % (LINES - 1))
    assert log(cramped, path).splitlines() == whole.splitlines()
