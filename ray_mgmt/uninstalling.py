"""When KubeRay is uninstalled, its Ray objects go as if each were deleted by itself: logs saved, companions removed."""

from addons.catalog.kuberay import KUBERAY
from addons.uninstall import CLEANUPS, Cleanup, Workload
from console.kube.client import Client
from console.kube.objects import pick
from ray_mgmt.companions import Neighbourhood, companions
from ray_mgmt.deletion import neighbourhood
from ray_mgmt.history.saving import wait_for_logs
from ray_mgmt.manifests import ALLOWED
from ray_mgmt.workloads import BY_KIND


def _companions(client: Client, workloads: list[Workload]) -> list[Workload]:
    """Every Ray object goes, so what only Ray objects share goes too."""
    found = []
    for namespace in sorted({workload.namespace for workload in workloads}):
        around = neighbourhood(client, namespace)
        leaving = [user for user in around.users if user["kind"] in BY_KIND]
        staying = Neighbourhood(around.candidates, [user for user in around.users if user["kind"] not in BY_KIND])
        ray_clusters = {obj["metadata"]["name"] for obj in leaving if obj["kind"] == "RayCluster"}
        going = {item.uid for obj in leaving for item in companions(obj, ray_clusters, staying) if item.goes}
        found += [
            Workload(ALLOWED[item["kind"]], owned=False, held=False, **pick(meta, "namespace", "name", "uid"))
            for item in around.candidates
            if (meta := item["metadata"])["uid"] in going
        ]
    return found


CLEANUPS[KUBERAY.name] = Cleanup(before_deleting=wait_for_logs, companions=_companions)
