"""Volumes against their use: claims that pods share, and the paths that a job, a service or a script names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.nested import mapping_at
from console.kube.objects import Object, dig
from ray_mgmt.core.manifest_field import ManifestField, error_if
from ray_mgmt.core.ray_manifest import RayManifest, ray_container, ray_tag, starting_pods
from ray_mgmt.core.requirements import conda_package
from ray_mgmt.preflight.references import Find, keys_of
from ray_mgmt.preflight.rules.mounts import (
    CODE,
    folder_of,
    has_gpus,
    is_read_only,
    most_pods,
    mount_of,
    mounts_of,
    volume_of,
)

_PATH = r"/[\w./+@-]+"
_STORAGE_OPTION = re.compile(rf"""storage[-_]path["']?\s*[=:\s]\s*["']?({_PATH})""")
_SHARED_FILES = "data|input|model|cache|checkpoint|ckpt|(?:output|save)[-_]dir"
_INPUT_OPTION = re.compile(rf"""--[\w-]{{0,40}}(?:{_SHARED_FILES})[\w-]{{0,40}}[= ]["']?({_PATH})""")
_STORAGE_IN_CODE = re.compile(rf"""^[^#\n]{{0,200}}\bstorage_path ?= ?["']({_PATH})["']""", re.MULTILINE)
_STORAGE_KEY = re.compile(r"RAY_STORAGE|((RAY_|TRAIN_|RAY_TRAIN_)?STORAGE_PATH)|storage_path")
_CACHE_KEY = re.compile(r"HF_HOME|HF_HUB_CACHE|HUGGINGFACE_HUB_CACHE|TRANSFORMERS_CACHE|HF_DATASETS_CACHE|TORCH_HOME")
_SCRIPT = re.compile(r"(?:(python[\d.]*|bash|sh) +(?:-u +)?)?([\w./-]+\.(?:py|sh))(?!\S)")
_OWN_TO_A_POD = ("emptyDir", "ephemeral")
_IMAGE_HOME = "/home/ray"
_MOST_PATHS = 50


class _Use(Enum):
    READ = auto()
    EVERYWHERE = auto()
    """Every node reads it, the head too."""
    CACHE = auto()
    STORAGE = auto()
    """Ray Train's or Tune's: every node writes to it, and the head reads what they wrote."""


@dataclass(frozen=True)
class _NamedPath:
    field: ManifestField
    path: str
    use: _Use
    group: ManifestField | None = None
    """The group whose own variable names it. None if it is named for the whole cluster."""


def check_volumes(ray: RayManifest, find: Find, namespace_claim: str = "") -> Iterator[Finding]:
    """`namespace_claim` is checked with the namespace's storage."""
    if not ray.makes_cluster:
        return
    groups = [group for group in ray.groups if most_pods(ray, group)]
    yield from _claims(ray, groups, find, namespace_claim)
    yield from _sub_paths(groups, find)
    yield from _script(ray, groups, find)
    yield from _modules(ray, groups, find)
    yield from _requirements(ray, find)
    seen = set[object]()
    for named in _named_paths(ray, groups, find):
        key = (named.path, named.use, named.group and named.use is not _Use.STORAGE and named.group.path)
        if key not in seen and len(seen) < _MOST_PATHS:
            seen.add(key)
            found = _storage(groups, named, find) if named.use is _Use.STORAGE else _presence(ray, groups, named)
            yield from list(found)[:1]


def _title(group: ManifestField) -> str:
    return group["groupName"].text or "head"


def _claims(ray: RayManifest, groups: list[ManifestField], find: Find, namespace_claim: str) -> Iterator[Finding]:
    users: defaultdict[str, dict[object, tuple[ManifestField, ManifestField, int, int]]] = defaultdict(dict)
    pods = [(group.at("template", "spec"), starting_pods(group), most_pods(ray, group)) for group in groups]
    for pod, first, most in [*pods, (ray.submitter["spec"], 1, 1)]:
        for claim in (volume.at("persistentVolumeClaim", "claimName") for volume in pod["volumes"]):
            if claim.text not in ("", namespace_claim):
                users[claim.text][pod.path] = (claim, pod, first, most)
    for name, uses in list(users.items())[:_MOST_PATHS]:
        claims, specs, firsts, mosts = zip(*uses.values(), strict=True)
        found = find(kinds.VOLUME_CLAIM, name)
        # The volume that it is bound to may allow more than the claim asked for.
        modes = dig(found, "status", "accessModes") or dig(found, "spec", "accessModes")
        if modes not in (["ReadWriteOnce"], ["ReadWriteOncePod"]):
            continue
        fix = _("Use a ReadWriteMany claim, or an ephemeral volume, which gives each pod a claim of its own.")
        if modes == ["ReadWriteOncePod"] and sum(mosts) > 1:
            message = _("The claim %(name)s is ReadWriteOncePod, so only one of the pods that mount it can start.")
            yield error_if(sum(firsts) > 1, claims[-1].error(CODE, message, fix, name=name))
        elif sum(mosts) > 1 and not _share_a_node(specs):
            message = _(
                "The claim %(name)s is ReadWriteOnce, so pods on a second node cannot mount it and never start."
            )
            yield claims[-1].warning(CODE, message, fix, name=name)
        elif ray.service and ray.service.at("upgradeStrategy", "type").text != "None" and not _node_of(specs[0]):
            message = _("An upgrade starts a second cluster beside the first, which may be unable to mount %(name)s.")
            yield claims[-1].info(CODE, message, fix, name=name)


def _node_of(pod: ManifestField) -> str:
    return (pod["nodeName"] or pod.at("nodeSelector", "kubernetes.io/hostname")).text


def _share_a_node(pods: tuple[ManifestField, ...]) -> bool:
    def is_drawn(pod: ManifestField) -> bool:
        terms = pod.at("affinity", "podAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
        return any(term["topologyKey"].text == "kubernetes.io/hostname" for term in terms)

    nodes = {_node_of(pod) for pod in pods}
    return (len(nodes) == 1 and "" not in nodes) or any(map(is_drawn, pods))


def _files(volume: ManifestField, find: Find) -> dict[str, str] | None:
    """A ConfigMap's or a Secret's files, with the text of a ConfigMap's. None if they are not known."""
    kind, source = (kinds.SECRET, volume["secret"]) if volume["secret"] else (kinds.CONFIG_MAP, volume["configMap"])
    name = (source["secretName"] or source["name"]).text
    found: Object | None = find(kind, name) if name else None
    data = mapping_at(found, "data") if kind == kinds.CONFIG_MAP else {}
    if source["items"]:
        return {posixpath.normpath(item["path"].text): str(data.get(item["key"].text, "")) for item in source["items"]}
    return {key: str(data.get(key, "")) for key in keys_of(found)} if found else None


def _inside(mount: ManifestField, path: str) -> str:
    """The path within the mount's volume."""
    return posixpath.normpath(posixpath.join(mount["subPath"].text, posixpath.relpath(path, folder_of(mount))))


def _holds(files: dict[str, str], name: str) -> bool:
    return any(f"{file}/".startswith(f"{name}/") for file in files)


def _sub_paths(groups: list[ManifestField], find: Find) -> Iterator[Finding]:
    for group in groups:
        for mount in (item for item in mounts_of(ray_container(group)) if item["subPath"].text):
            files = _files(volume_of(group, mount), find)
            if files is not None and not _holds(files, posixpath.normpath(mount["subPath"].text)):
                message = _("The volume has no such file, so an empty folder is mounted instead. It holds: %(names)s.")
                fix = _("Correct the subPath, or the volume's items.")
                yield mount["subPath"].warning(CODE, message, fix, names=", ".join(sorted(files)))


def _mounted_file(group: ManifestField, name: str, find: Find) -> str:
    """The path of a file of this name from a ConfigMap. Empty if the group's Ray container has none."""
    for mount in mounts_of(ray_container(group)):
        files = _files(volume_of(group, mount), find) or {}
        if mount["subPath"].text in files and posixpath.basename(folder_of(mount)) == name:
            return folder_of(mount)
        if name in files and not mount["subPath"]:
            return posixpath.join(folder_of(mount), name)
    return ""


def _script(ray: RayManifest, groups: list[ManifestField], find: Find) -> Iterator[Finding]:
    entrypoint, head = ray.job["entrypoint"], ray_container(ray.head)
    if not (found := _SCRIPT.match(entrypoint.text.strip())) or (not found[1] and "/" not in found[2]):
        return
    is_absolute = found[2].startswith("/")
    start = head["workingDir"].text or (_IMAGE_HOME if ray_tag(head["image"]) else "")
    if not is_absolute and (not start.startswith("/") or ray.job["runtimeEnvYAML"].embedded()["working_dir"]):
        return
    path = posixpath.normpath(posixpath.join(start, found[2]))
    mount = mount_of(head, path)
    volume = volume_of(ray.head, mount)
    files, name = _files(volume, find) if mount else None, _inside(mount, path) if mount else ""
    facts = {"path": path, "folder": folder_of(mount), "name": name}
    if files is not None and name not in files and _holds(files, mount["subPath"].text or next(iter(files), "")):
        message = _("The volume at %(folder)s has no %(name)s. It holds: %(names)s.")
        fix = _("Correct the path, or the volume's items.")
        yield entrypoint.warning("entrypoint", message, fix, None, names=", ".join(sorted(files)), **facts)
    elif not mount and ray_tag(head["image"]) and (real := _mounted_file(ray.head, posixpath.basename(path), find)):
        message = _("The command looks for %(path)s, but the file is mounted as %(real)s.")
        patch = entrypoint.set(entrypoint.text.replace(found[2], real, 1))
        yield entrypoint.warning("entrypoint", message, _("Write %(real)s."), patch, path=path, real=real)
    elif not mount and any(mount_of(item.at("spec", "containers", 0), path) for item in ray.templates):
        message = _("The command runs on the head, and only other pods mount %(path)s.")
        yield entrypoint.warning("entrypoint", message, _("Mount its volume here; each group has its own."), path=path)
    elif (source := volume["configMap"]) and not found[1] and not _is_executable(source):
        message = _("Files from a ConfigMap cannot be executed, unless the volume's defaultMode allows it.")
        patch = source["defaultMode"].set(0o755)
        yield entrypoint.warning("entrypoint", message, _("Set defaultMode to 0755."), patch)
    elif mount and any(ray.job[f"entrypoint{key}"] for key in ("NumCpus", "NumGpus", "Resources")):
        hosts = [group for group in groups if not ray.job["entrypointNumGpus"] or has_gpus(group)]
        for group in [group for group in hosts if not mount_of(ray_container(group), path)][:1]:
            message = _("A command that asks for resources may run on a worker, and %(group)s does not mount %(path)s.")
            yield entrypoint.warning(CODE, message, _mount_everywhere(), path=path, group=_title(group))


def _is_executable(source: ManifestField) -> bool:
    return source["defaultMode"].given or any(item["mode"].given for item in source["items"])


def _mount_everywhere() -> str:
    return _("Mount the same volume at that path in every group.")


def _modules(ray: RayManifest, groups: list[ManifestField], find: Find) -> Iterator[Finding]:
    """Serve imports an application on the head as a rule, and sends the replicas its classes but not its imports."""
    for application in list(ray.serve_config["applications"])[:_MOST_PATHS]:
        path = application["import_path"].text
        module = path.partition(":")[0] if ":" in path else path.rpartition(".")[0]
        if application.at("runtime_env", "working_dir") or application.at("runtime_env", "py_modules"):
            continue
        name = f"{module.rpartition('.')[2]}.py"
        owner, mounted = next(((g, at) for g in groups if (at := _mounted_file(g, name, find))), (ray.head, ""))
        files = _files(volume_of(owner, mount_of(ray_container(owner), mounted)), find) or {}
        has_siblings = sum(file.endswith(".py") for file in files) > 1
        for group in groups if mounted else ():
            mounts = ray_container(group)["volumeMounts"]
            if not (mount_of(ray_container(group), mounted) or _mounted_file(group, name, find)):
                message = _("Serve may import %(path)s on any node, and this group does not mount it.")
                report = mounts.warning if has_siblings or group is ray.head else mounts.info
                yield report(CODE, message, _mount_everywhere(), path=mounted)


def _requirements(ray: RayManifest, find: Find) -> Iterator[Finding]:
    """The head's ConfigMaps may hold a list of requirements that a runtime environment or a command names."""
    fields = (ray.job["runtimeEnvYAML"], ray.job["entrypoint"], ray.service["serveConfigV2"])
    for mount in mounts_of(ray_container(ray.head)):
        for name, text in (_files(volume_of(ray.head, mount), find) or {}).items():
            if name.endswith(".txt") and (field := next((item for item in fields if name in item.text), None)):
                lines = (conda_package(line.strip()) for line in text.splitlines())
                for number, tidy in [(number, tidy) for number, tidy in enumerate(lines, 1) if tidy][:1]:
                    message = _("Line %(number)d of %(name)s is from a conda environment, and pip cannot install it.")
                    fix = _("Write %(tidy)s, or make the list with pip list --format=freeze.")
                    yield field.warning("runtime-env", message, fix, None, number=number, name=name, tidy=tidy)


def _use_of(key: str) -> _Use:
    return _Use.STORAGE if _STORAGE_KEY.fullmatch(key) else _Use.CACHE if _CACHE_KEY.fullmatch(key) else _Use.READ


def _named_paths(ray: RayManifest, groups: list[ManifestField], find: Find) -> Iterator[_NamedPath]:
    for field in (ray.job["runtimeEnvYAML"], ray.service["serveConfigV2"]):
        for inner in (text for text in field.embedded().texts() if text.path):
            is_code = "working_dir" in inner.path or "py_modules" in inner.path
            if is_code and (address := re.fullmatch(rf"(?:file|local)://({_PATH})", inner.text)):
                yield _NamedPath(field, address[1], _Use.EVERYWHERE)
            elif not is_code and inner.key not in ("route_prefix", "logs_dir"):
                parts = inner.text.split(":") if inner.key == "PYTHONPATH" else [inner.text]
                yield from (_NamedPath(field, part, _use_of(inner.key)) for part in parts if re.fullmatch(_PATH, part))
    entrypoint = ray.job["entrypoint"]
    yield from (_NamedPath(entrypoint, path, _Use.STORAGE) for path in _STORAGE_OPTION.findall(entrypoint.text))
    for path in _INPUT_OPTION.findall(entrypoint.text):
        # A ConfigMap holds settings, which the driver reads itself.
        if not volume_of(ray.head, mount_of(ray_container(ray.head), path))["configMap"]:
            yield _NamedPath(entrypoint, path, _Use.READ)
    for mount in mounts_of(ray_container(ray.head)) if entrypoint else ():
        for name, text in (_files(volume_of(ray.head, mount), find) or {}).items():
            paths = _STORAGE_IN_CODE.findall(text) if name in entrypoint.text else []
            yield from (_NamedPath(entrypoint, path, _Use.STORAGE) for path in paths)
    for group in groups:
        for variable in ray_container(group)["env"]:
            use, value = _use_of(variable["name"].text), variable["value"]
            if use is not _Use.READ and re.fullmatch(_PATH, value.text):
                yield _NamedPath(value, value.text, use, group)


def _presence(ray: RayManifest, groups: list[ManifestField], named: _NamedPath) -> Iterator[Finding]:
    """A path that no group mounts may be in the image."""
    mounts = {group.path: _data_mount(group, named.path) for group in groups}
    having = [group for group in groups if mounts[group.path]]
    for group in [named.group] if named.group else groups:
        facts = {"path": named.path, "group": _title(group)}
        if mount := mounts[group.path]:
            if named.use is _Use.CACHE and is_read_only(group, mount) and not _is_offline(ray, group):
                message = _("Models are downloaded to %(path)s, which %(group)s mounts read-only.")
                fix = _("Make the mount writable, or set HF_HUB_OFFLINE to 1 if the models are there already.")
                yield named.field.warning(CODE, message, fix, None, **facts)
        elif having and _needs(ray, group, named, having):
            message = _("%(path)s is on a volume of %(other)s, which %(group)s does not mount.")
            yield named.field.warning(CODE, message, _mount_everywhere(), None, other=_title(having[0]), **facts)


def _data_mount(group: ManifestField, path: str) -> ManifestField | None:
    """An emptyDir at /tmp is scratch space, which a pod without it has in its own file system."""
    mount = mount_of(ray_container(group), path)
    is_scratch = volume_of(group, mount)["emptyDir"].given and path.startswith("/tmp/")
    return mount if mount and not is_scratch else None


def _needs(ray: RayManifest, group: ManifestField, named: _NamedPath, having: list[ManifestField]) -> bool:
    """Models and data are often mounted only where the GPUs are, so the head and other groups may do without."""
    if named.use is _Use.EVERYWHERE:
        return True
    if group is ray.head:
        return False
    return bool(named.group) or has_gpus(group) or all(other is ray.head for other in having)


def _is_offline(ray: RayManifest, group: ManifestField) -> bool:
    names = [variable["name"].text for variable in ray_container(group)["env"]]
    return "_OFFLINE" in "".join([*names, ray.job["runtimeEnvYAML"].text, ray.service["serveConfigV2"].text])


def _storage(groups: list[ManifestField], named: _NamedPath, find: Find) -> Iterator[Finding]:
    fix, claims = _("Use a bucket, or mount one ReadWriteMany claim at that path in every group."), set()
    for group in groups:
        mount = mount_of(ray_container(group), named.path)
        volume, facts = volume_of(group, mount), {"path": named.path, "group": _title(group)}
        claims.add(claim := volume.at("persistentVolumeClaim", "claimName").text)
        modes = dig(find(kinds.VOLUME_CLAIM, claim), "spec", "accessModes") if claim else None
        if modes == ["ReadOnlyMany"]:
            message = _("Ray Train writes to %(path)s, and the claim there is ReadOnlyMany.")
            yield named.field.warning(CODE, message, fix, None, **facts)
        elif mount and is_read_only(group, mount):
            message = _("Ray Train writes to %(path)s, which %(group)s mounts read-only.")
            yield named.field.warning(CODE, message, _("Make the mount writable."), None, **facts)
        elif len(groups) > 1 and (
            not mount or any(volume[key].given for key in _OWN_TO_A_POD) or len(claims - {""}) > 1
        ):
            message = _(
                "Ray Train needs every node to see the same files at %(path)s, and %(group)s has its own there."
            )
            yield named.field.warning(CODE, message, fix, None, **facts)
