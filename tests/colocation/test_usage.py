import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from asgiref.sync import async_to_sync
from django.db import connections

from colocation.core.amounts import Amounts
from colocation.usage import history, recorder
from colocation.usage.models import Eviction, UsagePoint
from colocation.usage.queries import Balances
from console.mirror.changes import ChangeSet
from console.mirror.followers import FollowerContext
from console.mirror.threads import in_background_thread
from tests.colocation.world import GIB, amounts, batch_pod, node, pod, report

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
ENDED = {"exitCode": 137, "reason": "Error", "finishedAt": "2026-03-01T11:00:00Z"}


def last_ended(**how):
    return {"containerStatuses": [{"name": "main", "restartCount": 1, "lastState": {"terminated": ENDED | how}}]}


def test_series_of_a_node_and_of_the_cluster(world):
    world.install().put(node(batch=(5, 16)), node("two"), pod("web", amounts(10, 32)), batch_pod("etl", 2, 4))
    world.put(report(used=(5, 24), at=NOON, web=(3, 20), etl=(1, 2, "BE", "koord-batch")))
    list(recorder.sample(world.cluster, NOON))

    whole, silent = (history.history_of(world.cluster, name, history.TIERS["3h"], NOON) for name in ("", "two"))

    wanted = {"capacity": 32, "requested": 10, "used": 5, "reclaimable": 5, "reclaimed": 2, "LS": 3, "BE": 1, "LSR": 0}
    assert {name: whole.cpu[name][0] for name in wanted} == wanted
    assert whole.memory["reclaimed"] == [4 * GIB]
    assert (silent.cpu["capacity"], silent.cpu["used"]) == ([16], [None])


def test_coarse_steps_hold_means_and_a_pause_is_a_gap(world):
    for minute, cores in {0: 1, 1: 2, 3: 6}.items():
        history.add(world.cluster, {"": {"used": Amounts(cores)}}, NOON + timedelta(minutes=minute))
    fine, coarse = (
        history.history_of(world.cluster, "", history.TIERS[name], NOON + timedelta(minutes=3)) for name in ("3h", "2d")
    )
    assert (fine.cpu["used"], coarse.cpu["used"]) == ([1, 2, None, 6], [3])


def test_storage_is_bounded(world, monkeypatch):
    monkeypatch.setattr(history, "MOST_EVICTIONS", 3)
    UsagePoint.objects.bulk_create(
        UsagePoint(cluster=world.cluster, step=tier.step, at=NOON - timedelta(seconds=tier.step * back))
        for tier in history.TIERS.values()
        for back in range(400)
    )
    Eviction.objects.bulk_create(Eviction(cluster=world.cluster, at=NOON - timedelta(hours=n)) for n in range(5))
    history.forget_old(NOON)
    assert (UsagePoint.objects.count(), Eviction.objects.count()) == (612, 3)


def test_hot_nodes_come_first(world):
    world.install().put(node(), report(), node("two"), report("two", used=(13, 20)))
    assert [(item.name, item.hot) for item in Balances.of(world.site)[:]] == [("two", True), ("one", False)]


@pytest.mark.parametrize(
    ("evicted", "causes"),
    [
        (batch_pod("a", 1, 1, status=last_ended()), ["killed"]),
        (batch_pod("a", 1, 1, status=last_ended(reason="OOMKilled")), []),
        (batch_pod("a", 1, 1, status=last_ended(), metadata={"deletionTimestamp": ENDED["finishedAt"]}), []),
        (pod("a", status=last_ended()), []),
        (
            pod(
                "a",
                status={
                    "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]
                },
            ),
            ["preempted"],
        ),
    ],
)
def test_an_eviction_is_noted_once(world, evicted, causes):
    world.put(evicted)
    for _ in range(2):
        recorder.record_evictions(world.cluster, ChangeSet.everything())
    assert [item.cause for item in Eviction.objects.all()] == causes


def test_many_nodes_are_sampled_in_batches_that_add_up(world):
    world.install().put(*(node(f"node-{number}") for number in range(60)))

    assert len(list(recorder.sample(world.cluster, NOON))) == 2

    def capacity(name):
        return history.history_of(world.cluster, name, history.TIERS["3h"], NOON).cpu["capacity"]

    assert capacity("") == [60 * capacity("node-59")[0]]


def test_the_watcher_goes_through_every_batch_and_then_tells_pages(transactional_db, world, monkeypatch):
    monkeypatch.setattr(recorder, "_REST_SECONDS", 0)
    world.install().put(*(node(f"node-{number}") for number in range(60)))

    async def first_hint():
        hints = asyncio.Queue()
        followed = FollowerContext(world.cluster, None, lambda subject, _touched: hints.put_nowait(subject))
        followed.note("Node", None)
        recording = asyncio.create_task(recorder.keep_recording(followed))
        subject = await asyncio.wait_for(hints.get(), 60)
        recording.cancel()
        await in_background_thread(connections.close_all)
        return subject

    assert async_to_sync(first_hint)() == "UsagePoint"
    assert UsagePoint.objects.filter(step=60).count() == 61
