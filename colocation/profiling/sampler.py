"""Samples the containers of a cluster that has profiling on, in the watcher."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import NoReturn

from django.conf import settings
from django.utils import timezone

from colocation.core.amounts import Amounts
from colocation.core.summaries import KEY, PodColocation
from colocation.profiling import store
from colocation.profiling.models import Profiling
from colocation.profiling.sources import Container, Meter
from colocation.profiling.store import Key, Observed
from colocation.workloads.registry import SOURCES
from console.core.problems import explain
from console.kube.kinds import NODE, POD
from console.mirror.followers import FollowerContext
from console.mirror.queries import label, rows
from console.mirror.threads import in_background_thread

ROUNDS_PER_SAVE = 5


def observe(
    profiling: Profiling, usage: Mapping[Container, Amounts], now: datetime, into: defaultdict[Key, Observed]
) -> None:
    """Adds one round, and the kills for memory that the pods show."""
    cluster, samples = profiling.cluster, defaultdict[Key, list[Amounts]](list)
    kinds = {kind for source in SOURCES for kind in source.kinds}
    by_owner = {key: workload for source in SOURCES for key, workload in source.by_owner(cluster).items()}
    pods = rows(cluster, POD.name).filter(**({"namespace__in": profiling.namespaces} if profiling.namespaces else {}))
    columns = ("namespace", "name", label("ray.io/group"), f"summary__{KEY}", "summary__containers")
    for namespace, pod, group, added, containers in pods.filter(summary__has_key=KEY).values_list(*columns):
        colocation = PodColocation.read({KEY: added})
        kind, _slash, name = by_owner.get((namespace, colocation.owner), colocation.owner).partition("/")
        if kind not in kinds:
            continue
        identity = (namespace, kind, name, group or "" if kind.startswith("Ray") else "")
        for container in (item for item in containers if (namespace, pod, item) in usage):
            samples[*identity, container].append(usage[namespace, pod, container])
        for container, kill in colocation.oom.items():
            observed = into[*identity, container]
            observed.oom = max(filter(None, [observed.oom, (datetime.fromisoformat(kill["at"]), kill["limit"])]))
    for key, of_replicas in samples.items():
        into[key].rounds.append((now, of_replicas))


async def keep_sampling(followed: FollowerContext) -> NoReturn:
    cluster, meter, unsaved, rounds = followed.cluster, Meter(followed.client), defaultdict[Key, Observed](Observed), 0
    own = Profiling.objects.filter(cluster=cluster)
    while True:
        started = time.monotonic()
        if profiling := await own.filter(enabled=True).select_related("cluster").afirst():
            ready = rows(cluster, NODE.name).filter(status__startswith="Ready").values_list("name", flat=True)
            usage, now = await meter.read([name async for name in ready]), timezone.now()
            await in_background_thread(observe, profiling, usage, now, unsaved)
            await own.aupdate(
                source=meter.source, problem=explain(meter.failure) if meter.failure else "", sampled_at=now
            )
            if (rounds := rounds + 1) % ROUNDS_PER_SAVE == 0:
                await in_background_thread(store.save, cluster, unsaved, now)
                unsaved.clear()
                followed.hint("ContainerProfile", None)
        await asyncio.sleep(max(started + settings.SAMPLE_SECONDS - time.monotonic(), 1))
