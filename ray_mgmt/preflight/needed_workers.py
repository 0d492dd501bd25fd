"""The workers that the autoscaler must add before a service can start, which the nodes and the quota must hold too."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from console.core import messages
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube.objects import dig
from ray_mgmt.core.manifest_field import ManifestField, as_warning
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.preflight.planned_pods import PlannedPod
from ray_mgmt.preflight.rules.offers import amount_in
from ray_mgmt.preflight.rules.ray_resources import Capacity
from ray_mgmt.preflight.rules.serve_config import serve_demands

SizeCheck = Callable[[RayManifest, list[PlannedPod]], Iterable[Finding]]


def also_when_grown(ray: RayManifest, pods: list[PlannedPod], check: SizeCheck) -> Iterator[Finding]:
    """Runs the check on the starting pods, and again with those workers. What only then fails is a warning."""
    now = list(check(ray, pods))
    needed = Capacity(ray).pods_needed(serve_demands(ray, ray.serve_config)) if ray.autoscaling else []
    said = {(finding.code, finding.field) for finding in now if finding.severity is not Severity.INFO}
    later = {
        (finding.code, finding.field): finding
        for finding in (check(*_grown(ray, pods, needed)) if needed else ())
        if (finding.code, finding.field) not in said and finding.severity is not Severity.INFO
    }
    yield from (finding for finding in now if (finding.code, finding.field) not in later)
    cause = _("Serve's replicas cannot start until the autoscaler has added workers, which are counted here.")
    yield from (as_warning(replace(item, message=messages.join(item.message, cause))) for item in later.values())


def _grown(
    ray: RayManifest, pods: list[PlannedPod], needed: list[tuple[ManifestField, int]]
) -> tuple[RayManifest, list[PlannedPod]]:
    obj, counts = copy.deepcopy(ray.manifest.obj), {}
    for group, count in needed:
        hosts = max(int(amount_in(group["numOfHosts"])), 1)
        dig(obj, *group.path)["replicas"] = replicas = math.ceil(count / hosts)
        counts[group["template"].path] = replicas * hosts
    grown = [replace(pod, count=counts.get(pod.source.path, pod.count)) for pod in pods]
    return replace(ray, manifest=replace(ray.manifest, obj=obj)), grown
