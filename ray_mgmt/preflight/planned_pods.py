"""The pods that the operator will make, and what the API server says to each in a dry run."""

import copy
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.client import Client
from console.kube.errors import ApiError
from console.kube.objects import Object, dig
from console.kube.pods import NODE_TYPE_LABEL
from console.kube.quantities import parse_quantity
from ray_mgmt.core.kuberay_version import DEFAULT_SUBMITTER
from ray_mgmt.core.manifest_field import ManifestField, error_if
from ray_mgmt.core.ray_manifest import RayManifest, ray_container, starting_pods
from ray_mgmt.preflight.rules.pods import ADDED_VOLUMES

_LONGEST_LABEL = 63
_AUTOSCALER = {bound: {"cpu": "500m", "memory": "512Mi"} for bound in ("requests", "limits")}
# Kubernetes' own admission, which does not depend on who asks. A webhook's may.
_BUILT_IN = re.compile(r"violates PodSecurity|must specify|no PriorityClass|RuntimeClass|usage per|ratio per|per Pod")
_REPORTED_ELSEWHERE = re.compile(r"exceeded quota|status unknown for quota|service ?account|cannot create resource")


@dataclass(frozen=True)
class PlannedPod:
    source: ManifestField
    """Its template, or the job's spec for the default submitter."""
    count: int
    obj: Object

    def amounts(self, bound: str) -> dict[str, Decimal]:
        """Its `requests` or `limits`. A limit with no request counts as the request."""

        def of(container: Object) -> Counter[str]:
            given = dig(container, "resources", "limits", default={}) | dig(container, "resources", bound, default={})
            return Counter({name: parse_quantity(amount) for name, amount in given.items() if amount})

        inits = dig(self.obj, "spec", "initContainers", default=[])
        running = [*self.obj["spec"]["containers"], *(item for item in inits if item.get("restartPolicy") == "Always")]
        total = sum(map(of, running), Counter[str]())
        for container in inits:
            total |= of(container)
        return {name: Decimal(amount) for name, amount in total.items()}


def planned_pods(ray: RayManifest, namespace: str, *, autoscaler: bool = True) -> list[PlannedPod]:
    """Only for an object that has passed its dry run, so that its shape can be trusted."""
    pods, image = [], ray_container(ray.head)["image"].text or "rayproject/ray"
    submitter = {**DEFAULT_SUBMITTER, "image": image}
    for group in ray.groups if ray.makes_cluster else ():
        role = "head" if group is ray.head else "worker"
        pod = _pod(group["template"].value, namespace, pod_labels(ray, group))
        if role == "head" and ray.autoscaling and autoscaler:
            options = ray.cluster["autoscalerOptions"]
            own = {key: options[key].value for key in ("resources", "securityContext") if options[key].given}
            pod["spec"]["containers"].append({"name": "autoscaler", "image": image, "resources": _AUTOSCALER} | own)
        if role == "head" and ray.mode == "SidecarMode":
            pod["spec"]["containers"].append(submitter)
        pods.append(PlannedPod(group["template"], starting_pods(group), pod))
    if ray.job and ray.mode == "K8sJobMode":
        template = ray.submitter.value or {"spec": {"containers": [submitter], "restartPolicy": "Never"}}
        pods.append(PlannedPod(ray.submitter or ray.job, 1, _pod(template, namespace, {})))
    return pods


def role_labels(group: ManifestField) -> dict[str, str]:
    """The labels that the operator gives every head, or every worker."""
    common = {
        "ray.io/is-ray-node": "yes",
        "app.kubernetes.io/name": "kuberay",
        "app.kubernetes.io/created-by": "kuberay-operator",
    }
    if group.key == "headGroupSpec":
        return common | {NODE_TYPE_LABEL: "head", "ray.io/group": "headgroup"}
    return common | {NODE_TYPE_LABEL: "worker"}


def pod_labels(ray: RayManifest, group: ManifestField) -> dict[str, str]:
    """As the operator merges them. A job's or a service's cluster has a random name, which no rule can foresee."""
    given = role_labels(group)
    written = [*group.at("template", "metadata", "labels").entries(), *group["labels"].entries()]
    fixed = {NODE_TYPE_LABEL: given[NODE_TYPE_LABEL], "ray.io/group": group["groupName"].text or "headgroup"}
    if ray.kind == kinds.RAY_CLUSTER.name:
        fixed["ray.io/cluster"] = ray.manifest.name[:_LONGEST_LABEL].rstrip("-.")
        given["ray.io/identifier"] = f"{ray.manifest.name}-{given[NODE_TYPE_LABEL]}"[-_LONGEST_LABEL:].lstrip("-.")
    return given | {label.key: label.text for label in written} | fixed


def without_own_metadata(pod: PlannedPod) -> PlannedPod:
    """The pod without the labels and annotations that its author chose."""
    group = replace(pod.source, path=pod.source.path[:-1])
    labels = role_labels(group) if pod.source.key == "template" else {}
    return replace(pod, obj=pod.obj | {"metadata": pod.obj["metadata"] | {"labels": labels, "annotations": {}}})


def _pod(template: Object, namespace: str, labels: dict[str, str]) -> Object:
    spec = copy.deepcopy(template["spec"])
    mounted = {dig(mount, "name") for item in spec["containers"] for mount in item.get("volumeMounts") or []}
    added = (mounted & ADDED_VOLUMES) - {dig(volume, "name") for volume in spec.get("volumes") or []}
    spec["volumes"] = [*(spec.get("volumes") or []), *({"name": name, "emptyDir": {}} for name in added)]
    metadata = {
        "generateName": "ray-",
        "namespace": namespace,
        "labels": dig(template, "metadata", "labels", default={}) | labels,
        "annotations": dig(template, "metadata", "annotations", default={}),
    }
    return {"apiVersion": "v1", "kind": kinds.POD.name, "metadata": metadata, "spec": spec}


def dry_run_pod(client: Client, pod: PlannedPod) -> tuple[PlannedPod, list[Finding]]:
    """The pod as admission would leave it, with a LimitRange's defaults and a colocation profile's changes."""
    try:
        return replace(pod, obj=client.create(kinds.POD, pod.obj, dry_run=True)), []
    except ApiError as error:
        return pod, list(_refusals(pod, error))


def _refusals(pod: PlannedPod, error: ApiError) -> Iterator[Finding]:
    causes = [cause for cause in error.causes if cause.get("field")] if error.status == 422 else []
    for cause in causes:
        finding = pod.source.error("pod-invalid", _("Kubernetes would reject the pod."), _("Correct this field."))
        field = f"{pod.source.field}.{cause['field']}"
        evidence = cause.get("message", "")[:1000]
        yield replace(finding, field=field, line=pod.source.document.line_of(field), evidence=evidence)
    certain = _BUILT_IN.search(str(error))
    if not causes and (certain or not _REPORTED_ELSEWHERE.search(str(error))):
        message = (
            _("The cluster refuses a pod like the job's submitter.")
            if pod.source.key == "spec"
            else _("The cluster refuses a pod made from this template.")
        )
        finding = pod.source.error("pod-refused", message, _("Change what its answer names, or ask an operator."))
        yield error_if(certain, replace(finding, evidence=re.sub(r'\Apods? "[^"]*" is \w+: ', "", str(error))[:1000]))
