import os
from typing import Any

from celery import Celery, signals

from console.core.interpreter import tune_interpreter

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")

app = Celery("raydeck")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.steps["consumer"].add("console.upkeep.celery_heartbeats:HeartbeatStep")


@signals.setup_logging.connect
def _leave_logging_to_django(**_: Any) -> None:
    """Celery sets up its own level and format unless this signal has a receiver."""


@signals.worker_init.connect
def _tune_interpreter(**_: Any) -> None:
    tune_interpreter()
