"""What an edit of a RayService needs so that the running Ray cluster serves until another one can."""

import copy
from contextlib import suppress
from datetime import timedelta
from typing import TypedDict

from console.clusters.rbac import Feature, Requirements
from console.core.findings import Finding
from console.core.messages import gettext as _
from console.kube import kinds
from console.kube.errors import ApiError
from console.kube.nested import mapping_at, put, text_at
from console.kube.objects import Object, controller_uid, dig, digest_of, holds, merged, pick
from console.kube.permissions import permissions
from console.operations.run import Run, StepFailed
from ray_mgmt.changes.consequences import is_serving, needs_new_cluster, restarts_applications
from ray_mgmt.changes.nearby_objects import NearbyObjects
from ray_mgmt.core.dependents import created_with
from ray_mgmt.core.kueue import is_in_queue
from ray_mgmt.core.live_object import RayObjectParams, current
from ray_mgmt.core.manifests import CREATED_WITH_ANNOTATION, Manifest, same_content
from ray_mgmt.core.specs import config_maps_used_by
from ray_mgmt.create.drafts.service_code import MountedCode, original_name
from ray_mgmt.create.drafts.submitter import upload_of_part
from ray_mgmt.create.uploads.config_maps import with_uploads
from ray_mgmt.create.uploads.delivery import check_upload
from ray_mgmt.objects.queries import RayObject

PERMISSIONS: Requirements = {Feature.WORKLOADS: [permissions(kinds.RAY_SERVICE, "patch", subresource="status")]}

_HEAD = ("spec", "rayClusterConfig", "headGroupSpec", "template")
# KubeRay builds a new cluster only for a new `rayClusterConfig`. This annotation is there to make it differ.
_MARK = ("metadata", "annotations", "raydeck.io/serve-config")
_OPERATOR_WAIT = timedelta(minutes=2)


class CancelMemo(TypedDict, total=False):
    has_cancelled: bool


def choose_cluster(live: Object, original: Object, edited: Object, *, in_place: bool, goes_back: bool) -> None:
    """Marks `edited` for a new Ray cluster, if its Serve config could take down what is running. Pure.

    `original` is the live object as it was read for the edit, and so with the same defaults.
    """
    head, mark = mapping_at(edited, *_HEAD), text_at(live, *_HEAD, *_MARK)
    if not goes_back and text_at(head, *_MARK) != mark:
        put(head, _MARK, mark)
    # Kueue would stop the running cluster to admit another.
    has_one_cluster = in_place or dig(edited, "spec", "upgradeStrategy", "type") == "None" or is_in_queue(live)
    if has_one_cluster or not is_serving(live) or needs_new_cluster(original, edited):
        return
    if restarts_applications(live, edited):
        put(head, _MARK, digest_of([mark, text_at(edited, "spec", "serveConfigV2")]))


def without_mark(obj: Object) -> Object:
    put(mapping_at(bare := copy.deepcopy(obj), *_HEAD), _MARK, None)
    return bare


def new_uploads(ray: RayObject, live: Object, edited: Manifest) -> tuple[list[Object], list[Finding]]:
    """If the edit names another upload: the ConfigMaps that hold it, and what there is to say of it."""
    if MountedCode.of(edited.obj).upload == MountedCode.of(live).upload:
        return [], []
    *parts, _service = with_uploads(ray.access, ray.cluster, ray.row.namespace, [edited])
    return [part.obj for part in parts], list(check_upload(ray.access, ray.cluster, edited))


def as_code_of(service: str, config_map: Object) -> Object:
    """Marks a ConfigMap as the service's, so that it is deleted with the service, or once that no longer uses it."""
    return merged(config_map, {"metadata": created_with(f"{kinds.RAY_SERVICE.name}/{service}")})


