"""The Kubernetes object that an operation's target names, and telling whether someone else has changed it."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from console.clusters.models import Cluster
from console.kube.client import Client
from console.kube.connection import Connection
from console.kube.kinds import Kind
from console.kube.objects import Object, dig, digest_of
from console.mirror.models import MirroredObject
from console.mirror.queries import rows
from console.mirror.registry import WATCHED

ABSENT = "absent"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class TargetObject:
    kind: Kind
    namespace: str
    name: str

    def live_revision(self, client: Client) -> str:
        return revision_of(client.find(self.kind, self.namespace, self.name))


def object_named(target: str) -> TargetObject | None:
    """Parses `namespace/Kind/name` or `Kind/name`. None unless the mirror has every object of that kind."""
    place, _slash, name = target.rpartition("/")
    namespace, _slash, kind = place.rpartition("/")
    watched = WATCHED.get(kind)
    return TargetObject(watched.kind, namespace, name) if watched and not (watched.selector or watched.named) else None


def revision_of(obj: Object | None) -> str:
    """Changes when the object is edited, replaced or deleted, but not with its status."""
    if obj is None or "deletionTimestamp" in obj["metadata"]:
        return ABSENT
    meta = obj["metadata"]
    annotations = {key: value for key, value in (meta.get("annotations") or {}).items() if key != _LAST_APPLIED}
    return digest_of([meta["uid"], meta.get("labels") or {}, annotations, obj.get("spec")])


def mirrored_revision(cluster: Cluster, target: str, params: Mapping[str, Any]) -> str:
    """The target's revision as pages show it now. Empty if that would not tell of every change that matters.

    That is so if the mirror does not keep the object's spec, or if the parameters name other objects by UID.
    """
    if (named := object_named(target)) is None:
        return ""
    row = rows(cluster, named.kind.name).filter(namespace=named.namespace, name=named.name).defer(None).first()
    others = set(_UID.findall(json.dumps(params))) - {row.uid if row else ""}
    if MirroredObject.objects.filter(cluster=cluster, uid__in=others).exists():
        return ""
    if row is None:
        return ABSENT
    if "spec" not in row.body:
        return ""
    return revision_of(row.body | {"metadata": row.body.get("metadata", {}) | {"uid": row.uid, "labels": row.labels}})


class TargetClient(Client):
    """Calls `written` with the target's new revision after each write to it, which then counts as nobody else's."""

    def __init__(self, connection: Connection, target: str, written: Callable[[str], None], **options: Any) -> None:
        super().__init__(connection, **options)
        self._target, self._written = object_named(target), written

    def request(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: Object | None = None, **options: Any
    ) -> Object:
        reply = super().request(method, path, query, body, **options)
        if (target := self._target) and method != "GET" and not (query or {}).get("dryRun"):
            created = method == "POST" and dig(reply, "metadata", "name") == target.name
            if path == target.kind.path(target.namespace, "" if created else target.name):
                self._written(ABSENT if method == "DELETE" else revision_of(reply))
        return reply
