"""Ray's autoscaler, and what it needs of the groups."""

from collections.abc import Iterator

from console.core.findings import Finding
from console.core.messages import gettext as _
from ray_mgmt.core.manifest_field import ManifestField, error_if
from ray_mgmt.core.ray_manifest import RayManifest, ray_container, starting_pods

_CODE = "autoscaler"
_V2 = "RAY_enable_autoscaler_v2"


def _without_it(ray: RayManifest) -> Iterator[Finding]:
    if ray.autoscaling:
        return
    switch, variable = ray.cluster["enableInTreeAutoscaling"], ray.head_env.named(_V2)
    fix, patch = _("Set enableInTreeAutoscaling to true if it should scale."), switch.set(True) if ray.head else []
    if variable["value"].text in ("1", "true"):
        message = _("%(name)s is set, but autoscaling is off.")
        yield ray.refused((1, 5), ray.head_env.error(_CODE, message, fix, patch, name=_V2))
    elif ray.cluster["autoscalerOptions"] and not switch.given:
        yield ray.cluster["autoscalerOptions"].warning(_CODE, _("Autoscaling is off, so this is unused."), fix, patch)
    for group in (group for group in ray.workers if not switch.given and not group["suspend"]):
        if not starting_pods(group) and group["maxReplicas"].number > 0:
            message = _("This group starts with no pods, and without autoscaling it never gets any.")
            yield group["replicas"].warning("no-scaling", message, fix, patch)
        elif starting_pods(group) < group["maxReplicas"].number < 2**31 - 1:
            message = _("Without autoscaling, this group does not grow towards maxReplicas by itself.")
            yield group["maxReplicas"].info("no-scaling", message, fix, patch)


def _with_it(ray: RayManifest) -> Iterator[Finding]:
    if not ray.autoscaling:
        return
    if (port := ray.head.at("rayStartParams", "port")).spelling not in ("", "6379"):
        message = _("The autoscaler always looks for the head on port 6379. The cluster would run, but never scale.")
        yield port.warning(_CODE, message, _("Keep port 6379, here and in the head's ports."))
    pod = ray.head.at("template", "spec")
    own_mounts = ray.cluster.at("autoscalerOptions", "volumeMounts")
    if (token := pod["automountServiceAccountToken"]).value is False and not own_mounts:
        message = _("The autoscaler needs the head's token to talk to Kubernetes, and would crash without it.")
        yield token.warning(_CODE, message, _("Set it to true."), token.set(True))
    for group in ray.groups:
        resources = ray_container(group)["resources"]
        told = group.at("rayStartParams", "num-cpus").given or group.at("resources", "CPU").given
        if ray_container(group) and not told and not resources.at("limits", "cpu").given:
            request = resources.at("requests", "cpu")
            # Ray 2.41 began to fall back on the request.
            if not request.given or (ray.ray_version and ray.ray_version < (2, 41)):
                message = _("The autoscaler cannot tell how many CPUs this group has, and would crash.")
                fix = _("Give the container a CPU limit, or set num-cpus in rayStartParams.")
                yield error_if(not request.given, resources.at("limits", "cpu").error(_CODE, message, fix))


def _version_two(ray: RayManifest) -> Iterator[Finding]:
    version, variable = ray.cluster.at("autoscalerOptions", "version"), ray.head_env.named(_V2)
    if not ray.autoscaling or not ray.kuberay.since(1, 4):
        return
    if version and variable:
        message, fix = _("autoscalerOptions.version and %(name)s are both set."), _("Remove the variable.")
        yield ray.refused((1, 4), ray.head_env.error(_CODE, message, fix, variable.remove(), name=_V2))
    for policy in (group.at("template", "spec", "restartPolicy") for group in ray.groups):
        if version.text == "v2" and policy.text not in ("", "Never"):
            message = _("Version 2 of the autoscaler needs pods that are not restarted.")
            yield ray.refused((1, 4), policy.error(_CODE, message, _("Write Never."), policy.set("Never")))


def _needs_version_two(ray: RayManifest, field: ManifestField, since: tuple[int, int]) -> Iterator[Finding]:
    version = ray.cluster.at("autoscalerOptions", "version")
    if not ray.autoscaler_v2:
        message, fix = _("Only version 2 of the autoscaler reads this."), _("Set autoscalerOptions.version to v2.")
        yield ray.refused(since, field.error(_CODE, message, fix, version.set("v2") if ray.autoscaling else []))


def _options(ray: RayManifest) -> Iterator[Finding]:
    options = ray.cluster["autoscalerOptions"]
    for timeout in (holder["idleTimeoutSeconds"] for holder in [options, *ray.workers]):
        if timeout.number < 0:
            yield ray.refused((1, 6), timeout.error(_CODE, _("This is negative."), _("Use 0 or more.")))
    for group in ray.workers:
        if group["idleTimeoutSeconds"].given and ray.kuberay.since(1, 6):
            yield from _needs_version_two(ray, group["idleTimeoutSeconds"], (1, 6))
        if group["priority"] and ray.kuberay.since(1, 7):
            yield from _needs_version_two(ray, group["priority"], (1, 7))
            yield from ray.needs_ray((2, 56), _("A group's priority"), (1, 7))
    if ray.kuberay.since(1, 7):
        yield from ray.managed(options["env"], {"KUBERAY_GEN_AUTOSCALER_START_CMD"})


RULES = (_without_it, _with_it, _version_two, _options)
