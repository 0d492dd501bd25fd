import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from console.accounts.models import User
from console.mirror.models import MirroredObject
from tests.console.accounts.routes.world import FullWorld
from tests.console.helpers import stored_cluster
from tests.ray_mgmt.diagnosis.world import thing


@pytest.fixture
def world(db):
    return FullWorld()


def found(world, user, text, near=""):
    client = Client(headers={"Authorization": f"Bearer {world.tokens[user]}"})
    hits = client.get("/api/v1/search/", {"q": text, "near": near}).json()["results"]
    return [(hit["kind"], hit["name"], hit["cluster"]) for hit in hits]


def test_it_finds_each_sort_of_thing_in_any_case(world):
    assert [kind for kind, *_ in found(world, "admin", " DEMO ")] == ["RayCluster", "RayJob", "RayService", "Schedule"]
    assert found(world, "admin", "koord") == [("Addon", "Koordinator", "test")]
    assert found(world, "admin", "test") == [("Cluster", "test", "")]
    assert found(world, "admin", "plugin") == [("Page", "Plugin center", "test")]


def test_it_finds_the_pages_that_the_user_may_open(world):
    pages = {"people": "People", "audit": "Audit log", "settings": "Settings", "grants": "Grants", "审计": "Audit log"}
    for text, name in pages.items():
        assert [hit[:2] for hit in found(world, "admin", text)] == [("Page", name)]
        assert found(world, "viewer", text) == []
    assert found(world, "outsider", "token") == [("Page", "API tokens", "")]
    assert found(world, "viewer", "quota") == [("Page", "Quotas", "test")]
    assert [len(found(world, user, "new namespace")) for user in ("operator", "viewer")] == [1, 0]


def test_every_page_that_it_finds_opens_in_chinese_too(world, client):
    for user in ("admin", "viewer", "outsider"):
        client.force_login(User.objects.get(username=user))
        for text in ("set", "token", "teams", "team-a"):
            for hit in client.get("/api/v1/search/", {"q": text}).json()["results"]:
                assert client.get(hit["url"]).status_code == 200, (user, hit)
    assert "令牌" in client.get("/search/?q=token", headers={"Accept-Language": "zh-Hans"}).text


def test_it_finds_the_users_namespaces(world):
    world.put(thing("Namespace", "team-b"))

    assert {hit[1] for hit in found(world, "admin", "TEAM-")} >= {"team-a", "team-b"}
    assert found(world, "viewer", "team-") == [("Namespace", "team-a", "test")]


def test_a_search_that_is_too_long_is_refused_as_such_and_the_longest_is_answered(world, client):
    client.force_login(User.objects.get(username="admin"))
    lists = ["clusters/test/runs", "clusters/test/rayjobs", "clusters/test/rayclusters", "audit"]
    boxes = [
        *(f"{root}/{path}/?search=" for path in lists for root in ("", "/api/v1")),
        *(f"/api/v1/{path}/?search=" for path in ("operations", "users", "clusters", "audit/export")),
        *("/clusters/test/operations/?search=", "/search/?q=", "/api/v1/search/?q="),
        *(f"/admin/{model}/?q=" for model in ("history/jobrun", "accounts/team", "accounts/auditrecord")),
    ]
    for box in boxes:
        assert client.get(box + "a " * 250).status_code == 200, box
        for text in ("d" * 60_000, "a " * 2000):
            reply = client.get(box + text)
            assert (reply.status_code, "This search is too long" in reply.text) == (400, True), box
    for path in (
        "/api/v1/clusters/test/runs/?ordering=" + ",".join(["name"] * 3000),
        "/admin/history/jobrun/?" + "status__exact=a&" * 990,
    ):
        reply = client.get(path)
        assert (reply.status_code, "too many values" in reply.text) == (400, True), path[:50]


def test_a_run_is_found_once_its_job_has_gone(world):
    MirroredObject.objects.filter(kind="RayJob").delete()

    assert ("Run", "demo", "test") in found(world, "viewer", "demo")


@pytest.mark.parametrize(
    ("user", "text"), [("viewer", "private"), ("viewer", "koord"), ("viewer", "plugin"), ("outsider", "dem")]
)
def test_it_finds_nothing_that_the_user_may_not_see(world, user, text):
    world.fill("team-b", "private")

    assert found(world, "admin", text)
    assert found(world, user, text) == []


def test_the_whole_name_comes_first_among_many_that_begin_so(world):
    world.put(thing("RayJob", "train-1", age=9000), *(thing("RayJob", f"train-1{n}") for n in range(30)))

    with CaptureQueriesContext(connection) as queries:
        hits = found(world, "admin", "train-1")

    assert (hits[0][1], len(hits)) == ("train-1", 8)
    assert len(queries) < 18


def test_the_cluster_in_view_comes_first(world):
    stored_cluster("another")

    assert [hit[2] for hit in found(world, "admin", "kuberay", near="test")] == ["test", "another"]
    assert [hit[2] for hit in found(world, "admin", "kuberay", near="another")] == ["another", "test"]


@pytest.mark.parametrize("text", ["", "%", "_", "\0"])
def test_wildcards_and_odd_text_match_nothing(world, text):
    assert found(world, "admin", text) == []
