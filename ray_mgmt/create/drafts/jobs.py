"""A RayJob, to and from the form's values."""

import copy
from collections.abc import Mapping
from typing import Any

from console.core.documents import read_mapping, write_documents
from console.core.messages import gettext as _
from console.core.problems import refusal
from console.kube.nested import made_at, mapping_at, number_at, put, text_at, updated
from console.kube.objects import Object
from ray_mgmt.core.kueue import PRIORITY_CLASS_LABEL, PRIORITY_VALUES, priority_class
from ray_mgmt.core.serializer_fields import editable_pairs
from ray_mgmt.create.drafts import job_code, py_modules, runtime_env, submitter
from ray_mgmt.create.drafts.clusters import QUEUE_LABELS, read_cluster, write_cluster
from ray_mgmt.create.drafts.edit import ClusterFacts, Code, Edit, Values
from ray_mgmt.create.drafts.groups import Resources, Start, all_groups, new_cluster_spec
from ray_mgmt.create.drafts.pods import pod_of
from ray_mgmt.create.drafts.scripts import mount_script, new_upload, read_script, store_script
from ray_mgmt.history.labels import OTHERS_LABELS

GIT_COMMIT = ("metadata", "annotations", "code.raydeck.io/git-commit")
_GRACE_SECONDS = 10
_PRIORITY = ("metadata", "labels", PRIORITY_CLASS_LABEL)
_HEAD = ("rayClusterSpec", "headGroupSpec", "template", "spec")
_SUBMITTER = ("submitterPodTemplate", "spec")
_PLAIN = {"entrypoint": "entrypoint", "deadline": "activeDeadlineSeconds", "retries": "backoffLimit"}
_TARGET = ("clusterSelector", "ray.io/cluster")


def new_job(start: Start) -> Object:
    lifetime = {"shutdownAfterJobFinishes": True, "ttlSecondsAfterFinished": 0}
    return {"entrypoint": "", **lifetime, "rayClusterSpec": _new_own_cluster(start)}


def _new_own_cluster(start: Start) -> Object:
    """A container that is slow to stop would hold a finished job's capacity for Kubernetes' usual 30 seconds more."""
    spec = new_cluster_spec(start)
    for group in all_groups(spec):
        pod_of(group)["terminationGracePeriodSeconds"] = _GRACE_SECONDS
    return spec


def read_job(job: Object, others: list[Object], start: Start) -> Values:
    spec = mapping_at(job, "spec")
    pod, own = mapping_at(spec, *_SUBMITTER), mapping_at(spec, "rayClusterSpec")
    shutdown = spec.get("shutdownAfterJobFinishes") is True
    environment = runtime_env.read_runtime(read_mapping(text_at(spec, "runtimeEnvYAML")) or {})
    upload, labels = submitter.upload_of(job), editable_pairs(mapping_at(job, "metadata", "labels"))
    return {
        **read_cluster(job, own or new_cluster_spec(start)),
        **environment,
        **submitter.read_size(pod),
        "code_url": "" if submitter.upload_in_head(job) else environment["code_url"],
        "submission_mode": text_at(spec, "submissionMode") or "K8sJobMode",
        "labels": {name: value for name, value in labels.items() if not OTHERS_LABELS.match(name)},
        "git_commit": text_at(job, *GIT_COMMIT),
        "ray_cluster": text_at(spec, *_TARGET),
        "script": read_script(pod, others),
        "upload": upload,
        # A spec does not say whether its upload has no requirements, or has some that were declined.
        "use_requirements": None if upload and not environment["pip"] else True,
        "entrypoint": text_at(spec, "entrypoint"),
        "deadline": number_at(spec, "activeDeadlineSeconds"),
        "retries": number_at(spec, "backoffLimit") or 0,
        "priority": _read_priority(job),
        # With no cluster of its own, these are what it would get with one.
        "shutdown": shutdown or not own,
        "shutdown_after": (number_at(spec, "ttlSecondsAfterFinished") or 0) if shutdown else 0,
    }


def _read_priority(job: Object) -> str:
    """Somebody else's class is shown for what it is, and stays unless a priority is chosen."""
    named = text_at(job, *_PRIORITY) or priority_class("normal")
    return next((item for item in PRIORITY_VALUES if priority_class(item) == named), f"WorkloadPriorityClass/{named}")


