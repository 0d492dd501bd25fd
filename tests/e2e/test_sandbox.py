"""The sandbox's life under `raydeck up`: a start, a crash, another start and a stop."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from sandbox import cgroups, network
from sandbox.core import host
from sandbox.core.commands import wait_until
from sandbox.core.upstream import kubernetes_programs
from tests.support.console import RunningConsole
from tests.support.programs import missing

# With empty caches, the operator is compiled first.
pytestmark = [pytest.mark.e2e, pytest.mark.timeout(1800)]

POD = ["--image=rayproject/ray:2.52.0", "--restart=Never"]
LOOK_UP = "import socket; print(socket.gethostbyname('kubernetes.default'))"


def kubectl(console, *arguments):
    options = [f"--kubeconfig={console.data_dir}/sandbox/kubeconfig", f"--cache-dir={console.folder}/kubectl"]
    done = subprocess.run([kubernetes_programs() / "kubectl", *options, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wait_until_up(console):
    console.wait_for_output("The cluster is up", timeout=600)
    console.wait_for_output(" can be installed", timeout=900)
    ready = 'jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}'
    assert kubectl(console, "get", "nodes", "--output", ready) == "True True"


def look_up_from(console, node):
    placement = json.dumps({"spec": {"nodeName": node}})
    kubectl(console, "run", node, *POD, f"--overrides={placement}", "--", "python", "-c", LOOK_UP)
    kubectl(console, "wait", f"pod/{node}", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=240s")
    return kubectl(console, "logs", node).strip()


def node_processes():
    """Their ids, each with its start time, since ids are used again."""
    tops = cgroups.existing(cgroups.detect())
    files = [Path(folder, "cgroup.procs") for top in tops for folder, _, _ in os.walk(top)]
    return {(pid, start) for file in files for pid in read(file).split() if (start := start_time(pid))}


def start_time(pid):
    fields = read(Path("/proc", pid, "stat")).rpartition(")")[2].split()
    return fields[19] if fields and fields[0] != "Z" else None


def read(path):
    try:
        return path.read_text()
    except OSError:
        return ""


def survivors(processes):
    return [pid for pid, start in processes if start_time(pid) == start]


def test_it_survives_a_crash_and_leaves_nothing_behind(tmp_path):
    if obstacle := host.why_unsupported():
        missing("A machine for the sandbox", obstacle)
    mounts_before = Path("/proc/self/mounts").read_text()
    console = RunningConsole(tmp_path, sandbox="yes")

    with console:
        wait_until_up(console)
        assert look_up_from(console, "node-1") == "10.96.0.1"
        second = console.run("sandbox")
        assert (second.returncode, second.stderr.count("\n")) == (1, 1)
        assert "Another sandbox is running" in second.stderr
        first_run = node_processes()
        assert len(first_run) > 10

        os.kill(int(host.LOCK_FILE.read_text()), signal.SIGKILL)
        wait_until(lambda: not survivors(first_run), 30, "The nodes outlived the sandbox.")

    with console:
        wait_until_up(console)
        assert kubectl(console, "get", "pods", "--output=name") == "pod/node-1\n"
        assert look_up_from(console, "node-2") == "10.96.0.1"
        second_run = node_processes()

    assert survivors(second_run) == []
    assert list(cgroups.existing(cgroups.detect())) == []
    assert not network.host_link_exists()
    assert Path("/proc/self/mounts").read_text() == mounts_before
