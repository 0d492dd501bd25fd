"""Objects of a cloud vendor's own that look like an add-on's leftovers, and must stay."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Vendor:
    name: str
    version_mark: str
    """A part of the Kubernetes version of its clusters."""
    crds: frozenset[str]
    """They come with such a cluster."""
    emptiable_crds: frozenset[str]
    """Those of `crds` whose objects only the add-on writes."""
    packagings: Mapping[str, frozenset[str]]
    """By add-on, the other names under which the vendor's workloads and releases of it go."""
    node_config_map_writers: frozenset[str]
    """Workloads that keep the same ConfigMap for each node as an add-on does."""


ACK_WORKLOADS = frozenset(
    {"ack-slo-manager", "ack-koord-manager", "ack-koordlet", "ack-slo-agent", "ack-koord-descheduler"}
)
ACK = Vendor(
    name="ACK",
    version_mark="aliyun",
    crds=frozenset(
        {
            "nodemetrics.slo.koordinator.sh",
            "noderesourcetopologies.topology.node.k8s.io",
            "elasticquotas.scheduling.sigs.k8s.io",
            "podgroups.scheduling.sigs.k8s.io",
            "reservations.scheduling.koordinator.sh",
        }
    ),
    emptiable_crds=frozenset({"nodemetrics.slo.koordinator.sh"}),
    packagings={"koordinator": ACK_WORKLOADS | {"ack-koordinator"}},
    node_config_map_writers=frozenset({"resource-controller", "node-resource-agent"}),
)
VENDORS = [ACK]
