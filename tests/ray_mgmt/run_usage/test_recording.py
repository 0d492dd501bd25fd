"""Through a real API server, to a small server in Ray's place. Its node runs no commands, so no cgroup is read."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from asgiref.sync import async_to_sync, sync_to_async
from django.utils import timezone

from console.kube.streams import AsyncClient
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from ray_mgmt.history.archiver import RunArchiver
from ray_mgmt.run_usage import meter
from ray_mgmt.run_usage.models import RunUsage
from ray_mgmt.run_usage.recorder import record_usage
from tests.ray_mgmt.diagnosis import world
from tests.ray_mgmt.run_usage.samples import GIB, listed, node, task
from tests.ray_mgmt.samples import cluster_spec, pod_spec
from tests.support.streaming import node_with_pod

RUNNING = {"status": "running", "ended_at": None, "settled": False, "handed_over": True, "job_id": "demo"}


class Ray:
    def __init__(self):
        self.asked, self.memory, self.status = Counter(), GIB, 200
        self.tasks, self.counts = [task(), task("other", job_id="03000000")], {}

    async def answer(self, request):
        self.asked[request.path] += 1
        counted = {"node_id_to_summary": {"cluster": {"summary": {"train": {"state_counts": {"FINISHED": 9000}}}}}}
        replies = {
            "/nodes": {"data": {"summary": [node("10.0.0.4", mem=[0, 0, 0, self.memory])]}},
            "/api/jobs/demo": {"job_id": "02000000"},
            "/api/v0/tasks": listed(self.tasks, **self.counts),
            "/api/v0/tasks/summarize": listed(counted),
        }
        if self.status != 200:
            return web.Response(status=self.status, text="The Dashboard is broken")
        return web.json_response(replies.get(request.path, listed([])))


@pytest.fixture
def place(control_plane, kube, namespace, cluster, make_run):
    """A Ray cluster with one pod, which belongs to the RayJob whose UID is `owner`."""

    @asynccontextmanager
    async def place():
        ray, routes = Ray(), web.Application()
        routes.router.add_get("/{rest:.*}", ray.answer)
        async with (
            TestServer(routes) as server,
            node_with_pod(control_plane, kube, namespace, server.port),
            AsyncClient(kube.connection) as client,
        ):
            job = world.thing("RayJob", "demo", namespace=namespace, metadata={"uid": "owner"})
            spec = cluster_spec(rayStartParams={"dashboard-port": str(server.port)})
            ray_cluster = world.thing("RayCluster", "ray", namespace=namespace, owner=job, spec=spec)

            @sync_to_async
            def mirror(**state):
                limited = pod_spec({"resources": {"limits": {"cpu": "4", "memory": "4Gi"}}})
                for item in (ray_cluster, world.pod(owner=ray_cluster, namespace=namespace, spec=limited, **state)):
                    Store(cluster.pk, WATCHED[item["kind"]]).save([item])

            @sync_to_async
            def new_run(**fields):
                return make_run(namespace=namespace, ray_cluster="ray", **RUNNING | fields)

            def start(run):
                archiver = RunArchiver(client, run, lambda: None)
                return archiver, asyncio.create_task(record_usage(archiver))

            await mirror()
            yield SimpleNamespace(ray=ray, mirror=mirror, new_run=new_run, start=start)

    return place


async def stored(run, **wanted):
    async with asyncio.timeout(30):
        while not (usage := await RunUsage.objects.filter(run=run, **wanted).afirst()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return usage


async def finish(archiver, recording):
    archiver.is_over.set()
    await recording
    return await stored(archiver.run, complete=True)


@pytest.mark.live
def test_runs_on_a_shared_cluster_share_one_reading(place, monkeypatch):
    monkeypatch.setattr(meter, "INTERVAL_SECONDS", 1000)

    async def check():
        async with place() as here:
            started = [here.start(await here.new_run()) for _ in range(8)]
            for archiver, _recording in started:
                await stored(archiver.run, peak_memory=GIB)
            for pair in started:
                usage = await finish(*pair)
                assert (usage.shared, usage.peak_cpu, usage.demand) == (True, 0.3, None)
                assert [row["name"] for row in usage.work["tasks"]] == ["train"]
            assert here.ray.asked["/nodes"] == 1

    async_to_sync(check)()


@pytest.mark.live
def test_a_restart_continues_and_a_kill_between_readings_counts(place, monkeypatch):
    monkeypatch.setattr(meter, "INTERVAL_SECONDS", 0.05)

    async def check():
        async with place() as here:
            run, here.ray.memory = await here.new_run(owner_uid="owner"), 2 * GIB
            recording = here.start(run)[1]
            before = await stored(run, peak_memory=2 * GIB)
            recording.cancel()
            await asyncio.wait([recording])
            here.ray.memory = GIB
            await here.mirror(last=world.ended(137, "OOMKilled"))

            usage = await finish(*here.start(run))

            [head] = usage.groups
            assert (usage.first_read_at, usage.series["groups"][""]["memory"][0]) == (before.first_read_at, 2 * GIB)
            assert (usage.peak_memory, head["out_of_memory"], head["has_kernel_peak"]) == (4 * GIB, True, False)
            assert usage.demand == {"cpu": 2, "memory": 0}

    async_to_sync(check)()


@pytest.mark.live
def test_a_job_that_is_over_at_once_with_more_tasks_than_ray_lists(place):
    async def check():
        async with place() as here:
            here.ray.tasks = [task(state="FAILED", error_type="OUT_OF_MEMORY")]
            here.ray.counts = dict.fromkeys(("total", "num_after_truncation", "num_filtered"), 9000)

            usage = await finish(*here.start(await here.new_run(owner_uid="owner", ended_at=timezone.now())))

            assert (usage.peak_memory, usage.groups[0]["out_of_memory"], usage.demand) == (GIB, True, None)
            assert usage.work["tasks"][0]["count"] == 9000
            assert (usage.work["counts_truncated"], usage.work["times_truncated"]) == (False, True)

            run, here.ray.tasks = await here.new_run(ended_at=timezone.now()), []
            await RunUsage.objects.acreate(run=run, work=usage.work)
            assert (await finish(*here.start(run))).work["tasks"][0]["longest_seconds"] == 2

    async_to_sync(check)()


@pytest.mark.live
def test_a_run_of_which_nothing_was_read_says_why(place):
    async def check():
        async with place() as here:
            here.ray.status, long_ago = 500, timezone.now() - timedelta(minutes=5)
            broken = await finish(*here.start(await here.new_run()))
            late = await finish(*here.start(await here.new_run(ended_at=long_ago)))
            unstarted = await finish(*here.start(await here.new_run(ended_at=long_ago, handed_over=False)))

            assert (broken.reason, "The Dashboard is broken" in broken.detail) == ("unreadable", True)
            assert (late.reason, unstarted.reason) == ("too-late", "never-ran")

    async_to_sync(check)()
