"""The large fleet under 50 changes a second: what the watcher takes, and how soon open pages show a change."""

import time
from pathlib import Path

from benchmarks.fleet import reading, writing
from benchmarks.fleet.activity import at_work
from benchmarks.fleet.churn import PER_SECOND, churning, reporting
from benchmarks.fleet.course import LARGE, NOISE
from benchmarks.fleet.footprint import Meter
from benchmarks.fleet.reading import p95
from benchmarks.fleet.rig import Rig, console_for, stocked_cluster
from benchmarks.fleet.table import Table
from benchmarks.fleet.viewers import usual_pages, viewing
from benchmarks.fleet.watching import waits_for_the_screen

_SETTLING_SECONDS, _WATCHER_SECONDS, _PROBES = 10, 60, 25
_POLL_SECONDS = 5
_LISTS = {"on a quiet list": "", "on a list that keeps changing": "?status=running"}


def measure(folder: Path, table: Table) -> None:
    with (
        stocked_cluster(folder / "cluster", round(LARGE * table.scale)) as cluster,
        console_for(cluster, folder / "console", table.database) as rig,
    ):
        reading.first_sync(rig)
        reading.wait_for_history(rig)
        with cluster.kubelet():
            writing.console_install(rig)
        with at_work(rig, table), reporting(cluster) as reports, churning(cluster) as others:
            _watcher(rig, table)
            _to_the_screen(rig, table)
        made = reports.rate + others.rate
        table.compare("Changes asked for, against those made", PER_SECOND * 60, made * 60, NOISE, "a minute")


def _watcher(rig: Rig, table: Table) -> None:
    time.sleep(_SETTLING_SECONDS)
    watcher = Meter(rig, "watcher")
    time.sleep(_WATCHER_SECONDS)
    table.compare("Watcher, under changes", watcher.percent(), 20, 1, "% of a core")


def _to_the_screen(rig: Rig, table: Table) -> None:
    alone = {name: p95(waits_for_the_screen(rig, _PROBES, query)) for name, query in _LISTS.items()}
    for name, seconds in alone.items():
        table.compare(f"To the screen, {name}, against a poll", seconds, _POLL_SECONDS, 0.1)
    pages = usual_pages(rig.cluster.fleet)
    with viewing(rig, pages):
        time.sleep(_SETTLING_SECONDS)
        web = Meter(rig, "web")
        among = {name: p95(waits_for_the_screen(rig, _PROBES, query)) for name, query in _LISTS.items()}
        share = web.percent()
    # Only now is it known that the pages stayed open throughout.
    for name, seconds in among.items():
        table.compare(f"To the screen with {len(pages)} pages, {name}", seconds, 1, 1)
    table.note(f"Web, with {len(pages)} pages and changes", share, "% of a core")
