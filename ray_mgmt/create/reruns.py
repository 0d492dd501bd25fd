"""A new job from a run in the history, whose own job may be long gone."""

import copy
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from console.accounts.access import Access
from console.accounts.roles import Role
from console.clusters.credentials import client_for
from console.clusters.models import Cluster
from console.core.documents import read_mapping, write_documents
from console.core.messages import gettext as _
from console.core.problems import Missing, asking_cluster, refusal
from console.kube import kinds
from console.kube.nested import mapping_at, number_at, put, text_at
from console.kube.objects import Object
from console.mirror.queries import rows
from console.operations.models import UNFINISHED, Operation
from ray_mgmt.core import specs
from ray_mgmt.core.clean_manifest import clean_manifest
from ray_mgmt.core.job_status import next_name
from ray_mgmt.core.manifests import CREATED_WITH_ANNOTATION, same_content
from ray_mgmt.create import draft_sources
from ray_mgmt.create.actions import check_new, create
from ray_mgmt.create.drafts import jobs, py_modules, submitter
from ray_mgmt.create.drafts.draft import Draft
from ray_mgmt.create.drafts.edit import ClusterFacts
from ray_mgmt.create.drafts.job_code import whole_for_ray
from ray_mgmt.create.drafts.pods import ray_container, set_named, set_variable
from ray_mgmt.create.models import JobCode, Upload
from ray_mgmt.create.serializers import NewRayJob, unused_fields
from ray_mgmt.create.uploads import storage
from ray_mgmt.history.models import JobRun
from ray_mgmt.history.queries import visible_runs
from ray_mgmt.preflight.rules.names import is_label
from ray_mgmt.preflight.run import Checked

# From Ray's names for them to the RayJob's.
_ENTRYPOINT_NEEDS = {"entrypoint_num_cpus": "entrypointNumCpus", "entrypoint_num_gpus": "entrypointNumGpus"}
# A RayJob has no field for it. KubeRay runs `ray job submit` from a bash script, which first reads BASH_ENV.
_WITH_MEMORY = """\
ray() {
  if [ "$1 $2" = "job submit" ]; then set -- job submit --entrypoint-memory %d "${@:3}"; fi
  command ray "$@"
}
"""
_BASH_ENV_ANNOTATION, _BASH_ENV_VOLUME, _BASH_ENV_FOLDER = "code.raydeck.io/bash-env", "bash-env", "/raydeck/bash"


def code_owner(run: JobRun) -> str:
    return run.owner_uid if run.origin == JobRun.Origin.RAY_JOB else run.pk.hex


def saved_code(run: JobRun) -> QuerySet[JobCode]:
    """What this run had comes first."""
    saved = JobCode.objects.filter(cluster=run.cluster_id, owner_uid=code_owner(run), attempt__lte=run.attempt)
    return saved.order_by("-attempt")


def run_named(access: Access, cluster: Cluster, id: str) -> JobRun:
    """By an id from a query, in any namespace where the caller is a developer."""
    try:
        run = visible_runs(access, cluster).get(pk=UUID(id))
    except (ValueError, JobRun.DoesNotExist):
        raise Missing(_("There is no such run. It may be older than the history reaches.")) from None
    access.require(Role.DEVELOPER, cluster, run.namespace)
    return run


def run_again(access: Access, run: JobRun, changes: Mapping[str, Any]) -> Operation:
    """`changes` are fields of a new job. The operation's target ends with the new job's name."""
    return create(access, run.cluster, check_again(access, run, changes))


def check_again(access: Access, run: JobRun, changes: Mapping[str, Any]) -> Checked:
    access.require(Role.DEVELOPER, run.cluster, run.namespace)
    schema = NewRayJob.checked(changes)
    for field in schema.validated_data.keys() & {"template", "clone"}:
        raise refusal(field, _("A run is run again from its own spec."))
    draft = draft_sources.with_fields(access, run.cluster, draft_of_run(access, run), schema)
    draft.require_complete()
    checked = check_new(access, run.cluster, draft.manifests())
    checked.findings.extend(unused_fields(schema.validated_data, draft.values))
    return checked


def draft_of_run(access: Access, run: JobRun) -> Draft:
    access.require(Role.DEVELOPER, run.cluster, run.namespace)
    code, name = saved_code(run).first(), free_name(run.cluster, run.namespace, run.name)
    job = job_of_run(run, code)
    draft_sources.drop_what_is_not_shared(job)
    draft = Draft(job, _config_maps(run, job, name, code.config_maps.open()["items"] if code else []))
    draft = draft_sources.with_defaults(access, run.cluster, draft.changed({"name": name}, ClusterFacts()))
    if run.origin == JobRun.Origin.RAY_JOB:
        return draft
    facts = draft_sources.cluster_facts(access, run.cluster, run.namespace)
    return _with_submitter(draft, run.spec.open(), code.upload if code else None, facts)


