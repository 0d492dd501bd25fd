"""What measuring may cost one Kubernetes cluster, however many jobs run there. Past it, readings come less often."""

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from console.kube.streams import AsyncClient
from console.mirror.backoff import RateLimit
from ray_mgmt.core.ray_client import RayClient, decode

_BYTES_OF_A_REQUEST = 200_000


@dataclass(frozen=True)
class RateLimits:
    nodes: RateLimit = field(default_factory=lambda: RateLimit(5, burst=20))
    state: RateLimit = field(default_factory=lambda: RateLimit(2, burst=10))
    execs: RateLimit = field(default_factory=lambda: RateLimit(2, burst=20))
    writes: RateLimit = field(default_factory=lambda: RateLimit(10, burst=20))
    at_end: RateLimit = field(default_factory=lambda: RateLimit(30, burst=150))
    """For every request of a run's last reading, which its pods wait for."""


_limits = WeakKeyDictionary[AsyncClient, RateLimits]()


def limits_of(client: AsyncClient) -> RateLimits:
    return _limits.setdefault(client, RateLimits())


async def ask_ray(ray: RayClient, limit: RateLimit, path: str, query: dict[str, str] | None = None) -> Any:
    """A long reply counts as several requests. Raises KubeError."""
    await limit.take()
    content = await ray.read("GET", path, query)
    limit.charge(len(content) / _BYTES_OF_A_REQUEST)
    return decode(content)
