"""Searching and filtering two years of runs, audit records and operations, against a tenth as many."""

import json
import statistics
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone

from benchmarks.copies import database_of, insert_copies, mostly, one_of, scattered, spread, uuid_of_copy
from benchmarks.fleet.rig import HERE, Rig, plain_cluster, running_console, sign_in, timed
from benchmarks.fleet.table import Table
from benchmarks.past_runs import NAMESPACES, RETIRED, add_past_runs, job_name, namespace, person, retired
from console.accounts.models import AUDIT_TEXTS, AuditRecord
from console.operations.models import OPERATION_TEXTS, Operation
from console.sealed import Sealed
from tests.support.api import Api

RUNS, RECORDS, OPERATIONS = 1_000_000, 1_000_000, 300_000
_TARGET_SECONDS, _TARGET_RATIO, _TRIES = 0.3, 2, 7
_OLDEST, _NEWEST = timedelta(days=730), timedelta(days=4)
_SETTINGS = {"RAYDECK_HISTORY_DAYS": "800", "RAYDECK_OPERATION_DAYS": "800"}
# One job; one in 11; one in 151; none; and of two letters, all and none.
_TERMS = ["preprocess-whisper-92404", "llama", "person-117", "no-such-job", "py", "zq"]
_COUNTED = {
    "by status": ["status=succeeded", "status=failed"],
    "searched for one job": [f"search={_TERMS[0]}"],
    "searched for a common term": ["search=llama", "search=py"],
}
_DEVELOPER = """
from django.test import Client
from console.accounts.models import Grant, User
from console.clusters.models import Cluster
user, cluster = User.objects.create(username="developer"), Cluster.objects.get()
Grant.objects.bulk_create(
    Grant(user=user, cluster=cluster, role="developer", namespace=f"team-{number}") for number in range(0, %d, 2)
)
client = Client()
client.force_login(user)
print(client.cookies.output(attrs=[""], header="", sep=";"))
"""


def measure(folder: Path, table: Table) -> None:
    with plain_cluster(folder / "cluster") as cluster, running_console(folder, table.database, _SETTINGS) as console:
        rig = Rig(cluster, console, Api(console.url, console.manage("token", "admin").strip()), sign_in(console))
        reply = rig.api.request("POST", "clusters/", json={"name": "fleet", "kubeconfig": cluster.plane.kubeconfig})
        assert reply.status == 201, reply.data
        cookie = console.manage("shell", "--no-imports", "--command", _DEVELOPER % NAMESPACES).strip()
        developer = replace(rig, api=Api(console.url, console.manage("token", "developer").strip()), cookie=cookie)
        cases = list(_cases(rig, developer))

        _stock(rig, table.scale, 0, 0.1)
        before = [{path: _seconds(reader, path) for path in paths} for _name, reader, paths in cases]
        _stock(rig, table.scale, 0.1, 1)
        for reader in (rig, developer):
            assert json.loads(reader.open(f"/api/v1/{HERE}/runs/?search=llama"))["results"]
        slowest = 0.0
        for (name, reader, paths), baseline in zip(cases, before, strict=True):
            after = {path: _seconds(reader, path) for path in paths}
            worst = max(paths, key=lambda path: after[path] / baseline[path])  # used at once
            table.compare(
                f"{name}, against a tenth of the rows (`{worst}`)", after[worst], baseline[worst], _TARGET_RATIO
            )
            slowest = max(slowest, *after.values())
        table.compare("The slowest of all those, against the limit", slowest, _TARGET_SECONDS, 1)
        for name, queries in _COUNTED.items():
            seconds = max(_seconds(rig, f"/api/v1/{HERE}/runs/?{query}", tries=1) for query in queries)
            table.compare(f"History {name} over the API, with its exact count", seconds, _TARGET_SECONDS, 1)


