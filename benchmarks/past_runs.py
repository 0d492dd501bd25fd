"""A long history of jobs that have ended, and whose RayJobs have gone."""

import zlib
from datetime import timedelta

from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone

from benchmarks.copies import database_of, insert_copies, mostly, one_of, scattered, spread, uuid_of_copy
from console.sealed import Sealed
from ray_mgmt.history.models import DRIVER, RUN_NAMES, RUN_TEXTS, Archive, Chunk, JobRun
from tests.support.console import RunningConsole

NAMESPACES = 400
"""They are called `team-0` and so on."""
RETIRED = "retired"
_WORK = ["train", "finetune", "evaluate", "embed", "preprocess", "sweep", "export"]
_MODELS = ["resnet", "bert", "llama", "ranker", "whisper", "diffusion", "forecast", "detector", "qwen", "clip", "vit"]
_GROUP = {"template": {"spec": {"containers": [{"name": "ray", "image": "rayproject/ray:2.49.0"}]}}}
_SPEC = {"kind": "RayJob", "spec": {"rayClusterSpec": {"headGroupSpec": _GROUP, "workerGroupSpecs": [_GROUP] * 2}}}
_LOG = b"epoch 1: loss 0.25\n" * 20


def add_past_runs(
    console: RunningConsole,
    count: int,
    *,
    oldest: timedelta = timedelta(days=85),
    newest: timedelta = timedelta(days=4),
    with_logs: bool = False,
) -> None:
    """To the console's first cluster. It may be called again, for more."""
    code = f"from console.sealed import Sealed; print(Sealed.of({_SPEC}).token)"
    spec = Sealed(console.manage("shell", "--no-imports", "--command", code).strip())
    with database_of(console, RUN_TEXTS, RUN_NAMES) as database, database.cursor() as cursor:
        cursor.execute("SELECT (SELECT min(id) FROM clusters_cluster), count(*) FROM history_jobrun")
        cluster, first = cursor.fetchone()
        numbers = range(first, first + count)
        insert_runs(database, JobRun(cluster_id=cluster, spec=spec), numbers, oldest, newest)
        if with_logs:
            _insert_logs(database, numbers)


def insert_runs(
    database: BaseDatabaseWrapper, run: JobRun, numbers: range, oldest: timedelta, newest: timedelta
) -> None:
    """`run` gives their cluster and their spec. One in 10 has failed, and one in 13 was sent straight to Ray."""
    now, lasting = timezone.now(), timedelta(minutes=10)
    run.settled = run.handed_over = True
    run.key, run.ray_status, run.message = "1", "SUCCEEDED", "Job finished successfully."
    run.timeline = [{"at": now.isoformat(), "status": status} for status in ("starting", "running", "succeeded")]
    work, model = one_of(_WORK), one_of(_MODELS)
    name = job_name()
    insert_copies(
        database,
        run,
        numbers,
        id=uuid_of_copy(database),
        namespace=namespace(),
        name=name,
        origin=mostly("rayjob", {13: "submitted"}),
        owner_uid=f"{scattered(database, 1)} || '-0000-4000-8000-000000000000'",
        job_id=f"{name} || '-' || substr({scattered(database, 2)}, 1, 5)",
        ray_cluster=f"{name} || '-' || substr({scattered(database, 3)}, 1, 5)",
        ray_cluster_uid=f"{scattered(database, 4)} || '-0000-4000-8000-000000000001'",
        entrypoint=f"'python ' || {work} || '.py --model ' || {model} || ' --seed ' || (n % 97) || {retired(numbers)}",
        submitter=person(),
        status=mostly("succeeded", {10: "failed", 37: "stopped", 4999: "lost"}),
        started_at=spread(database, numbers, now - oldest - lasting, now - newest - lasting),
        ended_at=spread(database, numbers, now - oldest, now - newest),
    )


def job_name() -> str:
    """This and the next two are SQL, for `insert_copies`."""
    return f"{one_of(_WORK)} || '-' || {one_of(_MODELS)} || '-' || n"


def namespace() -> str:
    return f"'team-' || (n / 3 % {NAMESPACES})"


def person() -> str:
    return "'person-' || (n % 151)"


def retired(numbers: range) -> str:
    """SQL for a word in one row of five, but in none of the newest tenth."""
    return f"(CASE WHEN n % 5 = 0 AND n < {numbers.stop - len(numbers) // 10} THEN '-{RETIRED}' ELSE '' END)"


def _insert_logs(database: BaseDatabaseWrapper, numbers: range) -> None:
    data, run = zlib.compress(_LOG), uuid_of_copy(database)
    archive = Archive(name=DRIVER, state=Archive.State.COMPLETE, received=len(_LOG), stored=len(data), limit=2**20)
    insert_copies(database, archive, numbers, run=run)
    run = run if database.vendor == "sqlite" else f"CAST({run} AS uuid)"
    chunk = Chunk(start=0, end=len(_LOG), lines=20, stored=len(data), data=data)
    insert_copies(database, chunk, numbers, archive=f"(SELECT id FROM history_archive WHERE run_id = {run})")
