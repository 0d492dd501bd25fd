"""What the sandbox concludes about a machine, and what it does to folders and cgroups, without root."""

import datetime
import os
from pathlib import Path

import pytest

from sandbox import cgroups, network
from sandbox.cgroups import ROOT, Hierarchy
from sandbox.cluster import is_ready_since, prepare_folders
from sandbox.core import host
from sandbox.core.commands import SandboxError
from sandbox.core.layout import NODES

HYBRID_MOUNTS = """\
tmpfs /sys/fs/cgroup tmpfs ro,mode=755 0 0
cgroup2 /sys/fs/cgroup/unified cgroup2 rw,nsdelegate 0 0
cgroup /sys/fs/cgroup/systemd cgroup rw,xattr,name=systemd 0 0
cgroup /sys/fs/cgroup/cpu,cpuacct cgroup rw,cpu,cpuacct 0 0
cgroup /sys/fs/cgroup/memory cgroup rw,memory 0 0
"""
HYBRID_MEMBERSHIP = "4:rdma:/\n3:memory:/user.slice\n2:cpu,cpuacct:/\n1:name=systemd:/a.scope\n0::/a.scope\n"


def test_v1_nodes_go_below_our_own_groups_in_each_mounted_hierarchy():
    assert cgroups.parse(HYBRID_MOUNTS, HYBRID_MEMBERSHIP) == [
        Hierarchy(ROOT / "memory", ("memory",), ROOT / "memory/user.slice"),
        Hierarchy(ROOT / "cpu,cpuacct", ("cpu", "cpuacct"), ROOT / "cpu,cpuacct"),
        Hierarchy(ROOT / "systemd", ("name=systemd",), ROOT / "systemd/a.scope"),
    ]


def test_v2_nodes_go_below_the_root():
    (hierarchy,) = cgroups.parse("cgroup2 /sys/fs/cgroup cgroup2 rw 0 0\n", "0::/user.slice/a.scope\n")

    assert hierarchy.unified
    assert hierarchy.parent == ROOT


def test_a_machine_without_cgroups_is_refused():
    with pytest.raises(SandboxError, match="needs cgroups"):
        cgroups.parse("proc /proc proc rw 0 0\n", "0::/\n")


def test_a_v2_group_is_handed_every_controller(tmp_path):
    (tmp_path / "cgroup.controllers").write_text("cpu memory pids\n")

    cgroups.create([Hierarchy(tmp_path, (), tmp_path)], "node")

    assert (tmp_path / "node").is_dir()
    assert (tmp_path / "cgroup.subtree_control").read_text() == "+cpu +memory +pids"


def test_a_v1_cpuset_inherits_its_parents_cpus(tmp_path):
    (tmp_path / "cpuset.cpus").write_text("0-3")
    (tmp_path / "cpuset.mems").write_text("0")

    cgroups.create([Hierarchy(tmp_path, ("cpuset",), tmp_path)], "node")

    assert (tmp_path / "node/cpuset.cpus").read_text() == "0-3"


def test_only_the_nodes_groups_are_found_wherever_they_are(tmp_path):
    for group in ("old.scope/raydeck-node-1/kubepods", "raydeck-node-2", "raydeck-other", "kubepods"):
        (tmp_path / group).mkdir(parents=True)

    found = set(cgroups.existing([Hierarchy(tmp_path, (), tmp_path)]))

    assert found == {tmp_path / "old.scope/raydeck-node-1", tmp_path / "raydeck-node-2"}


@pytest.mark.parametrize(
    ("destination", "conflicts"),
    [("default", False), ("0.0.0.0/1", False), ("10.250.1.0/24", False), ("10.0.0.0/8", True), ("10.250.0.7", True)],
)
def test_routes_into_the_sandboxs_range_conflict(destination, conflicts):
    assert bool(network.conflicting_route([{"dst": destination, "dev": "tun0"}])) is conflicts


def test_a_node_routes_only_to_the_other_node_and_to_nowhere():
    assert [command for command in network.node_commands(NODES[0]) if command.startswith("route")] == [
        "route add default dev nowhere src 10.250.0.11",
        "route add 10.244.2.0/24 via 10.250.0.12",
    ]


@pytest.mark.parametrize(("capabilities", "enough"), [("000001ffffffffff", True), ("00000000a80425fb", False)])
def test_root_in_an_ordinary_container_is_not_enough(capabilities, enough):
    assert host.may_make_namespaces(f"Name:\tpython\nCapEff:\t{capabilities}\n") is enough


def test_a_second_sandbox_is_refused_until_the_first_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "LOCK_FILE", tmp_path / "lock")

    with host.sole_sandbox(), pytest.raises(SandboxError, match=f"process {os.getpid()}"), host.sole_sandbox():
        pass
    with host.sole_sandbox():
        assert host.LOCK_FILE.read_text() == f"{os.getpid()}\n"


@pytest.mark.parametrize(
    ("status", "heartbeat", "ready"),
    [("True", "12:00:00", True), ("True", "11:59:59", False), ("False", "12:00:05", False)],
)
def test_a_node_is_ready_only_by_a_heartbeat_of_this_run(status, heartbeat, ready):
    condition = {"type": "Ready", "status": status, "lastHeartbeatTime": f"2030-01-01T{heartbeat}Z"}
    start = datetime.datetime(2030, 1, 1, 12, tzinfo=datetime.UTC)

    assert is_ready_since({"status": {"conditions": [condition]}}, start) is ready


def test_unpacked_images_outlast_a_restart_but_not_a_new_edition(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYDECK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("RAYDECK_DATA_DIR", str(tmp_path / "data"))
    node = NODES[0]

    def kept_after(edition):
        for part in ("containerd", "kubelet"):
            Path(node.folder, part).mkdir(parents=True, exist_ok=True)
        prepare_folders(node, edition)
        return [path.name for path in node.folder.iterdir() if path.is_dir()]

    assert [kept_after("a"), kept_after("a"), kept_after("b")] == [[], ["containerd"], []]
