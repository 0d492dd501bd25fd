from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from colocation.core.kinds import NODE_METRIC
from console.clusters.models import Cluster
from console.kube.permissions import permissions
from console.mirror.models import MirroredObject, Sync
from console.operations.models import Operation
from console.upkeep.models import Process
from tests.console.helpers import start

TOKEN = "a-token-for-prometheus"


def scrape(client):
    reply = client.get("/metrics")
    assert reply.status_code == 200
    samples = (sample for family in text_string_to_metric_families(reply.text) for sample in family.samples)
    return {(sample.name.removeprefix("raydeck_"), *sample.labels.values()): sample.value for sample in samples}


@pytest.fixture
def prometheus(settings, db):
    settings.METRICS_TOKEN = TOKEN
    # It dials a pod's address, which is no name of the console's.
    return Client(headers={"Authorization": f"Bearer {TOKEN}", "Host": "127.0.0.9:8000"})


def test_metrics_say_how_the_console_is_doing(prometheus, cluster):
    now = timezone.now()
    start(cluster)
    Operation.objects.update(created_at=now - timedelta(hours=1))
    Process.objects.create(name="one", role="worker", started_at=now)
    Sync.objects.create(cluster=cluster, kind="Pod", state="failing", since=now)
    Sync.objects.create(cluster=cluster, kind="NodeMetric", state="failing", since=now)
    Cluster.objects.update(missing_permissions=list(map(str, permissions(NODE_METRIC, "list"))))
    MirroredObject.objects.bulk_create(
        MirroredObject(cluster=cluster, uid=uid, kind="RayJob", created_at=now) for uid in "ab"
    )
    expected = {
        ("up", "database"): 1,
        ("processes", "worker"): 1,
        ("processes", "watcher"): 0,
        ("cluster_connected", "test"): 1,
        ("watches_failing", "test"): 1,
        ("mirrored_objects", "test", "RayJob"): 2,
        ("operations", "queued"): 1,
        ("operations", "failed"): 0,
    }

    found = scrape(prometheus)

    assert {key: found[key] for key in expected} == expected
    assert found["queue_wait_seconds",] >= 3600


def test_requests_are_counted(prometheus, client):
    key = ("http_request_seconds_count", "api", "401")
    before = scrape(prometheus).get(key, 0)
    client.get("/api/v1/clusters/")
    assert scrape(prometheus)[key] == before + 1


@pytest.mark.parametrize("token", ["", TOKEN])
def test_metrics_are_not_public(settings, token, client, bearer, signed_in):
    settings.METRICS_TOKEN = token
    guesses = [Client(headers={"Authorization": text}) for text in ("Bearer ", "Bearer é", f"Bearer {TOKEN}x")]

    for stranger in (client, bearer("operator"), signed_in("operator"), *guesses):
        reply = stranger.get("/metrics")
        assert (reply.status_code, "raydeck_up" in reply.text) == (401, False)
    assert scrape(bearer("admin"))["up", "database"] == 1


def test_the_scraper_s_token_opens_nothing_else(prometheus):
    assert prometheus.get("/api/v1/clusters/", headers={"Host": "localhost"}).status_code == 401
