"""The bulk actions of the lists of Ray objects."""

from functools import partial

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.messages import ngettext
from console.core.problems import Conflict
from console.operations.bulk import Rows, Verb
from console.operations.models import Operation
from ray_mgmt.changes import deletion, stop_and_rerun, suspension
from ray_mgmt.core.dependents import NamespaceObjects
from ray_mgmt.core.workloads import RAY_JOBS, RAY_SERVICES, WORKLOADS
from ray_mgmt.objects.changes import require_developer
from ray_mgmt.objects.queries import RayObject


def _suspend(ray: RayObject) -> Operation:
    require_developer(ray)
    if not suspension.why_not(ray.row.body, suspend=True) and suspension.needs_shutdown(ray.row.body):
        raise Conflict(_("Suspend this job by itself, since that also has its cluster deleted when it ends."))
    return suspension.suspend(ray)


def _counted(plural: str, count: int) -> str:
    return {
        "rayjobs": ngettext("%(count)d job", "%(count)d jobs", count),
        "rayclusters": ngettext("%(count)d Ray cluster", "%(count)d Ray clusters", count),
        "rayservices": ngettext("%(count)d Ray service", "%(count)d Ray services", count),
    }[plural] % {"count": count}


def ray_rows(access: Access, cluster: Cluster, plural: str) -> Rows[RayObject]:
    workload, verbs = WORKLOADS[plural], {}
    cache: dict[str, NamespaceObjects] = {}

    def delete(ray: RayObject) -> Operation:
        plan = deletion.plan_deletion(access, cluster, workload, ray.row.namespace, ray.row.name, cache)
        return deletion.delete(access, cluster, plan, uid=ray.row.uid)

    if workload is RAY_JOBS:
        verbs["stop"] = Verb(
            _("Stop"), _("Ray ends each job's driver and tasks. The jobs and their logs stay."), stop_and_rerun.stop
        )
    if workload is not RAY_SERVICES:
        consequence = _("Their pods are deleted, with whatever runs on them. A resumed job starts from the beginning.")
        verbs["suspend"] = Verb(_("Suspend"), consequence, _suspend)
        verbs["resume"] = Verb(_("Resume"), _("Their pods start afresh."), suspension.resume)
    consequence = _(
        "Whatever is running in them stops. The ConfigMaps and Services that were made for one of them alone go too. "
        "The job history keeps its logs. This cannot be undone."
    )
    verbs["delete"] = Verb(_("Delete"), consequence, delete)
    find = partial(RayObject.find, access, cluster, workload)
    return Rows(workload.list_url(cluster), plural, partial(_counted, plural), find, lambda ray: ray.row.uid, verbs)
