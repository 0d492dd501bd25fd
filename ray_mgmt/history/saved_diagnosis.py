"""A run's diagnosis, kept so that it outlives the objects it was drawn from."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from itertools import chain

from django.utils import timezone

from console.clusters.models import Cluster
from console.core.findings import Severity
from console.mirror.changes import ChangeSet, ObjectKey
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.driver_rules import LONGEST_READ, ray_job_causes, with_what_held_it_up
from ray_mgmt.diagnosis.models import Diagnosis
from ray_mgmt.diagnosis.queries import causes_of
from ray_mgmt.history import mirrored_objects
from ray_mgmt.history.archive_reader import last_text
from ray_mgmt.history.models import Archive, JobRun, SavedDiagnosis
from ray_mgmt.history.unfinished_jobs import changed_open_runs, open_runs, runs_among

_EVIDENCE_MAY_LAG = timedelta(minutes=2)


def save_diagnosis(run: JobRun, driver: Archive) -> None:
    if run.origin == JobRun.Origin.RAY_JOB and run.status != JobRun.Status.SUCCEEDED:
        _copy_causes(run)
    if run.status == JobRun.Status.FAILED:
        run.refresh_from_db(fields=["diagnosis"])
        _store(run, {"log_tail": last_text(driver, LONGEST_READ)})


def refresh_diagnoses(cluster: Cluster, changes: ChangeSet) -> None:
    """Copies current diagnoses into runs. Open runs are included, since a stuck job tends to be deleted."""
    ray_jobs = JobRun.objects.filter(cluster=cluster, origin=JobRun.Origin.RAY_JOB)
    ended_lately = runs_among(ray_jobs.filter(ended_at__gt=timezone.now() - _EVIDENCE_MAY_LAG), changes)
    failed = JobRun.objects.filter(pk__in=ended_lately, status=JobRun.Status.FAILED)
    for run in chain(changed_open_runs(cluster, changes).select_related("cluster"), failed.select_related("cluster")):
        if run.origin == JobRun.Origin.RAY_JOB:
            _copy_causes(run)
        elif run.status == JobRun.Status.STARTING and (causes := _causes_of_waiting(run)):
            _store(run, {"held_up_by": [replace(cause, severity=Severity.ERROR).stored() for cause in causes]})


def diagnose_new_runs(cluster: Cluster, runs: Iterable[JobRun]) -> None:
    """Copies diagnoses that are older than these runs, for which no change will be announced."""
    if owners := {run.owner_uid for run in runs if run.ended_at is None}:
        diagnosed = Diagnosis.objects.filter(cluster=cluster, uid__in=owners).values_list("namespace", "uid")
        if keys := {ObjectKey(*pair) for pair in diagnosed}:
            refresh_diagnoses(cluster, ChangeSet(objects=keys))


def _copy_causes(run: JobRun) -> None:
    if job := mirrored_objects.ray_job(run):
        causes = [cause.stored() for cause in causes_of(RelatedObjects(run.cluster, job))]
        if causes or run.ended_at is None:
            _store(run, {"causes": causes})


def _store(run: JobRun, entries: SavedDiagnosis) -> None:
    if (diagnosis := run.diagnosis | entries) != run.diagnosis:
        run.diagnosis = diagnosis
        JobRun.objects.filter(pk=run.pk).update(diagnosis=diagnosis)


def causes_of_run(run: JobRun) -> list[Cause]:
    """Why a run failed or is waiting. The caller must mask the causes for viewers."""
    if run.status == JobRun.Status.SUCCEEDED:
        return []
    if copied := run.diagnosis.get("causes"):
        return [Cause.load(stored) for stored in copied]
    if run.status != JobRun.Status.FAILED:
        return _causes_of_waiting(run) if run.ended_at is None and run.origin != JobRun.Origin.RAY_JOB else []
    details = {**run.diagnosis, "status": "FAILED", "message": run.message, "entrypoint": run.entrypoint}
    before = [Cause.load(stored) for stored in run.diagnosis.get("held_up_by", [])]
    return with_what_held_it_up(ray_job_causes(details, run.diagnosis.get("log_tail", "")), before)


def _causes_of_waiting(run: JobRun) -> list[Cause]:
    """Why a job that was sent straight to Ray waits.

    Only its cluster is diagnosed, so a cause counts if it names the job, or if no other job could be the reason.
    """
    ray_cluster = mirrored_objects.ray_cluster(run)
    causes = causes_of(RelatedObjects(run.cluster, ray_cluster), masked=True) if ray_cluster else []
    if its_own := [cause for cause in causes if cause.words.get("job") == run.job_id]:
        return its_own
    if not (missing := [cause for cause in causes if cause.code == "resource-missing"]):
        return []
    if run.status == JobRun.Status.STARTING:
        return missing if any(key.startswith("entrypoint_") for key in run.spec.open()) else []
    busy = open_runs(run.cluster).exclude(pk=run.pk).values_list("ray_cluster_uid", flat=True)
    return [] if run.ray_cluster_uid in busy else missing
