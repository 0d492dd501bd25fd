"""Removing a cluster, adding it again, erasing its data, and renaming it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from addons.releases.models import Installation
from console.accounts.models import AuditRecord, Grant
from console.cluster_management.actions import erase_cluster
from console.clusters.credentials import connection_to
from console.clusters.models import Cluster
from console.core.problems import Missing
from console.kube import kinds
from console.kube.errors import CredentialsError
from console.mirror.models import MirroredObject
from console.operations.models import Operation
from console.watcher import leases
from ray_mgmt.create.models import SavedTemplate
from ray_mgmt.history.models import Chunk, JobRun
from ray_mgmt.schedules import tasks
from ray_mgmt.schedules.models import Schedule, Tick
from tests.console.accounts.routes.world import FullWorld
from tests.console.helpers import JSON, SYSTEM, audited, stored_cluster
from tests.ray_mgmt.diagnosis.world import thing

KEPT = (JobRun, Chunk, Schedule, SavedTemplate, Installation)
LINK = "/clusters/{}/namespaces/team-a/rayjobs/test/"


@pytest.fixture
def world(db):
    world = FullWorld()
    Cluster.removed.all().delete()
    Operation.objects.update(link=LINK.format("test"))
    return world


@pytest.fixture
def admin(world, client, django_user_model):
    """Signed in to the pages, and with a token for the API."""
    client.force_login(django_user_model.objects.get(username="admin"))
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {world.tokens['admin']}"
    return client


@pytest.fixture
def real(world, kube):
    """The world's cluster is the control plane, as its mirror says. It has no UID, as if added by an old release."""
    world.put(thing("Namespace", "kube-system", namespace=""))
    MirroredObject.objects.filter(name="kube-system").update(
        uid=kube.find(kinds.NAMESPACE, "", "kube-system")["metadata"]["uid"]
    )


@pytest.fixture
def add(admin, control_plane):
    return lambda name, **more: admin.post(
        "/api/v1/clusters/", {"name": name, "kubeconfig": control_plane.kubeconfig, **more}, JSON
    )


def counts(admin, name):
    return [admin.get(f"/api/v1/clusters/{name}/{part}/").json()["count"] for part in ("runs", "schedules")]


def test_removing_forgets_the_way_in_and_keeps_the_rest(world, admin):
    leases.claim("watcher")

    assert admin.delete("/api/v1/clusters/test/").status_code == 204

    assert [model.objects.count() for model in KEPT] == [1] * len(KEPT)
    removed = Cluster.removed.get()
    assert (removed.credentials.open(), Grant.objects.count(), leases.claim("watcher").clusters) == ({}, 0, [])
    with pytest.raises(CredentialsError):
        connection_to(removed)
    record = AuditRecord.objects.get(action="cluster.remove")
    assert {"team": "ml", "role": "developer", "namespace": "next-door"} in record.before["grants"]
    assert admin.get("/api/v1/clusters/test/runs/").status_code == 404
    assert admin.get("/api/v1/clusters/").json()["count"] == 0
    assert [item["name"] for item in admin.get("/api/v1/removed-clusters/").json()["results"]] == ["test"]


@pytest.mark.live
@pytest.mark.parametrize("name", ["test", "other"])
def test_adding_it_again_brings_it_back_and_fires_nothing(world, admin, real, add, name):
    Schedule.objects.update(paused=False, cron="* * * * *", next_at=timezone.now() - timedelta(minutes=2))
    Tick.objects.update(state="waiting")
    admin.delete("/api/v1/clusters/test/")

    assert add(name, description="").json()["description"] == world.text

    tasks.beat()
    assert counts(admin, name) == [1, 1]
    assert "demo" in admin.get(f"/api/v1/clusters/{name}/templates/").text
    assert (Schedule.objects.get().paused, Tick.objects.get().state, Grant.objects.count()) == (True, "skipped", 0)
    assert list(Operation.objects.values_list("cluster__name", "cluster_name", "link")) == [
        (name, name, LINK.format(name))
    ]
    assert audited(action="cluster.restore") == [("admin", "cluster.restore", name)]
    with pytest.raises(Missing):
        erase_cluster(SYSTEM, world.cluster)


