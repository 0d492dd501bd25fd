"""Keeping uploaded code in a namespace, and taking from earlier uploads the files that have not changed."""

import hashlib
import json
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.roles import Role
from console.cluster_management.members import require_namespace
from console.clusters.models import Cluster
from console.core.documents import MAX_BYTES
from console.core.messages import gettext as _
from console.core.names import LABEL, LABEL_RULE
from console.core.problems import Conflict, Missing, Unavailable, refusal
from console.kube.objects import Object
from ray_mgmt.core.specs import config_maps_used_by
from ray_mgmt.create.drafts.edit import Code
from ray_mgmt.create.drafts.service_code import sent_uploads
from ray_mgmt.create.drafts.submitter import sent_upload, upload_of_part
from ray_mgmt.create.models import Upload, UploadChunk
from ray_mgmt.create.uploads import chunks
from ray_mgmt.create.uploads.archives import Opener, Packed, pack, pack_folder
from ray_mgmt.create.uploads.zip_directory import limiting_memory

MAX_LEFT_OUT = 1000
_NAMES_SHOWN = 8
_EARLIER_UPLOADS = 5

KEEPERS: list[Callable[[int, str], Iterable[str]]] = []
"""Each takes a cluster's key and a namespace, and gives the ids of the uploads that must stay there."""


@dataclass(frozen=True)
class Lookup:
    upload: Upload | None
    missing: list[str]


def upload(
    access: Access, cluster: Cluster, namespace: str, files: Iterable[tuple[str, IO[bytes]]], name_encoding: str = ""
) -> Upload:
    _require_may_upload(access, cluster, namespace)
    named = list(files)
    with limiting_memory(len(named), (file for _name, file in named)):
        return keep(access, cluster, namespace, pack(named, name_encoding))


def look_up(access: Access, cluster: Cluster, namespace: str, listing: Mapping[str, str]) -> Lookup:
    """The upload with just these files, or else the paths of those that have to be sent."""
    _require_may_upload(access, cluster, namespace)
    earlier = _latest_uploads(access, cluster, namespace)
    with limiting_memory(len(listing) + _file_count(earlier)):
        same = uploads_in(cluster, namespace).filter(listing_digest=_digest_of(listing))
        if (found := same.first()) and _opened(found):
            same.update(uploaded_at=timezone.now())
            return Lookup(found, [])
        known = _files_of(earlier, set(listing.values()))
        return Lookup(None, [path for path, digest in listing.items() if digest not in known])


def upload_changes(
    access: Access, cluster: Cluster, namespace: str, listing: Mapping[str, str], changed: IO[bytes]
) -> Upload:
    """`changed` is a zip of the files that `look_up` has asked for. With no listing, it is the whole working folder."""
    _require_may_upload(access, cluster, namespace)
    earlier = _latest_uploads(access, cluster, namespace) if listing else Upload.objects.none()

    def unchanged(sent: set[str]) -> dict[str, Opener]:
        known = _files_of(earlier, {digest for path, digest in listing.items() if path not in sent})
        if lacking := [path for path, digest in listing.items() if path not in sent and digest not in known]:
            raise Conflict(_("“%(name)s” is in neither this upload nor an earlier one.") % {"name": lacking[0][:200]})
        return {path: known[digest] for path, digest in listing.items() if path not in sent}

    with limiting_memory(len(listing) + _file_count(earlier), [changed]):
        return keep(access, cluster, namespace, pack_folder(changed, unchanged))


def _require_may_upload(access: Access, cluster: Cluster, namespace: str) -> None:
    access.require(Role.DEVELOPER, cluster, namespace)
    if not LABEL.match(namespace):
        raise refusal("namespace", str(LABEL_RULE))
    require_namespace(cluster, namespace)


def _latest_uploads(access: Access, cluster: Cluster, namespace: str) -> QuerySet[Upload]:
    own = Upload.objects.filter(cluster=cluster, namespace=namespace, uploaded_by=access.name)
    return own.order_by("-uploaded_at")[:_EARLIER_UPLOADS]


