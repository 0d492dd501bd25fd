import pytest
from django.db import connection

from console.mirror.models import MirroredObject
from ray_mgmt.history.models import JobRun

pytestmark = pytest.mark.django_db
UIDS = [str(number) for number in range(50)]
PODS, RUNS = MirroredObject.objects.filter(cluster=1, kind="Pod"), JobRun.objects.filter(cluster=1)


@pytest.mark.parametrize(
    ("query", "looked_up"),
    [
        (PODS.filter(uid__in=UIDS), "uid=?"),
        (PODS.filter(namespace="a", parent_uid__in=UIDS[:3]).order_by("created_at"), "parent_uid=?"),
        (PODS.filter(namespace="a", name="b").order_by("created_at"), "name=?"),
        (PODS.filter(node__in=UIDS[:5]), "node=?"),
        (RUNS.filter(owner_uid="a").order_by("-started_at"), "owner_uid=?"),
        (RUNS.filter(ray_cluster_uid="a").order_by("-started_at"), "ray_cluster_uid=?"),
        (RUNS.filter(origin="rayjob", owner_uid__in=UIDS), "owner_uid=?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_few_rows_are_looked_up_and_not_searched_for(query, looked_up):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL gathers its own statistics.")
    assert looked_up in query.explain()
