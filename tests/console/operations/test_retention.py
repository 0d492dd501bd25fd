from datetime import timedelta

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from addons.leftovers.models import Copy
from addons.releases.models import Change, Installation
from console.cluster_management.actions import remove_cluster
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from console.operations.actions import cancel, cancel_before_removal
from console.operations.models import LogLine, Operation
from console.operations.run import StepFailed
from console.operations.tasks import enforce_retention
from console.sealed import Sealed
from ray_mgmt.core.manifests import OPERATION_ANNOTATION
from tests.console.helpers import SYSTEM, start
from tests.console.operations.steps import nothing, raising, turn, waiting
from tests.console.upkeep.commands import run as command
from tests.ray_mgmt.diagnosis.world import thing

SECRET = {"objects": [{"kind": "Secret", "stringData": {"password": "hunter2"}}]}
PLAIN = {"replicas": 2}
ENDINGS = {
    "failed": (raising(StepFailed("No.")), turn),
    "crashed": (raising(KeyError()), turn),
    "cancelled while queued": (nothing, lambda operation: cancel(SYSTEM, operation)),
    "cancelled at work": (waiting, lambda operation: turn(cancel(SYSTEM, turn(operation)))),
    "cluster removed": (nothing, lambda operation: cancel_before_removal(operation.cluster)),
}


def params_of(operation):
    return Operation.objects.get(pk=operation.pk).params.open()


def age(operation, **time):
    Operation.objects.filter(pk=operation.pk).update(finished_at=timezone.now() - timedelta(**time))
    return operation


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_secret_is_cleared_however_it_ends_and_the_rest_is_kept_for_a_retry(ending, cluster, procedure):
    act, end = ENDINGS[ending]
    for options, kept in (
        ({"params": SECRET}, {}),
        ({"params": PLAIN, "secret": True}, {}),
        ({"params": PLAIN}, PLAIN),
    ):
        operation = start(cluster, procedure(act=act), **options)
        end(operation)
        assert params_of(operation) == kept


@pytest.mark.slow
def test_success_and_a_restore_clear_the_parameters(cluster, procedure, tmp_path):
    assert params_of(turn(start(cluster, procedure(act=nothing), params=PLAIN))) == {}

    queued = start(cluster, params=SECRET)
    command("backup", tmp_path / "backup")
    command("restore", tmp_path / "backup", "--replace")

    assert params_of(queued) == {}


def test_what_was_kept_for_a_retry_is_cleared_after_a_day(cluster):
    old, recent = (age(cancel(SYSTEM, start(cluster, params=PLAIN)), hours=hours) for hours in (25, 23))
    queued = start(cluster, params=PLAIN)

    enforce_retention()

    assert list(map(params_of, [old, recent, queued])) == [{}, PLAIN, PLAIN]


def test_old_operations_go_with_their_logs_unless_something_points_at_them(cluster, procedure, settings):
    def ended(title, days=11, **options):
        steps = procedure(act=lambda run: run.log(title))
        return age(turn(start(cluster, steps, title=title, **options)), days=days)

    settings.OPERATION_DAYS, empty = 10, Sealed.of({})
    ended("old", target="team-a/RayJob/train")
    ended("recent", days=9)
    installation = Installation.objects.create(cluster=cluster, addon="kuberay", overrides=empty)
    Change.objects.create(installation=installation, revision=1, overrides=empty, operation=ended("history"))
    Copy.objects.create(operation=ended("copy"), cluster=cluster, count=1, size=1, has_definitions=False, content=empty)
    job = thing("RayJob", "train", spec={})
    job["metadata"]["annotations"] = {OPERATION_ANNOTATION: str(ended("origin", target="team-a/RayJob/train").pk)}
    Store(cluster.pk, WATCHED["RayJob"]).save([job])
    start(cluster, title="queued")

    enforce_retention()

    kept = {"recent", "history", "copy", "origin"}
    assert set(Operation.objects.values_list("title", flat=True)) == {*kept, "queued"}
    assert set(LogLine.objects.values_list("text", flat=True)) == kept


def test_a_removed_clusters_operations_wait_for_it(cluster):
    operation = age(cancel(SYSTEM, start(cluster)), days=1000)
    remove_cluster(SYSTEM, cluster)

    enforce_retention()

    assert list(Operation.objects.all()) == [operation]


def test_the_migration_clears_ended_operations_and_spares_those_that_have_yet_to_run():
    first = ("operations", "0001_initial")
    MigrationExecutor(connection).migrate([first])
    try:
        model = MigrationExecutor(connection).loader.project_state(first).apps.get_model("operations", "Operation")
        for state in ("queued", "running", "succeeded", "failed", "cancelled"):
            model.objects.create(state=state, params=Sealed.of(SECRET))
    finally:
        executor = MigrationExecutor(connection)
        executor.migrate(executor.loader.graph.leaf_nodes())

    assert {item.state for item in Operation.objects.all() if item.params.open()} == {"queued", "running"}
    assert Operation.objects.count() == 5
