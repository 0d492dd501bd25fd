"""Feature gates as Go programs take them: `A=true,B=false`."""

import re
from collections.abc import Mapping

_ON = {"true", "t", "1"}


def read_gates(text: str) -> dict[str, bool]:
    """Of a gate that is named twice, the last value counts."""
    pairs = (entry.partition("=") for entry in text.split(",") if entry.strip())
    return {name.strip(): value.strip().lower() in _ON for name, _equals, value in pairs}


def gates_in(command_line: str) -> dict[str, bool]:
    return read_gates(",".join(re.findall(r"-feature-gates[= ][\"']?([\w=,]+)", command_line)))


def write_gates(gates: Mapping[str, bool]) -> str:
    return ",".join(f"{name}={str(on).lower()}" for name, on in gates.items())
