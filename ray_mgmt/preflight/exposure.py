"""What leads to Ray's pods from outside the cluster, and an operator's consent to that where Ray has no token."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from console.kube import kinds, pods
from console.kube.objects import Object, dig
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.models import MirroredObject
from ray_mgmt.core import specs
from ray_mgmt.core.head import HEAD_METRICS_PORTS
from ray_mgmt.core.kuberay_version import version_in
from ray_mgmt.core.ray_auth import BY_DEFAULT_SINCE, MODE_VARIABLE
from ray_mgmt.core.ray_manifest import version_in_tag
from ray_mgmt.preflight.token_authentication import (
    AGENTS_SINCE,
    SERVE_REPLICAS_SINCE,
    has_token,
    is_version_assumed,
    ray_version_of,
)

CONSENT_ANNOTATION = "security.raydeck.io/open-without-token"
"""An annotation, on a Service or a Ray object. Its value is the Ray object's name, as an operator has typed it."""

Port = int | str
"""A number, or the name of a container's port."""

_OUTSIDE_TYPES = ("NodePort", "LoadBalancer")
# By the option of `ray start` that moves each.
_AGENT_PORT = {"dashboard-agent-listen-port": 52365}
_CONTROL_PORTS = {"dashboard-port": 8265, "port": 6379, "ray-client-server-port": 10001, **_AGENT_PORT}
_CONTROL_PORT_NAMES = {"dashboard", "gcs", "gcs-server", "redis", "client"}
_WORKER_PORTS = frozenset(range(10002, 20000))
# Without the two on which a head already serves metrics.
_EPHEMERAL_PORTS = frozenset(range(32768, 61000)) - set(HEAD_METRICS_PORTS)
_NAMED_AFTER_CLUSTER = ("ray.io/cluster", "ray.io/identifier")
_TOKEN_MODE = pods.env_digests({"env": [{"name": "RAY_AUTH_MODE", "value": "token"}]})


@dataclass(frozen=True)
class OutsideService:
    """A NodePort or LoadBalancer Service, or one with external IPs."""

    name: str
    selector: Mapping[str, str]
    ports: list[Object]
    """Those of the pods, as a NetworkPolicy writes them."""
    consent: str

    @classmethod
    def of(cls, service: Object) -> "OutsideService | None":
        spec = _mapping(service, "spec")
        if not (spec.get("selector") and _is_outside(spec)):
            return None
        ports = [
            {"port": _port(port.get("targetPort") or port.get("port")), "protocol": port.get("protocol") or "TCP"}
            for _path, port in specs.entries(spec, "ports", "")
        ]
        return cls(service["metadata"]["name"], spec["selector"], ports, consent_on(service))

    def selects(self, ray: Object) -> bool:
        """Whether it leads to a pod that this RayCluster, RayJob or RayService has or will have."""
        name, own_name = ray["metadata"]["name"], ray["kind"] == kinds.RAY_CLUSTER.name
        # The operator switches ray.io/serve as a pod comes and goes.
        selector = {key: value for key, value in self.selector.items() if key != "ray.io/serve"}

        def matches(labels: Mapping[str, str], key: str) -> bool:
            generated = key in _NAMED_AFTER_CLUSTER and not own_name and selector[key].startswith(f"{name}-")
            return generated or labels.get(key) == selector[key]

        return any(all(matches(labels, key) for key in selector) for labels in pod_labels(ray))

    def opens(self, ray: Object, *, token: bool) -> bool:
        """Whether it leads to a port there that runs code for anyone."""
        ports = unguarded_ports(ray, token=token)
        return self.selects(ray) and any(port["port"] in ports for port in self.ports)


def backend_opens(backend: Object, service: Object | None, ray: Object, *, token: bool) -> bool:
    """Whether an Ingress's backend leads to a port of this Ray that runs code for anyone.

    `service` is None if it is not there yet. KubeRay names those that it makes after the Ray object.
    """
    asked = _port(dig(backend, "port", "number") or dig(backend, "port", "name"))
    if service is None:
        own_name = dig((specs.head_group(ray) or ("", {}))[1], "headService", "metadata", "name")
        name = str(dig(backend, "name"))
        is_its = name == own_name or (name.endswith("-svc") and name.startswith(ray["metadata"]["name"][:20]))
        return is_its and asked in unguarded_ports(ray, token=token)
    spec = _mapping(service, "spec")
    ports = [port for _path, port in specs.entries(spec, "ports", "") if asked in (port.get("port"), port.get("name"))]
    selector = {key: str(value) for key, value in _mapping(spec, "selector").items()}
    opened = OutsideService.of(service | {"spec": {"type": "NodePort", "selector": selector, "ports": ports}})
    return bool(opened and opened.opens(ray, token=token))


def consent_on(obj: Object) -> str:
    return str(dig(obj, "metadata", "annotations", CONSENT_ANNOTATION, default=""))


