"""What a cluster's pods offer to Ray's scheduler."""

import math
import re
from collections.abc import Iterator, Mapping

from console.core.findings import Finding
from console.core.messages import gettext as _
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.ray_manifest import RayManifest, ray_container, starting_pods
from ray_mgmt.preflight.rules.start_params import as_ray_reads

_MOST_GROUPS = 100
_GPU = re.compile(r"gpu\Z|\Anvidia\.com/mig-", re.IGNORECASE)
# Ray finds these by itself.
_DETECTED = re.compile(r"accelerator_type:|node:|TPU|NPU|HPU|RBLN|neuron_cores")


def _offer(group: ManifestField) -> dict[str, float]:
    """Without a limit, Ray counts the node's CPUs and memory, which may be any."""
    params, resources = group["rayStartParams"], ray_container(group)["resources"]
    limits = resources["limits"]
    gpus = [limit for limit in limits.entries() if _GPU.search(limit.key)]
    custom = as_ray_reads(params["resources"]) or {}
    offer = {name: amount for name, amount in custom.items() if isinstance(amount, int | float)}
    for name, sources, otherwise in (
        ("CPU", [params["num-cpus"], limits["cpu"], resources.at("requests", "cpu")], math.inf),
        ("GPU", [params["num-gpus"], *gpus], 0),
        ("memory", [params["memory"], limits["memory"]], math.inf),
    ):
        amount = next((source.quantity for source in sources if source.given), None)
        offer[name] = otherwise if amount is None else math.ceil(amount)
    for entry in group["resources"].entries():
        name = "GPU" if _GPU.search(entry.key) else {"cpu": "CPU"}.get(entry.key.lower(), entry.key)
        offer[name] = float(entry.quantity or 0)
    return offer


def numbers_in(field: ManifestField) -> dict[str, float]:
    return {entry.key: entry.number for entry in field.entries()}


class Capacity:
    def __init__(self, ray: RayManifest) -> None:
        self._known = ray.makes_cluster and len(ray.groups) <= _MOST_GROUPS
        self._pods = [(_offer(group), self._most(ray, group)) for group in ray.groups if self._known]

    @staticmethod
    def _most(ray: RayManifest, group: ManifestField) -> float:
        if group is ray.head or not ray.autoscaling:
            return starting_pods(group)
        most = group["maxReplicas"].number if group["maxReplicas"].is_number else 2**31
        return float(most) * max(group["numOfHosts"].number, 1)

    def total(self, name: str) -> float:
        return (
            sum(offer.get(name, 0) * float(count) for offer, count in self._pods if count > 0)
            if self._known
            else math.inf
        )

    def check(self, field: ManifestField, requested: Mapping[str, float]) -> Iterator[Finding]:
        """Whether any one pod could hold a task or an actor that asks for this."""
        asked = {name: amount for name, amount in requested.items() if amount > 0 and not _DETECTED.match(name)}
        offers = [offer for offer, count in self._pods if count > 0]
        if self._known and not any(all(offer.get(name, 0) >= asked[name] for name in asked) for offer in offers):
            message = _("No single pod offers %(asked)s. A request cannot span pods, so it would wait for ever.")
            fix = _("Ask for less, or give a group that much.")
            words = ", ".join(f"{amount:.12g} {name}" for name, amount in asked.items())
            yield field.warning("no-pod-fits", message, fix, asked=words)
