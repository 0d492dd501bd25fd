"""The sidebar of a cluster's pages. Each feature adds its own entries."""

from dataclasses import dataclass, field

from django.urls import reverse
from django_stubs_ext import StrOrPromise

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.clusters.rbac import Feature


@dataclass(frozen=True)
class Entry:
    label: StrOrPromise
    icon: str
    url_name: str
    order: int
    url_arguments: tuple[str, ...] = field(default=(), kw_only=True)
    cluster_role: Role | None = field(default=None, kw_only=True)
    """Hides the entry from those who lack this role on the whole cluster."""
    features: tuple[Feature, ...] = field(default=(), kw_only=True)
    """The entry's pages warn of permissions that the cluster's credential lacks for these features."""

    @property
    def section(self) -> str:
        return self.url_arguments[0] if self.url_arguments else self.url_name

    def shown_to(self, access: Access, cluster: Cluster) -> bool:
        return self.cluster_role is None or access.can(self.cluster_role, cluster)

    def url(self, cluster: Cluster) -> str:
        return reverse(self.url_name, args=[cluster.name, *self.url_arguments])


ENTRIES: list[Entry] = []


def register(entry: Entry) -> None:
    ENTRIES.append(entry)
    ENTRIES.sort(key=lambda item: item.order)
