"""A run that was taken for gone, and is there after all."""

from importlib import import_module

import pytest
from asgiref.sync import async_to_sync
from django.apps import apps

from console.mirror.changes import ChangeSet
from ray_mgmt.history import follower
from ray_mgmt.history.archiver import RunArchiver
from ray_mgmt.history.direct_jobs import record_listed
from ray_mgmt.history.driver_log import DriverLog
from ray_mgmt.history.models import JobRun
from tests.ray_mgmt.history.logs import read, write
from tests.ray_mgmt.history.test_recording import DONE, RUNNING, listed, mirror, play
from tests.ray_mgmt.samples import ray_cluster

pytestmark = pytest.mark.django_db(transaction=True)


def due(cluster):
    return list(follower._runs_to_archive(cluster, ChangeSet.everything()).values())


@pytest.fixture(autouse=True)
def only_the_log(monkeypatch):
    """The other savers would ask the cluster, and there is none."""
    monkeypatch.setattr("ray_mgmt.history.archiver.SAVERS", [])


def keep(run):
    async_to_sync(RunArchiver(None, run, lambda: None).keep)()
    return JobRun.objects.get()


@pytest.fixture
def gone(cluster):
    write(play(cluster, [RUNNING])[0], b"before\n", close=False)
    run = keep(play(cluster, [None])[0])
    assert (run.status, run.settled, run.output.reason) == ("deleted", True, "head-gone")
    return run


@pytest.mark.parametrize("statuses", [[RUNNING, DONE], [DONE]])
def test_its_log_goes_on_from_where_it_stopped(cluster, gone, monkeypatch, statuses):
    async def whole_log(driver):
        await driver._writer.feed(b"before\nafter\n")
        return "", ""

    monkeypatch.setattr(DriverLog, "_read_to_the_end", whole_log)
    for status in statuses:
        play(cluster, [status])
        assert due(cluster) == [gone]

    run = keep(JobRun.objects.get())

    assert (run.output.state, read(run.output), run.settled) == ("complete", b"before\nafter\n", True)
    assert [step["status"] for step in run.timeline] == ["starting", "running", "succeeded"]


def test_a_keeper_that_saw_it_go_does_not_settle_it_once_it_is_back(cluster):
    (as_gone,) = play(cluster, [RUNNING, None])
    play(cluster, [RUNNING])

    assert not keep(as_gone).settled


def test_a_job_that_ray_lists_again_is_no_longer_lost(cluster):
    shared = mirror(cluster, ray_cluster("shared", "team-a"))
    record_listed(cluster, shared, [listed()])
    record_listed(cluster, shared, [])
    assert keep(JobRun.objects.get()).settled

    record_listed(cluster, shared, [listed(status="SUCCEEDED")])

    assert [[step["status"] for step in run.timeline] for run in due(cluster)] == [["starting", "running", "succeeded"]]


def test_the_upgrade_resumes_runs_that_were_left_open_and_settled(cluster, make_run):
    stuck = make_run(status="running", ended_at=None, handed_over=True, job_id="demo-1")
    make_run()

    import_module("ray_mgmt.history.migrations.0002_resume_logs").unsettle_open_runs(apps, None)

    assert due(cluster) == [stuck]


def test_a_saver_that_fails_leaves_the_log_to_be_saved(cluster, monkeypatch, caplog):
    async def broken(archiver):
        raise ValueError("each time")

    monkeypatch.setattr("ray_mgmt.history.archiver.SAVERS", [broken])
    (run,) = play(cluster, [RUNNING, None])

    assert keep(run).settled
    assert "each time" in caplog.text
