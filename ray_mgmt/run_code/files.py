"""The files that a run had, from its upload and its ConfigMaps, and the places in them that its traceback names."""

import base64
import posixpath
import re
import tempfile
import zipfile
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Self

from asgiref.sync import sync_to_async
from django.utils.functional import cached_property

from console.accounts.access import Access
from console.accounts.roles import Role
from console.core.documents import read_mapping
from console.core.messages import gettext as _
from console.core.problems import Missing
from console.kube.nested import items_at, mapping_at, text_at
from console.kube.objects import Object
from ray_mgmt.core import specs
from ray_mgmt.create.drafts import py_modules
from ray_mgmt.create.drafts.jobs import GIT_COMMIT
from ray_mgmt.create.drafts.submitter import CODE_FOLDER, is_own_folder, upload_of
from ray_mgmt.create.models import JobCode, Upload
from ray_mgmt.create.reruns import saved_code
from ray_mgmt.create.uploads import chunks, storage
from ray_mgmt.history.models import JobRun

LARGEST_TEXT = 2**20
_FRAME = re.compile(r'File "([^"\n]{1,2000})", line (\d{1,7})(?:, in (\S{1,200}))?')
_IN_PACKAGE = re.compile(r"/working_dir_files/[^/]+/(.+)")
_IN_MODULE = re.compile(r"/py_modules_files/[^/]+/(.+)")
_FRAMES_SHOWN = 5


@dataclass(frozen=True)
class File:
    path: str
    size: int
    checksum: int
    read: Callable[[], bytes] = field(compare=False)

    @classmethod
    def of(cls, path: str, content: bytes) -> Self:
        return cls(path, len(content), zlib.crc32(content), lambda: content)

    def text(self) -> str | None:
        """None if it is too large to show, or is not text."""
        content = self.read() if self.size <= LARGEST_TEXT else b"\0"
        # Python counts lines in the same way.
        return None if b"\0" in content else re.sub("\r\n?", "\n", content.decode("utf-8-sig", errors="replace"))


@dataclass(frozen=True)
class Frame:
    path: str
    line: int
    function: str
    source: str


