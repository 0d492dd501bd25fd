"""Giving the RayServices of an applied file their code, under names that change with it."""

import copy
from dataclasses import dataclass, field, replace
from functools import partial

from console.accounts.access import Access
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.documents import read_mapping
from console.core.findings import Finding, Severity
from console.core.messages import gettext as _
from console.core.names import SUBDOMAIN
from console.core.problems import Refused, asking_cluster, refusal
from console.kube import kinds
from console.kube.client import Client
from console.kube.nested import mapping_at, text_at
from console.kube.objects import Object
from console.mirror.queries import rows
from ray_mgmt.apply.diffs import Action, Change
from ray_mgmt.apply.objects import ObjectsPlan
from ray_mgmt.changes import editing
from ray_mgmt.changes.rollouts import as_code_of
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.manifests import Manifest, same_content
from ray_mgmt.core.specs import config_maps_used_by, rename_config_maps
from ray_mgmt.create.draft_sources import cluster_facts
from ray_mgmt.create.drafts import job_code, service_code
from ray_mgmt.create.drafts.service_code import MountedCode, content_named, holds_code, stem_of
from ray_mgmt.create.drafts.services import require_module
from ray_mgmt.objects.queries import RayObject


@dataclass
class WithCode:
    manifests: list[Manifest]
    findings: list[Finding] = field(default_factory=list)
    copies: dict[str, str] = field(default_factory=dict)
    """For each ConfigMap that has been added, the one in the file that it is a copy of. Both as `Kind/name`."""


def with_code(access: Access, cluster: Cluster, namespace: str, manifests: list[Manifest], upload: str) -> WithCode:
    """`upload` is for every service of the file. Raises Refused."""
    services = [item for item in manifests if item.kind == kinds.RAY_SERVICE and SUBDOMAIN.match(item.name)]
    if upload and not services:
        raise refusal("upload", _("A folder is the code of a RayService, and the file has none."))
    result = WithCode(list(manifests))
    if not services:
        return result
    with asking_cluster(), client_for(cluster) as client:
        for given in services:
            live = client.find(kinds.RAY_SERVICE, namespace, given.name)
            result.manifests[result.manifests.index(given)] = service = replace(given, obj=copy.deepcopy(given.obj))
            used = config_maps_used_by(service.obj)
            sources = [item for item in manifests if item.name in used and holds_code(item.obj)]
            for source in sources:
                _mount_copy(client, result, service, source, live)
            if code := _project(service, MountedCode.of(live or {}), upload, has_own=bool(sources)):
                _mount_project(access, cluster, service, code, is_new=bool(upload))
                result.findings += [] if upload else [_kept(service)]
    # What is named after its content cannot change, so its copy takes its place.
    frozen = {str(item) for item in manifests if stem_of(item.obj) != item.name} & set(result.copies.values())
    result.manifests = [item for item in result.manifests if str(item) not in frozen]
    return result


def _mount_copy(client: Client, result: WithCode, service: Manifest, source: Manifest, live: Object | None) -> None:
    """A service that mounts the ConfigMap itself goes on doing so until the code changes, and so is not rebuilt."""
    copied = replace(source, obj=as_code_of(service.name, content_named(source.obj)))
    if copied.name == source.name:
        return
    if live and source.name in config_maps_used_by(live):
        present = client.find(kinds.CONFIG_MAP, live["metadata"]["namespace"], source.name)
        if present and same_content(source.obj, present):
            return
    rename_config_maps(service.obj, {source.name: copied.name})
    if str(copied) not in map(str, result.manifests):
        result.manifests.insert(result.manifests.index(source), copied)
        result.copies[str(copied)] = str(source)


def _project(service: Manifest, running: MountedCode, upload: str, *, has_own: bool) -> MountedCode:
    """A file that says nothing of code leaves the service the code that it has."""
    has_place = service_code.applications_of(read_mapping(text_at(service.obj, "spec", "serveConfigV2")))
    if upload and not has_place:
        message = _("No application would import from the folder: there is none, or each has a working_dir.")
        raise Refused([service.finding("code-unused", "spec.serveConfigV2", message, _("Remove the working_dir."))])
    if upload:
        return MountedCode(upload=upload)
    return running if has_place and not (has_own or MountedCode.of(service.obj)) else MountedCode()


def _mount_project(access: Access, cluster: Cluster, service: Manifest, code: MountedCode, *, is_new: bool) -> None:
    facts, spec = cluster_facts(access, cluster, service.obj["metadata"]["namespace"]), service.obj["spec"]
    if is_new:
        if (found := facts.code(code.upload)) is None:
            raise refusal("upload", _("The console does not have this upload. Upload the files again."))
        for application in service_code.applications_of(read_mapping(spec["serveConfigV2"])):
            require_module(text_at(application, "import_path"), found.files, [])
        code = MountedCode.of_upload(found)
    if mapping_at(spec, "rayClusterConfig"):
        service_code.mount_code(service.obj, code)
    if requirements := job_code.requirements_of(code.upload, facts):
        spec["serveConfigV2"] = service_code.with_requirements(spec["serveConfigV2"], requirements)


def _kept(service: Manifest) -> Finding:
    message, fix = (
        _("The file brings no code, so the service keeps the code that it has."),
        _("To replace it, add --dir."),
    )
    return service.finding("code-kept", "", message, fix, Severity.INFO)


def plan_other_services(access: Access, cluster: Cluster, namespace: str, manifests: list[Manifest]) -> ObjectsPlan:
    """A service that mounts a copy of one of the file's ConfigMaps follows it, also if it is in another file."""
    plan, copies = (
        ObjectsPlan(),
        {stem_of(item.obj): content_named(item.obj) for item in manifests if holds_code(item.obj)},
    )
    services = rows(cluster, kinds.RAY_SERVICE.name).filter(namespace=namespace).exclude(status="deleting")
    for row in services.defer(None).order_by("name") if copies else ():
        if str(row) in map(str, manifests) or not _outdated(row.body, copies):
            continue
        live = editing.editable(ray := RayObject(cluster, row, access))
        outdated, edited = _outdated(live, copies), clean_manifest(live)
        rename_config_maps(edited, {name: item["metadata"]["name"] for name, item in outdated.items()})
        review = editing.review(ray, live, editing.as_manifest(edited), code=list(outdated.values()))
        plan.findings += [replace(finding, object=str(row), line=None, patch=[]) for finding in review.findings]
        if review.diff:
            plan.changes.append(Change(row.kind, namespace, row.name, Action.UPDATED, review.diff))
            plan.starts.append(partial(editing.apply, ray, review))
    return plan


def _outdated(service: Object, copies: dict[str, Object]) -> dict[str, Object]:
    """The new copies, by the names of the mounted ones that they replace."""
    mounted = {name: service_code.original_name(name) for name in config_maps_used_by(service)}
    newer = {name: copies[original] for name, original in mounted.items() if original != name and original in copies}
    return {name: item for name, item in newer.items() if item["metadata"]["name"] != name}
