"""A page takes as many queries for a large thing as for a small one. Lists and the overview have their own tests."""

import select
import socket

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.clusters.models import Cluster
from console.sealed import Sealed
from tests.colocation.world import World, batch_pod, node, report
from tests.ray_mgmt.diagnosis.world import READY, event, group, job, pod
from tests.ray_mgmt.diagnosis.world import cluster as ray_cluster

JOB = job("Running", "RUNNING")
RAY = ray_cluster(group(30), owner=JOB, **READY)
DETAILS = ["colocation/nodes/node/", "namespaces/a/rayjobs/train/", "namespaces/a/rayclusters/ray/"]
PATHS = [
    *(f"/clusters/test/{path}" for path in ["colocation/", *DETAILS]),
    *(f"/api/v1/clusters/test/{path}" for path in ["colocation/nodes/", *DETAILS]),
]


@pytest.mark.parametrize("path", PATHS)
def test_more_pods_nodes_and_events_take_no_more_queries(cluster, signed_in, path):
    world, client = World(cluster).install(), signed_in("admin")
    world.put(JOB, RAY, pod(), node("node", batch=(64, 64)), report("node"))

    def queries_with(count):
        for name in (f"more-{number}" for number in range(count)):
            worker = pod(role="worker", metadata={"name": name, "uid": name})
            world.put(node(name), report(name), batch_pod(name, 1, 1, on="node"), worker, event(worker, "Unhealthy"))
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path).status_code == 200
        return len(queries)

    # The first reading fills caches.
    _first, few, many = map(queries_with, (2, 2, 30))
    assert few == many


@pytest.mark.parametrize("path", [*PATHS, "/clusters/test/rayjobs/"])
def test_reading_a_page_asks_the_cluster_nothing(cluster, signed_in, path):
    World(cluster).install().put(JOB, RAY, pod(), node("node", batch=(64, 64)), report("node"))
    with socket.create_server(("127.0.0.1", 0)) as api_server:
        cluster.credentials = Sealed.of({"server": f"https://127.0.0.1:{api_server.getsockname()[1]}"})
        cluster.save()
        assert signed_in("admin").get(path).status_code == 200
        assert not select.select([api_server], [], [], 0)[0]


def test_more_clusters_cost_a_page_only_their_names(cluster, signed_in):
    client = signed_in("admin")

    def work_among(count):
        for number in range(Cluster.objects.count(), count):
            Cluster.objects.create(name=f"other-{number}", credentials=Sealed.of({}))
        client.get("/clusters/test/rayjobs/")
        with CaptureQueriesContext(connection) as queries:
            page = client.get("/clusters/test/rayjobs/")
        assert f'href="/clusters/other-{count - 1}/rayjobs/"' in page.text
        of_whole_clusters = [query["sql"] for query in queries if '"clusters_cluster"."credentials"' in query["sql"]]
        assert all("LIMIT 1" in sql for sql in of_whole_clusters)
        assert "partials/cluster_switcher.html" not in [template.name for template in page.templates]
        return len(queries)

    assert work_among(2) == work_among(20)