def _with_submitter(draft: Draft, sent: Object, upload: Upload | None, facts: ClusterFacts) -> Draft:
    """KubeRay's own request to Ray can neither bring `py_modules` nor reserve memory. Ray's CLI, in a pod, can."""
    memory = number_at(sent, "entrypoint_memory") or 0
    code = storage.code_of(upload) if upload else None
    job = copy.deepcopy(draft.main)
    spec = job["spec"]
    runtime = read_mapping(text_at(spec, "runtimeEnvYAML")) or {}
    py_modules.take_from_upload(runtime, code.files if code else [])
    if memory <= 0 and not py_modules.any_in_upload(runtime):
        return draft
    if submitter.upload_in_head(job):
        runtime["working_dir"] = submitter.CODE_FOLDER
    template = {"spec": (pod := submitter.new_submitter())}
    submitter.follow_head(pod, {}, jobs.target_head(draft.values, facts))
    submitter.mount_upload(pod, code)
    if memory > 0:
        _reserve_memory(template, memory)
    put(spec, "runtimeEnvYAML", runtime and write_documents(runtime))
    put(spec, "submissionMode", None)
    spec |= {"entrypoint": whole_for_ray(text_at(spec, "entrypoint")), "submitterPodTemplate": template}
    return replace(draft, main=job)


def _reserve_memory(template: Object, memory: int) -> None:
    put(template, ("metadata", "annotations", _BASH_ENV_ANNOTATION), _WITH_MEMORY % memory)
    file = {"path": "env", "fieldRef": {"fieldPath": f"metadata.annotations['{_BASH_ENV_ANNOTATION}']"}}
    set_named(template["spec"], "volumes", _BASH_ENV_VOLUME, {"downwardAPI": {"items": [file]}})
    container = ray_container(template["spec"])
    set_named(container, "volumeMounts", _BASH_ENV_VOLUME, {"mountPath": _BASH_ENV_FOLDER})
    set_variable(container, "BASH_ENV", {"value": f"{_BASH_ENV_FOLDER}/env"})


def job_of_run(run: JobRun, code: JobCode | None) -> Object:
    """As its author would have written it. A job that was sent straight to Ray becomes a RayJob on that cluster."""
    spec = run.spec.open()
    if run.origin == JobRun.Origin.RAY_JOB:
        # With a UID it is taken for a live object, from which Kueue's fields are dropped.
        job = {"apiVersion": kinds.RAY_JOB.api_version, "kind": kinds.RAY_JOB.name, "spec": {}} | spec
        identity = {"name": run.name, "namespace": run.namespace, "uid": run.owner_uid}
        return clean_manifest(job | {"metadata": mapping_at(spec, "metadata") | identity})
    runtime = {key: value for key, value in mapping_at(spec, "runtime_env").items() if not key.startswith("_")}
    if code and code.upload and text_at(runtime, "working_dir").startswith("gcs://"):
        runtime["working_dir"] = f"gcs://{submitter.package_name(code.upload.digest)}"
    job = {"apiVersion": kinds.RAY_JOB.api_version, "kind": kinds.RAY_JOB.name}
    own = {"submissionMode": "HTTPMode", "clusterSelector": {"ray.io/cluster": run.ray_cluster}}
    own |= {"entrypoint": run.entrypoint} | {ours: spec[key] for key, ours in _ENTRYPOINT_NEEDS.items() if key in spec}
    put(own, "runtimeEnvYAML", runtime and write_documents(runtime))
    put(own, "entrypointResources", json.dumps(spec["entrypoint_resources"]) if "entrypoint_resources" in spec else "")
    put(
        own, "metadata", {key: value for key, value in mapping_at(spec, "metadata").items() if "raydeck.io/" not in key}
    )
    labels = {name: value for name, value in run.labels.items() if is_label(name, value)}
    metadata = {"name": _as_name(run.name), "namespace": run.namespace, "labels": labels}
    return clean_manifest(job | {"metadata": metadata, "spec": own})


def _as_name(job_id: str) -> str:
    return re.sub("^[^a-z]*", "", re.sub("[^a-z0-9]+", "-", job_id.lower())).rstrip("-") or "job"


def free_name(cluster: Cluster, namespace: str, old_name: str, taken: Iterable[str] = ()) -> str:
    """Not that of a deleted job either, so that a name in the history stands for one job."""
    name, place = _as_name(old_name), {"cluster": cluster, "namespace": namespace}
    stem = next_name(name, []).rpartition("-run")[0] + "-run"
    live = rows(cluster, kinds.RAY_JOB.name).filter(namespace=namespace, name__startswith=stem)
    runs = JobRun.objects.filter(**place, name__startswith=stem)
    coming = Operation.objects.filter(**place, state__in=UNFINISHED).values_list("target", flat=True)
    known = [*taken, *live.values_list("name", flat=True), *runs.values_list("name", flat=True)]
    return next_name(name, [*known, *(target.rpartition("/")[2] for target in coming)])


def _config_maps(run: JobRun, job: Object, name: str, saved: list[Object]) -> list[Object]:
    """Copies under new names, since the old ones may mean other code by now. One that is made to last is only named."""
    lasting = [item for item in saved if not text_at(item, "metadata", "annotations", CREATED_WITH_ANNOTATION)]
    if lasting:
        with asking_cluster(), client_for(run.cluster) as client:
            live = [client.find(kinds.CONFIG_MAP, run.namespace, item["metadata"]["name"]) for item in lasting]
        lasting = [item for item, now in zip(lasting, live, strict=True) if now and same_content(item, now)]
    copies = [clean_manifest(item) for item in saved if item not in lasting]
    names = {}
    for metadata in (item["metadata"] for item in copies):
        names[metadata["name"]] = f"{name}-{metadata['name'].removeprefix(f'{run.name}-')}"[:253].rstrip("-.")
        metadata["name"] = names[metadata["name"]]
    specs.rename_config_maps(job, names)
    return copies
