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
from ray_mgmt.core import gpus
from ray_mgmt.diagnosis.causes import Cause

Shape = dict[str, float]
"""Amounts by the name of a Ray resource."""
Bundle = tuple[Shape, int]
"""What must fit on one node, and how many times."""

_MOST_DEMANDS = 50
_IN_A_GROUP = re.compile(r"_group_(\d+_)?[0-9a-f]{16,}$")
# Like the prefix of accelerator types, it stands in a shape for every resource that begins with it.
_ANY_SLICE = "TPU-"


@dataclass(frozen=True)
class Offer:
    """A kind of node, and how many of it there can be."""

    shape: Shape
    count: int
    group: str = ""
    once_started: Shape | None = None
    """For a group at zero this is more than `shape`, which is all that the autoscaler knows of it."""


@dataclass(frozen=True)
class Demand:
    evidence: str
    bundles: list[Bundle]
    strategy: str = ""

    @classmethod
    def of(cls, name: Any, *resources: Any) -> "Demand":
        shapes = [shape_of(item) for item in resources]
        return cls(f"{name}: {', '.join(map(str, shapes[:8]))}"[:500], [(shape, 1) for shape in shapes])


def shape_of(resources: Any) -> Shape:
    """Ray resources as a Shape, without the names that Ray makes up for nodes and placement groups."""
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
    """The pending demands in the output of `ray status`, whose lines read ` {'GPU': 1.0}: 2+ pending tasks/actors`."""
    lines = [line.strip()[:2000] for line in report.splitlines() if "+ pending " in line][:_MOST_DEMANDS]
    return [Demand(line, _bundles(line), "".join(re.findall(r"\((STRICT_\w+)\)", line))) for line in lines]


def _bundles(line: str) -> list[Bundle]:
    def amounts(text: str) -> Shape:
        return {name: float(amount) for name, amount in re.findall(r"'([^']+)': (\d+(?:\.\d+)?(?:e[+-]\d+)?)", text)}

    return [(shape_of(amounts(text)), int(n or 1)) for text, n in re.findall(r"\{([^{}]*)\}(?: \* (\d+))?", line)]


def entrypoint_demand(spec: Object) -> Demand:
    asked = {"CPU": spec.get("entrypointNumCpus"), "GPU": spec.get("entrypointNumGpus")}
    return Demand.of("entrypoint", asked | _custom(spec.get("entrypointResources")))


def offers_of(spec: Object, running: dict[str, Shape]) -> list[Offer]:
    """`running` has, by group, what a node of it really reports. For the other groups the spec is read generously."""
    head = spec.get("headGroupSpec") or {}
    offers = [Offer(running.get("headgroup") or _resources_in_spec(head, has_started=True), 1)]
    for group in spec.get("workerGroupSpecs") or []:
        name, most = group.get("groupName", ""), group.get("maxReplicas", 2**31)
        desired = min(max(group.get("replicas", 0), group.get("minReplicas", 0)), most)
        count = (most if spec.get("enableInTreeAutoscaling") else desired) * group.get("numOfHosts", 1)
        if count > 0 and not group.get("suspend"):
            started = running.get(name) or _resources_in_spec(group, has_started=True)
            is_at_zero = not desired and name not in running
            shape = _resources_in_spec(group, has_started=False) if is_at_zero else started
            offers.append(Offer(shape, count, name, started))
    return offers


def _resources_in_spec(group: Object, *, has_started: bool) -> Shape:
    """What a node of the group may find once it has started, or else what the autoscaler expects of one."""
    pod = dig(group, "template", "spec", default={})
    limits = dig(pod, "containers", 0, "resources", "limits", default={})
    params = group.get("rayStartParams") or {}
    shape = {
        "CPU": _amount(limits.get("cpu"), math.inf),
        "memory": _amount(limits.get("memory"), math.inf),
        "object_store_memory": math.inf,
        "GPU": math.inf if has_started and pod.get("resourceClaims") else 0,
    }
    for name, amount in gpus.accelerators(limits).items():
        if has_started or gpus.autoscaler_counts(name):
            resource = gpus.ray_resource(name)
            # One device of Kubernetes' may be several of Ray's, as with Neuron's cores.
            shape[resource] = shape.get(resource, 0) + (amount if resource in {"GPU", "TPU"} else math.inf)
    stated = {"CPU": params.get("num-cpus"), "GPU": params.get("num-gpus"), "memory": params.get("memory")}
    for name, amount in (group.get("resources") or {}).items():
        stated["CPU" if name.lower() == "cpu" else "GPU" if name.lower().endswith("gpu") else name] = amount
    shape |= {name: _amount(amount, math.inf) for name, amount in stated.items() if amount is not None}
    if math.isfinite(shape["CPU"]):
        shape["CPU"] = math.ceil(shape["CPU"])
    if shape.get("TPU"):
        shape[_ANY_SLICE] = math.inf
    if has_started and any(shape.get(name) for name in gpus.RAY_ACCELERATORS):
        shape[gpus.TYPE_RESOURCE] = math.inf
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
    return shape.get(name) or sum(
        shape.get(any_of, 0) for any_of in (gpus.TYPE_RESOURCE, _ANY_SLICE) if name.startswith(any_of)
    )


def never_met(demand: Demand, offers: list[Offer], has_gpu_nodes: bool | None = None) -> Cause | None:
    """Why the cluster can never meet a demand. None if the work only has to wait its turn, or for the autoscaler."""
    if not _shortage(demand, [(offer.shape, offer.count) for offer in offers]):
        return None
    cause = _shortage(demand, [(offer.once_started or offer.shape, offer.count) for offer in offers])
    if cause is None:
        return _undeclared(demand, offers)
    resource = cause.words.get("resource", "")
    needs_gpu = any("GPU" in bundle for bundle, _count in demand.bundles)
    if has_gpu_nodes is False and needs_gpu and (resource == "GPU" or resource.startswith(gpus.TYPE_RESOURCE)):
        return Cause("resource-missing.nodes", evidence=demand.evidence)
    return cause


def _undeclared(demand: Demand, offers: list[Offer]) -> Cause:
    """Names a resource that a group at zero may have but does not declare, so the autoscaler starts no pod for it."""
    needed = {name for bundle, _count in demand.bundles for name in bundle}
    unknown = (
        {"resource": name, "group": offer.group}
        for offer in offers
        for name in sorted(needed)
        if _has(offer.once_started or {}, name) > _has(offer.shape, name)
    )
    return Cause("resource-missing.undeclared", next(unknown), demand.evidence)


def _shortage(demand: Demand, offers: list[Bundle]) -> Cause | None:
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
