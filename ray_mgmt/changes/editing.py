"""Editing a Ray cluster or a service: a review against the live object, then an operation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NotRequired, TypedDict, cast

from colocation.core.reclaimed import prepare_for
from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.documents import Document, read_documents
from console.core.findings import Finding, Severity, has_error
from console.core.messages import gettext as _
from console.core.messages import gettext_lazy
from console.core.problems import Conflict, Refused, asking_cluster
from console.kube import kinds
from console.kube.errors import ApiError
from console.kube.nested import made_at
from console.kube.objects import Object, dig, merged, pick
from console.operations.models import Operation
from console.operations.procedures import Procedure, Step
from console.operations.run import Run, StepFailed
from console.web.api.etags import require_unchanged
from ray_mgmt.changes import admitted_services, priority_check, requeueing, rollouts
from ray_mgmt.changes.consequences import consequences, needs_new_cluster, new_sizes
from ray_mgmt.changes.idle_workers import idle_workers_first
from ray_mgmt.changes.merging import diff_of, merge_edit, revision_of
from ray_mgmt.changes.scaling import DELETE_ORPHAN_PODS, clusters_resized_since, scale_clusters_of
from ray_mgmt.core import gangs, reclaimed
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.kuberay_version import KubeRay
from ray_mgmt.core.live_object import TRIES, BegunMemo, RayObjectParams, params_for, put, rewrite
from ray_mgmt.core.manifests import Manifest, manifests_of, read_manifests
from ray_mgmt.core.ray_manifest import RayManifest
from ray_mgmt.core.specs import audit_values, changed_fields
from ray_mgmt.core.worker_groups import cluster_spec, groups_by_name, is_autoscaled
from ray_mgmt.create.uploads import storage
from ray_mgmt.history.unfinished_jobs import jobs_begun_since
from ray_mgmt.objects.changes import begin, read_live, require_own
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.preflight.image_mirror import OPT_OUT_ANNOTATION
from ray_mgmt.preflight.installed_kueue import InstalledKueue
from ray_mgmt.preflight.on_cluster import refusals
from ray_mgmt.preflight.run import preflight, refusal_now

# The object's revision before and after the edit. `from` cannot be a class attribute.
_Revisions = TypedDict("_Revisions", {"from": str, "to": str})


class EditParams(RayObjectParams, _Revisions):
    base: Object
    wanted: Object
    """Only where this differs from `base` is the live object changed."""
    sizes: NotRequired[dict[str, dict[str, int]]]
    """By group, for a RayService that keeps its running clusters. Earlier releases could leave it out."""
    may_stop: NotRequired[bool]
    """Whether its author has agreed that Kueue stops it and queues it again."""
    config_maps: NotRequired[list[Object]]
    """The immutable ones with a service's code, to create first."""
    serving_cluster: NotRequired[str]
    """The Ray cluster that already serves what the edit asks for, so that a pending one is not needed."""
    restored_revision: NotRequired[int | None]
    """The number of the service's revision that the edit goes back to."""


class EditMemo(BegunMemo, rollouts.CancelMemo, total=False):
    workloads: dict[str, str]
    """The UIDs, by name, of the Workloads that the edit outdates."""


@dataclass(frozen=True)
class Review:
    findings: list[Finding]
    diff: list[str] = field(default_factory=list)
    role: Role = Role.DEVELOPER
    fields: list[str] = field(default_factory=list)
    params: EditParams | None = field(default=None, repr=False)
    """None if the review ended at an error."""
    audited: tuple[Object, Object] = ({}, {})


def editable(ray: RayObject, revision: str = "") -> Object:
    """Reads the live object for an edit. Raises Stale if a `revision` is given and is not its current one."""
    live = read_live(ray)
    require_own(live)
    require_unchanged(revision, revision_of(live))
    return live


def review_text(ray: RayObject, live: Object, content: bytes | str) -> Review:
    manifest, *others = read_manifests(content)
    if others or str(manifest) != str(ray.row):
        message = _("An edit holds the %(kind)s %(name)s and nothing else. Its kind and name cannot change.")
        facts = {"kind": ray.row.kind, "name": ray.row.name}
        raise Refused([(others or [manifest])[0].finding("another-object", "metadata.name", message % facts)])
    return review(ray, live, manifest)


