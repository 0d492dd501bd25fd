"""The Secrets, ConfigMaps and volume claims that pods use: their names, and making new ones."""

import base64
import json
import re
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.documents import Document
from console.core.names import SUBDOMAIN
from console.core.problems import asking_cluster
from console.kube import kinds
from console.kube.objects import Object
from console.web.forms.serializers import MemoryField, Schema
from ray_mgmt.core.manifests import Manifest, manifests_of
from ray_mgmt.core.serializer_fields import PairsField
from ray_mgmt.create.drafts.submitter import upload_of_part
from ray_mgmt.create.group_serializers import text_field

MAX_DATA_BYTES = 2**20
_KEY = r"(?!\.\.|\.\Z)[\w.-]{1,253}"
_NAME_RULE = _("Use lower-case letters, digits, hyphens and dots.")


class ReferencedKind(Schema):
    kind: kinds.Kind

    name = text_field(_("Name"), SUBDOMAIN.pattern, _NAME_RULE, required=True, allow_blank=False)

    def content(self, values: dict[str, Any]) -> Object:
        raise NotImplementedError

    def manifests(self) -> list[Manifest]:
        head = {"apiVersion": "v1", "kind": self.kind.name, "metadata": {"name": self.validated_data["name"]}}
        return manifests_of([Document(head | self.content(self.validated_data))])


class WithData(ReferencedKind):
    values = PairsField(_KEY, label=_("Keys and values"), default=dict, style={"placeholder": "KEY=value"})
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        label=_("Files"),
        required=False,
        help_text=_("Each becomes a key with the file's name. Up to 1 MiB in all."),
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        data = {key: value.encode() for key, value in attrs["values"].items()}
        files: list[UploadedFile] = attrs.get("files", [])
        for file in files:
            if file.name in data or not re.fullmatch(_KEY, str(file.name), re.ASCII):
                message = _("“%(name)s” cannot be a key: use letters, digits, dots, - and _, and each name once.")
                raise serializers.ValidationError({"files": message % {"name": file.name}})
            data[file.name] = file.read(MAX_DATA_BYTES + 1)
        if sum(map(len, data.values())) > MAX_DATA_BYTES:
            raise serializers.ValidationError({"files" if files else "values": _("This is past the limit of 1 MiB.")})
        if not data and not attrs.get("registry"):
            raise serializers.ValidationError({"values": _("Give at least one key, or a file.")})
        return attrs | {"data": data}


class NewSecret(WithData):
    """Either keys and files, or the sign-in to an image registry."""

    kind = kinds.SECRET

    registry = text_field(
        _("Registry"),
        r"(https?://)?[\w.-]+(:\d+)?(/[\w./-]*)?",
        _("Write its host, as registry.example.com."),
        _("The host in the image's name; docker.io for Docker Hub."),
    )
    username = serializers.CharField(label=_("Username"), required=False)
    password = serializers.CharField(label=_("Password or token"), required=False, style={"widget": "password"})

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        missing = [name for name in ("registry", "username", "password") if not attrs.get(name)]
        if 0 < len(missing) < 3:
            raise serializers.ValidationError(dict.fromkeys(missing, _("A registry's sign-in needs this too.")))
        return super().validate(attrs)

    def content(self, values: dict[str, Any]) -> Object:
        data = {key: _encoded(content) for key, content in values["data"].items()}
        if not values.get("registry"):
            return {"type": "Opaque", "data": data}
        username, password = values["username"], values["password"]
        sign_in = {"username": username, "password": password, "auth": _encoded(f"{username}:{password}".encode())}
        config = _encoded(json.dumps({"auths": {values["registry"]: sign_in}}).encode())
        return {"type": "kubernetes.io/dockerconfigjson", "data": data | {".dockerconfigjson": config}}


class NewConfigMap(WithData):
    kind = kinds.CONFIG_MAP

    def content(self, values: dict[str, Any]) -> Object:
        content: Object = {}
        for key, raw in values["data"].items():
            try:
                content.setdefault("data", {})[key] = raw.decode()
            except UnicodeDecodeError:
                content.setdefault("binaryData", {})[key] = _encoded(raw)
        return content


class NewVolumeClaim(ReferencedKind):
    kind = kinds.VOLUME_CLAIM

    size = MemoryField(
        label=_("Size"), default="10Gi", error_messages={"invalid": _("Write a size above zero, such as 10Gi.")}
    )
    access_mode = serializers.ChoiceField(
        [
            ("ReadWriteOnce", _("Pods on one node")),
            ("ReadWriteMany", _("Pods on any nodes")),
            ("ReadOnlyMany", _("Pods on any nodes, read-only")),
        ],
        label=_("Used by"),
        default="ReadWriteOnce",
        help_text=_("To share it between a head and its workers, choose any nodes. Not every storage class can."),
    )
    storage_class = text_field(_("Storage class"), SUBDOMAIN.pattern, _NAME_RULE, _("Empty for the cluster's default."))

    def content(self, values: dict[str, Any]) -> Object:
        spec = {"accessModes": [values["access_mode"]], "resources": {"requests": {"storage": values["size"]}}}
        return {"spec": spec | ({"storageClassName": values["storage_class"]} if values.get("storage_class") else {})}


REFERENCED_KINDS: dict[str, type[ReferencedKind]] = {
    schema.kind.plural: schema for schema in (NewSecret, NewConfigMap, NewVolumeClaim)
}


def existing_names(access: Access, cluster: Cluster, namespace: str, kind: kinds.Kind) -> list[str]:
    """Only metadata is asked for, so a Secret's content does not even reach the console."""
    access.require(Role.DEVELOPER, cluster, namespace)
    with asking_cluster(), client_for(cluster) as client:
        listed = client.list(kind, namespace, selector="owner!=helm", metadata_only=True)
        names = sorted(item["metadata"]["name"] for item in listed)
    return [name for name in names if name != "kube-root-ca.crt" and not upload_of_part(name)]


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
