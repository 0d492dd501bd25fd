"""Usage over time, kept at three steps, so that storage depends on the number of nodes alone."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from colocation.core.amounts import RESOURCES
from colocation.usage.balances import SERIES, Series
from colocation.usage.models import Eviction, UsagePoint
from console.clusters.models import Cluster
from console.database.batches import delete_in_batches


class Tier(NamedTuple):
    step: int
    kept: timedelta

    def start_of(self, moment: datetime) -> datetime:
        return datetime.fromtimestamp(moment.timestamp() // self.step * self.step, UTC)


TIERS = {
    "3h": Tier(60, timedelta(hours=3)),
    "2d": Tier(900, timedelta(days=2)),
    "30d": Tier(3 * 3600, timedelta(days=30)),
}
MOST_EVICTIONS = 5000
_BATCH = 150


@dataclass(frozen=True)
class UsageHistory:
    step: int
    times: list[int]
    """Seconds since 1970, at the start of each step."""
    cpu: dict[str, list[float | None]]
    memory: dict[str, list[float | None]]
    evictions: list[int]


def add(cluster: Cluster, samples: Mapping[str, Series], now: datetime) -> None:
    """Adds samples to every tier. They are keyed by node, with the empty name for the whole cluster."""
    points = []
    for tier in TIERS.values():
        same = {"cluster": cluster, "step": tier.step, "at": tier.start_of(now)}
        so_far = dict(UsagePoint.objects.filter(**same, node__in=samples).values_list("node", "means"))
        points += [
            UsagePoint(node=node, means=_with(so_far.get(node, {}), series), **same) for node, series in samples.items()
        ]
    identity = ["cluster", "node", "step", "at"]
    # Each batch in a transaction of its own, since SQLite makes every other writer wait.
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        UsagePoint.objects.bulk_create(batch, update_conflicts=True, unique_fields=identity, update_fields=["means"])


def _with(means: dict[str, list[float]], series: Series) -> dict[str, list[float]]:
    for name, amounts in series.items():
        count, cpu, memory = means.get(name, [0, 0, 0])
        cpu, memory = (
            (old * count + new) / (count + 1) for old, new in ((cpu, amounts.cpu), (memory, amounts.memory / 2**20))
        )
        means[name] = [count + 1, round(cpu, 4) or 0, round(memory, 1) or 0]
    return means


def history_of(cluster: Cluster, node: str, tier: Tier, now: datetime) -> UsageHistory:
    """The series from the first stored point on, with None where nothing was sampled."""
    points = UsagePoint.objects.filter(cluster=cluster, node=node, step=tier.step, at__gt=now - tier.kept)
    means = {int(at.timestamp()): held for at, held in points.values_list("at", "means")}
    times = list(range(min(means), int(now.timestamp()) + 1, tier.step)) if means else []

    def lines(resource: str) -> dict[str, list[float | None]]:
        place, scale = 1 + RESOURCES.index(resource), 2**20 if resource == "memory" else 1
        held = {name: [means.get(time, {}).get(name) for time in times] for name in SERIES}
        return {name: [item and item[place] * scale for item in items] for name, items in held.items()}

    evictions = Eviction.objects.filter(cluster=cluster, at__gt=now - tier.kept, **({"node": node} if node else {}))
    evictions = evictions.exclude(cause=Eviction.Cause.PROBE)
    counts = Counter(int(tier.start_of(at).timestamp()) for at in evictions.values_list("at", flat=True))
    return UsageHistory(tier.step, times, lines("cpu"), lines("memory"), [counts[time] for time in times])


def forget_old(now: datetime) -> None:
    for tier in TIERS.values():
        delete_in_batches(UsagePoint.objects.filter(step=tier.step, at__lte=now - tier.kept))
    delete_in_batches(Eviction.objects.filter(at__lte=now - TIERS["30d"].kept))
    for cluster in Cluster.objects.all():
        own = Eviction.objects.filter(cluster=cluster)
        for first_too_many in own[MOST_EVICTIONS : MOST_EVICTIONS + 1]:
            delete_in_batches(own.filter(at__lte=first_too_many.at))
