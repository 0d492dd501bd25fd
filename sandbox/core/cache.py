"""The sandbox's build cache: folders that are filled once, and named by a hash of their inputs."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from console.core.paths import cache_dir
from console.provisioning.locks import building


def sandbox_cache() -> Path:
    return cache_dir() / "sandbox"


def fingerprint(*inputs: object) -> str:
    """A short hash of the inputs."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


def cached_folder(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Have `fill` make the folder's contents, unless that was done before. The folder appears whole or not at all."""
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with building(folder):
        if not folder.exists():
            partial = folder.with_name(f"{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder
