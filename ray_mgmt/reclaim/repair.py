"""Repairs gangs, heads and the profile in the watcher: after `kubectl`, KubeRay or an earlier release."""

import asyncio
import copy
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, NoReturn

from django.utils import timezone

from colocation.core import kinds
from colocation.core.qos_classes import GANG_NAME, GANG_SIZE, PROD
from colocation.core.reclaimed import PROFILE_NAME, ensure_class, ensure_profile, needs_repair
from colocation.core.summaries import PodColocation
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.database.locks import atomic_with_lock
from console.kube.kinds import POD, PRIORITY_CLASS, RAY_CLUSTER, RAY_JOB
from console.kube.nested import mapping_at
from console.kube.objects import Object, controller_uid, dig
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.changes import ChangeSet
from console.mirror.followers import FollowerContext
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.registry import extend
from console.mirror.threads import in_background_thread
from console.operations.actions import start
from console.operations.models import Operation, State
from console.operations.procedures import Params, Procedure, Step
from console.operations.run import Empty, Run
from ray_mgmt.core import gangs, reclaimed
from ray_mgmt.core.job_status import has_ended
from ray_mgmt.core.live_object import RayObjectParams, current, params_for, remove_pods, rewrite
from ray_mgmt.core.worker_groups import cluster_spec

_REPAIRABLE_KEY = "has_marks_to_keep"
_REST_SECONDS, _FULL_PASS_SECONDS = 2, 30
# After a success, the mirror may still be behind.
_AFTER_SUCCESS, _AFTER_FAILURE = timedelta(seconds=10), timedelta(minutes=10)


class Member(NamedTuple):
    """One of a Ray cluster's pods."""

    gang: str
    size: str
    is_placed: bool

    def waits_for_other_than(self, gang: str) -> bool:
        return not self.is_placed and self.gang not in ("", gang)


def repair(obj: Object, members: Sequence[Member]) -> None:
    """Brings the object's gang and head priority up to date, in place. It makes no request."""
    spec, placed = cluster_spec(obj), [member for member in members if member.is_placed]
    if placed and reclaimed.replaces_pods(obj):
        return
    reclaimed.drop_head_priority(spec)
    if obj["kind"] != RAY_CLUSTER.name or not gangs.has_gang(spec):
        return
    name, size = gangs.name_and_size(spec["headGroupSpec"])[0], str(gangs.size_for(spec))
    if placed:
        # A RayService writes its own templates over its cluster's, and a new pod must join the gang that has started.
        started = {member.gang for member in placed}
        name = name if name in started else max(started) or name
    elif any(member.gang == name and member.size != size for member in members):
        # Koordinator keeps the size that it first saw under a name, for as long as any pod has that name.
        name = f"raycluster-{obj['metadata']['name']}-{dig(obj, 'metadata', 'generation', default='')}"
    gangs.write(spec, name, size)


def _may_need_repair(obj: Object) -> bool:
    spec = cluster_spec(obj)
    if obj["kind"] == RAY_JOB.name:
        return reclaimed.has_head_priority(spec) and not has_ended(obj)
    return reclaimed.has_head_priority(spec) or gangs.has_gang(spec)


def _out_of_date(cluster: Cluster, changed: ChangeSet) -> Iterator[MirroredObject]:
    kept = MirroredObject.objects.filter(
        cluster=cluster, kind__in=[RAY_CLUSTER.name, RAY_JOB.name], **{f"summary__{_REPAIRABLE_KEY}": True}
    )
    for row in (row for batch in changed.filters() for row in kept.filter(batch).exclude(status="deleting")):
        pods = rows(cluster, POD.name).filter(namespace=row.namespace, parent_uid=row.uid)
        members = [
            Member(name, size, bool(node))
            for summary, node in pods.values_list("summary", "node")
            for name, size in [PodColocation.read(summary).gang or ("", "")]
        ]
        repair(repaired := copy.deepcopy(row.body), members)
        gang = gangs.name_and_size(mapping_at(cluster_spec(repaired), "headGroupSpec"))[0]
        if repaired != row.body or any(member.waits_for_other_than(gang) for member in members):
            yield row


