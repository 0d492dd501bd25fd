"""Finding a chart: in the charts folder, else at its source (cached), else the sandbox's stand-in."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings

from addons.catalog.definition import Addon
from addons.releases.models import ChartSource, Origin
from console.core.messages import gettext as _
from console.core.problems import Unavailable
from console.kube.charts import Chart, read_chart
from console.kube.errors import HelmError
from console.kube.helm import Helm, Repository
from console.kube.objects import dig


@dataclass(frozen=True)
class FoundChart:
    path: Path
    origin: Origin
    content: Chart


def source_of(addon: Addon) -> Repository:
    """An administrator's choice, else the mirror for all charts, else upstream. A location may also be a folder."""
    if chosen := ChartSource.objects.filter(addon=addon.name).first():
        return Repository(chosen.location, chosen.username, chosen.secret.open()["password"])
    return Repository(settings.CHART_MIRROR or addon.repository)


def versions_at_hand(addon: Addon) -> list[str]:
    """The versions in the charts folder. On an offline machine, they are the only ones that would install."""
    return [version.number for version in addon.versions if _in_folder(settings.CHARTS_DIR, addon, version.number)]


def find_chart(
    helm: Helm, addon: Addon, version: str, stand_in: Path | None, *, skip_source: bool = False, with_crds: bool = True
) -> FoundChart:
    """`skip_source` is for the later steps of an operation that has settled for the stand-in."""
    path, origin = (stand_in, Origin.STAND_IN) if stand_in and skip_source else _locate(helm, addon, version, stand_in)
    chart = read_chart(path, with_crds=with_crds)
    found = f"{chart.metadata.get('name')}-{str(chart.metadata.get('version')).removeprefix('v')}"
    if found != f"{addon.chart}-{version}":
        raise Unavailable(_("%(file)s holds another chart: %(found)s.") % {"file": path.name, "found": found})
    # A stand-in says so itself, so that it is labelled even when it comes from the folder.
    is_stand_in = dig(chart.metadata, "annotations", "raydeck.io/stand-in") == "true"
    return FoundChart(path, Origin.STAND_IN if is_stand_in else origin, chart)


def _in_folder(folder: Path | None, addon: Addon, version: str) -> Path | None:
    return path if folder and (path := folder / f"{addon.chart}-{version}.tgz").is_file() else None


def _locate(helm: Helm, addon: Addon, version: str, stand_in: Path | None) -> tuple[Path, Origin]:
    if path := _in_folder(settings.CHARTS_DIR, addon, version):
        return path, Origin.FOLDER
    source, file_name = source_of(addon), f"{addon.chart}-{version}.tgz"
    try:
        if source.location.startswith("/"):
            if path := _in_folder(Path(source.location), addon, version):
                return path, Origin.FOLDER
            raise HelmError(_("there is no such file"))
        cached = settings.CACHE_DIR / "charts" / hashlib.sha256(source.location.encode()).hexdigest()[:16] / file_name
        if not cached.is_file():
            _download(helm, source, addon.chart, version, cached)
    except HelmError as error:
        if stand_in:
            return stand_in, Origin.STAND_IN
        message = _(
            "%(file)s could not be had from %(source)s: %(cause)s. "
            "An administrator can set another chart source, or put the file in the folder RAYDECK_CHARTS_DIR."
        )
        where = urlsplit(source.location).hostname or source.location
        raise Unavailable(message % {"source": where, "cause": str(error).rstrip("."), "file": file_name}) from error
    return cached, Origin.UPSTREAM if source.location == addon.repository else Origin.MIRROR


def _download(helm: Helm, source: Repository, chart: str, version: str, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as folder:
        helm.pull(source, chart, version, Path(folder))
        (archive,) = Path(folder).iterdir()
        # Read first, so that a proxy's error page is never cached as the chart.
        read_chart(archive)
        archive.replace(destination)
