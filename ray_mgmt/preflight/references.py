"""The ConfigMaps, Secrets, claims and accounts that an object's pods need."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import Object
from ray_mgmt.core.manifest_field import ManifestField, error_if
from ray_mgmt.core.ray_manifest import RayManifest, containers

Find = Callable[[kinds.Kind, str], Object | None]
"""Looks in the request itself, and then in the namespace."""

_SOURCES = (("configMap", kinds.CONFIG_MAP), ("secret", kinds.SECRET))
_MOST_CHECKED = 100


@dataclass(frozen=True)
class Reference:
    kind: kinds.Kind
    name: ManifestField
    keys: tuple[ManifestField, ...] = ()
    vital: bool = True


def check_references(ray: RayManifest, find: Find) -> Iterator[Finding]:
    for reference in [item for item in _references(ray) if item.name.text][:_MOST_CHECKED]:
        name, facts = reference.name, {"kind": reference.kind.name, "name": reference.name.text}
        if (found := find(reference.kind, name.text)) is None:
            message = (
                _("There is no %(kind)s called “%(name)s” in this namespace, so the pods could not start.")
                if reference.vital
                else _("There is no %(kind)s called “%(name)s” in this namespace, so a private image cannot be pulled.")
            )
            fix = _("Create it first, or correct the name.")
            yield error_if(reference.vital, name.error("reference-missing", message, fix, None, **facts))
            continue
        for key in (key for key in reference.keys if key.text and key.text not in keys_of(found)):
            message = _("The %(kind)s “%(name)s” has no key “%(key)s”, so the pods could not start.")
            fix = _("Add that key, or correct it here.")
            yield key.error("reference-missing", message, fix, None, key=key.text, **facts)
    yield from _token_secret(ray, find)


def _token_secret(ray: RayManifest, find: Find) -> Iterator[Finding]:
    """The operator makes one with the cluster's name, unless that name is taken."""
    auth = ray.cluster["authOptions"]
    made = auth["mode"].text == "token" and not (auth["secretName"] or auth["enableK8sTokenAuth"])
    secret = find(kinds.SECRET, ray.manifest.name) if made and ray.kind == kinds.RAY_CLUSTER.name else None
    if secret and "auth_token" not in keys_of(secret):
        message = _("The operator would take the token from the Secret of this name, which has no key auth_token.")
        yield ray.root.at("metadata", "name").error("name-clash", message, _("Choose another name."))


def keys_of(obj: Object) -> set[str]:
    sections = (obj.get(section) for section in ("data", "binaryData", "stringData"))
    return {key for section in sections if isinstance(section, dict) for key in section}


def _references(ray: RayManifest) -> Iterator[Reference]:
    if ray.job["clusterSelector"]:
        templates, holders = [ray.submitter], []
    else:
        templates, holders = ray.templates, [ray.cluster["autoscalerOptions"]]
        options = ray.cluster["gcsFaultToleranceOptions"]
        yield from (item for key in ("redisUsername", "redisPassword") for item in _of_variable(options[key]))
        yield Reference(kinds.VOLUME_CLAIM, options.at("storage", "claimName"))
        yield Reference(kinds.SECRET, ray.cluster.at("authOptions", "secretName"))
    for template in templates:
        pod = template["spec"]
        holders += containers(template)
        if (account := pod["serviceAccountName"] or pod["serviceAccount"]).text != "default":
            yield Reference(kinds.SERVICE_ACCOUNT, account)
        yield from (Reference(kinds.SECRET, item["name"], vital=False) for item in pod["imagePullSecrets"])
        for volume in pod["volumes"]:
            yield Reference(kinds.VOLUME_CLAIM, volume.at("persistentVolumeClaim", "claimName"))
            for source in [volume, *volume.at("projected", "sources")]:
                yield from _of_volume(source)
    for holder in holders:
        yield from (item for variable in holder["env"] for item in _of_variable(variable))
        for source, kind in ((item[f"{key}Ref"], kind) for item in holder["envFrom"] for key, kind in _SOURCES):
            if not source["optional"]:
                yield Reference(kind, source["name"])


def _of_volume(volume: ManifestField) -> Iterator[Reference]:
    for source, kind in ((volume[key], kind) for key, kind in _SOURCES if not volume[key]["optional"]):
        yield Reference(kind, source["secretName"] or source["name"], tuple(item["key"] for item in source["items"]))


def _of_variable(variable: ManifestField) -> Iterator[Reference]:
    for key, kind in _SOURCES:
        if not (source := variable.at("valueFrom", f"{key}KeyRef"))["optional"]:
            yield Reference(kind, source["name"], (source["key"],))
