"""Every way in which a manifest can get a priority class, against those that an operator has allowed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from django.utils.functional import cached_property

from colocation.core import reclaimed
from colocation.core.qos_classes import BATCH, TIER_LABEL
from colocation.priorities.actions import allowed_in
from colocation.profiles.matching import Profiles, classes_given, matching, profiles_in
from console.clusters.models import Cluster
from console.core.documents import Document
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube.client import Client
from console.kube.objects import Object, dig
from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.kueue import PRIORITY_CLASS_LABEL, PRIORITY_VALUES, priority_class
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.manifests import Manifest
from ray_mgmt.core.ray_manifest import RayManifest, ray_container
from ray_mgmt.defaults.queries import allowed_priorities
from ray_mgmt.preflight.planned_pods import (
    PlannedPod,
    dry_run_pod,
    planned_pods,
    pod_labels,
    role_labels,
    without_own_metadata,
)

# Volcano's, Kueue's and Koordinator's.
_LABELS = ("ray.io/priority-class-name", PRIORITY_CLASS_LABEL, TIER_LABEL)


@dataclass(frozen=True)
class Priorities:
    """What the developers of one namespace may use."""

    cluster: Cluster
    namespace: str

    @cached_property
    def _listed(self) -> list[str]:
        return allowed_in(self.cluster, self.namespace)

    @cached_property
    def _in_queues(self) -> list[str]:
        """The console's own WorkloadPriorityClasses, lowest first."""
        allowed = allowed_priorities(self.cluster, self.namespace)
        return [priority_class(priority) for priority in PRIORITY_VALUES if priority in allowed]

    @cached_property
    def _profiles(self) -> Profiles:
        # The console's own is written afresh before any object that needs it.
        own = {reclaimed.PROFILE_NAME: reclaimed.PROFILE_SPEC}
        return dict(sorted((profiles_in(self.cluster, self.namespace) | own).items()))

    def _allows(self, name: str) -> bool:
        return name in ("", reclaimed.CLASS_NAME, *self._listed)

    def _given(self, labels: dict[str, str]) -> dict[str, str]:
        return classes_given(matching(self._profiles, labels))

    def unallowed(self, manifests: list[Manifest]) -> list[Finding]:
        rays = [RayManifest(item, KubeRay()) for item in manifests if item.kind.name.startswith("Ray")]
        return [finding for ray in rays for finding in (*self._named(ray), *self._by_profile(ray))]

    def unallowed_classes(self, client: Client, obj: Object, names: Collection[str] | None = None) -> list[str]:
        """Those that new pods of a live object would get: in the named groups, or with None in any of its templates."""
        ray = RayManifest(Manifest(obj, Document(obj)), KubeRay())
        groups = [item for item in ray.groups if names is None or (item["groupName"].text or "headgroup") in names]
        submitters = [ray.submitter] if names is None else []
        found = {field.text for field in self._unallowed_fields(ray, groups, submitters)}
        found |= {name for _template, name, _profile in self._unallowed_profiles(ray, groups, submitters)}
        # The API server stores a template with no container, from which no pod can be planned.
        complete = all(item.at("spec", "containers", 0) for item in ray.templates)
        if not found and complete and all(map(ray_container, ray.groups)):
            templates = {group["template"].path for group in groups}
            pods = (pod for pod in planned_pods(ray, self.namespace) if names is None or pod.source.path in templates)
            found = {self._unallowed_by_webhook(client, pod, dry_run_pod(client, pod)[0]) for pod in pods} - {""}
        return sorted(found)

    def _named(self, ray: RayManifest) -> Iterator[Finding]:
        for field in self._unallowed_fields(ray, ray.groups, [ray.job["submitterPodTemplate"]]):
            message = _("An operator has not allowed the priority class %(name)s in this namespace.")
            if field.key == PRIORITY_CLASS_LABEL:
                fix = _("Use one of %(allowed)s, or ask an operator to allow it in the namespace's defaults.")
                allowed = ", ".join(self._in_queues)
                yield field.error("needs-operator", message, fix, field.remove(), name=field.text, allowed=allowed)
            # The system's classes are among the fields that always need an operator.
            elif not (field.key == "priorityClassName" and field.text.startswith("system-")):
                yield field.error("needs-operator", message, self._fix(), field.remove(), name=field.text)

    def _unallowed_fields(
        self, ray: RayManifest, groups: list[ManifestField], submitters: list[ManifestField]
    ) -> list[ManifestField]:
        templates = [*(group["template"] for group in groups), *submitters]
        labels = [item.at("metadata", "labels") for item in (ray.root, *templates)]
        labels += [group["labels"] for group in groups]
        fields = [template.at("spec", "priorityClassName") for template in templates]
        # The batch tier, as a label, only lowers a pod.
        fields += [held[key] for held in labels for key in _LABELS if (key, held[key].text) != (TIER_LABEL, BATCH)]
        return [field for field in fields if not self._allows_field(field)]

    def _allows_field(self, field: ManifestField) -> bool:
        if field.key == PRIORITY_CLASS_LABEL and field.text in map(priority_class, PRIORITY_VALUES):
            return field.text in self._in_queues
        return self._allows(field.text)

    def _by_profile(self, ray: RayManifest) -> Iterator[Finding]:
        for template, name, profile in self._unallowed_profiles(ray, ray.groups, [ray.submitter]):
            message = _(
                "Its pods' labels select the profile %(profile)s, which gives them the priority class "
                "%(name)s. An operator has not allowed that in this namespace."
            )
            yield template.error("needs-operator", message, self._fix(), name=name, profile=profile)

    def _unallowed_profiles(
        self, ray: RayManifest, groups: list[ManifestField], submitters: list[ManifestField]
    ) -> Iterator[tuple[ManifestField, str, str]]:
        """Template, class and profile. A class that a pod gets whatever its author writes is the operator's choice."""
        pods = [(group["template"], pod_labels(ray, group), role_labels(group)) for group in groups]
        for template in submitters:
            pods.append(
                (template, {label.key: label.text for label in template.at("metadata", "labels").entries()}, {})
            )
        for template, labels, unavoidable in pods:
            for name, profile in self._given(labels).items():
                if not self._allows(name) and name not in self._given(unavoidable):
                    yield template, name, profile

    def check_admitted(self, client: Client, planned: PlannedPod, admitted: PlannedPod) -> Iterator[Finding]:
        """After a dry run, for webhooks whose rules the console cannot read."""
        if name := self._unallowed_by_webhook(client, planned, admitted):
            message = _(
                "The cluster gives its pods the priority class %(name)s, for their labels or annotations. "
                "An operator has not allowed that in this namespace."
            )
            yield planned.source.error("needs-operator", message, self._fix(), name=name)

    def _unallowed_by_webhook(self, client: Client, planned: PlannedPod, admitted: PlannedPod) -> str:
        """The admitted pod's class, if it ranks above that of the same pod without its labels and annotations."""
        spec = admitted.obj["spec"]
        name: str = spec.get("priorityClassName", "")
        plain = without_own_metadata(planned)
        if self._allows(name) or name in self._given(plain.obj["metadata"]["labels"]):
            return ""
        if name == BATCH and reclaimed.is_reclaimed(planned.obj):
            return ""  # By the console's profile as an earlier release wrote it.
        return (
            name
            if spec.get("priority", 0) > dig(dry_run_pod(client, plain)[0].obj, "spec", "priority", default=0)
            else ""
        )

    def _fix(self) -> str:
        if not self._listed:
            return _("Do without it, or ask an operator to allow it under Namespaces.")
        fix = _("Use one of %(allowed)s, or ask an operator to allow it under Namespaces.")
        return fix % {"allowed": ", ".join(self._listed)}
