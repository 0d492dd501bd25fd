"""Moving one pod on request, by a PodMigrationJob."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypedDict

from rest_framework import serializers

from colocation.core import fields, kinds
from colocation.core.installation import Installation
from colocation.core.pages import url_of
from colocation.core.proposals import Preview, Proposal
from colocation.core.qos_classes import SCHEDULER
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, asking_cluster, refusal
from console.kube.kinds import DAEMON_SET, NODE, POD
from console.kube.objects import Object, controller_uid, dig
from console.kube.pods import NODE_TYPE_LABEL
from console.mirror.queries import rows, wait_for_mirror
from console.operations.actions import start
from console.operations.procedures import Procedure, Step
from console.operations.run import Run, StepFailed
from console.web.forms.serializers import LabelField, Schema

_EVICTABLE = "descheduler.alpha.kubernetes.io/evict"
_TIMEOUT = timedelta(minutes=6)


class MoveSchema(Schema):
    namespace = LabelField(label=gettext_lazy("Namespace"))
    pod = fields.name_field(gettext_lazy("Pod"))
    force = serializers.BooleanField(
        label=gettext_lazy("Even if it is the only replica, has local storage or is a Ray worker"),
        help_text=gettext_lazy("The descheduler refuses these otherwise. What is in its local storage is lost."),
        default=False,
    )


class MoveParams(TypedDict):
    namespace: str
    pod: str
    force: bool
    uid: str
    mode: str


class MoveMemo(TypedDict, total=False):
    begun: bool
    """Only set so that a failure runs the undo step."""


MoveRun = Run[MoveParams, MoveMemo]


@dataclass(frozen=True)
class MovePreview(Preview):
    node: str


def propose(access: Access, koordinator: Installation, values: Mapping[str, Any]) -> Proposal:
    access.require(Role.OPERATOR, koordinator.cluster)
    if not koordinator.runs("koord-descheduler"):
        raise Conflict(_("The descheduler is not running, and only it moves pods."))
    with asking_cluster(), client_for(koordinator.cluster) as client:
        pod = client.find(POD, values["namespace"], values["pod"])
    if pod is None or not (node := dig(pod, "spec", "nodeName")):
        raise refusal("pod", _("No pod of this name is on a node."), "not-running")
    reserves = bool(koordinator.scheduler) and dig(pod, "spec", "schedulerName") == SCHEDULER
    params = MoveParams(
        namespace=values["namespace"],
        pod=values["pod"],
        force=values["force"],
        uid=pod["metadata"]["uid"],
        mode="ReservationFirst" if reserves else "EvictDirectly",
    )
    return Proposal(
        MovePreview(
            list(_objections(pod, reserves=reserves, force=values["force"])),
            [f"-{values['namespace']}/{values['pod']}: {node}"],
            node,
        ),
        lambda: start(
            access,
            MOVE,
            koordinator.cluster,
            role=Role.OPERATOR,
            namespace=values["namespace"],
            target=f"{values['namespace']}/Pod/{values['pod']}",
            title=_("Move the pod %(pod)s") % values,
            params=params,
            link=url_of(koordinator, "colocation-migrations"),
            before={"node": node},
        ),
    )


def _objections(pod: Object, *, reserves: bool, force: bool) -> Iterator[Finding]:
    owners = {owner["kind"] for owner in dig(pod, "metadata", "ownerReferences", default=[])}
    if not controller_uid(pod) or owners & {DAEMON_SET.name, NODE.name}:
        yield Finding(code="not-movable", field="pod", message=_("Nothing would start this pod again on another node."))
    elif dig(pod, "metadata", "labels", NODE_TYPE_LABEL) == "head":
        yield Finding(
            code="ray-head", field="pod", message=_("Moving a Ray head would end everything that runs on its cluster.")
        )
    elif not force and any(
        "emptyDir" in item or "hostPath" in item for item in dig(pod, "spec", "volumes", default=[])
    ):
        yield Finding(code="local-storage", field="force", message=_("It has local storage, as every Ray worker does."))
    if not reserves:
        message = _(
            "koord-scheduler did not place it, so no room can be held first. Its replacement may wait, or land on "
            "the same node."
        )
        yield Finding(code="no-reservation", severity=Severity.WARNING, message=message)


def _job_name(run: Run) -> str:
    return f"raydeck-{run.operation.pk}"


def _ask(run: MoveRun) -> None:
    if run.client.find(kinds.MIGRATION, "", _job_name(run)):
        return
    namespace, name, uid = run.params["namespace"], run.params["pod"], run.params["uid"]
    if dig(run.client.find(POD, namespace, name), "metadata", "uid") != uid:
        raise StepFailed(_("The pod has gone meanwhile."))
    run.remember({"begun": True})
    if run.params["force"]:
        run.client.patch(POD, namespace, name, {"metadata": {"annotations": {_EVICTABLE: "true"}}})
    metadata = {"name": _job_name(run), "annotations": {"koordinator.sh/evict-trigger": run.operation.requested_by}}
    spec = {"podRef": {"namespace": namespace, "name": name, "uid": uid}, "mode": run.params["mode"], "ttl": "5m"}
    job = {"apiVersion": kinds.MIGRATION.api_version, "kind": kinds.MIGRATION.name, "metadata": metadata, "spec": spec}
    run.client.create(kinds.MIGRATION, job)


def _follow(run: Run) -> None:
    if (job := run.client.find(kinds.MIGRATION, "", _job_name(run))) is None:
        raise StepFailed(_("The migration has been deleted meanwhile."))
    phase, said = dig(job, "status", "phase"), dig(job, "status", "message", default="")
    if dig(job, "status", "reason") == "ForbiddenMigratePod":
        raise StepFailed(
            _("The descheduler refuses to move it. It may be its workload's only replica, or in a system namespace.")
        )
    if phase in ("Failed", "Aborted"):
        raise StepFailed(
            _("The pod was not moved: %(reason)s") % {"reason": said or dig(job, "status", "reason", default=phase)}
        )
    if phase != "Succeeded":
        run.wait(said or _("Waiting for the descheduler."), limit=_TIMEOUT)
    wait_for_mirror(rows(run.cluster, kinds.MIGRATION.name).filter(name=_job_name(run), status=phase).exists)
    node = dig(job, "status", "nodeName")
    run.say(
        _("Its replacement is on %(node)s.") % {"node": node}
        if node
        else _("The pod is evicted, and its controller replaces it.")
    )


def _withdraw(run: MoveRun) -> None:
    """A migration that has failed stays in the list."""
    job = run.client.find(kinds.MIGRATION, "", _job_name(run))
    if job and dig(job, "status", "phase", default="Pending") in ("Pending", "Running"):
        run.client.delete(kinds.MIGRATION, "", _job_name(run), uid=job["metadata"]["uid"])
    pod = run.client.find(POD, run.params["namespace"], run.params["pod"])
    if run.params["force"] and dig(pod, "metadata", "uid") == run.params["uid"]:
        run.client.patch(
            POD, run.params["namespace"], run.params["pod"], {"metadata": {"annotations": {_EVICTABLE: None}}}
        )


MOVE = Procedure[MoveParams, MoveMemo](
    "colocation.move",
    steps=(
        Step("ask", gettext_lazy("Ask the descheduler"), _ask),
        Step("follow", gettext_lazy("Wait until the pod has moved"), _follow),
    ),
    undo=Step("undo", gettext_lazy("Withdraw the request"), _withdraw),
)
