"""How the processes work: Celery and its schedule, Helm and charts, retention, logging and metrics."""

import logging
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from pythonjsonlogger.core import RESERVED_ATTRS

from console.core import environment
from console.settings.storage import REDIS_URL


def broker_url(url: str) -> str:
    parts = urlsplit(url)
    # Unlike the other clients of Redis, kombu takes any certificate unless it is told otherwise.
    if parts.scheme == "rediss" and "ssl_cert_reqs" not in parse_qs(parts.query):
        return parts._replace(query=f"{parts.query}&ssl_cert_reqs=required".lstrip("&")).geturl()
    return url.replace("unix://", "redis+socket://", 1)


# Operations keep their own truth in the database, so Celery needs no results, late acknowledgement or retries.
CELERY_BROKER_URL = broker_url(REDIS_URL)
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BEAT_SCHEDULER = "console.upkeep.celery_heartbeats:Scheduler"
CELERY_BEAT_SCHEDULE = {
    "reap-operations": {"task": "console.operations.tasks.reap", "schedule": 5, "options": {"expires": 5}},
    "pod-security": {
        "task": "console.cluster_management.tasks.secure_namespaces",
        "schedule": 10,
        "options": {"expires": 10},
    },
    "isolation": {"task": "ray_mgmt.isolation.tasks.apply_policies", "schedule": 10, "options": {"expires": 10}},
    "queues": {"task": "ray_mgmt.quotas.tasks.reconcile_queues", "schedule": 10, "options": {"expires": 10}},
    "history": {"task": "ray_mgmt.history.tasks.enforce_retention", "schedule": 60, "options": {"expires": 60}},
    "code": {"task": "ray_mgmt.create.tasks.enforce_retention", "schedule": 600, "options": {"expires": 600}},
    "outputs": {"task": "ray_mgmt.outputs.tasks.enforce_retention", "schedule": 60, "options": {"expires": 60}},
    "fire-schedules": {"task": "ray_mgmt.schedules.tasks.beat", "schedule": 5, "options": {"expires": 5}},
    "tidy-schedules": {"task": "ray_mgmt.schedules.tasks.tidy", "schedule": 60, "options": {"expires": 60}},
    "notify": {"task": "ray_mgmt.notifications.tasks.deliver", "schedule": 5, "options": {"expires": 5}},
    "conditions": {"task": "ray_mgmt.notifications.tasks.scan", "schedule": 15, "options": {"expires": 15}},
    "forget-notifications": {
        "task": "ray_mgmt.notifications.tasks.enforce_retention",
        "schedule": 600,
        "options": {"expires": 600},
    },
    "forget-service-metrics": {
        "task": "ray_mgmt.serve_metrics.tasks.enforce_retention",
        "schedule": 600,
        "options": {"expires": 600},
    },
    "forget-usage": {"task": "colocation.tasks.forget_old", "schedule": 600, "options": {"expires": 600}},
    "roll-up-usage": {"task": "ray_mgmt.usage.tasks.enforce_retention", "schedule": 600, "options": {"expires": 600}},
    "forget-operations": {"task": "console.operations.tasks.enforce_retention", "schedule": 600},
    "forget-keys": {"task": "console.idempotency.tasks.forget_expired", "schedule": 600, "options": {"expires": 600}},
    "port-forwards": {"task": "ray_mgmt.port_forward.tasks.close_expired", "schedule": 60, "options": {"expires": 60}},
    "forget-expired": {"task": "console.user_management.tasks.forget_expired", "schedule": 3600},
    "refresh-users": {
        "task": "console.user_management.tasks.refresh_provider_users",
        "schedule": 30,
        "options": {"expires": 30},
    },
}
WORKER_CONCURRENCY = environment.number("WORKER_CONCURRENCY", 2, least=1)

HELM = environment.text("HELM", "helm")
CHARTS_DIR = Path(folder).expanduser().resolve() if (folder := environment.text("CHARTS_DIR")) else None
CHART_MIRROR = environment.text("CHART_MIRROR").rstrip("/")
if CHARTS_DIR and CHARTS_DIR.is_file():
    environment.refuse("CHARTS_DIR", f"must be a folder, and {CHARTS_DIR} is a file")
if CHART_MIRROR and not re.fullmatch(r"(https?://|oci(\+http)?://)[^\s/]\S*|/.*", CHART_MIRROR):
    environment.refuse("CHART_MIRROR", "must begin with https://, http://, oci://, oci+http:// or /")
OPERATION_LEASE_SECONDS = environment.number("OPERATION_LEASE_SECONDS", 30, least=1, most=3600)
OPERATION_DAYS = environment.number("OPERATION_DAYS", 90, least=1, most=36500)
HISTORY_DAYS = environment.number("HISTORY_DAYS", 90, least=1, most=36500)
USAGE_DAYS = environment.number("USAGE_DAYS", 400, least=1, most=3660)
LOG_LIMIT_BYTES = environment.number("LOG_LIMIT_MIB", 2048, least=2) * 2**20
LOGS_TOTAL_BYTES = environment.number("LOGS_TOTAL_MIB", 20480, least=2) * 2**20
OUTPUT_LIMIT_BYTES = environment.number("OUTPUT_LIMIT_MIB", 1024, least=1) * 2**20
OUTPUTS_TOTAL_BYTES = environment.number("OUTPUTS_TOTAL_MIB", 20480, least=1) * 2**20
CODE_TOTAL_BYTES = environment.number("CODE_TOTAL_MIB", 10240, least=1) * 2**20
SAMPLE_SECONDS = environment.number("SAMPLE_SECONDS", 60, least=1, most=3600)
SANDBOX_GPUS = environment.number("SANDBOX_GPUS", 0, least=0, most=64)
SANDBOX_METRICS_SERVER = environment.switch("SANDBOX_METRICS_SERVER")
SANDBOX_HOST_PORTS = environment.ports("SANDBOX_HOST_PORTS")


_LEVEL = environment.choice("LOG_LEVEL", "warning", ["debug", "info", "warning", "error", "critical"])
LOG_FORMAT = environment.choice("LOG_FORMAT", "plain", ["plain", "json"])

_JSON = {
    "()": "pythonjsonlogger.json.JsonFormatter",
    "fmt": ["levelname", "name", "process", "message"],
    "rename_fields": {"levelname": "level", "name": "logger", "process": "pid", "exc_info": "exception"},
    "timestamp": "time",
    # What Django, Celery and uvicorn attach to a record. A request's query may hold a one-time token.
    "reserved_attrs": [*RESERVED_ATTRS, "request", "data", "color_message", "websocket"],
}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(levelname)s %(name)s: %(message)s"}, "json": _JSON},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": _LEVEL.upper()},
    "loggers": {"django": {"handlers": []}, "django.request": {"level": "ERROR"}},
}
if LOG_FORMAT == "json":
    logging.captureWarnings(True)

METRICS_TOKEN = environment.secret("METRICS_TOKEN")
if METRICS_TOKEN and not (len(METRICS_TOKEN) >= 16 and METRICS_TOKEN.isascii()):
    environment.refuse("METRICS_TOKEN", "must be 16 or more ASCII characters")
