"""Lists, on rows written straight into the mirror."""

from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.accounts.models import Grant, User
from console.clusters.models import Cluster
from console.mirror.models import MirroredObject
from console.sealed import Sealed

pytestmark = pytest.mark.django_db

JOBS = "/clusters/test/rayjobs/"


@pytest.fixture
def add_jobs(client):
    """Each is newer than the one before. The user sees the namespaces a and b."""
    cluster = Cluster.objects.create(name="test", credentials=Sealed.of({}))
    user = User.objects.create(username="viewer")
    for namespace in "ab":
        Grant.objects.create(user=user, cluster=cluster, role="viewer", namespace=namespace)
    client.force_login(user)

    def add(*jobs):
        for number, (namespace, name, status) in enumerate(jobs):
            created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
            facts = {"namespace": namespace, "name": name, "status": status, "created_at": created}
            MirroredObject.objects.create(cluster=cluster, kind="RayJob", uid=name, **facts)

    return add


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("", ["eval", "tune", "train"]),
        ("ordering=created_at", ["train", "tune", "eval"]),
        ("ordering=-name", ["tune", "train", "eval"]),
        ("namespace=a", ["eval", "train"]),
        ("namespace=c", []),
        ("status=FAILED", ["eval", "tune"]),
        ("search=RAI", ["train"]),
        ("search=%25", []),
        ("namespace=a&status=failed", ["eval"]),
    ],
)
def test_pages_and_the_api_filter_and_order_alike(client, add_jobs, query, names):
    add_jobs(("a", "train", "running"), ("b", "tune", "failed"), ("a", "eval", "failed"), ("c", "hidden", "failed"))
    assert [row["name"] for row in client.get(f"/api/v1{JOBS}?{query}").json()["results"]] == names
    assert [row.name for row in client.get(f"{JOBS}?{query}").context["rows"]] == names


def test_paging_shows_each_row_once_even_when_they_tie(client, add_jobs):
    add_jobs(*(("a", f"job-{number}", "running") for number in range(60)))
    first = client.get(f"/api/v1{JOBS}?ordering=status").json()
    second = client.get(first["next"]).json()
    assert (first["count"], len(first["results"]), second["next"]) == (60, 50, None)
    assert len({row["name"] for row in first["results"] + second["results"]}) == 60
    assert "51 to 60 of 60" in client.get(f"{JOBS}?page=2").text


@pytest.mark.parametrize(("path", "most"), [(JOBS, 21), (f"/api/v1{JOBS}", 9)])
def test_a_longer_list_takes_no_more_queries_and_loads_no_body(client, add_jobs, path, most):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert client.get(path).status_code == 200
        return [query["sql"] for query in captured]

    add_jobs(("a", "first", "running"))
    few = queries()
    add_jobs(*(("a", f"job-{number}", "running") for number in range(60)))
    many = queries()
    assert len(many) == len(few) <= most
    assert not [sql for sql in many if '"body"' in sql]
