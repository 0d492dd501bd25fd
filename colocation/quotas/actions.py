"""Elastic quotas: a team is sure of its minimum, and may borrow what others leave, up to its maximum."""

import dataclasses
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext_lazy
from rest_framework import serializers

from colocation.core import fields, kinds, objects
from colocation.core.amounts import BATCH_RESOURCES, as_quantity, number
from colocation.core.installation import Installation
from colocation.core.pages import url_of
from colocation.core.proposals import Proposal
from colocation.core.summaries import QuotaSummary
from colocation.workloads.registry import workloads_of
from console.accounts.access import Access
from console.accounts.roles import Role
from console.cluster_management.members import no_such_namespace
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import Conflict, Missing, asking_cluster
from console.kube.kinds import NAMESPACE, POD, RAY_JOB
from console.kube.nested import put
from console.kube.objects import Object, dig
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.operations.models import Operation
from console.web.api.etags import require_unchanged, revision_of
from console.web.forms.serializers import LabelField, Schema

LABEL = "quota.scheduling.koordinator.sh/name"
RESOURCE_OF_FIELD = {
    "cpu": "cpu",
    "memory": "memory",
    "batch_cpu": BATCH_RESOURCES["cpu"],
    "batch_memory": BATCH_RESOURCES["memory"],
    "gpus": "nvidia.com/gpu",
}
TITLES = {
    "cpu": gettext_lazy("CPU"),
    "memory": gettext_lazy("Memory"),
    "batch_cpu": gettext_lazy("Reclaimed CPU"),
    "batch_memory": gettext_lazy("Reclaimed memory"),
    "gpus": gettext_lazy("GPUs"),
}
_LONGEST_LABEL = 63
_MOST_WAITING = 20
# The scheduler makes these itself, with no real bounds.
_BUILT_IN = ("koordinator-root-quota", "koordinator-system-quota", "koordinator-default-quota")


class QuotaSchema(Schema):
    def get_fields(self) -> dict[str, Any]:
        made = super().get_fields()
        for name in RESOURCE_OF_FIELD:
            for bound, label in (("min", gettext_lazy("Minimum")), ("max", gettext_lazy("Maximum"))):
                if name == "gpus":
                    made[f"{bound}_{name}"] = serializers.IntegerField(
                        label=label, required=False, min_value=0, max_value=10**6
                    )
                else:
                    made[f"{bound}_{name}"] = (fields.cpu_field if "cpu" in name else fields.memory_field)(
                        label, zero=True
                    )
        return made


class NewQuotaSchema(QuotaSchema):
    name = LabelField(
        label=gettext_lazy("Name"), help_text=gettext_lazy("With its namespace's name, it covers every pod there.")
    )
    namespace = LabelField(label=gettext_lazy("Namespace"))


@dataclass(frozen=True)
class QuotaLine:
    resource: str
    min: float
    max: float
    used: float

    def written(self, amount: float) -> str:
        """An amount as an exact quantity, so that a form that is left alone changes nothing."""
        if "memory" in self.resource and amount % 2**20:
            return f"{round(amount) // 10**6}M" if amount % 10**6 == 0 else str(round(amount))
        return as_quantity("memory" if "memory" in self.resource and amount else "cpu", amount)


@dataclass(frozen=True)
class Quota:
    namespace: str
    name: str
    lines: list[QuotaLine]
    """Only what has a maximum is counted. In cores, bytes and cards."""
    shared_with: list[str]
    revision: str
    waiting: list[str] = dataclasses.field(default_factory=list)
    """The first pods that the scheduler holds back for lack of room in it, as `namespace/name`."""
    waiting_count: int = 0

    def values(self) -> dict[str, Any]:
        """The bounds as QuotaSchema takes them."""
        return {
            f"{bound}_{line.resource}": line.written(amount)
            for line in self.lines
            if line.resource in RESOURCE_OF_FIELD
            for bound, amount in (("min", line.min), ("max", line.max))
        }


def quotas_of(cluster: Cluster, where: Q | None = None) -> list[Quota]:
    found = rows(cluster, kinds.QUOTA.name).filter(where or Q()).exclude(name__in=_BUILT_IN)
    return [_described(row) for row in found.order_by("namespace", "name")]


def find_quota(cluster: Cluster, namespace: str, name: str) -> Quota:
    for quota in quotas_of(cluster, Q(namespace=namespace, name=name)):
        return quota
    raise Missing(_("There is no quota called “%(name)s” in %(namespace)s.") % {"name": name, "namespace": namespace})


def with_waiting(access: Access, cluster: Cluster, quotas: list[Quota]) -> list[Quota]:
    """Adds the waiting pods that the caller may see, the oldest first."""
    unplaced = rows(cluster, POD.name).filter(access.visible(cluster.pk), node="", summary__phase="Pending")
    held_back = unplaced.filter(summary__trouble__evidence__iregex="insufficient (non-preemptible )?quotas")
    # A quota with its namespace's name covers that namespace, before one that only lists it.
    covering = {name: quota.name for quota in quotas for name in quota.shared_with}
    covering |= {quota.name: quota.name for quota in quotas if quota.name == quota.namespace}
    waiting = defaultdict[str, list[str]](list)
    columns = held_back.values_list("created_at", "namespace", "name", "labels", "summary__trouble__evidence")
    for _at, namespace, name, labels, said in sorted(columns, key=lambda row: row[:3]) if quotas else ():
        named = re.search(r"quotaName: ([a-z0-9.-]+)", said)
        waiting[named[1] if named else labels.get(LABEL) or covering.get(namespace, "")].append(f"{namespace}/{name}")
    return [
        dataclasses.replace(quota, waiting=waiting[quota.name][:_MOST_WAITING], waiting_count=len(waiting[quota.name]))
        for quota in quotas
    ]