@pytest.mark.live
def test_another_cluster_under_the_old_name_gets_nothing_unless_asked(world, admin, add, control_plane):
    Cluster.objects.update(uid="another", server=control_plane.url)
    admin.delete("/api/v1/clusters/test/")

    assert add("test").status_code == 201
    assert (counts(admin, "test"), Operation.objects.get().cluster) == ([0, 0], None)

    assert add("rebuilt", restore=Cluster.objects.get().pk).status_code == 400
    fields = {"name": "rebuilt", "kubeconfig": control_plane.kubeconfig, "restore": world.cluster.pk}
    assert "templates are back" in admin.post("/add-cluster/?way=kubeconfig", fields, follow=True).text
    assert (counts(admin, "rebuilt"), counts(admin, "test")) == ([1, 1], [0, 0])


@pytest.mark.live
def test_a_cluster_is_recognised_before_any_watcher_has_seen_it(admin, add):
    add("first")
    key = Cluster.objects.get(name="first").pk
    admin.delete("/api/v1/clusters/first/")

    add("second")

    assert Cluster.objects.get(name="second").pk == key


@pytest.mark.live
def test_another_clusters_credentials_are_taken_only_for_a_rebuilt_one(world, admin, control_plane):
    Cluster.objects.update(uid="another")
    change = {"kubeconfig": control_plane.kubeconfig}

    assert "another-cluster" in admin.patch("/api/v1/clusters/test/", change, JSON).text
    assert "another-cluster" in admin.post("/clusters/test/settings/?way=kubeconfig", change).text
    assert Cluster.objects.get().server == world.cluster.server

    assert admin.patch("/api/v1/clusters/test/", change | {"rebuilt": True}, JSON).status_code == 200
    assert admin.patch("/api/v1/clusters/test/", change, JSON).status_code == 200


@pytest.mark.parametrize(("method", "prefix", "status"), [("delete", "/api/v1", 204), ("post", "", 302)])
def test_erasing_is_an_act_of_its_own(world, admin, method, prefix, status):
    page = f"/removed-clusters/{world.cluster.pk}/"
    assert getattr(admin, method)(prefix + page).status_code == 404
    assert "schedules, templates" in admin.get("/clusters/test/remove/").text
    admin.post("/clusters/test/remove/")
    assert page in admin.get("/clusters/").text
    assert "schedules, templates" in admin.get(page).text

    assert getattr(admin, method)(prefix + page).status_code == status

    assert [model.objects.count() for model in (*KEPT, MirroredObject)] == [0] * (len(KEPT) + 1)
    assert (Cluster.removed.count(), Operation.objects.count()) == (0, 1)
    assert audited(action="cluster.erase") == [("admin", "cluster.erase", "test")]


def test_renaming_keeps_everything_and_moves_stored_links(admin):
    grants = Grant.objects.count()

    assert admin.post("/clusters/test/settings/", {"name": "production"}).url == "/clusters/production/"

    assert (counts(admin, "production"), Grant.objects.count()) == ([1, 1], grants)
    assert admin.get("/api/v1/operations/?cluster=production").json()["count"] == 1
    assert Operation.objects.get().link == LINK.format("production")
    record = AuditRecord.objects.get(action="cluster.rename")
    assert (record.before["name"], record.after["name"]) == ("test", "production")


@pytest.mark.parametrize(("name", "cause"), [("taken", "already a cluster"), ("No Good", "lower-case"), ("", "blank")])
def test_a_bad_new_name_changes_nothing(admin, name, cause):
    stored_cluster("taken")

    reply = admin.patch("/api/v1/clusters/test/", {"name": name}, JSON)

    assert (reply.status_code, cause in reply.text) == (400, True)
    assert counts(admin, "test") == [1, 1]


def test_an_old_name_leads_to_the_cluster_until_another_takes_it(world, admin, client):
    admin.patch("/api/v1/clusters/test/", {"name": "production"}, JSON)
    other = stored_cluster("other")

    assert admin.get("/api/v1/clusters/test/").json()["name"] == "production"
    assert admin.get("/clusters/test/schedules/").status_code == 200
    outsider = {"Authorization": f"Bearer {world.tokens['outsider']}"}
    assert client.get("/api/v1/clusters/test/", headers=outsider).status_code == 404

    admin.patch("/api/v1/clusters/other/", {"name": "test"}, JSON)

    assert (SYSTEM.cluster("test"), counts(admin, "test")) == (other, [0, 0])
