"""Deployments, StatefulSets and DaemonSets as workloads."""

from collections.abc import Iterator

from django.db.models import Q

from colocation.core import objects
from colocation.core.proposals import Proposal
from colocation.core.summaries import KEY, ControllerColocation
from colocation.workloads.registry import Source, Workload
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import Object
from console.mirror.models import MirroredObject

KINDS = {kind.name: kind for kind in (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)}


def _workloads(cluster: Cluster, where: Q) -> Iterator[Workload]:
    found = MirroredObject.objects.filter(where, cluster=cluster, kind__in=KINDS, summary__has_key=KEY)
    for namespace, kind, name, added in found.values_list("namespace", "kind", "name", f"summary__{KEY}"):
        summary = ControllerColocation.read({KEY: added})
        yield Workload(namespace, kind, name, "", summary.replicas, summary.template)


def _propose(access: Access, cluster: Cluster, workload: Workload, edit: objects.Edit, link: str) -> Proposal:
    def with_notice(template: Object) -> list[Finding]:
        message = _(
            "Its pods are replaced, as its update strategy says. If Helm or GitOps owns it, make the change there too."
        )
        return [*(edit(template) or []), Finding(code="rollout", severity=Severity.INFO, message=message)]

    target = objects.Target(KINDS[workload.kind], workload.namespace, workload.name, ("spec", "template"))
    return objects.propose(
        access, cluster, target, with_notice, link=link, audited={"part": "spec.template"}, exists=True
    )


SOURCE = Source(tuple(KINDS), Role.OPERATOR, _workloads, _propose)
