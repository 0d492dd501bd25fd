"""What Ray's tasks wait for, against what a cluster's groups can ever give."""

import json
import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from console.kube.objects import Object, dig
from console.kube.quantities import parse_quantity
from ray_mgmt.diagnosis.causes import Cause

Shape = dict[str, float]
"""Amounts by the name of a Ray resource."""
Offer = tuple[Shape, int]
"""A kind of node, and how many of it there can be."""

_MOST_DEMANDS = 50
_IN_A_GROUP = re.compile(r"_group_(\d+_)?[0-9a-f]{16,}$")
# Ray finds these on a node by itself, so a spec with an accelerator may give any of them.
_DETECTED = re.compile(r"accelerator_type:|TPU|NPU|HPU|RBLN|neuron_cores")
_ANY_ACCELERATOR = "accelerator"


@dataclass(frozen=True)
class Demand:
    evidence: str
    bundles: list[Offer]
    strategy: str = ""

    @classmethod
    def of(cls, name: Any, *resources: Any) -> "Demand":
        shapes = [shape_of(item) for item in resources]
        return cls(f"{name}: {', '.join(map(str, shapes[:8]))}"[:500], [(shape, 1) for shape in shapes])


def shape_of(resources: Any) -> Shape:
    """Without the names that Ray makes up for nodes and placement groups."""
    amounts = resources.items() if isinstance(resources, dict) else ()
    return {
        name: float(amount)
        for name, amount in amounts
        if isinstance(amount, int | float)
        and amount > 0
        and not name.startswith("node:")
        and not _IN_A_GROUP.search(name)
    }


def demands_in(report: str) -> list[Demand]:
    """From `ray status`. Its lines read ` {'GPU': 1.0}: 2+ pending tasks/actors`."""
    lines = [line.strip()[:2000] for line in report.splitlines() if "+ pending " in line][:_MOST_DEMANDS]
    return [Demand(line, _bundles(line), "".join(re.findall(r"\((STRICT_\w+)\)", line))) for line in lines]


def _bundles(line: str) -> list[Offer]:
    def amounts(text: str) -> Shape:
        return {name: float(amount) for name, amount in re.findall(r"'([^']+)': (\d+(?:\.\d+)?(?:e[+-]\d+)?)", text)}

    return [(shape_of(amounts(text)), int(n or 1)) for text, n in re.findall(r"\{([^{}]*)\}(?: \* (\d+))?", line)]


def entrypoint_demand(spec: Object) -> Demand:
    asked = {"CPU": spec.get("entrypointNumCpus"), "GPU": spec.get("entrypointNumGpus")}
    return Demand.of("entrypoint", asked | _custom(spec.get("entrypointResources")))


def offers_of(spec: Object, running: dict[str, Shape]) -> list[Offer]:
    """`running` has, by group, what a node of it really reports. For the other groups the spec is read generously."""
    head = spec.get("headGroupSpec") or {}
    offers = [(running.get("headgroup") or _resources_in_spec(head), 1)]
    for group in spec.get("workerGroupSpecs") or []:
        most = group.get("maxReplicas", 2**31)
        desired = min(max(group.get("replicas", 0), group.get("minReplicas", 0)), most)
        count = (most if spec.get("enableInTreeAutoscaling") else desired) * group.get("numOfHosts", 1)
        if count > 0 and not group.get("suspend"):
            offers.append((running.get(group.get("groupName")) or _resources_in_spec(group), count))
    return offers


def _resources_in_spec(group: Object) -> Shape:
    container = dig(group, "template", "spec", "containers", 0, "resources", default={})
    limits, params = container.get("limits") or {}, group.get("rayStartParams") or {}
    shape = {
        "CPU": _amount(limits.get("cpu"), math.inf),
        "memory": _amount(limits.get("memory"), math.inf),
        "object_store_memory": math.inf,
        "GPU": sum(_amount(amount) for name, amount in limits.items() if name.endswith("gpu") or "/mig-" in name),
    }
    stated = {"CPU": params.get("num-cpus"), "GPU": params.get("num-gpus"), "memory": params.get("memory")}
    for name, amount in (group.get("resources") or {}).items():
        stated["CPU" if name.lower() == "cpu" else "GPU" if name.lower().endswith("gpu") else name] = amount
    shape |= {name: _amount(amount, math.inf) for name, amount in stated.items() if amount is not None}
    if math.isfinite(shape["CPU"]):
        shape["CPU"] = math.ceil(shape["CPU"])
    if shape["GPU"] or any("/" in name for name in limits):
        shape[_ANY_ACCELERATOR] = math.inf
    return shape | _custom(params.get("resources"))


def _amount(quantity: Any, default: float = 0) -> float:
    try:
        return float(parse_quantity(quantity))
    except ValueError:
        return default


def _custom(text: Any) -> Shape:
    """JSON, inside whatever quoting its way through a shell needs."""
    with suppress(ValueError, RecursionError):
        return shape_of(json.loads(str(text).replace("\\", "").strip("'\" ")))
    return {}


def _has(shape: Shape, name: str) -> float:
    return shape.get(name) or (shape.get(_ANY_ACCELERATOR, 0) if _DETECTED.match(name) else 0)


def never_met(demand: Demand, offers: list[Offer]) -> Cause | None:
    """None if the work only has to wait its turn, or for the autoscaler."""
    total: Counter[str] = Counter()
    for bundle, count in demand.bundles:
        total.update({name: amount * count for name, amount in bundle.items()})
    for name in total:
        if not any(_has(shape, name) for shape, _count in offers):
            return Cause("resource-missing", {"resource": name}, demand.evidence)
    for bundle in [shape_of(total)] if demand.strategy == "STRICT_PACK" else [shape for shape, _n in demand.bundles]:
        if not any(all(_has(shape, name) >= amount for name, amount in bundle.items()) for shape, _count in offers):
            return Cause("resource-missing.size", {"demand": _as_text(bundle)}, demand.evidence)
    # The allowance is for sums of fractions.
    if any(amount > sum(_has(shape, name) * count for shape, count in offers) + 1e-6 for name, amount in total.items()):
        return Cause("resource-missing.total", {"demand": _as_text(shape_of(total))}, demand.evidence)
    return None


def _as_text(shape: Shape) -> str:
    return ", ".join(
        f"{amount / 2**30:.3g} GiB {name}" if name.endswith("memory") else f"{amount:g} {name}"
        for name, amount in shape.items()
    )
