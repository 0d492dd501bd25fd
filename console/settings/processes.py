"""Celery: the workers and the beat."""

from console.settings.storage import REDIS_URL

# Operations keep their own truth in the database, so Celery needs no results, late acknowledgement or retries.
CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://", 1)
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
    "history": {"task": "ray_mgmt.history.tasks.enforce_retention", "schedule": 60, "options": {"expires": 60}},
    "fire-schedules": {"task": "ray_mgmt.schedules.tasks.beat", "schedule": 5, "options": {"expires": 5}},
    "tidy-schedules": {"task": "ray_mgmt.schedules.tasks.tidy", "schedule": 60, "options": {"expires": 60}},
    "forget-usage": {"task": "colocation.tasks.forget_old", "schedule": 600, "options": {"expires": 600}},
    "forget-operations": {"task": "console.operations.tasks.enforce_retention", "schedule": 600},
    "forget-keys": {"task": "console.idempotency.tasks.forget_expired", "schedule": 600, "options": {"expires": 600}},
    "forget-expired": {"task": "console.user_management.tasks.forget_expired", "schedule": 3600},
    "refresh-users": {
        "task": "console.user_management.tasks.refresh_provider_users",
        "schedule": 30,
        "options": {"expires": 30},
    },
}
