"""The version, feature gates and namespaces of the KubeRay operator that a manifest is checked against."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from console.kube.quantities import version_key

Version = tuple[int, ...]

OLDEST, NEWEST = (1, 2), (1, 7)
DEFAULT_VERSION = "1.5.1"
SUBMITTER_CONTAINER = "ray-job-submitter"
DEFAULT_SUBMITTER = {
    "name": SUBMITTER_CONTAINER,
    "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
}
"""The container that the operator makes for a job with no template of its own. It takes the head's image."""
# The gates that rules ask about are off by default, except these from the given version on.
_ON_SINCE = {"RayJobDeletionPolicy": (1, 6), "RayServiceIncrementalUpgrade": (1, 7)}


@dataclass(frozen=True)
class KubeRay:
    version: Version = version_key(DEFAULT_VERSION)[0]
    gates: Mapping[str, bool] | None = None
    """The feature gates on the operator's command line. None if that cannot be seen."""
    namespaces: tuple[str, ...] = ()
    """The namespaces that it watches. Empty for all, or if that cannot be seen."""

    def __str__(self) -> str:
        return format_version(self.version)

    def since(self, *version: int) -> bool:
        return self.version >= version

    def gate(self, name: str) -> bool:
        return (self.gates or {}).get(name, name in _ON_SINCE and self.version >= _ON_SINCE[name])


def version_in(text: str) -> Version:
    """Parses the start of `1.5`, `v1.5.1` or `2.52.0-py311`. Empty if the text begins with no version."""
    found = re.match(r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?(?!\d)", text, re.ASCII)
    return tuple(int(part or 0) for part in found.groups()) if found else ()


def format_version(version: Version) -> str:
    return ".".join(map(str, version))
