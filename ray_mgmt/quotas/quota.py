"""A quota as an operator states it, whichever objects enforce it. Pure."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from typing import Any, Self

from console.kube.quantities import parse_quantity
from console.web.api.etags import revision_of
from ray_mgmt.core.gpus import NVIDIA

_FIELDS = {"cpu": "cpu", "memory": "memory", NVIDIA: "gpus", "pods": "pods"}
_BYTE_UNITS = ("Ti", "Gi", "Mi", "T", "G", "M")


@dataclass(frozen=True, order=True)
class GpuKind:
    resource: str
    node_label: str
    """`key=value` for one model, or empty for all that go by this resource."""
    count: int


@dataclass(frozen=True, order=True)
class Limit:
    resource: str
    amount: Decimal
    node_label: str = ""


@dataclass(frozen=True, kw_only=True)
class Quota:
    """What is null is not limited."""

    cpu: str | None = None
    memory: str | None = None
    gpus: int | None = None
    gpu_kinds: list[GpuKind] = field(default_factory=list)
    storage: str | None = None
    pods: int | None = None
    lend: bool = False
    take_back: bool = False
    borrow: bool = False
    preemption: bool = False
    overtaking: bool = False

    @classmethod
    def read(cls, values: Mapping[str, Any]) -> Self:
        """From a request, or from `as_json`. Equal quotas come out equal, however their amounts were spelt."""
        amounts = {name: canonical(name, values[name]) for name in ("cpu", "memory", "storage") if values.get(name)}
        kinds = sorted(GpuKind(**kind) for kind in values.get("gpu_kinds", []))
        read: dict[str, Any] = {**values, **amounts, "gpu_kinds": kinds}
        return cls(**read)

    @classmethod
    def of_limits(cls, limits: Iterable[Limit], **others: Any) -> Self:
        values: dict[str, Any] = {"gpu_kinds": []}
        for limit in limits:
            if limit.node_label or limit.resource not in _FIELDS:
                values["gpu_kinds"].append(asdict(GpuKind(limit.resource, limit.node_label, int(limit.amount))))
            elif limit.resource in {"cpu", "memory"}:
                values[limit.resource] = canonical(limit.resource, limit.amount)
            else:
                values[_FIELDS[limit.resource]] = int(limit.amount)
        return cls.read(values | others)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def limits(self) -> list[Limit]:
        """On pods, which is what a queue can enforce: everything but storage."""
        named = {resource: getattr(self, name) for resource, name in _FIELDS.items()}
        return [
            *(Limit(resource, parse_quantity(amount)) for resource, amount in named.items() if amount is not None),
            *(Limit(kind.resource, Decimal(kind.count), kind.node_label) for kind in self.gpu_kinds),
        ]

    @property
    def totals(self) -> dict[str, Decimal]:
        """By resource, with the models of each added up."""
        totals: dict[str, Decimal] = {}
        for limit in self.limits:
            totals[limit.resource] = totals.get(limit.resource, Decimal(0)) + limit.amount
        return totals

    @property
    def switched_on(self) -> list[str]:
        """The names of the switches that are on. All of them need a queue."""
        return [name for name, value in vars(self).items() if value is True]

    @property
    def revision(self) -> str:
        return revision_of(self.as_json())


def counts_bytes(resource: str) -> bool:
    return resource.endswith(("memory", "storage")) or resource.startswith("hugepages-")


def canonical(resource: str, quantity: object) -> str:
    """One spelling for each amount. Kubernetes and Kueue respell what they store, which must not look like a change."""
    amount = parse_quantity(quantity)
    if not counts_bytes(resource):
        return f"{amount.normalize():f}"
    sizes = ((unit, int(parse_quantity(f"1{unit}"))) for unit in _BYTE_UNITS)
    whole = math.ceil(amount)
    return next((f"{whole // size}{unit}" for unit, size in sizes if whole and not whole % size), str(whole))
