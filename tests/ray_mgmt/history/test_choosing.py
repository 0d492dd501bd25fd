"""Whether a job's output is the console's copy or the submitter's."""

import pytest
from django.utils import timezone

from console.logs.sources import ContainerLog
from console.mirror.models import Sync
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from ray_mgmt.history.archive_reader import ArchivedLog
from ray_mgmt.web.logs import find_log
from tests.console.helpers import SYSTEM
from tests.ray_mgmt.diagnosis.world import ended, job, pod, thing
from tests.ray_mgmt.history.logs import write


@pytest.mark.parametrize(
    ("state", "saved", "reason", "expected"),
    [
        pytest.param(None, b"", "", type(None), id="Ray has yet to hear of it"),
        pytest.param(None, b"text\n", "", ArchivedLog, id="being saved"),
        pytest.param(None, b"", "unreadable", ContainerLog, id="Ray cannot be read"),
        pytest.param(ended(1), b"", "", ContainerLog, id="the submission has failed"),
    ],
)
def test_the_submitters_is_shown_only_when_rays_will_not_come(cluster, make_run, state, saved, reason, expected):
    ray_job = job("Running")
    submitting = thing("Job", "train", owner=ray_job)
    for item in (ray_job, submitting, pod(state, role="", owner=submitting)):
        Store(cluster.pk, WATCHED[item["kind"]]).save([item])
    Sync.objects.create(cluster=cluster, kind="RayJob", state=Sync.State.LIVE, since=timezone.now())
    run = make_run(namespace="a", owner_uid=ray_job["metadata"]["uid"], ended_at=None, settled=False)
    write(run, saved, close=bool(reason), reason=reason)

    route = {"plural": "rayjobs", "namespace": "a", "name": "train"}
    assert type(find_log(SYSTEM, cluster, route, "", "")) is expected
