"""How a cluster that cannot pull images, such as the sandbox, gets an add-on's programs before the install."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from console.clusters.models import Cluster


@dataclass(frozen=True)
class BuildStatus:
    state: Literal["building", "ready", "failed"]
    message: str = ""
    stand_in_chart: Path | None = None
    """Used only where the upstream chart cannot be had."""


ImageBuilder = Callable[[Cluster, str, str], BuildStatus | None]
"""Takes a cluster, a chart's name and its version, and is polled. Answers None for a cluster that is not its own."""

_builders: list[ImageBuilder] = []


def register(builder: ImageBuilder) -> ImageBuilder:
    _builders.append(builder)
    return builder


def request(cluster: Cluster, chart: str, version: str) -> BuildStatus:
    return next(filter(None, (builder(cluster, chart, version) for builder in _builders)), BuildStatus("ready"))
