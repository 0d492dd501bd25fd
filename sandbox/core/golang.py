"""Go modules: their files, and the programs built from them."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict

from console.provisioning.programs import Program, provide
from sandbox.core.cache import cached_folder, fingerprint, sandbox_cache
from sandbox.core.commands import last_line, run

_BUILD_FLAGS = ("-trimpath", "-ldflags=-s -w")

GO = Program("go", "go-nocgo==1.26.3", version_args=("version",), at_least=(1, 26))


@dataclass(frozen=True)
class Module:
    path: str
    version: str

    def __str__(self) -> str:
        return f"{self.path}@{self.version}"


class _Reference(TypedDict):
    Path: str
    Version: NotRequired[str]


class _Replacement(TypedDict):
    Old: _Reference
    New: _Reference


class _GoMod(TypedDict):
    """As `go mod edit -json` prints it."""

    Go: str
    Require: NotRequired[list[_Reference] | None]
    Replace: NotRequired[list[_Replacement] | None]


def download(module: Module) -> Path:
    """The module's files, in Go's own read-only cache."""
    with tempfile.TemporaryDirectory() as outside_any_module:
        answer = run(
            f"download {module}",
            [provide(GO), "mod", "download", "-json", str(module)],
            cwd=Path(outside_any_module),
            explain=_download_error,
        )
    return Path(json.loads(answer)["Dir"])


def build(module: Module, package: str, name: str, *, env: Mapping[str, str] | None = None) -> Path:
    """The program in the module's folder `package`. It is static unless `env` turns cgo on."""

    def fill(folder: Path) -> None:
        source = download(module)
        manifest = run(f"read {module}", [provide(GO), "mod", "edit", "-json", source / "go.mod"])
        with tempfile.TemporaryDirectory() as workspace:
            Path(workspace, "go.mod").write_text(wrapper_manifest(module, json.loads(manifest)))
            shutil.copyfile(source / "go.sum", Path(workspace, "go.sum"))
            _compile(Path(workspace), f"{module.path}/{package}".rstrip("/"), folder / name, env or {})

    key = fingerprint(module, package, _BUILD_FLAGS)
    return cached_folder(sandbox_cache() / "programs" / f"{name}-{module.version}-{key}", fill) / name


def build_file(source: Path) -> Path:
    """A static program from one file that imports only the standard library."""
    key = fingerprint(source.read_text(), _BUILD_FLAGS)
    folder = sandbox_cache() / "programs" / f"{source.stem}-{key}"
    return cached_folder(folder, lambda into: _compile(into, str(source), into / source.stem, {})) / source.stem


def wrapper_manifest(module: Module, upstream: _GoMod) -> str:
    """A go.mod that requires the module and repeats its pins, which Go honours only in the main module."""

    def formatted(reference: _Reference) -> str:
        return f"{reference['Path']} {reference.get('Version', '')}".strip()

    lines = ["module raydeck.invalid/build", f"go {upstream['Go']}", f"require {module.path} {module.version}"]
    lines += [f"require {formatted(needed)}" for needed in upstream.get("Require") or []]
    lines += [
        f"replace {formatted(pin['Old'])} => {formatted(pin['New'])}"
        for pin in upstream.get("Replace") or []
        if "Version" in pin["New"]  # The others name folders, which a download lacks.
    ]
    return "\n".join(lines) + "\n"


def _compile(workspace: Path, target: str, output: Path, env: Mapping[str, str]) -> None:
    run(
        f"build {output.name}",
        ["nice", provide(GO), "build", "-mod=mod", *_BUILD_FLAGS, "-o", output, target],
        cwd=workspace,
        env={"CGO_ENABLED": "0", "GOWORK": "off", **env},
    )


def _download_error(output: str) -> str:
    try:
        return last_line(json.loads(output).get("Error", ""))
    except ValueError:
        return ""
