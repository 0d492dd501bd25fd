"""The types of the mirror's summaries of Ray's objects."""

from dataclasses import dataclass, field

from console.mirror.summaries import Summary

DASHBOARD_PORT = 8265


@dataclass(frozen=True, kw_only=True)
class RaySummary(Summary):
    """What the three kinds have in common."""

    ray_cluster: str = ""
    """The name of the one that it is, or runs on."""
    edited_at: str = ""
    deleted_at: str = ""
    finalizers: list[str] = field(default_factory=list)
    """Only while it is being deleted."""


@dataclass(frozen=True, kw_only=True)
class RayClusterSummary(RaySummary):
    desired_workers: int = 0
    available_workers: int = 0
    cpus: str = ""
    memory: str = ""
    gpus: str = ""
    dashboard_port: int = DASHBOARD_PORT
    token_secret: str = ""
    token_key: str = ""


@dataclass(frozen=True, kw_only=True)
class RayJobSummary(RaySummary):
    job_status: str = ""
    deployment_status: str = ""
    start_time: str | None = None
    end_time: str | None = None
    job_id: str = ""


@dataclass(frozen=True, kw_only=True)
class RayServiceSummary(RaySummary):
    service_status: str = ""
    serve_endpoints: int = 0
