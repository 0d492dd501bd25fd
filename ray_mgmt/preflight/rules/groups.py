"""The head and the worker groups: that they are there, and how many pods they get."""

from collections import defaultdict
from collections.abc import Iterator

from colocation.core.qos_classes import GANG_NAME, GANG_SIZE
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.objects import dig
from ray_mgmt.core.manifest_field import ManifestField, error_if
from ray_mgmt.core.ray_manifest import RayManifest, ray_container, starting_pods


def _has_a_head(ray: RayManifest) -> Iterator[Finding]:
    if ray.is_job and not ray.cluster.given:
        return
    if ray.kind.startswith("Ray") and not isinstance(ray.head.value, dict):
        yield ray.head.error("no-head", _("A Ray cluster needs a head."), _("Add headGroupSpec, with a template."))


def _has_containers(ray: RayManifest) -> Iterator[Finding]:
    for group in ray.groups:
        if not (containers := group.at("template", "spec", "containers")):
            yield containers.error("no-container", _("This group has no container to run Ray in."), _("Add one."))
    if ray.submitter.given and not (containers := ray.submitter.at("spec", "containers")):
        yield containers.error("no-container", _("The submitter has no container."), _("Add one with Ray's image."))


def _has_start_params(ray: RayManifest) -> Iterator[Finding]:
    for params in (group["rayStartParams"] for group in ray.groups):
        if not ray.kuberay.since(1, 4) and dig(params.document.data, *params.path) is None:
            message = _("KubeRay before 1.4 requires this field. The console fills it in; kubectl would be refused.")
            yield params.warning("start-params-missing", message, _("Add rayStartParams: {}."), params.set({}))


def _replicas(ray: RayManifest) -> Iterator[Finding]:
    for group in ray.workers:
        replicas, least, most = group["replicas"], group["minReplicas"], group["maxReplicas"]
        if negative := [bound for bound in (least, most) if bound.number < 0]:
            for bound in negative:
                yield ray.refused((1, 6), bound.error("replicas", _("This is negative."), _("Use 0 or more.")))
        elif most.is_number and least.number > most.number:
            message, fix = _("minReplicas is above maxReplicas."), _("Lower the one, or raise the other.")
            yield ray.refused((1, 6), least.error("replicas", message, fix))
        elif replicas.is_number and not least.number <= replicas.number <= (most.value if most.is_number else 2**31):
            count = int(least.number if replicas.number < least.number else most.number)
            message = _("This is outside minReplicas and maxReplicas, so the group gets %(count)d instead.")
            fix = _("Write %(count)d, or widen the bounds.")
            yield replicas.warning("replicas", message, fix, replicas.set(count), count=count)
        if group["numOfHosts"].is_number and group["numOfHosts"].number < 1:
            message = _("With no host for each replica, the group gets no pods.")
            yield group["numOfHosts"].warning("replicas", message, _("Write 1."), group["numOfHosts"].set(1))


def _suspension(ray: RayManifest) -> Iterator[Finding]:
    for suspend in (group["suspend"] for group in ray.workers if ray.kuberay.since(1, 3)):
        if suspend and ray.autoscaling:
            message = _("A group cannot be suspended under the autoscaler.")
            fix = _("Set its maxReplicas to 0 instead.")
            yield ray.refused((1, 3), suspend.error("group-suspend", message, fix, suspend.remove()))
        elif suspend:
            yield from ray.gated(suspend, "RayJobDeletionPolicy")


def _ray_resources(ray: RayManifest) -> Iterator[Finding]:
    for group in ray.groups if ray.kuberay.since(1, 5) else ():
        resources, params = group["resources"], group["rayStartParams"]
        if resources["limits"] or resources["requests"]:
            message = _("A group's resources are what Ray counts. Limits and requests belong to its container.")
            patch = resources.move(ray_container(group)["resources"])
            yield resources.error("group-resources", message, _("Move them into the container."), patch)
            continue
        for name in ("num-cpus", "num-gpus", "memory", "resources"):
            if resources and params[name]:
                message = _("The group also has a resources field.")
                fix = _("Give all its resources in one of the two.")
                yield ray.refused((1, 5), params[name].error("group-resources", message, fix))
        for amount in resources.entries():
            if amount.text and amount.quantity is None:
                message = _("This is not a quantity, so the operator skips it.")
                yield amount.warning("group-resources", message, _("Write a number, such as 2 or 4Gi."))
        if params["labels"].given:
            message, fix = _("Labels cannot be a start parameter."), _("Put them in the group's labels field.")
            yield ray.refused((1, 5), params["labels"].error("start-param", message, fix))


def _upgrade_strategy(ray: RayManifest) -> Iterator[Finding]:
    strategy = ray.cluster["upgradeStrategy"]
    if ray.kind != kinds.RAY_CLUSTER.name and strategy["type"] and ray.kuberay.since(1, 6):
        message = _("A job's or a service's cluster has no upgrade strategy of its own.")
        yield ray.refused((1, 6), strategy.error("upgrade-strategy", message, _("Remove it."), strategy.remove()))


def _gang_size(ray: RayManifest) -> Iterator[Finding]:
    gangs: defaultdict[str, list[ManifestField]] = defaultdict(list)
    for group in ray.groups if ray.makes_cluster else ():
        if name := group.at("template", "metadata", "annotations", GANG_NAME).text:
            gangs[name].append(group)
    for name, members in gangs.items():
        pods = sum(map(starting_pods, members))
        for size in (group.at("template", "metadata", "annotations", GANG_SIZE) for group in members):
            if pods and (size.quantity or 0) > pods:
                message = _("The gang waits for %(size)s pods, and this gives it %(pods)d, so none would start.")
                fix = _("Write %(pods)d, or add workers.")
                finding = size.error("gang-size", message, fix, size.set(str(pods)), size=size.spelling, pods=pods)
                # The pods of other objects can join a gang, though hardly one that is named after this one.
                yield error_if(name == f"{ray.kind.lower()}-{ray.manifest.name}", finding)


RULES = (
    _has_a_head, _has_containers, _has_start_params, _replicas, _suspension, _ray_resources, _upgrade_strategy,
    _gang_size,
)  # fmt: skip
