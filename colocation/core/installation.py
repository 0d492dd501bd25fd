"""A cluster's Koordinator as the mirror shows it, whoever installed it. It checks no permission."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from addons.catalog.koordinator import CHART_KOORDLET_GATES, KOORDINATOR
from addons.releases.status import AddonState
from colocation.core.dialects import ACK, OPEN_SOURCE, Dialect
from colocation.core.mirrored import KEY
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Conflict, Unavailable
from console.kube.kinds import CRD, Kind
from console.kube.objects import dig
from console.kube.quantities import minor_version
from console.mirror.models import MirroredObject
from console.mirror.queries import rows

Component = Literal["koord-manager", "koord-scheduler", "koord-descheduler", "koordlet"]
_FORMERLY = {"slo-manager": "koord-manager", "slo-agent": "koordlet"}


@dataclass(frozen=True)
class Installation:
    cluster: Cluster

    @cached_property
    def addon(self) -> AddonState:
        return AddonState(KOORDINATOR, self.cluster)

    @cached_property
    def _components(self) -> dict[str, MirroredObject]:
        """Only those beside the manager, since anyone may give a Deployment such a name."""
        named = [(_part_of(row), row) for row in sorted(self.addon.components, key=lambda row: row.created_at)]
        installation = self.addon.installation
        managers = (row.namespace for part, row in named if part == "koord-manager")
        home = installation.namespace if installation else next(managers, None)
        return {part: row for part, row in reversed(named) if row.namespace == home}

    def component(self, part: Component) -> MirroredObject | None:
        """None also if it was left out."""
        row = self._components.get(part)
        return row if row and row.summary["wanted"] else None

    def runs(self, part: Component) -> bool:
        row = self.component(part)
        return bool(row and row.summary["ready"])

    @property
    def installed(self) -> bool:
        return "koord-manager" in self._components

    @property
    def namespace(self) -> str:
        return self._components["koord-manager"].namespace if self.installed else ""

    @property
    def dialect(self) -> Dialect:
        return ACK if any(row.name.startswith("ack-") for row in self._components.values()) else OPEN_SOURCE

    @property
    def version(self) -> tuple[int, int]:
        """The newest that the console knows, if it cannot tell."""
        found = minor_version(self.addon.version or "")
        return found if any(found) else minor_version(KOORDINATOR.versions[0].number)

    @property
    def scheduler(self) -> str:
        """The scheduler name that gets a pod Koordinator's placement. Empty if there is none to give."""
        return self.dialect.scheduler if self.component("koord-scheduler") else ""

    def gate(self, part: Literal["koord-manager", "koordlet"], name: str) -> bool:
        given = dig(getattr(self._components.get(part), "summary", None), KEY, "gates", default={})
        defaults = KOORDINATOR.versions[0].gates["koordlet_gates" if part == "koordlet" else "manager_gates"]
        return bool(given.get(name, defaults.get(name) and name not in CHART_KOORDLET_GATES))

    def serves(self, kind: Kind) -> bool:
        return rows(self.cluster, CRD.name).filter(name=f"{kind.plural}.{kind.group}").exists()

    def require_installed(self) -> None:
        if not self.installed and not self.addon.freshness.current:
            raise Unavailable(self.addon.freshness.message)
        if not self.installed:
            raise Conflict(_("Koordinator is not installed. Install it from the plugin center first."))


def _part_of(row: MirroredObject) -> str:
    name = row.labels.get("koord-app", row.name).removeprefix("ack-")
    return str(_FORMERLY.get(name, name))
