"""Changing what running pods may use, without a restart: by Kubernetes' own resize, or by ACK's Cgroups kind."""

import copy
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any, NamedTuple, TypedDict

from django_stubs_ext import StrOrPromise
from rest_framework import serializers

from addons.planning.diffs import diff
from colocation.core import fields, kinds, objects
from colocation.core.amounts import RESOURCES, Amounts, as_quantity, number
from colocation.core.installation import Installation
from colocation.core.nodes import Node
from colocation.core.pages import url_of
from colocation.core.proposals import Preview, Proposal, refuse_errors
from colocation.workloads.resize_refusals import refusal_of_resize
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, asking_cluster, refusal
from console.kube.client import FIELD_MANAGER, Client
from console.kube.errors import ApiError
from console.kube.kinds import DEPLOYMENT, NODE, POD
from console.kube.nested import items_at, made_at, put
from console.kube.objects import Object, condition, dig, merged
from console.kube.pods import NODE_TYPE_LABEL, reserved
from console.kube.quantities import minor_version
from console.kube.selectors import Selector
from console.mirror.queries import rows
from console.operations.actions import start
from console.operations.procedures import Procedure, Step
from console.operations.run import Run, StepFailed
from console.web.forms.serializers import LabelField, Schema

FIRST_KUBERNETES = (1, 33)
MOST_PODS = 100
_DISK = {
    "read_bps": "device_read_bps",
    "write_bps": "device_write_bps",
    "read_iops": "device_read_iops",
    "write_iops": "device_write_iops",
}
Values = Mapping[str, Any]


class ResizeParams(TypedDict):
    container: str
    resources: Object
    pods: dict[str, str]
    """UIDs by name."""


class ResizeMemo(TypedDict, total=False):
    before: dict[str, Object | None]
    """The container's resources in each pod."""


ResizeRun = Run[ResizeParams, ResizeMemo]


def _rate(label: StrOrPromise) -> serializers.IntegerField:
    return serializers.IntegerField(label=label, required=False, min_value=0, max_value=2**53)


class ResizeSchema(Schema):
    """What is left out stays as it is. Requests are for open source, and the disk is for ACK."""

    namespace = LabelField(label=gettext_lazy("Namespace"))
    kind = serializers.ChoiceField([POD.name, DEPLOYMENT.name], label=gettext_lazy("Kind"), default=POD.name)
    name = fields.name_field(gettext_lazy("Name"))
    container = LabelField(
        label=gettext_lazy("Container"), required=False, allow_blank=True, help_text=gettext_lazy("The first if empty.")
    )
    cpu_request = fields.cpu_field(gettext_lazy("CPU request"))
    cpu_limit = fields.cpu_field(gettext_lazy("CPU limit"))
    memory_request = fields.memory_field(gettext_lazy("Memory request"))
    memory_limit = fields.memory_field(gettext_lazy("Memory limit"))
    device = serializers.RegexField(
        r"\A/dev/[\w/-]{1,100}\Z",
        label=gettext_lazy("Disk"),
        required=False,
        allow_blank=True,
        style={"placeholder": "/dev/vda"},
    )
    read_bps = _rate(gettext_lazy("Bytes read a second"))
    write_bps = _rate(gettext_lazy("Bytes written a second"))
    read_iops = _rate(gettext_lazy("Reads a second"))
    write_iops = _rate(gettext_lazy("Writes a second"))


def propose(access: Access, koordinator: Installation, given: Values) -> Proposal:
    access.require(Role.OPERATOR, koordinator.cluster)
    values, on_ack = {key: value for key, value in given.items() if value != ""}, koordinator.dialect.is_ack
    if not on_ack and minor_version(koordinator.cluster.version) < FIRST_KUBERNETES:
        raise Conflict(_("Resizing a running pod needs Kubernetes 1.33 or later."))
    refuse_errors(list(_objections(values, on_ack=on_ack)))
    with asking_cluster(), client_for(koordinator.cluster) as client:
        pods = _running_pods(client, values)
        names = [item["name"] for item in pods[0]["spec"]["containers"]]
        if (container := values.get("container", names[0])) not in names:
            message = _("Choose one of %(allowed)s.") % {"allowed": ", ".join(names)}
            raise refusal("container", message)
        values["container"] = container
        return (
            _by_cgroups(access, koordinator, values) if on_ack else _in_place(access, koordinator, client, pods, values)
        )


