"""The Services that open a Ray cluster's Dashboard on every node, whoever made them. From the mirror."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.utils.functional import cached_property

from console.kube import kinds
from console.kube.objects import selects
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.summaries import NodeSummary, ServiceSummary
from ray_mgmt.core.summaries import RayClusterSummary
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.exposure import asks_for_token

EXPOSES_LABEL = "raydeck.io/exposes"


@dataclass(frozen=True)
class NodeAddress:
    host: str
    outside: bool

    def url(self, port: int) -> str:
        return f"http://[{self.host}]:{port}" if ":" in self.host else f"http://{self.host}:{port}"


@dataclass(frozen=True)
class NodePort:
    service: str
    uid: str
    node_port: int
    url: str | None
    removable: bool


def best_address(nodes: Iterable[MirroredObject]) -> NodeAddress | None:
    """An outside address before an internal one, and then a node that is ready before one that is not."""
    ordered = sorted(nodes, key=lambda node: (not node.status.startswith("Ready"), node.name))
    summaries = [NodeSummary.of(node) for node in ordered]
    external = (NodeAddress(node.external_ip, outside=True) for node in summaries if node.external_ip)
    internal = (NodeAddress(node.internal_ip, outside=False) for node in summaries if node.internal_ip)
    return next(external, None) or next(internal, None)


def head_selector(ray_cluster: str) -> dict[str, str]:
    return {"ray.io/cluster": ray_cluster, NODE_TYPE_LABEL: "head"}


@dataclass(frozen=True)
class Exposure:
    ray: RayObject
    ray_cluster: MirroredObject

    @cached_property
    def address(self) -> NodeAddress | None:
        return best_address(rows(self.ray.cluster, kinds.NODE.name))

    @property
    def outside_address(self) -> bool:
        return bool(self.address and self.address.outside)

    @property
    def has_token(self) -> bool:
        return bool(self.ray_cluster.body) and asks_for_token(self.ray_cluster.body, self.ray.head)

    @cached_property
    def node_ports(self) -> list[NodePort]:
        services = rows(self.ray.cluster, kinds.SERVICE.name).filter(namespace=self.ray_cluster.namespace)
        return [
            # The operator would make its own head Service again.
            NodePort(
                row.name, row.uid, port, self._url(port), removable=EXPOSES_LABEL in row.labels or not row.parent_uid
            )
            for row in services.exclude(summary__type="ClusterIP").order_by("name")
            if (port := self._node_port(row))
        ]

    def _node_port(self, service: MirroredObject) -> int | None:
        name, head = self.ray_cluster.name, self.ray.head
        # While there is no head, these are the labels that the next one will have.
        labels = head.labels if head else head_selector(name) | {"ray.io/identifier": f"{name}-head"}
        summary = ServiceSummary.of(service)
        if not selects(summary.selector, labels):
            return None
        dashboard_port = RayClusterSummary.of(self.ray_cluster).dashboard_port
        return summary.node_ports.get(str(dashboard_port)) or summary.node_ports.get("dashboard")

    def _url(self, port: int) -> str | None:
        """None for viewers, since whoever has the address can run code."""
        return self.address.url(port) if self.ray.may_change and self.address else None


def exposure_card(ray: RayObject) -> Exposure | None:
    """The card's data. None while no node port is open."""
    exposure = Exposure(ray, ray.ray_cluster) if ray.ray_cluster else None
    return exposure if exposure and exposure.node_ports else None
