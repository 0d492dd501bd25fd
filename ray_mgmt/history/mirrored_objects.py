"""What the mirror still has of a run. Its RayJob, and then its cluster, may go at any moment."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from uuid import UUID

from django.db.models import QuerySet

from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.objects import Object
from console.kube.pods import NODE_TYPE_LABEL
from console.logs.sources import ContainerLog, container_log
from console.mirror.models import MirroredObject
from console.mirror.queries import events_about, has_labels, rows
from console.mirror.summaries import EventSummary, PodSummary
from ray_mgmt.core.head import Head
from ray_mgmt.core.kuberay_version import SUBMITTER_CONTAINER
from ray_mgmt.core.kueue import without_other_queues
from ray_mgmt.core.related_objects import ray_api_of
from ray_mgmt.history.models import JobRun

IS_HEAD = has_labels({NODE_TYPE_LABEL: "head"})


def _rows(run: JobRun, kind: str) -> QuerySet[MirroredObject]:
    return MirroredObject.objects.filter(cluster=run.cluster_id, kind=kind, namespace=run.namespace).defer("body")


def cleaned_up_runs(cluster_id: int, runs: Collection[JobRun]) -> set[UUID]:
    """The runs with no Ray cluster, submitter, pod or event left, like most of a newly added cluster's."""
    mirrored = MirroredObject.objects.filter(cluster=cluster_id)
    owners = {uid for run in runs for uid in (run.owner_uid, run.ray_cluster_uid) if uid}
    children = mirrored.filter(parent_uid__in=owners, kind__in=[kinds.JOB.name, kinds.POD.name, kinds.EVENT.name])
    parents = set(children.values_list("parent_uid", flat=True))
    named = mirrored.filter(kind=kinds.RAY_CLUSTER.name, name__in={run.ray_cluster for run in runs})
    places = set(named.values_list("namespace", "name"))
    return {
        run.pk
        for run in runs
        if parents.isdisjoint([run.owner_uid, run.ray_cluster_uid]) and (run.namespace, run.ray_cluster) not in places
    }


def ray_job(run: JobRun, only_if: Callable[[Object], bool] = lambda job: True) -> MirroredObject | None:
    """The run's RayJob, unless it has gone on to a later attempt. The body is loaded now, as it may go."""
    if run.origin != JobRun.Origin.RAY_JOB:
        return None
    found = MirroredObject.objects.filter(cluster=run.cluster_id, uid=run.owner_uid)
    return next((job for job in found if only_if(job.body) and not _was_retried(run)), None)


def _was_retried(run: JobRun) -> bool:
    return JobRun.objects.filter(cluster=run.cluster_id, owner_uid=run.owner_uid, attempt__gt=run.attempt).exists()


def ray_cluster(run: JobRun) -> MirroredObject | None:
    known = {"uid": run.ray_cluster_uid} if run.ray_cluster_uid else {"name": run.ray_cluster}
    return _rows(run, kinds.RAY_CLUSTER.name).filter(**known).first()


def head(run: JobRun) -> Head | None:
    if (row := ray_cluster(run)) is None:
        return None
    return ray_api_of(row, _rows(run, kinds.POD.name).filter(IS_HEAD, parent_uid=row.uid))


def running_heads(cluster: Cluster, ray_clusters: QuerySet[MirroredObject]) -> list[tuple[MirroredObject, Head]]:
    """The Ray clusters among these whose head is running, each with its head. It takes two queries."""
    pods = rows(cluster, kinds.POD.name).filter(
        IS_HEAD, summary__phase="Running", parent_uid__in=ray_clusters.values("uid")
    )
    newest = {(pod.namespace, pod.parent_uid): pod for pod in sorted(pods, key=lambda pod: pod.created_at)}
    return [(row, Head.of(row, pod)) for row in ray_clusters if (pod := newest.get((row.namespace, row.uid)))]


def agent(run: JobRun, head: Head, address: str) -> Head | None:
    """The Dashboard agent at an address. Ray's reply is not trusted, so it only chooses among the cluster's pods."""
    found = re.fullmatch(r"https?://\[?(.+?)\]?:([0-9]{1,5})", address)
    pod = next((pod for pod in pods(run) if PodSummary.of(pod).ip == found[1]), None) if found else None
    return replace(head, pod=pod.name, port=int(found[2])) if found and pod else None


def pods(run: JobRun) -> list[MirroredObject]:
    """The run's pods, oldest first."""
    return _pods(run, None if run.ray_cluster_uid else ray_cluster(run))


def pods_during(run: JobRun) -> list[MirroredObject]:
    """The run's pods, without those that a shared Ray cluster has made since the run ended."""
    return [pod for pod in pods(run) if run.ended_at is None or pod.created_at <= run.ended_at]


def _pods(run: JobRun, its_cluster: MirroredObject | None) -> list[MirroredObject]:
    parents = list(_rows(run, kinds.JOB.name).filter(parent_uid=run.owner_uid).values_list("uid", flat=True))
    if parents and run.ended_at and not ray_job(run):
        parents = []
    parents += filter(None, [its_cluster.uid if its_cluster else run.ray_cluster_uid])
    return list(_rows(run, kinds.POD.name).filter(parent_uid__in=parents).order_by("created_at", "name"))


def submitter_log(run: JobRun) -> ContainerLog | None:
    """The log of the latest submitter pod, or of the submitter sidecar in the head."""
    if run.origin != JobRun.Origin.RAY_JOB:
        return None
    for pod in reversed(pods(run)):
        if NODE_TYPE_LABEL not in pod.labels:
            return container_log(pod, "")
        if SUBMITTER_CONTAINER in PodSummary.of(pod).containers:
            return container_log(pod, SUBMITTER_CONTAINER, ended=run.ended_at is not None)
    return None


def events(run: JobRun) -> list[Object]:
    """The events of a RayJob and of what was made for it. A shared cluster's events are not about this run."""
    if run.origin != JobRun.Origin.RAY_JOB:
        return []
    row = ray_cluster(run)
    shared = row.uid if row and row.parent_uid != run.owner_uid else None
    own = [member for member in filter(None, [row, *_pods(run, row)]) if shared not in {member.uid, member.parent_uid}]
    about = [MirroredObject(namespace=run.namespace, uid=run.owner_uid), *own]
    found = ((event.status, EventSummary.of(event)) for event in events_about(run.cluster, about))
    return [
        {"at": event.last_seen, "type": type_, "reason": event.reason, "object": event.object}
        | {"message": without_other_queues(event.message)}
        for type_, event in found
        if event.last_seen[:19] >= run.started_at.isoformat()[:19]
    ]