class Size(NamedTuple):
    """One container's quantities, each empty if it is not set."""

    container: str
    cpu_request: str
    cpu_limit: str
    memory_request: str
    memory_limit: str


def present_sizes(access: Access, cluster: Cluster, values: Values) -> list[tuple[Size, int]]:
    """The containers' sizes, each with its number of pods. It reads the pods, since a resize changes no template."""
    access.require(Role.OPERATOR, cluster)
    with asking_cluster(), client_for(cluster) as client:
        containers = [item for pod in _running_pods(client, values) for item in pod["spec"]["containers"]]
    paths = [(bound, name) for name in RESOURCES for bound in ("requests", "limits")]
    sizes = (Size(item["name"], *(dig(item, "resources", *path, default="") for path in paths)) for item in containers)
    return list(Counter(sizes).items())


def _objections(values: Values, *, on_ack: bool) -> Iterator[Finding]:
    requests, limits = ([f"{name}_{bound}" for name in RESOURCES] for bound in ("request", "limit"))
    if not values.keys() & {*requests, *limits, *_DISK}:
        yield Finding(code="required", field="cpu_limit", message=_("Give at least one new amount."))
    for field in values.keys() & (requests if on_ack else _DISK):
        message = _("ACK changes only limits.") if on_ack else _("Only ACK limits a running pod's disk.")
        yield Finding(code="unavailable", field=field, message=message)
    if on_ack and values.keys() & _DISK and "device" not in values:
        yield Finding(code="required", field="device", message=_("Name the disk that these limits are for."))


def _running_pods(client: Client, values: Values) -> list[Object]:
    found = client.find(POD if values["kind"] == POD.name else DEPLOYMENT, values["namespace"], values["name"])
    pods = [found] if found else []
    if found and values["kind"] == DEPLOYMENT.name:
        own = re.compile(re.escape(values["name"]) + r"-[a-z0-9]+")
        listed = client.list(POD, values["namespace"], selector=str(Selector.of(found["spec"]["selector"])))
        pods = [pod for pod in listed if own.fullmatch(dig(pod, "metadata", "ownerReferences", 0, "name", default=""))]
    pods = [
        pod for pod in pods if dig(pod, "status", "phase") == "Running" and "deletionTimestamp" not in pod["metadata"]
    ]
    if not 0 < len(pods) <= MOST_PODS:
        message = (
            _("It has more than %(most)d pods. Change its template instead.")
            if pods
            else _("No running pod has or belongs to this name.")
        )
        raise refusal("name", message % {"most": MOST_PODS}, "not-running")
    return pods


def _by_cgroups(access: Access, koordinator: Installation, values: Values) -> Proposal:
    def edit(spec: Object) -> list[Finding]:
        holder = made_at(spec, values["kind"].lower())
        containers = {item.get("name"): item for item in items_at(holder, "containers")}
        container = containers.setdefault(values["container"], {"name": values["container"]})
        container |= {name: values[f"{name}_limit"] for name in RESOURCES if f"{name}_limit" in values}
        for field in values.keys() & _DISK:
            others = [
                item for item in items_at(container, "blkio", _DISK[field]) if item.get("device") != values["device"]
            ]
            put(
                container, ("blkio", _DISK[field]), [*others, {"device": values["device"], "value": str(values[field])}]
            )
        holder |= {"name": values["name"], "namespace": values["namespace"], "containers": list(containers.values())}
        message = _(
            "ACK changes the cgroups and not the pods' spec. Delete the Cgroups object when it is no longer needed."
        )
        return [Finding(code="temporary", severity=Severity.INFO, message=message)]

    target = objects.Target(kinds.CGROUPS, values["namespace"], f"{values['kind'].lower()}-{values['name']}"[:253])
    return objects.propose(
        access,
        koordinator.cluster,
        target,
        edit,
        link=url_of(koordinator, "colocation-workloads"),
        audited=dict(values),
    )


