"""Each figure here is worked out in the comment or the expression beside it."""

from datetime import timedelta

import pytest

from colocation.core.amounts import Amounts
from console.cluster_management.removal import detach, reattach
from console.clusters.models import Cluster
from console.kube.objects import merged
from console.mirror.models import Sync
from console.mirror.observers import cluster_unreachable
from console.mirror.registry import WATCHED
from console.mirror.store import Store
from console.operations.models import Operation
from ray_mgmt.create.actions import CREATE
from ray_mgmt.usage import retention
from ray_mgmt.usage.holdings import holding_of
from ray_mgmt.usage.models import GIB, Gap, Span
from ray_mgmt.usage.prices import set_prices
from ray_mgmt.usage.queries import Usage
from ray_mgmt.usage.sampler import nodes_to_ask, save_sample
from tests.console.helpers import SYSTEM, access_of, start
from tests.ray_mgmt.samples import obj, ray_cluster
from tests.ray_mgmt.usage.world import ended, job_with_parts, moment, pod, queued, resized, stamp, stored
from tests.support.cast import make_cast

JOB, RAY, SUBMITTING = OWNERS = job_with_parts()
BATCH = {"kubernetes.io/batch-cpu": "2000", "kubernetes.io/batch-memory": "4Gi"}


def price(site, cpu, memory=0, gpu=0, since=""):
    values = {"cpu": cpu, "memory": memory, "gpu": gpu, "currency": "USD", "since": since, "time_zone": "UTC"}
    set_prices(SYSTEM, site.cluster, values)


def sample(site, since, until, gpus=None, **cores_and_gib):
    usage = {("team-a", name, "ray"): Amounts(cpu, memory * GIB) for name, (cpu, memory) in cores_and_gib.items()}
    save_sample(site.at(until).cluster.pk, usage, gpus or {}, moment(since).timestamp(), moment(until).timestamp())


@pytest.mark.parametrize(
    ("zone", "offset", "days"),
    [
        # 4 cores from 18:00 to 01:00 in UTC.
        ("UTC", "+00:00", [4 * 6, 4 * 1]),
        ("Asia/Shanghai", "+08:00", [0, 4 * 7]),
        ("Asia/Kolkata", "+05:30", [4 * 0.5, 4 * 6.5]),
    ],
)
def test_a_job_across_midnight(site, zone, offset, days):
    head = pod("head", RAY, "18:00", cpu="4", memory="8Gi", **{"nvidia.com/gpu": "2"})
    site.at("18:00").see(*OWNERS, head).at("3T01:00:02").delete(ended(head, "3T01:00"), *OWNERS).at("7T00:00")

    series = site.usage(f"2T00:00{offset}", f"6T00:00{offset}", zone).series()

    assert (series.step, series.cpu_hours) == ("day", [*days, 0, 0])
    assert site.total(f"2T00:00{offset}", f"3T00:00{offset}").cpu_hours == days[0]
    assert site.rows("kind", "name", "cpu_hours", "memory_gib_hours", "gpu_hours") == [("RayJob", "train", 28, 56, 14)]


def test_an_autoscaled_group(site):
    own = stored(ray_cluster("shared", "team-a"))
    head, first, second = (
        pod(name, own, start, cpu=cpu) for name, start, cpu in [("h", "10:00", 1), ("a", "10:15", 2), ("b", "10:30", 2)]
    )
    site.at("10:00").see(own, head).at("10:15").see(first, pod("b", own, None, cpu=2), pod("never", own, None, cpu=9))
    site.at("10:30").see(second).at("11:00").delete(first).at("11:30").delete(second).at("12:00")

    # The head is still running. Nobody counts while waiting for a node.
    assert site.rows("kind", "name", "cpu_hours") == [("RayCluster", "shared", 1 * 2 + 2 * 0.75 + 2 * 1)]
    assert site.usage("10:00", "12:00").series().cpu_hours == [1 + 1.5 + 1, 1 + 1]


def test_pods_of_forty_seconds_count_by_their_own_times(site):
    head, submitter = pod("head", RAY, "10:00:00", cpu="1"), pod("submitter", SUBMITTING, "10:00:10", cpu="500m")
    site.at("10:00:45").see(*OWNERS)
    # The first that is heard of the head is its deletion.
    site.delete(ended(head, "10:00:40", "Failed")).see(ended(submitter, "10:00:38"))
    site.at("5T00:00").delete(ended(submitter, "10:00:38"))

    assert site.rows("name", "cpu_hours") == [("train", pytest.approx((40 + 0.5 * 28) / 3600))]


