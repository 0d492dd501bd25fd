"""How two runs differ: in code, command, environment, size, time and usage."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from console.core.documents import write_documents
from console.kube.nested import text_at
from console.kube.objects import Object
from ray_mgmt.create.drafts.draft import Draft
from ray_mgmt.create.reruns import job_of_run
from ray_mgmt.run_code.diffs import FileChange, bounded_diff, file_changes, unified_diff
from ray_mgmt.run_code.files import RunCode
from ray_mgmt.run_usage.queries import peak_of


@dataclass(frozen=True)
class GroupSize:
    name: str
    """Empty for the head."""
    replicas: int | None
    cpu: str
    memory: str
    """Each as `request/limit`."""
    gpus: int


@dataclass(frozen=True)
class RunFacts:
    id: UUID
    namespace: str
    name: str
    status: str
    entrypoint: str
    git_commit: str
    ray_cluster: str
    """Empty if it had one of its own."""
    image: str
    pip: list[str]
    env: list[str]
    size: list[GroupSize]
    started_at: datetime
    duration: int
    """In seconds."""
    peak_cpu: float | None
    peak_memory: int | None
    """In cores and bytes, of the largest pod."""

    @property
    def took(self) -> timedelta:
        return timedelta(seconds=self.duration)


@dataclass(frozen=True)
class Comparison:
    before: RunFacts
    after: RunFacts
    code_is_known: bool
    """Whether the files of both are kept. If not, `files` is empty."""
    changed_files: int
    files: list[FileChange]
    spec_diff: list[str]


def compare(before: RunCode, after: RunCode) -> Comparison:
    jobs = [job_of_run(code.run, code.saved) for code in (before, after)]
    is_known = not (before.lack or after.lack)
    count, files = file_changes(before.files, after.files, unified_diff) if is_known else (0, [])
    old_spec, new_spec = (write_documents(job["spec"]) for job in jobs)
    spec_diff = bounded_diff(old_spec, new_spec, unified_diff)
    return Comparison(_facts(before, jobs[0]), _facts(after, jobs[1]), is_known, count, files, spec_diff)


def _facts(code: RunCode, job: Object) -> RunFacts:
    run, values, peak = code.run, Draft(job, []).values, peak_of(code.run)
    shared = text_at(job, "spec", "clusterSelector", "ray.io/cluster")
    groups = [_size("", 1, values, "head_"), *(_size(g["name"], g["replicas"], g) for g in values["worker_groups"])]
    return RunFacts(
        id=run.pk,
        namespace=run.namespace,
        name=run.name,
        status=run.status,
        entrypoint=run.entrypoint,
        git_commit=code.git_commit,
        ray_cluster=shared,
        image="" if shared else values["image"],
        pip=values["pip"],
        env=sorted(f"{name}={value}" for name, value in (values["pod_env"] | values["env"]).items()),
        size=[] if shared else groups,
        started_at=run.started_at,
        duration=int(run.duration.total_seconds()),
        peak_cpu=peak.cpu if peak else None,
        peak_memory=peak.memory if peak else None,
    )


def _size(name: str, replicas: int | None, values: Object, prefix: str = "") -> GroupSize:
    cpu, memory = (
        "/".join(str(values[f"{prefix}{resource}_{bound}"] or "-") for bound in ("request", "limit"))
        for resource in ("cpu", "memory")
    )
    return GroupSize(name, replicas, cpu, memory, values[f"{prefix}gpus"] or 0)
