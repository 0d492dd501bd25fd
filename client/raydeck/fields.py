"""What can be said about a new job. The names are those of the API's fields, of raydeck.toml's keys and of options."""

import difflib
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from raydeck.errors import Refused


class Mount(TypedDict, total=False):
    source: str
    """PersistentVolumeClaim/name, ConfigMap/name, Secret/name or EmptyDir."""
    path: str
    read_only: bool


class EnvSource(TypedDict):
    source: str
    """Secret/name or ConfigMap/name."""


class WorkerGroup(TypedDict, total=False):
    name: str
    replicas: int
    min_replicas: int
    max_replicas: int
    reclaimed: bool
    image: str
    size: str
    cpu_request: str | float
    cpu_limit: str | float
    memory_request: str
    memory_limit: str
    gpus: int
    gpu_kind: str
    gpu_resource: str
    shared_memory: str
    env: dict[str, str]
    env_from: list[EnvSource]
    volumes: list[Mount]
    node_selector: dict[str, str]
    tolerations: list[dict[str, Any]]


class JobFields(TypedDict, total=False):
    name: str
    labels: dict[str, str]
    ray_cluster: str
    template: str
    clone: str
    priority: Literal["low", "normal", "high"]
    retries: int
    deadline: int | None
    shutdown: bool
    shutdown_after: int
    submission_mode: str

    script: str
    code_url: str
    upload: str
    git_commit: str
    pip: list[str]
    use_requirements: bool
    env: dict[str, str]
    image: str
    pull_secret: str
    hf_token_secret: str
    ray_version: str

    workers: int
    worker_size: str
    worker_cpu: str | float
    worker_cpu_request: str | float
    worker_cpu_limit: str | float
    worker_memory: str
    worker_memory_request: str
    worker_memory_limit: str
    worker_gpus: int
    worker_gpu_kind: str
    worker_shared_memory: str
    worker_reclaimed: bool
    worker_groups: list[WorkerGroup]
    autoscaling: bool

    run_on_head: bool
    head_size: str
    head_cpu: str | float
    head_cpu_request: str | float
    head_cpu_limit: str | float
    head_memory: str
    head_memory_request: str
    head_memory_limit: str
    head_gpus: int
    head_gpu_kind: str
    head_shared_memory: str
    head_gpu_resource: str
    head_env: dict[str, str]
    head_env_from: list[EnvSource]
    head_volumes: list[Mount]
    head_node_selector: dict[str, str]
    head_tolerations: list[dict[str, Any]]

    submitter_cpu: str | float
    submitter_cpu_request: str | float
    submitter_cpu_limit: str | float
    submitter_memory: str
    submitter_memory_request: str
    submitter_memory_limit: str

    pod_env: dict[str, str]
    pod_env_from: list[EnvSource]
    pod_volumes: list[Mount]
    pod_node_selector: dict[str, str]
    pod_tolerations: list[dict[str, Any]]
    service_account: str

    queue: str
    local_queue: str
    gang: bool
    elastic_quota: str
    service_type: str
    token_auth: bool
    redis_address: str
    redis_secret: str
    redis_secret_key: str


BOTH_BOUNDS = ("worker_cpu", "worker_memory", "head_cpu", "head_memory", "submitter_cpu", "submitter_memory")
"""The client's own, each short for a request and a limit."""


def spelt_out(fields: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    """With requests and limits in the place of what is short for both. Raises Refused for a name that is not known."""
    known = list(JobFields.__annotations__)
    for name in fields.keys() - known:
        close = difflib.get_close_matches(name, known, 1)
        raise Refused(f"{where}{name} is not a field of a job.{f' Did you mean {close[0]}?' if close else ''}")
    for name, value in fields.items():
        # 3.10 would arrive as 3.1, and nobody would be told.
        for key in [key for key in value if type(value[key]) not in (str, int)] if isinstance(value, dict) else ():
            raise Refused(f"{where}The value of {key} in {name} must be text. Write it in quotes.")
    # Only a deadline can be taken away.
    fields = {name: value for name, value in fields.items() if value is not None or name == "deadline"}
    bounds = {f"{name}_{end}": fields[name] for name in BOTH_BOUNDS if name in fields for end in ("request", "limit")}
    return bounds | {name: value for name, value in fields.items() if name not in BOTH_BOUNDS}


def merged(saved: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """What is given wins. Variables and labels do so one by one."""
    both = [name for name in given if isinstance(given[name], dict) and isinstance(saved.get(name), dict)]
    if "worker_groups" in given:
        saved = {name: value for name, value in saved.items() if not name.startswith("worker")}
    for role in ("worker", "head"):
        if f"{role}_size" in given:
            amounts = (f"{role}_cpu", f"{role}_memory", f"{role}_gpu")
            saved = {name: value for name, value in saved.items() if not name.startswith(amounts)}
    return {**saved, **given, **{name: saved[name] | given[name] for name in both}}
