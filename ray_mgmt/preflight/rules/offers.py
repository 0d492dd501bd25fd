"""What a pod of one group offers to Ray's scheduler, and what the autoscaler expects of it before it exists."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from django.utils.functional import cached_property

from console.core.json_patch import Patch
from ray_mgmt.core import gpus
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.ray_manifest import RayManifest, ray_container, starting_pods
from ray_mgmt.preflight.rules.start_params import as_ray_reads, with_custom_resource

Resources = Mapping[str, float]
"""By Ray's names. A node label that is asked for counts as a resource, named `key=value`."""

_LARGEST = 1e18
_TYPE = re.compile(rf"{gpus.TYPE_RESOURCE}|{re.escape(gpus.TYPE_LABEL)}=")
# Shares of a GPU's memory or cores, and NVIDIA's resources under names that an operator chose.
_SOME_GPU = re.compile(r"gpu|vcuda|\Anvidia\.com/(?!.*(rdma|hostdev|mlnx|sriov|roce|ib))", re.IGNORECASE)
_AUTOSCALER_READS_FIELD = (2, 50)


def amount_in(field: ManifestField) -> float:
    """A number that is safe to reckon with, whatever was written."""
    return float(min(field.number, _LARGEST)) if field.number > 0 else 0.0


def asked_type(name: str) -> str:
    """The accelerator type that a resource or a label asks for, if it does."""
    return name[found.end() :] if (found := _TYPE.match(name)) else ""


def device_limits(group: ManifestField) -> dict[str, float]:
    """The accelerators of the container that runs Ray, by Kubernetes' names."""
    return gpus.accelerators({limit.key: limit.spelling for limit in _limits(group).entries()})


def _limits(group: ManifestField) -> ManifestField:
    return ray_container(group).at("resources", "limits")


def gets_uncounted_gpus(group: ManifestField) -> bool:
    """Whether Kubernetes may give it GPUs whose number the manifest does not tell: by a claim, or as a share."""
    return bool(ray_container(group).at("resources", "claims")) or gets_share_of_gpu(group)


def gets_share_of_gpu(group: ManifestField) -> bool:
    shares = (limit for limit in _limits(group).entries() if limit.quantity and not gpus.is_accelerator(limit.key))
    notes = group.at("template", "metadata", "annotations")
    by_limit = any("/" in limit.key and _SOME_GPU.search(limit.key) for limit in shares)
    return by_limit or any(notes[key].given for key in ("gpu-fraction", "gpu-memory"))


def sees_the_nodes_gpus(group: ManifestField) -> bool:
    """Whether the container runtime may show it GPUs past what Kubernetes has given it."""
    container = ray_container(group)
    chosen = container["env"].named("NVIDIA_VISIBLE_DEVICES")
    by_variable = bool(chosen) and chosen["value"].spelling not in ("void", "none")
    by_runtime = "nvidia" in group.at("template", "spec", "runtimeClassName").text and not device_limits(group)
    return by_variable or by_runtime or container.at("securityContext", "privileged").value is True


def stated_resources(group: ManifestField) -> dict[str, float]:
    """What the author tells Ray, which comes before anything that KubeRay or Ray would find."""
    params = group["rayStartParams"]
    custom = ManifestField(as_ray_reads(params["resources"]), params.document)
    stated = {entry.key: amount_in(entry) for entry in custom.entries()}
    for name, key in (("CPU", "num-cpus"), ("GPU", "num-gpus"), ("memory", "memory")):
        if params[key].given:
            # It may be a variable.
            stated[name] = math.inf if (amount := params[key].quantity) is None else float(amount)
    for entry in group["resources"].entries():
        lower = entry.key.lower()
        name = "GPU" if gpus.kuberay_counts(lower) else {"cpu": "CPU", "memory": "memory"}.get(lower, entry.key)
        stated[name] = float(entry.quantity or 0)
    return stated


def told_resources(group: ManifestField) -> dict[str, float]:
    """What `ray start` gets on its command line, of accelerators and custom resources."""
    told = {}
    for limit in sorted(_limits(group).entries(), key=lambda limit: limit.key, reverse=True):
        name = "GPU" if gpus.kuberay_counts(limit.key) else gpus.PASSED_BY_KUBERAY.get(limit.key)
        if name and limit.quantity:
            told[name] = float(limit.quantity)
    return told | stated_resources(group)


def _sizes(group: ManifestField) -> dict[str, float]:
    """Without a limit, Ray counts the node's CPUs and memory, which may be any."""
    cpu = _limits(group)["cpu"].quantity or ray_container(group).at("resources", "requests", "cpu").quantity
    memory = _limits(group)["memory"].quantity
    return {"CPU": math.ceil(cpu) if cpu else math.inf, "memory": float(memory) if memory else math.inf}


def _detected(group: ManifestField) -> dict[str, float]:
    found: dict[str, float] = {}
    for resource, amount in device_limits(group).items():
        name = gpus.ray_resource(resource)
        # A Neuron device has two cores or more.
        whole = name == "neuron_cores" and resource not in gpus.PASSED_BY_KUBERAY
        found[name] = math.inf if whole else found.get(name, 0) + amount
    if not found and ray_container(group).at("resources", "claims"):
        return dict.fromkeys(gpus.RAY_ACCELERATORS, math.inf)
    return found or ({"GPU": math.inf} if gets_uncounted_gpus(group) or sees_the_nodes_gpus(group) else {})