class RunCode:
    """Raises Forbidden for anyone but the namespace's developers, since people put secrets in code."""

    def __init__(self, access: Access, run: JobRun) -> None:
        access.require(Role.DEVELOPER, run.cluster, run.namespace)
        self.run = run

    @cached_property
    def saved(self) -> JobCode | None:
        return saved_code(self.run).select_related("upload").defer("upload__listing").first()

    @cached_property
    def upload(self) -> Upload | None:
        if self.saved:
            return self.saved.upload
        # Nothing was saved for a run of the first release, but its spec names its upload.
        return storage.uploads_in(self.run.cluster, self.run.namespace).filter(digest=upload_of(self.spec)).first()

    @cached_property
    def spec(self) -> Object:
        return self.run.spec.open()

    @property
    def git_commit(self) -> str:
        return text_at(self.spec, *GIT_COMMIT)[:80]

    @cached_property
    def files(self) -> dict[str, File]:
        """By path, in order."""
        found = (files_in_upload(self.upload) if self.upload else {}) | self._mounted
        return dict(sorted(found.items()))

    @cached_property
    def _mounted(self) -> dict[str, File]:
        """Those in the working folder are named from there, and the others from the container's root."""
        items = self.saved.config_maps.open()["items"] if self.saved else []
        contents = {item["metadata"]["name"]: config_map_files(item) for item in items}
        pods = specs.pod_specs(self.spec) if contents else []
        mounted = (found for _path, pod in pods for found in _mounted_in(pod, contents))
        named = {path.removeprefix(f"{CODE_FOLDER}/").lstrip("/"): content for path, content in mounted}
        return {path: File.of(path, data) for path, data in named.items()}

    @property
    def count(self) -> int:
        return len(self._mounted) + (self.upload.file_count if self.upload else 0)

    @property
    def lack(self) -> str:
        """Why some of its code is not here, if it is not."""
        of_ray_job = read_mapping(text_at(self.spec, "spec", "runtimeEnvYAML"))
        runtime = of_ray_job or mapping_at(self.spec, "runtime_env")
        folder = text_at(runtime, "working_dir")
        if not self.upload and (upload_of(self.spec) or (self.saved and self.saved.package)):
            return _("Its upload is no longer kept. The oldest go first when all code together reaches its size limit.")
        if "://" in folder and not folder.startswith("gcs://"):
            # A query may hold a signature.
            return _("Ray fetched its code from %(url)s.") % {"url": re.sub(r"(?<=//)[^/]*@|[?#].*", "", folder)[:300]}
        if self.upload and (modules := py_modules.packages_of(runtime, most=None)):
            is_whole = all(any(path.startswith(place) for path in self.files) for place in modules)
            return "" if is_whole else _("Some of its py_modules are not kept. They were too large, or had gone.")
        if self.upload or self._mounted:
            return ""
        if folder.startswith("gcs://") or is_own_folder(folder) or py_modules.packages_of(runtime):
            return _("The console has no copy of its code. It could not read it from the cluster, or not yet.")
        if runtime.get("py_modules"):
            return _("Its code came as py_modules from a URL or a path, which are not kept.")
        return _("It brought no files. Its code is in its command, its image or a volume.")

    def file(self, path: str) -> File:
        if path not in self.files:
            raise Missing(_("This run had no file called “%(name)s”.") % {"name": path[:200]})
        return self.files[path]

    def frames(self) -> list[Frame]:
        """The innermost places in its own files that its last traceback names."""
        if self.run.status != JobRun.Status.FAILED or not self.count:
            return []
        text = self.run.diagnosis.get("log_tail") or self.run.message
        found: dict[tuple[str, int], str] = {}
        for name, line, function in _FRAME.findall(text.rpartition("Traceback (most recent call last)")[2]):
            if (path := self._path_of(name)) in self.files:
                found[path, int(line)] = function
        shown = list(found.items())[-_FRAMES_SHOWN:]
        return [Frame(path, line, function, self._line(path, line)) for (path, line), function in shown]

    def _path_of(self, on_node: str) -> str:
        if inside := _IN_MODULE.search(on_node):
            return py_modules.path_among(self.files, inside[1])
        inside = _IN_PACKAGE.search(on_node)
        return posixpath.normpath(inside[1] if inside else on_node).lstrip("/")

    def _line(self, path: str, number: int) -> str:
        return "".join((self.files[path].text() or "").split("\n")[number - 1 : number]).strip()[:200]

    def zipped(self) -> AsyncIterator[bytes]:
        if not self.count:
            raise Missing(self.lack)
        if self.upload and not self._mounted:
            return chunks.stream(self.upload)
        file = tempfile.SpooledTemporaryFile(chunks.CHUNK_BYTES)  # noqa: SIM115 (the stream closes it)
        for piece in chunks.content_of(self.upload) if self.upload else ():
            file.write(piece)
        with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(self._mounted.keys() - set(archive.namelist())):
                archive.writestr(path, self._mounted[path].read())
        return _streamed(file)


def files_in_upload(upload: Upload) -> dict[str, File]:
    archive = chunks.open_zip(upload)
    return {
        entry.filename: File(entry.filename, entry.file_size, entry.CRC, partial(_read_entry, archive, entry))
        for entry in archive.infolist()
    }


def _read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as file:
        return file.read(LARGEST_TEXT)


async def _streamed(file: IO[bytes]) -> AsyncIterator[bytes]:
    with file:
        file.seek(0)
        while piece := await sync_to_async(file.read)(chunks.CHUNK_BYTES):
            yield piece


def config_map_files(config_map: Object) -> dict[str, bytes]:
    texts = {key: text.encode() for key, text in mapping_at(config_map, "data").items()}
    return texts | {key: base64.b64decode(text) for key, text in mapping_at(config_map, "binaryData").items()}


def _mounted_in(pod: Object, contents: dict[str, dict[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    """The files that a pod's containers get from these ConfigMaps, each with its absolute path."""
    volumes: dict[str, dict[str, bytes]] = {}
    for volume in items_at(pod, "volumes"):
        files = volumes[text_at(volume, "name")] = {}
        for source in (mapping_at(item, "configMap") for item in (volume, *items_at(volume, "projected", "sources"))):
            data = contents.get(text_at(source, "name"), {})
            paths = {text_at(item, "path"): text_at(item, "key") for item in items_at(source, "items")}
            files |= {path: data[key] for path, key in paths.items() if key in data} if paths else data
    for mount in (mount for container in items_at(pod, "containers") for mount in items_at(container, "volumeMounts")):
        part = text_at(mount, "subPath")
        for path, content in volumes.get(text_at(mount, "name"), {}).items():
            if not part or f"{path}/".startswith(f"{part}/"):
                place = f"{text_at(mount, 'mountPath')}/{path.removeprefix(part)}"
                yield posixpath.normpath(f"/{place.lstrip('/')}"), content