def _cases(administrator: Rig, developer: Rig) -> Iterator[tuple[str, Rig, list[str]]]:
    def both(page: str, api: str, queries: list[str]) -> list[str]:
        options = "" if api == "search" else "exact_count=false&"
        return [start + query for query in queries for start in (f"/{page}/?", f"/api/v1/{api}/?{options}")]

    searches, runs = [f"search={term}" for term in _TERMS], f"{HERE}/runs"
    for whose, reader in {"": administrator, ", with 200 grants": developer}.items():
        yield f"History search{whose}", reader, both(runs, runs, searches)
        statuses = [f"status={status}" for status in ("", "succeeded", "failed", "lost", "preempted")]
        yield f"History by status{whose}", reader, both(runs, runs, statuses)
        yield f"History search for a term of the past{whose}", reader, both(runs, runs, [f"search={RETIRED}"])
        yield f"History search, oldest first{whose}", reader, both(runs, runs, ["search=llama&ordering=started_at"])
        yield f"Go to{whose}", reader, both("search", "search", [f"q={term}" for term in _TERMS])
        filters = ["", "state=failed", "namespace=team-8", "search=llama", "search=no-such-job", f"search={RETIRED}"]
        yield f"Operations{whose}", reader, both(f"{HERE}/operations", "operations", filters)
        yield f"Overview and list of jobs{whose}", reader, [f"/{HERE}/", f"/{HERE}/rayjobs/"]
    yield (
        "Audit search",
        administrator,
        both("audit", "audit", [*searches, f"search={RETIRED}", "actor=PERSON-117", "refused=true"]),
    )


def _seconds(reader: Rig, path: str, tries: int = _TRIES) -> float:
    """The median, after one request that is not counted."""
    return statistics.median([timed(partial(reader.open, path)) for _try in range(tries + 1)][1:])


def _stock(rig: Rig, scale: float, start: float, stop: float) -> None:
    """That part of the whole history, which runs from 0 to 1."""
    oldest, newest = (_OLDEST + (_NEWEST - _OLDEST) * part for part in (start, stop))
    runs, records, operations = (
        range(round(size * scale * start), round(size * scale * stop)) for size in (RUNS, RECORDS, OPERATIONS)
    )
    add_past_runs(rig.console, len(runs), oldest=oldest, newest=newest)
    with database_of(rig.console, AUDIT_TEXTS, OPERATION_TEXTS) as database, database.cursor() as cursor:
        cursor.execute("SELECT id FROM clusters_cluster")
        insert_operations(database, cursor.fetchone()[0], operations, oldest, newest)
        insert_records(database, records, oldest, newest)


def insert_records(database: BaseDatabaseWrapper, numbers: range, oldest: timedelta, newest: timedelta) -> None:
    now = timezone.now()
    insert_copies(
        database,
        AuditRecord(cluster="fleet"),
        numbers,
        at=spread(database, numbers, now - oldest, now - newest),
        actor=person(),
        address="'10.0.0.' || (n % 151)",
        action=one_of(["ray.create", "ray.create", "ray.delete", "ray.stop", "ray.scale"]),
        refused="(n % 211 = 0)",
        namespace=namespace(),
        target=f"{namespace()} || '/RayJob/' || {job_name()} || {retired(numbers)}",
        after=f"""'{{"file": "job.py", "digest": "' || {scattered(database)} || '"}}'""",
    )


def insert_operations(
    database: BaseDatabaseWrapper, cluster: int, numbers: range, oldest: timedelta, newest: timedelta
) -> None:
    now = timezone.now()
    times = spread(database, numbers, now - oldest, now - newest)
    operation = Operation(cluster_id=cluster, cluster_name="fleet", kind="ray.create", params=Sealed(""))
    operation.role, operation.language, operation.message = "developer", "en", "Done."
    insert_copies(
        database,
        operation,
        numbers,
        id=uuid_of_copy(database),
        namespace=namespace(),
        target=f"{namespace()} || '/RayJob/' || {job_name()} || {retired(numbers)}",
        title=f"'Create RayJob ' || {job_name()}",
        requested_by=person(),
        state=mostly("succeeded", {50: "failed"}),
        **dict.fromkeys(["created_at", "started_at", "finished_at", "due_at"], times),
    )