def write_job(job: Object, others: list[Object], edit: Edit, facts: ClusterFacts) -> None:
    spec = made_at(job, "spec")
    old_head = copy.deepcopy(mapping_at(spec, *_HEAD))
    code = new_upload(edit, facts)
    edit = job_code.with_uploads_requirements(_with_default_command(edit, code, facts), facts)
    _write_metadata(job, edit)
    edit = _write_mode(job, edit, facts)
    code = code or new_upload(edit, facts)
    if edit.changes("entrypoint") and _has_submitter_pod(spec):
        edit = Edit(edit.before, {**edit.after, "entrypoint": job_code.whole_for_ray(edit["entrypoint"])})
    _write_cluster(job, edit, facts)
    if edit.changes("priority"):
        put(job, _PRIORITY, None if edit["priority"] == "normal" else priority_class(edit["priority"]))
    for name, key in _PLAIN.items():
        if edit.changes(name):
            put(spec, key, edit[name] or None)
    _write_submitter(spec, edit, facts, old_head)
    if pod := mapping_at(spec, *_SUBMITTER):
        submitter.write_size(pod, edit)
        if edit.changes("upload"):
            submitter.mount_upload(pod, code)
        mount_script(pod, store_script(pod, others, edit), submitter.CODE_FOLDER)
    _write_runtime(spec, edit, facts)
    job_code.check_command(spec, edit, facts)


def _write_metadata(job: Object, edit: Edit) -> None:
    if edit.changes("labels"):
        labels = mapping_at(job, "metadata", "labels")
        put(job, ("metadata", "labels"), updated(labels, edit.before["labels"], edit["labels"]))
    if edit.changes("git_commit"):
        put(job, GIT_COMMIT, edit["git_commit"])


def _write_mode(job: Object, edit: Edit, facts: ClusterFacts) -> Edit:
    """If the code has to take another way to the cluster now, the edit that is returned has it as new."""
    spec, mode = job["spec"], edit["submission_mode"]
    # On an existing cluster HTTPMode only saves time, and the form has no field to leave it by.
    was_direct = mode == edit.before["submission_mode"] == "HTTPMode" and edit.before["ray_cluster"]
    if was_direct and (edit["upload"] or edit["script"]) and not _goes_to_head(edit):
        mode = "K8sJobMode"
    if mode == edit.before["submission_mode"]:
        return edit
    put(spec, "submissionMode", None if mode == "K8sJobMode" else mode)
    if mode == "HTTPMode":
        put(spec, "submitterPodTemplate", None)
        put(spec, "submitterConfig", None)
    else:
        _refuse_what_bash_would_expand(Edit({}, edit.after), facts)
    if edit.before["upload"]:
        runtime = runtime_env.embedded_for_change(text_at(spec, "runtimeEnvYAML"), "upload", "runtimeEnvYAML")
        put(runtime, "working_dir", None)
        put(spec, "runtimeEnvYAML", runtime and write_documents(runtime))
    # The command too, since only the submitter reads it with a shell.
    anew = {"upload": "", "entrypoint": ""} | ({"script": ""} if mode == "HTTPMode" else {})
    return Edit({**edit.before, **anew}, {**edit.after, "submission_mode": mode})


def _goes_to_head(edit: Edit) -> bool:
    return bool(edit["submission_mode"] == "HTTPMode" and edit["ray_cluster"] and edit["upload"] and not edit["script"])


def require_job(values: Values, job: Object) -> None:
    own_command = text_at(job, "spec", *_SUBMITTER, "containers", 0, "command", 0)
    if not (values["entrypoint"] or own_command or text_at(job, "spec", "submissionMode") == "InteractiveMode"):
        has_code = values["upload"] or values["code_url"]
        raise refusal("entrypoint", _("Give the command to run.") if has_code else _("Give a script, or a command."))


def _with_default_command(edit: Edit, code: Code | None, facts: ClusterFacts) -> Edit:
    if edit["code_url"] and (edit["script"] or edit["upload"]) and edit.changes("code_url", "script", "upload"):
        raise refusal("code_url", _("A job takes its code from a URL, or from a script and an upload, not from both."))
    if not edit["entrypoint"] and (code or edit["script"] or edit.changes("entrypoint")):
        command = job_code.default_command(job_code.files_of(edit.after, facts) or [])
        return Edit(edit.before, {**edit.after, "entrypoint": command})
    return edit


def _write_cluster(job: Object, edit: Edit, facts: ClusterFacts) -> None:
    spec, moved = job["spec"], edit.changes("ray_cluster")
    if moved:
        put(spec, _TARGET, edit["ray_cluster"])
    if not edit["ray_cluster"]:
        if not mapping_at(spec, "rayClusterSpec"):
            shown = edit.before
            start = Start(shown["image"], Resources.among(shown, "head_"), Resources.among(shown["worker_groups"][0]))
            spec["rayClusterSpec"], moved = _new_own_cluster(start), True
        write_cluster(job, spec["rayClusterSpec"], edit, facts)
    elif moved:
        put(spec, "rayClusterSpec", None)
        for label in (*QUEUE_LABELS.values(), PRIORITY_CLASS_LABEL):
            put(job, ("metadata", "labels", label), None)
    if moved or edit.changes("shutdown", "shutdown_after"):
        shutdown = edit["shutdown"] and not edit["ray_cluster"]
        put(spec, "shutdownAfterJobFinishes", shutdown or None)
        put(spec, "ttlSecondsAfterFinished", edit["shutdown_after"] if shutdown else None)


