"""Reads from the cluster the objects that decide the state of each migration step."""

from collections.abc import Sequence
from dataclasses import dataclass

from addons.ack import components
from addons.ack.components import image_of
from addons.leftovers.vendors import ACK_WORKLOADS
from addons.releases.release import all_controllers
from console.kube import kinds
from console.kube.client import Client
from console.kube.objects import Object, dig


@dataclass(frozen=True, kw_only=True)
class Facts:
    workloads: Sequence[Object] = ()
    """Those of ack-koordinator, under its old name too."""
    controllers: Sequence[Object] = ()
    """Those of resource-controller."""
    old_configs: Sequence[Object] = ()
    new_config: Object | None = None
    cgroups: Sequence[Object] = ()
    suspect_pods: Sequence[str] = ()


def read_facts(client: Client) -> Facts:
    every = all_controllers(client)
    return Facts(
        workloads=[item for item in every if item["metadata"]["name"] in ACK_WORKLOADS],
        controllers=[item for item in every if _is_resource_controller(item)],
        old_configs=old_configs(client),
        new_config=client.find(kinds.CONFIG_MAP, components.SYSTEM, components.NEW_CONFIG),
        cgroups=list(client.list(components.CGROUPS)),
        suspect_pods=[found for pod in client.list(kinds.POD, metadata_only=True) if (found := suspect(pod))],
    )


def old_configs(client: Client) -> list[Object]:
    """The marketplace let people choose the namespace."""
    found = client.request("GET", kinds.CONFIG_MAP.path(), {"fieldSelector": f"metadata.name={components.OLD_CONFIG}"})
    return [{"apiVersion": "v1", "kind": kinds.CONFIG_MAP.name, **item} for item in found.get("items") or []]


def suspect(pod: Object) -> str:
    """The name of ACK's annotation for CPU limits is not known, so this goes by what one says. Values may be secret."""
    for key, value in dig(pod, "metadata", "annotations", default={}).items():
        text = f"{key} {value}".lower()
        if not key.startswith("kubectl.") and ("cfs_quota" in text or ("cgroup" in key.lower() and "cpu" in text)):
            return "Pod {namespace}/{name} ({key})".format(**pod["metadata"], key=key)
    return ""


def _is_resource_controller(workload: Object) -> bool:
    """The name is common enough for others to use, so outside kube-system the image must match."""
    meta = workload["metadata"]
    named = (meta["namespace"], meta["name"]) == (components.SYSTEM, components.RESOURCE_CONTROLLER)
    return named or image_of(workload)[0].endswith(f"/acs/{components.RESOURCE_CONTROLLER}")