def test_a_watcher_that_was_down(site):
    stays, goes, ends, grows = (
        pod(name, RAY, "09:00", cpu=cpu) for name, cpu in zip("abcd", (1, 10, 100, 1000), strict=True)
    )
    waits = queued(job_with_parts("waits")[0])
    site.at("09:00").see(*OWNERS, stays, goes, ends, grows, waits).at("10:00").down_until("14:00")

    assert (site.total().cpu_hours, site.gaps()) == (1111, [("10:00", "14:00", "watcher")])

    late = pod("late", RAY, "13:00", cpu=10_000)
    site.restart(*OWNERS, stays, ended(ends, "12:00"), resized(grows, spec=2000, actual=2000), late, waits).at("15:00")

    assert site.total().cpu_hours == 1 * 6 + 10 * 1 + 100 * 3 + (1000 * 1 + 2000 * 1) + 10_000 * 2
    assert (site.total().waiting_hours, site.gaps()) == (1 + 1, [("10:00", "14:00", "watcher")])
    assert site.usage("09:00", "15:00").series().has_gaps == [False, True, True, True, True, False]
    assert site.rows("name") == [("train",), ("waits",)]


def test_a_step_that_nobody_watched_is_unknown_and_not_zero(site):
    site.at("10:00").down_until("12:00").restart().at("13:00")

    assert site.usage("09:00", "13:00").series().cpu_hours == [0, None, None, 0]
    assert site.gaps("2026-02-28T23:00", "1T01:00") == [("23:00", "00:00", "before")]


def test_a_namespace_has_no_gaps_from_before_it_was_created(site):
    def gaps(access=SYSTEM, **filters):
        return [f"{gap.since:%H:%M}" for gap in Usage(access, site.cluster, site.usage().period, filters).gaps]

    make_cast(site.cluster.name)
    developer = access_of("developer")
    site.at("10:00").down_until("12:00").restart().at("13:00")
    site.see(stored(obj("Namespace", "team-a"), "11:00"), stored(obj("Namespace", "new"), "12:30"))

    assert [gaps(), gaps(namespace="new"), gaps(namespace="gone")] == [["10:00"], [], ["10:00"]]
    # Another team's namespace does not give its age away.
    assert [gaps(developer), gaps(developer, namespace="new")] == [["11:00"], ["11:00"]]

    at = moment("09:00").timestamp()
    Span.objects.create(cluster=site.cluster, namespace="new", start=at - 60, end=at)
    assert gaps(namespace="new") == ["10:00"]


def test_a_gap_says_why(site):
    site.at("10:00")
    cluster_unreachable.send(Cluster, cluster=site.cluster)
    site.down_until("11:00").restart().at("12:00")
    Store(site.cluster.pk, WATCHED["Pod"]).report(Sync.State.FAILING, "pods is forbidden")
    site.down_until("12:00:05").tick().down_until("13:00").tick()

    assert site.gaps() == [("12:00", "13:00", "failing"), ("10:00", "11:00", "unreachable")]


def test_a_machine_that_slept_does_not_count_a_pod_that_went_meanwhile(site):
    site.at("09:00").see(*OWNERS, pod("goes", RAY, "09:00", cpu=1)).at("10:00").tick()
    # The cluster answers before the watch has found that it must list again.
    site.down_until("18:00").tick().down_until("18:00:30").tick()
    Store(site.cluster.pk, WATCHED["Pod"]).sweep(set())
    site.down_until("18:01").tick()

    assert (site.total().cpu_hours, site.gaps()) == (1, [("10:00", "18:01", "watcher")])


def test_two_watchers_count_nothing_twice(site):
    worker = pod("worker", RAY, "09:00", cpu=2)
    larger = resized(worker, spec=4, actual=4)
    site.at("09:00").see(*OWNERS, worker, worker).restart(*OWNERS, worker)
    for _watcher in range(2):
        sample(site, "09:00", "10:00", worker=(1, 0))
    site.see(larger, larger).at("11:00").delete(ended(larger, "11:00"))
    # The second lags behind, and lists a pod that is gone by now.
    site.at("11:00:05").restart(*OWNERS, larger).delete(larger).at("12:00")

    assert (site.total().cpu_hours, site.total().cpu_used_hours) == (2 * 1 + 4 * 1, 1)


def test_a_pod_that_one_list_lacked_goes_on(site):
    worker = pod("worker", RAY, "09:00", cpu=1)
    site.at("09:00").see(*OWNERS, worker).at("10:00").restart().at("11:00").restart(*OWNERS, worker).at("12:00")

    assert site.total().cpu_hours == 3


def test_a_resized_pod(site):
    worker = pod("worker", RAY, "09:00", cpu=2)
    site.at("09:00").see(*OWNERS, worker)
    site.at("10:00").see(resized(worker, spec=6, actual=2)).at("11:00").see(resized(worker, spec=6, actual=6))
    site.at("11:30").delete(worker).at("12:00")

    assert site.rows("name", "cpu_hours") == [("train", 2 * 2 + 6 * 0.5)]


