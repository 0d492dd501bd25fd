"""Checks that ask the cluster. They change nothing in it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from addons.catalog.kuberay import KUBERAY
from addons.releases.status import AddonState
from colocation.core.installation import Installation
from console.core.documents import Document
from console.core.findings import Finding, Severity, has_error
from console.core.messages import gettext as _
from console.core.names import SUBDOMAIN
from console.kube import kinds
from console.kube.errors import ApiError
from console.kube.objects import Object
from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.manifests import Manifest, same_content
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.preflight.capacity import check_nodes, check_quota
from ray_mgmt.preflight.gpu_nodes import check_gpu_nodes
from ray_mgmt.preflight.installed_kueue import InstalledKueue
from ray_mgmt.preflight.needed_workers import also_when_grown
from ray_mgmt.preflight.other_objects import check_job_id, check_names, check_target
from ray_mgmt.preflight.planned_pods import PlannedPod, dry_run_pod, planned_pods
from ray_mgmt.preflight.priorities import Priorities
from ray_mgmt.preflight.queue_checks import check_admission, check_size, with_flavors_tolerations
from ray_mgmt.preflight.references import check_references
from ray_mgmt.preflight.rules.schema import UNKNOWN
from ray_mgmt.preflight.volcano import check_capability, check_queue, is_by_volcano

_MOST_POD_TRIALS = 30
_LIKELY_ENOUGH_NODES = 10


class ClusterChecks:
    """The checks of one request, which share the objects that they read from the namespace."""

    def __init__(
        self,
        kueue: InstalledKueue,
        installation: Installation,
        kuberay: KubeRay,
        *,
        editing: bool,
        priorities: Priorities | None = None,
    ) -> None:
        """`priorities` are for a caller who is no operator."""
        self._priorities, self._kueue, self._installation = priorities, kueue, installation
        self._client, self._namespace, self._kuberay, self._editing = kueue.client, kueue.namespace, kuberay, editing
        self._found: dict[tuple[str, str], Object | None] = {}
        self._brought: dict[tuple[str, str], Object] = {}
        self._trials = 0

    def existing(self, kind: kinds.Kind, name: str) -> Object | None:
        if (kind.name, name) not in self._found and SUBDOMAIN.match(name):
            self._found[kind.name, name] = self._client.find(kind, self._namespace, name)
        return self._found.get((kind.name, name))

    def reading(self, manifest: Manifest) -> RayManifest:
        """With the cluster's KubeRay and Kueue. The default queue catches an object only as it is created."""
        setup = self._kueue.setup_for(manifest.obj)
        return RayManifest(manifest, self._kuberay, replace(setup, default_queue=False) if self._editing else setup)

    def bring(self, manifests: list[Manifest]) -> None:
        """These come with the request, so they count as there."""
        self._brought |= {(item.kind.name, item.name): item.obj for item in manifests}

    def check(self, manifests: list[Manifest], offline: list[Finding]) -> list[Finding]:
        """The offline findings and the cluster's. Which fields are unknown is for the API server to say."""
        self.bring(manifests)
        if (kinds.NAMESPACE.name, self._namespace) in self._brought:
            return [*offline, *(finding for manifest in manifests for finding in self._in_new_namespace(manifest))]
        if manifests and self._client.find(kinds.NAMESPACE, "", self._namespace) is None:
            message = _("There is no namespace called “%(name)s”.") % {"name": self._namespace}
            fix = _("Choose another, or ask an operator to create it.")
            return [*offline, manifests[0].finding("namespace-missing", "metadata.namespace", message, fix)]
        findings = []
        for manifest in manifests:
            own = [finding for finding in offline if finding.object == str(manifest)]
            if not has_error(finding for finding in own if finding.field == "metadata.name"):
                own = _merged(own, [] if self._editing else list(self._dry_run(manifest)))
                own += self._facts(self.reading(manifest), valid=not has_error(own))
            findings += own
        return findings

    def _in_new_namespace(self, manifest: Manifest) -> Iterator[Finding]:
        if (ray := self.reading(manifest)).kind.startswith("Ray"):
            yield from (*self._watched(ray), *check_references(ray, self.find), *check_target(ray, self.find))
            message = _("The namespace is not there yet, so the cluster could not be asked whether it accepts this.")
            yield ray.root.at("metadata", "namespace").info("not-checked", message, "")

    def find(self, kind: kinds.Kind, name: str) -> Object | None:
        return self._brought.get((kind.name, name)) or self.existing(kind, name)

    def _dry_run(self, manifest: Manifest) -> Iterator[Finding]:
        # Asked first: a dry run of an existing Service would complain about its port instead of its name.
        if existing := self.existing(manifest.kind, manifest.name):
            if same_content(manifest.obj, existing):
                message = _("It is already there with the same content, and will be used as it is.")
                yield manifest.finding("already-there", "metadata.name", message, severity=Severity.INFO)
            else:
                message = _("There is already a %(kind)s called “%(name)s” in %(namespace)s.")
                facts = {"kind": manifest.kind.name, "name": manifest.name, "namespace": self._namespace}
                fix = _("Choose another name, or delete that one first.")
                yield manifest.finding("name-taken", "metadata.name", message % facts, fix)
            return
        try:
            self._client.create(manifest.kind, manifest.obj, dry_run=True)
        except ApiError as error:
            if error.is_transient or error.status == 401:
                raise
            if error.status == 404 and AddonState(KUBERAY, self._kueue.cluster).status == "installing":
                message, fix = _("KubeRay is still being installed."), _("Try again once it is running.")
                yield manifest.finding("kuberay-missing", "kind", message, fix)
            else:
                yield from refusals(manifest, error)

    def _facts(self, ray: RayManifest, *, valid: bool) -> list[Finding]:
        if not ray.kind.startswith("Ray"):
            return []
        checks = [self._watched(ray), check_references(ray, self.find), check_target(ray, self.find)]
        checks += [check_admission(ray, self._kueue), check_queue(ray, self._client, self._installation)]
        if not self._editing:
            checks += [check_names(ray, self.existing), check_job_id(ray, self._kueue.cluster, self._namespace)]
        if valid:
            checks.append(self._pods(ray))
        return [finding for check in checks for finding in if_permitted(ray, check)]

    def _watched(self, ray: RayManifest) -> Iterator[Finding]:
        if self._kuberay.namespaces and self._namespace not in self._kuberay.namespaces:
            message = _("The KubeRay operator does not watch this namespace, so nothing would start.")
            fix = _("Use another namespace, or add this one to the watched namespaces in KubeRay's settings.")
            yield ray.root.at("metadata", "namespace").warning("not-watched", message, fix)

    def _pods(self, ray: RayManifest) -> Iterator[Finding]:
        live = self.existing(ray.manifest.kind, ray.manifest.name) if self._editing else None
        if self._editing and self._malformed(ray.manifest):
            return
        pods = planned_pods(ray, self._namespace)
        for index, pod in enumerate(pods[: _MOST_POD_TRIALS - self._trials]):
            self._trials += 1
            pods[index], findings = dry_run_pod(self._client, pod)
            yield from findings
            if self._priorities:
                yield from self._priorities.check_admitted(self._client, pod, pods[index])
        yield from also_when_grown(ray, pods, partial(self._room, live=live))

    def _room(self, ray: RayManifest, pods: list[PlannedPod], live: Object | None) -> Iterator[Finding]:
        by_volcano = is_by_volcano(ray, self._installation)
        yield from if_permitted(ray, check_size(ray, self._kueue))
        yield from if_permitted(ray, check_capability(ray, self._client) if by_volcano else ())
        if ray.root.at("spec", "suspend") and not ray.queue:
            return
        placed = with_flavors_tolerations(ray, self._kueue, pods) if ray.queue else pods
        yield from check_nodes(placed, self._client.list(kinds.NODE, first=_LIKELY_ENOUGH_NODES))
        yield from check_gpu_nodes(ray, placed, self._client.list(kinds.NODE))
        before = RayManifest(Manifest(live, Document(live)), self._kuberay) if live else None
        present = planned_pods(before, self._namespace) if before and not before.root.at("spec", "suspend") else []
        for quota in self._client.list(kinds.RESOURCE_QUOTA, self._namespace):
            yield from check_quota(ray.root["spec"], quota, pods, present, waits=by_volcano or bool(ray.queue))

    def _malformed(self, manifest: Manifest) -> bool:
        """An edit has had no dry run yet, and its pods cannot be planned from fields of the wrong shape."""
        try:
            self._client.create(manifest.kind, manifest.obj, dry_run=True)
        except ApiError as error:
            return error.status != 409
        return False


