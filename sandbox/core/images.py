"""Packing files as one-layer OCI images, in the store that the registry serves.

The store has `packed/<name>/`, with an image's manifest and its blobs by digest, and `tags/<repository>/<tag>`, a link.
"""

import hashlib
import io
import json
import os
import platform
import tarfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import TypedDict

from sandbox.core.cache import cached_folder, fingerprint, sandbox_cache

MANIFEST_FILE = "manifest.json"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


class ImageConfig(TypedDict, total=False):
    """How an image's containers start, under the OCI specification's names."""

    Entrypoint: list[str]
    Cmd: list[str]
    Env: list[str]
    User: str
    WorkingDir: str


class _Descriptor(TypedDict):
    mediaType: str
    digest: str
    size: int


def store_dir() -> Path:
    return sandbox_cache() / "images"


class Layer:
    """An image's files. All belong to root, and anyone may read them."""

    def __init__(self, archive: tarfile.TarFile) -> None:
        self._archive = archive
        self._folders = {PurePosixPath("/")}

    def folder(self, path: str | PurePath, mode: int = 0o755) -> None:
        if PurePosixPath(path) not in self._folders:
            self._archive.addfile(self._entry(path, tarfile.DIRTYPE, mode))
            self._folders.add(PurePosixPath(path))

    def write(self, path: str, text: str) -> None:
        entry = self._entry(path, tarfile.REGTYPE, 0o644)
        entry.size = len(text.encode())
        self._archive.addfile(entry, io.BytesIO(text.encode()))

    def link(self, path: str | Path, target: str | Path) -> None:
        entry = self._entry(path, tarfile.SYMTYPE, 0o777)
        entry.linkname = str(target)
        self._archive.addfile(entry)

    def copy(self, source: Path, path: str | Path) -> None:
        """One file, following links."""
        status = source.stat()
        entry = self._entry(path, tarfile.REGTYPE, 0o755 if status.st_mode & 0o100 else 0o644)
        # Python discards compiled files whose source has another time.
        entry.size, entry.mtime = status.st_size, int(status.st_mtime)
        with source.open("rb") as content:
            self._archive.addfile(entry, content)

    def copy_tree(self, source: Path, path: Path) -> None:
        """A folder, keeping its links."""
        self.folder(path)
        for child in sorted(source.iterdir()):
            if child.is_symlink():
                self.link(path / child.name, child.readlink())
            elif child.is_dir():
                self.copy_tree(child, path / child.name)
            else:
                self.copy(child, path / child.name)

    def _entry(self, path: str | PurePath, kind: bytes, mode: int) -> tarfile.TarInfo:
        self.folder(PurePosixPath(path).parent)
        entry = tarfile.TarInfo(str(path).lstrip("/"))
        entry.type, entry.mode = kind, mode
        return entry


@dataclass(frozen=True)
class Image:
    # Without a registry's host: the nodes ask the sandbox's registry, whichever is named.
    repository: str
    tag: str
    # Adds the files, and returns the image's OCI `config`.
    fill: Callable[[Layer], ImageConfig]
    # Part of the cache key. The image is packed again when these change, but not when `fill` does.
    inputs: tuple[object, ...] = ()

    def __str__(self) -> str:
        return f"{self.repository}:{self.tag}"

    @property
    def key(self) -> str:
        return fingerprint(self.repository, self.tag, self.inputs)

    @property
    def folder(self) -> Path:
        return store_dir() / "packed" / f"{PurePosixPath(self.repository).name}-{self.tag}-{self.key}"

    @property
    def tag_link(self) -> Path:
        return store_dir() / "tags" / self.repository / self.tag


def is_published(image: Image) -> bool:
    return image.tag_link.exists() and image.tag_link.resolve() == image.folder.resolve()


def publish(image: Image) -> None:
    """Pack the image if it is not in the store, and let the nodes pull it."""
    if is_published(image):
        return
    cached_folder(image.folder, lambda folder: _pack(image, folder))
    image.tag_link.parent.mkdir(parents=True, exist_ok=True)
    new_link = image.tag_link.with_name(f".{uuid.uuid4().hex}")
    new_link.symlink_to(os.path.relpath(image.folder, new_link.parent))
    new_link.replace(image.tag_link)


def _pack(image: Image, folder: Path) -> None:
    blob = folder / "blob"
    # Not compressed: it never leaves the machine.
    with tarfile.open(blob, "w") as archive:
        layer = Layer(archive)
        layer.folder("/tmp", 0o1777)
        layer.write("/etc/passwd", "root:x:0:0:root:/root:/bin/sh\n")
        layer.write("/etc/group", "root:x:0:\n")
        config = image.fill(layer)
    files = _name_by_digest(blob, "application/vnd.oci.image.layer.v1.tar")
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    root = {"type": "layers", "diff_ids": [files["digest"]]}
    blob.write_text(json.dumps({"architecture": architecture, "os": "linux", "config": config, "rootfs": root}))
    settings = _name_by_digest(blob, "application/vnd.oci.image.config.v1+json")
    blob.write_text(json.dumps({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": settings, "layers": [files]}))
    (folder / MANIFEST_FILE).symlink_to(_name_by_digest(blob, MANIFEST_TYPE)["digest"])


def _name_by_digest(blob: Path, media_type: str) -> _Descriptor:
    with blob.open("rb") as content:
        digest = f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"
    return {"mediaType": media_type, "digest": digest, "size": blob.rename(blob.with_name(digest)).stat().st_size}
