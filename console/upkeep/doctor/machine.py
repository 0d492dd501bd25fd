"""Checks of this machine and its settings, which need no database."""

import difflib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.core import checks

from console.core import environment, keys, paths, readiness
from console.core.findings import Finding, Severity
from console.provisioning import programs

# Read outside the settings: by `paths`, the launcher, the client and the tests.
_ALSO_KNOWN = {"DATA_DIR", "CACHE_DIR", "CONDA_CHANNEL", "TOKEN", "CLUSTER", "NAMESPACE", "CHROMIUM", "SCREENSHOTS"}
_LEAST_FREE_BYTES = 2**30


def variables() -> Iterator[Finding]:
    known = environment.ASKED_FOR | _ALSO_KNOWN
    present = {name.removeprefix(environment.PREFIX) for name in os.environ if name.startswith(environment.PREFIX)}
    for name in sorted(present - known):
        likely = difflib.get_close_matches(name, known, 1)
        fix = f"Did you mean RAYDECK_{likely[0]}?" if likely else "Remove it."
        yield _warning("unknown-setting", f"RAYDECK_{name} is not a setting, and has no effect.", fix)
    if settings.DEBUG:
        yield _warning("debug", "RAYDECK_DEBUG is on, so error pages show secrets.", "Unset it.")
    if settings.CHARTS_DIR and not any(settings.CHARTS_DIR.glob("*.tgz")):
        message = f"RAYDECK_CHARTS_DIR names {settings.CHARTS_DIR}, where there is no chart."
        yield _warning("no-charts", message, "Put <chart>-<version>.tgz files there, or unset it.")
    if settings.PUBLIC_URL.startswith("http:"):
        message = "RAYDECK_URL is not https, so passwords and tokens cross the network unencrypted."
        yield _warning("no-tls", message, "Put a proxy with TLS in front, as docs/operating/deployment.md shows.")
    # Django's checks would make the key, were there none.
    elif settings.PUBLIC_URL and (environment.secret("SECRET_KEY") or keys.secret_key_file().exists()):
        for complaint in checks.run_checks(tags=[checks.Tags.security], include_deployment_checks=True):
            if not complaint.is_silenced():
                yield _warning("deployment", str(complaint.msg), complaint.hint or "")


def data_folder() -> Iterator[Finding]:
    folder = paths.data_dir()
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110 (never raises)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        fix = "Set RAYDECK_DATA_DIR to a folder of this user's own."
        yield Finding(code="data-folder", message=f"The data folder {folder} cannot be written to.", fix=fix)
        return
    if (free := shutil.disk_usage(nearest).free) < _LEAST_FREE_BYTES and not environment.secret("DATABASE_URL"):
        message = f"The disk of {folder} has only {free // 2**20} MiB free."
        yield _warning("disk", message, "Make room, or lower RAYDECK_LOGS_TOTAL_MIB.")
    for path in (keys.key_file(), keys.secret_key_file(), folder / "raydeck.sqlite3"):
        if path.exists() and path.stat().st_mode & 0o077:
            yield _warning("file-mode", f"Other users may read {path}.", f"Run: chmod 600 {path}")


def redis() -> Iterator[Finding]:
    """The private one runs only with `raydeck up`, and the processes' heartbeats speak for it."""
    if environment.secret("REDIS_URL") and (reason := readiness.why_redis_unreachable(settings.REDIS_URL)):
        fix = "Start it, or correct RAYDECK_REDIS_URL."
        yield Finding(code="redis", message=f"Redis does not answer ({reason}).", fix=fix)


def helm() -> Iterator[Finding]:
    """Unless one is named, the console provides its own."""
    if not (chosen := environment.text("HELM")):
        return
    if not ((found := shutil.which(chosen)) and programs.usable(programs.HELM, Path(found))):
        fix = "Name a Helm 4, or unset it to have one provided."
        yield Finding(code="helm", message=f"RAYDECK_HELM names {chosen}, which does not run as Helm 4.", fix=fix)


def _warning(code: str, message: str, fix: str) -> Finding:
    return Finding(code=code, severity=Severity.WARNING, message=message, fix=fix)
