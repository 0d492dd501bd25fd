"""The NetworkPolicies of a namespace that has developers, and what any policy lets through. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from console.kube.objects import Object, dig, pick
from console.kube.selectors import Selector
from ray_mgmt.isolation.exposure import Port
from ray_mgmt.overview.monitors import HEAD_PORTS

NAME = "raydeck-ray"
MARK = {"raydeck.io/network-policy": "ray"}

# KubeRay lets no template change or drop this label.
_ROLE = "ray.io/node-type"
_IS_RAYS = {"key": _ROLE, "operator": "Exists"}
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


def ingress_spec(policy: Object) -> Object:
    """The part of a NetworkPolicy that the console sets and compares."""
    return pick(policy["spec"], "podSelector", "policyTypes", "ingress")


def wanted_specs(
    operators: Sequence[Pods], open_ports: Iterable[OpenPorts], others: Iterable[Object]
) -> dict[str, Object]:
    """By name. `others` are the specs of the namespace's other policies."""
    trusted = {"from": [{"podSelector": {}}, *map(_peer, [*operators, _KONNECTIVITY])]}
    # Policies only add up. Whoever has closed the whole namespace decides what the outside reaches.
    if any("Ingress" in spec["policyTypes"] and not spec["podSelector"] for spec in others):
        return {NAME: _spec({"matchExpressions": [_IS_RAYS]}, trusted)}
    specs = {
        NAME: _spec({"matchExpressions": [_IS_RAYS]}, trusted, {"ports": tcp(*_PUBLIC_PORTS)}),
        # On a worker, Ray may draw these numbers for a port of its own.
        f"{NAME}-head-metrics": _spec({"matchLabels": {_ROLE: "head"}}, {"ports": tcp(*HEAD_PORTS)}),
    }
    for item in open_ports:
        named = {"key": "ray.io/cluster", "operator": "In", "values": sorted(item.ray_clusters)}
        selector = {"matchLabels": dict(item.selector), "matchExpressions": [_IS_RAYS, named]}
        # From anywhere: a node port hides the caller's address, and any pod can call it.
        specs[f"{NAME}-{item.name}"] = _spec(selector, {"ports": item.ports})
    return specs


def tcp(*ports: Port) -> list[Object]:
    return [{"port": port, "protocol": "TCP"} for port in ports]


def _spec(selector: Object, *rules: Object) -> Object:
    return {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": list(rules)}


def _peer(pods: Pods) -> Object:
    # A developer can give a pod any label, but only in a Ray cluster or a submitter's Job, which add these two.
    not_a_developers = [{"key": key, "operator": "DoesNotExist"} for key in (_ROLE, "job-name")]
    return {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": pods.namespace}},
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
