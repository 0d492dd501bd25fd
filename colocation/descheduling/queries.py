"""What the descheduler has moved, and what it would move."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from colocation.core import kinds
from colocation.core.installation import Installation
from colocation.core.summaries import MigrationSummary
from console.clusters.credentials import client_for
from console.core.problems import asking_cluster
from console.kube.kinds import POD
from console.mirror.queries import has_labels, rows
from console.mirror.summaries import ControllerSummary

_LINES = 2000
_STATES = {"Aborted": "cancelled"}


@dataclass(frozen=True)
class PodMigration:
    name: str
    created_at: datetime
    status: str
    namespace: str
    pod: str
    mode: str
    trigger: str
    """The strategy or the user that asked for it."""
    node: str
    message: str


@dataclass(frozen=True)
class WouldMove:
    pod: str
    node: str
    strategy: str
    reason: str


def migrations_of(koordinator: Installation) -> list[PodMigration]:
    found = rows(koordinator.cluster, kinds.MIGRATION.name).order_by("-created_at", "name")
    return [
        PodMigration(
            row.name, row.created_at, _STATES.get(row.status, row.status.lower()), **MigrationSummary.of(row).as_json()
        )
        for row in found
    ]


def would_move(koordinator: Installation) -> list[WouldMove]:
    """A dry run leaves its verdicts nowhere but in the descheduler's log."""
    if (row := koordinator.component("koord-descheduler")) is None:
        return []
    pods = rows(koordinator.cluster, POD.name).filter(
        has_labels(ControllerSummary.of(row).selector), namespace=row.namespace
    )
    with asking_cluster(), client_for(koordinator.cluster) as client:
        return verdicts_in(line for pod in pods[:3] for line in client.log_tail(pod.namespace, pod.name, lines=_LINES))


def verdicts_in(log: Iterable[str]) -> list[WouldMove]:
    found = {}
    for line in (line for line in log if "pod in dry run mode" in line):
        said = {key: value.replace('\\"', '"') for key, value in re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', line)}
        if "pod" in said:
            found[said["pod"]] = WouldMove(*(said.get(key, "") for key in ("pod", "node", "strategy", "reason")))
    return sorted(found.values(), key=lambda item: item.pod)
