"""What a namespace and its cluster give a new object to start from, and to choose among."""

from dataclasses import dataclass
from typing import Any

from colocation.core.installation import Installation
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.messages import gettext as _
from console.core.problems import asking_cluster, refusal
from console.kube import kinds
from console.kube.errors import ApiError
from console.mirror.queries import rows
from ray_mgmt.core.kueue import DEFAULT_QUEUE, PRIORITY_VALUES, Priority
from ray_mgmt.core.specs import default_image_of
from ray_mgmt.create.drafts.edit import Values
from ray_mgmt.create.drafts.groups import NEW_GROUP, Resources, Start
from ray_mgmt.defaults.queries import Defaults, Size, defaults_of
from ray_mgmt.preflight.reclaimed_capacity import placement_on


@dataclass(frozen=True)
class NamedSize:
    name: str
    resources: Resources


@dataclass(frozen=True)
class Choices:
    start: Start
    sizes: list[NamedSize]
    service_accounts: list[str]
    priorities: list[Priority]
    local_queues: list[str]
    """Besides the default one."""


def choices_in(access: Access, cluster: Cluster, namespace: str) -> Choices:
    """Whoever is no developer there learns nothing of the namespace. Creating is what refuses them."""
    is_theirs = access.can(Role.DEVELOPER, cluster, namespace)
    defaults = defaults_of(cluster, namespace) if is_theirs else Defaults()
    sizes = {size.name: _resources(size) for size in defaults.sizes}
    start = Start(
        image=defaults.image or default_image_of(cluster),
        head=sizes.get(defaults.head_size, Start().head),
        worker=sizes.get(defaults.worker_size, Start().worker),
        idle_minutes=defaults.idle_minutes,
    )
    return Choices(
        start,
        [NamedSize(*item) for item in sizes.items()],
        defaults.service_accounts,
        list(PRIORITY_VALUES) if access.can(Role.OPERATOR, cluster) else defaults.priorities,
        sorted(local_queues(cluster, namespace) - {DEFAULT_QUEUE}) if is_theirs else [],
    )


def _resources(size: Size) -> Resources:
    return Resources(size.cpu, size.cpu, size.memory, size.memory, size.gpus, size.gpu_resource)


def local_queues(cluster: Cluster, namespace: str) -> set[str]:
    return set(rows(cluster, kinds.LOCAL_QUEUE.name).filter(namespace=namespace).values_list("name", flat=True))


def present_local_queues(cluster: Cluster, namespace: str) -> set[str]:
    """From the cluster itself. If the console may not look, it supposes the default one."""
    with asking_cluster(), client_for(cluster) as client:
        try:
            return {queue["metadata"]["name"] for queue in client.list(kinds.LOCAL_QUEUE, namespace)}
        except ApiError as error:
            if error.status != 403:
                raise
    return {DEFAULT_QUEUE}


def volcano_queues(access: Access, cluster: Cluster) -> list[str]:
    """From the cluster itself, if Volcano places its Ray pods."""
    access.require_somewhere(Role.DEVELOPER, cluster)
    if not placement_on(Installation(cluster)).by_volcano:
        return []
    with asking_cluster(), client_for(cluster) as client:
        queues = list(client.list(kinds.VOLCANO_QUEUE))
    # Only a leaf of the tree of queues takes pods.
    parents = {"root", *((queue.get("spec") or {}).get("parent") for queue in queues)}
    return sorted({queue["metadata"]["name"] for queue in queues} - parents)


def with_sizes(changes: Values, values: Values, choices: Choices) -> Values:
    """A request's changes to a draft's `values`, with sizes spelt out. A field beside a size overrules it."""

    def amounts(name: str, field: str) -> dict[str, Any]:
        if found := next((size for size in choices.sizes if size.name == name), None):
            return vars(found.resources)
        message = _("This namespace has no size called “%(name)s”. It has: %(names)s.")
        names = ", ".join(size.name for size in choices.sizes) or "—"
        raise refusal(field, message % {"name": name, "names": names}, "size-unknown")

    def sized(group: Values, index: int) -> Values:
        own = {name: value for name, value in group.items() if name != "size"}
        if "size" in group:
            return amounts(group["size"], f"worker_groups[{index}].size") | own
        stored = (item["name"] for item in values["worker_groups"])
        is_new = "origin" not in group and group.get("name", NEW_GROUP["name"]) not in stored
        return vars(choices.start.worker) | own if is_new else own

    spelt = {name: value for name, value in changes.items() if name != "head_size"}
    if "head_size" in changes:
        spelt = {f"head_{name}": value for name, value in amounts(changes["head_size"], "head_size").items()} | spelt
    if "worker_groups" in changes:
        spelt["worker_groups"] = [sized(group, index) for index, group in enumerate(changes["worker_groups"])]
    return spelt
