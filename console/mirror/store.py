"""Writing one kind of one cluster into the mirror. Each write returns the changes that it made."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeVar

from django.db import Error
from django.db.models import Model, QuerySet
from django.utils import timezone

from console.clusters.models import Cluster
from console.kube.kinds import Kind
from console.kube.objects import Object, controller_uid, pick
from console.mirror.changes import Change
from console.mirror.models import MirroredObject, Sync
from console.mirror.observers import Sighting, tell
from console.mirror.registry import SUMMARY_EXTENSIONS, Projection, Watched
from console.mirror.threads import in_mirror_thread

logger = logging.getLogger(__name__)

T = TypeVar("T")
_BATCH = 500
_SIZES = ("cpu", "memory", "gpu")
_CONTENT = ["status", "parent_uid", "node", *_SIZES, "labels", "summary", "body"]
_CHANGING_FIELDS = [*_CONTENT, "digest"]


class _Stored(NamedTuple):
    digest: str
    status: str
    labels: Object


@dataclass(frozen=True)
class Store:
    cluster_id: int
    watched: Watched

    @property
    def kind(self) -> str:
        return self.watched.kind.name

    def save(self, objects: Iterable[Object], *, listed: bool = True) -> set[Change]:
        """An unchanged row is not written."""
        changes: set[Change] = set()
        for arrived in batches(list(objects)):
            batch = [self._row(obj) for obj in arrived]
            stored = self._by_uid([row.uid for row in batch]).values_list("uid", "digest", "status", "labels")
            known = {uid: _Stored(digest, status, labels) for uid, digest, status, labels in stored}
            statuses = {uid: before.status for uid, before in known.items()}
            if changed := [row for row in batch if row.uid not in known or known[row.uid].digest != row.digest]:
                MirroredObject.objects.bulk_create(
                    changed, update_conflicts=True, unique_fields=["cluster", "uid"], update_fields=_CHANGING_FIELDS
                )
                changes.update(_change_of(row, known.get(row.uid)) for row in changed)
            pairs = zip(arrived, batch, strict=True)
            self._show([Sighting(obj, row.status, False, statuses.get(row.uid)) for obj, row in pairs], listed=listed)
        return changes

    def apply(self, events: Sequence[Object]) -> set[Change]:
        """Applies a batch of watch events. Only each object's last one matters."""
        last = {event["object"]["metadata"]["uid"]: event for event in events}
        gone = [uid for uid, event in last.items() if event["type"] == "DELETED"]
        changes = self.save((event["object"] for event in last.values() if event["type"] != "DELETED"), listed=False)
        for batch in batches(gone):
            self._show([Sighting(last[uid]["object"], deleted=True) for uid in batch], listed=False)
        return changes | self._remove(gone)

    def sweep(self, present: set[str]) -> set[Change]:
        """Deletes the rows whose UIDs a list did not hold. The list must have been complete."""
        tell(self.kind, lambda observer: observer.swept(self.cluster_id, present))
        stored = MirroredObject.objects.filter(cluster=self.cluster_id, kind=self.kind).values_list("uid", flat=True)
        return self._remove([uid for uid in stored if uid not in present])

    def report(self, state: Sync.State, message: str = "") -> bool:
        """Records the watch's state, and returns whether it changed. It seldom does, and then no lock is taken."""
        sync, created = Sync.objects.get_or_create(
            cluster_id=self.cluster_id,
            kind=self.kind,
            defaults={"state": state, "message": message, "since": timezone.now()},
        )
        if created or (sync.state, sync.message) == (state, message):
            return created
        since = sync.since if sync.state == state else timezone.now()
        Sync.objects.filter(pk=sync.pk).update(state=state, message=message, since=since)
        return True

    def _show(self, sightings: list[Sighting], *, listed: bool) -> None:
        tell(self.kind, lambda observer: observer.saw(self.cluster_id, sightings, listed))

    def _remove(self, uids: list[str]) -> set[Change]:
        changes: set[Change] = set()
        for batch in batches(uids):
            gone = self._by_uid(batch).values_list("namespace", "uid", "parent_uid")
            changes.update(Change(namespace, (uid, parent), "presence") for namespace, uid, parent in gone)
            self._by_uid(batch).delete()
        return changes

    def _by_uid(self, uids: list[str]) -> QuerySet[MirroredObject]:
        return MirroredObject.objects.filter(cluster=self.cluster_id, uid__in=uids)

    def _row(self, obj: Object) -> MirroredObject:
        meta = obj["metadata"]
        try:
            projection = self.watched.project(obj)
            projection.summary.update({key: read(obj) for key, read in SUMMARY_EXTENSIONS[self.kind].items()})
        except Exception:
            # One object of an unforeseen shape must not stop the mirror of all the others.
            logger.exception("Could not read %s %s", self.kind, meta["name"])
            projection = unreadable(self.watched.kind, meta)
        changing = {
            "status": projection.status[:100],
            "parent_uid": (controller_uid(obj) if projection.parent_uid is None else projection.parent_uid)[:64],
            "node": projection.node,
            **{name: projection.size.get(name) for name in _SIZES},
            "labels": meta.get("labels") or {},
            "summary": projection.summary,
            "body": projection.body,
        }
        return MirroredObject(
            cluster_id=self.cluster_id,
            uid=meta["uid"],
            kind=self.kind,
            namespace=meta.get("namespace", ""),
            name=meta["name"],
            created_at=datetime.fromisoformat(meta["creationTimestamp"]),
            digest=_digest(changing),
            **changing,
        )


def unreadable(kind: Kind, meta: Object) -> Projection:
    """The projection of an object that could not be read: no summary, and a body with only what every object has."""
    body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": pick(meta, "name", "namespace"), "spec": {}}
    return Projection("unknown", body=body)


def _digest(columns: Object) -> str:
    return hashlib.blake2b(json.dumps(columns, sort_keys=True).encode(), digest_size=16).hexdigest()


def _change_of(row: MirroredObject, before: _Stored | None) -> Change:
    uids = row.uid, row.parent_uid
    if before is None:
        return Change(row.namespace, uids, "presence")
    if before.status != row.status:
        return Change(row.namespace, uids, "status")
    return Change(row.namespace, uids, only_labels=_has_only_new_labels(row, before))


def _has_only_new_labels(row: MirroredObject, before: _Stored) -> bool:
    different = {key for key, _value in row.labels.items() ^ before.labels.items()}
    if not different or any("/" in key for key in different):
        return False
    return _digest({name: getattr(row, name) for name in _CONTENT} | {"labels": before.labels}) == before.digest


async def is_removed(key: object, model: type[Model] = Cluster) -> bool:
    """Whether the cluster has been removed. Writes fail from then until its watch ends, which is no fault."""
    try:
        return not await in_mirror_thread(model._default_manager.filter(pk=key).exists)
    except Error:
        return False


def batches(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
