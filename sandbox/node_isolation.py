"""Sets up a node's cgroups, mounts and sysctls in its new namespaces, so that its kubelet leaves the host alone."""

import ctypes
import os
import socket
from collections.abc import Sequence
from pathlib import Path

from sandbox import cgroups
from sandbox.core.commands import run
from sandbox.core.layout import Node

_CLONE_NEWCGROUP = 0x02000000
# Where Kubernetes and host-path volumes write.
_SHADOWED_FOLDERS = ("/etc", "/usr/local", "/var/lib", "/var/log")
# The kubelet sets these, and they belong to the whole machine.
_SHADOWED_SYSCTLS = (
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
)
_SCRATCH = Path("/run/raydeck")


def isolate(node: Node, shared_folders: Sequence[Path]) -> None:
    """Only for a node's first process. `shared_folders` stay the machine's own even below a shadowed folder."""
    if os.getpid() != 1:
        raise RuntimeError("A node must be the first process of new namespaces.")
    socket.sethostname(node.name)
    _enter_cgroups(node)
    _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    _shadow_folders(shared_folders)
    _bind(node.folder / "kubelet", Path("/var/lib/kubelet"))
    _bind(node.folder / "pod-logs", Path("/var/log/pods"))
    Path("/etc/kubernetes").mkdir(exist_ok=True)
    _shadow_sysctls()
    # Nothing answers there, so no look-up by the node itself gets anywhere.
    Path("/etc/resolv.conf").unlink(missing_ok=True)
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    _mount("--make-rshared", "/")


def _enter_cgroups(node: Node) -> None:
    hierarchies = cgroups.detect()
    for hierarchy in hierarchies:
        cgroups.join(hierarchy.parent / node.cgroup)
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWCGROUP) != 0:
        raise OSError(ctypes.get_errno(), "Cannot make a cgroup namespace")
    # A new sysfs shows the node's own links, and hides the machine's cgroup mounts.
    _mount("-t", "sysfs", "sysfs", "/sys")
    if hierarchies[0].unified:
        _mount("-t", "cgroup2", "cgroup2", cgroups.ROOT)
        # The node's top group must be empty before it can hand controllers down.
        (cgroups.ROOT / "daemons").mkdir()
        cgroups.join(cgroups.ROOT / "daemons")
        cgroups.delegate(cgroups.ROOT)
        return
    _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", cgroups.ROOT)
    for hierarchy in hierarchies:
        hierarchy.mount_point.mkdir()
        options = ",".join(hierarchy.controllers)
        _mount("-t", "cgroup", "-o", options.replace("name=", "none,name="), "cgroup", hierarchy.mount_point)
        for controller in hierarchy.controllers:
            if not controller.startswith("name=") and not (cgroups.ROOT / controller).exists():
                (cgroups.ROOT / controller).symlink_to(hierarchy.mount_point.name)


def _shadow_folders(shared_folders: Sequence[Path]) -> None:
    hidden = [folder for folder in shared_folders if any(map(folder.is_relative_to, _SHADOWED_FOLDERS))]
    parked = {folder: _SCRATCH / "shared" / str(index) for index, folder in enumerate(hidden)}
    for folder, parking in parked.items():
        _bind(folder, parking)
    for shadowed in _SHADOWED_FOLDERS:
        upper, work = (_SCRATCH / part / shadowed.lstrip("/") for part in ("upper", "work"))
        upper.mkdir(parents=True)
        work.mkdir(parents=True)
        _mount("-t", "overlay", "-o", f"lowerdir={shadowed},upperdir={upper},workdir={work}", "overlay", shadowed)
    for folder, parking in parked.items():
        _bind(parking, folder)


def _shadow_sysctls() -> None:
    for name in _SHADOWED_SYSCTLS:
        if (real := Path("/proc/sys", name)).exists():
            copy = _SCRATCH / name.replace("/", ".")
            copy.write_text(real.read_text())
            _mount("--bind", copy, real)


def _bind(source: Path, target: Path) -> None:
    source.mkdir(parents=True, exist_ok=True)
    target.mkdir(parents=True, exist_ok=True)
    _mount("--bind", source, target)


def _mount(*arguments: str | Path) -> None:
    run(f"mount {arguments[-1]} in a node", ["mount", "--no-mtab", *arguments])
