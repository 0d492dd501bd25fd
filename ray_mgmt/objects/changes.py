"""What every change of a Ray object starts with: the permission check, the live object and the operation."""

from typing import Any

from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.core.messages import gettext as _
from console.core.problems import Conflict, asking_cluster
from console.kube.objects import Object, dig
from console.mirror.models import MirroredObject
from console.operations.models import Operation
from console.operations.procedures import Procedure
from ray_mgmt.core.live_object import Params, start_change
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.objects.queries import RayObject, no_such


def require_developer(ray: RayObject) -> None:
    ray.access.require(Role.DEVELOPER, ray.cluster, ray.row.namespace)


def read_live(ray: RayObject) -> Object:
    require_developer(ray)
    with asking_cluster(), client_for(ray.cluster) as client:
        obj = client.find(ray.workload.kind, ray.row.namespace, ray.row.name)
    if obj is None:
        raise no_such(ray.workload, ray.row.namespace, ray.row.name)
    if obj["metadata"]["uid"] != ray.row.uid:
        raise Conflict(_("It has been deleted and created again since you looked. Look at the new one first."))
    if "deletionTimestamp" in obj["metadata"]:
        raise Conflict(_("It is being deleted."))
    return obj


def owner_reference(obj: Object) -> Object | None:
    """The reference to the RayJob or RayService that a Ray cluster was made for."""
    owners = dig(obj, "metadata", "ownerReferences", default=[])
    return next((owner for owner in owners if owner.get("controller") and owner["kind"] in BY_KIND), None)


def owner_row(related: RelatedObjects) -> MirroredObject | None:
    """The RayJob or RayService that a Ray cluster was made for, from the mirror."""
    owners = MirroredObject.objects.filter(cluster=related.cluster, uid=related.row.parent_uid, kind__in=BY_KIND)
    return owners.defer("body").first() if related.row.parent_uid else None


def require_own(obj: Object) -> None:
    """Refuses a Ray cluster that belongs to a RayJob or a RayService."""
    if owner := owner_reference(obj):
        raise Conflict(_("This Ray cluster belongs to the %(kind)s %(name)s. Change that instead.") % owner)


def begin(
    ray: RayObject,
    procedure: Procedure[Params, Any],
    title: str,
    params: Params,
    *,
    role: Role = Role.DEVELOPER,
    **audited: Any,
) -> Operation:
    return start_change(ray.access, ray.cluster, ray.row, procedure, title, params, role=role, **audited)
