"""Updating an object that the editor does not take: a ConfigMap, Secret, claim or Service, or a job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.findings import Finding, has_error
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, asking_cluster
from console.kube import kinds
from console.kube.errors import ApiError
from console.kube.objects import Object
from console.operations.actions import start
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run, StepFailed
from ray_mgmt.changes.editing import as_manifest, downgrade_known_errors
from ray_mgmt.changes.merging import merge_edit, revision_of
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.job_status import deployment_status_of
from ray_mgmt.core.live_object import TRIES, RayObjectParams
from ray_mgmt.core.manifests import CREATABLE_KINDS, Manifest
from ray_mgmt.core.specs import MASK, audit_values, changed_fields
from ray_mgmt.core.workloads import BY_KIND
from ray_mgmt.preflight.on_cluster import refusals
from ray_mgmt.preflight.run import preflight

_MOST_AUDITED = 50


class UpdateParams(RayObjectParams):
    base: Object
    wanted: Object
    """Only where this differs from `base` is the live object changed."""
    revisions: list[str]
    """Before and after the update. Empty if it is to be written whatever else has changed."""


@dataclass(frozen=True)
class Update:
    """A reviewed update. With no `result` it writes only `wanted`, which must hold only the console's annotations."""

    live: Object = field(repr=False)
    findings: list[Finding] = field(default_factory=list)
    role: Role = Role.DEVELOPER
    base: Object = field(default_factory=lambda: {"metadata": {}}, repr=False)
    wanted: Object = field(default_factory=dict, repr=False)
    result: Object | None = field(default=None, repr=False)
    """As the API server would store it."""


def has_begun(job: Object) -> bool:
    """A suspended job has no cluster, and starts afresh when it is resumed."""
    return deployment_status_of(job) not in {"", "Suspended"}


def review(access: Access, cluster: Cluster, live: Object, manifest: Manifest, beside: Sequence[Manifest]) -> Update:
    """Changes nothing. `beside` are other objects of the namespace, as they will be."""
    original, namespace = as_manifest(clean_manifest(live)), live["metadata"]["namespace"]
    was = preflight(Access.system("edit"), cluster, [original], namespace, editing=True)
    checked = preflight(access, cluster, [*beside, manifest], namespace, editing=True)
    findings = [
        item
        for item in downgrade_known_errors(was.findings, checked.findings)
        # Such a finding ends pre-flight early, whichever object it is about.
        if item.object == str(manifest) or item.code == "needs-operator"
    ]
    if has_error(findings):
        return Update(live, findings)
    base, wanted = was.manifests[-1].obj, checked.manifests[-1].obj
    with asking_cluster(), client_for(cluster) as client:
        for _try in range(TRIES):
            try:
                result = client.replace(manifest.kind, merge_edit(live, base, wanted), dry_run=True)
            except ApiError as error:
                if error.is_transient or error.status == 401:
                    raise
                if error.status != 409:
                    return Update(live, [*findings, *_refusals(live, manifest, error)])
                # Its status has moved on. The operation finds out whether anything else has.
                now = client.find(manifest.kind, namespace, manifest.name) or live
                live = live | {"metadata": live["metadata"] | {"resourceVersion": now["metadata"]["resourceVersion"]}}
            else:
                return Update(live, findings, checked.role, base, wanted, result)
    raise Conflict(_("Something else keeps writing to it."))


def _refusals(live: Object, manifest: Manifest, error: ApiError) -> Iterator[Finding]:
    changed = changed_fields(clean_manifest(live), manifest.obj)
    for finding in refusals(manifest, error):
        if error.status == 403 and "cannot update resource" in finding.message:
            fix = _("The console's own credential lacks this. An administrator adds it from “raydeck rbac”.")
            yield replace(finding, fix=fix)
        elif "immutable" in finding.message or "may not change" in finding.message:
            # Of a claim, the API server names only `spec`.
            parent = finding.field.replace("clusterIPs[0]", "clusterIP")
            path = next((path for path in changed if f"{path}.".startswith(f"{parent}.")), parent)
            message = _("Kubernetes does not let this change in a %(kind)s that exists.") % {"kind": manifest.kind.name}
            fix = _("Put it back, or give the object another name. Or delete the object first, with all that it holds.")
            yield replace(
                manifest.finding("immutable", path, message, fix), evidence=finding.message.partition("\n")[0]
            )
        else:
            yield finding


def update(access: Access, cluster: Cluster, reviewed: Update) -> Operation:
    live, result = reviewed.live, reviewed.result
    kind, namespace, name = live["kind"], live["metadata"]["namespace"], live["metadata"]["name"]
    params: UpdateParams = {
        "kind": kind,
        "name": name,
        "uid": live["metadata"]["uid"],
        "base": reviewed.base,
        "wanted": reviewed.wanted,
        "revisions": [revision_of(live), revision_of(result)] if result else [],
    }
    before, after = _audit_values(clean_manifest(live), clean_manifest(result or live))
    title = _("Update %(kind)s %(name)s") if result else _("Note what was applied to %(kind)s %(name)s")
    return start(
        access,
        UPDATE,
        cluster,
        role=reviewed.role,
        namespace=namespace,
        target=f"{namespace}/{kind}/{name}",
        title=title % {"kind": kind, "name": name},
        params=params,
        link=BY_KIND[kind].url(cluster, namespace, name) if kind in BY_KIND else "",
        before=before,
        after=after,
        # So it is never retried without its checks. Applying the file again runs them.
        secret=True,
    )


def _audit_values(before: Object, after: Object) -> tuple[Object, Object]:
    if before["kind"] not in (kinds.SECRET.name, kinds.CONFIG_MAP.name):
        return audit_values(before, after)
    names = dict.fromkeys(changed_fields(before, after)[:_MOST_AUDITED], MASK)
    return names, names


def _write(run: Run[UpdateParams]) -> None:
    params, kind = run.params, CREATABLE_KINDS[run.params["kind"]]
    for _try in range(TRIES):
        live = run.client.find(kind, run.operation.namespace, params["name"])
        if live is None or live["metadata"]["uid"] != params["uid"]:
            raise StepFailed(_("The %(kind)s %(name)s has been deleted meanwhile.") % params)
        changed = merge_edit(live, params["base"], params["wanted"])
        if params["revisions"] and revision_of(live) == params["revisions"][1]:
            break
        if params["revisions"] and revision_of(live) != params["revisions"][0]:
            raise StepFailed(_("Someone has changed it since the file was checked. Apply the file again."))
        if kind == kinds.RAY_JOB and changed["spec"] != live["spec"] and has_begun(live):
            raise StepFailed(_("The job has begun since the file was checked, so it stays as it is."))
        try:
            run.client.replace(kind, changed)
            break
        except ApiError as error:
            if error.status != 409:
                raise
    else:
        raise StepFailed(_("Something else keeps writing to it."))


UPDATE = Procedure[UpdateParams]("ray.update", (Step("write", gettext_lazy("Write the object"), _write),))
