"""What makes a pod invalid. The API server takes any template in a Ray object, and refuses only its pods."""

import re
from collections.abc import Iterator

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.names import LABEL
from ray_mgmt.core.kuberay_version import SUBMITTER_CONTAINER
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.ray_manifest import RayManifest, containers, repeated_fields
from ray_mgmt.preflight.rules.schema import not_a_choice

_PORT_NAME = re.compile(r"\A(?=.{1,15}\Z)(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*\Z")
_CHOICES = {
    "imagePullPolicy": ("Always", "IfNotPresent", "Never"),
    "restartPolicy": ("Always", "OnFailure", "Never"),
}
_OPERATORS, _EFFECTS = ("Equal", "Exists"), ("NoSchedule", "PreferNoSchedule", "NoExecute")
# The operator adds these volumes to Ray's pods, so another container may mount them.
ADDED_VOLUMES = {"shared-mem", "ray-logs", "ray-tls", "ray-token", "gcs-storage"}
_MEMORY_SLIP = re.compile(r"([\d.]+) ?([kmgt])(?:i?b|i)?", re.IGNORECASE)


def _names(ray: RayManifest) -> Iterator[Finding]:
    for template in ray.templates:
        for items in (containers(template), list(template.at("spec", "volumes"))):
            for name in (item["name"] for item in items):
                if isinstance(name.value, str) and not LABEL.match(name.text):
                    fix = _("Use up to 63 lower-case letters, digits and hyphens.")
                    yield name.error("pod-invalid", _("Kubernetes would reject a pod with this name in it."), fix)
            for name in repeated_fields(item["name"] for item in items):
                yield name.error("pod-invalid", _("This name is used twice in the pod."), _("Choose another name."))
        for container in containers(template):
            names = [port["name"] for port in container["ports"]]
            for name in [
                *(name for name in names if name.text and not _PORT_NAME.match(name.text)),
                *repeated_fields(names),
            ]:
                fix = _("Give each port its own name, of up to 15 lower-case letters, digits and hyphens.")
                yield name.error("pod-invalid", _("Kubernetes would reject a pod with this port name."), fix)


def _added_containers(ray: RayManifest) -> Iterator[Finding]:
    added = {"autoscaler": ray.autoscaling, SUBMITTER_CONTAINER: ray.mode == "SidecarMode"}
    taken = [item["name"] for item in containers(ray.head["template"]) if added.get(item["name"].text)]
    for name in taken:
        yield name.error("pod-invalid", _("The operator adds a container of this name."), _("Choose another name."))
    for group in ray.workers:
        if own := group.at("template", "spec", "initContainers").named("wait-gcs-ready"):
            message = _("The operator adds a container of this name, unless ENABLE_INIT_CONTAINER_INJECTION is false.")
            yield own["name"].warning("pod-invalid", message, _("Remove it, or every worker is rejected."))


def _choices(ray: RayManifest) -> Iterator[Finding]:
    for template in ray.templates:
        for field in [
            template.at("spec", "restartPolicy"),
            *(item["imagePullPolicy"] for item in containers(template)),
        ]:
            if field.text and field.text not in _CHOICES[field.key]:
                yield not_a_choice("pod-invalid", field, _CHOICES[field.key])


def _tolerations(ray: RayManifest) -> Iterator[Finding]:
    for toleration in (item for template in ray.templates for item in template.at("spec", "tolerations")):
        operator, value, effect = (toleration[key] for key in ("operator", "value", "effect"))
        if operator.text not in ("", "Lt", "Gt", *_OPERATORS):
            yield not_a_choice("pod-invalid", operator, _OPERATORS)
        elif operator.text == "Exists" and value:
            message = _("Kubernetes would reject a pod whose toleration has both Exists and a value.")
            yield value.error("pod-invalid", message, _("Remove the value, or write Equal."), value.remove())
        if effect.text not in ("", *_EFFECTS):
            yield not_a_choice("pod-invalid", effect, _EFFECTS)


def _mounts(ray: RayManifest) -> Iterator[Finding]:
    for template in ray.templates:
        volumes = {volume["name"].text for volume in template.at("spec", "volumes")} | ADDED_VOLUMES
        is_head = ray.autoscaling and template.path == ray.head["template"].path
        for container in [*containers(template), *[ray.cluster["autoscalerOptions"]] * is_head]:
            for name in (mount["name"] for mount in container["volumeMounts"]):
                if name.text and name.text not in volumes:
                    message = _("This pod has no volume called “%(name)s”, so Kubernetes would reject it.")
                    fix = _("Add it to the volumes of this template; each group has its own.")
                    yield name.error("volume-missing", message, fix, name=name.text)
            for path in repeated_fields(mount["mountPath"] for mount in container["volumeMounts"]):
                yield path.error("pod-invalid", _("Two volumes are mounted at this path."), _("Choose another path."))


