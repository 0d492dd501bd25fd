"""A Ray manifest with shortcuts to its head, worker groups and versions, as the pre-flight rules read it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from django.utils.functional import cached_property

from console.core.documents import Document
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import Object
from ray_mgmt.core.kuberay_version import KubeRay, Version, format_version, version_in
from ray_mgmt.core.kueue import DEFAULT_QUEUE, QUEUE_NAME_LABEL
from ray_mgmt.core.kueue_setup import QUEUED_KINDS, KueueSetup
from ray_mgmt.core.manifest_field import ManifestField, error_if
from ray_mgmt.core.manifests import Manifest
from ray_mgmt.core.specs import CLUSTER_SPEC_KEYS

CHECKED_RAY = (2, 52, 99)
"""Ray's own rules are those of 2.52. What a later Ray may have come to accept is only a warning there."""
_UNSEEN_KUEUE = KueueSetup()
_RAY_IMAGE = re.compile(r"(?:\A|/)(?:rayproject|anyscale)/ray(?:-ml|-llm)?(?::([^@]+))?(?:@|\Z)")


@dataclass(frozen=True)
class RayManifest:
    manifest: Manifest
    kuberay: KubeRay
    kueue: KueueSetup = _UNSEEN_KUEUE

    @classmethod
    def of(cls, obj: Object) -> Self:
        """For reading an object, where KubeRay's version does not matter."""
        return cls(Manifest(obj, Document(obj)), KubeRay())

    @cached_property
    def root(self) -> ManifestField:
        return self.manifest.root

    @property
    def kind(self) -> str:
        return self.manifest.kind.name

    @property
    def annotations(self) -> ManifestField:
        return self.root.at("metadata", "annotations")

    @property
    def labels(self) -> ManifestField:
        return self.root.at("metadata", "labels")

    @property
    def queue(self) -> str:
        """The LocalQueue of Kueue's in which it would wait. Empty for none."""
        if not (self.kueue.manages and self.kind in QUEUED_KINDS and self.makes_cluster):
            return ""
        return self.labels[QUEUE_NAME_LABEL].text or (DEFAULT_QUEUE if self.kueue.default_queue else "")

    @cached_property
    def job(self) -> ManifestField:
        """A job's spec; empty for other kinds. The same goes for `service` and `cluster`."""
        spec = self.root["spec"]
        return (
            spec["jobTemplate"]
            if self.kind == kinds.RAY_CRON_JOB.name
            else _only_if(self.kind == kinds.RAY_JOB.name, spec)
        )

    @cached_property
    def service(self) -> ManifestField:
        return _only_if(self.kind == kinds.RAY_SERVICE.name, self.root["spec"])

    @cached_property
    def serve_config(self) -> ManifestField:
        """Empty if it cannot be read, which has a finding of its own."""
        return self.service["serveConfigV2"].embedded()

    @cached_property
    def cluster(self) -> ManifestField:
        return _only_if(self.kind in CLUSTER_SPEC_KEYS, self.root.at("spec", *CLUSTER_SPEC_KEYS.get(self.kind, [])))

    @property
    def is_job(self) -> bool:
        return self.kind in (kinds.RAY_JOB.name, kinds.RAY_CRON_JOB.name)

    @property
    def makes_cluster(self) -> bool:
        return bool(self.head) and not self.job["clusterSelector"]

    @property
    def mode(self) -> str:
        return self.job["submissionMode"].text or "K8sJobMode"

    @property
    def submitter(self) -> ManifestField:
        return _only_if(self.mode == "K8sJobMode", self.job["submitterPodTemplate"])

    @property
    def submits_by_shell(self) -> bool:
        """Whether the operator pastes the job's texts into a bash script."""
        own_command = self.submitter.at("spec", "containers", 0, "command")
        return self.kuberay.since(1, 3) and self.mode in ("K8sJobMode", "SidecarMode") and not own_command

    @cached_property
    def head(self) -> ManifestField:
        return self.cluster["headGroupSpec"]

    @cached_property
    def workers(self) -> list[ManifestField]:
        return [group for group in self.cluster["workerGroupSpecs"] if isinstance(group.value, dict)]

    @cached_property
    def groups(self) -> list[ManifestField]:
        return [self.head, *self.workers] if isinstance(self.head.value, dict) else self.workers

    @cached_property
    def templates(self) -> list[ManifestField]:
        return list(filter(None, [*(group["template"] for group in self.groups), self.submitter]))

    @property
    def autoscaling(self) -> bool:
        return self.cluster["enableInTreeAutoscaling"].value is True

    @cached_property
    def head_env(self) -> ManifestField:
        return ray_container(self.head)["env"]

    @cached_property
    def autoscaler_v2(self) -> bool:
        by_variable = self.head_env.named("RAY_enable_autoscaler_v2")["value"].text in ("1", "true")
        return by_variable or self.cluster.at("autoscalerOptions", "version").text == "v2"

    @cached_property
    def ray_version(self) -> Version:
        """From the head's image, or else from `rayVersion`. Empty if neither gives it."""
        return version_in(ray_tag(ray_container(self.head)["image"]) or self.cluster["rayVersion"].text)

    @property
    def newer_ray(self) -> bool:
        return self.ray_version > CHECKED_RAY

    def refused(self, since: Version, finding: Finding) -> Finding:
        """For what the operator refuses from a version on. Before it, that is a warning."""
        applies = self.kuberay.since(*since)
        outcome = _("KubeRay %(version)s refuses this.") if applies else _("KubeRay refuses this from %(since)s on.")
        outcome %= {"version": self.kuberay, "since": format_version(since)}
        return error_if(applies, replace(finding, message=f"{finding.message} {outcome}"))

    def needs_ray(self, least: Version, what: str, since: Version) -> Iterator[Finding]:
        """The operator goes by `rayVersion` here, and never by the image."""
        stated = self.cluster["rayVersion"]
        if version_in(stated.text) < least:
            message = _("%(what)s needs a rayVersion of %(least)s or later.")
            fix = _("Use such an image, and state its version in rayVersion.")
            patch = stated.set(format_version(self.ray_version)) if self.ray_version >= least else []
            yield self.refused(
                since, stated.error("ray-version", message, fix, patch, what=what, least=format_version(least))
            )

    def managed(self, items: ManifestField, taken: set[str]) -> Iterator[Finding]:
        """For variables, mounts, volumes and containers that KubeRay 1.7 adds itself, by name or by path."""
        for item in items:
            if taken & {item["name"].text, item["mountPath"].text}:
                finding = item.error("managed", _("The operator sets this itself."), _("Remove it."), item.remove())
                yield self.refused((1, 7), finding)

    def gated(self, field: ManifestField, gate: str) -> Iterator[Finding]:
        """A finding if `field` needs a feature gate that is off. Only a warning if the gates cannot be seen."""
        if not self.kuberay.gate(gate):
            seen = self.kuberay.gates is not None
            message = (
                _("This needs the operator's feature gate %(gate)s, which is off.")
                if seen
                else _("This needs the operator's feature gate %(gate)s, which is off by default.")
            )
            fix = _("Switch the gate on in KubeRay's settings, or do without this.")
            yield error_if(seen, field.error("feature-gate", message, fix, gate=gate))


