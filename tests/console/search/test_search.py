import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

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


def test_a_run_is_found_once_its_job_has_gone(world):
    MirroredObject.objects.filter(kind="RayJob").delete()

    assert ("Run", "demo", "test") in found(world, "viewer", "demo")


@pytest.mark.parametrize(
    ("user", "text"), [("viewer", "private"), ("viewer", "koord"), ("viewer", "plugin"), ("outsider", "e")]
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
    assert len(queries) < 15


def test_the_cluster_in_view_comes_first(world):
    stored_cluster("another")

    assert [hit[2] for hit in found(world, "admin", "kuberay", near="test")] == ["test", "another"]
    assert [hit[2] for hit in found(world, "admin", "kuberay", near="another")] == ["another", "test"]


@pytest.mark.parametrize("text", ["", "%", "_", "\0", pytest.param("d" * 60_000, id="long")])
def test_wildcards_and_odd_text_match_nothing(world, text):
    assert found(world, "admin", text) == []
