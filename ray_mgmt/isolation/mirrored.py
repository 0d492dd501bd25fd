"""What the mirror keeps of policies and of Services that lead in from outside, and reading it back."""

from dataclasses import asdict

from django.db.models import QuerySet

from console.clusters.models import Cluster
from console.clusters.rbac import Feature
from console.kube import kinds
from console.kube.objects import Object, dig
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.registry import Projection, Watched, extend, watch
from ray_mgmt.isolation import admission_policy
from ray_mgmt.isolation.network_policies import ingress_spec
from ray_mgmt.preflight.exposure import OutsideService


def outside_services(services: QuerySet[MirroredObject]) -> list[tuple[str, OutsideService]]:
    """Each after its namespace."""
    found = services.filter(summary__outside__has_key="name").order_by("name")
    return [(row.namespace, OutsideService(**row.summary["outside"])) for row in found]


def policies_in(cluster: Cluster, namespace: str) -> dict[str, Object]:
    """The specs of its NetworkPolicies, by name."""
    found = rows(cluster, kinds.NETWORK_POLICY.name).filter(namespace=namespace).order_by("name")
    return dict(found.values_list("name", "summary"))


def _outside(service: Object) -> Object:
    return asdict(found) if (found := OutsideService.of(service)) else {}


def watch_kinds() -> None:
    extend(kinds.SERVICE, "outside", _outside)
    extend(kinds.RAY_CLUSTER, "ingress", lambda ray: bool(dig(ray, "spec", "headGroupSpec", "enableIngress")))
    watch(Watched(kinds.NETWORK_POLICY, lambda policy: Projection(summary=ingress_spec(policy))), Feature.ISOLATION)
    for kind in admission_policy.SPECS:
        watch(
            Watched(kind, lambda obj: Projection(summary=obj["spec"]), named=admission_policy.NAME), Feature.ISOLATION
        )
