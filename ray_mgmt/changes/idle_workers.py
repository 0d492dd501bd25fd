"""Having a scale-down delete idle workers first. Left to itself, KubeRay takes any."""

import copy
from collections.abc import Collection
from typing import Any

from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.errors import KubeError
from console.kube.objects import Object, controller_uid, dig
from console.mirror.queries import rows
from console.operations.run import Run
from ray_mgmt.changes.ray_activity import ACTORS, ALIVE, is_housekeeping
from ray_mgmt.core.live_object import Mutation
from ray_mgmt.core.ray_client import request_in_step
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.core.worker_groups import desired, groups_by_name, is_autoscaled

# The most that Ray's state API gives.
_ALL = {"limit": "10000"}
_RUNNING = {"filter_keys": "state", "filter_predicates": "=", "filter_values": "RUNNING"}


def idle_workers_first(run: Run, change: Mutation) -> Mutation:
    """`change`, which then also names the workers to delete in each group that it has made smaller."""

    def changed(obj: Object) -> None:
        before = copy.deepcopy(groups_by_name(obj))
        change(obj)
        # The autoscaler chooses for itself, and the hosts of one replica go together.
        if obj["kind"] != kinds.RAY_CLUSTER.name or is_autoscaled(obj):
            return
        smaller = {}
        for name, group in groups_by_name(obj).items():
            if name in before and desired(group) != desired(before[name]):
                # KubeRay leaves the names of an earlier scale-down there, and might yet act on them.
                group.pop("scaleStrategy", None)
                if 0 < desired(group) < desired(before[name]) and group.get("numOfHosts", 1) <= 1:
                    smaller[name] = group
        if smaller and (busy := _busy_addresses(run, obj)):
            meta = obj["metadata"]
            listed = run.client.list(kinds.POD, meta["namespace"], selector=f"ray.io/cluster={meta['name']}")
            pods = [pod for pod in listed if controller_uid(pod) == meta["uid"]]
            for name, group in smaller.items():
                workers = [pod for pod in pods if pod["metadata"]["labels"].get("ray.io/group") == name]
                group["scaleStrategy"] = {"workersToDelete": workers_to_delete(workers, desired(group), busy)}

    return changed


def workers_to_delete(pods: list[Object], keep: int, busy: Collection[str]) -> list[str]:
    """It keeps the busy ones, then those that run. One that is stopping is named too, as KubeRay still counts it."""

    def worth(pod: Object) -> tuple[bool, ...]:
        is_staying = "deletionTimestamp" not in pod["metadata"]
        return is_staying, dig(pod, "status", "podIP") in busy, dig(pod, "status", "phase") == "Running"

    return [pod["metadata"]["name"] for pod in sorted(pods, key=worth, reverse=True)[keep:]]


def _busy_addresses(run: Run, ray_cluster: Object) -> set[str]:
    """The addresses of the Ray nodes that have a running task or a live actor, other than Ray's own."""
    row = rows(run.cluster, kinds.RAY_CLUSTER.name).filter(uid=ray_cluster["metadata"]["uid"]).first()
    if row is None or (head := RelatedObjects(run.cluster, row).ray_api) is None:
        return set()

    def listed(path: str, query: dict[str, str]) -> list[Any]:
        items = dig(request_in_step(run, head, "GET", path, query | _ALL), "data", "result", "result")
        return items if isinstance(items, list) else []

    try:
        actors = [actor for actor in listed(ACTORS, ALIVE) if not is_housekeeping(actor)]
        working = {str(dig(item, "node_id")) for item in listed("/api/v0/tasks", _RUNNING) + actors}
        nodes = listed("/api/v0/nodes", {})
    except KubeError as error:
        run.log(_("Ray did not say which workers are busy, so KubeRay chooses: %(cause)s") % {"cause": error})
        return set()
    return {str(dig(node, "node_ip")) for node in nodes if str(dig(node, "node_id")) in working}
