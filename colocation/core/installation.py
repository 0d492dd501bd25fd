"""A cluster's Koordinator as the mirror shows it, whoever installed it. It checks no permission."""

from dataclasses import dataclass
from typing import Literal

from django.utils.functional import cached_property

from addons.catalog.koordinator import CHART_KOORDLET_GATES, KOORDINATOR
from addons.releases.status import AddonState
from colocation.core.dialects import ACK, OPEN_SOURCE, Dialect
from colocation.core.summaries import ControllerColocation
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Conflict, Unavailable
from console.kube.kinds import CRD, Kind
from console.kube.quantities import minor_version
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.summaries import ControllerSummary

Component = Literal["koord-manager", "koord-scheduler", "koord-descheduler", "koordlet"]
_FORMER_NAMES = {"slo-manager": "koord-manager", "slo-agent": "koordlet"}


@dataclass(frozen=True)
class Installation:
    cluster: Cluster

    @cached_property
    def addon(self) -> AddonState:
        return AddonState(KOORDINATOR, self.cluster)

    @cached_property
    def _components(self) -> dict[str, MirroredObject]:
        """The components in the manager's namespace. Elsewhere, anyone may give a Deployment such a name."""
        named = [(_component_of(row), row) for row in sorted(self.addon.components, key=lambda row: row.created_at)]
        installation = self.addon.installation
        managers = (row.namespace for component, row in named if component == "koord-manager")
        home = installation.namespace if installation else next(managers, None)
        return {component: row for component, row in reversed(named) if row.namespace == home}

    def component(self, component: Component) -> MirroredObject | None:
        """None if it is missing, or was left out by scaling it to zero."""
        row = self._components.get(component)
        return row if row and ControllerSummary.of(row).wanted else None

    def runs(self, component: Component) -> bool:
        row = self.component(component)
        return bool(row and ControllerSummary.of(row).ready)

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
        """Major and minor. An unknown version counts as the catalogue's newest."""
        found = minor_version(self.addon.version or "")
        return found if any(found) else minor_version(KOORDINATOR.versions[0].number)

    @property
    def scheduler(self) -> str:
        """The scheduler name that gets a pod Koordinator's placement. Empty if there is none to give."""
        return self.dialect.scheduler if self.component("koord-scheduler") else ""

    def gate(self, component: Literal["koord-manager", "koordlet"], name: str) -> bool:
        row = self._components.get(component)
        given = ControllerColocation.of(row).gates if row else {}
        defaults = KOORDINATOR.versions[0].gates["koordlet_gates" if component == "koordlet" else "manager_gates"]
        return bool(given.get(name, defaults.get(name) and name not in CHART_KOORDLET_GATES))

    def serves(self, kind: Kind) -> bool:
        return rows(self.cluster, CRD.name).filter(name=f"{kind.plural}.{kind.group}").exists()

    def require_installed(self) -> None:
        if not self.installed and not self.addon.freshness.current:
            raise Unavailable(self.addon.freshness.message)
        if not self.installed:
            raise Conflict(_("Koordinator is not installed. Install it from the plugin center first."))


def _component_of(row: MirroredObject) -> str:
    name = row.labels.get("koord-app", row.name).removeprefix("ack-")
    return str(_FORMER_NAMES.get(name, name))
