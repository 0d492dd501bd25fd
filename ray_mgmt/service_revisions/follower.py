"""In the watcher: recording the changes that were made outside the console, and following each revision's state."""

import logging
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import NoReturn

from django.utils import timezone

from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Severity
from console.kube import kinds
from console.kube.errors import KubeError
from console.kube.objects import Object
from console.mirror.changes import Change, ChangeSet
from console.mirror.followers import FollowerContext
from console.mirror.freshness import freshness
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.registry import extend
from console.mirror.summaries import Summary
from console.mirror.threads import in_background_thread
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.diagnosis.queries import causes_of
from ray_mgmt.service_revisions.models import ServiceRevision, revisions_of
from ray_mgmt.service_revisions.recording import manager_of, record
from ray_mgmt.service_revisions.states import State, progress

logger = logging.getLogger(__name__)

_RETRY_SECONDS, _SWEEP_SECONDS = 30, 3600
# An operation records a new service's first revision before the mirror has the service.
_GRACE = timedelta(minutes=10)


@dataclass(frozen=True, kw_only=True)
class LastWrite(Summary):
    key = "last_write"

    generation: int = 0
    manager: str = ""


def extend_mirror() -> None:
    def read(service: Object) -> Object:
        return LastWrite(generation=service["metadata"].get("generation", 0), manager=manager_of(service)).as_json()

    extend(kinds.RAY_SERVICE, LastWrite.key, read)


async def follow_revisions(followed: FollowerContext) -> NoReturn:
    followed.listen_to(kinds.RAY_SERVICE.name, "Diagnosis")
    due, sweep_at = ChangeSet.everything(), 0.0
    while True:
        if time.monotonic() >= sweep_at:
            sweep_at = time.monotonic() + _SWEEP_SECONDS
            await in_background_thread(forget_deleted_services, followed.cluster)
        changed, failed = await in_background_thread(_follow, followed.cluster, due) if due else (set(), set())
        if changed:
            followed.hint(ServiceRevision.__name__, changed)
        changes = await followed.changes(patience=_RETRY_SECONDS)
        due = changes[kinds.RAY_SERVICE.name] | changes["Diagnosis"]
        due.add(failed)


def _follow(cluster: Cluster, due: ChangeSet) -> tuple[set[Change], set[Change]]:
    """The services whose revisions have changed, and those to look at again."""
    changed, failed = set[Change](), set[Change]()
    services = rows(cluster, kinds.RAY_SERVICE.name).exclude(status="deleting")
    for uid in [uid for where in due.filters() for uid in services.filter(where).values_list("uid", flat=True)]:
        if (row := services.defer(None).filter(uid=uid).first()) is None or not LastWrite.of(row).generation:
            continue
        try:
            is_new = _record(cluster, row)
        except KubeError as error:
            logger.info("The code of %s/%s could not be read: %s", row.namespace, row.name, error)
            failed.add(Change(row.namespace, (uid,)))
            continue
        if _note_state(cluster, row) or is_new:
            changed.add(Change(row.namespace, (uid,)))
    return changed, failed


def _record(cluster: Cluster, row: MirroredObject) -> bool:
    generation = LastWrite.of(row).generation
    if revisions_of(cluster, row.uid).filter(last_generation__gte=generation).exists():
        return False
    service = row.body | {"metadata": row.body["metadata"] | {"uid": row.uid, "generation": generation}}
    with client_for(cluster) as client:
        record(cluster, client, service, LastWrite.of(row).manager)
    return True


def _note_state(cluster: Cluster, row: MirroredObject) -> bool:
    """Of the revision that the row shows. Returns whether it has changed."""
    known = revisions_of(cluster, row.uid).filter(first_generation__lte=LastWrite.of(row).generation)
    latest, previous = [*known[:2], None, None][:2]
    if latest is None:
        return False
    state, ray_cluster = progress(row.body, latest, previous)
    causes: list[list[Object]] = [[], []]
    if state == State.FAILED or (state == State.DEPLOYING and ray_cluster):
        # The diagnosis may still be about the revision before, until KubeRay reports the same trouble of this one.
        outdated = previous.causes if previous and state == State.DEPLOYING else []
        causes = _causes(RelatedObjects(cluster, row), ray_cluster, outdated)
        state = State.FAILED if causes[0] else state
    now = {"state": state.value, "ray_cluster": ray_cluster, "causes": causes[0], "masked_causes": causes[1]}
    if all(getattr(latest, name) == value for name, value in now.items()):
        return False
    known.filter(pk=latest.pk).update(**now)
    return True


def _causes(related: RelatedObjects, ray_cluster: str, outdated: list[Object]) -> list[list[Object]]:
    """The errors that are not about the service's other Ray clusters, as they are and masked."""
    plain, masked = causes_of(related), causes_of(related, masked=True)
    others = [row for row in related.members if row.kind == kinds.RAY_CLUSTER.name and row.name != ray_cluster]
    parents = {row.uid for row in others}
    elsewhere = set(map(str, [*others, *(pod for pod in related.pods if pod.parent_uid in parents)]))
    kept = [
        pair
        for pair in zip(plain, masked, strict=False)
        if pair[0].severity is Severity.ERROR
        # The operator replaces a head that has gone. If the revision is at fault, the next one will show why.
        and pair[0].code != "head-missing"
        and pair[0].object not in elsewhere
        and pair[0].stored() not in outdated
    ]
    return [[pair[side].stored() for pair in kept] for side in (0, 1)]


def forget_deleted_services(cluster: Cluster) -> None:
    if freshness(cluster, kinds.RAY_SERVICE.name).current:
        old = ServiceRevision.objects.filter(cluster=cluster, created_at__lt=timezone.now() - _GRACE)
        old.exclude(uid__in=rows(cluster, kinds.RAY_SERVICE.name).values("uid")).delete()
