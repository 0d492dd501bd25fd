"""A workload's class, priority, burst, memory QoS and pinning, to and from the marks on its pod template."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from django.utils.translation import gettext_lazy
from rest_framework import serializers

from colocation.core import fields, reclaimed
from colocation.core.dialects import ACK, OPEN_SOURCE, Dialect
from colocation.core.installation import Installation
from colocation.core.mirrored import POLICY_ANNOTATIONS, decoded
from colocation.core.pages import url_of
from colocation.core.proposals import Proposal
from colocation.core.qos_classes import BATCH, PINNED, PRIORITIES, QOS_LABEL, SCHEDULER, why_refused
from colocation.policy import known_settings
from colocation.policy.priority_tiers import require_priority_class, why_unserved
from colocation.profiles.matching import matching, profiles_in
from colocation.workloads.registry import Workload, source_of
from console.accounts.access import Access
from console.accounts.reserved_namespaces import why_reserved
from console.accounts.roles import Role
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import Conflict
from console.kube import pods
from console.kube.nested import mapping_at, put, text_at
from console.kube.objects import Object
from console.web.api.etags import require_unchanged, revision_of
from console.web.forms.serializers import Schema


class QosSchema(Schema):
    """What is left out stays as it is, and an empty value unsets."""

    qos = fields.qos_field()
    priority = fields.priority_field()
    koord_scheduler = serializers.BooleanField(
        label=gettext_lazy("Have koord-scheduler place its pods"),
        help_text=gettext_lazy("For load-aware placement and quotas. Pinning switches it on."),
        required=False,
    )
    cpu_burst = fields.optional_choice(
        gettext_lazy("CPU Burst"), known_settings.BURSTING.choices, gettext_lazy("If not set, the policy decides.")
    )
    memory_qos = fields.optional_choice(
        gettext_lazy("Memory QoS"),
        ["auto", "none", "default"],
        gettext_lazy("auto takes Koordinator's advised values."),
    )
    cpu_pinning = fields.optional_choice(
        gettext_lazy("CPU pinning"), [*OPEN_SOURCE.pinnings, *ACK.pinnings], gettext_lazy("It needs whole cores.")
    )
    numa_policy = fields.optional_choice(
        gettext_lazy("NUMA alignment"),
        ["BestEffort", "Restricted", "SingleNUMANode"],
        gettext_lazy("Keeps its CPUs, memory and GPUs close together."),
    )
    nearby_memory = fields.optional_choice(
        gettext_lazy("Nearby memory access"),
        known_settings.NEARBY_MEMORY.choices,
        gettext_lazy("On ACK, for pinned pods."),
    )


@dataclass(frozen=True)
class WorkloadQos:
    qos: str
    priority: str
    koord_scheduler: bool
    cpu_burst: str
    memory_qos: str
    cpu_pinning: str
    numa_policy: str
    nearby_memory: str

    @property
    def revision(self) -> str:
        return revision_of(vars(self))


def read(template: Object, dialect: Dialect) -> WorkloadQos:
    notes, by_profile = mapping_at(template, "metadata", "annotations"), reclaimed.is_reclaimed(template)
    return WorkloadQos(
        qos="BE" if by_profile else text_at(template, "metadata", "labels", QOS_LABEL),
        priority=BATCH if by_profile else text_at(template, "spec", "priorityClassName"),
        koord_scheduler=text_at(template, "spec", "schedulerName") == SCHEDULER,
        cpu_pinning=dialect.pinning_of(notes),
        numa_policy=text_at(decoded(notes.get(dialect.numa_note)), "numaTopologyPolicy"),
        **{name: text_at(decoded(notes.get(note)), "policy") for name, note in POLICY_ANNOTATIONS.items()},
    )


def propose(
    access: Access, site: Installation, workload: Workload, changes: dict[str, Any], revision: str = ""
) -> Proposal:
    access.require(Role.OPERATOR, site.cluster)
    site.require_installed()
    if workload.namespace == site.namespace and (workload.kind, workload.name) in [
        (row.kind, row.name) for row in site.addon.components
    ]:
        raise Conflict(
            _("This is a part of Koordinator, which cannot depend on itself. Change it in the plugin center.")
        )
    require_priority_class(site, changes.get("priority", ""))

    def edit(template: Object) -> list[Finding]:
        before = read(template, site.dialect)
        require_unchanged(revision, before.revision)
        wanted = replace(before, **changes)
        if site.scheduler and (wanted.qos in PINNED or wanted.numa_policy):
            wanted = replace(wanted, koord_scheduler=True)
        write(template, before, wanted, site.dialect)
        return [*_objections(site, workload, template, wanted), *_cautions(site, workload, template, wanted)]

    return source_of(workload).propose(access, site.cluster, workload, edit, url_of(site, "colocation-workloads"))


def write(template: Object, before: WorkloadQos, wanted: WorkloadQos, dialect: Dialect) -> None:
    """Only what differs."""
    changed = {name for name, value in vars(wanted).items() if value != getattr(before, name)}
    notes = mapping_at(template, "metadata", "annotations")
    new_notes: dict[str, str] = {}
    if changed & {"qos", "priority"}:
        # Koordinator turns cpu and memory into batch resources only in pods that a profile matches.
        by_profile = wanted.priority == BATCH
        put(template, ("metadata", "labels", reclaimed.LABEL), reclaimed.VALUE if by_profile else None)
        put(template, ("metadata", "labels", QOS_LABEL), None if by_profile else wanted.qos)
        put(template, ("spec", "priorityClassName"), None if by_profile else wanted.priority)
        put(template, ("spec", "priority"), None)
    if "koord_scheduler" in changed:
        put(template, ("spec", "schedulerName"), SCHEDULER if wanted.koord_scheduler else None)
    for name in changed & POLICY_ANNOTATIONS.keys():
        new_notes[POLICY_ANNOTATIONS[name]] = _with_key(
            notes.get(POLICY_ANNOTATIONS[name]), "policy", getattr(wanted, name)
        )
    if "numa_policy" in changed:
        new_notes[dialect.numa_note] = _with_key(notes.get(dialect.numa_note), "numaTopologyPolicy", wanted.numa_policy)
    if changed & {"cpu_pinning", "numa_policy"}:
        new_notes |= dialect.pinning_notes(notes, wanted.cpu_pinning, numa=bool(wanted.numa_policy))
    for key, text in new_notes.items():
        put(template, ("metadata", "annotations", key), text)


def _with_key(note: str | None, key: str, value: str) -> str:
    return json.dumps(decoded(note) | {key: value}) if value else ""


def _objections(site: Installation, workload: Workload, template: Object, wanted: WorkloadQos) -> Iterator[Finding]:
    def error(field: str, message: str) -> Finding:
        return Finding(code="pair-refused", field=field, message=message)

    dialect, cores = site.dialect, pods.reserved(mapping_at(template, "spec"), "cpu")
    if reason := why_refused(wanted.qos, wanted.priority if wanted.priority in PRIORITIES else ""):
        yield error("priority", reason)
    if (wanted.qos in PINNED or wanted.cpu_pinning) and (not cores or round(cores * 1000) % 1000):
        yield error(
            "qos" if wanted.qos in PINNED else "cpu_pinning",
            _("This needs a CPU request of whole cores, and its pods ask for %(cores)g.") % {"cores": cores},
        )
    if wanted.cpu_pinning not in ("", *dialect.pinnings):
        yield error("cpu_pinning", _("Choose one of %(allowed)s.") % {"allowed": ", ".join(dialect.pinnings)})
    elif wanted.cpu_pinning and dialect.scheduler and wanted.qos not in PINNED:
        yield error("cpu_pinning", _("Only LSR and LSE pods are pinned."))
    elif wanted.cpu_pinning and wanted.numa_policy and not dialect.scheduler:
        yield error("numa_policy", _("On ACK, NUMA alignment pins the CPUs itself. Choose one of the two."))
    if dialect.scheduler and not site.scheduler and (wanted.cpu_pinning or wanted.numa_policy):
        yield error(
            "cpu_pinning" if wanted.cpu_pinning else "numa_policy",
            _("This needs koord-scheduler, and the cluster has none."),
        )
    if wanted.koord_scheduler and not site.scheduler:
        yield error("koord_scheduler", _("This cluster has no koord-scheduler, so the pods would never be placed."))
    if wanted.nearby_memory and not dialect.is_ack:
        yield error("nearby_memory", _("Only ACK has this."))
    elif wanted.nearby_memory == "bestEffort" and not (wanted.cpu_pinning or wanted.numa_policy):
        yield error("nearby_memory", _("Only the memory of pinned pods is moved."))
    if wanted.qos == "BE" and workload.group == "headgroup":
        yield error("qos", _("A head that is throttled or evicted takes its whole Ray cluster with it."))


def _cautions(site: Installation, workload: Workload, template: Object, wanted: WorkloadQos) -> Iterator[Finding]:
    if (wanted.qos == "BE" or wanted.koord_scheduler) and (reason := why_reserved(site.cluster, workload.namespace)):
        message = _("Its pods would depend on Koordinator, and the cluster may depend on them.")
        yield Finding(code="system-workload", severity=Severity.WARNING, message=f"{reason} {message}")
    if wanted.cpu_burst not in ("", "none") and wanted.qos in (*PINNED, "BE"):
        yield Finding(code="ignored", severity=Severity.WARNING, message=_("CPU Burst skips LSE, LSR and BE pods."))
    if reason_unserved := why_unserved(site, wanted.priority):
        # With no profile, a pod of the mid tier keeps its ordinary resources.
        profiles = matching(profiles_in(site.cluster, workload.namespace), mapping_at(template, "metadata", "labels"))
        is_certain = wanted.priority == BATCH or profiles
        yield replace(reason_unserved, severity=Severity.ERROR if is_certain else Severity.WARNING)