def serve_config_of(service: Object) -> str:
    return str(dig(service, "spec", "serveConfigV2", default=""))


def review_serve_config(ray: RayObject, live: Object, text: str, *, in_place: bool = False) -> Review:
    documents = read_documents(text)
    if len(documents) != 1 or not isinstance(dig(documents[0].data, "applications"), list):
        message = _("A Serve config is one YAML document, with a list under “applications”.")
        raise Refused([Finding(code="serve-config", field="spec.serveConfigV2", message=message)])
    edited = clean_manifest(live)
    edited["spec"]["serveConfigV2"] = text
    return review(ray, live, as_manifest(edited), in_place=in_place)


def as_manifest(obj: Object) -> Manifest:
    return manifests_of([Document(obj)])[0]


def review(
    ray: RayObject,
    live: Object,
    manifest: Manifest,
    beside: Sequence[Manifest] = (),
    *,
    code: Sequence[Object] = (),
    in_place: bool = False,
    goes_back: bool = False,
) -> Review:
    """Changes nothing. The findings are pre-flight's, the dry run's, and what KubeRay will do with the edit.

    `beside` are other objects of the namespace, as they will be by the time the edit is written. The rest is
    for a service: the ConfigMaps of `code` are created with the edit, `in_place` keeps any Serve config on the running
    cluster, and a manifest that `goes_back` is one that the service has had.
    """
    original, system = as_manifest(clean_manifest(live)), Access.system("edit")
    edited, left_out = _without_managed_fields(live, manifest)
    _update_colocation_metadata(original.obj, edited)
    brought, about_code = list(code), list[Finding]()
    if live["kind"] == kinds.RAY_SERVICE.name:
        rollouts.choose_cluster(live, original.obj, edited, in_place=in_place, goes_back=goes_back)
        parts, about_code = rollouts.new_uploads(ray, live, replace(manifest, obj=edited))
        brought += [
            part for part in parts if f"{kinds.CONFIG_MAP.name}/{part['metadata']['name']}" not in map(str, beside)
        ]
    beside = [*beside, *map(as_manifest, brought)]
    only_serve = _only_serve(original.obj, edited)
    checker, namespace = system if only_serve else ray.access, ray.row.namespace
    _keep_images_unmirrored([manifest.obj, live], [original.obj, edited])
    was = preflight(system, ray.cluster, [*beside, original], namespace, editing=True)
    checked = preflight(checker, ray.cluster, [*beside, replace(manifest, obj=edited)], namespace, editing=True)
    others = set(map(str, beside))
    findings = [
        item
        for item in [*downgrade_known_errors(was.findings, checked.findings), *left_out, *about_code]
        if item.object not in others or item.severity is Severity.ERROR
    ]
    if gangs.has_gang(cluster_spec(edited)):
        findings = [item for item in findings if item.code != "gang-size"]
    if has_error(findings):
        return Review(findings)
    base, edited = was.manifests[-1].obj, checked.manifests[-1].obj
    may_stop = bool(cluster_spec(manifest.obj).get("suspend") and not cluster_spec(live).get("suspend"))
    with asking_cluster(), client_for(ray.cluster) as client:
        kueue = InstalledKueue(client, ray.cluster, namespace)
        change = requeueing.plan_change(kueue, live, merge_edit(live, base, edited))
        findings += requeueing.check_edit(live, change, RayManifest(manifest, KubeRay()), may_stop=may_stop)
        if has_error(findings):
            return Review(findings)
        if isinstance(result := _dry_run(ray, change.obj), ApiError):
            return Review([*findings, *refusals(manifest, result)])
        if outside := requeueing.check_outside_queue(ray.access, kueue, live, result):
            return Review([*findings, *outside])
    params: EditParams = {
        **params_for(ray.row),
        "base": base,
        "wanted": edited,
        "from": revision_of(live),
        "to": revision_of(result),
        "sizes": {},
        "may_stop": may_stop,
        "config_maps": brought,
        "serving_cluster": "",
        "restored_revision": None,
    }
    if live["kind"] == kinds.RAY_SERVICE.name and not (change.requeues or needs_new_cluster(live, result)):
        params["sizes"] = new_sizes(live, result)
        if unallowed := priority_check.check_resize(ray.access, ray.cluster, live, params["sizes"]):
            return Review([*findings, *unallowed])
    return Review(
        findings + ([] if change.requeues else consequences(live, result)),
        diff_of(live, result),
        Role.DEVELOPER if only_serve else checked.role,
        changed_fields(clean_manifest(live), clean_manifest(result)),
        params,
        audit_values(clean_manifest(live), clean_manifest(result)),
    )


