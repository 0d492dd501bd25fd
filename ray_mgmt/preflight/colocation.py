"""Pre-flight for what asks something of Koordinator, however the manifest was written."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db.models import Q

from colocation.core import reclaimed
from colocation.core.amounts import Amounts
from colocation.core.installation import Installation
from colocation.core.qos_classes import GANG_NAME, SCHEDULER
from colocation.profiles.matching import classes_given, matching, profiles_in
from colocation.quotas.actions import LABEL as QUOTA_LABEL
from colocation.quotas.actions import RESOURCE_OF_FIELD, TITLES, Quota, quotas_of
from console.accounts.access import Access
from console.accounts.roles import Role
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds, pods
from console.kube.nested import items_at, mapping_at
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.queries import has_labels, rows
from ray_mgmt.core.manifest_field import ManifestField
from ray_mgmt.core.ray_manifest import RayManifest, ray_container, starting_pods
from ray_mgmt.preflight.planned_pods import planned_pods, pod_labels
from ray_mgmt.preflight.reclaimed_capacity import capacity_for, why_no_capacity


def check_colocation(access: Access, installation: Installation, ray: RayManifest, namespace: str) -> Iterator[Finding]:
    """Only for a manifest that has passed its dry run."""
    in_quotas: defaultdict[str, list[ManifestField]] = defaultdict(list)
    for group in ray.groups if ray.makes_cluster else ():
        template = group["template"]
        labels, scheduler = template.at("metadata", "labels"), template.at("spec", "schedulerName")
        if group is not ray.head and reclaimed.is_reclaimed(template.value):
            yield from _reclaimed(installation, ray, group)
            yield from _outranking(installation, ray, group, namespace)
        if scheduler.text == SCHEDULER and installation.installed and not installation.scheduler:
            message = _("This cluster has no koord-scheduler, so the pods would never be placed.")
            fix = _("Remove the scheduler's name.")
            yield scheduler.error("no-scheduler", message, fix, scheduler.remove())
        requests = [template.at("metadata", "annotations", GANG_NAME), labels[QUOTA_LABEL]]
        for request in (
            filter(None, requests) if scheduler.text != SCHEDULER and not installation.dialect.is_ack else ()
        ):
            message = _("Only koord-scheduler acts on this, and these pods do not name it.")
            fix = _("Set schedulerName, or remove this.")
            yield request.warning("not-enforced", message, fix)
        if labels[QUOTA_LABEL]:
            in_quotas[labels[QUOTA_LABEL].text].append(group)
    for groups in in_quotas.values():
        yield from _quota(access, installation, groups, namespace)
    # A group's own labels reach its pods too.
    for labels in [*(group["labels"] for group in ray.groups), ray.submitter.at("metadata", "labels")]:
        if labels[QUOTA_LABEL] and not _usable_quotas(access, installation, labels[QUOTA_LABEL], namespace):
            yield _quota_missing(labels[QUOTA_LABEL], namespace)
    # In a queue it starts later, when other pods may have gone.
    if (
        ray.makes_cluster
        and not ray.queue
        and any(reclaimed.is_reclaimed(group["template"].value) for group in ray.workers)
    ):
        yield from _head_capacity(installation, ray, namespace)


def _head_capacity(installation: Installation, ray: RayManifest, namespace: str) -> Iterator[Finding]:
    planned = planned_pods(ray, namespace)
    specs = [pod.obj["spec"] for pod in [planned[0], *planned[len(ray.groups) :]]]
    own = rows(installation.cluster, ray.kind).filter(namespace=namespace, name=ray.manifest.name).values("uid")
    clusters = rows(installation.cluster, kinds.RAY_CLUSTER.name).filter(
        Q(uid__in=own) | Q(parent_uid__in=own), namespace=namespace
    )
    present = rows(installation.cluster, kinds.POD.name).filter(
        has_labels({NODE_TYPE_LABEL: "head"}), namespace=namespace
    )
    leaving = set(present.filter(parent_uid__in=clusters.values("uid")).values_list("namespace", "name"))
    if why := why_no_capacity(installation, specs, leaving):
        fix = _("Make it smaller, or ask an operator for room. Until it runs, the workers do nothing.")
        yield ray.head["template"].warning("head-room", "%(why)s", fix, why=why)


def _outranking(
    installation: Installation, ray: RayManifest, group: ManifestField, namespace: str
) -> Iterator[Finding]:
    """Profiles apply in the order of their names, and the last one's class stays."""
    later = {
        name: spec
        for name, spec in profiles_in(installation.cluster, namespace).items()
        if name > reclaimed.PROFILE_NAME
    }
    for name, profile in classes_given(matching(later, pod_labels(ray, group))).items():
        if name != reclaimed.CLASS_NAME:
            message = _("The profile %(profile)s gives these workers the class %(name)s, so they would not yield.")
            fix = _("Ask an operator to add %(label)s to that profile's pod labels.")
            label = f"{reclaimed.LABEL}!={reclaimed.VALUE}"
            yield group["template"].error("reclaimed-outranks", message, fix, profile=profile, name=name, label=label)


