"""Replacing a service's code, and going back to a revision. Each is an edit, with its checks and its operation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from console.clusters.credentials import client_for
from console.core.documents import read_mapping, write_documents
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.problems import Conflict, asking_cluster, refusal
from console.kube import kinds
from console.kube.nested import items_at, mapping_at, put, text_at
from console.kube.objects import Object
from ray_mgmt.changes import editing
from ray_mgmt.changes.consequences import needs_new_cluster, restarts_applications
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.kueue import is_in_queue
from ray_mgmt.core.manifests import same_content
from ray_mgmt.core.specs import config_maps_used_by, rename_config_maps
from ray_mgmt.core.worker_groups import cluster_spec
from ray_mgmt.create.draft_sources import cluster_facts
from ray_mgmt.create.drafts import job_code, runtime_env, service_code
from ray_mgmt.create.drafts.scripts import SCRIPT_NAME, script_faults
from ray_mgmt.create.drafts.service_code import MountedCode, content_named
from ray_mgmt.create.drafts.services import require_module
from ray_mgmt.objects.queries import RayObject
from ray_mgmt.service_revisions.models import Content, revisions_of
from ray_mgmt.service_revisions.queries import find_revision
from ray_mgmt.service_revisions.recording import code_in
from ray_mgmt.service_revisions.specs import restored
from ray_mgmt.service_revisions.states import on_active_cluster


@dataclass(frozen=True)
class LiveCode:
    service: Object
    config_maps: list[Object]

    @property
    def content(self) -> Content:
        return {"spec": self.service["spec"], "config_maps": self.config_maps}

    @property
    def script_place(self) -> tuple[Object, str] | None:
        """The ConfigMap and the key of the service's script: the console's, or else its only Python file."""
        files = [(item, key) for item in self.config_maps for key in mapping_at(item, "data") if key.endswith(".py")]
        own = [file for file in files if (file[0]["metadata"]["name"], file[1]) == (self.mounted.script, SCRIPT_NAME)]
        return own[0] if own else files[0] if len(files) == 1 and not self.mounted else None

    @property
    def script(self) -> str:
        return text_at(self.script_place[0], "data", self.script_place[1]) if self.script_place else ""

    @property
    def mounted(self) -> MountedCode:
        return MountedCode.of(self.service)

    @property
    def import_path(self) -> str:
        return text_at(_first_application(_config_of(self.service)), "import_path")


def live_code(ray: RayObject, revision: str = "") -> LiveCode:
    """From the cluster itself. Raises Stale if an edit's `revision` is given and is not the service's present one."""
    live = editing.editable(ray, revision)
    with asking_cluster(), client_for(ray.cluster) as client:
        return LiveCode(live, code_in(client, live))


def review_code(ray: RayObject, live: LiveCode, given: Mapping[str, Any]) -> tuple[editing.Review, Content]:
    """For the fields of `NewCode`. Changes nothing. Also gives the spec and the code as they would be."""
    edited, facts = clean_manifest(live.service), cluster_facts(ray.access, ray.cluster, ray.row.namespace)
    old = facts.code(live.mounted.upload) if live.mounted.upload else None
    earlier_files = [*(old.files if old else []), *[SCRIPT_NAME] * bool(live.mounted.script)]
    brought: list[Object] = []
    files: list[str] | None
    if digest := given.get("upload"):
        if (code := facts.code(digest)) is None:
            raise refusal("upload", _("The console does not have this upload. Upload the files again."))
        files, mounted = code.files, MountedCode.of_upload(code)
    else:
        blank = {"metadata": {"name": f"{ray.row.name}-script"}}
        holder, key = live.script_place or (blank, SCRIPT_NAME)
        changed = holder | {"data": mapping_at(holder, "data") | {key: given["script"]}}
        brought = [] if changed == holder else [content_named(changed)]
        name = (brought or [holder])[0]["metadata"]["name"]
        rename_config_maps(edited, {holder["metadata"]["name"]: name})
        # A script that its author has mounted stays where it is, under whatever name it has there.
        is_authors = live.script_place and not live.mounted.script
        files, mounted = (None, MountedCode()) if is_authors else ([SCRIPT_NAME], MountedCode(name))
    if mounted != MountedCode.of(edited):
        service_code.mount_code(edited, mounted)
    import_path = _write_application(edited, given.get("import_path", ""))
    if files is not None:
        require_module(import_path, files, earlier_files)
    if digest and given["use_requirements"]:
        installed = live.mounted.upload if job_code.requirements_go_with(_installed(live), "", facts) else ""
        requirements = (job_code.requirements_of(item, facts) for item in (digest, installed))
        edited["spec"]["serveConfigV2"] = service_code.with_requirements(edited["spec"]["serveConfigV2"], *requirements)
    kept = [item for item in live.config_maps if item["metadata"]["name"] in config_maps_used_by(edited)]
    review = _review(ray, live.service, edited, may_stop=given["requeue"], code=brought)
    if not digest:
        review.findings.extend(script_faults(given["script"], import_path if files else ""))
    if digest and kept:
        message = _("The pods also mount the code in the ConfigMap %(name)s. Remove that if it is no longer needed.")
        review.findings.append(
            Finding(code="other-code", severity=Severity.WARNING, message=message % kept[0]["metadata"])
        )
    return review, {"spec": edited["spec"], "config_maps": [*brought, *kept]}


def code_title(ray: RayObject) -> str:
    return _("Replace the code of %(name)s") % {"name": ray.row.name}


def _config_of(service: Object) -> Object | None:
    return read_mapping(text_at(service, "spec", "serveConfigV2"))


def _first_application(config: Object | None) -> Object:
    """Of those that would import the new code, if there are any."""
    return next(iter(service_code.applications_of(config) or items_at(config, "applications")), {})


def _installed(live: LiveCode) -> dict[str, Any]:
    runtime = mapping_at(_first_application(_config_of(live.service)), "runtime_env")
    return runtime_env.read_runtime(runtime) | {"upload": live.mounted.upload}


def _write_application(service: Object, import_path: str) -> str:
    """Returns its import path. Ray would import from a `working_dir` first, so that goes."""
    config = _config_of(service)
    if not (application := _first_application(config)):
        raise refusal("import_path", _("The Serve config has no application. Add one first."))
    put(application, ("runtime_env", "working_dir"), None)
    put(application, "import_path", import_path or application.get("import_path"))
    if config != _config_of(service):
        service["spec"]["serveConfigV2"] = write_documents(config)
    return text_at(application, "import_path")


def review_rollback(ray: RayObject, number: int, revision: str = "", *, requeue: bool = False) -> editing.Review:
    """Changes nothing. `revision` is an edit's, as in `live_code`."""
    live, target = editing.editable(ray, revision), find_revision(ray, number)
    edited, brought = restored(live, target.content["spec"]), []
    with asking_cluster(), client_for(ray.cluster) as client:
        for saved in target.content["config_maps"]:
            present = client.find(kinds.CONFIG_MAP, ray.row.namespace, name := saved["metadata"]["name"])
            if not (present and same_content(saved, present)):
                # One that has changed since may have other users, so it stays as it is.
                brought.append(content_named(saved))
                rename_config_maps(edited, {name: brought[-1]["metadata"]["name"]})
    review = _review(ray, live, edited, may_stop=requeue, code=brought, goes_back=True)
    if review.params is None:
        return review
    if not review.diff:
        raise Conflict(_("The service already has the spec and the code of revision %(number)d.") % {"number": number})
    review.params["restored_revision"] = number
    active = on_active_cluster(live, revisions_of(ray.cluster, ray.row.uid))
    if active is None or needs_new_cluster(active.service, edited) or restarts_applications(active.service, edited):
        return review
    if "new-cluster" not in (finding.code for finding in review.findings):
        return review
    review.params["serving_cluster"] = active.ray_cluster
    message = _("The running Ray cluster serves this already. The new one is deleted.")
    cancelled = Finding(code="upgrade-cancelled", severity=Severity.INFO, message=message)
    return replace(review, findings=[cancelled if item.code == "new-cluster" else item for item in review.findings])


def rollback_title(ray: RayObject, number: int) -> str:
    return _("Roll %(name)s back to revision %(number)d") % {"name": ray.row.name, "number": number}


def _review(
    ray: RayObject, live: Object, edited: Object, *, may_stop: bool, code: list[Object], goes_back: bool = False
) -> editing.Review:
    if may_stop and is_in_queue(live):
        # Its author's consent to Kueue stopping it.
        cluster_spec(edited)["suspend"] = True
    return editing.review(ray, live, editing.as_manifest(edited), code=code, goes_back=goes_back)
