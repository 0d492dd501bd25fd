"""Helm's own records: one Secret for each revision of a release."""

import base64
import gzip
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from console.kube.client import Client
from console.kube.kinds import SECRET
from console.kube.objects import Object, dig, pick
from console.kube.post_render import detached

RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"


@dataclass(frozen=True)
class Revision:
    release: str
    namespace: str
    number: int
    status: str
    labels: Mapping[str, str]

    @classmethod
    def of(cls, namespace: str, labels: Mapping[str, str]) -> "Revision":
        number = labels.get("version", "")
        return cls(
            labels.get("name", ""),
            namespace,
            int(number) if number.isdecimal() else 0,
            labels.get("status", ""),
            labels,
        )

    @property
    def pending(self) -> bool:
        return self.status.startswith("pending-")


def owner_of(obj: Object) -> tuple[str, str] | None:
    """The namespace and name of the release that an object says it belongs to."""
    annotations = dig(obj, "metadata", "annotations", default={})
    return (annotations.get(RELEASE_NAMESPACE, ""), annotations[RELEASE_NAME]) if RELEASE_NAME in annotations else None


def revisions(client: Client, name: str = "", namespace: str = "") -> list[Revision]:
    """Oldest first, of one release or of all. Only the Secrets' labels are read."""
    selector = f"owner=helm,name={name}" if name else "owner=helm"
    records = (item["metadata"] for item in client.list(SECRET, namespace, selector=selector, metadata_only=True))
    return sorted((Revision.of(meta["namespace"], meta["labels"]) for meta in records), key=lambda item: item.number)


def mark_failed(client: Client, revision: Revision) -> None:
    """Frees a release that Helm left pending. The revision stays, so Helm still knows which objects it made."""

    def close(record: Object) -> None:
        if record["info"]["status"].startswith("pending-"):
            record["info"] |= {"status": "failed", "description": f"Left {revision.status}; closed by Raydeck"}

    _edit_record(client, revision, close)


def detach(client: Client, revision: Revision, config_maps: Sequence[str]) -> None:
    """Rewrites a revision that was made outside the console, as if the post-renderer had run on it.

    Otherwise the next upgrade would delete its CRDs, and a rollback would put them and the ConfigMaps' data back.
    """
    _edit_record(client, revision, lambda record: record.update(manifest=detached(record["manifest"], config_maps)))


def _edit_record(client: Client, revision: Revision, edit: Callable[[Object], None]) -> None:
    name = f"sh.helm.release.v1.{revision.release}.v{revision.number}"
    if (secret := client.find(SECRET, revision.namespace, name)) is None:
        return
    text = gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"])))
    edit(record := json.loads(text))
    if record != json.loads(text):
        content = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode()))).decode()
        metadata = {"labels": {"status": record["info"]["status"]}, **pick(secret["metadata"], "resourceVersion")}
        client.patch(SECRET, revision.namespace, name, {"metadata": metadata, "data": {"release": content}})