def _merged(offline: list[Finding], answers: list[Finding]) -> list[Finding]:
    """Combines offline findings with the API server's. For an unknown field ours wins, as it suggests a name."""
    ours = {finding.field: finding for finding in offline if finding.code == UNKNOWN}
    rest = [finding for finding in offline if finding.code != UNKNOWN]
    if has_error(rest):
        answers = [finding for finding in answers if finding.field]
    return [*rest, *(ours.get(item.field, item) if item.code == UNKNOWN else item for item in answers)]


def if_permitted(ray: RayManifest, check: Iterable[Finding]) -> Iterator[Finding]:
    try:
        yield from check
    except ApiError as error:
        if error.status != 403:
            raise
        message, fix = _("A check was left out: the console may not read what it needs."), _("Extend its permissions.")
        yield replace(ray.root.info("not-checked", message, fix), evidence=str(error)[:1000])


def refusals(manifest: Manifest, error: ApiError) -> Iterator[Finding]:
    causes = [cause for cause in error.causes if cause.get("field") not in (None, "<nil>")]
    fix = _("Correct what the cluster's answer names.")
    if error.status == 404:
        message = _("This cluster does not know what a %(kind)s is.") % {"kind": manifest.kind.name}
        fix = _("Install KubeRay from the plugin center, and wait until it is running.")
        yield manifest.finding("kuberay-missing", "kind", message, fix)
    elif unknown := re.findall(r'unknown field "([^"]+)"', str(error)):
        message = _("The cluster knows no such field here.")
        fix = _("Check its spelling and its indentation, and that the cluster's CRDs are as new as its KubeRay.")
        yield from (manifest.finding(UNKNOWN, field, message, fix) for field in unknown)
    elif causes:
        yield from (manifest.finding("invalid", item["field"], item.get("message", "")[:1000], fix) for item in causes)
    else:
        yield manifest.finding("refused-by-cluster", "", str(error)[:1000], fix)
