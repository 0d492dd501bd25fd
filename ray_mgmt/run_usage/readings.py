"""What one pod uses, from Ray's summary of its nodes and from its container's cgroup. Pure.

Both come from the user's own image, so any figure may be missing or absurd.
"""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from colocation.core.amounts import Amounts
from console.kube.nested import items_at, mapping_at, text_at
from console.kube.objects import Object, dig
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.models import MirroredObject
from console.mirror.summaries import PodSummary
from ray_mgmt.run_usage.models import HEAD, Size
from ray_mgmt.usage.gpus import busy_gpus

_V1_FILES = "cpuacct/cpuacct.usage memory/memory.stat memory/memory.usage_in_bytes memory/memory.max_usage_in_bytes"
_V2_FILES = "cpu.stat memory.stat memory.current memory.peak memory.events"
CGROUP_COMMAND = [
    "/bin/sh",
    "-c",
    f"cd /sys/fs/cgroup && grep -s '' {_V1_FILES} memory/memory.oom_control {_V2_FILES}; true",
]
_CGROUP_LINE = re.compile(r"^(?:\w+/)?([\w.]+):(?:(\w+) )?([0-9]{1,19})$", re.MULTILINE)
_MOST_BYTES, _MOST_CORES = 2**50, 10_000


@dataclass(frozen=True)
class Pod:
    """A Ray pod, as the mirror has it."""

    uid: str
    name: str
    group: str
    ip: str
    container: str
    size: Size
    restarts: int = 0
    is_running: bool = True
    was_oom_killed: bool = False

    @classmethod
    def of(cls, row: MirroredObject) -> Self:
        summary, container = PodSummary.of(row), mapping_at(row.body, "containers", 0)
        name = text_at(container, "name")
        status = next((item for item in items_at(row.body, "status", "containerStatuses") if item["name"] == name), {})
        # Koordinator rewrites the resources of a pod on reclaimed capacity.
        requests, limits = (
            Amounts.of(amounts) | Amounts.of_batch(amounts)
            for amounts in (mapping_at(container, "resources", bound) for bound in ("requests", "limits"))
        )
        return cls(
            uid=row.uid,
            name=row.name,
            group=HEAD if row.labels[NODE_TYPE_LABEL] == "head" else row.labels.get("ray.io/group") or "worker",
            ip=summary.ip,
            container=name,
            size=Size(
                cpu_request=requests.cpu or None,
                cpu_limit=limits.cpu or None,
                memory_request=requests.memory or None,
                memory_limit=limits.memory or None,
                gpus=summary.requests.get("gpu", 0),
            ),
            restarts=status.get("restartCount", 0),
            is_running="running" in mapping_at(status, "state"),
            was_oom_killed="OOMKilled" in {dig(status, key, "terminated", "reason") for key in ("state", "lastState")},
        )

    @property
    def container_key(self) -> tuple[str, int]:
        """A restarted container has a new cgroup."""
        return self.uid, self.restarts

    def could_hold(self, memory: float) -> bool:
        """If not, the figure is the node's: a privileged container may see the node's cgroup as its own."""
        return memory <= (self.size["memory_limit"] or _MOST_BYTES) * 1.05


@dataclass(frozen=True)
class Cgroup:
    """In bytes. `memory` leaves out the page cache, as Ray does; the kernel's `peak` includes it."""

    at: float
    cpu_seconds: float | None
    memory: int
    page_cache: int
    shared_memory: int
    peak: int | None
    """Cgroup v2 has it from Linux 5.19."""
    oom_kills: int

    @classmethod
    def parse(cls, output: bytes, at: float) -> Self | None:
        """From what CGROUP_COMMAND prints, on either version of cgroups."""
        lines = _CGROUP_LINE.findall(output.decode(errors="replace"))
        values = {f"{file} {key}".strip(): int(value) for file, key, value in lines}

        def stat(name: str) -> int:
            return min(values.get(f"memory.stat total_{name}", values.get(f"memory.stat {name}", 0)), _MOST_BYTES)

        charged = values.get("memory.usage_in_bytes", values.get("memory.current"))
        peak = values.get("memory.max_usage_in_bytes", values.get("memory.peak"))
        if charged is None or max(charged, peak or 0) > _MOST_BYTES:
            return None
        nanoseconds = values.get("cpuacct.usage", values.get("cpu.stat usage_usec", 0) * 1000)
        cache = stat("active_file") + stat("inactive_file")
        kills = values.get("memory.oom_control oom_kill", values.get("memory.events oom_kill", 0))
        return cls(at, nanoseconds / 1e9 or None, max(charged - cache, 0), cache, stat("shmem"), peak, kills)

    def cores_since(self, earlier: "Cgroup | None") -> float | None:
        if earlier is None or earlier.cpu_seconds is None or self.cpu_seconds is None or self.at - earlier.at < 1:
            return None
        return amount((self.cpu_seconds - earlier.cpu_seconds) / (self.at - earlier.at), _MOST_CORES)


@dataclass(frozen=True)
class PodReading:
    pod: Pod
    now: dict[str, float] = field(default_factory=dict)
    """Those of `cpu`, `memory`, `object_store`, `gpu` and `gpu_memory` that are known."""
    cgroup: Cgroup | None = None
    """Only if it was read this time."""
    mean_cpu: float | None = None
    """Since its cgroup was last read."""
    node_id: str = ""


def amount(value: Any, most: float = _MOST_BYTES) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value <= most else None


def figures_of_node(node: Object | None, pod: Pod) -> dict[str, float]:
    """Ray's agent takes CPU and memory from the container's cgroup every 5 s. The object store is asked every 15 s."""
    figures: dict[str, float | None] = {}
    if (memory := amount(dig(node, "mem", 3))) is not None and pod.could_hold(memory):
        figures |= {"cpu": _cores(node, pod), "memory": memory}
    used, free = (amount(dig(node, "raylet", f"objectStore{name}Memory")) for name in ("Used", "Available"))
    # Both are 0 until the raylet has first been asked.
    if used or free:
        figures["object_store"] = used
    if pod.size["gpus"] and (busy := busy_gpus(dig(node, "gpus"), pod.size["gpus"])) is not None:
        mebibytes = sum(amount(device.get("memoryUsed"), 2**24) or 0 for device in items_at(node, "gpus"))
        figures |= {"gpu": busy, "gpu_memory": mebibytes * 2**20}
    return {name: value for name, value in figures.items() if value is not None}


def _cores(node: Object | None, pod: Pod) -> float | None:
    """Ray gives a percentage of the limit's whole cores, and at most 100: under a limit of 500m it is always 0."""
    percent, cores = amount(dig(node, "cpu"), 100), amount(dig(node, "cpus", 0), _MOST_CORES)
    if percent is None or not cores or (percent == 100 and (pod.size["cpu_limit"] or 0) > cores):
        return None
    return percent * cores / 100
