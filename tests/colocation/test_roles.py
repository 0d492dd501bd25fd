"""Each role on each page and route, from the database alone. Nothing listens at the cluster's address."""

import re

import pytest
from django.test import Client

from colocation import urls
from colocation.policy import history
from console.accounts.models import User
from console.operations.models import Operation
from tests.colocation.world import amounts, batch_pod, node, report, workload
from tests.ray_mgmt.diagnosis.world import thing
from tests.support.cast import make_cast

MARKUP = "<img src=x>"
VALUES = {"cluster": "test", "namespace": "team-a", "kind": "Deployment", "name": "demo", "number": "1"}
HERE = "/clusters/test/colocation/"
PAGES = [
    "",
    "nodes/demo/",
    "features/",
    "policy/",
    "policy/history/",
    "workloads/",
    "profiles/",
    "quotas/",
    "migrations/",
]
FORMS = [
    "workloads/team-a/Deployment/demo/",
    "resize/",
    "new-profile/",
    "profiles/demo/",
    "new-quota/",
    "quotas/team-a/demo/",
    "migrations/new/",
]
PER_NAMESPACE = ("profiling/", "priority-classes/", "/api/v1/clusters/test/colocation/quotas/")


@pytest.fixture
def as_user(world):
    tokens = make_cast("test")
    pool = {"name": MARKUP, "nodeSelector": {"matchLabels": {"pool": "a"}}, "enable": False}
    world.install().set_policy({"colocation-config": {"enable": True, "nodeConfigs": [pool]}})
    history.record(world.cluster, {"note": MARKUP})
    world.put(node("demo", labels={"pool": "a"}, batch=(4, 8)), report("demo"), batch_pod("demo", 1, 1, on="demo"))
    world.put(thing("ClusterColocationProfile", "demo", namespace="", spec={"qosClass": MARKUP}))
    world.put(thing("PodMigrationJob", "demo", namespace="", status={"phase": "Failed", "message": MARKUP}))
    for namespace, name in {"team-a": "demo", "team-b": "private"}.items():
        world.put(
            workload(name, namespace), thing("ElasticQuota", name, namespace=namespace, spec={"max": amounts(1, 1)})
        )

    def client_of(name):
        client = Client(headers={"Authorization": f"Bearer {tokens[name]}"})
        client.force_login(User.objects.get(username=name))
        return client

    return client_of


def filled(route):
    return re.sub(r"<\w+:(\w+)>", lambda found: VALUES[found[1]], f"/{route.pattern}")


def api_calls(*methods):
    routes = [(method, route) for route in urls.api_urlpatterns for method in methods]
    return [
        (method, f"/api/v1{filled(route)}") for method, route in routes if hasattr(route.callback.view_class, method)
    ]


@pytest.mark.parametrize(("user", "status"), [("cluster-viewer", 403), ("developer", 403), ("outsider", 404)])
def test_only_an_operator_changes_anything(as_user, user, status):
    reading = [HERE + page for page in (*PAGES, "migrations/dry-run/")] + ["/clusters/test/profiling/"]
    posts = [("post", path) for path in map(filled, urls.urlpatterns) if path not in reading]
    calls, client = [*api_calls("post", "put", "patch", "delete"), *posts], as_user(user)
    assert [call for call in calls if getattr(client, call[0])(call[1]).status_code != status] == []
    assert len(calls) > 20
    assert not Operation.objects.exists()


@pytest.mark.parametrize(("user", "status"), [("cluster-viewer", 200), ("viewer", 403), ("outsider", 404)])
def test_reading_takes_a_role_on_the_whole_cluster(as_user, user, status):
    paths = [HERE + page for page in PAGES] + [path for _method, path in api_calls("get")]
    paths, client = [path for path in paths if not any(part in path for part in PER_NAMESPACE)], as_user(user)
    assert {path: client.get(path).status_code for path in paths} == dict.fromkeys(paths, status)


def test_quotas_and_recommendations_are_shown_by_namespace(as_user):
    client = as_user("viewer")
    for path in ("colocation/quotas/", "profiling/recommendations/"):
        assert [item["name"] for item in client.get(f"/api/v1/clusters/test/{path}").json()["results"]] == ["demo"]
    assert client.get("/clusters/test/profiling/workloads/team-a/Deployment/demo/").status_code == 200
    assert client.get("/clusters/test/profiling/workloads/team-b/Deployment/private/").status_code == 404
    assert client.get(f"/api/v1{HERE}quotas/team-b/private/").status_code in (403, 404)


def test_every_page_renders_whole_and_live_with_text_as_text(as_user):
    client = as_user("operator")
    assert (
        client.post("/clusters/test/profiling/settings/", {"enabled": "true", "buffer_percent": "30"}).status_code
        == 302
    )
    paths = [*(HERE + page for page in (*PAGES, *FORMS, "migrations/dry-run/")), "/clusters/test/profiling/"]
    replies = [client.get(path, headers=headers) for path in paths for headers in ({}, {"HX-Request": "true"})]
    assert [reply.request["PATH_INFO"] for reply in replies if reply.status_code != 200 or MARKUP in reply.text] == []
    assert sum("&lt;img src=x&gt;" in reply.text for reply in replies) == 10


@pytest.mark.parametrize("page", FORMS)
def test_a_form_with_invalid_input_comes_back_without_a_review(as_user, page):
    reply = as_user("operator").post(HERE + page, {"qos": "fast", "max_cpu": "much"})
    assert reply.context["form"].refused
    assert 'id="review"' not in reply.text
    assert not Operation.objects.exists()


def test_pages_say_when_there_is_no_koordinator(world):
    client = Client(headers={"Authorization": f"Bearer {make_cast('test')['operator']}"})
    client.force_login(User.objects.get(username="operator"))
    assert [page for page in PAGES if client.get(HERE + page).status_code != 200] == ["nodes/demo/"]
    assert client.get(f"/api/v1{HERE}policy/").status_code in (409, 503)
