"""Ray's token authentication, which every new Ray cluster gets where its KubeRay and its Ray have it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from console.core import messages
from console.core.documents import Document
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube.nested import put
from console.kube.objects import Object, dig
from ray_mgmt.core.kuberay_version import KubeRay, Version, spelt, version_in
from ray_mgmt.core.manifest_field import ManifestField, warned
from ray_mgmt.core.manifests import ASSUMED_VERSION_ANNOTATION, Manifest
from ray_mgmt.core.ray_manifest import RayManifest, ray_container, ray_tag

KUBERAY_SINCE, RAY_SINCE = (1, 5, 1), (2, 52, 0)
AGENTS_SINCE = (2, 54)
_MODE_VARIABLE = "RAY_AUTH_MODE"
_CODE = "token-auth"


@dataclass(frozen=True)
class Authenticated:
    manifest: Manifest
    notes: list[Finding] = field(default_factory=list)
    opt_outs: list[Finding] = field(default_factory=list)
    """Errors, unless an operator asks."""


def has_token(obj: Object) -> bool:
    """Whether the Ray cluster that a RayCluster, RayJob or RayService describes refuses callers without a token."""
    subject = _subject_of(obj)
    asked = subject.cluster.at("authOptions", "mode").text == "token" or _has_own_token(subject)
    return asked and not _overrides(subject) and not _is_too_old(_ray_version(subject))


def is_version_assumed(obj: Object) -> bool:
    """If so, an older Ray in the image would ignore its token."""
    subject = _subject_of(obj)
    unchanged = subject.cluster["rayVersion"].text == spelt(RAY_SINCE)
    return bool(subject.annotations[ASSUMED_VERSION_ANNOTATION]) and unchanged and not _tagged_version(subject)


def with_token(subject: RayManifest, live: Object | None, crd_version: Callable[[], Version]) -> Authenticated:
    """`live` is the object that is being edited. That keeps the token it has, but gets none: its pods have started."""
    manifest, mode, version = subject.manifest, subject.cluster.at("authOptions", "mode"), _ray_version(subject)
    if not subject.makes_cluster or (live and not has_token(live)):
        return Authenticated(manifest)
    if has_token(manifest.obj) and mode.text != "disabled":
        return Authenticated(manifest)
    if _is_too_old(version) and not live:
        message = _("Ray %(version)s has no token authentication, so only the network can keep others out.")
        note = mode.info(_CODE, message, _("Use Ray 2.52.0 or later."), version=spelt(version))
        # A rayVersion that nothing confirms may be left over from a sample.
        return Authenticated(manifest, [note if _tagged_version(subject) else warned(note)])
    if not live and (not subject.kuberay.since(*KUBERAY_SINCE) or () < crd_version() < KUBERAY_SINCE):
        message = _("This KubeRay cannot give Ray a token, so only the network can keep others out.")
        fix = _("Upgrade KubeRay and its CRDs to 1.5.1 or later.")
        return Authenticated(manifest, [mode.info(_CODE, message, fix)])
    if switches := [*_overrides(subject), *([mode] if mode.text == "disabled" or _is_too_old(version) else [])]:
        message = _("Only an operator may %(what)s.") % {"what": _("turn token authentication off")}
        fix = _("Remove it, or ask an operator of this cluster to apply it.")
        return Authenticated(manifest, [], [place.error("needs-operator", message, fix) for place in switches])
    # A value of the wrong shape is for the rules and the API server to name.
    options, notes = subject.cluster["authOptions"].value, subject.annotations.value
    if mode or not all(isinstance(mapping, dict | None) for mapping in (options, notes)):
        return Authenticated(manifest)
    return _turned_on(subject, _subject_of(live).cluster["authOptions"].value if live else None)


def _turned_on(subject: RayManifest, kept: Object | None) -> Authenticated:
    obj, version, stated = copy.deepcopy(subject.manifest.obj), _ray_version(subject), subject.cluster["rayVersion"]
    spec = dig(obj, *subject.cluster.path)
    spec["authOptions"] = {**(spec.get("authOptions") or kept or {}), "mode": "token"}
    message = _("Token authentication is turned on, so Ray's Dashboard and Jobs API refuse callers without its token.")
    fix = _("The console and the cluster's own pods have it. Other programs find it in the Ray cluster's Secret.")
    if version and version < AGENTS_SINCE:
        agents = _("Before Ray 2.54, the agent on each pod takes jobs without the token. Only the network guards it.")
        message = messages.join(message, agents)
        fix = _("Use Ray 2.54 or later, unless this cluster enforces NetworkPolicies.")
    notes = [subject.cluster["authOptions"].info(_CODE, message, fix)]
    # The operator refuses a token unless this field says that Ray can use one.
    if version_in(stated.text) < RAY_SINCE:
        spec["rayVersion"] = spelt(version or RAY_SINCE)
    if not version:
        put(obj, ("metadata", "annotations", ASSUMED_VERSION_ANNOTATION), "true")
        message = _("Nothing says which Ray the image has, so 2.52.0 is assumed. An older one ignores its token.")
        notes.append(stated.info(_CODE, message, _("State the image's version of Ray.")))
    return Authenticated(replace(subject.manifest, obj=obj), notes)


def _subject_of(obj: Object) -> RayManifest:
    return RayManifest(Manifest(obj, Document(obj)), KubeRay())


def _tagged_version(subject: RayManifest) -> Version:
    return version_in(ray_tag(ray_container(subject.head)["image"]))


def _ray_version(subject: RayManifest) -> Version:
    """Empty if nothing says. KubeRay runs no Ray before 2, so such a number is an image's own."""
    stated = version_in(subject.cluster["rayVersion"].text)
    # One of Ray's own images that has no version, such as `latest`, is never an old one.
    oldest = RAY_SINCE if ray_tag(ray_container(subject.head)["image"]) else (2,)
    return _tagged_version(subject) or (stated if stated >= oldest else ())


def _is_too_old(version: Version) -> bool:
    return bool(version) and version < RAY_SINCE


def _has_own_token(subject: RayManifest) -> bool:
    """A worker's `envFrom` may well bring the variable."""

    def asks(group: ManifestField) -> bool:
        return ray_container(group)["env"].named(_MODE_VARIABLE)["value"].text.lower() == "token"

    return asks(subject.head) and all(asks(group) or ray_container(group)["envFrom"] for group in subject.workers)


def _overrides(subject: RayManifest) -> list[ManifestField]:
    """From 1.6 the operator leaves a container's own variable as it is."""
    variables = (item for group in subject.groups for item in ray_container(group)["env"])
    return [item for item in variables if item["name"].text == _MODE_VARIABLE and item["value"].text.lower() != "token"]
