"""The PodMonitors for Ray's own metrics, and where they must stand for a Prometheus to pick them up. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass

from console.kube import kinds
from console.kube.objects import Object, dig
from console.kube.pods import NODE_TYPE_LABEL
from ray_mgmt.core.head import HEAD_METRICS_PORTS

MONITOR_LABELS = {"raydeck.io/monitors": "ray"}

Labels = Mapping[str, str]


@dataclass(frozen=True)
class Placement:
    namespace: str
    labels: Labels
    readers: list[str]
    """Each Prometheus that will pick the monitors up, as `namespace/name`."""


def matches(selector: Object | None, labels: Labels) -> bool:
    """As the Prometheus Operator reads a label selector: an empty one takes all, and a missing one none."""
    if selector is None or not dig(selector, "matchLabels", default={}).items() <= labels.items():
        return False
    for rule in dig(selector, "matchExpressions", default=[]):
        key, operator = rule["key"], rule["operator"]
        found = key in labels if operator in {"Exists", "DoesNotExist"} else labels.get(key) in rule.get("values", [])
        if found != (operator in {"In", "Exists"}):
            return False
    return True


def place(prometheuses: list[Object], namespaces: Mapping[str, Labels], fallback: str) -> Placement:
    """One place only, since a Prometheus that saw two sets of monitors would count everything twice."""

    def reads(prometheus: Object, namespace: str, labels: Labels) -> bool:
        scope = dig(prometheus, "spec", "podMonitorNamespaceSelector")
        own = namespace == prometheus["metadata"]["namespace"]
        in_scope = own if scope is None else matches(scope, namespaces[namespace])
        return in_scope and matches(dig(prometheus, "spec", "podMonitorSelector"), labels)

    candidates = []
    for prometheus in prometheuses:
        labels = _labels_for(dig(prometheus, "spec", "podMonitorSelector", default={})) | MONITOR_LABELS
        preferred = (prometheus["metadata"]["namespace"], fallback, *sorted(namespaces))
        if namespace := next(
            (name for name in preferred if name in namespaces and reads(prometheus, name, labels)), ""
        ):
            readers = [other["metadata"] for other in prometheuses if reads(other, namespace, labels)]
            candidates.append(Placement(namespace, labels, ["{namespace}/{name}".format(**meta) for meta in readers]))
    return max(
        candidates, key=lambda placement: len(placement.readers), default=Placement(fallback, MONITOR_LABELS, [])
    )


def _labels_for(selector: Object) -> dict[str, str]:
    rules = [rule for rule in dig(selector, "matchExpressions", default=[]) if rule["operator"] in {"In", "Exists"}]
    asked = {rule["key"]: dig(rule, "values", 0, default="true") for rule in rules}
    return asked | dict(dig(selector, "matchLabels", default={}))


def pod_monitors(placement: Placement) -> list[Object]:
    return [
        _monitor(placement, "head", [_endpoint(), *map(_endpoint, HEAD_METRICS_PORTS)]),
        _monitor(placement, "worker", [_endpoint()]),
    ]


def _monitor(placement: Placement, node_type: str, endpoints: list[Object]) -> Object:
    metadata = {"name": f"raydeck-ray-{node_type}", "namespace": placement.namespace, "labels": dict(placement.labels)}
    return {
        "apiVersion": kinds.POD_MONITOR.api_version,
        "kind": kinds.POD_MONITOR.name,
        "metadata": metadata,
        "spec": {
            "namespaceSelector": {"any": True},
            "selector": {"matchLabels": {NODE_TYPE_LABEL: node_type}},
            "podMetricsEndpoints": endpoints,
        },
    }


def _endpoint(port: int | None = None) -> Object:
    """Ray's Grafana dashboards tell clusters apart by `ray_io_cluster`."""
    rules = [{"sourceLabels": ["__meta_kubernetes_pod_label_ray_io_cluster"], "targetLabel": "ray_io_cluster"}]
    if port:
        address = {"sourceLabels": ["__address__"], "targetLabel": "__address__"}
        rules.append(address | {"regex": "(.+):[0-9]+", "replacement": f"${{1}}:{port}"})
    return {"port": "metrics", "relabelings": rules}
