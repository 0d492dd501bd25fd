"""What a file holds beside the kinds that a developer may create: each object is there already, created, or left.

Only an operator creates any of them, and none is ever changed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from console.clusters.models import Cluster
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.names import SUBDOMAIN
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.nested import text_at
from console.kube.objects import Object
from console.kube.permissions import missing, permissions
from ray_mgmt.core.manifests import OPERATOR_KINDS, Manifest
from ray_mgmt.preflight.exposure_consent import ConsentCheck
from ray_mgmt.preflight.on_cluster import refusals

ALREADY_THERE = "already-there"
_LEFT = "not-created"


@dataclass
class OtherKinds:
    """The outcome for one request's objects of other kinds."""

    client: Client
    cluster: Cluster
    namespace: str
    is_operator: bool
    created: list[Manifest] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def makes_namespace(self) -> bool:
        return any(manifest.kind == kinds.NAMESPACE for manifest in self.created)

    def sort_out(self, others: list[Manifest]) -> None:
        """`others` are in the order of creation."""
        seen = set()
        for manifest in others:
            place = (str(manifest), text_at(manifest.obj, "metadata", "namespace"))
            findings = [_left(manifest, _("This object appears more than once."))] if place in seen else []
            seen.add(place)
            self.findings += (findings := findings or list(self._objections(manifest)))
            if not findings:
                self.created.append(manifest)

    def guard(self, manifests: list[Manifest]) -> None:
        """Leaves out an Ingress that would lead to a Ray with no token. `manifests` are as they will be sent."""
        check = ConsentCheck(self.client, self.cluster, self.namespace, manifests, editing=False)
        for ingress in [manifest for manifest in self.created if manifest.kind == kinds.INGRESS]:
            if refusal := next(check.of_ingress(ingress), None):
                self.created.remove(ingress)
                self.findings.append(replace(_left(ingress, refusal.message, refusal.fix), code=refusal.code))

    def _objections(self, manifest: Manifest) -> Iterator[Finding]:
        kind = manifest.kind
        place = manifest.name if kind == kinds.NAMESPACE else text_at(manifest.obj, "metadata", "namespace")
        if kind not in OPERATOR_KINDS.values():
            yield _left(manifest, _("The console does not create this kind, or not with this apiVersion."))
        elif place != self.namespace:
            yield _left(
                manifest, _("The rest of the file is going to “%(namespace)s”.") % {"namespace": self.namespace}
            )
        elif self._existing(manifest):
            message = _("It is already there, and stays as it is, even if the file says something else.")
            yield manifest.finding(ALREADY_THERE, "metadata.name", message, severity=Severity.INFO)
        elif not self.is_operator:
            fix = _("Ask an operator of this cluster to apply the file.")
            yield _left(manifest, _("Only an operator may create this kind."), fix)
        else:
            yield from self._trial(manifest)

    def _existing(self, manifest: Manifest) -> Object | None:
        try:
            is_name = SUBDOMAIN.match(manifest.name.replace(":", "-"))
            return self.client.find(manifest.kind, self.namespace, manifest.name) if is_name else None
        except ApiError as error:
            if error.status != 403:
                raise
        return None

    def _trial(self, manifest: Manifest) -> Iterator[Finding]:
        forbidden = _left(manifest, _("The console's own credential may not create it."))
        if self.makes_namespace:
            # Nothing can be tried in a namespace that is not there yet.
            yield from [forbidden] if missing(self.client, permissions(manifest.kind, "get", "create")) else []
            return
        try:
            self.client.create(manifest.kind, manifest.obj, dry_run=True)
        except ApiError as error:
            if error.is_transient or error.status == 401:
                raise
            # A binding to a Role that is yet to be made is answered with 404, unless the credential may bind any.
            if error.status in (403, 404):
                yield replace(forbidden, evidence=str(error)[:1000])
            else:
                yield from refusals(manifest, error)


def _left(manifest: Manifest, reason: str, fix: str = "") -> Finding:
    message = _("%(name)s is left out. %(reason)s") % {"name": str(manifest), "reason": reason}
    fix = fix or _("Create it with kubectl, if it is needed.")
    return manifest.finding(_LEFT, "kind", message, fix, Severity.WARNING)
