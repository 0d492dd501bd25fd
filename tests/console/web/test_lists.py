"""Filters, ordering and paging."""

import re
from functools import cache

import pytest
from django.utils import timezone
from drf_spectacular.generators import SchemaGenerator

from colocation.usage.models import Eviction
from console.operations.models import Operation
from tests.colocation.world import World, amounts, batch_pod, node, report, workload
from tests.console.helpers import start
from tests.ray_mgmt.diagnosis.world import job, thing

C = "/api/v1/clusters/test/"


@pytest.fixture
def world(db):
    return World().install()


@pytest.fixture
def cluster(world):
    return world.cluster


@pytest.fixture
def listed(bearer):
    def values(path, key="name"):
        reply = bearer("admin").get(path)
        assert reply.status_code == 200, reply.text
        return [item[key] for item in reply.json()["results"]]

    return values


@cache
def paged_routes():
    """Each with its query's parameters. Those that name no single object can be asked as they are."""
    found = {}
    for path, verbs in SchemaGenerator().get_schema(public=True)["paths"].items():
        names = {item["name"] for item in verbs.get("get", {}).get("parameters", []) if item["in"] == "query"}
        if "page_size" in names and not re.search(
            "{|/migrations/dry-run/|/addons/.", path := path.replace("{cluster}", "test")
        ):
            found[path] = names
    return found


def refusal(reply):
    assert reply.status_code == 400, (reply.request["PATH_INFO"], reply.text)
    (error,) = reply.json()["errors"]
    return error["attr"], error["detail"]


@pytest.mark.slow
def test_every_list_refuses_what_it_cannot_read(bearer):
    client = bearer("admin")
    assert len(paged_routes()) > 20
    for path, names in paged_routes().items():
        for name in {"page", "page_size", "ordering", "stauts"} & {*names, "stauts"}:
            assert refusal(client.get(path, {name: "nonsense"}))[0] == name, path
        assert client.get(path, dict.fromkeys(names, "")).status_code == 200, path


@pytest.mark.parametrize(
    ("path", "name", "offered"),
    [
        (f"{C}rayjobs/", "status", "succeeded"),
        (f"{C}rayjobs/", "ordering", "created_at"),
        (f"{C}runs/", "origin", "rayjob"),
        (f"{C}schedules/", "paused", "true"),
        (f"{C}colocation/workloads/", "ordering", "replicas"),
        ("/api/v1/operations/", "state", "cancelled"),
        ("/api/v1/operations/", "stat", "state"),
    ],
)
def test_a_refusal_says_what_there_is(bearer, path, name, offered):
    attr, detail = refusal(bearer("admin").get(path, {name: "nonsense"}))
    assert attr == name
    assert offered in detail


def test_operations(cluster, listed):
    for title, namespace in {"b one": "team-a", "a two": "team-c", "c two": "team-b"}.items():
        start(cluster, title=title, namespace=namespace)
    Operation.objects.filter(title="c two").update(state="failed")

    assert listed("/api/v1/operations/?search=TWO&ordering=namespace", "title") == ["c two", "a two"]
    assert listed("/api/v1/operations/?state=queued&ordering=-namespace&page_size=1&page=2", "title") == ["b one"]


def test_ray_objects(world, listed):
    world.put(job("Failed", name="b"), job("Running", name="c"), job("Failed", name="a", namespace="z"))

    assert listed(f"{C}rayjobs/?status=Failed&ordering=-name") == ["b", "a"]
    assert listed(f"{C}rayjobs/?namespace=a&search=C") == ["c"]


@pytest.mark.parametrize("ordering", ["", "name", "-name", "status", "-status", "namespace,-created_at"])
def test_the_pages_of_a_list_make_up_the_whole_in_its_order(world, listed, ordering):
    world.put(*(job("Failed" if number % 3 else "Running", name=f"job-{number * 7 % 11}") for number in range(11)))
    path = f"{C}rayjobs/?ordering={ordering}"

    assert [name for page in (1, 2, 3, 4) for name in listed(f"{path}&page_size=3&page={page}")] == listed(path)
    assert len(set(listed(path))) == 11


def test_lists_that_are_worked_out(world, listed, signed_in):
    world.put(workload("web", replicas=2), workload("api", replicas=2), workload("db", "team-b", "StatefulSet"))
    world.put(*(thing("ElasticQuota", name, namespace=name, spec={"max": amounts(1, 1)}) for name in "ab"))

    assert listed(f"{C}colocation/workloads/?search=TEAM-&ordering=-replicas,name") == ["api", "web", "db"]
    assert listed(f"{C}colocation/workloads/?kind=StatefulSet") == ["db"]
    assert listed(f"{C}colocation/quotas/?namespace=b") == ["b"]
    assert listed(f"{C}templates/?kind=RayJob&search=actors", "id") == ["word-count"]
    page = signed_in("admin").get("/clusters/test/colocation/workloads/?search=TEAM-")
    assert [item.name for item in page.context["page"]] == listed(f"{C}colocation/workloads/?search=TEAM-")


def test_a_nodes_page_can_be_read_over_the_api(world, listed, bearer):
    world.put(node("one", batch=(4, 8)), report("one"), batch_pod("worker", 2, 1))
    for name in ("one", "two"):
        Eviction.objects.create(cluster=world.cluster, uid=name, pod=f"on-{name}", node=name, at=timezone.now())

    (pod,) = bearer("admin").get(f"{C}colocation/nodes/one/").json()["pods"]

    assert (pod["name"], pod["qos"], pod["batch"]["cpu"]) == ("worker", "BE", 2)
    assert listed(f"{C}colocation/evictions/?node=one", "pod") == ["on-one"]
