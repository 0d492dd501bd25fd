"""Lists of runs, audit records and operations find the same rows as reading every one would, without doing so."""

import re
from datetime import timedelta

import pytest
from django.contrib import admin
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmarks.history import insert_operations, insert_records
from benchmarks.past_runs import insert_runs
from console.accounts.models import AuditRecord, Grant, User
from console.database import long_lists
from console.database.trigrams import period_of
from console.operations.models import Operation
from console.sealed import Sealed
from console.web.pages import pagination
from ray_mgmt.history.models import RUN_TEXTS, JobRun
from tests.console.accounts.routes.world import FullWorld

AGES = timedelta(days=80), timedelta(days=4)
RUNS = "/api/v1/clusters/test/runs/"


@pytest.fixture
def world(db, monkeypatch):
    """At a twentieth of the sizes from which a list is long."""
    for name in ("FEW_ROWS", "SAMPLE", "LONGEST_WALK"):
        monkeypatch.setattr(long_lists, name, getattr(long_lists, name) // 20)
    monkeypatch.setattr(pagination, "COUNTED_BY", 100)
    world, developer = FullWorld(), User.objects.create(username="many-grants")
    Grant.objects.bulk_create(
        Grant(user=developer, cluster=world.cluster, role="developer", namespace=f"team-{n}") for n in range(0, 400, 2)
    )
    insert_runs(connection, JobRun(cluster=world.cluster, spec=Sealed.of({})), range(1500), *AGES)
    insert_records(connection, range(600), *AGES)
    insert_operations(connection, world.cluster.pk, range(800), *AGES)
    return world


def client_of(name):
    client = Client()
    client.force_login(User.objects.get(username=name))
    return client


def every_page(client, url):
    ids = []
    while url:
        reply = client.get(url).json()
        ids, url = [*ids, *(str(row["id"]) for row in reply["results"])], reply["next"]
    assert (reply["count"], reply["count_is_exact"]) == (len(ids), True)
    return ids


def steps(client, path):
    """Hundreds of SQLite's instructions."""
    counted = []
    connection.connection.set_progress_handler(lambda: counted.append(1), 100)
    with CaptureQueriesContext(connection) as queries:
        assert client.get(path).status_code == 200
    connection.connection.set_progress_handler(None, 0)
    assert len(queries) < 60, path
    return len(counted)


def test_a_search_gives_every_match_in_order_however_they_are_spread(world):
    oldest = JobRun.objects.order_by("started_at").values("pk")
    JobRun.objects.filter(pk__in=oldest[:130]).update(submitter="has-left")
    JobRun.objects.filter(pk__in=oldest.reverse()[:30]).update(submitter="newcomer")
    # The trigram of the newest period.
    token = "".join(chr(16 + (period_of(timezone.now() - AGES[1]) >> shift & 15)) for shift in (8, 4, 0))
    JobRun.objects.filter(pk__in=oldest[:3]).update(job_id=token)
    JobRun.objects.filter(pk__in=oldest[500:502]).update(entrypoint="retired " * 3000)
    granted = Grant.objects.filter(user__username="many-grants").values("namespace")
    runs = JobRun.objects.order_by("-started_at")

    for name, visible in {"admin": runs, "many-grants": runs.filter(namespace__in=granted)}.items():
        client = client_of(name)
        for text in ["LLAMA", "has-left", "newcomer", "person-11", "whisper-4", "qw", "nothing", "retired", "-r"]:
            expected = [str(pk) for pk in visible.filter(RUN_TEXTS.contains(text)).values_list("pk", flat=True)]
            assert every_page(client, f"{RUNS}?search={text}&page_size=40&exact_count=false") == expected, (name, text)
        for text in ["retired", "newcomer", "py"]:
            expected = [str(run.pk) for run in visible.filter(RUN_TEXTS.contains(text)).reverse()]
            assert every_page(client, f"{RUNS}?search={text}&page_size=200&ordering=started_at") == expected, text
        by_name = visible.filter(RUN_TEXTS.contains("bert"), status="failed").order_by("name")
        found = every_page(client, f"{RUNS}?search=bert&status=failed&ordering=name")
        assert found == [str(run.pk) for run in by_name]


def test_the_api_counts_all_unless_told_not_to_and_a_count_that_stops_says_so(world):
    client, total = client_of("admin"), JobRun.objects.count()

    def count(query):
        reply = client.get(f"{RUNS}?{query}").json()
        return reply["count"], reply["count_is_exact"], bool(reply["next"])

    assert count("exact_count=false") == (100, False, True)
    assert count("exact_count=false&page=2") == (200, False, True)
    assert count("exact_count=false&search=python") == (100, False, True)
    assert count("") == (total, True, True)
    assert count("search=llama") == (137, True, True)
    assert client.get(f"{RUNS}?exact_count=perhaps").status_code == 400
    assert len({*every_page(client, f"{RUNS}?exact_count=false&page_size=500")}) == total
    assert "1 to 50 of more than 100" in client.get("/clusters/test/runs/").text
    assert f"1501 to {total} of {total}" in client.get("/clusters/test/runs/?page=9999").text
    assert "More than 100 records" in client.get("/audit/").text


def test_operations_are_searched_and_filtered_on_their_page(world):
    client = client_of("many-grants")

    def shown(query):
        return re.findall(r">Create RayJob ([\w-]+)<", client.get(f"/clusters/test/operations/?{query}").text)

    assert shown("search=BERT-1&namespace=team-0") == ["finetune-bert-1"]
    assert shown("state=failed&requested_by=person-50") == ["finetune-forecast-50"]
    assert Operation.objects.filter(title__endswith="whisper-4", namespace="team-1").exists()
    assert shown("search=whisper-4&namespace=team-1") == []
    assert "Nothing matches these filters" in client.get("/clusters/test/operations/?search=nothing").text


def test_the_audit_log_is_filtered_by_a_user_in_any_case(world):
    found = every_page(client_of("admin"), "/api/v1/audit/?actor=PERSON-11")

    assert found == [str(record.pk) for record in AuditRecord.objects.filter(actor="person-11")] != []


def test_go_to_finds_an_old_run_by_its_whole_name_before_newer_ones(world):
    JobRun.objects.filter(name="finetune-bert-1").update(name="bert")

    hits = client_of("many-grants").get("/api/v1/search/?q=Bert").json()["results"]

    assert (hits[0]["name"], len(hits)) == ("bert", 8)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite counts its steps")
def test_no_page_does_more_work_for_a_longer_history(world):
    searches = ["search=llama", "search=whisper-4&status=failed", "search=nothing", "search=zq"]
    paths = [
        *(f"/clusters/test/runs/?{query}" for query in ["", "status=succeeded", "status=lost", *searches]),
        *(f"{RUNS}?{query}" for query in ["name=x", "ray_cluster=x", "submitter=x"]),
        *(f"/clusters/test/operations/?{query}" for query in ["", "state=cancelled", "requested_by=x", "search=zq"]),
        *(f"/api/v1/operations/?exact_count=false&{query}" for query in ["", "state=succeeded", "state=cancelled"]),
        *(f"/search/?q={text}" for text in ["llama", "python", "zq"]),
        *("/clusters/test/", "/clusters/test/rayjobs/"),
    ]
    audit = [
        f"/audit/?{query}" for query in ["", "search=zq", "search=ray", "actor=x", "refused=true", "until=2001-01-01"]
    ]
    asked = [("admin", path) for path in [*paths, *audit]] + [("many-grants", path) for path in paths]
    clients = {name: client_of(name) for name in ("admin", "many-grants")}

    before = {(name, path): steps(clients[name], path) for name, path in asked}
    newer = timedelta(days=4), timedelta(days=3, hours=1)
    insert_runs(connection, JobRun(cluster=world.cluster, spec=Sealed.of({})), range(1500, 15_000), *newer)
    insert_records(connection, range(600, 6000), *newer)
    insert_operations(connection, world.cluster.pk, range(800, 8000), *newer)

    after = {(name, path): steps(clients[name], path) for name, path in asked}
    assert {case: (before[case], after[case]) for case in asked if after[case] > 2 * before[case] + 100} == {}


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite counts its steps")
def test_nor_does_a_search_for_what_was_common_once_or_for_the_oldest(world):
    client, pages = client_of("admin"), ["/clusters/test/runs/", "/clusters/test/operations/", "/audit/"]
    paths = [f"{page}?search=retired" for page in pages]
    paths.append(f"{RUNS}?search=llama&ordering=started_at&exact_count=false")

    def add_older(first, days):
        ages = timedelta(days=days[0]), timedelta(days=days[1])
        numbers = range(first, first + 20 * (days[0] - days[1]))
        insert_runs(connection, JobRun(cluster=world.cluster, spec=Sealed.of({})), numbers, *ages)
        insert_records(connection, numbers, *ages)
        insert_operations(connection, world.cluster.pk, numbers, *ages)
        return {path: steps(client, path) for path in paths}

    before, after = add_older(2000, (180, 80)), add_older(5000, (800, 180))

    assert {path: (before[path], after[path]) for path in paths if after[path] > 1.5 * before[path]} == {}


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("history/jobrun", "PERSON-1 finetune-bert-1"),
        ("operations/operation", '"RayJob finetune-bert-1"'),
        ("accounts/auditrecord", "ray.create finetune-bert-1"),
        ("accounts/auditrecord", "nothing"),
    ],
)
def test_the_admin_panel_searches_by_the_index(world, path, words):
    with CaptureQueriesContext(connection) as queries:
        found = client_of("admin").get(f"/admin/{path}/", {"q": words}).context["cl"]

    every_row = found.model_admin.get_queryset(None)
    expected, _ = admin.ModelAdmin.get_search_results(found.model_admin, None, every_row, words)
    assert {*found.result_list} == {*expected}
    assert bool(found.result_count) == (words != "nothing")
    assert any(found.model_admin.text_index.name in query["sql"] for query in queries) != words.startswith('"')
