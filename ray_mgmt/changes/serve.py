"""A RayService's applications, endpoint and upgrade, from the mirror."""

from dataclasses import dataclass

from console.core.documents import read_documents
from console.core.problems import Refused
from console.kube import kinds
from console.kube.objects import Object, dig
from console.mirror.models import MirroredObject
from console.mirror.summaries import PodSummary, ServiceSummary
from ray_mgmt.core import specs
from ray_mgmt.core.related_objects import RelatedObjects
from ray_mgmt.objects.queries import RayObject


@dataclass(frozen=True)
class Deployment:
    name: str
    status: str
    message: str


@dataclass(frozen=True)
class Application:
    name: str
    status: str
    message: str
    route_prefix: str | None
    deployments: list[Deployment]


@dataclass(frozen=True)
class Upgrade:
    stage: str
    """`pods`, `applications`, `traffic` or `cleanup`."""
    old_cluster: str
    new_cluster: str
    pods: int
    ready_pods: int
    applications: list[Application]
    traffic_percent: int | None

    @property
    def running_applications(self) -> int:
        return sum(application.status == "RUNNING" for application in self.applications)


@dataclass(frozen=True)
class Endpoint:
    service: str
    port: int
    url: str
    external_urls: list[str]
    node_port: int | None


@dataclass(frozen=True)
class Serving:
    applications: list[Application]
    endpoint: Endpoint | None
    upgrade: Upgrade | None


def serving_of(ray: RayObject) -> Serving:
    """A service's state, with messages masked for viewers, since an error can quote the Serve config."""
    service, shown = ray.row.body, ray.manifest
    active, pending = (dig(shown, "status", f"{which}ServiceStatus", default={}) for which in ("active", "pending"))
    first_start = not active.get("rayClusterName")
    return Serving(
        _applications(service, pending if first_start else active),
        next(filter(None, map(_endpoint, _own_services(ray))), None),
        None if first_start else _upgrade(ray, active, pending),
    )


def _applications(service: Object, status: Object) -> list[Application]:
    prefixes = _route_prefixes(service)
    return [
        Application(
            name,
            application.get("status", ""),
            application.get("message", ""),
            prefixes.get(name),
            [
                Deployment(deployment, state.get("status", ""), state.get("message", ""))
                for deployment, state in sorted(dig(application, "serveDeploymentStatuses", default={}).items())
            ],
        )
        for name, application in sorted(dig(status, "applicationStatuses", default={}).items())
    ]


def _route_prefixes(service: Object) -> dict[str, str | None]:
    try:
        config = [document.data for document in read_documents(dig(service, "spec", "serveConfigV2", default=""))]
    except Refused:
        return {}
    written = specs.entries(config[0], "applications", "") if config and isinstance(config[0], dict) else []
    prefixes = {str(item.get("name", "default")): item.get("route_prefix", "/") for _path, item in written}
    return {name: prefix if isinstance(prefix, str) else None for name, prefix in prefixes.items()}


def _own_services(related: RelatedObjects) -> list[MirroredObject]:
    """The RayService's own first. Under an incremental upgrade, each of its clusters has one instead."""
    owners = [related.row.uid, *([related.ray_cluster.uid] if related.ray_cluster else [])]
    return [service for owner in owners for service in related.services if service.parent_uid == owner]


def _endpoint(service: MirroredObject) -> Endpoint | None:
    summary = ServiceSummary.of(service)
    if "ray.io/serve" not in summary.selector or not summary.ports:
        return None
    port, _colon, node_port = summary.ports[0].partition("/")[0].partition(":")
    hosts = [f"[{host}]" if ":" in host else host for host in summary.external_ips]
    return Endpoint(
        service.name,
        int(port),
        f"http://{service.name}.{service.namespace}.svc:{port}",
        [f"http://{host}:{port}" for host in hosts],
        int(node_port) if node_port else None,
    )


def _upgrade(related: RelatedObjects, active: Object, pending: Object) -> Upgrade | None:
    clusters = {row.name: row for row in related.members if row.kind == kinds.RAY_CLUSTER.name}
    old, new, status = active["rayClusterName"], pending.get("rayClusterName"), pending
    if not new:
        # The operator keeps the old cluster for a while, for the requests that it still has.
        serving = clusters.get(old)
        retired = [
            name for name, row in clusters.items() if serving and name != old and row.created_at <= serving.created_at
        ]
        if not retired:
            return None
        old, new, status = retired[0], old, active
    pods = [pod for pod in related.pods if new in clusters and pod.parent_uid == clusters[new].uid]
    ready, applications = sum(PodSummary.of(pod).ready for pod in pods), _applications(related.row.body, status)
    if status is active:
        stage = "cleanup"
    elif not applications:
        stage = "applications" if pods and ready == len(pods) else "pods"
    else:
        stage = "traffic" if all(application.status == "RUNNING" for application in applications) else "applications"
    return Upgrade(stage, old, new, len(pods), ready, applications, status.get("trafficRoutedPercent"))
