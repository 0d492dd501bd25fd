"""What the watcher does for a job does not grow with the history, or with the other jobs."""

from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.db import connection
from django.db.models import F
from django.utils import timezone

from benchmarks.past_runs import insert_runs
from console.mirror.changes import ChangeSet, ObjectKey
from console.mirror.models import MirroredObject
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from console.sealed import Sealed
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.models import Diagnosis
from ray_mgmt.history import direct_jobs, follower, mirrored_objects
from ray_mgmt.history.archiver import RunArchiver
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.ray_jobs import RayJobRecorder
from ray_mgmt.history.saved_diagnosis import refresh_diagnoses
from ray_mgmt.overview import actors
from tests.ray_mgmt.history.test_recording import AGAIN, DONE, FIRST, RUNNING, listed, mirror, play, record
from tests.ray_mgmt.samples import ray_cluster, ray_job

KEY = ObjectKey("team-a", "uid-RayJob")


class NoClient:
    """No pod runs, so nothing is asked."""


def keep(run, **options):
    async_to_sync(RunArchiver(NoClient(), run, lambda: None, **options).keep)()


def a_day_of_the_watcher(cluster, shared):
    """A start, a RayJob from beginning to end, and a job that is sent straight to the same Ray cluster."""
    recorder, changes = RayJobRecorder(cluster), ChangeSet(objects={KEY, ObjectKey("team-a", shared.uid)})
    for status, in_ray in ((RUNNING, "PENDING"), (DONE, "SUCCEEDED")):
        mirror(cluster, ray_job(namespace="team-a"), **status)
        record(recorder)
        direct_jobs.record_listed(cluster, shared, [listed("demo-1"), listed(status=in_ray)])
        direct_jobs._mark_lost_without_head(cluster, {shared.uid})
        actors._without_jobs(cluster)
        for scope in (changes, ChangeSet({"team-a"}), ChangeSet.everything()):
            refresh_diagnoses(cluster, scope)
            due = follower._runs_to_archive(cluster, scope)
    assert len(due) == 2
    for run in due.values():
        keep(run)
    MirroredObject.objects.filter(kind="RayJob").delete()
    record(recorder)
    return list(due)


def steps_of(work):
    """The instructions that SQLite runs, in hundreds."""
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 100)
    try:
        return work(), len(steps)
    finally:
        connection.connection.set_progress_handler(None, 0)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite counts its steps")
def test_past_runs_cost_nothing_even_in_the_same_namespace_and_ray_cluster(cluster):
    shared = mirror(cluster, ray_cluster("shared", "team-a"))
    made, without = steps_of(lambda: a_day_of_the_watcher(cluster, shared))
    JobRun.objects.filter(pk__in=made).delete()
    past = JobRun(cluster=cluster, spec=Sealed.of({}))
    insert_runs(connection, past, range(5000), timedelta(days=80), timedelta(days=4))
    JobRun.objects.update(namespace="team-a", ray_cluster="shared", ray_cluster_uid=shared.uid)
    older_half = JobRun.objects.filter(ended_at__lt=timezone.now() - timedelta(days=42))
    older_half.update(origin="submitted", key=F("owner_uid"), owner_uid=shared.uid, digest="recorded")

    _made, with_history = steps_of(lambda: a_day_of_the_watcher(cluster, shared))

    # One pass over either half would take at least 75 more.
    assert with_history < without + 50


def test_no_attempt_of_a_job_that_has_gone_is_read_again(cluster):
    assert [run.digest for run in play(cluster, [RUNNING, AGAIN, None])] == ["", ""]
    assert RayJobRecorder(cluster).changed() == []


def test_only_the_jobs_that_have_changed_are_looked_at(cluster):
    recorder = RayJobRecorder(cluster)
    jobs = [ray_job(name, "team-a") | {"status": RUNNING} for name in ("kept", "gone", "unseen")]
    for job in jobs:
        job["metadata"] |= {"uid": job["metadata"]["name"], "creationTimestamp": FIRST}
    Store(cluster.pk, WATCHED["RayJob"]).save(jobs)
    record(recorder)
    MirroredObject.objects.exclude(uid="kept").delete()

    changes = ChangeSet(objects={ObjectKey("team-a", "kept"), ObjectKey("team-a", "gone")})
    assert recorder.changed(changes) == [["gone"]]
    assert recorder.changed(ChangeSet({"team-b"})) == []
    assert sorted(*recorder.changed(ChangeSet({"team-a"}))) == ["gone", "unseen"]


def test_a_run_gets_a_diagnosis_that_came_before_it(cluster):
    causes = [Cause("head-missing").stored()]
    Diagnosis.objects.create(cluster=cluster, uid=KEY.uid, namespace=KEY.namespace, causes=causes)

    (run,) = play(cluster, [RUNNING])

    assert run.diagnosis == {"causes": causes}


def test_a_run_of_which_nothing_is_left_is_settled_the_same_in_fewer_queries(make_run, django_assert_max_num_queries):
    facts = {"settled": False, "handed_over": True, "job_id": "demo-1", "ray_status": "SUCCEEDED"}
    usual, cleaned_up = (make_run(**facts, ended_at=timezone.now() - timedelta(days=1)) for _ in range(2))

    keep(usual)
    with django_assert_max_num_queries(12):
        keep(cleaned_up, is_cleaned_up=True)

    kept = JobRun.objects.values_list(
        "settled", "pods", "events", "archives__state", "archives__reason", "usage__reason"
    )
    assert list(kept) == [(True, [], [], "missing", "head-gone", "too-late")] * 2


@pytest.mark.parametrize(
    "left",
    [
        {"kind": "RayCluster", "name": "its-cluster"},
        {"kind": "Pod", "parent_uid": "its-cluster-uid"},
        {"kind": "Job", "parent_uid": "its-uid"},
        {"kind": "Event", "parent_uid": "its-uid"},
    ],
)
def test_a_run_is_not_cleaned_up_while_anything_of_it_is_left(cluster, make_run, left):
    run = make_run(owner_uid="its-uid", ray_cluster="its-cluster", ray_cluster_uid="its-cluster-uid")
    other = make_run(ray_cluster="another")
    MirroredObject.objects.create(cluster=cluster, uid="left", namespace="team-a", created_at=timezone.now(), **left)

    assert mirrored_objects.cleaned_up_runs(cluster.pk, [run, other]) == {other.pk}
