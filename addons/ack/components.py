"""ACK's own components: the names of their objects, and the versions, arguments and progress of their workloads."""

from collections.abc import Iterable

from console.kube import kinds
from console.kube.kinds import Kind
from console.kube.objects import Object, dig
from console.kube.quantities import version_key

ADDON = "koordinator"
SYSTEM = "kube-system"
OLD_CONFIG, NEW_CONFIG = "ack-slo-manager-config", "ack-slo-config"
KOORDLET = "ack-koordlet"
MANAGERS = frozenset({"ack-slo-manager", "ack-koord-manager"})
RESOURCE_CONTROLLER = "resource-controller"
CGROUPS = Kind("resources.alibabacloud.com/v1alpha1", "Cgroups", "cgroups")


def containers(workload: Object) -> list[Object]:
    return list(dig(workload, "spec", "template", "spec", "containers", default=[]))


def image_of(workload: Object) -> tuple[str, str]:
    """The repository and tag of its main container: the one named as it is, or else the first."""
    every = containers(workload)
    main = next((item for item in every if item.get("name") == workload["metadata"]["name"]), dig(every, 0))
    folder, slash, last = dig(main, "image", default="").partition("@")[0].rpartition("/")
    name, _colon, tag = last.partition(":")
    return f"{folder}{slash}{name}", tag


def is_older(workload: Object, version: str) -> bool | None:
    """Whether its image is older than `version`. None if the tag is no version, as with a bare commit hash."""
    tag = image_of(workload)[1]
    key = version_key(tag)
    return key < version_key(version) if key[0] and "." in tag else None


def describe(workloads: Iterable[Object]) -> str:
    return ", ".join(f"{item['metadata']['name']} {image_of(item)[1]}".strip() for item in workloads)


def arguments(workload: Object) -> list[str]:
    return [word for item in containers(workload) for word in (*item.get("command", ()), *item.get("args", ()))]


def flag_values(workload: Object, flag: str) -> list[str]:
    """Go takes one dash or two, and the value after `=` or as the next argument."""
    words, values = arguments(workload), []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name in {f"-{flag}", f"--{flag}"}:
            values.append(value if equals else following)
    return values


def rolled_out(workload: Object) -> bool:
    """Whether every pod runs the present template and is available."""
    status = workload.get("status", {})
    counts: tuple[str, ...]
    if workload["kind"] == kinds.DAEMON_SET.name:
        desired, counts = status.get("desiredNumberScheduled", 0), ("updatedNumberScheduled", "numberAvailable")
    else:
        desired, counts = workload["spec"].get("replicas", 1), ("replicas", "updatedReplicas", "availableReplicas")
    current = status.get("observedGeneration", 0) >= workload["metadata"].get("generation", 1)
    return bool(current and all(status.get(count, 0) == desired for count in counts))
