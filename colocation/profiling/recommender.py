"""From histograms of usage to a recommended request. Pure."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from colocation.core.amounts import RESOURCES, Amounts, as_quantity, number
from colocation.profiling.models import ContainerProfile

GROWTH = 1.02
HALF_LIFE_DAYS = 7
WINDOW_DAYS = 14
_SMALLEST = {"cpu": 0.001, "memory": 2**20}
WINDOW = timedelta(days=WINDOW_DAYS)
FLOOR = Amounts(0.025, 250 * 2**20)
FEWEST_ROUNDS = 30
_WORTH_LOWERING = 1.1

Verdict = Literal["raise", "lower", "keep"]
Confidence = Literal["none", "low", "medium", "high"]
Histogram = dict[str, int]
"""By the bucket's number, as JSON keeps it."""


def count(histogram: Histogram, resource: str, amount: float) -> None:
    bucket = str(math.ceil(math.log(max(amount / _SMALLEST[resource], 1), GROWTH)))
    histogram[bucket] = histogram.get(bucket, 0) + 1


def percentile(days: Iterable[tuple[int, Mapping[str, int]]], resource: str, share: float) -> float:
    """A percentile over histograms, each given with its age in days. A sample's weight halves with every half-life."""
    weights: defaultdict[int, float] = defaultdict(float)
    for age, histogram in days:
        for bucket, samples in histogram.items() if age < WINDOW_DAYS else ():
            weights[int(bucket)] += samples * 0.5 ** (age / HALF_LIFE_DAYS)
    left = share * sum(weights.values())
    for index in sorted(weights):
        if (left := left - weights[index]) <= 1e-9:
            return _SMALLEST[resource] * GROWTH**index
    return 0


@dataclass(frozen=True)
class Advice:
    request: float
    needed: float
    """CPU p95 or memory p99, with the floor and any kill for memory applied."""
    recommended: float
    quantity: str
    verdict: Verdict


def confidence_in(profile: ContainerProfile | None, now: datetime) -> Confidence:
    if profile is None or profile.rounds < FEWEST_ROUNDS or now - profile.last_at > WINDOW:
        return "none"
    return "high" if profile.hours >= 7 * 24 else "medium" if profile.hours >= 24 else "low"


def was_killed(profile: ContainerProfile, now: datetime) -> bool:
    return profile.oom_at is not None and now - profile.oom_at < WINDOW


def advise(profile: ContainerProfile, requests: Amounts, buffer_percent: int, now: datetime) -> dict[str, Advice]:
    measured = Amounts(profile.cpu, profile.memory)
    if was_killed(profile, now):
        measured |= Amounts(0, max(profile.oom_memory * 1.2, profile.oom_memory + 100 * 2**20))
    return {name: _advice(name, requests[name], measured[name], buffer_percent) for name in RESOURCES}


def _advice(resource: str, request: float, measured: float, buffer_percent: int) -> Advice:
    """The floor alone is no reason to raise a request."""
    needed = max(measured, FLOOR[resource])
    quantity = as_quantity(resource, needed * (1 + buffer_percent / 100))
    recommended = number(quantity)
    verdict: Verdict = "raise" if measured > request else "lower" if request > recommended * _WORTH_LOWERING else "keep"
    return Advice(request, needed, recommended, quantity, verdict)
