"""Colocation profiles: rules by which Koordinator's webhook gives new pods a class, a priority and a scheduler."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.utils.translation import gettext_lazy
from rest_framework import serializers

from colocation.core import fields, kinds, objects, reclaimed
from colocation.core.installation import Installation
from colocation.core.nodes import live_pods
from colocation.core.pages import url_of
from colocation.core.proposals import Preview, Proposal
from colocation.core.qos_classes import BATCH, MID, PINNED, PRIORITIES, QOS_CLASSES, SCHEDULER, TIER_LABEL, why_refused
from colocation.core.summaries import KEY, SpecSummary
from colocation.policy.priority_tiers import require_priority_class, why_unserved
from colocation.profiles.matching import selector_of
from console.accounts.access import Access
from console.accounts.reserved_namespaces import why_reserved
from console.accounts.roles import Role
from console.cluster_management.members import missing_namespaces, no_such_namespace
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import Conflict, Missing
from console.kube.kinds import NAMESPACE
from console.kube.nested import put, text_at
from console.kube.objects import Object
from console.kube.pods import NODE_TYPE_LABEL
from console.kube.selectors import Selector
from console.mirror.queries import rows
from console.operations.models import Operation
from console.web.api.etags import require_unchanged, revision_of
from console.web.forms.serializers import Schema

MOST_LISTED = 100
_SELECTORS = {"namespace_selector": "namespaceSelector", "pod_selector": "selector"}
_HEAD = {NODE_TYPE_LABEL: "head", "ray.io/is-ray-node": "yes"}
_RECLAIMED_WORKER = _HEAD | {NODE_TYPE_LABEL: "worker", reclaimed.LABEL: reclaimed.VALUE}


class ProfileSchema(Schema):
    namespace_selector = fields.SelectorField(
        label=gettext_lazy("Namespaces with these labels"),
        help_text=gettext_lazy("Empty for all. For one namespace, write kubernetes.io/metadata.name=its-name."),
    )
    pod_selector = fields.SelectorField(
        label=gettext_lazy("Pods with these labels"), help_text=gettext_lazy("As kubectl writes it: app=etl, tier!=web")
    )
    qos = fields.qos_field()
    priority = fields.priority_field()
    koord_scheduler = serializers.BooleanField(label=gettext_lazy("Have koord-scheduler place them"), default=False)
    probability = serializers.IntegerField(
        label=gettext_lazy("Share of the pods (%)"), min_value=0, max_value=100, default=100
    )


class NewProfileSchema(ProfileSchema):
    name = fields.name_field(
        gettext_lazy("Name"), help_text=gettext_lazy("Profiles apply in the order of their names.")
    )


@dataclass(frozen=True)
class ColocationProfile:
    name: str
    namespace_selector: str
    pod_selector: str
    qos: str
    priority: str
    koord_scheduler: bool
    probability: int
    managed: bool
    """The one behind the switch for reclaimed capacity."""
    revision: str


@dataclass(frozen=True)
class ProfilePreview(Preview):
    matched: int
    pods: list[str]


class _Pod(NamedTuple):
    namespace: str
    name: str
    labels: dict[str, str]
    tier: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def profiles_of(koordinator: Installation) -> list[ColocationProfile]:
    return [
        _described(row.name, SpecSummary.of(row).spec)
        for row in rows(koordinator.cluster, kinds.PROFILE.name).order_by("name")
    ]


def find_profile(koordinator: Installation, name: str) -> ColocationProfile:
    if (found := next((item for item in profiles_of(koordinator) if item.name == name), None)) is None:
        raise Missing(_("There is no profile called “%(name)s”.") % {"name": name})
    return found


def _described(name: str, spec: Object) -> ColocationProfile:
    share = str(spec.get("probability", 100)).removesuffix("%")
    return ColocationProfile(
        name=name,
        **{field: str(selector_of(spec.get(key))) for field, key in _SELECTORS.items()},
        qos=spec.get("qosClass", ""),
        priority=_priority_of(spec),
        koord_scheduler=spec.get("schedulerName") == SCHEDULER,
        probability=int(share) if share.isdecimal() else 100,
        managed=name == reclaimed.PROFILE_NAME,
        revision=revision_of(spec),
    )


def _priority_of(spec: Object) -> str:
    named = text_at(spec, "priorityClassName")
    return text_at(spec, "labels", TIER_LABEL) or named if named == reclaimed.CLASS_NAME else named


def _set_priority(spec: Object, priority: str) -> None:
    """The batch tier comes by its label, with a class that yields."""
    if priority == BATCH or spec.get("priorityClassName") == reclaimed.CLASS_NAME:
        put(spec, ("labels", TIER_LABEL), BATCH if priority == BATCH else None)
    put(spec, "priorityClassName", reclaimed.CLASS_NAME if priority == BATCH else priority)


def propose(
    access: Access,
    koordinator: Installation,
    name: str,
    values: Mapping[str, Any],
    *,
    exists: bool | None = None,
    revision: str = "",
) -> Proposal:
    """What the schema lacks, such as a patch, stays."""
    _require_not_managed(name)
    access.require(Role.OPERATOR, koordinator.cluster)
    require_priority_class(koordinator, values.get("priority", ""))
    matched = _matching_pods(koordinator, values["namespace_selector"], values["pod_selector"])

    def edit(spec: Object) -> list[Finding]:
        require_unchanged(revision, revision_of(spec))
        for field, key in _SELECTORS.items():
            put(spec, key, values[field].stored())
        if values.get("qos") or spec.get("qosClass") in QOS_CLASSES:
            put(spec, "qosClass", values.get("qos"))
        if values.get("priority") or _priority_of(spec) in PRIORITIES:
            _set_priority(spec, values.get("priority", ""))
        if values["koord_scheduler"] or spec.get("schedulerName") == SCHEDULER:
            put(spec, "schedulerName", SCHEDULER if values["koord_scheduler"] else None)
        put(spec, "probability", None if values["probability"] == 100 else values["probability"])
        return [
            *_objections(koordinator, spec),
            *_unserved(koordinator, spec, matched),
            *_absent_namespaces(koordinator, values["namespace_selector"]),
            *_reach(koordinator, values, matched),
        ]

    target, link = objects.Target(kinds.PROFILE, "", name), url_of(koordinator, "colocation-profiles")
    audited = {key: str(value) for key, value in values.items()}
    proposal = objects.propose(access, koordinator.cluster, target, edit, link=link, audited=audited, exists=exists)
    names = [str(pod) for pod in matched[:MOST_LISTED]]
    return replace(
        proposal, preview=ProfilePreview(proposal.preview.findings, proposal.preview.diff, len(matched), names)
    )


def delete(access: Access, koordinator: Installation, name: str) -> Operation:
    _require_not_managed(name)
    return objects.delete(
        access,
        koordinator.cluster,
        objects.Target(kinds.PROFILE, "", name),
        link=url_of(koordinator, "colocation-profiles"),
    )


def _matching_pods(koordinator: Installation, of_namespaces: Selector, of_pods: Selector) -> list[_Pod]:
    """The live pods that the selectors match. A profile changes only the pods that replace them."""
    pods = live_pods(koordinator.cluster).order_by("namespace", "name")
    pods_found = pods.values_list("namespace", "name", "labels", f"summary__{KEY}__priority")
    namespaces = _namespaces(koordinator, of_namespaces)
    return [pod for pod in map(_Pod._make, pods_found) if pod.namespace in namespaces and of_pods.matches(pod.labels)]


def _namespaces(koordinator: Installation, selector: Selector) -> set[str]:
    return {
        name
        for name, labels in rows(koordinator.cluster, NAMESPACE.name).values_list("name", "labels")
        if selector.matches(labels)
    }


def _require_not_managed(name: str) -> None:
    if name == reclaimed.PROFILE_NAME:
        raise Conflict(
            _("The console keeps this profile for the switch “reclaimed capacity”, and it cannot be changed.")
        )


def _objections(koordinator: Installation, spec: Object) -> Iterator[Finding]:
    if not spec.keys() - {*_SELECTORS.values(), "probability"}:
        yield Finding(code="required", field="qos", message=_("Choose a class, a priority or the scheduler."))
    if reason := why_refused(spec.get("qosClass", ""), _priority_of(spec)):
        yield Finding(code="pair-refused", field="priority", message=reason)
    if spec.get("schedulerName") == SCHEDULER and not koordinator.scheduler:
        message = _("This cluster has no koord-scheduler, so the pods would never be placed.")
        yield Finding(code="no-scheduler", field="koord_scheduler", message=message)
    if spec.get("qosClass") in PINNED:
        message = _("Koordinator will refuse every matching pod that does not request whole cores.")
        yield Finding(code="whole-cores", severity=Severity.WARNING, field="qos", message=message)


def _unserved(koordinator: Installation, spec: Object, matched: list[_Pod]) -> Iterator[Finding]:
    """Any profile moves a pod's resources to its tier, also one that leaves its priority alone."""
    given = _priority_of(spec)
    for tier in [given] if given else sorted({pod.tier for pod in matched} & {MID}):
        if reason := why_unserved(koordinator, tier):
            # Lending is one switch away, but the console sets up no mid tier.
            severity = Severity.ERROR if given == MID else Severity.WARNING
            yield replace(reason, severity=severity)


