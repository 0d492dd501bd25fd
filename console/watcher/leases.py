"""Which watcher looks after which cluster. Each holds leases on an even share."""

import math
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from console.clusters.models import Cluster
from console.mirror.models import Lease
from console.upkeep import heartbeats
from console.upkeep.models import Process

LEASE = timedelta(seconds=12)


class Share(NamedTuple):
    clusters: list[Cluster]
    surplus: list[Cluster]
    """Still held. Release them once their watches have ended."""


def claim(holder: str) -> Share:
    """Renews the holder's leases, and fills up its share with clusters that nobody holds."""
    now = timezone.now()
    # Looking before each write spares SQLite's one write lock on most ticks.
    due = Lease.objects.filter(holder=holder, expires_at__lt=now + LEASE * 2 / 3)
    if due.exists():
        due.update(expires_at=now + LEASE)
    leases = list(Cluster.objects.order_by("pk").values_list("pk", "lease__holder", "lease__expires_at"))
    others = heartbeats.alive(LEASE).filter(role=Process.Role.WATCHER).exclude(name=holder).count()
    share = math.ceil(len(leases) / (others + 1))
    missing = share - sum(owner == holder for _cluster, owner, _until in leases)
    free = [cluster for cluster, owner, until in leases if owner != holder and (until is None or until < now)]
    if claimed := free[: max(missing, 0)]:
        fresh = [Lease(cluster_id=cluster, holder=holder, expires_at=now + LEASE) for cluster in claimed]
        Lease.objects.bulk_create(fresh, ignore_conflicts=True)
        Lease.objects.filter(cluster__in=claimed, expires_at__lt=now).update(holder=holder, expires_at=now + LEASE)
    held = list(Cluster.objects.filter(lease__holder=holder).order_by("pk"))
    return Share(held[:share], held[share:])


def release(holder: str, clusters: list[Cluster] | None = None) -> None:
    held = Lease.objects.filter(holder=holder)
    (held if clusters is None else held.filter(cluster__in=clusters)).delete()