def test_reclaimed_workers_with_prices_and_samples(site):
    head = pod("head", RAY, "10:00", cpu=4, memory="8Gi", **{"nvidia.com/gpu": "1"})
    workers = [pod(name, RAY, "10:00", **BATCH) for name in ("a", "b")]
    site.at("10:00").see(*OWNERS, head, *workers).at("11:00")
    unknown = site.total()
    price(site, cpu=0.5, memory=0.25, gpu=3)
    assert (unknown.cpu_used_share, unknown.cpu_used_hours, unknown.cost, site.total().waste) == (None,) * 4

    # Only the second hour is measured, and b never is.
    sample(site, "11:00", "11:30", head=(1, 2), a=(1, 1))
    sample(site, "11:30", "12:00", head=(5, 2), a=(2, 1))
    total = site.total()

    assert (total.cpu_hours, total.reclaimed_cpu_hours) == ((4 + 2 + 2) * 2, (2 + 2) * 2)
    assert (total.memory_gib_hours, total.reclaimed_memory_gib_hours) == ((8 + 4 + 4) * 2, (4 + 4) * 2)
    assert (total.cpu_measured_hours, total.cpu_used_hours, total.cpu_used_share) == (4 + 2, 3 + 1.5, 0.75)
    assert (total.memory_used_share, total.gpu_used_share) == ((2 + 1) / (8 + 4), None)
    assert total.cost == (4 * 0.5 + 8 * 0.25 + 3) * 2
    assert total.saved == (4 * 0.5 + 8 * 0.25) * 2
    # The head's 3 idle cores for half an hour, and its 6 idle GiB for a whole one.
    assert total.waste == 3 * 0.5 * 0.5 + 6 * 0.25


def test_idle_gpus_are_waste_even_where_no_cpu_is_measured(site):
    workers = [pod(name, RAY, "10:00", cpu=1, **{"nvidia.com/gpu": "2"}) for name in ("a", "b")]
    site.at("10:00").see(*OWNERS, *workers)
    price(site, cpu=0.5, gpu=3)

    # b is never measured.
    sample(site, "10:00", "10:30", gpus={workers[0]["metadata"]["uid"]: 1})
    sample(site, "10:30", "11:00", gpus={workers[0]["metadata"]["uid"]: 0})
    total = site.total()

    assert (total.gpu_hours, total.gpu_measured_hours, total.gpu_used_hours, total.gpu_used_share) == (4, 2, 0.5, 0.25)
    assert (total.waste, total.cpu_used_share) == ((2 - 0.5) * 3, None)


def test_a_change_of_price_leaves_the_past_unless_it_is_dated_back(site):
    site.at("10:00").see(*OWNERS, pod("head", RAY, "10:00", cpu=1)).at("11:00")
    price(site, 1)
    price(site.at("12:30"), 10)
    site.at("14:00")
    assert (site.total().cpu_hours, site.total().cost) == (4, 2.5 * 1 + 1.5 * 10)
    assert site.usage("10:00", "14:00").series().cost == [1, 1, 0.5 + 5, 10]

    price(site, 100, since=stamp("11:00"))
    assert site.total().cost == 1 * 1 + 3 * 100


def test_each_wait_counts_once_and_is_no_holding(site):
    site.at("09:00").see(queued(JOB), queued(RAY)).at("09:30").see(queued(JOB)).at("10:00").see(JOB, RAY)
    # Preempted, and then deleted in the queue.
    site.at("11:00").see(queued(JOB)).at("11:15").delete(queued(JOB), RAY).at("12:00")

    assert site.rows("name", "waiting_hours", "cpu_hours") == [("train", 1 + 0.25, 0)]


def states(phase, *given):
    statuses = [{"name": f"c{index}", "state": state} for index, state in enumerate(given)]
    return merged(pod("p", RAY, "09:00"), {"status": {"phase": phase, "containerStatuses": statuses}})


def done(at):
    return {"terminated": {"finishedAt": at and stamp(at)}}


@pytest.mark.parametrize(
    ("item", "is_over", "end"),
    [
        (states("Succeeded", done("10:00"), done("10:05")), True, "10:05"),
        (states("Failed", done("09:01"), {"waiting": {}}), True, "09:01"),
        (states("Failed", done("09:01"), done(None)), True, None),
        (states("Failed", done("09:01"), {"running": {}}), True, None),
        (states("Failed"), True, None),
        (states("Running", done("10:00")), False, None),
    ],
)
def test_when_a_pod_ended(item, is_over, end):
    holding = holding_of(item)
    assert (holding.is_over, holding.end) == (is_over, end and moment(end).timestamp())


