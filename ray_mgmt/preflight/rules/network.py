"""The head's Service and ports, by which workers and the operator find it."""

from collections.abc import Iterator

from console.core.findings import Finding
from console.core.json_patch import Patch
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import dig
from console.kube.pods import NODE_TYPE_LABEL
from ray_mgmt.core.manifest_field import ManifestField, as_warning, error_if
from ray_mgmt.core.ray_manifest import RayManifest, ray_container, repeated_fields
from ray_mgmt.preflight.rules.schema import closest, not_a_choice

SERVICE_TYPES = ("ClusterIP", "NodePort", "LoadBalancer")
LOOPBACK = ("127.0.0.1", "localhost", "::1")
_DEFAULT_PORTS = {"gcs-server": 6379, "dashboard": 8265, "client": 10001, "serve": 8000, "metrics": 8080}
_PORT_PARAMS = {"gcs-server": "port", "dashboard": "dashboard-port"}


def _service_type(ray: RayManifest) -> Iterator[Finding]:
    kind = ray.head["serviceType"]
    inner = ray.head.at("headService", "spec", "type")
    for field in (inner, ray.service.at("serveService", "spec", "type")):
        if field.text not in ("", *SERVICE_TYPES):
            yield not_a_choice("service-type", field, SERVICE_TYPES)
    filled_in = inner.text and dig(kind.document.data, *kind.path) in (None, "")
    if kind.given and kind.value not in SERVICE_TYPES and not filled_in:
        meant = closest(kind.text, SERVICE_TYPES) or "ClusterIP"
        yield kind.error(
            "service-type",
            _("serviceType cannot be “%(value)s”. The valid values are %(valid)s."),
            _("Use %(meant)s. As it stands, no pod would start and no status would say why."),
            kind.set(meant),
            value=str(kind.value),
            valid=", ".join(SERVICE_TYPES),
            meant=meant,
        )


def _own_ports(head: ManifestField) -> dict[str, float]:
    """The ports that the operator puts on the head's Service. Declaring any drops the defaults."""
    numbers = {port["name"].text: port["containerPort"].number for port in ray_container(head)["ports"] if port["name"]}
    unnamed = (port["containerPort"].number for port in ray_container(head)["ports"] if not port["name"])
    numbers |= {f"{number}-port": number for number in unnamed}
    return {"metrics": _DEFAULT_PORTS["metrics"], **(numbers or _DEFAULT_PORTS)}


def head_ports(head: ManifestField) -> dict[str, float]:
    added = {port["name"].text: port["port"].number for port in head.at("headService", "spec", "ports")}
    return added | _own_ports(head)


def _listens_on(head: ManifestField, name: str) -> int:
    chosen = head["rayStartParams"][_PORT_PARAMS.get(name, "")].spelling
    return int(chosen) if chosen.isdecimal() and len(chosen) < 6 else _DEFAULT_PORTS[name]


def _declaring(head: ManifestField, name: str) -> Patch:
    ports, number = ray_container(head)["ports"], _listens_on(head, name)
    if same := next((port for port in ports if port["containerPort"].value == number), None):
        return same["name"].set(name)
    return ports.set([*(port.value for port in ports), {"name": name, "containerPort": number}]) if ports else []


def _missing(ray: RayManifest, name: str, outcome: str) -> Finding:
    message = _("Listing any port of the head drops the default ones, and none here is named %(name)s.")
    fix = _("List port %(number)d under the name %(name)s, or list no ports at all.")
    facts = {"name": name, "number": _listens_on(ray.head, name)}
    ports = ray_container(ray.head)["ports"]
    return ports.error("port-missing", f"{message} {outcome}", fix, _declaring(ray.head, name), **facts)


def _named_ports(ray: RayManifest) -> Iterator[Finding]:
    ports = head_ports(ray.head)
    if "dashboard" not in ports and ray.kind == kinds.RAY_CLUSTER.name:
        yield as_warning(_missing(ray, "dashboard", _("No RayJob could be sent to this cluster.")))
    elif "dashboard" not in ports:
        yield _missing(ray, "dashboard", _("The operator would never reach Ray, and wait for ever."))
    serves = ray.service or ray.annotations["ray.io/enable-serve-service"].text == "true"
    other_protocol = ray.kuberay.since(1, 7) and any(name.startswith("serve-") for name in ports)
    own_port = ray.service.at("serveService", "spec", "ports").named("serve")
    if serves and not ("serve" in ports or other_protocol or own_port):
        yield _missing(ray, "serve", _("The operator could not make the Service for Ray Serve."))


def _gcs_port(ray: RayManifest) -> Iterator[Finding]:
    """A headless Service leads straight to the pod, whatever its ports. The operator's default one is headless."""
    head, number = ray.head, _listens_on(ray.head, "gcs-server")
    own_service = head["headService"].given and head.at("headService", "spec", "clusterIP").value != "None"
    proxied = own_service or head["serviceType"].value in ("NodePort", "LoadBalancer")
    if proxied and ray.workers and number not in head_ports(head).values():
        message = _("Workers join through port %(number)d of the head's Service, which would not have that port.")
        fix = _("List it among the head's ports, along with the others that it needs.")
        yield ray_container(head)["ports"].error("port-missing", message, fix, number=number)


