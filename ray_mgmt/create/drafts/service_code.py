"""How a service's spec names its code: a script, an uploaded project, or ConfigMaps of its author's. Pure.

Serve imports an application on whichever pod runs a replica, so every pod has the code. Its name in the spec follows
from its content. New code is then a new pod template, for which KubeRay builds a second Ray cluster, and the pods of
the first go on getting the code that they were made with.
"""

import copy
import re
from dataclasses import dataclass
from typing import Self

from console.core.documents import read_mapping, write_documents
from console.kube import kinds
from console.kube.nested import items_at, mapping_at, put, text_at
from console.kube.objects import Object, digest_of, pick
from ray_mgmt.core import specs
from ray_mgmt.create.drafts import submitter
from ray_mgmt.create.drafts.edit import Code
from ray_mgmt.create.drafts.pods import SCRIPT_VOLUME, named, ray_container, set_variable
from ray_mgmt.create.drafts.scripts import mount_script

CODE_FOLDER = "/raydeck/app"
_CODE_ENDINGS = (".py", ".zip", ".whl")
_CONTENT_NAMED = re.compile(r"(.+)-[0-9a-f]{16}")
_LONGEST_STEM = 253 - 17
# With one of these, an application has said where its packages come from.
_OWN_PACKAGES = ("uv", "conda", "image_uri", "container")


@dataclass(frozen=True)
class MountedCode:
    """What the console has put into a service's pods."""

    script: str = ""
    """The name of its ConfigMap."""
    upload: str = ""
    is_sent: bool = False
    """Whether the upload is too large for a ConfigMap, so that the watcher sends it to each new pod."""

    @classmethod
    def of(cls, service: Object) -> Self:
        pod = mapping_at(service, "spec", "rayClusterConfig", "headGroupSpec", "template", "spec")
        sent = _sent_to(pod)
        parts = map(submitter.upload_of_part, specs.config_maps_used_by({"spec": pod}))
        return cls(
            text_at(named(pod, "volumes", SCRIPT_VOLUME), "configMap", "name"),
            sent or max(parts, default=""),
            bool(sent),
        )

    @classmethod
    def of_upload(cls, code: Code, script: str = "") -> Self:
        return cls(script, code.digest, code.size > submitter.PART_BYTES)

    def __bool__(self) -> bool:
        return bool(self.script or self.upload)


def _sent_to(pod: Object) -> str:
    names = (text_at(container, "name") for container in items_at(pod, "initContainers"))
    return max(map(submitter.upload_of_receiver, names), default="")


def sent_uploads(obj: Object) -> set[str]:
    """The ids of the uploads that the watcher sends to the pods of a Ray object of any kind."""
    return set(map(_sent_to, specs.mappings_in(obj.get("spec")))) - {""}


def mount_code(service: Object, code: MountedCode) -> None:
    """In place, in every group, instead of what was mounted before."""
    for _path, pod in specs.pod_specs(service):
        mount_script(pod, code.script, CODE_FOLDER)
        _mount_upload(pod, code)
        container = ray_container(pod)
        searched = text_at(named(container, "env", "PYTHONPATH"), "value").split(":")
        if bool(code) != (CODE_FOLDER in searched):
            folders = [CODE_FOLDER] * bool(code) + [name for name in searched if name not in ("", CODE_FOLDER)]
            set_variable(container, "PYTHONPATH", {"value": ":".join(folders)} if folders else None)


def _mount_upload(pod: Object, code: MountedCode) -> None:
    """As in a job's submitter, but for the folder. A project opens its files by their relative paths."""
    container = ray_container(pod)
    submitter.mount_digest(pod, code.upload, is_sent=code.is_sent)
    set_variable(container, "RAY_RUNTIME_ENV_IGNORE_GITIGNORE", None)
    if container.get("workingDir", CODE_FOLDER) == CODE_FOLDER:
        put(container, "workingDir", code.upload and CODE_FOLDER)
    if code.upload:
        container["volumeMounts"][-1]["mountPath"] = CODE_FOLDER
        unpacker = pod["initContainers"][-1]
        # Unpacking takes no GPU.
        resources = unpacker.pop("resources")
        for bound in ("requests", "limits"):
            put(unpacker, ("resources", bound), pick(mapping_at(resources, bound), "cpu", "memory"))


def without_code(service: Object) -> Object:
    mount_code(bare := copy.deepcopy(service), MountedCode())
    return bare


def holds_code(obj: Object) -> bool:
    """Whether it is a ConfigMap with something that Python imports."""
    keys = (*mapping_at(obj, "data"), *mapping_at(obj, "binaryData"))
    return obj["kind"] == kinds.CONFIG_MAP.name and any(str(key).endswith(_CODE_ENDINGS) for key in keys)


def stem_of(config_map: Object) -> str:
    """Its name, without the digest that `content_named` has added."""
    name = text_at(config_map, "metadata", "name")
    return original_name(name) if config_map.get("immutable") else name


def original_name(name: str) -> str:
    found = _CONTENT_NAMED.fullmatch(name)
    return found[1] if found else name


def content_named(config_map: Object) -> Object:
    """An immutable copy, with a digest of its content at the end of its name."""
    content = pick(config_map, "data", "binaryData")
    digest = digest_of([sorted(map(str, mapping_at(content, name).items())) for name in ("data", "binaryData")])
    metadata = pick(config_map["metadata"], "namespace") | {"name": f"{stem_of(config_map)[:_LONGEST_STEM]}-{digest}"}
    return {"apiVersion": "v1", "kind": kinds.CONFIG_MAP.name, "metadata": metadata, "immutable": True, **content}


def applications_of(config: Object | None) -> list[Object]:
    """Those that import from the pods' own files, since they fetch no working folder."""
    return [item for item in items_at(config, "applications") if not text_at(item, "runtime_env", "working_dir")]


def with_requirements(config: str, requirements: list[str], replacing: list[str] | None = None) -> str:
    """A Serve config in which the project's applications install these, unless they list packages of their own."""
    whole = read_mapping(config)
    before = copy.deepcopy(whole)
    for application in applications_of(whole):
        runtime = mapping_at(application, "runtime_env")
        if not pick(runtime, *_OWN_PACKAGES) and ("pip" not in runtime or runtime["pip"] == (replacing or None)):
            put(application, ("runtime_env", "pip"), list(requirements))
    return config if whole is None or whole == before else write_documents(whole)


def lacks_module(import_path: str, files: list[str]) -> bool:
    """Whether none of a project's files is the module that an application's import path names."""
    module = (import_path.partition(":")[0] if ":" in import_path else import_path.rpartition(".")[0]).replace(".", "/")
    return not {f"{module}.py", f"{module}/__init__.py"} & set(files)
