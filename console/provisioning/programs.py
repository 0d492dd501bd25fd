"""The programs that Raydeck runs: from PATH where the version is usable, otherwise from conda-forge."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from console.core.command_errors import ProvisionError
from console.core.paths import PROJECT_DIR, cache_dir
from console.provisioning.locks import building, run_builder

_COMPLETE = ".raydeck-complete"


@dataclass(frozen=True)
class Program:
    executable: str
    conda_spec: str
    version_args: tuple[str, ...] = ("--version",)
    version_pattern: str = r"(\d+(?:\.\d+)+)"
    at_least: tuple[int, ...] = (0,)
    below: tuple[int, ...] | None = None
    # Executables that must lie in the same folder.
    siblings: tuple[str, ...] = ()


HELM = Program("helm", "kubernetes-helm==4.2.0", version_args=("version", "--short"), at_least=(4,), below=(5,))
REDIS = Program("redis-server", "redis-server==8.8.0", at_least=(6, 2))
NODE = Program("node", "nodejs==22.22.3", at_least=(20,), siblings=("npm",))


def provide(program: Program) -> Path:
    """The path of the program's executable, downloaded if need be."""
    if (found := shutil.which(program.executable)) and usable(program, Path(found)):
        return Path(found).absolute()
    return provide_prefix(program.executable, [program.conda_spec]) / "bin" / program.executable


def usable(program: Program, path: Path) -> bool:
    if not all(path.with_name(sibling).exists() for sibling in program.siblings):
        return False
    try:
        answer = subprocess.run(
            [path, *program.version_args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=20,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    if not (match := re.search(program.version_pattern, answer.stdout)):
        return False
    version = tuple(int(part) for part in match[1].split("."))
    return version >= program.at_least and (program.below is None or version < program.below)


def provide_prefix(name: str, specs: Sequence[str]) -> Path:
    """A cached conda prefix that holds these packages. Other specs get another prefix."""
    digest = hashlib.sha256("\n".join([sys.platform, platform.machine(), *sorted(specs)]).encode()).hexdigest()
    prefix = cache_dir() / "programs" / f"{name}-{digest[:10]}"
    # A prefix has its own path written into it, so it is built in place and marked, rather than renamed, when whole.
    complete = prefix / _COMPLETE
    if complete.exists():
        return prefix
    with building(prefix) as lock:
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            _install(name, specs, prefix, lock)
            complete.touch()
    return prefix


def _install(name: str, specs: Sequence[str], prefix: Path, lock: int) -> None:
    mirror = os.environ.get("RAYDECK_CONDA_CHANNEL")
    channel = mirror or "conda-forge"
    module = [sys.executable, "-m", "console.provisioning.conda"]
    installer = run_builder([*module, channel, prefix, cache_dir() / "conda", *specs], lock, cwd=PROJECT_DIR)
    if installer.returncode != 0:
        cause = _root_cause(installer.stdout) or f"the installer ended with status {installer.returncode}"
        source, advice = (
            ("the mirror", "check RAYDECK_CONDA_CHANNEL")
            if mirror
            else ("conda-forge", "check the network, or name a mirror in RAYDECK_CONDA_CHANNEL")
        )
        raise ProvisionError(f"Could not download {name} from {source} ({cause}); {advice}.")


def _root_cause(text: str) -> str:
    innermost = text.rpartition("Caused by:")[2]
    without_credentials = re.sub(r"(?<=://)[^/\s]+@|(?<=/t/)[^/\s]+", "***", innermost)
    return " ".join(without_credentials.split()).rstrip(".")
