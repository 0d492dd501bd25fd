"""Every measure, in the order in which they are taken."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.fleet import footprint, newcomer, reading, watching, writing
from benchmarks.fleet.activity import at_work
from benchmarks.fleet.churn import PER_SECOND, churning, reporting
from benchmarks.fleet.neighbours import crowded
from benchmarks.fleet.reading import p95
from benchmarks.fleet.rig import Cluster, Rig, console_for, stocked_cluster
from benchmarks.fleet.table import Table
from benchmarks.fleet.viewers import usual_pages, viewing

LARGE, SMALL = 10_000, 1_000
NOISE = 1.05
"""What counts as the same."""


@dataclass(frozen=True)
class Baselines:
    """In seconds, taken while no console is running."""

    kubectl_get: float
    paged_list: float
    kubectl_create: float
    helm_install: float

    @classmethod
    def on(cls, cluster: Cluster, folder: Path) -> "Baselines":
        listing = reading.kubectl_get(cluster), reading.paged_list(cluster)
        return cls(*listing, writing.kubectl_create(cluster, folder), writing.usual_helm_install(cluster))


def measure(folder: Path, databases: Sequence[str], churn_minutes: float) -> None:
    on_small = {}
    with stocked_cluster(folder / "small", SMALL) as cluster, reporting(cluster):
        for database in databases:
            with console_for(cluster, folder / f"small-{database}", database) as rig:
                reading.first_sync(rig)
                reading.wait_for_history(rig)
                with at_work(rig):
                    on_small[database] = reading.list_times(rig)
    with stocked_cluster(folder / "large", LARGE) as cluster:
        print("Kilobytes of each object:", cluster.fleet.kilobytes, file=sys.stderr)
        baselines = Baselines.on(cluster, folder)
        for database in databases:
            with console_for(cluster, folder / f"large-{database}", database) as rig:
                table = Table(database)
                with reporting(cluster):
                    _starting(rig, table, baselines)
                with at_work(rig, table):
                    with reporting(cluster):
                        _writing(rig, table, baselines)
                        _reading(rig, table, baselines.kubectl_get, on_small[database])
                        _among_others(rig, table, folder / f"others-{database}")
                    _changing(rig, table, churn_minutes)
                _on_a_new_cluster(rig, table, folder / f"newcomer-{database}")
            writing.uninstall(cluster)


def _starting(rig: Rig, table: Table, baselines: Baselines) -> None:
    table.compare("Memory, idle", footprint.when_idle(rig), 700, 1, "MB")
    with footprint.sampling(rig) as sizes:
        table.compare("First sync, against a paged list", reading.first_sync(rig), baselines.paged_list, 2)
        reading.wait_for_history(rig)
    table.compare("Memory, highest while the fleet is taken in", max(sizes), 1000, 1, "MB")


def _writing(rig: Rig, table: Table, baselines: Baselines) -> None:
    with rig.cluster.kubelet():
        table.compare("Installing KubeRay, against Helm", writing.console_install(rig), baselines.helm_install, 1.25)
    table.compare(
        "Submitting a job, against `kubectl create`", writing.console_create(rig), baselines.kubectl_create, 3
    )


def _reading(rig: Rig, table: Table, kubectl: float, on_small: dict[str, float]) -> None:
    for name, seconds in reading.list_times(rig).items():
        table.compare(f"{name}, against `kubectl get`", seconds, kubectl, 1 / 50)
        table.compare(f"{name}, against the small fleet", seconds, on_small[name], 2)
    for name, seconds in reading.page_times(rig).items():
        table.compare(f"{name}, against `kubectl get`", seconds, kubectl, 1 / 25)


def _among_others(rig: Rig, table: Table, folder: Path) -> None:
    """Alone both before and after, since a machine's speed drifts."""
    watcher = footprint.Meter(rig, "watcher")
    lists, screens = watching.list_waits(rig, 30), watching.waits_for_the_screen(rig, 30)
    table.note("Watcher, with only the nodes' reports", watcher.percent(), "% of a core")
    with crowded(rig, folder):
        watcher = footprint.Meter(rig, "watcher")
        among = watching.list_waits(rig, 60), watching.waits_for_the_screen(rig, 60)
        table.note("Watcher, among 20 clusters", watcher.percent(), "% of a core")
    lists += watching.list_waits(rig, 30)
    screens += watching.waits_for_the_screen(rig, 30)
    table.compare("Job list among 20 clusters, against alone", p95(among[0]), p95(lists), 1.2)
    table.compare("To the screen among 20 clusters, against alone", p95(among[1]), p95(screens), 1.2)


def _changing(rig: Rig, table: Table, minutes: float) -> None:
    """What takes a long run. `benchmarks.changes` has the time to the screen, and the processes' shares of a core."""
    pages, idle = usual_pages(rig.cluster.fleet), p95(watching.list_waits(rig, 60))
    # Shorter runs, which are for trying a change, take fewer samples.
    seconds, end = 6 * minutes, time.monotonic() + 60 * minutes
    with reporting(rig.cluster) as reports, churning(rig.cluster) as others, footprint.sampling(rig) as sizes:
        with viewing(rig, pages[:1]):
            with_one = watching.api_requests_a_minute(rig, seconds)
        with viewing(rig, pages):
            with_all, busy = watching.api_requests_a_minute(rig, seconds), p95(watching.list_waits(rig, seconds))
            time.sleep(max(end - time.monotonic(), 0))
        # Only now is it known that the pages stayed open throughout.
        table.compare("API requests with 200 pages, against one", with_all, with_one, NOISE, "a minute")
        table.compare("Job list with 200 pages and changes, against idle", busy, idle, 3)
    first, second = max(sizes[: len(sizes) // 2]), max(sizes[len(sizes) // 2 :])
    table.compare("Memory, highest under changes", max(sizes), 1000, 1, "MB")
    table.compare(f"Memory over {minutes:g} minutes, second half against first", second, first, NOISE, "MB")
    made = reports.rate + others.rate
    table.compare("Changes asked for, against those made", PER_SECOND * 60, made * 60, NOISE, "a minute")


def _on_a_new_cluster(rig: Rig, table: Table, folder: Path) -> None:
    with newcomer.registered(rig, folder) as cluster:
        table.compare("Installing KubeRay and its CRDs, against Helm", *newcomer.first_installs(rig, cluster), 1.25)
        table.compare("Recovering from a kill of the worker and Redis", newcomer.recovery(rig, cluster), 60, 1)