def _only_serve(base: Object, edited: Object) -> bool:
    """A developer may edit the Serve config of any service, since it gives the pods no new privilege."""
    return set(changed_fields(*map(rollouts.without_mark, (base, edited)))) <= {"spec.serveConfigV2"}


def _without_managed_fields(live: Object, manifest: Manifest) -> tuple[Object, list[Finding]]:
    """Undoes edits to fields that the operator or the autoscaler manages, with a finding for each."""
    edited, left_out = clean_manifest(manifest.obj), []
    running, written = groups_by_name(live), groups_by_name(manifest.obj)
    left_to_autoscaler = live["kind"] == kinds.RAY_CLUSTER.name and is_autoscaled(live) and is_autoscaled(edited)
    for name, group in groups_by_name(edited).items():
        if dig(written[name], "scaleStrategy", "workersToDelete"):
            message = _(
                "The workersToDelete of %(name)s are left out: the operator would delete any pod of such a name."
            )
            left_out.append(message % {"name": name})
        if left_to_autoscaler and name in running and group.get("replicas") != running[name].get("replicas"):
            group["replicas"] = running[name].get("replicas")
            message = _("The autoscaler sets the replicas of %(name)s, so they stay. Set the minimum and maximum.")
            left_out.append(message % {"name": name})
    # The operator resumes only on an explicit false.
    if dig(live, "spec", "suspend") and isinstance(edited.get("spec"), dict):
        edited["spec"]["suspend"] = dig(edited, "spec", "suspend", default=False)
    return edited, [Finding(code="left-out", severity=Severity.INFO, message=note) for note in left_out]


def _keep_images_unmirrored(sources: list[Object], cleaned: list[Object]) -> None:
    """Cleaning drops the console's annotations, but pre-flight must see the one that turns the image mirror off."""
    if any(dig(obj, "metadata", "annotations", OPT_OUT_ANNOTATION) == "false" for obj in sources):
        for obj in cleaned:
            made_at(obj, "metadata", "annotations")[OPT_OUT_ANNOTATION] = "false"


def _update_colocation_metadata(before: Object, edited: Object) -> None:
    """Updates the console's gang and priority settings, unless that alone would make KubeRay replace the pods."""
    if not reclaimed.replaces_pods(edited) or needs_new_cluster(before, edited):
        reclaimed.bring_up_to_date(edited)
    elif gangs.has_gang(spec := cluster_spec(edited)):
        gangs.add_new_groups(spec)


def downgrade_known_errors(old: list[Finding], new: list[Finding]) -> list[Finding]:
    """Errors that the object already had become warnings, so that they can be fixed one edit at a time."""
    known = {(item.code, item.field, item.message) for item in old}
    return [
        replace(item, severity=Severity.WARNING)
        if item.severity is Severity.ERROR and (item.code, item.field, item.message) in known
        else item
        for item in new
    ]


def _dry_run(ray: RayObject, obj: Object) -> Object | ApiError:
    """The object as the API server would store it, or the error with which it refuses it."""
    with asking_cluster(), client_for(ray.cluster) as client:
        for _try in range(TRIES):
            try:
                return put(client, obj, dry_run=True)
            except ApiError as error:
                if error.is_transient or error.status == 401:
                    raise
                if error.status != 409:
                    return error
            # Its status has moved on. The operation finds out whether anything else has.
            obj = merged(obj, {"metadata": pick(read_live(ray)["metadata"], "resourceVersion")})
    raise Conflict(_("Something else keeps writing to it."))