def _in_place(
    access: Access, koordinator: Installation, client: Client, pods: list[Object], values: Values
) -> Proposal:
    resources: Object = {}
    for name in RESOURCES:
        for bound in ("request", "limit"):
            put(resources, (f"{bound}s", name), values.get(f"{name}_{bound}"))
    refuse_errors(
        [finding for pod in pods for finding in _too_large(koordinator.cluster, pod, values["container"], resources)][
            :1
        ]
    )
    try:
        for pod in pods:
            _resize(client, pod, values["container"], resources, dry_run=True)
    except ApiError as error:
        raise refusal_of_resize(error) from error
    before = {
        pod["metadata"]["name"]: dig(_container(pod, "spec", values["container"]), "resources", default={})
        for pod in pods
    }
    after = {name: merged(held, resources) for name, held in before.items()}
    params: ResizeParams = {
        "container": values["container"],
        "resources": resources,
        "pods": {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in pods},
    }
    return Proposal(
        Preview([*_warnings(pods[0], values), *_irreversible(before, resources)], diff(before, after)),
        lambda: start(
            access,
            RESIZE,
            koordinator.cluster,
            role=Role.OPERATOR,
            namespace=values["namespace"],
            target="{namespace}/{kind}/{name}".format(**values),
            title=_("Resize %(kind)s %(name)s") % values,
            params=params,
            before=before,
            after=resources,
        ),
    )


def _allocatable(cluster: Cluster, pod: Object) -> Amounts:
    """The allocatable resources of the pod's node. Zero if the mirror lacks that node."""
    row = rows(cluster, NODE.name).filter(name=pod["spec"].get("nodeName", "")).first()
    return Node(row).allocatable if row else Amounts()


def _too_large(cluster: Cluster, pod: Object, container: str, resources: Object) -> Iterator[Finding]:
    resized, most = copy.deepcopy(pod), _allocatable(cluster, pod)
    target = _container(resized, "spec", container)
    target["resources"] = merged(target.get("resources") or {}, resources)
    for name in RESOURCES:
        if most and reserved(resized["spec"], name) > max(most[name], reserved(pod["spec"], name)):
            message = _("The pod would request more than its node, %(node)s, has in all: %(amount)s.")
            facts = {"node": pod["spec"]["nodeName"], "amount": as_quantity(name, most[name])}
            field = f"{name}_request" if dig(resources, "requests", name) else f"{name}_limit"
            yield Finding(code="node-too-small", field=field, message=message % facts)


def _irreversible(before: Mapping[str, Object], resources: Object) -> Iterator[Finding]:
    if any(_added(held, resources, "limits") for held in before.values()):
        message = _("Kubernetes cannot take a limit off a running pod again. A new one is therefore set last.")
        yield Finding(code="new-limit", severity=Severity.WARNING, message=message)


def _added(before: Object | None, after: Object | None, bound: str) -> list[str]:
    return [name for name in RESOURCES if dig(after, bound, name) and not dig(before, bound, name)]


def _warnings(pod: Object, values: Values) -> Iterator[Finding]:
    policies = items_at(_container(pod, "spec", values["container"]), "resizePolicy")
    for name in (item["resourceName"] for item in policies if item.get("restartPolicy") == "RestartContainer"):
        if values.keys() & {f"{name}_request", f"{name}_limit"}:
            message = _("Its resizePolicy restarts the container when its %(resource)s changes.") % {"resource": name}
            yield Finding(code="restarts", severity=Severity.WARNING, message=message)
    if NODE_TYPE_LABEL in dig(pod, "metadata", "labels", default={}):
        yield Finding(
            code="ray-unaware",
            severity=Severity.WARNING,
            message=_("Ray goes on counting the CPUs and memory that it started with."),
        )
    if dig(pod, "metadata", "ownerReferences"):
        yield Finding(
            code="temporary",
            severity=Severity.INFO,
            message=_("The template stays as it is, so new pods have the old size."),
        )


def _container(pod: Object, side: str, name: str) -> Object:
    listed = items_at(pod, side, "containers" if side == "spec" else "containerStatuses")
    return next((item for item in listed if item["name"] == name), {})


def _resize(client: Client, pod: Object, container: str, resources: Object, *, dry_run: bool = False) -> None:
    path = POD.path(pod["metadata"]["namespace"], pod["metadata"]["name"], "resize")
    patch = {"spec": {"containers": [{"name": container, "resources": resources}]}}
    query = {"fieldManager": FIELD_MANAGER, "dryRun": "All" if dry_run else ""}
    client.request("PATCH", path, query, patch, content_type="application/strategic-merge-patch+json")