def _file_count(uploads: QuerySet[Upload]) -> int:
    return sum(uploads.values_list("file_count", flat=True))


def _files_of(uploads: QuerySet[Upload], digests: set[str]) -> dict[str, Opener]:
    """Those with these SHA-256s, by that."""
    known: dict[str, Opener] = {}
    for earlier in uploads if digests else []:
        new = {digest: path for path, digest in earlier.listing.items() if digest in digests and digest not in known}
        if new and (archive := _opened(earlier)):
            known |= {digest: partial(archive.open, path) for digest, path in new.items()}
    return known


def _opened(found: Upload) -> zipfile.ZipFile | None:
    """None if it has just been removed, or its key is lost. Sending the files again mends both."""
    try:
        return chunks.open_zip(found)
    except (Missing, Unavailable):
        return None


def uploads_in(cluster: Cluster | int, namespace: str) -> QuerySet[Upload]:
    return Upload.objects.filter(cluster=cluster, namespace=namespace).defer("listing")


def find_upload(access: Access, cluster: Cluster, digest: str) -> Upload | None:
    """Only from a namespace where the caller is a developer, since viewers can read an upload's id in a spec."""
    copies = Upload.objects.filter(cluster=cluster, digest=digest).defer("listing").order_by("-uploaded_at")
    return next((copy for copy in copies if access.can(Role.DEVELOPER, cluster, copy.namespace)), None)


def keep_in(access: Access, cluster: Cluster, namespace: str, digest: str) -> None:
    """Marks an upload as used in a namespace. One from another is copied, for the developers and the pods there."""
    is_there = uploads_in(cluster, namespace).filter(digest=digest).update(uploaded_at=timezone.now())
    if not is_there and (found := find_upload(access, cluster, digest)):
        stored = chunks.Stored(digest, found.size, dict(found.chunks.values_list("start", "chunk_id")))
        facts = {name: getattr(found, name) for name in ("file_count", "first_names", "left_out", "listing")}
        _record(access, cluster, namespace, stored, facts)


def keep(access: Access, cluster: Cluster, namespace: str, packed: Packed) -> Upload:
    with packed.file:
        names = zipfile.ZipFile(packed.file).namelist()
        stored = chunks.store(packed.file)
    facts = {
        "file_count": len(names),
        "first_names": sorted(names, key=lambda name: name.count("/"))[:_NAMES_SHOWN],
        "left_out": packed.left_out[:MAX_LEFT_OUT],
        "listing": packed.listing,
    }
    return _record(access, cluster, namespace, stored, facts)


@transaction.atomic
def _record(access: Access, cluster: Cluster, namespace: str, stored: chunks.Stored, facts: dict[str, Any]) -> Upload:
    facts |= {"size": stored.size, "listing_digest": _digest_of(facts["listing"]) if facts["listing"] else ""}
    facts |= {"uploaded_by": access.name, "uploaded_at": timezone.now()}
    kept, _new = Upload.objects.update_or_create(
        cluster=cluster, namespace=namespace, digest=stored.digest, defaults=facts
    )
    kept.chunks.all().delete()
    UploadChunk.objects.bulk_create(
        UploadChunk(upload=kept, start=start, chunk_id=key) for start, key in stored.chunks.items()
    )
    after = {"files": kept.file_count, "bytes": kept.size}
    access.audit("code.upload", str(kept), cluster=cluster, namespace=namespace, after=after)
    return kept


def _digest_of(listing: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(dict(listing), sort_keys=True).encode()).hexdigest()


def code_of(found: Upload) -> Code:
    with chunks.open_zip(found) as archive:
        files = archive.namelist()
        requirements = archive.open("requirements.txt").read(MAX_BYTES + 1) if "requirements.txt" in files else b""
    return Code(found.digest, found.size, files, requirements)


def uploads_used_by(objects: Iterable[Object]) -> set[str]:
    """Their ids, whether they come in ConfigMaps or from the console."""
    named = ({sent_upload(obj), *sent_uploads(obj), *map(upload_of_part, config_maps_used_by(obj))} for obj in objects)
    return set[str]().union(*named) - {""}