def create_config_maps(run: Run[RayObjectParams], config_maps: list[Object]) -> None:
    for obj in config_maps:
        name = obj["metadata"]["name"]
        title = {"name": f"{kinds.CONFIG_MAP.name} {name}"}
        if (existing := run.client.find(kinds.CONFIG_MAP, run.operation.namespace, name)) is None:
            placed = merged(obj, {"metadata": {"namespace": run.operation.namespace}})
            run.client.create(kinds.CONFIG_MAP, as_code_of(run.params["name"], placed))
            run.log(_("%(name)s: created.") % title)
        elif not same_content(obj, existing):
            raise StepFailed(_("%(name)s has been created by someone else meanwhile.") % title)


def delete_unused_code(run: Run[RayObjectParams]) -> None:
    """Deletes the ConfigMaps that the console made for this service, if nothing mounts them. Revisions have a copy."""
    listed = NearbyObjects(run.client, run.operation.namespace).everything()
    owner = f"{run.params['kind']}/{run.params['name']}"
    used = set[str]().union(*map(config_maps_used_by, listed.users))
    for item in listed.candidates:
        meta, name = item["metadata"], item["metadata"]["name"]
        is_own = item["kind"] == kinds.CONFIG_MAP.name and dig(meta, "annotations", CREATED_WITH_ANNOTATION) == owner
        if is_own and name not in used and (upload_of_part(name) or original_name(name) != name):
            run.client.delete(kinds.CONFIG_MAP, meta["namespace"], name, uid=meta["uid"])
            run.log(_("%(name)s: deleted.") % {"name": f"{kinds.CONFIG_MAP.name} {name}"})


def cancel_pending_cluster(run: Run[RayObjectParams, CancelMemo], serving: str) -> None:
    """Cancels the upgrade of a service whose spec is again the one that the cluster `serving` was made from.

    KubeRay compares the spec with the pending cluster alone, so it would build a third one, like the first. Only an
    incremental upgrade is rolled back by KubeRay itself. It learns of the pending cluster from the status alone.
    """
    service = current(run)
    active, pending = (
        text_at(service, "status", f"{which}ServiceStatus", "rayClusterName") for which in ("active", "pending")
    )
    if active != serving or "Incremental" in text_at(service, "spec", "upgradeStrategy", "type"):
        return
    # If KubeRay names another one, it has seen a difference after all.
    if pending and (run.memo.get("has_cancelled") or not _forget_pending_cluster(run, service)):
        return
    if pending or holds(service, "UpgradeInProgress"):
        # Once it has noticed, the Service leads to the serving cluster for certain.
        with suppress(StepFailed):
            run.wait(_("Waiting for KubeRay to give up the new Ray cluster."), limit=_OPERATOR_WAIT)
        return
    children = run.client.list(kinds.RAY_CLUSTER, run.operation.namespace, metadata_only=True)
    own = {item["metadata"]["name"]: item["metadata"] for item in children if controller_uid(item) == run.params["uid"]}
    for name, meta in own.items():
        # An older one may be finishing the requests that it had before the last upgrade.
        if name != serving and serving in own and meta["creationTimestamp"] >= own[serving]["creationTimestamp"]:
            run.client.delete(kinds.RAY_CLUSTER, meta["namespace"], name, uid=meta["uid"])
            run.log(_("%(name)s: deleted.") % {"name": f"{kinds.RAY_CLUSTER.name} {name}"})


def _forget_pending_cluster(run: Run[RayObjectParams, CancelMemo], service: Object) -> bool:
    """False if the console may not. After a conflict, the step's next turn tries again."""
    changes = {"metadata": pick(service["metadata"], "resourceVersion"), "status": {"pendingServiceStatus": None}}
    try:
        run.client.patch(kinds.RAY_SERVICE, run.operation.namespace, run.params["name"], changes, "status")
    except ApiError as error:
        if error.status == 403:
            run.log(_("The console may not patch rayservices/status, so KubeRay builds a new Ray cluster instead."))
            return False
        if error.status != 409:
            raise
    else:
        run.remember({"has_cancelled": True})
    return True