def _is_in_gang(group: ManifestField) -> bool:
    return bool(group.at("template", "metadata", "annotations", GANG_NAME))


def _reclaimed(installation: Installation, ray: RayManifest, group: ManifestField) -> Iterator[Finding]:
    spec, switch = group.at("template", "spec").value, group.at("template", "metadata", "labels", reclaimed.LABEL)
    each = Amounts(**pods.requests(spec))
    if not (each.cpu and each.memory):
        yield ray_container(group)["resources"].error(
            "reclaimed-size", _("Workers on reclaimed capacity need a CPU and a memory limit."), _("Give both.")
        )
        return
    capacity = capacity_for(
        installation, each, mapping_at(spec, "nodeSelector"), items_at(spec, "tolerations"), ray.manifest.obj
    )
    if capacity.obstacle:
        yield switch.error(
            "reclaimed-unavailable",
            "%(why)s",
            _("Until then, run this group on ordinary capacity."),
            switch.remove(),
            why=capacity.obstacle,
        )
    elif capacity.workers < starting_pods(group) and not ray.queue:
        message = _("Reclaimed capacity has room for %(fit)d of these %(all)d workers now.")
        fix = _("The others wait until services use less. Smaller workers fit sooner.")
        if _is_in_gang(group):
            fix = _("They are a gang, so none starts until all fit, and nor does the head.")
        yield switch.warning("reclaimed-room", message, fix, fit=capacity.workers, all=starting_pods(group))
    if capacity.loss:
        yield switch.info("reclaimed-loss", "%(loss)s", "", loss=capacity.loss)


def _usable_quotas(access: Access, installation: Installation, label: ManifestField, namespace: str) -> list[Quota]:
    is_operator = access.can(Role.OPERATOR, installation.cluster)
    named = quotas_of(installation.cluster, Q(name=label.text))
    return [item for item in named if is_operator or namespace in (item.namespace, *item.shared_with)]


def _quota_missing(label: ManifestField, namespace: str) -> Finding:
    message = _("There is no elastic quota called “%(name)s” for %(namespace)s.")
    fix = _("Choose another, or ask an operator for one.")
    return label.error("quota-missing", message, fix, name=label.text, namespace=namespace)


def _quota(
    access: Access, installation: Installation, groups: list[ManifestField], namespace: str
) -> Iterator[Finding]:
    label = groups[0].at("template", "metadata", "labels", QUOTA_LABEL)
    is_reclaimed = any(reclaimed.is_reclaimed(group["template"].value) for group in groups)
    if not (usable := _usable_quotas(access, installation, label, namespace)):
        yield _quota_missing(label, namespace)
    elif is_reclaimed and not any(line.resource.startswith("batch_") for line in usable[0].lines):
        message = _(
            "The quota “%(name)s” has no maximum for reclaimed CPU or memory, so it does not count these workers."
        )
        yield label.warning("quota-blind", message, _("An operator can add one."), name=label.text)
    for line in usable[0].lines if usable else ():
        if (asked := sum(_asked(group, line.resource) for group in groups)) > line.max:
            message = _(
                "Its pods ask for more than the quota “%(name)s” ever allows. %(resource)s: %(asked)s, of %(most)s."
            )
            words: dict[str, Any] = {
                "name": label.text,
                "resource": TITLES[line.resource],
                "asked": line.written(asked),
                "most": line.written(line.max),
            }
            if _is_in_gang(groups[0]):
                yield label.error(
                    "quota-exceeded", message, _("They are a gang, so none would start. Ask for less."), **words
                )
            else:
                yield label.warning(
                    "quota-exceeded", message, _("Some will wait until the maximum is raised."), **words
                )


def _asked(group: ManifestField, resource: str) -> float:
    """How much of a quota's resource the group's initial pods request."""
    name, is_reclaimed = resource.removeprefix("batch_"), reclaimed.is_reclaimed(group["template"].value)
    if resource not in RESOURCE_OF_FIELD or (name != "gpus" and is_reclaimed != (name != resource)):
        return 0
    return starting_pods(group) * pods.reserved(group.at("template", "spec").value, RESOURCE_OF_FIELD[name])
