"""Keeping uploaded code, and turning it into ConfigMaps that each stay under Kubernetes' limit."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterable
from typing import IO

from django.db import transaction
from django.utils import timezone

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.documents import MAX_BYTES, Document
from console.core.names import LABEL, LABEL_RULE
from console.kube import kinds
from console.kube.objects import Object
from console.sealed import Sealed
from ray_mgmt.core.manifests import Manifest
from ray_mgmt.core.specs import config_maps_used_by
from ray_mgmt.create.drafts.edit import Code, refusal
from ray_mgmt.create.drafts.submitter import part_name, upload_of_part
from ray_mgmt.create.models import SavedTemplate, Upload
from ray_mgmt.create.uploads.archives import Packed, pack

PART_BYTES = 1_000_000
KEPT_PER_NAMESPACE = 50
MAX_LEFT_OUT = 1000
_NAMES_SHOWN = 8


def upload(
    access: Access, cluster: Cluster, namespace: str, files: Iterable[tuple[str, IO[bytes]]], name_encoding: str = ""
) -> Upload:
    access.require(Role.DEVELOPER, cluster, namespace)
    if not LABEL.match(namespace):
        raise refusal("namespace", str(LABEL_RULE))
    return _keep(access, cluster, namespace, pack(files, name_encoding))


def find_upload(access: Access, cluster: Cluster, digest: str) -> Upload | None:
    """Only from a namespace where the caller is a developer, since viewers can read an upload's id in a spec."""
    copies = Upload.objects.filter(cluster=cluster, digest=digest).defer("content")
    return next((copy for copy in copies if access.can(Role.DEVELOPER, cluster, copy.namespace)), None)


def keep_in(access: Access, cluster: Cluster, namespace: str, digest: str) -> None:
    """Copies an upload into a namespace, so that its other developers can use a spec that names it."""
    found = find_upload(access, cluster, digest)
    if found and found.namespace != namespace:
        _keep(access, cluster, namespace, Packed(_content(found), found.left_out))


def keep_parts(access: Access, cluster: Cluster, namespace: str, parts: list[Object]) -> None:
    """Restores an upload that the console no longer stores, from its ConfigMaps in the cluster."""
    pieces = sorted(piece for part in parts for piece in (part.get("binaryData") or {}).items())
    digest = upload_of_part(parts[0]["metadata"]["name"])
    content = b"".join(base64.b64decode(piece) for _key, piece in pieces)
    if (
        _digest(content) == digest
        and zipfile.is_zipfile(io.BytesIO(content))
        and not find_upload(access, cluster, digest)
    ):
        _keep(access, cluster, namespace, Packed(content, []))


def code_of(found: Upload) -> Code:
    with zipfile.ZipFile(io.BytesIO(_content(found))) as archive:
        files = archive.namelist()
        requirements = archive.open("requirements.txt").read(MAX_BYTES + 1) if "requirements.txt" in files else b""
    return Code(found.digest, len(range(0, found.size, PART_BYTES)), files, requirements)


def uploads_used_by(objects: Iterable[Object]) -> set[str]:
    return {upload_of_part(name) for obj in objects for name in config_maps_used_by(obj)} - {""}


def parts_of(found: Upload, namespace: str) -> list[Object]:
    content = _content(found)
    return [
        {
            "apiVersion": "v1",
            "kind": kinds.CONFIG_MAP.name,
            "metadata": {"name": part_name(found.digest, index), "namespace": namespace},
            "immutable": True,
            "binaryData": {f"part-{index:03}": base64.b64encode(content[start : start + PART_BYTES]).decode()},
        }
        for index, start in enumerate(range(0, len(content), PART_BYTES))
    ]


def with_uploads(access: Access, cluster: Cluster, namespace: str, manifests: list[Manifest]) -> list[Manifest]:
    """Adds the ConfigMaps of the uploads that the manifests mount, which are too large to be written out."""
    brought = set(map(str, manifests))
    digests = sorted(uploads_used_by(manifest.obj for manifest in manifests))
    found = filter(None, (find_upload(access, cluster, digest) for digest in digests))
    parts = (Manifest(part, Document(part)) for item in found for part in parts_of(item, namespace))
    return [*(part for part in parts if str(part) not in brought), *manifests]


def _keep(access: Access, cluster: Cluster, namespace: str, packed: Packed) -> Upload:
    content = packed.content
    names = zipfile.ZipFile(io.BytesIO(content)).namelist()
    facts = {
        "size": len(content),
        "file_count": len(names),
        "first_names": sorted(names, key=lambda name: name.count("/"))[:_NAMES_SHOWN],
        "left_out": packed.left_out[:MAX_LEFT_OUT],
        "content": Sealed.of({"zip": base64.b64encode(content).decode()}),
        "uploaded_at": timezone.now(),
    }
    with transaction.atomic():
        kept, _new = Upload.objects.update_or_create(
            cluster=cluster, namespace=namespace, digest=_digest(content), defaults=facts
        )
        in_templates = SavedTemplate.objects.filter(cluster=cluster, namespace=namespace).values("upload")
        loose = Upload.objects.filter(cluster=cluster, namespace=namespace).exclude(digest__in=in_templates)
        old = list(loose.order_by("-uploaded_at").values_list("pk", flat=True)[KEPT_PER_NAMESPACE:])
        Upload.objects.filter(pk__in=old).delete()
        after = {"files": kept.file_count, "bytes": kept.size}
        access.audit("code.upload", str(kept), cluster=cluster, namespace=namespace, after=after)
    return kept


def _content(found: Upload) -> bytes:
    return base64.b64decode(found.content.open()["zip"])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
