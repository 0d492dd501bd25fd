"""Who holds GPUs now: the requests of the pods that are on a node, by the Ray object that they belong to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Min, Sum
from django.db.models.fields.json import KeyTextTransform

from console.accounts.access import Access
from console.clusters.models import Cluster
from console.kube import kinds
from console.mirror.models import MirroredObject
from ray_mgmt.core.creators import Creation, creators
from ray_mgmt.core.manifests import OPERATION_ANNOTATION
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.objects.job_list import visible_on

_Key = tuple[int, str, str]
"""A cluster's id, a namespace and a UID."""


@dataclass(frozen=True)
class GpuHolder:
    cluster: str
    namespace: str
    gpus: float
    since: datetime
    """When the oldest of its pods was created."""
    kind: str = ""
    """Empty, like the rest, for all of a namespace's pods that are not Ray's."""
    name: str = ""
    status: str = ""
    person: str = ""
    url: str = ""


def gpu_holders(access: Access, clusters: Sequence[Cluster]) -> list[GpuHolder]:
    """The largest first."""
    pods = MirroredObject.objects.filter(visible_on(access, clusters), kind=kinds.POD.name, cpu__isnull=False)
    by_parent = pods.filter(gpu__gt=0).exclude(node="").values_list("cluster", "namespace", "parent_uid")
    held = {total[:3]: total[3:] for total in by_parent.annotate(gpus=Sum("gpu"), since=Min("created_at"))}
    if not held:
        return []
    # A Ray cluster and a submitter's Job may each belong to a RayJob or a RayService.
    parents = _find(held)
    owners = _find((row.cluster_id, row.namespace, row.parent_uid) for row in parents.values())
    shares: defaultdict[_Key, list[tuple[float, datetime]]] = defaultdict(list)
    for (cluster_id, namespace, uid), share in held.items():
        parent = parents.get((cluster_id, namespace, uid))
        row = parent and owners.get((cluster_id, namespace, parent.parent_uid), parent)
        shares[cluster_id, namespace, row.uid if row and row.kind in BY_KIND else ""].append(share)
    by_id, known, holders = {cluster.pk: cluster for cluster in clusters}, parents | owners, []
    people = _creators({key: known[key] for key in shares.keys() & known.keys()})
    for key, its_shares in shares.items():
        cluster, namespace, named = by_id[key[0]], key[1], {}
        if row := known.get(key):
            url = BY_KIND[row.kind].url(cluster, namespace, row.name)
            named = {"kind": row.kind, "name": row.name, "status": row.status, "person": people[key], "url": url}
        gpus, since = zip(*its_shares, strict=True)
        holders.append(GpuHolder(cluster.name, namespace, sum(gpus), min(since), **named))
    return sorted(holders, key=lambda item: (-item.gpus, item.since, item.cluster, item.namespace, item.name))


def _find(keys: Iterable[_Key]) -> dict[_Key, MirroredObject]:
    wanted = set(keys)
    found = MirroredObject.objects.filter(
        cluster__in={key[0] for key in wanted}, uid__in={key[2] for key in wanted}, kind__in=[*BY_KIND, kinds.JOB.name]
    )
    annotated = found.annotate(made_by=KeyTextTransform(OPERATION_ANNOTATION, "body__metadata__annotations"))
    rows = {(row.cluster_id, row.namespace, row.uid): row for row in annotated.defer("body", "labels", "summary")}
    return {key: row for key, row in rows.items() if key in wanted}


def _creators(rows: dict[_Key, MirroredObject]) -> defaultdict[_Key, str]:
    keys = {Creation.of(row, vars(row)["made_by"]): key for key, row in rows.items()}
    return defaultdict(str, {keys[creation]: person for creation, person in creators(keys).items()})
