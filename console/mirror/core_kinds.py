"""Kubernetes' own kinds, cut down to what pages show. Pods lose their environment, which may hold secrets."""

import re

from console.kube import kinds, pods
from console.kube.objects import Object, dig, holds, pick, rollout
from console.kube.pods import NODE_TYPE_LABEL
from console.kube.quantities import parse_quantity
from console.kube.releases import RELEASE_NAME, RELEASE_NAMESPACE
from console.mirror.registry import Projection, Watched, watch
from console.mirror.summaries import ControllerSummary, EventSummary, NodeSummary, PodSummary, ServiceSummary


def _name_only(obj: Object) -> Projection:
    return Projection()


def _namespace(obj: Object) -> Projection:
    return Projection(dig(obj, "status", "phase", default=""))


def _node(node: Object) -> Projection:
    allocatable = dig(node, "status", "allocatable", default={})
    addresses = {item["type"]: item["address"] for item in dig(node, "status", "addresses", default=[])}
    status = "Ready" if holds(node, "Ready") else "NotReady"
    offered = {name: int(parse_quantity(allocatable[name])) for name in filter(pods.is_gpu, allocatable)}
    gpus = sum(offered.values())
    return Projection(
        f"{status},SchedulingDisabled" if dig(node, "spec", "unschedulable") else status,
        NodeSummary(
            version=dig(node, "status", "nodeInfo", "kubeletVersion", default=""),
            internal_ip=addresses.get("InternalIP", ""),
            external_ip=addresses.get("ExternalIP", ""),
            cpu=allocatable.get("cpu", "0"),
            memory=allocatable.get("memory", "0"),
            taints=dig(node, "spec", "taints", default=[]),
            gpus=str(gpus),
            gpu_resources={name: count for name, count in offered.items() if count},
        ).as_json(),
        size={name: float(parse_quantity(allocatable.get(name, 0))) for name in ("cpu", "memory")}
        | {"gpu": float(gpus)},
    )


def _pod(pod: Object) -> Projection:
    statuses = dig(pod, "status", "containerStatuses", default=[])
    containers = pods.containers_main_first(pod)
    trouble, phase = pods.trouble(pod), dig(pod, "status", "phase", default="Pending")
    node = dig(pod, "spec", "nodeName", default="")
    requests = pods.requests(pod.get("spec") or {}) | {"gpu": pods.gpus(pod.get("spec") or {})}
    return Projection(
        pods.display_status(pod),
        PodSummary(
            phase=phase,
            ready=holds(pod, "Ready"),
            ready_containers=f"{sum(bool(item.get('ready')) for item in statuses)}/{len(containers)}",
            restarts=sum(item.get("restartCount", 0) for item in statuses),
            ip=dig(pod, "status", "podIP", default=""),
            node=node,
            containers=[item["name"] for item in [*containers, *dig(pod, "spec", "initContainers", default=[])]],
            started={
                item["name"]: item.get("restartCount", 0)
                for item in pods.container_statuses(pod)
                if "waiting" not in item.get("state", {}) or item.get("lastState")
            },
            finished=[item["name"] for item in pods.container_statuses(pod) if "running" not in item.get("state", {})],
            requests=requests,
            gpu_resources=_gpu_resources(pod.get("spec") or {}) if requests["gpu"] else {},
            trouble={"reason": trouble.reason, "evidence": trouble.evidence} if trouble else None,
        ).as_json(),
        ({"containers": [_container(item) for item in containers]} if _is_ray_pod(pod) else {})
        | _status_for_diagnosis(pod),
        node=node,
        size={} if phase in {"Succeeded", "Failed"} else requests,
    )


def _gpu_resources(spec: Object) -> dict[str, int]:
    return {name: int(pods.reserved(spec, name)) for name in sorted(filter(pods.is_gpu, pods.resource_names(spec)))}


