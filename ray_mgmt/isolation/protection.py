"""What keeps other namespaces out of one Ray cluster, if anything does. From the mirror."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from console.kube import kinds
from console.kube.objects import Object, dig
from console.mirror.freshness import freshness
from console.mirror.queries import rows
from ray_mgmt.core import specs
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.isolation.enforcement import Enforcement, enforcement_of
from ray_mgmt.isolation.mirrored import outside_services, policies_in
from ray_mgmt.isolation.network_policies import NAME, admits_others, applies_to
from ray_mgmt.preflight.exposure import asks_for_token, pod_labels, unguarded_ports
from ray_mgmt.preflight.token_authentication import has_token, is_version_assumed


@dataclass(frozen=True)
class Protection:
    open: bool
    """Neither a token nor an enforced NetworkPolicy is known to keep others from running code on it."""
    token: Literal["on", "partial", "off", "unconfirmed", "pending"]
    """`partial` before Ray 2.58, where some ports do not ask for it; `unconfirmed` if its Ray may be too old to have
    one; `pending` until its head is replaced."""
    network_policy: Literal["enforced", "not_enforced", "untested", "none"]
    tested_at: datetime | None
    opened_by: list[str]
    """As `Kind/name`: what lets others through to a port that asks for no token."""


def protection_of(related: RelatedObjects) -> Protection | None:
    """None for a job or a service that has no Ray cluster now."""
    if related.ray_cluster is None or not (ray := related.ray_cluster.body):
        return None
    cluster, namespace, head = related.cluster, related.row.namespace, related.head
    labels = head.labels if head else next(pod_labels(ray), {})
    known = freshness(cluster, kinds.NETWORK_POLICY.name).state != "failing"
    policies = {name: spec for name, spec in policies_in(cluster, namespace).items() if applies_to(spec, labels)}
    # A policy does not hold for a pod on its node's own network.
    on_node = any(dig(group, "template", "spec", "hostNetwork") for _path, group in specs.groups(ray))
    enforcement: Enforcement | None = enforcement_of(cluster) if known and NAME in policies and not on_node else None
    token = asks_for_token(ray, head)
    ports = unguarded_ports(ray, token=token)
    services = outside_services(rows(cluster, kinds.SERVICE.name).filter(namespace=namespace))
    opened_by = [f"Service/{service.name}" for _namespace, service in services if service.opens(ray, token=token)]
    # The console's policy for a Service would only name it twice.
    others = {name: spec for name, spec in policies.items() if not (opened_by and name.startswith(f"{NAME}-service-"))}
    opened_by += [f"NetworkPolicy/{name}" for name, spec in others.items() if admits_others(name, spec, ports)]
    closed = enforcement is not None and enforcement.state == "enforced" and not opened_by
    return Protection(
        open=bool(ports) and not closed,
        token=("partial" if ports else "on") if token else _without_token(ray),
        network_policy=enforcement.state if enforcement else "none",
        tested_at=enforcement.tested_at if enforcement else None,
        opened_by=opened_by,
    )


def _without_token(ray: Object) -> Literal["off", "unconfirmed", "pending"]:
    return "off" if not has_token(ray) else "unconfirmed" if is_version_assumed(ray) else "pending"
