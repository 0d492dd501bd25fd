"""The NetworkPolicies of a namespace that has developers, and what any policy lets through. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from console.kube.objects import Object, dig, pick
from console.kube.pods import NODE_TYPE_LABEL
from console.kube.selectors import Selector
from ray_mgmt.core.head import HEAD_METRICS_PORTS
from ray_mgmt.preflight.exposure import Port

NAME = "raydeck-ray"
MANAGED_LABELS = {"raydeck.io/network-policy": "ray"}
ADDITION_LABELS = {"raydeck.io/network-policy": "addition"}
"""On an administrator's own policy that only lets more in, and is not meant to close anything."""

# KubeRay lets no template change or drop this label.
_IS_RAYS = {"key": NODE_TYPE_LABEL, "operator": "Exists"}
_EVERY_HEADS_LABELS = {NODE_TYPE_LABEL: "head", "ray.io/is-ray-node": "yes", "app.kubernetes.io/name": "kuberay"}
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
# Serve's HTTP and gRPC ports and Ray's metrics. KubeRay knows them by these names when they are moved.
_PUBLIC_PORTS: tuple[Port, ...] = (8000, 9000, 8080, "serve", "serve-grpc", "metrics")


@dataclass(frozen=True)
class Pods:
    namespace: str
    labels: Mapping[str, str]


# Where the control plane is hosted, the API server's proxy and a hosted operator arrive through these.
_KONNECTIVITY = Pods("kube-system", {"k8s-app": "konnectivity-agent"})


@dataclass(frozen=True)
class OpenPorts:
    """What a Service or an Ingress from outside the cluster needs let through."""

    name: str
    selector: Mapping[str, str]
    ray_clusters: list[str]
    ports: list[Object]


@dataclass(frozen=True)
class Published:
    """A RayService that an operator has published, and where the ingress controller runs."""

    name: str
    controller_namespace: str
    serve_ports: Mapping[str, int]
    """By RayCluster."""


def ingress_spec(policy: Object) -> Object:
    """The part of a NetworkPolicy that the console sets and compares."""
    return pick(policy["spec"], "podSelector", "policyTypes", "ingress")


def desired_specs(
    operators: Sequence[Pods], open_ports: Iterable[OpenPorts], others: Iterable[Object]
) -> dict[str, Object]:
    """By name. `others` are the specs of the namespace's other policies."""
    trusted = {"from": [{"podSelector": {}}, *map(_peer, [*operators, _KONNECTIVITY])]}
    # Policies only add up, so ours would open what someone else's has closed. Those pods are left out.
    closed = [Selector.of(spec["podSelector"]) for spec in others if "Ingress" in spec["policyTypes"]]
    public, every_ray_pod = {"ports": tcp(*_PUBLIC_PORTS)}, {"matchExpressions": [_IS_RAYS]}
    specs = {NAME: _spec(every_ray_pod, trusted, *([] if closed else [public]))}
    if not all(closed):
        return specs
    left_out = [_unselected_by(selector) for selector in closed]
    if closed:
        specs[f"{NAME}-public"] = _spec({"matchExpressions": [_IS_RAYS, *left_out]}, public)
    # On a worker, Ray may draw these numbers for a port of its own.
    heads = {"matchLabels": {NODE_TYPE_LABEL: "head"}} | ({"matchExpressions": left_out} if left_out else {})
    specs[f"{NAME}-head-metrics"] = _spec(heads, {"ports": tcp(*HEAD_METRICS_PORTS)})
    for item in open_ports:
        named = {"key": "ray.io/cluster", "operator": "In", "values": sorted(item.ray_clusters)}
        selector = {"matchLabels": dict(item.selector), "matchExpressions": [_IS_RAYS, named, *left_out]}
        # From anywhere: a node port hides the caller's address, and any pod can call it.
        specs[f"{NAME}-{item.name}"] = _spec(selector, {"ports": item.ports})
    return specs


def published_specs(services: Iterable[Published]) -> dict[str, Object]:
    """By name. These also open pods that another policy has closed, since an operator has asked for just that."""
    return {
        f"{NAME}-published-{service.name}-{port}": _spec(
            {"matchExpressions": [_IS_RAYS, {"key": "ray.io/cluster", "operator": "In", "values": sorted(names)}]},
            {"from": [{"namespaceSelector": _named(service.controller_namespace)}], "ports": tcp(port)},
        )
        for service in services
        for port in set(service.serve_ports.values())
        if (names := [name for name, own in service.serve_ports.items() if own == port])
    }


def _named(namespace: str) -> Object:
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}


def _unselected_by(selector: Selector) -> Object:
    """A requirement that excludes the selector's pods. With no "or", only one can be negated: the narrowest."""
    item = min(selector, key=lambda item: (item.key != "ray.io/cluster", item.holds(_EVERY_HEADS_LABELS)))
    values = {"values": list(item.values)} if item.values else {}
    return {"key": item.key, "operator": _OPPOSITES[item.operator], **values}


def tcp(*ports: Port) -> list[Object]:
    return [{"port": port, "protocol": "TCP"} for port in ports]


def _spec(selector: Object, *rules: Object) -> Object:
    return {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": list(rules)}


def _peer(pods: Pods) -> Object:
    # A developer can give a pod any label, but only in a Ray cluster or a submitter's Job, which add these two.
    not_a_developers = [{"key": key, "operator": "DoesNotExist"} for key in (NODE_TYPE_LABEL, "job-name")]
    return {
        "namespaceSelector": _named(pods.namespace),
        "podSelector": {"matchExpressions": not_a_developers} | ({"matchLabels": pods.labels} if pods.labels else {}),
    }


def applies_to(spec: Object, labels: Mapping[str, str]) -> bool:
    return "Ingress" in spec["policyTypes"] and Selector.of(spec["podSelector"]).matches(labels)


def admits_others(name: str, spec: Object, ports: set[Port]) -> bool:
    """Whether a policy lets anything outside the namespace, other than the operator, reach one of these ports."""

    def from_outside(rule: Object) -> bool:
        peers = rule.get("from")
        return not peers or (name != NAME and any(peer.keys() - {"podSelector"} for peer in peers))

    def includes(entry: Object) -> bool:
        if "endPort" in entry:
            return not ports.isdisjoint(range(entry["port"], entry["endPort"] + 1))
        return entry["port"] in ports if "port" in entry else bool(ports)

    rules = filter(from_outside, dig(spec, "ingress", default=[]))
    return any(includes(entry) for rule in rules for entry in rule.get("ports") or [{}])