Rule = Callable[[RayManifest], Iterable[Finding]]


def _only_if(condition: bool, field: ManifestField) -> ManifestField:
    return field if condition else replace(field, value=None)


def ray_container(group: ManifestField) -> ManifestField:
    return group.at("template", "spec", "containers", 0)


def containers(template: ManifestField) -> list[ManifestField]:
    return [*template.at("spec", "initContainers"), *template.at("spec", "containers")]


def ray_tag(image: ManifestField) -> str:
    """The tag of one of Ray's own images, also behind a mirror. Another image's tag says nothing about Ray."""
    found = _RAY_IMAGE.search(image.text)
    return (found[1] or ("" if "@" in image.text else "latest")) if found else ""


def version_in_tag(image: str) -> str:
    """The Ray version in the tag of an image called ray. Another image's tag is its own version."""
    found = re.search(r"(?:\A|/)ray(?:-ml|-llm)?:(\d+\.\d+\.\d+)[^:/]*\Z", image.partition("@")[0])
    return found[1] if found else ""


def starting_pods(group: ManifestField) -> int:
    """How many pods the group begins with."""
    if group.key == "headGroupSpec":
        return 1
    most = group["maxReplicas"].number if group["maxReplicas"].is_number else 2**31
    replicas = min(max(group["replicas"].number, group["minReplicas"].number), most)
    return 0 if group["suspend"] else int(max(replicas, 0)) * int(max(group["numOfHosts"].number, 1))


def repeated_fields(fields: Iterable[ManifestField]) -> Iterator[ManifestField]:
    """The fields whose value an earlier one had too."""
    seen = set()
    for field in fields:
        if field.spelling in seen:
            yield field
        elif field.spelling:
            seen.add(field.spelling)
