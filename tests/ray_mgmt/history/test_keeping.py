import pytest
from asgiref.sync import async_to_sync
from django.db import connections

from console.mirror.threads import in_mirror_thread
from ray_mgmt.history import follower
from ray_mgmt.history.archiver import RunArchiver
from ray_mgmt.history.models import Archive, JobRun

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(follower, "_RETRY_SECONDS", 0)


def keep(run, changed=lambda: None):
    async_to_sync(follower._archive)(RunArchiver(None, run, changed))
    async_to_sync(in_mirror_thread)(connections.close_all)


@pytest.mark.parametrize("remove", [lambda run: run.cluster.delete(), lambda run: JobRun.objects.all().delete()])
def test_a_run_that_is_removed_while_it_is_saved_is_no_error(make_run, caplog, remove):
    run = make_run(settled=False)
    remove(JobRun.objects.get())

    keep(run)

    assert (Archive.objects.count(), caplog.text) == (0, "")


def test_any_other_failure_is_logged(make_run, caplog):
    keep(make_run(settled=False), changed=lambda: 1 / 0)
    assert "ZeroDivisionError" in caplog.text
