"""Reading the mirror."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from django.db.models import Q, QuerySet, TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast
from django.db.models.lookups import Exact
from django.utils.functional import cached_property

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import Missing
from console.kube import kinds
from console.mirror.models import MirroredObject

_EVENTS_SHOWN = 50
_CATCH_UP_SECONDS = 3


def rows(cluster: Cluster, kind: str) -> QuerySet[MirroredObject]:
    """The rows of one kind, without their bodies. The caller must check who may see them."""
    return MirroredObject.objects.filter(cluster=cluster, kind=kind).defer("body")


class RowList(Sequence[MirroredObject]):
    """For paging. A slice finds its keys in an index, counting from the nearer end, and reads only their rows."""

    def __init__(self, found: QuerySet[MirroredObject]) -> None:
        self._found = found

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        return self._found.count()

    def __getitem__(self, which: Any) -> Any:
        if not isinstance(which, slice):
            return self[which : which + 1 or None][0]
        (start, stop, _step), ordered = which.indices(self._count), self._found.values_list("pk", flat=True)
        if start > self._count / 2:
            keys = list(ordered.reverse()[self._count - stop : self._count - start])[::-1]
        else:
            keys = list(ordered[start:stop])
        read = MirroredObject.objects.defer("body").in_bulk(keys)
        return [read[key] for key in keys if key in read]


def label(key: str) -> Cast:
    """A label's value in a query. Without the cast, SQLite would compare it as JSON."""
    return Cast(KeyTextTransform(key, "labels"), TextField())


def has_labels(labels: Mapping[str, str]) -> Q:
    return Q(*(Exact(label(key), value) for key, value in labels.items()))


def namespace_rows(access: Access, cluster: Cluster, role: Role = Role.VIEWER) -> QuerySet[MirroredObject]:
    held = access.namespaces(cluster.pk, role)
    namespaces = rows(cluster, kinds.NAMESPACE.name).order_by("name")
    return namespaces if held is None else namespaces.filter(name__in=held)


def find_namespace(access: Access, cluster: Cluster, name: str, role: Role = Role.VIEWER) -> MirroredObject:
    access.require(role, cluster, name)
    if row := rows(cluster, kinds.NAMESPACE.name).filter(name=name).first():
        return row
    raise Missing(_("There is no namespace called “%(name)s”.") % {"name": name})


def events_about(cluster: Cluster, objects: Sequence[MirroredObject]) -> list[MirroredObject]:
    """The Kubernetes events about these objects, newest first."""
    events = rows(cluster, kinds.EVENT.name).filter(
        namespace__in={row.namespace for row in objects}, parent_uid__in=[row.uid for row in objects]
    )
    return list(events.order_by("-summary__last_seen", "-name")[:_EVENTS_SHOWN])


def wait_for_mirror(caught_up: Callable[[], bool]) -> None:
    """Lets an operation end only once pages show its result. It gives up soon, since the watcher may be down."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while not caught_up() and time.monotonic() < deadline:
        time.sleep(0.05)
