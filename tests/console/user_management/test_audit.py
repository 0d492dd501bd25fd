import csv
import io
import json

import pytest
from asgiref.sync import async_to_sync

from console.accounts.models import AuditRecord
from console.accounts.roles import Role
from console.accounts.tokens import create_token
from console.user_management.audit import export
from tests.console.helpers import JSON, access_of, audited, start


@pytest.fixture(autouse=True)
def records(cast, cluster):
    AuditRecord.objects.all().delete()
    change = {"before": {"replicas": 1}, "after": {"replicas": 2, "note": "混部"}}
    access_of("developer").audit("ray.scale", "RayCluster/big", cluster=cluster, namespace="team-a", **change)
    access_of("viewer").audit("needs.developer", "POST /somewhere/", cluster=cluster, refused=True)
    AuditRecord.objects.filter(actor="developer").update(at="2026-01-01T12:00:00Z")


def download(client, query=""):
    async def read(reply):
        return b"".join([chunk async for chunk in reply])

    reply = client.get(f"/api/v1/audit/export/?{query}")
    assert reply["Content-Disposition"].startswith("attachment")
    return async_to_sync(read)(reply)


def rows_of(content, **dialect):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), **dialect))


@pytest.mark.parametrize(
    ("query", "actors"),
    [
        ("search=raycluster/BIG", ["developer"]),
        ("search=replicas", ["developer"]),
        ("search=混部", ["developer"]),
        ("search=%25", []),
        ("refused=true", ["viewer"]),
        ("namespace=team-a&cluster=test", ["developer"]),
        ("since=2026-01-01&until=2026-01-02", ["developer"]),
        ("since=2026-01-01&until=2026-01-02&time_zone=Pacific/Auckland", []),
        ("since=2026-01-02&until=2026-01-03&time_zone=Pacific/Auckland", ["developer"]),
        ("since=2026-01-01T12:00Z&until=2026-01-01T12:01Z&time_zone=Pacific/Auckland", ["developer"]),
        # Havana's clocks skip that midnight.
        ("until=2026-03-08&time_zone=America/Havana", ["developer"]),
    ],
)
def test_the_page_the_api_and_the_export_search_alike(signed_in, bearer, query, actors):
    found = bearer("admin").get(f"/api/v1/audit/?{query}").json()["results"]
    page = signed_in("admin").get(f"/audit/?{query}")
    AuditRecord.objects.filter(actor="admin").delete()
    lines = [json.loads(line) for line in download(bearer("admin"), f"file=jsonl&{query}").splitlines()]

    assert [item["actor"] for item in found] == [record.actor for record in page.context["page"]] == actors
    assert [item["actor"] for item in lines if item["action"] != "audit.export"] == actors


def test_a_bad_date_is_named(signed_in, bearer):
    assert bearer("admin").get("/api/v1/audit/export/?since=yesterday").json()["findings"][0]["field"] == "since"
    assert "Enter a valid date" in signed_in("admin").get("/audit/?since=yesterday").text


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("time_zone=Asia", "time_zone"),
        ("time_zone=../passwd", "time_zone"),
        ("time_zone=Nowhere/Town", "time_zone"),
        ("since=0001-01-01&time_zone=Asia/Shanghai", "since"),
    ],
)
def test_a_bad_zone_is_named(bearer, query, field):
    assert bearer("admin").get(f"/api/v1/audit/?{query}").json()["findings"][0]["field"] == field


def test_a_namespace_has_its_own_creation_and_what_was_refused_there(bearer, cluster):
    start(cluster, role=Role.OPERATOR, namespace="", target="Namespace/team-b")
    start(cluster, role=Role.OPERATOR, namespace="", target="Namespace/team-bc")
    waiver = "/api/v1/clusters/test/namespaces/team-b/pod-security/waiver/"
    assert bearer("cluster-viewer").delete(waiver).status_code == 403

    found = bearer("admin").get("/api/v1/audit/?namespace=team-b").json()["results"]

    assert [item["target"] for item in found] == [f"DELETE {waiver}", "Namespace/team-b"]


def test_a_token_is_not_taken_for_an_object_in_a_namespace_named_like_its_user():
    access = access_of("developer")
    create_token(access, access.user, "CI/deploy")

    assert AuditRecord.objects.get(target="developer/CI/deploy").namespace == ""


def test_a_renamed_cluster_keeps_its_earlier_records(bearer):
    assert bearer("admin").patch("/api/v1/clusters/test/", {"name": "renamed"}, JSON).status_code == 200
    counts = [
        bearer("admin").get(f"/api/v1/audit/?cluster={name}").json()["count"] for name in ("renamed", "test", "x")
    ]
    assert counts == [3, 3, 0]


def test_an_export_holds_every_record_once_and_is_itself_recorded(bearer, monkeypatch):
    monkeypatch.setattr(export, "_BATCH", 2)

    header, *rows = rows_of(download(bearer("admin")))

    assert [row[header.index("action")] for row in rows] == ["ray.scale", "needs.developer", "audit.export"]
    assert json.loads(rows[0][header.index("after")]) == {"replicas": 2, "note": "混部"}
    assert audited(actor="admin") == [("admin", "audit.export", "csv")]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(1)", "\t=1", " =1", "a;=1", 'a\r\n"=1', "\uff1d1"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula(bearer, text, delimiter):
    AuditRecord.objects.update(target=text, after={"name": text})
    cells = [cell for row in rows_of(download(bearer("admin")), delimiter=delimiter) for cell in row]
    assert [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@", "\uff1d"))] == []
    assert json.loads(download(bearer("admin"), "file=jsonl").splitlines()[0])["target"] == text


def test_a_cluster_that_is_renamed_and_removed_keeps_its_earlier_records(bearer):
    bearer("admin").patch("/api/v1/clusters/test/", {"name": "renamed"}, JSON)
    before = bearer("admin").get("/api/v1/audit/?cluster=renamed").json()["count"]
    assert bearer("admin").delete("/api/v1/clusters/renamed/").status_code == 204
    assert bearer("admin").get("/api/v1/audit/?cluster=renamed").json()["count"] == before + 1
