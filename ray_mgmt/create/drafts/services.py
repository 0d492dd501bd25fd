"""A RayService, to and from the form's values. The single fields are about its first Serve application."""

from dataclasses import replace

from console.core.documents import read_mapping, write_documents
from console.core.messages import gettext as _
from console.core.problems import refusal
from console.kube import kinds
from console.kube.nested import items_at, made_at, mapping_at, put, text_at
from console.kube.objects import Object
from ray_mgmt.create.drafts import job_code, runtime_env, service_code
from ray_mgmt.create.drafts.clusters import read_cluster, write_cluster
from ray_mgmt.create.drafts.edit import ClusterFacts, Code, Edit, Values
from ray_mgmt.create.drafts.groups import Start, new_cluster_spec
from ray_mgmt.create.drafts.scripts import new_upload, read_script, store_script
from ray_mgmt.create.drafts.service_code import MountedCode, lacks_module

_FIRST_APPLICATION = {"name": "app", "import_path": "main:app", "route_prefix": "/"}
_HEAD = ("headGroupSpec", "template", "spec")


def new_service(start: Start) -> Object:
    cluster = new_cluster_spec(start)
    # A worker counts as ready only while it runs a replica, so the first one must not land on the head.
    cluster["headGroupSpec"]["rayStartParams"] = {"num-cpus": "0"}
    return {"serveConfigV2": write_documents({"applications": [_FIRST_APPLICATION]}), "rayClusterConfig": cluster}


def read_service(service: Object, others: list[Object]) -> Values:
    cluster, config = mapping_at(service, "spec", "rayClusterConfig"), text_at(service, "spec", "serveConfigV2")
    application, upload = _read_application(config), MountedCode.of(service).upload
    return {
        **read_cluster(service, cluster),
        **application,
        "upload": upload,
        "use_requirements": None if upload and not application["pip"] else True,
        "script": read_script(mapping_at(cluster, *_HEAD), others),
        "serve_config": config,
    }


def write_service(service: Object, others: list[Object], edit: Edit, facts: ClusterFacts) -> None:
    cluster = made_at(service, "spec", "rayClusterConfig")
    write_cluster(service, cluster, edit, facts)
    code = new_upload(edit, facts)
    # What unpacks an upload has the image and the size of its group.
    if edit.changes("name", "script", "upload", "worker_groups") or (edit["upload"] and edit.changes(*edit.before)):
        _write_code(service, others, edit, code)
    edit = job_code.with_uploads_requirements(edit, facts)
    config, shown = edit["serve_config"], _read_application(edit["serve_config"])
    if changes := {name: edit[name] for name in shown if edit.changes(name)}:
        config = _with_application(config, Edit(shown, shown | changes), next(iter(changes)))
    _check_project(config, edit, facts)
    if config != edit.before["serve_config"]:
        put(service, ("spec", "serveConfigV2"), config)


def require_service(values: Values, service: Object) -> None:
    mounts = items_at(service, "spec", "rayClusterConfig", *_HEAD, "volumes")
    may_have_code = mounts or values["code_url"] or values["pip"] or not values["image"].startswith("rayproject/")
    if values["import_path"] == _FIRST_APPLICATION["import_path"] and not may_have_code:
        raise refusal("script", _("Give a script or a URL, or the import path of an application in your own image."))


def _read_application(config: str) -> Values:
    application = mapping_at(read_mapping(config), "applications", 0)
    paths = {name: text_at(application, name) for name in ("import_path", "route_prefix")}
    return paths | runtime_env.read_runtime(mapping_at(application, "runtime_env"))


def _with_application(config: str, edit: Edit, field: str) -> str:
    whole = runtime_env.embedded_for_change(config, field, "serveConfigV2")
    whole["applications"] = items_at(whole, "applications") or [dict(_FIRST_APPLICATION)]
    application = whole["applications"][0]
    for name in filter(edit.changes, ("import_path", "route_prefix")):
        put(application, name, edit[name])
    environment = mapping_at(application, "runtime_env")
    runtime_env.write_runtime(environment, edit)
    put(application, "runtime_env", environment)
    return write_documents(whole)


def _write_code(service: Object, others: list[Object], edit: Edit, code: Code | None) -> None:
    script = store_script(mapping_at(service, "spec", "rayClusterConfig", *_HEAD), others, edit)
    if edit["script"] and edit.changes("name", "script"):
        holder = next(
            obj for obj in others if obj["kind"] == kinds.CONFIG_MAP.name and obj["metadata"]["name"] == script
        )
        holder.update(service_code.content_named(holder))
        script = holder["metadata"]["name"]
    before = MountedCode.of(service)
    kept = replace(before, script=script) if edit["upload"] else MountedCode(script)
    if (after := MountedCode.of_upload(code, script) if code else kept) or before:
        service_code.mount_code(service, after)


def _check_project(config: str, edit: Edit, facts: ClusterFacts) -> None:
    if not (edit["upload"] and edit.changes("upload", "import_path", "code_url", "script")):
        return
    application = _read_application(config)
    if application["code_url"] and not service_code.applications_of(read_mapping(config)):
        raise refusal("code_url", _("A service takes its code from a URL or from an upload, not from both."))
    if (files := job_code.files_of(edit.after, facts)) is not None:
        require_module(application["import_path"], files, job_code.files_of(edit.before, facts) or [])


def require_module(import_path: str, files: list[str], earlier_files: list[str]) -> None:
    """Any other module than the default one, or than one that has gone, may be in the image or in a package."""
    is_expected = import_path == _FIRST_APPLICATION["import_path"] or not lacks_module(import_path, earlier_files)
    if is_expected and lacks_module(import_path, files):
        message = _("The import path is %(path)s, but that module is not among the files. Change one of the two.")
        raise refusal("import_path", message % {"path": import_path[:200]}, "not-among-files")
