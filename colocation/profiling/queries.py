"""Recommendations, for the workloads that a user may see."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time

from django.db.models import Q
from django.utils import timezone

from colocation.core import kinds
from colocation.core.amounts import RESOURCES, Amounts
from colocation.core.reclaimed import is_reclaimed
from colocation.core.summaries import RecommendationSummary
from colocation.profiling.models import ContainerProfile, ProfileDay, Profiling
from colocation.profiling.recommender import Advice, Confidence, Verdict, advise, confidence_in, was_killed
from colocation.profiling.store import key_of
from colocation.workloads.registry import Workload, workloads_of
from console.accounts.access import Access
from console.clusters.models import Cluster
from console.kube.nested import mapping_at
from console.kube.objects import Object
from console.mirror.queries import rows


@dataclass(frozen=True)
class Recommendation:
    namespace: str
    kind: str
    name: str
    group: str
    container: str
    replicas: int
    reclaimed: bool
    """It holds no ordinary capacity, and so is left out of the totals."""
    requests: Amounts
    confidence: Confidence
    rounds: int
    hours: int
    killed_for_memory_at: datetime | None
    cpu: Advice | None
    """None while there is not enough data."""
    memory: Advice | None
    by_ack: Amounts | None


@dataclass(frozen=True)
class Totals:
    saving: Amounts
    shortfall: Amounts


@dataclass(frozen=True)
class ContainerUsage:
    container: str
    times: list[int]
    cpu_mean: list[float | None]
    cpu_peak: list[float | None]
    memory_peak: list[float | None]


def profiling_of(cluster: Cluster) -> Profiling:
    return Profiling.objects.filter(cluster=cluster).first() or Profiling(cluster=cluster)


def profiled_workloads(access: Access, cluster: Cluster) -> list[Workload]:
    chosen = profiling_of(cluster).namespaces
    return workloads_of(cluster, access.visible(cluster.pk) & (Q(namespace__in=chosen) if chosen else Q()))


def requests_of(container: Object) -> Amounts:
    """A limit with no request counts as the request."""
    return Amounts.of(mapping_at(container, "resources", "limits") | mapping_at(container, "resources", "requests"))


def recommendations(cluster: Cluster, workloads: Sequence[Workload], buffer_percent: int) -> list[Recommendation]:
    """A recommendation for each container. Those that would save the most CPU come first."""
    now, here = timezone.now(), Q(namespace__in={item.namespace for item in workloads})
    profiles = {key_of(item): item for item in ContainerProfile.objects.filter(here, cluster=cluster)}
    acks = {
        (row.namespace, summary.kind, summary.name, "", container): Amounts.read(amounts)
        for row in rows(cluster, kinds.ACK_RECOMMENDATION.name).filter(here)
        for summary in [RecommendationSummary.of(row)]
        for container, amounts in summary.containers.items()
    }
    found = []
    for workload in workloads:
        for container in workload.containers:
            key, requests = (*workload.identity, container.get("name", "")), requests_of(container)
            confidence = confidence_in(profile := profiles.get(key), now)
            advice = advise(profile, requests, buffer_percent, now) if profile and confidence != "none" else {}
            found.append(
                Recommendation(
                    *key,
                    replicas=workload.replicas,
                    reclaimed=is_reclaimed(workload.template),
                    requests=requests,
                    confidence=confidence,
                    rounds=profile.rounds if profile else 0,
                    hours=profile.hours if profile else 0,
                    killed_for_memory_at=profile.oom_at if profile and was_killed(profile, now) else None,
                    cpu=advice.get("cpu"),
                    memory=advice.get("memory"),
                    by_ack=acks.get(key),
                )
            )
    return sorted(found, key=lambda item: (item.cpu is None, -_gap(item, "cpu", "lower")))


def totals(found: Sequence[Recommendation]) -> Totals:
    def summed(verdict: Verdict) -> Amounts:
        return Amounts(*(sum(_gap(item, resource, verdict) for item in found) for resource in RESOURCES))

    return Totals(saving=summed("lower"), shortfall=summed("raise"))


def _gap(item: Recommendation, resource: str, verdict: Verdict) -> float:
    """Between request and recommendation, over all replicas, if the advice has that verdict."""
    advice: Advice | None = getattr(item, resource)
    if advice is None or advice.verdict != verdict or item.reclaimed:
        return 0
    return abs(advice.request - advice.recommended) * item.replicas


def usage_of(cluster: Cluster, workload: Workload) -> list[ContainerUsage]:
    """Each container's usage by the hour, with None for an hour without samples."""
    identity = dict(zip(("namespace", "kind", "name", "group"), workload.identity, strict=True))
    found = []
    for profile in ContainerProfile.objects.filter(cluster=cluster, **identity).order_by("container"):
        hours = {
            int(datetime.combine(day.day, time(int(hour)), UTC).timestamp()): [cpu_sum / rounds, *peaks]
            for day in ProfileDay.objects.filter(profile=profile)
            for hour, (rounds, cpu_sum, *peaks) in day.hours.items()
        }
        times = list(range(min(hours), max(hours) + 1, 3600)) if hours else []
        found.append(
            ContainerUsage(
                profile.container, times, *([hours[at][n] if at in hours else None for at in times] for n in range(3))
            )
        )
    return found
