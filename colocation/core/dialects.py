"""Where open-source Koordinator and ACK's differ."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from addons.ack import names as ack
from addons.catalog import koordinator_policy
from colocation.core.mirrored import decoded
from colocation.core.qos_classes import SCHEDULER

_RESOURCE_SPEC = "scheduling.koordinator.sh/resource-spec"
Annotations = Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Dialect:
    name: str
    config_map: str
    config_namespace: str = ""
    """Empty for the manager's own."""
    scheduler: str = ""
    """The name that pods must give, unless the cluster's own scheduler has the plugins."""
    numa_note: str
    pinnings: tuple[str, ...]
    is_ack: bool = False
    """DSA, nearby memory access, and the Cgroups kind."""

    def pinning_of(self, notes: Annotations) -> str:
        return str(decoded(notes.get(_RESOURCE_SPEC)).get("preferredCPUBindPolicy", ""))

    def pinning_notes(self, notes: Annotations, pinning: str, *, numa: bool) -> Annotations:
        """An empty value removes the annotation."""
        spec = {key: value for key, value in decoded(notes.get(_RESOURCE_SPEC)).items() if "CPUBindPolicy" not in key}
        spec |= {"preferredCPUBindPolicy": pinning} if pinning else {}
        return {_RESOURCE_SPEC: json.dumps(spec) if spec else ""}


class _Ack(Dialect):
    def pinning_of(self, notes: Annotations) -> str:
        return notes.get("cpu-policy", "static") if notes.get("cpuset-scheduler") == "true" else ""

    def pinning_notes(self, notes: Annotations, pinning: str, *, numa: bool) -> Annotations:
        return {
            "cpuset-scheduler": "required" if numa else "true" if pinning else "",
            "cpu-policy": pinning if pinning == "static-burst" else "",
        }


OPEN_SOURCE = Dialect(
    name="koordinator",
    config_map=koordinator_policy.CONFIG_MAP,
    scheduler=SCHEDULER,
    numa_note="scheduling.koordinator.sh/numa-topology-spec",
    pinnings=("FullPCPUs", "SpreadByPCPUs"),
)
ACK = _Ack(
    name="ack",
    config_map=ack.NEW_CONFIG,
    config_namespace=ack.SYSTEM,
    numa_note="scheduling.alibabacloud.com/numa-topology-spec",
    pinnings=("static", "static-burst"),
    is_ack=True,
)
