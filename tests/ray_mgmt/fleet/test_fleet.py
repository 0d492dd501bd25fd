"""Two clusters' rows, written straight into the mirror."""

import copy

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.accounts.models import Grant, User
from console.clusters.models import Cluster
from ray_mgmt.diagnosis.causes import Cause
from ray_mgmt.diagnosis.models import Diagnosis
from tests.console.helpers import stored_cluster
from tests.ray_mgmt.overview.test_overview import World

pytestmark = pytest.mark.django_db

PAGES = ["/ray-overview/", "/rayjobs/"]


@pytest.fixture
def here():
    return World()


@pytest.fixture
def there(here):
    """The developer of team-a here is a viewer of team-b there."""
    world = copy.copy(here)
    world.cluster = stored_cluster("far")
    user = User.objects.get(username="developer")
    Grant.objects.create(user=user, cluster=world.cluster, role="viewer", namespace="team-b")
    return world


def job(world, name, status="running", gpu=1, **options):
    row = world.add("RayJob", name, status, **options)
    world.ray_cluster(f"{name}-ray", gpu=gpu, parent=row)
    return row


def test_one_list_and_one_overview(here, there):
    job(here, "oldest", age=30)
    job(there, "middle", "failed", gpu=4, age=20)
    here.add("RayJob", "newest", "queued", age=10)
    there.pod(there.add("Deployment", "not-ray"), cpu=7)
    there.mirror("Node", {"name": "a"}, status={"allocatable": {"cpu": "8", "memory": "1Gi", "nvidia.com/gpu": "8"}})

    def listed(query):
        reply = here.get(path=f"/api/v1/rayjobs/?{query}").json()
        return [(item["cluster"], item["name"]) for item in reply["results"]]

    assert listed("") == [("test", "newest"), ("far", "middle"), ("test", "oldest")]
    assert listed("cluster=far") == listed("status=failed") == listed("page_size=1&page=2") == [("far", "middle")]
    assert here.get(path="/api/v1/rayjobs/?clutser=far").status_code == 400
    assert here.get(path="/api/v1/rayjobs/").json()["outdated"]["far"]["state"] == "loading"
    assert "/clusters/far/namespaces/team-a/rayjobs/middle/" in here.get(path="/rayjobs/").text

    seen = here.get(path="/api/v1/ray-overview/").json()
    assert [
        (item["name"], item["failing"], item["waiting"], item["running"], item["reserved"]["cpu"])
        for item in seen["clusters"]
    ] == [("far", 1, 0, 0, 1), ("test", 0, 1, 1, 1)]
    assert [item["capacity"]["gpu"] for item in seen["clusters"]] == [8, 0]
    assert [(item["cluster"], item["gpus"]) for item in seen["gpu_holders"]] == [("far", 4), ("test", 1)]


def test_a_role_on_one_cluster_shows_nothing_of_the_same_namespace_on_another(here, there):
    for world, namespace, name in [(here, "team-a", "own"), (there, "team-b", "watched")]:
        job(world, name, namespace=namespace)
        job(there if world is here else here, "private", namespace=namespace)

    for path in [*PAGES, *(f"/api/v1{page}" for page in PAGES)]:
        shown = {user: here.get(user, path).text for user in ("developer", "viewer", "outsider")}
        assert [("watched" in text, "private" in text) for text in shown.values()] == [
            (True, False),
            (False, False),
            (False, False),
        ]
    seen = here.get("developer", "/api/v1/ray-overview/").json()["clusters"]
    assert [(item["running"], item["reserved"]["gpu"], item["capacity"]) for item in seen] == [(1, 1, None)] * 2
    assert [item["name"] for item in here.get("viewer", "/api/v1/ray-overview/").json()["clusters"]] == ["test"]


def test_findings_are_masked_by_the_role_on_each_cluster(here, there):
    Grant.objects.filter(cluster=there.cluster).update(namespace="team-a")
    for world in (here, there):
        causes, masked = ([Cause("unknown-failure", evidence=text).stored()] for text in ("s3cret", "***"))
        uid = job(world, "broken", "failed").uid
        Diagnosis.objects.create(
            cluster=world.cluster, uid=uid, namespace="team-a", causes=causes, masked_causes=masked
        )

    listed = here.get("developer", "/api/v1/rayjobs/").json()["results"]

    assert {item["cluster"]: item["findings"][0]["evidence"] for item in listed} == {"test": "s3cret", "far": "***"}


def test_removed_clusters_are_left_out(here):
    job(here, "left-behind")
    Cluster.objects.update(removed_at=timezone.now())

    for page in PAGES:
        reply = here.get(path=page)
        assert (reply.status_code, "left-behind" in reply.text) == (200, False)


def test_with_no_cluster_an_administrator_is_asked_to_add_one(here):
    Cluster.objects.update(removed_at=timezone.now())

    assert "Add your first Kubernetes cluster" in here.get("admin", "/ray-overview/").text
    assert "You have no role on any cluster" in here.get("developer", "/ray-overview/").text


def test_the_cost_does_not_grow(here, there):
    def queries_with(count):
        for number in range(count):
            job(here, f"a-{number}")
            job(there, f"b-{number}", "failed", namespace="team-b")
        with CaptureQueriesContext(connection) as queries:
            assert [here.get("developer", page).status_code for page in PAGES] == [200, 200]
        return len(queries)

    assert queries_with(1) == queries_with(8)
