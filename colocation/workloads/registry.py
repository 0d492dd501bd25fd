"""The kinds of workload that have a pod template. ray_mgmt registers Ray's groups here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from django.db.models import Q
from django.urls import reverse

from colocation.core.objects import Edit
from colocation.core.proposals import Proposal
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Missing
from console.kube.objects import Object, dig

Identity = tuple[str, str, str, str]
"""Namespace, kind, name and group."""
SEARCHED = ("name", "namespace")


@dataclass(frozen=True)
class Workload:
    namespace: str
    kind: str
    name: str
    group: str
    replicas: int
    template: Object

    @property
    def identity(self) -> Identity:
        return self.namespace, self.kind, self.name, self.group

    @property
    def containers(self) -> list[Object]:
        return list(dig(self.template, "spec", "containers", default=[]))

    def __str__(self) -> str:
        return f"{self.name} / {self.group}" if self.group else self.name

    def url(self, name: str, cluster: Cluster) -> str:
        path = reverse(name, args=[cluster.name, self.namespace, self.kind, self.name])
        return f"{path}?{urlencode({'group': self.group})}" if self.group else path


@dataclass(frozen=True)
class Source:
    kinds: tuple[str, ...]
    role: Role
    """Needed to change one."""
    workloads: Callable[[Cluster, Q], Iterable[Workload]]
    """The Q filters `MirroredObject`."""
    propose: Callable[[Access, Cluster, Workload, Edit, str], Proposal]
    """With an edit of its pod template, and the page to go to afterwards."""
    by_owner: Callable[[Cluster], Mapping[tuple[str, str], str]] = lambda cluster: {}
    """Maps a namespace and a pod's owner to the workload that made that owner. Both are `Kind/name`."""


SOURCES: list[Source] = []


def source_of(workload: Workload) -> Source:
    return next(source for source in SOURCES if workload.kind in source.kinds)


def workloads_of(cluster: Cluster, where: Q) -> list[Workload]:
    return sorted(
        (item for source in SOURCES for item in source.workloads(cluster, where)), key=lambda item: item.identity
    )


def find_workload(access: Access, cluster: Cluster, namespace: str, kind: str, name: str, group: str = "") -> Workload:
    for workload in workloads_of(cluster, access.visible(cluster.pk) & Q(namespace=namespace, kind=kind, name=name)):
        if workload.group == group:
            return workload
    message = _("There is no such %(kind)s or group in %(namespace)s. It may have been deleted.")
    raise Missing(message % {"kind": kind, "namespace": namespace})
