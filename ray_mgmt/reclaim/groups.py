"""Ray's groups as colocation's workloads, so that its pages can change their templates, and the reclaimed switch."""

from collections.abc import Callable, Iterator, Sequence

from django.db.models import Q

from colocation.core.installation import Installation
from colocation.core.mirrored import trimmed_template
from colocation.core.objects import Edit
from colocation.core.proposals import Preview, Proposal, refuse_errors
from colocation.workloads.registry import Source, Workload
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Conflict, Missing
from console.kube import kinds
from console.kube.nested import made_at
from console.kube.objects import Object
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.web.api.etags import require_unchanged, revision_of
from ray_mgmt.changes import editing
from ray_mgmt.core import reclaimed, specs, worker_groups
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.worker_groups import cluster_spec, group_of
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.reclaimed_capacity import placement_on

_KINDS = (kinds.RAY_CLUSTER.name, kinds.RAY_SERVICE.name)
_HEAD = "headgroup"


def propose_switch(ray: RayObject, name: str, *, on: bool, revision: str = "") -> Proposal:
    if ray.row.kind not in _KINDS:
        raise Conflict(_("A job cannot be changed. Clone it, and use the switch there."))

    def change(edited: Object) -> None:
        require_unchanged(revision, revision_of(reclaimed.is_reclaimed(group_of(edited, name))))
        spec = cluster_spec(edited)
        reclaimed.switch(spec, group_of(edited, name), on=on)
        reclaimed.name_scheduler(spec, placement_on(Installation(ray.cluster), edited))

    return _propose(ray, change)


def _propose(ray: RayObject, change: Callable[[Object], Sequence[Finding] | None]) -> Proposal:
    live = editing.editable(ray)
    edited = clean_manifest(live)
    refuse_errors(findings := list(change(edited) or []))
    review = editing.review(ray, live, editing.as_manifest(edited))
    return Proposal(Preview([*findings, *review.findings], review.diff), lambda: editing.apply(ray, review))


def _propose_edit(access: Access, cluster: Cluster, workload: Workload, edit: Edit, link: str) -> Proposal:
    ray = RayObject.find(access, cluster, BY_KIND[workload.kind], workload.namespace, workload.name)

    def change(edited: Object) -> Sequence[Finding] | None:
        for _path, group in specs.groups(edited):
            if group.get("groupName", _HEAD) == workload.group:
                was_reclaimed, findings = reclaimed.is_reclaimed(group), edit(made_at(group, "template"))
                if reclaimed.is_reclaimed(group) != was_reclaimed:
                    reclaimed.switch(cluster_spec(edited), group, on=not was_reclaimed)
                return findings
        raise Missing(_("It has no worker group called “%(name)s”.") % {"name": workload.group})

    return _propose(ray, change)


def _workloads(cluster: Cluster, where: Q) -> Iterator[Workload]:
    services = rows(cluster, kinds.RAY_SERVICE.name).values("uid")
    for row in MirroredObject.objects.filter(where, cluster=cluster, kind__in=_KINDS).exclude(parent_uid__in=services):
        for _path, group in specs.groups(row.body):
            name = str(group.get("groupName", _HEAD))
            replicas = 0 if row.status == "suspended" else 1 if name == _HEAD else worker_groups.desired(group)
            yield Workload(row.namespace, row.kind, row.name, name, replicas, trimmed_template(group.get("template")))


def _owners(cluster: Cluster) -> dict[tuple[str, str], str]:
    """The RayService of each Ray cluster that has one. Its clusters are replaced, so it counts as the workload."""
    services = dict(rows(cluster, kinds.RAY_SERVICE.name).values_list("uid", "name"))
    made = (
        rows(cluster, kinds.RAY_CLUSTER.name)
        .filter(parent_uid__in=services)
        .values_list("namespace", "name", "parent_uid")
    )
    return {(namespace, f"RayCluster/{name}"): f"RayService/{services[uid]}" for namespace, name, uid in made}


SOURCE = Source(_KINDS, Role.DEVELOPER, _workloads, _propose_edit, _owners)
