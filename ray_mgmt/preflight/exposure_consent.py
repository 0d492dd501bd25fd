"""Pre-flight's checks of what would open a Ray cluster to others."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.utils.functional import cached_property

from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.client import Client
from console.kube.nested import text_at
from console.kube.objects import Object, dig
from console.mirror.freshness import freshness
from console.mirror.queries import rows
from ray_mgmt.core import specs
from ray_mgmt.core.manifests import Manifest
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.preflight.exposure import (
    CONSENT_ANNOTATION,
    OutsideService,
    asks_for_token,
    backend_opens,
    consent_on,
    covers,
    exposing_fields,
    unguarded_ports,
)

CODE = "open-without-token"
_CONSENT_FIELD = f"metadata.annotations.{CONSENT_ANNOTATION}"


def operator_fields(cluster: Cluster, namespace: str, manifest: Manifest, live: Object | None) -> list[Finding]:
    """Findings for the fields that only an operator may set. `live` is the object that is being edited."""
    obj, found = manifest.obj, {}
    path, spec = specs.cluster_spec(obj) or ("", {})
    before = (specs.cluster_spec(live) or ("", {}))[1] if live else {}
    if consent_on(obj) not in {"", consent_on(live or {})}:
        found[_CONSENT_FIELD] = _("open a Ray cluster that has no token")
    has_rules = any(mapping.get("ingressRules") for mapping in specs.mappings_in(spec.get("networkPolicy")))
    if has_rules and spec["networkPolicy"] != before.get("networkPolicy"):
        found[f"{path}.networkPolicy"] = _("let other namespaces reach Ray's pods")
    autoscales = spec.get("enableInTreeAutoscaling") and not before.get("enableInTreeAutoscaling")
    if autoscales and _cannot_limit_autoscaler(cluster, namespace):
        found[f"{path}.enableInTreeAutoscaling"] = _(
            "turn on autoscaling before Kubernetes 1.30, which cannot limit what jobs do with the autoscaler's account"
        )
    message, fix = _("Only an operator may %(what)s."), _("Remove it, or ask an operator of this cluster to apply it.")
    return [manifest.finding("needs-operator", field, message % {"what": what}, fix) for field, what in found.items()]


def _cannot_limit_autoscaler(cluster: Cluster, namespace: str) -> bool:
    """Where Pod Security is waived, the developers are trusted with more than that account can get them."""
    absent = freshness(cluster, kinds.ADMISSION_POLICY.name).state == "absent"
    return absent and not cluster.waivers.filter(namespace=namespace).exists()


def asks_for_token_now(cluster: Cluster, ray: Object) -> bool:
    """`asks_for_token` for an object that exists, with its running head."""
    row = rows(cluster, ray["kind"]).filter(uid=ray["metadata"]["uid"]).first()
    return asks_for_token(ray, RelatedObjects(cluster, row).head if row else None)


@dataclass(frozen=True)
class ConsentCheck:
    """Nothing may newly lead from outside the cluster to a Ray without a token, unless the request has the consent."""

    client: Client
    cluster: Cluster
    namespace: str
    manifests: list[Manifest]
    editing: bool

    def findings(self) -> list[Finding]:
        found: list[Finding] = []
        for manifest in self.manifests:
            if service := OutsideService.of(manifest.obj) if manifest.kind is kinds.SERVICE else None:
                found += self._of_service(manifest, service)
            elif specs.cluster_spec(manifest.obj):
                found += self._of_ray(manifest)
        return found

    def _of_service(self, manifest: Manifest, service: OutsideService) -> Iterator[Finding]:
        brought = (item.obj for item in self.manifests if specs.cluster_spec(item.obj))
        tokens = [(ray, asks_for_token(ray)) for ray in brought if not covers(consent_on(ray), ray)]
        tokens += [(ray, asks_for_token_now(self.cluster, ray)) for ray in self._rays() if service.selects(ray)]
        for ray, token in tokens:
            if service.opens(ray, token=token) and not covers(service.consent, ray):
                yield _refusal(manifest, "spec.type", ray, f"Service {service.name}")

    def of_ingress(self, ingress: Manifest) -> Iterator[Finding]:
        backends = [item["service"] for item in specs.mappings_in(ingress.obj.get("spec")) if "service" in item]
        tokens = [(item.obj, asks_for_token(item.obj)) for item in self.manifests if specs.cluster_spec(item.obj)]
        tokens += [(ray, asks_for_token_now(self.cluster, ray)) for ray in self._rays()]
        brought = (item.obj for item in self.manifests if item.kind is kinds.SERVICE)
        services = {dig(item, "metadata", "name"): item for item in [*self._all_services, *brought]}
        for ray, token in tokens:
            consented = covers(consent_on(ingress.obj), ray) or covers(consent_on(ray), ray)
            reached = (backend_opens(item, services.get(text_at(item, "name")), ray, token=token) for item in backends)
            if not consented and any(reached):
                yield _refusal(ingress, "spec", ray, f"Ingress {ingress.name}")

    def _of_ray(self, manifest: Manifest) -> Iterator[Finding]:
        ray = manifest.obj
        if covers(consent_on(ray), ray):
            return
        live = self.client.find(manifest.kind, self.namespace, manifest.name) if self.editing else None
        # Running pods do not get a token from an edit.
        had_token = live is None or asks_for_token_now(self.cluster, live)
        # What is open already must not block an edit, such as the one that closes it.
        before = self._ways_in(live, token=had_token) if live else {}
        for way, field in self._ways_in(ray, token=had_token and asks_for_token(ray)).items():
            if way not in before:
                yield _refusal(manifest, field, ray, way)

    def _ways_in(self, ray: Object, *, token: bool) -> dict[str, str]:
        """What exposes it to the outside, each with the field that a finding should point at."""
        path = (specs.cluster_spec(ray) or ("spec", {}))[0]
        # The namespace has a Service for each running job, so they are read only if one could matter.
        near = self._services if unguarded_ports(ray, token=token) else []
        services = (service for service in near if service.opens(ray, token=token))
        own = {field.rpartition("headGroupSpec.")[2]: field for field in exposing_fields(ray, token=token)}
        return own | {f"Service {service.name}": f"{path}.authOptions" for service in services}

    @cached_property
    def _services(self) -> list[OutsideService]:
        return list(filter(None, map(OutsideService.of, self._all_services)))

    @cached_property
    def _all_services(self) -> list[Object]:
        return list(self.client.list(kinds.SERVICE, self.namespace))

    def _rays(self) -> Iterator[Object]:
        """The Ray clusters, and the jobs that have yet to get theirs."""
        yield from self.client.list(kinds.RAY_CLUSTER, self.namespace)
        jobs = self.client.list(kinds.RAY_JOB, self.namespace)
        yield from (job for job in jobs if specs.cluster_spec(job) and not dig(job, "status", "rayClusterName"))


def _refusal(manifest: Manifest, field: str, ray: Object, way_in: str) -> Finding:
    facts = {
        "way": way_in,
        "name": ray["metadata"]["name"],
        "annotation": CONSENT_ANNOTATION,
        "kind": manifest.kind.name,
    }
    message = _(
        "%(way)s would open a port of %(name)s to the outside that is not known to ask for a token. "
        "Anyone who reaches it could run code there."
    )
    fix = _(
        "Use Ray 2.58.2 or later with token authentication. Or an operator consents by typing this annotation into "
        "the YAML of the %(kind)s: “%(annotation)s: %(name)s”."
    )
    return manifest.finding(CODE, field, message % facts, fix % facts)
