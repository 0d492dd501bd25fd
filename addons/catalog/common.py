"""Form sections, requirements and helpers that several add-ons' definitions share."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce

from django.utils.translation import gettext_lazy as _

from addons.catalog.definition import Requirement, Section, Settings
from console.core.findings import Finding, Severity
from console.core.messages import gettext, join, ngettext
from console.kube import kinds
from console.kube.client import Client
from console.kube.objects import Object, controller_uid, dig

PROMETHEUS = Requirement(
    "prometheus",
    True,
    "servicemonitors.monitoring.coreos.com",
    _("This makes a ServiceMonitor, and the Prometheus Operator, which defines that kind, is not installed here."),
)
IMAGES_AND_PLACEMENT = Section(
    _("Images and placement"),
    _("For clusters that cannot reach the public registries, or that keep add-ons on certain nodes."),
    ("image_mirror", "pull_secrets", "node_selector", "tolerations"),
)

ADVANCED = Section(_("Advanced"), _("Most installs need nothing here."), ("values",))


def chosen(**values: object) -> Object:
    """The values that are set, so that the chart's own defaults stay in force for the rest."""
    return {key: value for key, value in values.items() if value}


def unless_raw(settings: Settings, path: str, value: object) -> Object:
    """Our default for the chart's value at a dotted path, where there is no setting for it. A raw value replaces it."""
    *parents, key = path.split(".")
    if dig(settings["values"], *parents, key) is not None:
        return {}
    return reduce(lambda inner, parent: {parent: inner}, reversed(parents), {key: value})


def webhook_port(kubernetes: str) -> int:
    """A port that the API server can reach in pods without a change to a firewall.

    That is the kubelet's, nearly everywhere. On EKS a pod on Fargate shares its ports with a kubelet, and the usual
    security groups also admit 9443.
    """
    return 9443 if "-eks-" in kubernetes else 10250


def gate_overrides(given: Mapping[str, bool], known: Mapping[str, bool]) -> dict[str, bool] | None:
    """The gates that differ from their defaults. None if one is not known, and the list then stays a raw value."""
    return {name: on for name, on in given.items() if on != known[name]} if given.keys() <= known.keys() else None


def pods_that_use(client: Client, uses: Callable[[Object], bool], consequence: str) -> list[Finding]:
    """A warning that names running pods whose spec `uses` the add-on."""
    names = [
        f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
        for pod in client.list(kinds.POD)
        if dig(pod, "status", "phase") not in {"Succeeded", "Failed"} and uses(pod["spec"])
    ]
    message = ngettext("%(count)d pod relies on it.", "%(count)d pods rely on it.", len(names)) % {"count": len(names)}
    finding = Finding(
        code="pods-depend",
        severity=Severity.WARNING,
        message=join(message, consequence),
        fix=gettext("Change their templates first if they must keep running."),
        evidence="\n".join(names[:20]),
    )
    return [finding] if names else []


def ray_objects_that_use(client: Client, uses: Callable[[Object], bool]) -> list[Finding]:
    """A warning that names those with a template that `uses` the add-on, whether or not they have pods now."""
    names = [
        f"{kind.name} {obj['metadata']['namespace']}/{obj['metadata']['name']}"
        for kind in (kinds.RAY_CLUSTER, kinds.RAY_SERVICE, kinds.RAY_JOB)
        for obj in client.list(kind)
        if not (controller_uid(obj) or dig(obj, "status", "endTime")) and any(map(uses, pod_specs(obj.get("spec"))))
    ]
    finding = Finding(
        code="ray-depends",
        severity=Severity.WARNING,
        message=gettext("Ray's templates rely on it, so their next pods would be refused or wait."),
        fix=gettext("Switch off reclaimed capacity, gangs and quotas in them first. Look at the schedules too."),
        evidence="\n".join(names[:20]),
    )
    return [finding] if names else []


def pod_specs(value: object) -> Iterator[Object]:
    if isinstance(value, dict) and "containers" in value:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from pod_specs(inner)
