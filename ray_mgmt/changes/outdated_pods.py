"""Pods that are older than their template, and replacing them. KubeRay itself leaves running pods as they are."""

from collections.abc import Collection
from dataclasses import dataclass

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, Refused
from console.kube import kinds
from console.kube.objects import Object
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.models import MirroredObject
from console.mirror.queries import rows, wait_for_mirror
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run
from ray_mgmt.changes import priority_check
from ray_mgmt.changes.models import PodOrigin
from ray_mgmt.changes.pod_drift import ASPECTS, Fingerprint, changed_aspects, fingerprint, visible_drift
from ray_mgmt.core.live_object import RayObjectParams, current, params_for, pods_of, remove_pods
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.core.worker_groups import is_orphan, template_of
from ray_mgmt.history.before_shutdown import SAVE_LOGS, LogWaitMemo
from ray_mgmt.objects.changes import begin, owner_reference, read_live
from ray_mgmt.objects.queries import RayObject


@dataclass(frozen=True)
class OutdatedPod:
    name: str
    uid: str
    group: str
    is_head: bool
    differences: list[str]

    @property
    def labels(self) -> list[str]:
        return [str(ASPECTS[aspect]) for aspect in self.differences]


class ReplaceParams(RayObjectParams):
    pods: list[str]
    """The UIDs of the pods to delete."""


def outdated_pods(related: RelatedObjects) -> list[OutdatedPod]:
    """A Ray cluster's outdated pods, head first. It reads only the database."""
    owned = rows(related.cluster, kinds.POD.name).filter(parent_uid=related.row.uid)
    pods = owned.exclude(status="Terminating").defer(None)
    noted = PodOrigin.objects.filter(cluster=related.cluster, uid__in=pods.values("uid"))
    origins, fingerprints, found = {origin.uid: origin for origin in noted}, dict[str, Fingerprint](), []
    for pod in pods:
        if aspects := _differences(related.row.body, pod, origins.get(pod.uid), fingerprints):
            group, is_head = pod.labels.get("ray.io/group", ""), pod.labels.get(NODE_TYPE_LABEL) == "head"
            found.append(OutdatedPod(pod.name, pod.uid, group, is_head, [name for name in ASPECTS if name in aspects]))
    return sorted(found, key=lambda pod: (not pod.is_head, pod.name))


def _differences(
    ray_cluster: Object, pod: MirroredObject, origin: PodOrigin | None, cache: dict[str, Fingerprint]
) -> set[str]:
    if (group := template_of(ray_cluster, pod.labels)) is None:
        return {"group"} if is_orphan(ray_cluster, pod.labels) else set()
    if (name := group.get("groupName", "")) not in cache:
        cache[name] = fingerprint(ray_cluster, group)
    since_seen = changed_aspects(origin.fingerprint, cache[name]) if origin else set()
    # A webhook may rewrite every new pod, so the pod's own fields are consulted only where its origin is in doubt.
    if origin and origin.witnessed:
        return since_seen
    return since_seen | visible_drift(group, pod.body.get("containers", []))


def replace_pods(ray: RayObject, names: Collection[str] | None = None) -> Operation:
    """Replaces the named pods, or every outdated worker. The head must be named, since its jobs end with it."""
    live = read_live(ray)
    owner, outdated = owner_reference(live), outdated_pods(ray)
    if unknown := set(names or ()) - {pod.name for pod in outdated}:
        message = _("These are not outdated pods of this Ray cluster: %(names)s.") % {
            "names": ", ".join(sorted(unknown))
        }
        raise Refused([Finding(code="not-outdated", field="pods", message=message)])
    chosen = [pod for pod in outdated if (not pod.is_head if names is None else pod.name in names)]
    if outdated and not chosen and names is None:
        message = _(
            "Only the head is outdated, and its jobs and actors would end with it. To replace it, name %(pod)s."
        )
        raise Conflict(message % {"pod": outdated[0].name})
    if not chosen:
        raise Conflict(_("Choose a pod to replace.") if outdated else _("Every pod matches its template."))
    if owner and owner["kind"] == kinds.RAY_JOB.name and chosen[0].is_head:
        raise Conflict(_("KubeRay does not rebuild the head of a job's cluster, so the job would fail."))
    groups = {"headgroup" if pod.is_head else pod.group for pod in chosen}
    priority_check.refuse_if_any(ray, priority_check.check_new_pods(ray.access, ray.cluster, live, groups))
    title = _("Replace outdated pods of %(name)s") % {"name": ray.row.name}
    params: ReplaceParams = {**params_for(ray.row), "pods": [pod.uid for pod in chosen]}
    return begin(ray, REPLACE, title, params, before={"pods": [pod.name for pod in chosen]})


def _replace(run: Run[ReplaceParams]) -> None:
    chosen = set(run.params["pods"])
    remove_pods(run, [pod for pod in pods_of(run.client, current(run)) if pod["metadata"]["uid"] in chosen])
    wait_for_mirror(lambda: not rows(run.cluster, kinds.POD.name).filter(uid__in=chosen).exists())
    run.say(_("The outdated pods have gone. The operator starts new ones from the templates."))


REPLACE = Procedure[ReplaceParams, LogWaitMemo](
    "ray.replace-pods", (SAVE_LOGS, Step("replace", gettext_lazy("Delete the pods"), _replace))
)
