"""Whose diagnosis a change may alter."""

from django.db.models.fields.json import KT

from console.clusters.models import Cluster
from console.mirror.models import Row
from console.mirror.queries import rows
from console.mirror.scope import Scope, Spot

OPEN = ["starting", "running", "ready", "degraded", "deleting"]
# A pod, its Ray cluster or submitter, and their job or service.
_GENERATIONS = 3


def with_dependents(cluster: Cluster, scope: Scope) -> Scope:
    """Adds the owners of what has changed, and the jobs that name a Ray cluster among them."""
    if None in scope.whole:
        return scope
    found, latest, ray_clusters = set(scope.objects), scope.objects, set()
    for _generation in range(_GENERATIONS):
        changed = Row.objects.filter(cluster=cluster, uid__in=[spot.uid for spot in latest])
        read = list(changed.values_list("kind", "namespace", "name", "parent_uid"))
        ray_clusters |= {(namespace, name) for kind, namespace, name, _parent in read if kind == "RayCluster"}
        latest = {Spot(namespace, parent) for _kind, namespace, _name, parent in read if parent} - found
        found |= latest
    if ray_clusters:
        jobs = rows(cluster, "RayJob").filter(status__in=OPEN)
        named = jobs.values_list("uid", "namespace", KT("summary__ray_cluster"))
        found.update(Spot(namespace, uid) for uid, namespace, name in named if (namespace, str(name)) in ray_clusters)
    return Scope(scope.whole, found)
