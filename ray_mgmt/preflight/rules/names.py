"""Names of objects and groups, and labels."""

import re
from collections import defaultdict
from collections.abc import Iterator

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.names import LABEL, SUBDOMAIN
from console.kube import kinds
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.ray_manifest import RayManifest, repeats

LONGEST_NAME = {
    kinds.RAY_CLUSTER.name: 53,
    kinds.RAY_JOB.name: 47,
    kinds.RAY_SERVICE.name: 47,
    kinds.SERVICE.name: 63,
    "RayCronJob": 36,
}
_LABEL_VALUE = re.compile(r"\A([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?\Z", re.ASCII)


def name_problem(name: str, longest: int) -> str | None:
    """The operator builds Service names from these, which is why they are stricter than most."""
    if len(name) > longest:
        return _("The name has %(length)d characters; the limit is %(limit)d.") % {
            "length": len(name),
            "limit": longest,
        }
    if not LABEL.match(name) or not name[0].isalpha():
        return _("Use lower-case letters, digits and hyphens. Begin with a letter, and do not end with a hyphen.")
    return None


def _usable(name: str, longest: int) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower()).lstrip("-0123456789")[:longest].rstrip("-")


def _renaming(code: str, place: ManifestField, message: str, longest: int) -> Finding:
    better = _usable(place.text, longest)
    fix = _("Call it “%(better)s”, for example.") if better else _("Choose another name.")
    return place.error(code, message, fix, place.set(better) if better else [], better=better)


def _name(subject: RayManifest) -> Iterator[Finding]:
    name, longest = subject.root.at("metadata", "name"), LONGEST_NAME.get(subject.kind)
    if not name:
        yield name.error("name-missing", _("Every object needs a name."), _("Add one."))
    elif longest and (problem := name_problem(name.text or "0", longest)):
        finding = _renaming("name-invalid", name, problem, longest)
        since = (1, 7) if subject.kind == "RayCronJob" else (1, 4)
        # A dot harms only the name of the head's Service.
        named_service = subject.kind == kinds.RAY_CLUSTER.name and subject.head.at("headService", "metadata", "name")
        works = LABEL.match(name.text.replace(".", "-") if named_service else name.text)
        tolerated = works and subject.kind != kinds.SERVICE.name and not subject.kuberay.since(*since)
        yield subject.refused(since, finding) if tolerated else finding
    elif not SUBDOMAIN.match(name.text):
        message = _("Use lower-case letters, digits, hyphens and dots, and quote a name that looks like a number.")
        yield _renaming("name-invalid", name, message, 253)


def _group_names(subject: RayManifest) -> Iterator[Finding]:
    names = [group["groupName"] for group in subject.workers]
    for name in names:
        # The operator lowers the case for the pod's name, and nothing else.
        if isinstance(name.value, str) and not (_LABEL_VALUE.match(name.text) and SUBDOMAIN.match(name.text.lower())):
            message = _(
                "A group's name goes into its pods' names and labels, which take up to 63 letters, digits, hyphens and "
                "dots. Every pod of this group would be rejected."
            )
            yield _renaming("group-name", name, message, 63)
        elif name.text == "headgroup":
            yield name.warning("group-name", _("This is the name of the head's own group."), _("Choose another name."))
    for name in repeats(names):
        message = _("Another group has this name. Both would count the same pods, and keep deleting each other's.")
        yield name.error("group-name", message, _("Choose another name."))


def _labels(subject: RayManifest) -> Iterator[Finding]:
    holders = [subject.root["metadata"], *subject.groups, *(item["metadata"] for item in subject.templates)]
    for label in (label for holder in holders for label in holder["labels"].entries()):
        prefix, slash, name = label.key.rpartition("/")
        good_key = name and _LABEL_VALUE.match(name) and (not slash or SUBDOMAIN.match(prefix))
        if not good_key or not _LABEL_VALUE.match(label.text):
            fix = _("Use up to 63 letters, digits, hyphens, underscores and dots, with a letter or digit at each end.")
            yield label.error("label-invalid", _("Kubernetes does not take this as a label."), fix)


def head_service_name(subject: RayManifest) -> str:
    """Of the Service that is named after the object itself, if there is one."""
    if (
        not subject.makes_cluster
        or subject.kind == "RayCronJob"
        or (subject.is_job and not subject.kuberay.since(1, 5))
    ):
        return ""
    chosen = subject.head.at("headService", "metadata", "name").text if subject.kind == kinds.RAY_CLUSTER.name else ""
    return chosen or f"{subject.manifest.name}-head-svc"


def service_clash(subject: RayManifest, other: str) -> Finding:
    message = _("%(other)s has the head Service %(service)s, which this one needs too. One would reach the wrong head.")
    name = subject.root.at("metadata", "name")
    return name.error("name-clash", message, _("Choose another name."), other=other, service=head_service_name(subject))


def clashes(subjects: list[RayManifest]) -> Iterator[Finding]:
    copies: defaultdict[tuple[str, str], list[ManifestField]] = defaultdict(list)
    services: dict[tuple[str, str], str] = {}
    for subject in (subject for subject in subjects if subject.manifest.name):
        metadata, title = subject.root["metadata"], str(subject.manifest)
        namespace, service = metadata["namespace"].text or "default", head_service_name(subject)
        copies[namespace, title].append(metadata["name"])
        if service and (first := services.setdefault((namespace, service), title)) != title:
            yield service_clash(subject, first)
    for *earlier, last in copies.values():
        if earlier:
            yield last.error("repeated", _("This object appears more than once."), _("Keep one of them."))


RULES = (_name, _group_names, _labels)
