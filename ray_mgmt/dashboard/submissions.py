"""What the console adds to a job on its way to Ray, and what it records of it."""

import json
import secrets
from typing import Any

from console.core.messages import gettext as _
from console.core.problems import refusal
from console.kube.nested import mapping_at
from console.kube.objects import Object
from ray_mgmt.core.folders import Folders, authors_variables, storage_root_of
from ray_mgmt.history.direct_jobs import RESOURCE_KEYS, RESOURCES_KEY, SUBMITTER_KEY

_LONGEST_RECORDED = 2000


def signed(submission: Any, username: str) -> Object:
    """Sets the submitter, whatever the caller sent, and an id, so that it can be audited before it runs."""
    if not isinstance(submission, dict):
        raise refusal("", _("Send the job as a JSON object."))
    if not isinstance(submission.get("entrypoint"), str) or not submission["entrypoint"].strip():
        raise refusal("entrypoint", _("Give the command that the job runs, as text."))
    if not isinstance(submission.get("metadata"), dict | None):
        raise refusal("metadata", _("The metadata must map names to text."))
    for field in ("submission_id", "job_id"):
        if not isinstance(submission.get(field), str | None):
            raise refusal(field, _("The id must be text."))
    needs = {key: submission[key] for key in RESOURCE_KEYS if submission.get(key)}
    added = {SUBMITTER_KEY: username} | ({RESOURCES_KEY: json.dumps(needs)} if needs else {})
    return submission | {
        "submission_id": submission.get("submission_id") or submission.get("job_id") or _new_id(),
        "metadata": (submission.get("metadata") or {}) | added,
    }


def with_folders(submission: Object, ray_cluster: Object) -> Object:
    """With the variables for its outputs and checkpoints. A runtime environment of the wrong shape is left to Ray."""
    runtime_env = submission.get("runtime_env") or {}
    if not isinstance(runtime_env, dict) or not isinstance(runtime_env.get("env_vars"), dict | None):
        return submission
    added = Folders.for_job(submission["submission_id"], storage_root_of(ray_cluster)).variables
    variables = added | authors_variables(mapping_at(runtime_env, "env_vars"))
    return submission | {"runtime_env": runtime_env | {"env_vars": variables}}


def recorded(submission: Object) -> dict[str, str]:
    """The fields for the audit log. Not the runtime environment, where people put secrets."""
    return {key: submission[key][:_LONGEST_RECORDED] for key in ("submission_id", "entrypoint")}


def _new_id() -> str:
    return f"raysubmit_{secrets.token_hex(8)}"