def test_other_pods_and_those_with_no_known_end_do_not_count(site):
    running = {"spec": {"containers": [{"name": "c", "resources": {"requests": {"cpu": 1}}}]}}
    other = stored(obj("Pod", "backup", "team-a", metadata={"labels": {"job-name": "backup"}}, **running))
    evicted = ended(pod("evicted", RAY, "09:00", cpu=1), None, "Failed")
    site.at("12:00").restart(*OWNERS, evicted, other | {"status": {"startTime": stamp("09:00")}})
    site.at("13:00").delete(evicted)

    assert Span.objects.count() == 0


@pytest.mark.parametrize(
    ("name", "namespace", "minutes_later", "person"),
    [
        ("train", "team-a", 0, "[test]"),
        ("first-in-file", "team-a", 0, "[test]"),
        ("copied", "team-a", 0, ""),
        ("train", "team-b", 0, ""),
        ("train", "team-a", 10, ""),
        ("train", "team-a", -10, ""),
    ],
)
def test_only_the_operation_that_made_a_job_names_its_person(site, name, namespace, minutes_later, person):
    site.at("00:00")
    objects = ["RayJob/first-in-file", "RayJob/train"]
    operation = start(site.cluster, CREATE, target="team-a/RayJob/train", after={"objects": objects})
    Operation.objects.update(created_at=site.clock.now, finished_at=site.clock.now)
    job, ray, _submitting = job_with_parts(name, namespace, annotations={"raydeck.io/operation": str(operation.pk)})
    job["metadata"]["creationTimestamp"] = (site.clock.now + timedelta(minutes=minutes_later)).isoformat()
    site.at("10:00").see(job, ray, pod("head", ray, "09:00", cpu=1))

    assert site.rows("person", "cpu_hours", by="person") == [(person, 1)]


def test_rolling_up_keeps_every_total_and_counts_no_listed_pod_again(site, monkeypatch, settings):
    other = job_with_parts("other")
    pods = [pod("a", RAY, "22:00", cpu=1), pod("b", RAY, "22:00", **BATCH), pod("c", other[1], "22:00", cpu=4)]
    site.at("20:00").see(queued(JOB)).at("22:00").see(*OWNERS, *other, *pods)
    sample(site, "22:00", "23:00", a=(0.5, 0))
    finished = [ended(item, "3T01:00") for item in pods]
    price(site.at("3T01:00").see(*finished), 2, 1)
    before, days = site.total(), site.usage().series().cpu_hours
    assert (before.cpu_hours, before.waiting_hours, before.waste) == ((1 + 2 + 4) * 3, 2, 0.5 * 2)

    site.at("2026-06-01")
    retention.enforce()
    site.restart(*OWNERS, *other, *finished)
    # Two days of each job, and the wait.
    assert list(Span.objects.values_list("level", flat=True)) == [Span.Level.JOB] * 5
    assert (site.total(), site.usage().series().cpu_hours[:3]) == (before, days)
    assert site.total("20:00", "22:00").cpu_hours == 0

    monkeypatch.setattr(retention, "MOST_ROWS", 2)
    retention.enforce()
    assert site.total() == before
    assert site.rows("name", "cpu_hours") == [("", 7 * 2), ("other", 4 * 1), ("train", 3 * 1)]

    settings.USAGE_DAYS = 30
    retention.enforce()
    assert (Span.objects.count(), site.gaps()) == (0, [("00:00", "00:00", "before")])


def test_a_removed_cluster_keeps_its_usage_until_it_is_erased(site):
    worker = pod("worker", RAY, "09:00", cpu=1)
    site.at("09:00").see(*OWNERS, worker).at("10:00")
    detach(site.cluster)
    period = site.down_until("11:00").usage().period
    assert Usage(SYSTEM, None, period).total().cpu_hours == 0

    Cluster.removed.update(removed_at=None)
    reattach(site.cluster)
    site.restart(*OWNERS, worker)
    assert (site.total().cpu_hours, site.gaps()) == (2, [("10:00", "11:00", "removed")])

    site.cluster.delete()
    assert (Span.objects.count(), Gap.objects.count()) == (0, 0)


def test_kubelets_are_asked_only_where_ray_runs_and_the_credential_may(site):
    ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    site.at("09:00").see(*(stored(obj("Node", name, **ready)) for name in ("one", "two")))
    assert nodes_to_ask(site.cluster.pk) is None

    site.see(*OWNERS, pod("worker", RAY, "09:00", cpu=1))
    assert nodes_to_ask(site.cluster.pk) == ["one"]

    Cluster.objects.update(missing_permissions=["get nodes/proxy"])
    assert nodes_to_ask(site.cluster.pk) == []


def test_an_event_that_changes_nothing_writes_nothing(site, django_assert_num_queries):
    worker = pod("worker", RAY, "09:00", cpu=1)
    site.at("09:00").see(*OWNERS, worker)

    # The mirror's own look, and the pod's spans.
    with django_assert_num_queries(2):
        site.see(worker)