def _status_for_diagnosis(pod: Object) -> Object:
    """What a diagnosis reads. For a pod that is not Ray's, it is kept only while the pod is not ready."""
    status, spec = pod.get("status") or {}, pod.get("spec") or {}
    if not _is_ray_pod(pod) and (holds(pod, "Ready") or status.get("phase") == "Succeeded"):
        return {}
    kept = pick(status, "phase", "reason", "message", "conditions")
    for key in status.keys() & {"initContainerStatuses", "containerStatuses"}:
        kept[key] = [pick(item, "name", "image", "ready", "restartCount", "state", "lastState") for item in status[key]]
    waiting = [item for item in spec.get("initContainers") or [] if item["name"] == "wait-gcs-ready"]
    address = re.search(r"--address (\S+):", " ".join(dig(waiting, 0, "args", default=[])))
    return {"status": kept, "scheduler": spec.get("schedulerName", ""), "head_address": address[1] if address else ""}


def _is_ray_pod(pod: Object) -> bool:
    return NODE_TYPE_LABEL in dig(pod, "metadata", "labels", default={})


def _container(container: Object) -> Object:
    return {
        "name": container["name"],
        "image": container.get("image", ""),
        "resources": container.get("resources") or {},
        "env": pods.env_digests(container),
    }


def _service(service: Object) -> Projection:
    spec = service.get("spec") or {}
    ports = spec.get("ports", [])
    balancers = dig(service, "status", "loadBalancer", "ingress", default=[])
    external = [*(item.get("ip") or item.get("hostname") for item in balancers), *spec.get("externalIPs", [])]
    return Projection(
        summary=ServiceSummary(
            type=spec.get("type", "ClusterIP"),
            cluster_ip=spec.get("clusterIP", ""),
            external_ips=[address for address in external if address],
            ports=[_port(port) for port in ports],
            node_ports={str(port.get("targetPort")): port["nodePort"] for port in ports if "nodePort" in port},
            selector=spec.get("selector") or {},
        ).as_json()
    )


def _port(port: Object) -> str:
    numbers = ":".join(str(port[key]) for key in ("port", "nodePort") if key in port)
    return f"{numbers}/{port.get('protocol', 'TCP')}"


def _event(event: Object) -> Projection:
    involved = event.get("involvedObject") or {}
    seen = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return Projection(
        event.get("type") or "Normal",
        EventSummary(
            reason=event.get("reason", ""),
            message=(event.get("message") or "")[:2000],
            object=f"{involved.get('kind')}/{involved.get('name')}",
            count=dig(event, "series", "count") or event.get("count") or 1,
            last_seen=seen or event["metadata"]["creationTimestamp"],
        ).as_json(),
        parent_uid=involved.get("uid", ""),
    )


def _controller(obj: Object) -> Projection:
    """A Deployment or a DaemonSet."""
    progress, annotations = rollout(obj), dig(obj, "metadata", "annotations", default={})
    return Projection(
        ("Ready" if progress.desired else "Idle") if progress.done() else "NotReady",
        ControllerSummary(
            wanted=progress.desired,
            ready=progress.ready,
            selector=dig(obj, "spec", "selector", "matchLabels", default={}),
            images=[item.get("image") for item in dig(obj, "spec", "template", "spec", "containers")],
            release=annotations.get(RELEASE_NAME, ""),
            release_namespace=annotations.get(RELEASE_NAMESPACE, ""),
        ).as_json(),
    )


def watch_kinds() -> None:
    watch(Watched(kinds.CRD, _name_only, metadata_only=True))
    watch(Watched(kinds.NAMESPACE, _namespace))
    watch(Watched(kinds.NODE, _node, writes_per_second=2))
    watch(Watched(kinds.POD, _pod, writes_per_second=4))
    watch(Watched(kinds.SERVICE, _service))
    watch(Watched(kinds.EVENT, _event, writes_per_second=4))
    watch(Watched(kinds.DEPLOYMENT, _controller))
    watch(Watched(kinds.DAEMON_SET, _controller))
    # Only the labels of Helm's records, which give each release's revisions and their states.
    watch(Watched(kinds.SECRET, _name_only, selector="owner=helm", metadata_only=True))