def _described(row: MirroredObject) -> Quota:
    summary, names = QuotaSummary.of(row), {resource: name for name, resource in RESOURCE_OF_FIELD.items()}
    lines = [
        QuotaLine(
            names.get(resource, resource),
            *(_amount(quantities, resource) for quantities in (summary.min, summary.max, summary.used)),
        )
        for resource in sorted(summary.max, key=lambda resource: [*names, resource].index(resource))
    ]
    return Quota(row.namespace, row.name, lines, summary.namespaces, _revision(summary.as_json()))


def _revision(spec: Object) -> str:
    return revision_of(spec.get("min") or {}, spec.get("max") or {})


def _amount(quantities: Object, resource: str) -> float:
    return number(quantities.get(resource)) / (1000 if resource == BATCH_RESOURCES["cpu"] else 1)


def propose(
    access: Access,
    koordinator: Installation,
    namespace: str,
    name: str,
    values: Mapping[str, Any],
    *,
    exists: bool | None = None,
    revision: str = "",
) -> Proposal:
    """Resources that the schema lacks stay."""
    access.require(Role.OPERATOR, koordinator.cluster)
    koordinator.require_installed()

    def edit(spec: Object) -> list[Finding]:
        require_unchanged(revision, _revision(spec))
        for field, resource in RESOURCE_OF_FIELD.items():
            most, least = (values.get(f"{bound}_{field}", "") for bound in ("max", "min"))
            for bound, value in (("max", most), ("min", least if most == "" else least or 0)):
                in_thousandths = value != "" and resource == BATCH_RESOURCES["cpu"]
                put(spec, (bound, resource), str(round(number(value) * 1000) if in_thousandths else value))
        return list(_objections(koordinator, namespace, name, spec, values))

    target, link = objects.Target(kinds.QUOTA, namespace, name), url_of(koordinator, "colocation-quotas")
    return objects.propose(access, koordinator.cluster, target, edit, link=link, audited=dict(values), exists=exists)


class InUse(Conflict):
    code = "in_use"


def users_of(access: Access, koordinator: Installation, namespace: str, name: str) -> list[str]:
    """The workloads and unfinished jobs that name a quota, and then the pods that it counts."""
    access.require(Role.OPERATOR, koordinator.cluster)
    covered = {namespace} if name == namespace else set[str]()
    covered.update(*(quota.shared_with for quota in quotas_of(koordinator.cluster, Q(namespace=namespace, name=name))))
    users = [
        f"{item.kind} {item.namespace}/{item.name}"
        for item in workloads_of(koordinator.cluster, Q())
        if dig(item.template, "metadata", "labels", LABEL) == name
    ]
    jobs = rows(koordinator.cluster, RAY_JOB.name).exclude(status__in=["succeeded", "failed", "stopped"])
    users += [
        f"{RAY_JOB.name} {job_namespace}/{job}"
        for job_namespace, job, spec in jobs.values_list("namespace", "name", "body__spec")
        if json.dumps({LABEL: name})[1:-1] in json.dumps(spec)
    ]
    with asking_cluster(), client_for(koordinator.cluster) as client:
        pods = list(client.list(POD, selector=f"{LABEL}={name}")) if len(name) <= _LONGEST_LABEL else []
        pods += [pod for each in sorted(covered) for pod in client.list(POD, each, selector=f"!{LABEL}")]
    users += [
        "Pod {namespace}/{name}".format(**pod["metadata"])
        for pod in pods
        if dig(pod, "status", "phase") not in ("Succeeded", "Failed")
    ]
    return list(dict.fromkeys(users))


def delete(access: Access, koordinator: Installation, namespace: str, name: str, *, force: bool = False) -> Operation:
    if not force and (users := users_of(access, koordinator, namespace, name)):
        message = _("The quota %(name)s is in use by %(users)s. To delete it all the same, send force=true.")
        raise InUse(message % {"name": name, "users": ", ".join(users[:5]) + ("…" if users[5:] else "")})
    return objects.delete(
        access,
        koordinator.cluster,
        objects.Target(kinds.QUOTA, namespace, name),
        link=url_of(koordinator, "colocation-quotas"),
    )


def _objections(
    koordinator: Installation, namespace: str, name: str, spec: Object, values: Mapping[str, Any]
) -> Iterator[Finding]:
    if not rows(koordinator.cluster, NAMESPACE.name).filter(name=namespace).exists():
        yield no_such_namespace(namespace, "namespace")
    if (
        name in _BUILT_IN
        or rows(koordinator.cluster, kinds.QUOTA.name).filter(name=name).exclude(namespace=namespace).exists()
    ):
        yield Finding(
            code="name-taken",
            field="name",
            message=_("Pods name a quota without its namespace, and this name is taken."),
        )
    if not spec.get("max"):
        yield Finding(
            code="required", field="max_batch_cpu", message=_("Give at least one maximum. Only those are counted.")
        )
    for field in RESOURCE_OF_FIELD:
        least, most = (values.get(f"{bound}_{field}", "") for bound in ("min", "max"))
        if least != "" and (most == "" or number(least) > number(most)):
            yield Finding(
                code="invalid", field=f"max_{field}", message=_("A minimum needs a maximum that is at least as large.")
            )
    if koordinator.dialect.scheduler and not koordinator.scheduler:
        message = _("Only koord-scheduler enforces quotas, and this cluster has none.")
        yield Finding(code="no-scheduler", severity=Severity.WARNING, message=message)