def _absent_namespaces(koordinator: Installation, selector: Selector) -> Iterator[Finding]:
    """Warnings, since a profile may be made before its namespace."""
    named = [name for item in selector if item.key == "kubernetes.io/metadata.name" for name in item.values]
    missing = missing_namespaces(koordinator.cluster, named)
    yield from (no_such_namespace(name, "namespace_selector", Severity.WARNING) for name in missing)
    if selector and not missing and not _namespaces(koordinator, selector):
        message = _("No namespace has these labels, so it matches no pod yet.")
        yield Finding(code="matches-nothing", severity=Severity.WARNING, field="namespace_selector", message=message)


def _reach(koordinator: Installation, values: Mapping[str, Any], matched: list[_Pod]) -> Iterator[Finding]:
    of_pods: Selector = values["pod_selector"]
    heads = [str(pod) for pod in matched if pod.labels.get(NODE_TYPE_LABEL) == "head"]
    is_batch = values.get("priority") == BATCH
    lent = [str(pod) for pod in matched if pod.labels.get(reclaimed.LABEL) == reclaimed.VALUE]
    if (values.get("qos") or values.get("priority")) and not is_batch and (lent or of_pods.matches(_RECLAIMED_WORKER)):
        message = _("It matches workers on reclaimed capacity, which may then displace other pods, or be refused.")
        fix = _("Add %(label)s to the pods' labels.") % {"label": f"{reclaimed.LABEL}!={reclaimed.VALUE}"}
        yield Finding(
            code="matches-reclaimed", severity=Severity.WARNING, message=message, fix=fix, evidence="\n".join(lent[:10])
        )
    if heads or of_pods.matches(_HEAD):
        risk = _("A head that is throttled or evicted takes its whole Ray cluster with it.")
        message = _("It matches Ray heads.") + (f" {risk}" if values.get("qos") == "BE" else "")
        fix = _("Add %(label)s to the pods' labels.") % {"label": f"{NODE_TYPE_LABEL}!=head"}
        yield Finding(
            code="matches-heads", severity=Severity.WARNING, message=message, fix=fix, evidence="\n".join(heads[:10])
        )
    reached = {pod.namespace for pod in matched} | (
        set() if of_pods else _namespaces(koordinator, values["namespace_selector"])
    )
    if system := sorted(name for name in reached if why_reserved(koordinator.cluster, name)):
        message = _("It matches pods of the system or of an add-on.")
        fix = _("Narrow it to your own namespaces.")
        yield Finding(
            code="matches-system", severity=Severity.WARNING, message=message, fix=fix, evidence=", ".join(system)
        )
