"""Reconciling Kueue's queues: covering new resources, creating priority classes, and deleting emptied queues."""

from datetime import timedelta
from typing import TypedDict

from django.db.models import Q
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.database.locks import atomic_with_lock
from console.kube import kinds
from console.kube.objects import Object
from console.mirror.freshness import freshness
from console.mirror.queries import has_labels, rows
from console.operations.actions import start
from console.operations.models import UNFINISHED, Operation, State
from console.operations.procedures import Procedure, Step
from console.operations.run import Empty, Run
from ray_mgmt.core.kueue import LocalQueueSummary
from ray_mgmt.quotas import mirrored, objects
from ray_mgmt.quotas.applying import create_missing, remove_idle_queue
from ray_mgmt.quotas.enforcers import Enforcers

_READ = (kinds.LOCAL_QUEUE, kinds.CLUSTER_QUEUE, kinds.KUEUE_WORKLOAD, kinds.WORKLOAD_PRIORITY_CLASS)
_PAUSE_AFTER_SUCCESS = timedelta(seconds=30)
_PAUSE_AFTER_FAILURE = timedelta(minutes=10)


class UpkeepParams(TypedDict):
    namespace: str


def reconcile_queues() -> None:
    """Runs periodically. It reads only the mirror, and starts an operation where there is something to do."""
    for cluster in Cluster.objects.all():
        has_queues = rows(cluster, kinds.LOCAL_QUEUE.name).exists() and mirrored.has_kueue(cluster)
        if has_queues and all(freshness(cluster, kind.name).current for kind in _READ):
            _reconcile(Access.system("quotas"), cluster)


def _reconcile(access: Access, cluster: Cluster) -> None:
    with atomic_with_lock(f"quotas/{cluster.pk}"):
        present = set(rows(cluster, kinds.WORKLOAD_PRIORITY_CLASS.name).values_list("name", flat=True))
        target = kinds.WORKLOAD_PRIORITY_CLASS.name
        lacking = any(obj["metadata"]["name"] not in present for obj in objects.priority_classes())
        if lacking and _is_due(cluster, target, CREATE_PRIORITY_CLASSES.kind):
            title = _("Create the priority classes")
            start(
                access, CREATE_PRIORITY_CLASSES, cluster, role=Role.OPERATOR, target=target, title=title, params=Empty()
            )
    for namespace in _namespaces_to_update(cluster):
        target = f"{kinds.NAMESPACE.name}/{namespace}"
        with atomic_with_lock(f"quotas/{cluster.pk}"):
            if _is_due(cluster, target, UPDATE_QUEUE.kind):
                title = _("Bring the queue of %(name)s up to date") % {"name": namespace}
                params = UpkeepParams(namespace=namespace)
                start(access, UPDATE_QUEUE, cluster, role=Role.OPERATOR, target=target, title=title, params=params)


def _namespaces_to_update(cluster: Cluster) -> list[str]:
    ours, offered = has_labels(objects.OUR_LABELS), mirrored.offered_resources(cluster)
    queues = dict(rows(cluster, kinds.CLUSTER_QUEUE.name).filter(ours).values_list("name", "body"))

    def needs_update(namespace: str, queue: Object) -> bool:
        workloads = mirrored.unfinished_workloads(cluster, namespace)
        if not (objects.limited_entries(queue) or workloads.exists()):
            return True
        return _wider_groups(queue, [*offered, *mirrored.requested_resources(workloads.filter(status="pending"))]) != []

    return [
        local.namespace
        for local in rows(cluster, kinds.LOCAL_QUEUE.name).filter(ours)
        if (name := LocalQueueSummary.of(local).cluster_queue) == objects.queue_name(local.namespace)
        and queues.get(name)
        and needs_update(local.namespace, queues[name])
    ]


def _wider_groups(queue: Object, resources: list[str]) -> list[Object]:
    """The queue's resource groups, extended to these resources. Empty if that would change nothing."""
    groups = objects.groups_covering(queue["spec"], resources)
    return groups if groups != queue["spec"].get("resourceGroups") else []


def _is_due(cluster: Cluster, target: str, kind: str) -> bool:
    now = timezone.now()
    failed = ~Q(state=State.SUCCEEDED) & Q(finished_at__gt=now - _PAUSE_AFTER_FAILURE)
    recent = Q(state__in=UNFINISHED) | Q(finished_at__gt=now - _PAUSE_AFTER_SUCCESS) | failed
    return not Operation.objects.filter(recent, cluster=cluster, target=target, kind=kind).exists()


def _update_queue(run: Run[UpkeepParams]) -> None:
    """Adds resources to the queue, or removes an idle one. It changes no limit, so it cannot undo another edit."""
    now = Enforcers.live(run.client, run.params["namespace"])
    if (queue := now.own_cluster_queue) is None:
        return
    if not objects.limited_entries(queue) and remove_idle_queue(run, now):
        run.say(_("The queue had no limit and nothing in it, and is removed."))
        return
    requested = mirrored.requested_resources(mirrored.unfinished_workloads(run.cluster, now.namespace))
    if groups := _wider_groups(queue, [*mirrored.offered_resources(run.cluster), *requested]):
        run.client.patch(kinds.CLUSTER_QUEUE, "", queue["metadata"]["name"], {"spec": {"resourceGroups": groups}})
        run.say(_("The queue now knows the resources that nodes offer and jobs ask for, with no limit on new ones."))


def _create_priority_classes(run: Run) -> None:
    """Creates the missing classes. Jobs in queues that the console did not make name them too."""
    create_missing(run.client, kinds.WORKLOAD_PRIORITY_CLASS, objects.priority_classes())


UPDATE_QUEUE = Procedure[UpkeepParams](
    "namespace.queue-upkeep", steps=(Step("queue", gettext_lazy("Update the queue"), _update_queue),)
)
CREATE_PRIORITY_CLASSES = Procedure[Empty](
    "queues.priority-classes",
    steps=(Step("classes", gettext_lazy("Create the priority classes"), _create_priority_classes),),
)
