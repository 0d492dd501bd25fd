"""Reads and writes a workload's QoS class, priority, CPU Burst, memory QoS and pinning on its pod template."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from django.utils.translation import gettext_lazy
from rest_framework import serializers

from colocation.core import fields, reclaimed
from colocation.core.dialects import ACK, OPEN_SOURCE, Dialect
from colocation.core.installation import Installation
from colocation.core.mirrored import POLICY_ANNOTATIONS, json_object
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

    @property
    def needs_koordinator(self) -> bool:
        """Whether anything of Koordinator's is set. A priority class may be anyone's."""
        return self.priority in PRIORITIES or any(vars(replace(self, priority="")).values())


def read(template: Object, dialect: Dialect) -> WorkloadQos:
    annotations, by_profile = mapping_at(template, "metadata", "annotations"), reclaimed.is_reclaimed(template)
    return WorkloadQos(
        qos="BE" if by_profile else text_at(template, "metadata", "labels", QOS_LABEL),
        priority=BATCH if by_profile else text_at(template, "spec", "priorityClassName"),
        koord_scheduler=text_at(template, "spec", "schedulerName") == SCHEDULER,
        cpu_pinning=dialect.pinning_of(annotations),
        numa_policy=text_at(json_object(annotations.get(dialect.numa_annotation)), "numaTopologyPolicy"),
        **{
            name: text_at(json_object(annotations.get(annotation)), "policy")
            for name, annotation in POLICY_ANNOTATIONS.items()
        },
    )


def propose(
    access: Access, koordinator: Installation, workload: Workload, changes: dict[str, Any], revision: str = ""
) -> Proposal:
    access.require(Role.OPERATOR, koordinator.cluster)
    # What Koordinator has left behind may be unset once it is gone.
    held = read(workload.template, koordinator.dialect)
    if any(value and value != getattr(held, name) for name, value in changes.items()):
        koordinator.require_installed()
    if workload.namespace == koordinator.namespace and (workload.kind, workload.name) in [
        (row.kind, row.name) for row in koordinator.addon.components
    ]:
        raise Conflict(
            _("This is a part of Koordinator, which cannot depend on itself. Change it in the plugin center.")
        )
    require_priority_class(koordinator, changes.get("priority", ""))

    def edit(template: Object) -> list[Finding]:
        before = read(template, koordinator.dialect)
        require_unchanged(revision, before.revision)
        desired = replace(before, **changes)
        if koordinator.scheduler and (desired.qos in PINNED or desired.numa_policy):
            desired = replace(desired, koord_scheduler=True)
        write(template, before, desired, koordinator.dialect)
        return [
            *_objections(koordinator, workload, template, desired),
            *_warnings(koordinator, workload, template, desired),
        ]

    return source_of(workload).propose(
        access, koordinator.cluster, workload, edit, url_of(koordinator, "colocation-workloads")
    )


def write(template: Object, before: WorkloadQos, desired: WorkloadQos, dialect: Dialect) -> None:
    """Writes into the template the settings that differ from `before`."""
    changed = {name for name, value in vars(desired).items() if value != getattr(before, name)}
    annotations = mapping_at(template, "metadata", "annotations")
    new_annotations: dict[str, str] = {}
    if changed & {"qos", "priority"}:
        # Koordinator turns cpu and memory into batch resources only in pods that a profile matches.
        by_profile = desired.priority == BATCH
        put(template, ("metadata", "labels", reclaimed.LABEL), reclaimed.VALUE if by_profile else None)
        put(template, ("metadata", "labels", QOS_LABEL), None if by_profile else desired.qos)
        put(template, ("spec", "priorityClassName"), None if by_profile else desired.priority)
        put(template, ("spec", "priority"), None)
    if "koord_scheduler" in changed:
        put(template, ("spec", "schedulerName"), SCHEDULER if desired.koord_scheduler else None)
    for name in changed & POLICY_ANNOTATIONS.keys():
        new_annotations[POLICY_ANNOTATIONS[name]] = _with_key(
            annotations.get(POLICY_ANNOTATIONS[name]), "policy", getattr(desired, name)
        )
    if "numa_policy" in changed:
        new_annotations[dialect.numa_annotation] = _with_key(
            annotations.get(dialect.numa_annotation), "numaTopologyPolicy", desired.numa_policy
        )
    if changed & {"cpu_pinning", "numa_policy"}:
        new_annotations |= dialect.pinning_annotations(annotations, desired.cpu_pinning, numa=bool(desired.numa_policy))
    for key, text in new_annotations.items():
        put(template, ("metadata", "annotations", key), text)


def _with_key(annotation: str | None, key: str, value: str) -> str:
    return json.dumps(json_object(annotation) | {key: value}) if value else ""


def _objections(
    koordinator: Installation, workload: Workload, template: Object, desired: WorkloadQos
) -> Iterator[Finding]:
    def error(field: str, message: str) -> Finding:
        return Finding(code="pair-refused", field=field, message=message)

    dialect, cores = koordinator.dialect, pods.reserved(mapping_at(template, "spec"), "cpu")
    if reason := why_refused(desired.qos, desired.priority if desired.priority in PRIORITIES else ""):
        yield error("priority", reason)
    if (desired.qos in PINNED or desired.cpu_pinning) and (not cores or round(cores * 1000) % 1000):
        yield error(
            "qos" if desired.qos in PINNED else "cpu_pinning",
            _("This needs a CPU request of whole cores, and its pods ask for %(cores)g.") % {"cores": cores},
        )
    if desired.cpu_pinning not in ("", *dialect.pinnings):
        yield error("cpu_pinning", _("Choose one of %(allowed)s.") % {"allowed": ", ".join(dialect.pinnings)})
    elif desired.cpu_pinning and dialect.scheduler and desired.qos not in PINNED:
        yield error("cpu_pinning", _("Only LSR and LSE pods are pinned."))
    elif desired.cpu_pinning and desired.numa_policy and not dialect.scheduler:
        yield error("numa_policy", _("On ACK, NUMA alignment pins the CPUs itself. Choose one of the two."))
    if dialect.scheduler and not koordinator.scheduler and (desired.cpu_pinning or desired.numa_policy):
        yield error(
            "cpu_pinning" if desired.cpu_pinning else "numa_policy",
            _("This needs koord-scheduler, and the cluster has none."),
        )
    if desired.koord_scheduler and not koordinator.scheduler:
        yield error("koord_scheduler", _("This cluster has no koord-scheduler, so the pods would never be placed."))
    if desired.nearby_memory and not dialect.is_ack:
        yield error("nearby_memory", _("Only ACK has this."))
    elif desired.nearby_memory == "bestEffort" and not (desired.cpu_pinning or desired.numa_policy):
        yield error("nearby_memory", _("Only the memory of pinned pods is moved."))
    if desired.qos == "BE" and workload.group == "headgroup":
        yield error("qos", _("A head that is throttled or evicted takes its whole Ray cluster with it."))


def _warnings(
    koordinator: Installation, workload: Workload, template: Object, desired: WorkloadQos
) -> Iterator[Finding]:
    if (desired.qos == "BE" or desired.koord_scheduler) and (
        reason := why_reserved(koordinator.cluster, workload.namespace)
    ):
        message = _("Its pods would depend on Koordinator, and the cluster may depend on them.")
        yield Finding(code="system-workload", severity=Severity.WARNING, message=f"{reason} {message}")
    if desired.cpu_burst not in ("", "none") and desired.qos in (*PINNED, "BE"):
        yield Finding(code="ignored", severity=Severity.WARNING, message=_("CPU Burst skips LSE, LSR and BE pods."))
    if reason_unserved := why_unserved(koordinator, desired.priority):
        # With no profile, a pod of the mid tier keeps its ordinary resources.
        profiles = matching(
            profiles_in(koordinator.cluster, workload.namespace), mapping_at(template, "metadata", "labels")
        )
        is_certain = desired.priority == BATCH or profiles
        yield replace(reason_unserved, severity=Severity.ERROR if is_certain else Severity.WARNING)
