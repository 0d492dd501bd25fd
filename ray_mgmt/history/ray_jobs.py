"""Recording the runs of RayJobs, from the mirror."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from console.clusters.models import Cluster
from console.kube import kinds
from console.kube.objects import dig, pick
from console.mirror.changes import Change, ChangeSet, ObjectKey
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.sealed import Sealed
from ray_mgmt.core.creators import Creation, creators
from ray_mgmt.core.job_status import was_stopped_waiting
from ray_mgmt.core.manifests import OPERATION_ANNOTATION
from ray_mgmt.core.summaries import RayJobSummary
from ray_mgmt.history import run_status
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.retention import oldest_kept
from ray_mgmt.history.saved_diagnosis import diagnose_new_runs
from ray_mgmt.queues.entries import Entry, entries_of
from ray_mgmt.queues.preemption import preemption_of
from ray_mgmt.queues.statuses import waits_unsuspended

_BATCH = 100
_Uids = dict[tuple[str, str], str]
"""UIDs by namespace and name."""


class RayJobRecorder:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._recorded: dict[str, tuple[str, str]] | None = None
        """The namespace and the digest, by UID. Only of the jobs that exist, so it does not grow with the history."""
        self._waiting: set[str] = set()
        """The UIDs of the jobs that were last seen waiting without being suspended."""

    def changed(self, changes: ChangeSet | None = None, moved: Collection[str] = ()) -> list[list[str]]:
        """In batches, the RayJobs that are new, different or gone since they were recorded; the newest first.

        It looks among `changes`, or else at all. `moved` has the UIDs of those whose entry in a queue has changed.
        """
        if self._recorded is None:
            runs = self._runs().filter(digest__gt="").values_list("attempt", "owner_uid", "namespace", "digest")
            self._recorded = {uid: (namespace, digest) for _attempt, uid, namespace, digest in sorted(runs)}
        changes = ChangeSet.everything() if changes is None else changes
        jobs, recorded = rows(self._cluster, kinds.RAY_JOB.name), self._recorded
        present = dict(pair for part in changes.filters() for pair in jobs.filter(part).values_list("uid", "digest"))
        new = [
            uid for uid, digest in present.items() if uid not in recorded or recorded[uid][1] != digest or uid in moved
        ]
        known = recorded.keys() if changes.whole_namespaces else recorded.keys() & {key.uid for key in changes.objects}
        gone = [uid for uid in known if uid not in present and changes.covers(ObjectKey(recorded[uid][0], uid))]
        uids = [*self._newest_first(jobs, new), *gone]
        return [uids[start : start + _BATCH] for start in range(0, len(uids), _BATCH)]

    def _newest_first(self, jobs: QuerySet[MirroredObject], uids: list[str]) -> list[str]:
        if len(uids) <= _BATCH:
            return uids
        chosen = set(uids)
        return [uid for uid in jobs.order_by("-created_at").values_list("uid", flat=True) if uid in chosen]

    def record(self, uids: Collection[str]) -> set[Change]:
        assert self._recorded is not None
        jobs = {row.uid: row for row in MirroredObject.objects.filter(cluster=self._cluster, uid__in=uids)}
        latest = {run.owner_uid: run for run in self._runs_of(uids).order_by("attempt")}
        before = {run.pk: _values_of(run) for run in latest.values()}
        # The mirror keeps only the name of an object that it could not read.
        readable = [job for job in jobs.values() if job.summary]
        now, ray_clusters = timezone.now(), self._ray_clusters(readable, latest.values())
        entries, changed, dropped = entries_of(self._cluster.pk, readable), [], []
        for job in readable:
            run, entry = latest.get(job.uid), entries.get(job.uid)
            if self._waits_unsuspended(job, entry):
                self._waiting.add(job.uid)
                # Its PodGroup is made after its start time, so the run may have been recorded already.
                if run and not (run.ended_at or run.handed_over):
                    dropped.append(run)
            elif run_status.is_held_by_kueue(run, job.body):
                changed += [_interrupted(run, job, entry, now)] if run else []
            else:
                changed += self._advance(job, run, entry, ray_clusters, now)
                self._waiting.discard(job.uid)
        for uid in (gone := latest.keys() - jobs.keys()):
            run_status.end(latest[uid], JobRun.Status.DELETED, now)
            latest[uid].digest = ""
            changed.append(latest[uid])
        # Only the writing, since on SQLite the mirror waits for as long as this lasts.
        with transaction.atomic():
            for run in changed:
                if run.pk in before:
                    _update(run, before[run.pk])
            new = JobRun.objects.bulk_create(run for run in changed if run.pk not in before)
            if retried := [uid for uid in gone if latest[uid].attempt > 1]:
                self._runs_of(retried).update(digest="")
            for run in dropped:
                run.delete()
        diagnose_new_runs(self._cluster, new)
        for uid in set(uids) - jobs.keys():
            self._waiting.discard(uid)
            self._recorded.pop(uid, None)
        self._recorded.update({uid: (row.namespace, row.digest) for uid, row in jobs.items()})
        return {Change(run.namespace, (run.owner_uid, run.ray_cluster_uid)) for run in [*changed, *dropped]}

    def _waits_unsuspended(self, job: MirroredObject, entry: Entry | None) -> bool:
        """Whether the job waits in a queue without being suspended.

        That stays true if it is deleted or suspended meanwhile, when its PodGroup may be the first to go.
        """
        is_leaving = job.status == "deleting" or dig(job.body, "spec", "suspend")
        return waits_unsuspended(job.body, entry) or bool(is_leaving and job.uid in self._waiting)

    def _runs(self) -> QuerySet[JobRun]:
        return JobRun.objects.filter(cluster=self._cluster, origin=JobRun.Origin.RAY_JOB)

    def _runs_of(self, uids: Collection[str]) -> QuerySet[JobRun]:
        return self._runs().filter(owner_uid__in=uids)

    def _ray_clusters(self, jobs: Iterable[MirroredObject], runs: Iterable[JobRun]) -> _Uids:
        names = {*(RayJobSummary.of(job).ray_cluster[:253] for job in jobs), *(run.ray_cluster for run in runs)}
        found = rows(self._cluster, kinds.RAY_CLUSTER.name).filter(name__in=names)
        return {(namespace, name): uid for namespace, name, uid in found.values_list("namespace", "name", "uid")}

    def _advance(
        self, job: MirroredObject, run: JobRun | None, entry: Entry | None, ray_clusters: _Uids, now: datetime
    ) -> Iterator[JobRun]:
        """The runs to save."""
        seen = run_status.observation_of_ray_job(job.body)
        if run:
            run_status.revive(run)
        if run_status.begins_attempt(run, seen):
            if run:
                run_status.end(run, JobRun.Status.LOST, seen.started_at or now)
                run_status.mark_preempted(run, preemption_of(entry, since=run.started_at))
                yield run
            if seen.status not in run_status.OPEN and (seen.ended_at or job.created_at) < oldest_kept():
                return
            # Under Volcano the start time is when it began to wait.
            started_at = (seen.ended_at or now) if job.uid in self._waiting else seen.started_at or job.created_at
            run = self._new_run(job, run.attempt + 1 if run else 1, started_at)
        elif run is None:
            return
        elif run_status.is_between_attempts(run, seen):
            run_status.end(run, JobRun.Status.FAILED if seen.status in run_status.OPEN else seen.status, now)
            run.digest = job.digest
            yield run
            return
        if run.ended_at is None:
            _copy_job_fields(run, job, ray_clusters)
        run_status.advance(run, seen, now)
        run.digest = job.digest
        yield run

    def _new_run(self, job: MirroredObject, attempt: int, started_at: datetime) -> JobRun:
        return JobRun(
            cluster=self._cluster,
            namespace=job.namespace,
            name=job.name,
            origin=JobRun.Origin.RAY_JOB,
            owner_uid=job.uid,
            key=str(attempt),
            attempt=attempt,
            submitter=_submitter(job),
            started_at=started_at,
        )


def _values_of(run: JobRun) -> dict[str, object]:
    return {field.attname: getattr(run, field.attname) for field in JobRun._meta.concrete_fields}


def _update(run: JobRun, before: dict[str, object]) -> None:
    """Writes only the changed fields. The rest would renew every index, and could undo the archiver's writes."""
    changed = {name: value for name, value in _values_of(run).items() if value != before[name]}
    if before["ended_at"] and not run.ended_at:
        # It may have been settled since it was read.
        changed["settled"] = False
    if changed:
        JobRun.objects.filter(pk=run.pk).update(**changed)