def apply(ray: RayObject, reviewed: Review, title: str = "") -> Operation:
    if reviewed.params is None or has_error(reviewed.findings):
        raise Refused(reviewed.findings)
    title = title or _("Edit %(kind)s %(name)s") % {"kind": ray.row.kind, "name": ray.row.name}
    before, after = reviewed.audited
    for digest in storage.uploads_used_by([reviewed.params["wanted"]]):
        storage.keep_in(ray.access, ray.cluster, ray.row.namespace, digest)
    procedure = EDIT_SERVICE if ray.row.kind == kinds.RAY_SERVICE.name else EDIT_CLUSTER
    return begin(ray, procedure, title, reviewed.params, role=reviewed.role, before=before, after=after)


def _write(run: Run[EditParams, EditMemo]) -> None:
    has_requeued = bool(run.memo.get("workloads"))

    def change(obj: Object) -> None:
        revision = revision_of(obj)
        # After a crash, Kueue may have changed it again since it was written.
        if revision == run.params["to"] or (has_requeued and revision != run.params["from"]):
            return
        if revision != run.params["from"]:
            raise StepFailed(_("Someone has changed it since the edit was reviewed. Edit it again."))
        kueue = InstalledKueue(run.client, run.cluster, run.operation.namespace)
        queued = requeueing.plan_change(kueue, obj, merge_edit(obj, run.params["base"], run.params["wanted"]))
        if queued.stops and not run.params.get("may_stop"):
            raise StepFailed(_("Kueue has admitted it since the edit was reviewed. Edit it again."))
        obj.update(queued.obj)
        run.remember({"begun": True, "workloads": queued.outdated})

    prepare_for(run, [run.params["wanted"]])
    rollouts.create_config_maps(run, run.params.get("config_maps", []))
    written = rewrite(run, idle_workers_first(run, change))
    for name, uid in run.memo.get("workloads", {}).items():
        run.client.delete(kinds.KUEUE_WORKLOAD, run.operation.namespace, name, uid=uid)
    if written["kind"] == kinds.RAY_SERVICE.name and run.memo.get("workloads"):
        # KubeRay does not pass a suspension on to the clusters that a service has.
        admitted_services.delete_clusters(run)
    scale_clusters_of(run, written, run.params.get("sizes", {}))
    run.say(_("The edit has been applied."))


def _objection(access: Access, cluster: Cluster, operation: Operation) -> str:
    params = cast(EditParams, operation.params.open())
    base, edited = params["base"], params["wanted"]
    system = Access.system("edit")
    checker = system if _only_serve(base, edited) else access
    code = list(map(as_manifest, params.get("config_maps", [])))
    was = preflight(system, cluster, [*code, as_manifest(base)], operation.namespace, editing=True)
    now = preflight(checker, cluster, [*code, as_manifest(edited)], operation.namespace, editing=True)
    findings = downgrade_known_errors(was.findings, now.findings)
    if (sizes := params.get("sizes")) and (live := priority_check.target_of(cluster, operation)):
        if resized_since := clusters_resized_since(cluster, live, sizes):
            return resized_since
        findings += priority_check.check_resize(access, cluster, live, sizes)
    return refusal_now(findings) or jobs_begun_since(access, cluster, operation)


def _clean_up(run: Run[EditParams, EditMemo]) -> None:
    if serving := run.params.get("serving_cluster"):
        rollouts.cancel_pending_cluster(run, serving)
        run.say(_("The edit has been applied."))
    rollouts.delete_unused_code(run)


_WRITE = Step("write", gettext_lazy("Apply the edit"), _write)
EDIT_CLUSTER = Procedure[EditParams, EditMemo](
    "ray.edit",
    (_WRITE, DELETE_ORPHAN_PODS),
    undo=replace(DELETE_ORPHAN_PODS, name="sweep-anyway"),
    objection=_objection,
)
EDIT_SERVICE = Procedure[EditParams, EditMemo](
    "ray.edit-service",
    (_WRITE, Step("clean-up", gettext_lazy("Remove what is no longer needed"), _clean_up)),
    objection=_objection,
)
