"""Refusing a developer more pods of an existing object, when their priority class is not allowed in its namespace."""

from collections.abc import Collection, Mapping
from typing import cast

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Refused, asking_cluster
from console.kube import kinds
from console.kube.objects import Object, controller_uid
from console.operations.models import Operation
from ray_mgmt.core.live_object import RayObjectParams
from ray_mgmt.core.worker_groups import desired, groups_by_name, is_autoscaled, size_of
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.priorities import Priorities


def check_new_pods(
    access: Access, cluster: Cluster, obj: Object, groups: Collection[str] | None = None
) -> list[Finding]:
    """Checks the priority classes of the groups whose pods a change starts.

    None stands for all groups, and for a job's submitter.
    """
    if access.can(Role.OPERATOR, cluster) or (groups is not None and not groups):
        return []
    priorities = Priorities(cluster, obj["metadata"]["namespace"])
    with asking_cluster(), client_for(cluster) as client:
        names = priorities.unallowed_classes(client, obj, groups)
    message = _(
        "This would start pods with the priority class %(name)s, which is not allowed in this namespace. "
        "Ask an operator to make this change, or to allow the class under Namespaces."
    )
    return [Finding(code="needs-operator", message=message % {"name": name}) for name in names]


def check_resize(
    access: Access, cluster: Cluster, obj: Object, sizes: Mapping[str, Mapping[str, int]]
) -> list[Finding]:
    """`sizes` are by group. They also go to a RayService's running clusters, which may have older templates."""
    if not sizes or access.can(Role.OPERATOR, cluster):
        return []
    findings: list[Finding] = []
    for item in (obj, *_clusters_of(cluster, obj)):
        groups, autoscaled = groups_by_name(item), is_autoscaled(item)
        growing = [name for name in sizes if name in groups and _grows(groups[name], sizes[name], autoscaled)]
        findings += check_new_pods(access, cluster, item, growing)
    return list(dict.fromkeys(findings))


def refuse_if_any(ray: RayObject, findings: list[Finding]) -> None:
    """The refusal goes to the audit log, as pre-flight's does."""
    if findings:
        ray.access.audit("needs.operator", str(ray.row), cluster=ray.cluster, namespace=ray.row.namespace, refused=True)
        raise Refused(findings)


def target_of(cluster: Cluster, operation: Operation) -> Object | None:
    """The live object that a retry of this operation would change."""
    params = cast(RayObjectParams, operation.params.open())
    with asking_cluster(), client_for(cluster) as client:
        return client.find(BY_KIND[params["kind"]].kind, operation.namespace, params["name"])


def _clusters_of(cluster: Cluster, obj: Object) -> list[Object]:
    if obj["kind"] != kinds.RAY_SERVICE.name:
        return []
    with asking_cluster(), client_for(cluster) as client:
        listed = client.list(kinds.RAY_CLUSTER, obj["metadata"]["namespace"])
        return [item for item in listed if controller_uid(item) == obj["metadata"]["uid"]]


def _grows(group: Object, size: Mapping[str, int], autoscaled: bool) -> bool:
    after = {**group, **size}
    if not autoscaled:
        return desired(after) > desired(group)
    # The replicas are the autoscaler's own, and are never written.
    after["replicas"] = size_of(group)["replicas"]
    return desired(after) > desired(group) or size_of(after)["maxReplicas"] > size_of(group)["maxReplicas"]