def _expected(ray: RayManifest, group: ManifestField) -> dict[str, float]:
    limits = [limit for limit in _limits(group).entries() if gpus.autoscaler_counts(limit.key) and limit.quantity]
    expected = {gpus.ray_resource(limit.key) or "GPU": float(limit.quantity or 0) for limit in reversed(limits)}
    expected |= {f"{label.key}={label.text}": math.inf for label in group["labels"].entries()}
    if not group["resources"]:
        return expected | stated_resources(group)
    if () < ray.ray_version < _AUTOSCALER_READS_FIELD:
        return expected
    # Unlike KubeRay, the autoscaler knows GPUs here by one name only.
    return expected | {entry.key: float(entry.quantity or 0) for entry in group["resources"].entries()}


def selected_type(group: ManifestField) -> str:
    """The accelerator type of the nodes that its selector chooses, if that is beyond doubt."""
    pod = group.at("template", "spec")
    terms = pod.at("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
    # A node has to meet only one of several terms, and to have only one of several values.
    sole = (item for item in terms[0]["matchExpressions"] if not terms[1] and not item.at("values", 1))
    selector = {item["key"].text: item.at("values", 0).text for item in sole if item["operator"].text == "In"}
    selector |= {entry.key: entry.text for entry in pod["nodeSelector"].entries()}
    name = gpus.accelerator_type(selector) or gpus.type_of_instance(selector)
    return name if gpus.is_told_by_labels(name) else ""


@dataclass(frozen=True)
class Offer:
    group: ManifestField
    running: Resources
    expected: Resources
    """What the autoscaler reads from the spec. It adds a pod only for work that fits in this."""
    starting: float
    most: float
    selected_type: str

    @classmethod
    def of(cls, ray: RayManifest, group: ManifestField) -> Self:
        labels = {f"{label.key}={label.text}": math.inf for label in group["labels"].entries()}
        running = _sizes(group) | _detected(group) | told_resources(group) | labels
        starting = most = float(min(starting_pods(group), _LARGEST))
        if ray.autoscaling and group is not ray.head and not group["suspend"]:
            replicas = amount_in(group["maxReplicas"]) if group["maxReplicas"].is_number else 2**31
            most = replicas * max(amount_in(group["numOfHosts"]), 1)
        expected = _expected(ray, group) | {name: running[name] for name in ("CPU", "memory")}
        # Version 1 of the autoscaler also learns this from a pod that runs.
        if starting and not ray.autoscaler_v2:
            expected["GPU"] = running.get("GPU", 0)
        return cls(group, running, expected, starting, most, selected_type(group))

    def has(self, name: str) -> float:
        if name in self.running:
            return self.running[name]
        if wanted := asked_type(name):
            return math.inf if self._may_detect(wanted) else 0
        # Ray adds resources of its own for each node, and for the first host of a slice of TPUs.
        is_added = name.startswith("node:") or (name.startswith("TPU-") and self.running.get("TPU"))
        return math.inf if is_added or name == "object_store_memory" else 0

    @cached_property
    def vendors(self) -> set[str]:
        """Of its GPUs. Empty if their resources do not tell."""
        return {name.partition("/")[0] for name in device_limits(self.group)} & {gpus.NVIDIA_DOMAIN, gpus.AMD_DOMAIN}

    def _may_detect(self, wanted: str) -> bool:
        names = {name for name in gpus.RAY_ACCELERATORS if self.running.get(name)}
        kind_fits = "TPU" in names if wanted.startswith("TPU-") else names - {"TPU"}
        vendor = gpus.vendor_of_type(wanted)
        if vendor and self.vendors and vendor not in self.vendors:
            return False
        return bool(kind_fits) and self.selected_type in ("", wanted) and gpus.reported_as(wanted) == wanted

    def room_for(self, bundle: Resources) -> float:
        """How many of them fit in one pod."""
        room = min((self.has(name) / amount for name, amount in bundle.items()), default=math.inf)
        # A fraction lies on one GPU, so what is left of two cannot be put together.
        if 1e-6 < bundle.get("GPU", 0) < 1:
            room = min(room, self.has("GPU") * math.floor(1 / bundle["GPU"] + 1e-6))
        return room if math.isinf(room) else math.floor(room + 1e-6)

    def unexpected(self, bundle: Resources) -> list[str]:
        """The resources of the bundle that the autoscaler does not know a new pod to have."""
        known = (name for name in bundle if not name.startswith(("node:", "TPU-", "object_store_memory")))
        return [name for name in known if self.expected.get(name, 0) < bundle[name]]

    def declaring(self, ray: RayManifest, name: str) -> Patch:
        """Writes into the spec what a running pod would report. Empty where its amount is not known."""
        group, amount = self.group, 1 if asked_type(name) else self.has(name)
        if name.startswith(gpus.TYPE_LABEL):
            return group["labels"][gpus.TYPE_LABEL].set(asked_type(name)) if ray.kuberay.since(1, 5) else []
        if math.isinf(amount) or (group["resources"] and () < ray.ray_version < _AUTOSCALER_READS_FIELD):
            return []
        if group["resources"]:
            return group["resources"][name].set(str(int(amount)))
        if name == "GPU":
            return group.at("rayStartParams", "num-gpus").set(str(int(amount)))
        return with_custom_resource(group.at("rayStartParams", "resources"), name, int(amount))
