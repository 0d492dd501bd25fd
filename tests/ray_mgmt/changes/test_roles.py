"""Each role on each page and route, from the database alone. Nothing listens at the cluster's address."""

import pytest
from django.test import Client
from django.utils import timezone

from console.accounts.models import User
from console.mirror.models import MirroredObject
from console.sealed import Sealed
from ray_mgmt.changes import urls
from ray_mgmt.schedules.models import Schedule
from tests.console.helpers import audited, stored_cluster
from tests.ray_mgmt.changes.shapes import cluster_with, group, service_with
from tests.ray_mgmt.samples import config_map, pod_spec, ray_job
from tests.support.cast import make_cast

pytestmark = pytest.mark.django_db

HERE = "clusters/test/namespaces/team-a"
SECRET_POD = pod_spec({"env": [{"name": "KEY", "value": "hunter2"}]})
READS = [
    "rayclusters/demo/groups/", "rayclusters/demo/outdated-pods/", "rayclusters/demo/idle-suspension/",
    "rayservices/demo/groups/", "rayservices/demo/serve/", "schedules/demo/", "schedules/demo/ticks/",
]  # fmt: skip
SCHEDULE_PAGES = [f"schedules/demo/{page}/" for page in ("edit", "pause", "resume", "run", "delete")]


@pytest.fixture
def as_user():
    cluster = stored_cluster("test")
    make_cast("test")
    place, job = {"cluster": cluster, "namespace": "team-a", "name": "demo"}, ray_job(pod=SECRET_POD)
    failed = {"rayClusterName": "demo", "applicationStatuses": {"hello": {"message": "Cannot log in with hunter2"}}}
    service = service_with(group(container=SECRET_POD["containers"][0])) | {"status": {"activeServiceStatus": failed}}
    for body in (cluster_with(group()), service, job):
        facts = {"kind": body["kind"], "uid": body["kind"], "created_at": timezone.now()}
        MirroredObject.objects.create(body=body, summary={"ray_cluster": "demo"}, **facts, **place)
    template = Sealed.of({"objects": [config_map(text="hunter2"), job]})
    schedule = Schedule.objects.create(
        cron="@daily", time_zone="UTC", late_minutes=1, keep=1, template=template, **place
    )
    schedule.ticks.create(due_at=timezone.now(), state="failed", message="Refused.", detail="hunter2")

    def signed_in(name):
        client = Client()
        client.force_login(User.objects.get(username=name))
        return client

    return signed_in


def filled(route):
    values = {"<slug:cluster>": "test", "<name:namespace>": "team-a", "<name:name>": "demo", "<str:group>": "small"}
    path = str(route.pattern)
    for name, value in values.items():
        path = path.replace(name, value)
    return path


def changes():
    """Every request that changes something or reads what viewers must not."""
    for route in urls.api_urlpatterns:
        for method in ("get", "post", "put", "patch", "delete"):
            only_reads = method == "get" and filled(route).removeprefix(f"{HERE}/") in READS
            if hasattr(route.callback.view_class, method) and not only_reads:
                yield method, f"/api/v1/{filled(route)}"
    yield from (("post", f"/{filled(route)}") for route in urls.urlpatterns)
    yield from (("post", f"/{HERE}/{page}") for page in SCHEDULE_PAGES)
    for method, route in [("patch", ""), ("post", "run/"), ("delete", "")]:
        yield method, f"/api/v1/{HERE}/schedules/demo/{route}"


@pytest.mark.parametrize(("user", "status"), [("viewer", 403), ("cluster-viewer", 403), ("outsider", 404)])
def test_without_the_developer_role_nothing_changes(as_user, user, status):
    client, requests = as_user(user), list(changes())
    assert {path: getattr(client, method)(path).status_code for method, path in requests} == {
        path: status for _method, path in requests
    }
    values = {"name": "a", "namespace": "team-a", "cron": "@daily", "job": "demo"}
    assert client.post("/api/v1/clusters/test/schedules/", values, "application/json").status_code == status
    assert client.get("/clusters/test/schedules/new/").status_code == status
    assert Schedule.objects.filter(paused=False).count() == 1


@pytest.mark.parametrize("user", ["developer", "operator", "admin"])
def test_with_it_every_request_gets_past_the_check(as_user, user):
    client = as_user(user)
    for method, path in changes():
        if not path.endswith("/delete/"):
            status = getattr(client, method)(path, content_type="application/json").status_code
            assert status in {200, 204, 302, 400, 503}, (method, path)
    assert (user, "schedule.delete", "team-a/Schedule/demo") in audited()


def test_a_developer_of_another_namespace_sees_nothing(as_user):
    client = as_user("developer")
    for model in (MirroredObject, Schedule):
        model.objects.update(namespace="private")
    paths = [*changes(), *(("get", f"/api/v1/{HERE}/{route}") for route in READS)]
    statuses = {getattr(client, method)(path.replace("team-a", "private")).status_code for method, path in paths}
    assert statuses <= {404, 503}
    assert client.get("/api/v1/clusters/test/schedules/").json()["count"] == 0


@pytest.mark.parametrize(("user", "trusted"), [("viewer", False), ("developer", True)])
def test_viewers_read_but_see_no_secret_and_no_button(as_user, user, trusted):
    client = as_user(user)
    assert {client.get(f"/api/v1/{HERE}/{route}").status_code for route in READS} == {200}
    schedule = f"{HERE}/schedules/demo/"
    for path in (
        f"/{schedule}",
        f"/api/v1/{schedule}",
        f"/api/v1/{schedule}ticks/",
        "/api/v1/clusters/test/schedules/",
        f"/api/v1/{HERE}/rayservices/demo/serve/",
    ):
        assert (b"hunter2" in client.get(path).content) is trusted, path
    assert (b'id="run-now"' in client.get(f"/{schedule}").content) is trusted