def _variables(ray: RayManifest) -> Iterator[Finding]:
    for variable in (item for template in ray.templates for one in containers(template) for item in one["env"]):
        if variable["value"] and variable["valueFrom"].given:
            yield variable.error(
                "pod-invalid", _("A variable cannot have value and valueFrom."), _("Keep one of them.")
            )


def _resources(ray: RayManifest) -> Iterator[Finding]:
    holders = [container for template in ray.templates for container in containers(template)]
    for resources in (holder["resources"] for holder in [*holders, ray.cluster["autoscalerOptions"]]):
        for amount in [*resources["requests"].entries(), *resources["limits"].entries()]:
            yield from _amount(amount, resources)
        for request in resources["requests"].entries():
            limit = resources["limits"][request.key]
            if request.quantity is None or (limit.given and limit.quantity is None):
                continue
            if "/" in request.key and "kubernetes.io/" not in request.key and request.quantity != limit.quantity:
                message = _("A request for %(name)s needs a limit of the same amount, or the pod is rejected.")
                patch = [] if limit.given else limit.set(request.value)
                yield request.error("resources", message, _("Make the two equal."), patch, name=request.key)
            elif limit.quantity is not None and request.quantity > limit.quantity:
                message = _("This request is above its limit, %(limit)s, so Kubernetes would reject the pod.")
                fix = _("Lower the request, or raise the limit.")
                yield request.error("resources", message, fix, limit=limit.spelling)


def _amount(amount: ManifestField, resources: ManifestField) -> Iterator[Finding]:
    name, quantity = amount.key, amount.quantity
    slip = _MEMORY_SLIP.fullmatch(amount.text) if name != "cpu" else None
    patch = amount.set(f"{slip[1]}{slip[2].upper()}i") if slip else []
    if "/" not in name and name not in ("cpu", "memory", "ephemeral-storage") and not name.startswith("hugepages-"):
        meant = "nvidia.com/gpu" if name.lower() in ("gpu", "gpus") else name.lower().removesuffix("s")
        known = meant in ("cpu", "memory", "nvidia.com/gpu")
        patch = amount.move(resources.at(amount.path[-2], meant)) if known else []
        fix = _("Use cpu, memory, or a device's full name, such as nvidia.com/gpu.")
        yield amount.error("resources", _("Kubernetes has no resource of this name."), fix, patch)
    elif amount.given and (quantity is None or quantity < 0):
        yield amount.error("invalid", _("This is not a quantity."), _("Write it as in 500m, 2 or 4Gi."), patch)
    elif quantity and name == "memory" and quantity < 10**6:
        message = _("This is less than a megabyte: a bare number counts bytes, and m means thousandths.")
        yield amount.error("resources", message, _("Write Mi or Gi."), patch)
    elif quantity and name.endswith("/gpu") and quantity % 1:
        fix = _("Ask for a whole one. Ray's tasks can share it, with a fraction in num_gpus.")
        yield amount.error("resources", _("Kubernetes gives out only whole GPUs."), fix)
    elif isinstance(amount.value, float) and not amount.value.is_integer():
        message = _("Unlike a pod, a Ray object takes a fraction only as text.")
        yield amount.error("invalid", message, _("Put it in quotes."), amount.set(amount.spelling))


def _best_effort(ray: RayManifest) -> Iterator[Finding]:
    for template in ray.templates:
        labels, priority = template.at("metadata", "labels"), template.at("spec", "priorityClassName")
        chosen = priority.text not in ("", "koord-prod") or labels["koordinator.sh/priority-class"]
        if labels["koordinator.sh/qosClass"].text == "BE" and not chosen:
            message = _("Koordinator denies a BE pod that has no fitting priority class, unless a profile adds one.")
            fix = _("Add the label koordinator.sh/priority-class: koord-batch, which displaces no other pod.")
            patch = labels["koordinator.sh/priority-class"].set("koord-batch")
            yield labels.warning("koordinator-priority", message, fix, patch)


RULES = (_names, _added_containers, _choices, _tolerations, _mounts, _variables, _resources, _best_effort)