def _submitter(job: MirroredObject) -> str:
    creation = Creation.of(job, dig(job.body, "metadata", "annotations", OPERATION_ANNOTATION))
    return creators([creation]).get(creation, "")


def _interrupted(run: JobRun, job: MirroredObject, entry: Entry | None, now: datetime) -> JobRun:
    """The latest run of a job that Kueue has taken back, or that was stopped in its queue."""
    run_status.revive(run)
    run_status.end(run, JobRun.Status.STOPPED if was_stopped_waiting(job.body) else JobRun.Status.SUSPENDED, now)
    if was_stopped_waiting(job.body):
        run_status.mark_stopped(run)
    elif run.status == JobRun.Status.SUSPENDED:
        run_status.mark_preempted(run, preemption_of(entry, since=run.started_at))
    run.digest = job.digest
    return run


def _copy_job_fields(run: JobRun, job: MirroredObject, ray_clusters: _Uids) -> None:
    run.spec = Sealed.of(pick(job.body, "apiVersion", "kind", "metadata", "spec"))
    run.entrypoint = dig(job.body, "spec", "entrypoint", default="")
    run.labels = job.labels
    summary = RayJobSummary.of(job)
    run.job_id = summary.job_id[:253] or run.job_id
    run.ray_cluster = summary.ray_cluster[:253] or run.ray_cluster
    run.ray_cluster_uid = ray_clusters.get((job.namespace, run.ray_cluster), run.ray_cluster_uid)


def lose_open_runs(cluster: Cluster, **signal: object) -> None:
    """Nobody will see how the runs of a removed cluster end. Those that are there when it is added again go on."""
    for run in JobRun.objects.filter(cluster=cluster, origin=JobRun.Origin.RAY_JOB, ended_at=None):
        run_status.end(run, JobRun.Status.LOST, timezone.now())
        run.digest = ""
        run.save()
