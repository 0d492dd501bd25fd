"""Starting a RayService that Kueue has admitted after a wait.

KubeRay made it a suspended Ray cluster meanwhile. Nobody resumes that one, and KubeRay waits for its head for ever.
"""

import time
from contextlib import suppress
from datetime import timedelta
from typing import NoReturn

from django.db.models import Q
from django.utils import timezone

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.kube import kinds
from console.kube.objects import Object, controller_uid
from console.mirror.followers import FollowerContext
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.registry import extend
from console.mirror.threads import in_background_thread
from console.operations.models import Operation, State
from console.operations.procedures import Procedure, Step
from console.operations.run import Run, StepFailed
from ray_mgmt.core.kueue_setup import queue_name
from ray_mgmt.core.live_object import RayObjectParams, current, params_for, start_change
from ray_mgmt.core.worker_groups import cluster_spec

_IS_ADMITTED = "is_admitted_service"
_PASS_SECONDS = 15
# After a success, the mirror may still be behind.
_AFTER_SUCCESS, _AFTER_FAILURE = timedelta(seconds=5), timedelta(minutes=10)


def _is_admitted(service: Object) -> bool:
    return bool(queue_name(service)) and cluster_spec(service).get("suspend") is False


def _start_stuck_services(cluster: Cluster) -> None:
    admitted = rows(cluster, kinds.RAY_SERVICE.name).filter(**{f"summary__{_IS_ADMITTED}": True})
    suspended = rows(cluster, kinds.RAY_CLUSTER.name).filter(status="suspended")
    for row in admitted.filter(uid__in=suspended.values("parent_uid")):
        if not _was_just_tried(cluster, row):
            title = _("Start the admitted RayService %(name)s") % {"name": row.name}
            start_change(Access.system("queueing"), cluster, row, START_SERVICE, title, params_for(row))


def _was_just_tried(cluster: Cluster, row: MirroredObject) -> bool:
    earlier = Operation.objects.filter(cluster=cluster, target=f"{row.namespace}/{row}", kind=START_SERVICE.kind)
    now = timezone.now()
    has_failed = Q(state=State.FAILED, finished_at__gt=now - _AFTER_FAILURE)
    return earlier.filter(Q(finished_at=None) | Q(finished_at__gt=now - _AFTER_SUCCESS) | has_failed).exists()


async def keep_starting(followed: FollowerContext) -> NoReturn:
    followed.listen_to(kinds.RAY_SERVICE.name)
    due = 0.0
    while True:
        changes = await followed.changes(patience=max(due - time.monotonic(), 0))
        if changes[kinds.RAY_SERVICE.name] or time.monotonic() >= due:
            due = time.monotonic() + _PASS_SECONDS
            await in_background_thread(_start_stuck_services, followed.cluster)


def _start_service(run: Run[RayObjectParams]) -> None:
    # The service may have gone meanwhile.
    with suppress(StepFailed):
        if _is_admitted(current(run)):
            delete_clusters(run, only_suspended=True)


def delete_clusters(run: Run[RayObjectParams], *, only_suspended: bool = False) -> None:
    """Deletes a RayService's Ray clusters. KubeRay then makes one from the present spec."""
    for child in list(run.client.list(kinds.RAY_CLUSTER, run.operation.namespace)):
        meta = child["metadata"]
        if controller_uid(child) == run.params["uid"] and (child["spec"].get("suspend") or not only_suspended):
            run.client.delete(kinds.RAY_CLUSTER, meta["namespace"], meta["name"], uid=meta["uid"])
            run.log(_("%(name)s: deleted.") % {"name": f"RayCluster {meta['name']}"})


START_SERVICE = Procedure[RayObjectParams](
    "ray.start-service", (Step("replace", gettext_lazy("Replace its suspended Ray cluster"), _start_service),)
)


def extend_mirror() -> None:
    extend(kinds.RAY_SERVICE, _IS_ADMITTED, _is_admitted)
