"""A namespace's page and its API routes, from the mirror."""

import pytest
from django.utils import timezone

from console.accounts.models import Grant
from console.mirror.models import Sync
from ray_mgmt.quotas import objects
from ray_mgmt.quotas.quota import Quota
from tests.colocation.world import World, workload
from tests.console.accounts.routes.walking import Caller
from tests.ray_mgmt.diagnosis.world import thing
from tests.support.cast import make_cast

PAGE = "/clusters/test/namespaces/team-a/"
KUEUE = workload("kueue-controller-manager", "kueue-system")


@pytest.fixture
def world(db):
    world = World()
    world.tokens = make_cast("test")
    world.put(thing("Namespace", "team-a", namespace="", status={"phase": "Active"}))
    listed = ("Namespace", "ResourceQuota", "ClusterQueue", "LocalQueue")
    Sync.objects.bulk_create(
        Sync(cluster=world.cluster, kind=kind, state="live", since=timezone.now()) for kind in listed
    )
    return world


def read(world, name, path):
    return Caller(name, world.tokens[name]).request("GET", path)


def stored(obj):
    return thing(
        obj["kind"],
        obj["metadata"]["name"],
        namespace=obj["metadata"].get("namespace", ""),
        **{key: obj[key] for key in ("metadata", "spec")},
    )


def test_a_queue_that_others_share_shows_only_this_namespaces_use(world):
    def reserved(total):
        return {"flavorsReservation": [{"name": "spot", "resources": [{"name": "cpu", "total": total}]}]}

    flavors = [{"name": "spot", "resources": [{"name": "cpu", "nominalQuota": "100"}]}]
    active = {"conditions": [{"type": "Active", "status": "True"}]}
    world.put(
        KUEUE,
        thing(
            "ClusterQueue",
            "all",
            namespace="",
            spec={"resourceGroups": [{"flavors": flavors}]},
            status=reserved("77") | active,
        ),
        thing("LocalQueue", "default", namespace="team-a", spec={"clusterQueue": "all"}, status=reserved("1500m")),
    )

    reply = read(world, "viewer", f"/api/v1{PAGE}quota/")

    assert (reply.json()["enforced_by"], reply.json()["used"], reply.json()["cpu"]) == (
        "foreign_queue",
        {"cpu": 1.5},
        None,
    )
    assert "77" not in reply.text


def test_a_queue_that_kueue_has_left_behind_is_not_taken_for_a_limit(world):
    world.put(stored(objects.cluster_queue("team-a", Quota(cpu="4"), ())), stored(objects.local_queue("team-a")))

    status = read(world, "viewer", f"/api/v1{PAGE}quota/").json()

    assert (status["enforced_by"], [item["code"] for item in status["findings"]]) == ("none", ["not-enforced"])
    assert "Install Kueue" in read(world, "operator", PAGE).text


def test_developers_see_the_members_and_viewers_do_not(world):
    members = read(world, "developer", f"/api/v1{PAGE}members/").json()["results"]

    assert [item["user"] for item in members] == ["developer", "viewer", "operator", "cluster-viewer"]
    assert 'id="members"' not in read(world, "viewer", PAGE).text


def test_a_refused_form_says_each_thing_once_and_calls_storage_by_its_name(world):
    browser = Caller("operator").browser

    quota = browser.post(f"{PAGE}quota/edit/", {"storage": "lots"})
    defaults = browser.post(f"{PAGE}defaults/", {"service_accounts": "One!, Two!"})

    assert "an amount of storage above zero" in quota.text
    assert defaults.text.count("This is not the name of a ServiceAccount.") == 1


def test_a_grant_warns_of_a_namespace_that_does_not_exist(world, client):
    headers = {"Authorization": f"Bearer {world.tokens['admin']}"}
    admin, grant = Caller("admin").browser, {"user": "outsider", "role": "viewer", "cluster": "test"}

    reply = client.post("/api/v1/grants/", grant | {"namespace": "tema-a"}, "application/json", headers=headers)
    assert (reply.status_code, reply.json()["findings"][0]["code"]) == (201, "no-such-namespace")
    assert admin.get("/people/grants/").text.count("Does not exist") == 1
    assert '<option value="team-a">' in admin.get("/people/grants/new/").text
    assert admin.post("/people/grants/new/?back=namespace", grant | {"namespace": "team-a"})["Location"] == PAGE
    added = Grant.objects.get(user__username="outsider", namespace="team-a")
    assert admin.post(f"/people/grants/{added.pk}/remove/", {"back": "namespace"})["Location"] == PAGE
