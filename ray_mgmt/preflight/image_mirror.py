"""A cluster's image mirror, applied to the pods that its Ray objects will have."""

import copy
from collections.abc import Collection, Iterator
from dataclasses import replace

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube.objects import Object, dig
from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.manifests import Manifest
from ray_mgmt.core.ray_manifest import RayManifest, containers
from ray_mgmt.core.specs import mappings_in

OPT_OUT_ANNOTATION = "raydeck.io/image-mirror"
_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")
# An image anywhere else is taken to be the user's own, which a mirror would not have.
_PUBLIC = (*_DOCKER_HUB, "quay.io", "registry.k8s.io", "ghcr.io", "nvcr.io")


def mirrored_name(image: str, mirror: str) -> str:
    host, slash, path = image.partition("/")
    if not slash or not ("." in host or ":" in host or host == "localhost"):
        host, path = _DOCKER_HUB[0], image
    if host not in _PUBLIC or image.startswith(f"{mirror}/"):
        return image
    return f"{mirror}/library/{path}" if host in _DOCKER_HUB and "/" not in path else f"{mirror}/{path}"


def images_in(obj: Object | None) -> set[str]:
    return {item["image"] for item in mappings_in(dig(obj, "spec")) if isinstance(item.get("image"), str)}


def through_mirror(manifest: Manifest, mirror: str, kept: Collection[str] = ()) -> tuple[Manifest, list[Finding]]:
    """`kept` are the images that the object runs already: an edit must not replace its pods for the mirror's sake."""
    ray = RayManifest(manifest, KubeRay())
    if not mirror or ray.annotations[OPT_OUT_ANNOTATION].text == "false":
        return manifest, []
    obj, findings = copy.deepcopy(manifest.obj), []
    for image in _images(ray):
        if image.text and image.text not in kept and (name := mirrored_name(image.text, mirror)) != image.text:
            dig(obj, *image.path[:-1])["image"] = name
            message = _("%(image)s is pulled through this cluster's image mirror, as %(name)s.")
            fix = _("To keep this object's images as they are, give it the annotation %(note)s: “false”.")
            findings.append(
                image.info("image-mirror", message, fix, image=image.text, name=name, note=OPT_OUT_ANNOTATION)
            )
    return replace(manifest, obj=obj), findings


def _images(ray: RayManifest) -> Iterator[ManifestField]:
    yield from (container["image"] for template in ray.templates for container in containers(template))
    yield ray.cluster.at("autoscalerOptions", "image")
    yield ray.cluster.at("historyServerOptions", "collectorOptions", "image")