def _write_submitter(spec: Object, edit: Edit, facts: ClusterFacts, old_head: Object) -> None:
    brings_code = edit.changes("script", "upload") and bool(edit["script"] or edit["upload"])
    if not _has_submitter_pod(spec):
        if brings_code and not _goes_to_head(edit):
            message = _("Code is handed over by the submitter pod, which %(mode)s has not. Use K8sJobMode, or a URL.")
            raise refusal("script" if edit["script"] else "upload", message % {"mode": spec["submissionMode"]})
        return
    pod, moved = mapping_at(spec, *_SUBMITTER), edit.changes("ray_cluster", "namespace")
    needs_pod = brings_code or edit.changes(*submitter.SIZE)
    if edit["ray_cluster"] and not moved and (pod or not needs_pod):
        return
    head = target_head(edit.after, facts) if edit["ray_cluster"] else mapping_at(spec, *_HEAD)
    if pod:
        old_head = target_head(edit.before, facts) if edit.before["ray_cluster"] else old_head
        submitter.follow_head(pod, old_head, head)
    elif needs_pod or (head != old_head and submitter.needs_more_than_default(head)):
        put(spec, _SUBMITTER, pod := submitter.new_submitter())
        submitter.follow_head(pod, {}, head)


def target_head(values: Mapping[str, Any], facts: ClusterFacts) -> Object:
    """The head's pod spec in the job's existing cluster, or a default: pre-flight reports a missing cluster."""
    head = facts.head_of(values["namespace"] or "default", values["ray_cluster"])
    # That cluster's account may be one that only an operator can use.
    usable = {key: value for key, value in (head or {}).items() if key != "serviceAccountName"}
    return usable or {"containers": [{"image": values["image"]}]}


def _has_submitter_pod(spec: Object) -> bool:
    return text_at(spec, "submissionMode") in ("", "K8sJobMode")


def _write_runtime(spec: Object, edit: Edit, facts: ClusterFacts) -> None:
    if not (changed := [name for name in (*runtime_env.FIELDS, "script", "upload") if edit.changes(name)]):
        return
    if text_at(spec, "submissionMode") != "HTTPMode":
        _refuse_what_bash_would_expand(edit, facts)
    stored = runtime_env.embedded_for_change(text_at(spec, "runtimeEnvYAML"), changed[0], "runtimeEnvYAML")
    runtime = copy.deepcopy(stored)
    runtime_env.write_runtime(runtime, edit)
    had_code, has_code = (bool(values["script"] or values["upload"]) for values in (edit.before, edit.after))
    folder = text_at(runtime, "working_dir")
    if _goes_to_head(edit):
        runtime["working_dir"] = f"gcs://{submitter.package_name(edit['upload'])}"
    elif has_code and not (had_code and (folder or _brings_only_modules(runtime, edit))):
        runtime["working_dir"] = submitter.CODE_FOLDER
    elif had_code and not has_code and submitter.is_own_folder(folder):
        del runtime["working_dir"]
    if edit.changes("upload"):
        py_modules.drop_missing(runtime, job_code.files_of(edit.after, facts) or [])
    if runtime != stored:
        put(spec, "runtimeEnvYAML", runtime and write_documents(runtime))


def _brings_only_modules(runtime: Object, edit: Edit) -> bool:
    """Such a job runs in its image's folder, where its command may look for files."""
    return py_modules.any_in_upload(runtime) and not edit.changes("script", "upload")


def _refuse_what_bash_would_expand(edit: Edit, facts: ClusterFacts) -> None:
    """The operator puts the runtime environment between double quotes in a script, and nothing can escape these."""
    message = _(
        "KubeRay would hand the $ or ` in “%(name)s” to a shell, which changes it. "
        "Put the value in a Secret or in the pods' own variables."
    )
    texts = {"env": edit["env"], "pip": {line: line for line in edit["pip"]}, "code_url": {"URL": edit["code_url"]}}
    for field, values in texts.items():
        for name, value in values.items() if edit.changes(field) else ():
            if ("$" in value or "`" in value) and facts.kuberay().since(1, 3):
                raise refusal(field, message % {"name": name})