def start_repairs(cluster: Cluster, changed: ChangeSet) -> None:
    if None in changed.whole_namespaces and needs_repair(cluster):
        title = _("Make reclaimed pods yield to all others")
        _start_once(cluster, REPAIR_PROFILE, f"{kinds.PROFILE.name}/{PROFILE_NAME}", title, Empty())
    for row in _out_of_date(cluster, changed):
        title = _("Update the gang and the priority of %(kind)s %(name)s") % {"kind": row.kind, "name": row.name}
        _start_once(cluster, REPAIR_OBJECT, f"{row.namespace}/{row}", title, params_for(row), row.namespace)


def _start_once(
    cluster: Cluster, procedure: Procedure[Params, Any], target: str, title: str, params: Params, namespace: str = ""
) -> None:
    with atomic_with_lock(f"{procedure.kind}/{cluster.pk}/{target}"):
        earlier = Operation.objects.filter(cluster=cluster, target=target, kind=procedure.kind)
        last = earlier.only("state", "finished_at").first()
        pause = _AFTER_SUCCESS if last and last.state == State.SUCCEEDED else _AFTER_FAILURE
        if last is None or (last.finished_at and last.finished_at < timezone.now() - pause):
            start(
                Access.system("reclaimed capacity"),
                procedure,
                cluster,
                role=Role.OPERATOR,
                target=target,
                title=title,
                params=params,
                namespace=namespace,
            )


async def keep_repairing(followed: FollowerContext) -> NoReturn:
    due = 0.0
    while True:
        changes = await followed.changes(patience=max(due - time.monotonic(), 0))
        changed = changes[RAY_CLUSTER.name] | changes[RAY_JOB.name]
        if time.monotonic() >= due or changes[kinds.PROFILE.name] or changes[PRIORITY_CLASS.name]:
            due, changed = time.monotonic() + _FULL_PASS_SECONDS, ChangeSet.everything()
        if changed:
            await in_background_thread(start_repairs, followed.cluster, changed)
        await asyncio.sleep(_REST_SECONDS)


def _repair_profile(run: Run) -> None:
    ensure_class(run)
    if run.client.find(kinds.PROFILE, "", PROFILE_NAME):
        ensure_profile(run)


def _pods(run: Run[RayObjectParams]) -> list[Object]:
    labelled = run.client.list(POD, run.operation.namespace, selector=f"ray.io/cluster={run.params['name']}")
    return [pod for pod in labelled if controller_uid(pod) == run.params["uid"]]


def _member(pod: Object) -> Member:
    annotations = dig(pod, "metadata", "annotations", default={})
    return Member(annotations.get(GANG_NAME, ""), annotations.get(GANG_SIZE, ""), bool(pod["spec"].get("nodeName")))


def _repair_templates(run: Run[RayObjectParams]) -> None:
    rewrite(run, lambda obj: repair(obj, [_member(pod) for pod in _pods(run)]))


def _replace_waiting_pods(run: Run[RayObjectParams]) -> None:
    """Only pods that have no node, so nothing that runs is lost."""
    head = cluster_spec(current(run))["headGroupSpec"]
    gang, lost_priority = gangs.name_and_size(head)[0], dig(head, "template", "spec", "priorityClassName") != PROD

    def is_outdated(pod: Object) -> bool:
        is_head = pod["metadata"]["labels"].get(NODE_TYPE_LABEL) == "head"
        had_priority = "priority" in reclaimed.own_marks(pod) and pod["spec"].get("priorityClassName") == PROD
        may_preempt = is_head and had_priority and lost_priority and not _member(pod).is_placed
        return may_preempt or _member(pod).waits_for_other_than(gang)

    remove_pods(run, [pod for pod in _pods(run) if is_outdated(pod)])


REPAIR_PROFILE = Procedure(
    "colocation.repair-profile", (Step("write", gettext_lazy("Write the object"), _repair_profile),)
)
REPAIR_OBJECT = Procedure[RayObjectParams](
    "ray.repair-marks",
    (
        Step("write", gettext_lazy("Update its templates"), _repair_templates),
        Step("replace", gettext_lazy("Replace the pods that have no node yet"), _replace_waiting_pods),
    ),
)


def extend_mirror() -> None:
    for kind in (RAY_CLUSTER, RAY_JOB):
        extend(kind, _REPAIRABLE_KEY, _may_need_repair)
