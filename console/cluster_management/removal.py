"""Removed clusters: their rows stay, out of `Cluster.objects`, until they are added again or erased."""

from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import IDENTIFYING_NAMESPACE, Cluster
from console.core.messages import gettext as _
from console.core.problems import Missing
from console.kube import kinds
from console.mirror.models import Lease, Sync
from console.mirror.queries import rows
from console.operations.models import Operation
from console.sealed import Sealed

cluster_removed = Signal()
"""Sent with `cluster`, in the transaction that removes it, so that higher layers stop their work for it."""


def known_uid(cluster: Cluster) -> str:
    """The UID of its kube-system. The mirror's is preferred, in case it was rebuilt behind the same credentials."""
    seen = rows(cluster, kinds.NAMESPACE.name).filter(name=IDENTIFYING_NAMESPACE).values_list("uid", flat=True).first()
    return seen or cluster.uid


def detach(cluster: Cluster) -> None:
    """Call it in the transaction that removes the cluster."""
    this = Cluster.objects.filter(pk=cluster.pk)
    this.update(removed_at=timezone.now(), credentials=Sealed.of({}), uid=known_uid(cluster))
    cluster.grants.all().delete()
    # Its rows stay: the watcher goes on for a moment, and would record the jobs of missing rows as deleted.
    Lease.objects.filter(cluster=cluster).delete()
    Sync.objects.filter(cluster=cluster).delete()
    operations = Operation.objects.filter(cluster=cluster)
    cluster.detached_operations.add(*operations.only("pk"))
    operations.update(cluster=None)
    cluster_removed.send(Cluster, cluster=cluster)


def earlier_registration(cluster: Cluster) -> Cluster | None:
    """The removed cluster that is the same as a new one. Of several, the one with its name, or the last removed."""
    same = [old for old in Cluster.removed.all() if _is_same(old, cluster)]
    return next((old for old in same if old.name == cluster.name), same[0] if same else None)


def _is_same(old: Cluster, new: Cluster) -> bool:
    return old.uid == new.uid if old.uid and new.uid else (old.name, old.server) == (new.name, new.server)


def reattach(cluster: Cluster) -> None:
    """Call it in the transaction that adds a removed cluster again."""
    cluster.detached_operations.update(cluster=cluster)
    cluster.detached_operations.clear()
    # Its watcher may have written once more after the removal. Nothing is current until it has been listed again.
    Sync.objects.filter(cluster=cluster).delete()


def removed_clusters(access: Access) -> QuerySet[Cluster]:
    access.require(Role.ADMINISTRATOR)
    return Cluster.removed.all()


def find_removed(access: Access, key: int) -> Cluster:
    if (cluster := removed_clusters(access).filter(pk=key).first()) is None:
        raise Missing(_("There is no such removed cluster."))
    return cluster
