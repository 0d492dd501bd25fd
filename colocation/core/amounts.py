"""CPU in cores and memory in bytes, which is how this package counts them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from console.kube.quantities import parse_quantity

RESOURCES = ("cpu", "memory")
BATCH_RESOURCES = {"cpu": "kubernetes.io/batch-cpu", "memory": "kubernetes.io/batch-memory"}


class StoredAmounts(TypedDict):
    cpu: float
    memory: float


@dataclass(frozen=True)
class Amounts:
    cpu: float = 0
    memory: float = 0

    @classmethod
    def of(cls, quantities: Mapping[str, Any] | None) -> "Amounts":
        return cls(*(number((quantities or {}).get(name)) for name in RESOURCES))

    @classmethod
    def of_batch(cls, quantities: Mapping[str, Any] | None) -> "Amounts":
        """Batch CPU is written in thousandths of a core."""
        cpu, memory = (number((quantities or {}).get(BATCH_RESOURCES[name])) for name in RESOURCES)
        return cls(cpu / 1000, memory)

    @classmethod
    def read(cls, stored: StoredAmounts | None) -> "Amounts":
        return cls(stored["cpu"], stored["memory"]) if stored else cls()

    def as_json(self) -> StoredAmounts:
        return {"cpu": self.cpu, "memory": self.memory}

    def __getitem__(self, resource: str) -> float:
        return {"cpu": self.cpu, "memory": self.memory}[resource]

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.cpu + other.cpu, self.memory + other.memory)

    def __sub__(self, other: "Amounts") -> "Amounts":
        """Never below zero."""
        return Amounts(max(self.cpu - other.cpu, 0), max(self.memory - other.memory, 0))

    def __or__(self, other: "Amounts") -> "Amounts":
        """The greater of each."""
        return Amounts(max(self.cpu, other.cpu), max(self.memory, other.memory))

    def __bool__(self) -> bool:
        return bool(self.cpu or self.memory)

    def holds(self, each: "Amounts") -> int:
        """How many times `each` fits into this."""
        return min((math.floor(self[name] / each[name] + 1e-9) for name in RESOURCES if each[name]), default=0)


def number(quantity: Any) -> float:
    """Zero for what is missing or no quantity."""
    try:
        return float(parse_quantity(quantity or 0))
    except ValueError:
        return 0


def as_quantity(resource: str, amount: float) -> str:
    """Rounded up, to a thousandth of a core or a mebibyte."""
    if resource == "cpu":
        thousandths = math.ceil(round(amount * 1000, 6))
        return f"{thousandths}m" if thousandths % 1000 else str(thousandths // 1000)
    mebibytes = math.ceil(round(amount / 2**20, 6))
    return f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"
