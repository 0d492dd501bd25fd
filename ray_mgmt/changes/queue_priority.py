"""Changing the priority of what waits in a Kueue queue."""

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, asking_cluster
from console.kube import kinds
from console.kube.nested import put
from console.kube.objects import Object, dig
from console.mirror.queries import rows, wait_for_mirror
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run
from console.web.api.etags import require_unchanged
from ray_mgmt.changes import priority_check
from ray_mgmt.core.job_status import has_ended
from ray_mgmt.core.kueue import (
    PRIORITY_CLASS_LABEL,
    PRIORITY_VALUES,
    Priority,
    is_held,
    is_in_queue,
    priority_class,
    priority_of,
)
from ray_mgmt.core.live_object import WAIT_LIMIT, RayObjectParams, current, params_for, rewrite
from ray_mgmt.defaults.queries import allowed_priorities
from ray_mgmt.objects.changes import begin, read_live, require_own
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.run import refusal_now
from ray_mgmt.queues.live_workloads import unfinished_workloads


class PriorityParams(RayObjectParams):
    priority: Priority


def why_not(obj: Object) -> str:
    if not is_in_queue(obj):
        return _("It is in no Kueue queue, so it has no priority to change.")
    return "" if is_held(obj) and not has_ended(obj) else _("A priority can be changed only while it waits.")


def usable_priorities(access: Access, cluster: Cluster, namespace: str) -> set[Priority]:
    return set(PRIORITY_VALUES) if access.can(Role.OPERATOR, cluster) else allowed_priorities(cluster, namespace)


def _check_allowed(access: Access, cluster: Cluster, namespace: str, priority: Priority) -> list[Finding]:
    if priority in usable_priorities(access, cluster, namespace):
        return []
    message = _("An operator has not allowed the priority “%(name)s” in this namespace.") % {"name": priority}
    fix = _("Ask an operator to make this change, or to allow it in the namespace's defaults.")
    return [Finding(code="needs-operator", field="priority", message=message, fix=fix)]


def set_priority(ray: RayObject, priority: Priority, revision: str = "") -> Operation:
    """Starts the change. `revision` is the priority that the caller saw."""
    live, namespace = read_live(ray), ray.row.namespace
    before = priority_of(dig(live, "metadata", "labels", default={}))
    require_unchanged(revision, before)
    _label(live, priority)
    priority_check.refuse_if_any(ray, _check_allowed(ray.access, ray.cluster, namespace, priority))
    with asking_cluster(), client_for(ray.cluster) as client:
        if priority != before and not client.find(kinds.WORKLOAD_PRIORITY_CLASS, "", name := priority_class(priority)):
            message = _(
                "The cluster has no WorkloadPriorityClass %(name)s. Ask an operator to save a namespace's quota."
            )
            raise Conflict(message % {"name": name})
        sources = {dig(item, "spec", "priorityClassRef", "kind") for item in unfinished_workloads(client, live)}
    if kinds.PRIORITY_CLASS.name in sources:
        raise Conflict(_("Kueue took its priority from its pods' priority class, and does not let that change."))
    title = _("Change the priority of %(kind)s %(name)s") % {"kind": ray.row.kind, "name": ray.row.name}
    params: PriorityParams = {**params_for(ray.row), "priority": priority}
    return begin(ray, SET_PRIORITY, title, params, before={"priority": before}, after={"priority": priority})


def _label(obj: Object, priority: Priority) -> None:
    """Kueue lets the label be changed but not removed, so normal has a class too."""
    require_own(obj)
    if priority_of(dig(obj, "metadata", "labels", default={})) == priority and is_in_queue(obj):
        return
    if reason := why_not(obj):
        raise Conflict(reason)
    put(obj, ("metadata", "labels", PRIORITY_CLASS_LABEL), priority_class(priority))


def _write(run: Run[PriorityParams]) -> None:
    rewrite(run, lambda obj: _label(obj, run.params["priority"]))


def _wait_for_kueue(run: Run[PriorityParams]) -> None:
    obj = current(run)
    wanted = dig(obj, "metadata", "labels", PRIORITY_CLASS_LABEL, default="")
    classes = {
        dig(item, "spec", "priorityClassRef", "name", default="") for item in unfinished_workloads(run.client, obj)
    }
    if not is_held(obj) and classes - {wanted}:
        run.say(_("Its turn came before the priority could be changed."))
        return
    if classes - {wanted}:
        failure = _("It has the new priority, but Kueue has not taken that up. Is Kueue running?")
        run.wait(_("Waiting for Kueue to move it in line."), limit=WAIT_LIMIT, failure=failure)
    pending = rows(run.cluster, kinds.KUEUE_WORKLOAD.name).filter(parent_uid=run.params["uid"], status="pending")
    wait_for_mirror(lambda: not pending.exclude(summary__priority_class=wanted).exists())
    run.say(_("Changed the priority of %(kind)s %(name)s.") % run.params)


def _objection(access: Access, cluster: Cluster, operation: Operation) -> str:
    return refusal_now(_check_allowed(access, cluster, operation.namespace, operation.params.open()["priority"]))


SET_PRIORITY = Procedure[PriorityParams](
    "ray.priority",
    (
        Step("label", gettext_lazy("Set its priority"), _write),
        Step("wait", gettext_lazy("Wait for Kueue"), _wait_for_kueue),
    ),
    objection=_objection,
)
