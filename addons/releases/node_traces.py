"""What an add-on has written on nodes, which no uninstall removes."""

from dataclasses import dataclass

from addons.catalog.definition import Addon
from console.kube import kinds
from console.kube.client import Client
from console.kube.objects import Object, dig


@dataclass(frozen=True)
class NodeTraces:
    node: str
    resources: list[str]
    annotations: list[str]


def node_traces(addon: Addon, node: Object) -> NodeTraces | None:
    offered = {**dig(node, "status", "capacity", default={}), **dig(node, "status", "allocatable", default={})}
    resources = [name for name in addon.traces.node_resources if name in offered]
    annotations = [
        key for key in dig(node, "metadata", "annotations", default={}) if key.startswith(addon.traces.node_annotations)
    ]
    return NodeTraces(node["metadata"]["name"], resources, sorted(annotations)) if resources or annotations else None


def clean_node(client: Client, traces: NodeTraces) -> None:
    if gone := dict.fromkeys(traces.resources):
        client.patch(kinds.NODE, "", traces.node, {"status": {"capacity": gone, "allocatable": gone}}, "status")
    if traces.annotations:
        client.patch(kinds.NODE, "", traces.node, {"metadata": {"annotations": dict.fromkeys(traces.annotations)}})