def covers(consent: str, ray: Object) -> bool:
    """Whether the consent names this object. Reruns, scheduled runs and generated clusters add a suffix to it."""
    name = ray["metadata"]["name"]
    generated = ray["kind"] == kinds.RAY_JOB.name or "ray.io/originated-from-cr-name" in _mapping(
        ray, "metadata", "labels"
    )
    return bool(consent) and (name == consent or (generated and name.startswith(f"{consent}-")))


def asks_for_token(ray: Object, head: MirroredObject | None = None) -> bool:
    """Whether Ray is certain to require a token. A `head` that started before an edit still runs as it was."""
    container = dig(head.body, "containers", 0, default={}) if head else {}
    variables, version = container.get("env", {}), version_in(version_in_tag(container.get("image", "")))
    by_default = version >= BY_DEFAULT_SINCE and MODE_VARIABLE not in variables
    started_with_it = head is None or by_default or _TOKEN_MODE.items() <= variables.items()
    return has_token(ray) and not is_version_assumed(ray) and started_with_it


def pod_labels(ray: Object) -> Iterator[dict[str, str]]:
    """As KubeRay labels the pods of each group, the head's first."""
    name = ray["metadata"]["name"]
    for path, group in specs.groups(ray):
        role = "head" if path.endswith("headGroupSpec") else "worker"
        yield {
            "ray.io/is-ray-node": "yes",
            "ray.io/identifier": f"{name}-{role}",
            "app.kubernetes.io/name": "kuberay",
            "app.kubernetes.io/created-by": "kuberay-operator",
            **_mapping(group, "template", "metadata", "labels"),
            **_mapping(group, "labels"),
            "ray.io/cluster": name,
            NODE_TYPE_LABEL: role,
            "ray.io/group": group.get("groupName", "headgroup"),
        }


def unguarded_ports(ray: Object, *, token: bool) -> set[Port]:
    """The ports that run code for whoever reaches them, by number and by name. Ray draws further ones at random."""
    if not token:
        return _ports(ray, _CONTROL_PORTS, _CONTROL_PORT_NAMES) | _WORKER_PORTS
    if (version := ray_version_of(ray)) < AGENTS_SINCE:
        # The Dashboard's agent, on every pod, takes jobs too.
        return _ports(ray, _AGENT_PORT, set())
    # Each Serve replica listens for gRPC on a port that the kernel picks.
    return set(_EPHEMERAL_PORTS) if version < SERVE_REPLICAS_SINCE else set()


def _ports(ray: Object, defaults: Mapping[str, int], names: set[str]) -> set[Port]:
    groups = [group for _path, group in specs.groups(ray)]
    moved = (str(dig(group, "rayStartParams", option)) for group in groups for option in defaults)
    ports: set[Port] = {*defaults.values(), *(int(port) for port in moved if port.isdecimal() and len(port) < 6)}
    declared = [
        (_port(port.get("name")), _port(port.get("containerPort")))
        for group in groups
        for _path, container in specs.entries(_mapping(group, "template", "spec"), "containers", "")
        for _path, port in specs.entries(container, "ports", "")
    ]
    ports |= {number for name, number in declared if name in names}
    return ports | names | {name for name, number in declared if name and number in ports}


def exposing_fields(ray: Object, *, token: bool) -> list[str]:
    """Those of its own fields by which KubeRay opens an unguarded port to the outside."""
    path, head = specs.head_group(ray) or ("", {})
    unguarded, service = unguarded_ports(ray, token=token), _mapping(head, "headService", "spec")
    # KubeRay adds the head's named ports, or else its usual ones, to those that the Service was written with.
    named = specs.entries(_mapping(head, "template", "spec", "containers", 0), "ports", "")
    ports = [*_targets(service), *(_port(port.get("containerPort")) for _path, port in named)]
    reaches = not token or not unguarded.isdisjoint(ports)
    found = {
        "serviceType": head.get("serviceType") in _OUTSIDE_TYPES,
        "headService.spec.type": service.get("type") in _OUTSIDE_TYPES and service["type"] != head.get("serviceType"),
        "headService.spec.externalIPs": service.get("externalIPs"),
        "enableIngress": head.get("enableIngress") and not token,
    }
    fields = [f"{path}.{field}" for field, is_set in found.items() if is_set and reaches]
    serve = _mapping(ray, "spec", "serveService", "spec")
    if _is_outside(serve) and not unguarded.isdisjoint(_targets(serve)):
        fields.append("spec.serveService.spec.ports")
    return fields


def _is_outside(service_spec: Object) -> bool:
    return bool(service_spec.get("type") in _OUTSIDE_TYPES or service_spec.get("externalIPs"))


def _targets(service_spec: Object) -> list[Port]:
    ports = specs.entries(service_spec, "ports", "")
    return [_port(port.get("targetPort") or port.get("port")) for _path, port in ports]


def _mapping(parent: Object, *path: str | int) -> Object:
    """An edit is checked before the API server has seen its shape."""
    return found if isinstance(found := dig(parent, *path), dict) else {}


def _port(value: object) -> Port:
    return value if isinstance(value, int | str) else 0
