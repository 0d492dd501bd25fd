"""Scaling and removing worker groups."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypedDict, cast

from colocation.core.reclaimed import is_reclaimed
from console.accounts.access import Access
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Refused, asking_cluster
from console.kube import kinds
from console.kube.objects import Object, controller_uid, dig, pick
from console.mirror.summaries import PodSummary
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run, StepFailed
from console.web.api.etags import require_unchanged, revision_of
from ray_mgmt.changes import priority_check, requeueing
from ray_mgmt.changes.idle_workers import idle_workers_first
from ray_mgmt.core.live_object import BegunMemo, RayObjectParams, current, params_for, pods_of, remove_pods, rewrite
from ray_mgmt.core.reclaimed import update_gang_if_safe
from ray_mgmt.core.worker_groups import (
    UNLIMITED,
    desired,
    group_of,
    groups_by_name,
    is_autoscaled,
    is_orphan,
    resized,
    size_of,
    worker_groups,
)
from ray_mgmt.history.unfinished_jobs import jobs_begun_since
from ray_mgmt.objects.changes import begin, read_live, require_own
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.installed_kueue import InstalledKueue
from ray_mgmt.preflight.run import refusal_now

# The group's revision that the caller saw, or empty. `from` cannot be a class attribute.
_FromRevision = TypedDict("_FromRevision", {"from": str})


class GroupParams(RayObjectParams):
    group: str


class ScaleParams(GroupParams, _FromRevision):
    asked: dict[str, int]
    """Keyed as in the API."""


@dataclass(frozen=True)
class Group:
    name: str
    replicas: int
    min_replicas: int
    max_replicas: int | None
    autoscaled: bool
    pods: int
    ready_pods: int
    image: str
    resources: Object
    reclaimed: bool
    revision: str


def groups_of(ray: RayObject) -> list[Group]:
    return [describe(ray, group) for group in worker_groups(ray.row.body)]


def describe(ray: RayObject, group: Object) -> Group:
    """A group as the mirror has it. A service's bounds are its own, and its replicas and pods the serving cluster's."""
    name, size, serving = group["groupName"], size_of(group), ray.ray_cluster
    running = groups_by_name(serving.body) if serving else {}
    pods = [pod for pod in ray.pods if serving and pod.parent_uid == serving.uid]
    pods = [pod for pod in pods if pod.labels.get("ray.io/group") == name]
    container = dig(group, "template", "spec", "containers", 0, default={})
    requests, limits = (dig(container, "resources", side, default={}) for side in ("requests", "limits"))
    return Group(
        name=name,
        replicas=desired(running.get(name, group)),
        min_replicas=size["minReplicas"],
        max_replicas=None if size["maxReplicas"] == UNLIMITED else size["maxReplicas"],
        autoscaled=is_autoscaled(ray.row.body),
        pods=len(pods),
        ready_pods=sum(PodSummary.of(pod).ready for pod in pods),
        image=container.get("image", ""),
        resources={key: str(amount) for key, amount in sorted((requests | limits).items())},
        reclaimed=is_reclaimed(group.get("template")),
        revision=_revision(ray.row.body, group),
    )


def _revision(obj: Object, group: Object) -> str:
    """A digest of the group's size. The autoscaler's changes to `replicas` do not count."""
    return revision_of(size_of(group) | ({"replicas": None} if is_autoscaled(obj) else {}))


def scale(ray: RayObject, name: str, asked: Mapping[str, int], revision: str = "") -> Operation:
    live = read_live(ray)
    group = group_of(live, name)
    require_unchanged(revision, _revision(live, group))
    fields = resized(group, asked, autoscaled=is_autoscaled(live))
    priority_check.refuse_if_any(ray, _check_priority(ray.access, ray.cluster, live, name, asked))
    if findings := _check_queue(ray.access, ray.cluster, live, name, asked):
        raise Refused(findings)
    title = _("Scale the group %(group)s of %(name)s") % {"group": name, "name": ray.row.name}
    before = {"group": name, **pick(group, *fields)}
    params: ScaleParams = {**params_for(ray.row), "group": name, "asked": dict(asked), "from": revision}
    return begin(ray, SCALE, title, params, before=before, after={"group": name, **fields})


def remove_group(ray: RayObject, name: str) -> Operation:
    live = read_live(ray)
    require_own(live)
    size = size_of(group_of(live, name))
    _drop(smaller := copy.deepcopy(live), name)
    if findings := requeueing.check_resize(ray.access, ray.cluster, live, smaller):
        raise Refused(findings)
    title = _("Remove the group %(group)s from %(name)s") % {"group": name, "name": ray.row.name}
    params: GroupParams = {**params_for(ray.row), "group": name}
    return begin(ray, REMOVE_GROUP, title, params, before={"group": name, **size})


def _check_priority(
    access: Access, cluster: Cluster, live: Object, name: str, asked: Mapping[str, int]
) -> list[Finding]:
    group = group_of(live, name)
    size = size_of(group) | resized(group, asked, autoscaled=is_autoscaled(live))
    return priority_check.check_resize(access, cluster, live, {name: size})


def _check_queue(access: Access, cluster: Cluster, live: Object, name: str, asked: Mapping[str, int]) -> list[Finding]:
    _resize(after := copy.deepcopy(live), name, asked)
    return requeueing.check_resize(access, cluster, live, after)


def _resize(obj: Object, name: str, asked: Mapping[str, int]) -> None:
    group = group_of(obj, name)
    group.update(resized(group, asked, autoscaled=is_autoscaled(obj)))
    requeueing.count_minimum(obj)


def _refuse_to_stop(run: Run[RayObjectParams], before: Object, after: Object) -> None:
    """Kueue may have admitted it since the change was asked for."""
    if requeueing.plan_change(InstalledKueue(run.client, run.cluster, run.operation.namespace), before, after).stops:
        raise StepFailed(requeueing.refusal_to_stop(before).message)


def _objection(access: Access, cluster: Cluster, operation: Operation) -> str:
    params = cast(ScaleParams, operation.params.open())
    live = priority_check.target_of(cluster, operation)
    findings = _check_priority(access, cluster, live, params["group"], params["asked"]) if live else []
    findings += _check_queue(access, cluster, live, params["group"], params["asked"]) if live else []
    resized_since = clusters_resized_since(cluster, live, [params["group"]]) if live else ""
    return refusal_now(findings) or resized_since or jobs_begun_since(access, cluster, operation)


def clusters_resized_since(cluster: Cluster, service: Object, groups: Collection[str]) -> str:
    """Why a retry on a RayService must be refused: it would undo a resize of these groups in its Ray clusters."""
    if service["kind"] != kinds.RAY_SERVICE.name:
        return ""
    with asking_cluster(), client_for(cluster) as client:
        listed = list(client.list(kinds.RAY_CLUSTER, service["metadata"]["namespace"]))
    own = {name: _revision(service, group) for name, group in groups_by_name(service).items() if name in groups}
    for child in (item for item in listed if controller_uid(item) == service["metadata"]["uid"]):
        if any(own[name] != _revision(child, group) for name, group in groups_by_name(child).items() if name in own):
            message = _("Its Ray cluster %(name)s has another size, which this would undo. Make the change afresh.")
            return message % {"name": child["metadata"]["name"]}
    return ""


def _scale(run: Run[ScaleParams]) -> None:
    name, asked = run.params["group"], run.params["asked"]

    def change(obj: Object) -> None:
        group, before = group_of(obj, name), copy.deepcopy(obj)
        present = _revision(obj, group)
        _resize(obj, name, asked)
        _refuse_to_stop(run, before, obj)
        # Another edit may have been ahead in the queue. If nothing changes, this step has run before.
        if _revision(obj, group) != present:
            require_unchanged(run.params["from"], present)
        update_gang_if_safe(obj)

    written = rewrite(run, idle_workers_first(run, change))
    size, autoscaled = size_of(group_of(written, name)), is_autoscaled(written)
    scale_clusters_of(run, written, {name: size})
    message = (
        _("The autoscaler keeps %(group)s between %(minReplicas)d and %(maxReplicas)d replicas.")
        if autoscaled
        else _("The replicas of %(group)s are now %(replicas)d.")
    )
    run.say(message % {"group": name, **size})


def scale_clusters_of(run: Run[RayObjectParams], service: Object, by_group: Mapping[str, Mapping[str, int]]) -> None:
    """KubeRay does not pass a change of size on from a RayService to the Ray clusters that it has already."""
    if service["kind"] != kinds.RAY_SERVICE.name or not by_group:
        return

    def change(ray_cluster: Object) -> None:
        not_ours = {"replicas"} if is_autoscaled(ray_cluster) else set()
        for name, group in groups_by_name(ray_cluster).items():
            group.update({key: value for key, value in by_group.get(name, {}).items() if key not in not_ours})
        requeueing.count_minimum(ray_cluster)
        update_gang_if_safe(ray_cluster)

    for child in run.client.list(kinds.RAY_CLUSTER, run.operation.namespace, metadata_only=True):
        if controller_uid(child) == run.params["uid"]:
            rewrite(run, idle_workers_first(run, change), partial(_read_cluster, child["metadata"]["name"]))


def _read_cluster(name: str, run: Run) -> Object:
    if (found := run.client.find(kinds.RAY_CLUSTER, run.operation.namespace, name)) is None:
        raise StepFailed(_("The Ray cluster %(name)s has been deleted meanwhile.") % {"name": name})
    return found


def _drop(obj: Object, name: str) -> None:
    obj["spec"]["workerGroupSpecs"] = [group for group in worker_groups(obj) if group.get("groupName") != name]


def _drop_group(run: Run[GroupParams, BegunMemo]) -> None:
    def change(obj: Object) -> None:
        before = copy.deepcopy(obj)
        _drop(obj, run.params["group"])
        _refuse_to_stop(run, before, obj)
        update_gang_if_safe(obj)

    run.remember({"begun": True})
    rewrite(run, change)
    run.log(_("The group %(group)s is out of the spec.") % run.params)


def _delete_orphan_pods(run: Run[RayObjectParams]) -> None:
    """It looks again after each deletion, since an operator whose cache lags may have put a pod back."""
    ray_cluster = current(run)
    pods = pods_of(run.client, ray_cluster)
    remove_pods(run, [pod for pod in pods if is_orphan(ray_cluster, pod["metadata"]["labels"])])


DELETE_ORPHAN_PODS = Step("sweep", gettext_lazy("Delete the pods of removed groups"), _delete_orphan_pods)
SCALE = Procedure[ScaleParams](
    "ray.scale", (Step("scale", gettext_lazy("Set the size"), _scale),), objection=_objection
)
REMOVE_GROUP = Procedure[GroupParams, BegunMemo](
    "ray.remove-group",
    (Step("remove", gettext_lazy("Remove the group"), _drop_group), DELETE_ORPHAN_PODS),
    undo=replace(DELETE_ORPHAN_PODS, name="sweep-anyway"),
    objection=jobs_begun_since,
)
