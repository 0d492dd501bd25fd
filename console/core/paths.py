"""Where Raydeck keeps things. Asking creates nothing."""

import os
from functools import cache
from importlib import metadata
from pathlib import Path

_PACKAGE_DIR = Path(__file__).resolve().parents[1]
# The checkout, or else site-packages.
PROJECT_DIR = _PACKAGE_DIR.parent
# Holds templates/, static/, locale/ and docs/. A wheel has them inside this package, where they clash with nothing.
RESOURCES_DIR = _PACKAGE_DIR if (_PACKAGE_DIR / "templates").is_dir() else PROJECT_DIR


def data_dir() -> Path:
    """The database and the keys: what a backup must hold."""
    return _folder("RAYDECK_DATA_DIR", "XDG_DATA_HOME", ".local/share")


def cache_dir() -> Path:
    """Programs, charts and images: all of it can be fetched or built again."""
    return _folder("RAYDECK_CACHE_DIR", "XDG_CACHE_HOME", ".cache")


def pid_file(folder: Path, name: str) -> Path:
    return folder / "run" / f"{name}.pid"


def redis_socket() -> Path:
    return data_dir() / "redis.sock"


def _folder(variable: str, xdg_variable: str, under_home: str) -> Path:
    if chosen := os.environ.get(variable):
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get(xdg_variable) or Path.home() / under_home) / "raydeck"


@cache
def release() -> str:
    try:
        return metadata.version("raydeck")
    except metadata.PackageNotFoundError:  # a checkout that was never installed
        return "unknown"
