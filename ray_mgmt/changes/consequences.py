"""What KubeRay will do with an edit, which is often not what its author expects. Pure."""

from collections.abc import Iterator

from console.core.documents import read_mapping
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.nested import items_at, mapping_at, text_at
from console.kube.objects import Object, dig, pick
from ray_mgmt.changes.pod_drift import fingerprint
from ray_mgmt.core import specs
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.worker_groups import SIZE_KEYS, cluster_spec, desired, groups_by_name, size_of, worker_groups

_SCALE_OPTIONS = ("num_replicas", "autoscaling_config", "max_ongoing_requests", "max_queued_requests")


def consequences(before: Object, after: Object) -> list[Finding]:
    return list((_of_service if before["kind"] == kinds.RAY_SERVICE.name else _of_cluster)(before, after))


def needs_new_cluster(before: Object, after: Object) -> bool:
    """A RayService keeps its cluster only for new sizes, and for groups added at the end."""
    kept = len(worker_groups(before))

    def shape(obj: Object) -> Object:
        clean = clean_manifest(obj)
        groups = [{key: group[key] for key in group.keys() - SIZE_KEYS.values()} for group in worker_groups(clean)]
        return cluster_spec(clean) | {"workerGroupSpecs": groups[:kept]}

    return shape(before) != shape(after)


def is_serving(service: Object) -> bool:
    return bool(dig(service, "status", "activeServiceStatus", "rayClusterName"))


def restarts_applications(before: Object, after: Object) -> bool:
    """Whether the Serve config differs in more than its scale and in whole applications.

    Ray stops a replica before it starts the successor, and also stops one that rejects a new `user_config`.
    """
    (old_options, old), (new_options, new) = _unscaled(before), _unscaled(after)
    kept = old.keys() & new.keys()
    # An application that only gets another name is deleted, and then deployed anew.
    is_exchanged = bool(old.keys() - kept and new.keys() - kept)
    return is_exchanged or old_options != new_options or any(old[name] != new[name] for name in kept)


def _unscaled(service: Object) -> tuple[Object, dict[str, Object]]:
    """The Serve config's own options, and its applications by name."""
    config = read_mapping(text_at(service, "spec", "serveConfigV2")) or {}
    applications = {}
    for application in items_at(config, "applications"):
        deployments = {
            text_at(item, "name"): _unscaled_deployment(item) for item in items_at(application, "deployments")
        }
        changed = {name: options for name, options in deployments.items() if options}
        applications[text_at(application, "name") or "default"] = application | {"deployments": changed}
    return {key: value for key, value in config.items() if key not in ("applications", "target_capacity")}, applications


def _unscaled_deployment(deployment: Object) -> Object:
    # Ray builds the application again for another autoscaling policy.
    policy = pick(mapping_at(deployment, "autoscaling_config"), "policy")
    return {key: value for key, value in deployment.items() if key not in ("name", *_SCALE_OPTIONS)} | policy


def new_sizes(before: Object, after: Object) -> dict[str, dict[str, int]]:
    """By group, the size fields that differ."""
    old, new = groups_by_name(before), groups_by_name(after)
    changes = {name: dict(size_of(new[name]).items() - size_of(old[name]).items()) for name in new if name in old}
    return {name: fields for name, fields in changes.items() if fields}


def _of_service(before: Object, after: Object) -> Iterator[Finding]:
    rebuilt, frozen = needs_new_cluster(before, after), dig(after, "spec", "upgradeStrategy", "type") == "None"
    if rebuilt and frozen:
        message = _("With the upgrade strategy None, the running Ray cluster stays as it is, and no new one is built.")
        yield _finding("not-upgraded", "spec.upgradeStrategy.type", message, Severity.WARNING)
    elif rebuilt:
        message = _(
            "KubeRay builds a second Ray cluster, and moves the traffic once its applications run. "
            "Until then there must be room for both."
        )
        yield _finding("new-cluster", "spec.rayClusterConfig", message, Severity.WARNING)
    elif new_sizes(before, after):
        message = _("KubeRay ignores a change of size alone, so the console scales the running Ray cluster too.")
        yield _finding("scaled-in-place", "spec.rayClusterConfig.workerGroupSpecs", message)
    if dig(before, "spec", "serveConfigV2") != dig(after, "spec", "serveConfigV2") and (frozen or not rebuilt):
        yield _finding(
            "served-in-place", "", _("Ray Serve updates the applications in place, on the same Ray cluster.")
        )
        if is_serving(before) and restarts_applications(before, after):
            message = _("Their replicas may be restarted. If the new config is faulty, they stop answering.")
            yield _finding("replicas-restarted", "spec.serveConfigV2", message, Severity.WARNING)


def _of_cluster(before: Object, after: Object) -> Iterator[Finding]:
    old, new = groups_by_name(before), groups_by_name(after)
    for name in (name for name in old if name not in new):
        message = _("The group %(name)s goes, with its pods and whatever runs on them.") % {"name": name}
        yield _finding("group-removed", "spec.workerGroupSpecs", message, Severity.WARNING)
    for name in (name for name in new if name in old and desired(new[name]) < desired(old[name])):
        message = _("The group %(name)s loses workers: idle ones first, and then busy ones.") % {"name": name}
        yield _finding("scaled-down", "spec.workerGroupSpecs", message, Severity.WARNING)
    if dig(after, "spec", "suspend") and not dig(before, "spec", "suspend"):
        yield _finding(
            "suspended", "spec.suspend", _("Every pod is deleted, with all that runs on it."), Severity.WARNING
        )
    old_head, new_head = (cluster_spec(obj).get("headGroupSpec") or {} for obj in (before, after))
    if _head_service(old_head) != _head_service(new_head):
        message = _("KubeRay never updates the head's Service, so its type and ports stay until it is deleted.")
        yield _finding("service-kept", "spec.headGroupSpec", message, Severity.WARNING)
    pairs = [("headgroup", old_head, new_head), *((name, old[name], new[name]) for name in new if name in old)]
    changed = [name for name, was, becomes in pairs if fingerprint(before, was) != fingerprint(after, becomes)]
    if changed and dig(after, "spec", "upgradeStrategy", "type") == "Recreate":
        message = _("With the upgrade strategy Recreate, every pod is replaced at once.")
        yield _finding("pods-recreated", "spec.upgradeStrategy.type", message, Severity.WARNING)
    elif changed and not dig(before, "spec", "suspend"):
        message = _("Running pods stay as they are until you replace them, from the cluster's page: %(groups)s.")
        yield _finding("pods-kept", "", message % {"groups": ", ".join(changed)})


def _head_service(head: Object) -> Object:
    """The fields that KubeRay builds the head's Service from."""
    container = dig(head, "template", "spec", "containers", 0, default={})
    ports = [pick(port, "name", "containerPort") for _path, port in specs.entries(container, "ports", "")]
    return {"type": head.get("serviceType") or "ClusterIP", "service": head.get("headService"), "ports": ports}


def _finding(code: str, field: str, message: str, severity: Severity = Severity.INFO) -> Finding:
    return Finding(code=code, field=field, message=message, severity=severity)