def _pods(run: ResizeRun) -> list[Object]:
    found = ((run.client.find(POD, run.operation.namespace, name), uid) for name, uid in run.params["pods"].items())
    if not (pods := [pod for pod, uid in found if pod and pod["metadata"]["uid"] == uid]):
        raise StepFailed(_("The pods have gone meanwhile."))
    return pods


def _ask(run: ResizeRun) -> None:
    pods, container = _pods(run), run.params["container"]
    if "before" not in run.memo:
        run.remember(
            {"before": {pod["metadata"]["name"]: _container(pod, "spec", container).get("resources") for pod in pods}}
        )
    for pod in pods:
        _resize(run.client, pod, container, _without_new_limits(run, pod))


def _without_new_limits(run: ResizeRun, pod: Object) -> Object:
    """The part of the change that can be undone."""
    desired: Object = copy.deepcopy(run.params["resources"])
    for name in _added(run.memo["before"][pod["metadata"]["name"]], desired, "limits"):
        put(desired, ("limits", name), None)
    return desired


def _wait_for(run: ResizeRun, pod: Object, desired: Object) -> None:
    pending = condition(pod, "PodResizePending") or condition(pod, "PodResizeInProgress")
    name = pod["metadata"]["name"]
    said = f"{name}: {pending.get('message', '')}"
    if pending.get("reason") == "Infeasible":
        run.log(said)
        raise StepFailed(
            _("The node of %(pod)s cannot give it this size. The log has the kubelet's reason.") % {"pod": name}
        )
    if not _has(_container(pod, "status", run.params["container"]), desired):
        if pending.get("reason") == "Deferred":
            said = _("The node of %(pod)s has no room for this size until other pods leave it.") % {"pod": name}
        run.wait(said if pending.get("message") else _("Waiting for the kubelet."), limit=timedelta(minutes=2))


def _has(container: Object, desired: Object) -> bool:
    return all(
        number(dig(container, "resources", bound, name)) == number(amount)
        for bound, amounts in desired.items()
        for name, amount in amounts.items()
    )


def _follow(run: ResizeRun) -> None:
    pods, container, desired = _pods(run), run.params["container"], run.params["resources"]
    for pod in pods:
        _wait_for(run, pod, _without_new_limits(run, pod))
    for pod in pods:
        if not _has(_container(pod, "spec", container), desired):
            _resize(run.client, pod, container, desired)
    for pod in pods:
        _wait_for(run, pod, desired)
    run.say(
        _("The kubelet reports the new size for: %(pods)s.")
        % {"pods": ", ".join(pod["metadata"]["name"] for pod in pods)}
    )


def _undo(run: ResizeRun) -> None:
    """Kubernetes removes no request or limit from a running pod, so new ones get the amounts that come closest."""
    container, limited = run.params["container"], []
    for name, before in run.memo["before"].items():
        pod = run.client.find(POD, run.operation.namespace, name)
        if not pod or pod["metadata"]["uid"] != run.params["pods"][name]:
            continue
        held, resources = _container(pod, "spec", container).get("resources"), copy.deepcopy(before or {})
        for resource in _added(before, held, "requests"):
            put(resources, ("requests", resource), "0")
        new_limits, most = _added(before, held, "limits"), _allocatable(run.cluster, pod)
        for resource in new_limits if most else ():
            put(resources, ("limits", resource), as_quantity(resource, most[resource]))
        _resize(run.client, pod, container, resources)
        limited += [name] if new_limits else []
    if limited:
        message = _(
            "Kubernetes cannot take the new limit off %(pods)s. It is as high as the node allows, where that is "
            "known, and goes when the pod is replaced."
        )
        raise StepFailed(message % {"pods": ", ".join(limited)})


RESIZE = Procedure[ResizeParams, ResizeMemo](
    "colocation.resize",
    steps=(
        Step("ask", gettext_lazy("Ask for the new size"), _ask),
        Step("follow", gettext_lazy("Wait until it is in force"), _follow),
    ),
    undo=Step("undo", gettext_lazy("Go back to the old size"), _undo),
)
