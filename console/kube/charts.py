"""Reading chart archives and the manifests that they render."""

import re
import tarfile
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import yaml

from console.kube.errors import HelmError
from console.kube.objects import Object


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]  # C, where it was built
    """Dates and a lone `=` stay text, as they do for Kubernetes."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


@dataclass
class Chart:
    metadata: Object = field(default_factory=dict)
    values: Object = field(default_factory=dict)
    crds: list[Object] = field(default_factory=list)
    """Those in `crds/`, which Helm never upgrades. Others are templates."""
    references: set[str] = field(default_factory=set)
    """The values that templates name, such as `image.tag`."""


def load_objects(text: str | bytes) -> list[Object]:
    return [item for item in yaml.load_all(text, _Loader) if isinstance(item, dict)]


def read_chart(archive: Path, *, with_crds: bool = True) -> Chart:
    """Parsing the CRDs takes nearly all of the time, so leave them out where they are not needed."""
    chart = Chart()
    try:
        with tarfile.open(archive) as files:
            for member in files:
                path = PurePosixPath(*PurePosixPath(member.name).parts[1:])
                is_needed = member.isfile() and (with_crds or not path.is_relative_to("crds"))
                if is_needed and (file := files.extractfile(member)):
                    _add_file(chart, path, file.read())
    except (OSError, EOFError, tarfile.TarError, yaml.YAMLError) as error:
        raise HelmError(f"{archive.name} is not a chart archive: {str(error).splitlines()[0]}") from error
    if not chart.metadata:
        raise HelmError(f"{archive.name} is not a chart archive: it has no Chart.yaml")
    return chart


def _add_file(chart: Chart, path: PurePosixPath, content: bytes) -> None:
    match path.parts:
        case ("Chart.yaml",):
            chart.metadata = next(iter(load_objects(content)), {})
        case ("values.yaml",):
            chart.values = next(iter(load_objects(content)), {})
        case ("crds", *_) if path.suffix in {".yaml", ".yml", ".json"}:
            chart.crds += load_objects(content)
        case ("templates", *_):
            chart.references.update(re.findall(r"\.Values\.(\w+(?:\.\w+)*)", content.decode(errors="replace")))
