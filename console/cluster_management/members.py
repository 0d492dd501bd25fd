"""Who has a role in a namespace, and which of the namespaces that people name do not exist."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import QuerySet

from console.accounts.access import Access
from console.accounts.models import Grant
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import Refused
from console.kube import kinds
from console.mirror.models import MirroredObject, Sync
from console.mirror.queries import find_namespace, wait_for_mirror


def members_of(access: Access, cluster: Cluster, namespace: str) -> QuerySet[Grant]:
    """With the grants on the whole cluster. Those who work there may know who sees their jobs; viewers need not."""
    find_namespace(access, cluster, namespace, Role.DEVELOPER)
    grants = cluster.grants.filter(namespace__in=[namespace, ""]).select_related("user", "team")
    return grants.order_by("-namespace", "role", "pk")


def namespace_choices(clusters: Iterable[Cluster]) -> list[tuple[str, str]]:
    """For a form that picks the cluster too. Among several clusters, each name says which of them have it."""
    names = {cluster.pk: cluster.name for cluster in clusters}
    holders = defaultdict[str, list[str]](list)
    for name, cluster_id in _namespaces().filter(cluster__in=names).values_list("name", "cluster"):
        holders[name].append(names[cluster_id])
    labelled = ((name, f"{name} ({', '.join(sorted(on))})" if len(names) > 1 else name) for name, on in holders.items())
    return [("", _("The whole cluster")), *sorted(labelled)]


def without_namespace(grants: Iterable[Grant]) -> set[int]:
    """The keys of those whose namespace does not exist. Of a cluster that has not been read, nothing is known."""
    listed = Sync.objects.filter(kind=kinds.NAMESPACE.name, state=Sync.State.LIVE).values_list("cluster", flat=True)
    judged = [grant for grant in grants if grant.namespace and grant.cluster_id in listed]
    named = _namespaces().filter(
        cluster__in={grant.cluster_id for grant in judged}, name__in={grant.namespace for grant in judged}
    )
    present = set(named.values_list("cluster", "name"))
    return {grant.pk for grant in judged if (grant.cluster_id, grant.namespace) not in present}


def missing_namespaces(cluster: Cluster, names: Iterable[str]) -> list[str]:
    """Those that the cluster does not have. Of a cluster that has not been read, nothing is known."""
    wanted = set(names)
    if not wanted or not Sync.objects.filter(cluster=cluster, kind=kinds.NAMESPACE.name, state=Sync.State.LIVE):
        return []
    return sorted(wanted - set(_namespaces().filter(cluster=cluster, name__in=wanted).values_list("name", flat=True)))


def no_such_namespace(name: str, field: str, severity: Severity = Severity.ERROR) -> Finding:
    message = _("There is no namespace called “%(name)s”.") % {"name": name}
    return Finding(code="namespace-missing", severity=severity, field=field, message=message)


def require_namespace(cluster: Cluster, name: str) -> None:
    """For what is kept in the console alone, which the cluster has no chance to refuse."""
    # It may have been created a moment ago.
    wait_for_mirror(lambda: not missing_namespaces(cluster, [name]))
    if missing_namespaces(cluster, [name]):
        raise Refused([no_such_namespace(name, "namespace")])


def warnings_about(grant: Grant) -> list[Finding]:
    if not without_namespace([grant]):
        return []
    message = _("%(cluster)s has no namespace called “%(name)s”. The role applies as soon as anyone creates one.")
    return [
        Finding(
            code="no-such-namespace",
            severity=Severity.WARNING,
            field="namespace",
            message=message % {"cluster": grant.cluster.name, "name": grant.namespace},
        )
    ]


def _namespaces() -> QuerySet[MirroredObject]:
    return MirroredObject.objects.filter(kind=kinds.NAMESPACE.name, namespace="")
