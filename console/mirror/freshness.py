"""Whether the mirror's copy of a kind is current, and if not, why."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.mirror.models import Sync


@dataclass(frozen=True)
class Freshness:
    state: Literal["live", "loading", "absent", "failing", "unreachable", "stale"]
    message: str = ""
    as_of: datetime | None = None

    @property
    def current(self) -> bool:
        """Whether the mirror shows the cluster as it is now."""
        return self.state in {"live", "absent"}


def freshness(cluster: Cluster, kind: str) -> Freshness:
    if cluster.status == "stale":
        return Freshness("stale", _("The console's watcher is not running."), cluster.contacted_at)
    if cluster.status == "unreachable":
        return Freshness("unreachable", cluster.problem, cluster.contacted_at)
    sync = Sync.objects.filter(cluster=cluster, kind=kind).first()
    if sync is None:
        return Freshness("loading", _("Reading the cluster…"))
    if sync.state == Sync.State.FAILING:
        return Freshness("failing", sync.message, sync.since)
    return Freshness("absent" if sync.state == Sync.State.ABSENT else "live", as_of=cluster.contacted_at)