def _port_clashes(ray: RayManifest) -> Iterator[Finding]:
    declared, own = ray_container(ray.head)["ports"], _own_ports(ray.head)
    for port in declared if not declared.named("metrics") else ():
        if port["containerPort"].value == _DEFAULT_PORTS["metrics"]:
            message = _("The operator adds port 8080 for metrics, so the head's Service would have it twice and fail.")
            fix, patch = _("Name this port metrics, or use another number."), port["name"].set("metrics")
            # The operator finds these by their names.
            if port["name"].text in _DEFAULT_PORTS:
                fix, patch = _("Use another number. Ray's metrics are on this one."), []
            yield port["containerPort"].error("port-clash", message, fix, patch)
    added = ray.head.at("headService", "spec", "ports")
    numbers = set(own.values())
    doubled = [port for port in added if port["name"].text in own or port["port"].number in numbers]
    for port in [*doubled, *repeated_fields(port["containerPort"] for port in declared if port["name"])]:
        message = _("The head's Service would have this port twice, and could not be created.")
        yield port.error("port-clash", message, _("Remove it. The operator adds the head container's ports itself."))


def _dashboard(ray: RayManifest) -> Iterator[Finding]:
    head, params = ray.head, ray.head["rayStartParams"]
    needed = ray.kind != kinds.RAY_CLUSTER.name
    # A sidecar may be a proxy in front of it.
    alone = not head.at("template", "spec", "containers", 1)
    if needed and (switch := params["include-dashboard"]).spelling.lower() == "false":
        message = _("The operator sends jobs and Serve applications through the Dashboard, which this turns off.")
        yield switch.error("dashboard-unreachable", message, _("Remove it."), switch.remove())
    if alone and (host := params["dashboard-host"]).text in LOOPBACK:
        message = _("The Dashboard would listen only inside its pod, where neither the operator nor you can reach it.")
        yield error_if(needed, host.error("dashboard-unreachable", message, _("Write 0.0.0.0."), host.set("0.0.0.0")))
    listening, offered = _listens_on(head, "dashboard"), head_ports(head).get("dashboard")
    if alone and offered and offered != listening:
        number = ray_container(head)["ports"].named("dashboard")["containerPort"]
        field, patch = (number, number.set(listening)) if number else (params["dashboard-port"], [])
        message = _("The Dashboard listens on port %(listening)d, but the port named dashboard is %(offered)d.")
        fix = _("Give dashboard-port and the head's port named dashboard the same number.")
        finding = field.error("dashboard-unreachable", message, fix, patch, listening=listening, offered=offered)
        yield error_if(needed, finding)


def _probed_ports(ray: RayManifest) -> Iterator[Finding]:
    for group in ray.groups if not ray.kuberay.since(1, 6) else ():
        usual = {"dashboard-agent-listen-port": "52365"} | ({"dashboard-port": "8265"} if group is ray.head else {})
        own_probes = ray_container(group)["readinessProbe"] and ray_container(group)["livenessProbe"]
        for name, number in usual.items():
            if (param := group["rayStartParams"][name]).text not in ("", number) and not own_probes:
                message = _(
                    "Before KubeRay 1.6 the probes always ask port %(number)s, so the pod would never be ready."
                )
                fix = _("Keep that port, or give the container readiness and liveness probes of its own.")
                yield param.warning("probe-port", message, fix, number=number)


def _host_network(ray: RayManifest) -> Iterator[Finding]:
    for pod in (group.at("template", "spec") for group in ray.workers):
        policy = pod["dnsPolicy"]
        if pod["hostNetwork"] and policy.text in ("", "ClusterFirst"):
            message = _("On its node's network a worker uses the node's DNS, which does not know the head's name.")
            fix = _("Set dnsPolicy to ClusterFirstWithHostNet.")
            yield pod["hostNetwork"].warning("host-network", message, fix, policy.set("ClusterFirstWithHostNet"))


def _head_labels(ray: RayManifest) -> Iterator[Finding]:
    labels = ray.head.at("template", "metadata", "labels")
    usual = {"ray.io/identifier": f"{ray.manifest.name}-head", "app.kubernetes.io/created-by": "kuberay-operator"}
    for key, value in usual.items():
        if labels[key].text not in ("", value):
            message = _("The head's Service selects by the operator's own value of this label, and would find no pod.")
            yield labels[key].error("head-label", message, _("Remove it."), labels[key].remove())


def _second_head_service(ray: RayManifest) -> Iterator[Finding]:
    labels = ray.root.at("metadata", "labels")
    cluster, role = labels["ray.io/cluster"].text, labels[NODE_TYPE_LABEL]
    copied = role.text == "head" and labels["ray.io/identifier"].text == f"{cluster}-head"
    if ray.kind == kinds.SERVICE.name and copied and ray.manifest.name != f"{cluster}-head-svc":
        message = _("With these labels the operator takes this for a second head Service, and stops its work.")
        yield labels.error("head-label", message, _("Keep them in the selector only."), role.remove())


RULES = (
    _service_type,
    _named_ports,
    _gcs_port,
    _port_clashes,
    _dashboard,
    _probed_ports,
    _host_network,
    _head_labels,
    _second_head_service,
)
