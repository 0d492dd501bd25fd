"""Uploaded code in an operation's parameters: its ConfigMaps are stored without their data, and filled in later."""

from typing import NotRequired, TypedDict

from django.utils import timezone

from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import Object
from console.operations.run import Run, StepFailed
from ray_mgmt.create.drafts.submitter import upload_of_part
from ray_mgmt.create.models import Upload
from ray_mgmt.create.uploads.storage import parts_of


class ObjectParams(TypedDict):
    objects: list[Object]
    upload_parts: NotRequired[list[str]]
    """The names of the ConfigMaps whose `binaryData` is left out. An earlier release stored none."""


def refer_to_uploads(cluster: Cluster, objects: list[Object]) -> ObjectParams:
    """Only data that equals the stored upload's is left out, so a ConfigMap's name alone gets nobody's code."""
    stored = _stored_data(cluster, [name for obj in objects if (name := _config_map_name(obj))])
    kept: list[Object] = []
    parts: list[str] = []
    for obj in objects:
        if (name := _config_map_name(obj)) in stored and obj.get("binaryData") == stored[name]:
            parts.append(name)
            kept.append({key: value for key, value in obj.items() if key != "binaryData"})
        else:
            kept.append(obj)
    # A namespace keeps only its newest uploads, and these must last until the operation runs.
    used = Upload.objects.filter(cluster=cluster, digest__in=set(map(upload_of_part, parts)))
    used.update(uploaded_at=timezone.now())
    return {"objects": kept, "upload_parts": parts}


def objects_with_uploads(run: Run[ObjectParams]) -> list[Object]:
    """The objects that `refer_to_uploads` was given."""
    names = run.params.get("upload_parts", [])
    stored = _stored_data(run.cluster, names)
    if set(names) - stored.keys():
        raise StepFailed(_("The console no longer has the uploaded code. Upload it again."))
    return [
        obj | {"binaryData": stored[name]} if (name := _config_map_name(obj)) in names else obj
        for obj in run.params["objects"]
    ]


def _config_map_name(obj: Object) -> str:
    return obj["metadata"]["name"] if obj["kind"] == kinds.CONFIG_MAP.name else ""


def _stored_data(cluster: Cluster, names: list[str]) -> dict[str, Object]:
    """The `binaryData` of every part of the uploads that these ConfigMaps belong to, by name."""
    digests = set(map(upload_of_part, names)) - {""}
    uploads = filter(None, (Upload.objects.filter(cluster=cluster, digest=digest).first() for digest in digests))
    return {part["metadata"]["name"]: part["binaryData"] for upload in uploads for part in parts_of(upload, "")}
